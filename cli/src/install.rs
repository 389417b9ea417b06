//! `pi-run-code install`.

use std::io::{self, Write};

use run_code_supervisor::{Event, Flags, InstallReport, Launcher, Options, Runtime};
use tokio::sync::mpsc;

use crate::Fatal;
use crate::arguments::InstallArguments;
use crate::session::{block_on, interruption};
use run_code_policy::quote;

const QUEUED_LINES: usize = 256;

pub fn install(InstallArguments { place, trust, update }: InstallArguments, launcher: Launcher) -> Result<u8, Fatal> {
    let flags = Flags { trust, ..place.into() };
    let runtime = Runtime::start(Options { launcher, flags, spares: 0 })?;
    let status = block_on(async {
        let (sender, mut events) = mpsc::channel(QUEUED_LINES);
        let showing = async {
            while let Some(Event::Progress { text }) = events.recv().await {
                show_progress(&text);
            }
        };
        tokio::select! {
            status = interruption()? => Ok(status),
            (report, ()) = async { tokio::join!(runtime.install(update, sender), showing) } => {
                Ok(conclude(&report?)?)
            }
        }
    });
    runtime.shut_down();
    status
}

pub fn show_progress(text: &str) {
    // An install is worth finishing with nobody watching.
    _ = writeln!(io::stderr(), "{}", quote::plain(text));
}

fn conclude(InstallReport { usable, failures, notes, is_untrusted }: &InstallReport) -> io::Result<u8> {
    crate::receipt::print_notes(notes)?;
    let mut stderr = io::stderr().lock();
    failures.iter().try_for_each(|failure| writeln!(stderr, "pi-run-code: {}", quote::plain(failure)))?;
    let is_whole = failures.is_empty() && !is_untrusted;
    if !usable.is_empty() {
        writeln!(io::stdout(), "Ready: {}", usable.join(", "))?;
    } else if is_whole {
        writeln!(io::stdout(), r#"No packages are configured. List them under "packages" in .pi/pi-run-code.json."#)?;
    }
    Ok(u8::from(!is_whole))
}
