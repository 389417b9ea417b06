//! Takes the shims through some runs of our own, of which nothing leaves the worker: its link is still mute.
//!
//! Before the snapshot is taken, this compiles the code that most runs need. In a spare, it maps that code's
//! pages and fills V8's inline caches.

use std::io;
use std::task::{self, Waker};
use std::time::Duration;

use deno_core::JsRuntime;
use run_code_policy::Policy;
use run_code_protocol::worker::Context;

use crate::link::Link;
use crate::shims::Entry;
use crate::snippet;

/// The most common first.
const SNIPPETS: [&str; 4] = [
    r#"const answer: number = 6 * 7; console.log(answer)"#,
    r#"import { join } from "node:path";
       const sizes: number[] = [1, 2].map((size) => size * 2);
       for (const size of sizes) if (size < 0) throw new Error(`${size}`);
       console.log(sizes.length, "sizes", { sizes });
       print(sizes);
       return { name: await join("a", "b"), sizes };"#,
    r#"const file = "/proc/self/stat";
       fs.existsSync(file) && fs.readFileSync(file, "utf8") + await fs.readFile(file, "utf8")"#,
    r#"(await $`true ${"a b"}`).stdout"#,
];
/// Loads what is too large for the snapshot.
const FOR_A_SPARE: &str = r#"await glob("stat*", { cwd: "/proc/self" })"#;
/// When calls follow one another closely, a rehearsal would cost more than it saves.
const QUIET_BEFORE_REHEARSING: Duration = Duration::from_millis(30);

pub fn before_snapshot(runtime: &mut JsRuntime, entry: &Entry) -> io::Result<()> {
    SNIPPETS.into_iter().try_for_each(|code| rehearse(runtime, entry, code))
}

/// Stops as soon as a job is waiting.
pub fn in_spare(runtime: &mut JsRuntime, entry: &Entry, link: &Link) -> io::Result<()> {
    link.has_input_within(QUIET_BEFORE_REHEARSING);
    let snippets = SNIPPETS.into_iter().chain([FOR_A_SPARE]);
    for code in snippets.take_while(|_| !link.has_input_within(Duration::ZERO)) {
        rehearse(runtime, entry, code)?;
        // Runs the tasks that V8 has posted, which would otherwise fall to the call.
        let _ = runtime.poll_event_loop(&mut task::Context::from_waker(Waker::noop()), Default::default());
    }
    Ok(())
}

fn rehearse(runtime: &mut JsRuntime, entry: &Entry, code: &str) -> io::Result<()> {
    snippet::grant_files(runtime, std::sync::Arc::new(Policy::unconfined()))?;
    let compiled = snippet::compile(runtime, code.to_owned(), &Default::default());
    snippet::start(runtime, entry, compiled, Context { cwd: "/".to_owned(), ..Context::default() })
}
