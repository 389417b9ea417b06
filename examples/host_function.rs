//! Embeds the runtime, and gives a snippet the host function `stock.count`.
//!
//!     cargo run --release --example host_function -- target/release/pi-run-code

use std::error::Error;
use std::path::Path;

use run_code_supervisor::{Event, Flags, Launcher, Options, Profile, RunRequest, Runtime};
use serde_json::value::{RawValue, to_raw_value};
use tokio::sync::mpsc;

const SNIPPET: &str = r#"
    let total: number = 0;
    for (const item of ["bolts", "nuts", "unicorns"]) {
        try {
            total += await stock.count(item);
        } catch (error) {
            console.log(error.message);
        }
    }
    return { total };
"#;

/// `args` is a JSON array, from code that is not trusted. An `Err` is thrown in the snippet.
fn count(args: &RawValue) -> Result<Box<RawValue>, String> {
    let (item,): (String,) = serde_json::from_str(args.get()).map_err(|_| "give the name of one item")?;
    let count = match item.as_str() {
        "bolts" => 40,
        "nuts" => 2,
        _ => return Err(format!("we keep no {item}")),
    };
    to_raw_value(&count).map_err(|error| error.to_string())
}

async fn take_stock(binary: &Path) -> Result<String, Box<dyn Error>> {
    // Under this profile, the host function is the snippet's only way out.
    let flags = Flags { profile: Some(Profile::None), ..Flags::default() };
    let runtime = Runtime::start(Options { launcher: Launcher::binary(binary), flags, spares: 1 })?;

    let mut request = RunRequest::new(SNIPPET);
    request.functions = vec!["stock.count".into()];
    let (sender, mut events) = mpsc::channel(16);
    let answering = async {
        while let Some(event) = events.recv().await {
            if let Event::Call { args, answer, .. } = event {
                answer.send(count(&args).as_deref().map_err(String::as_str));
            }
        }
    };
    let never_cancelled = std::future::pending();
    let (result, ()) = tokio::join!(runtime.run(request, sender, never_cancelled), answering);
    runtime.shut_down();
    if result.ok { Ok(result.text) } else { Err(result.text.into()) }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let binary = std::env::args_os().nth(1).unwrap_or("pi-run-code".into());
    println!("{}", take_stock(binary.as_ref()).await?);
    Ok(())
}
