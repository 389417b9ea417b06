//! Takes the shims through some runs of our own, of which nothing leaves the worker: its link is still mute.
//!
//! Before the snapshot is taken, this compiles the code that most runs need. In a spare, it maps that code's
//! pages and fills V8's inline caches.

use std::cell::LazyCell;
use std::io;
use std::path::Path;
use std::task::{self, Waker};
use std::time::Duration;

use deno_core::JsRuntime;
use run_code_policy::{Access, Policy};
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
    COMMAND,
];
const COMMAND: &str = r#"const output = await $`echo ${"a b"}`; return output.stdout + output.text().trim()"#;
/// V8 compiles a regular expression again at its second use, and keeps feedback for a function only after several calls.
const MORE_COMMANDS: usize = 8;
/// Loads what is too large for the snapshot.
const FOR_A_SPARE: &str = r#"await glob("stat*", { cwd: "/proc/self" })"#;
/// When calls follow one another closely, a rehearsal would cost more than it saves.
const QUIET_BEFORE_REHEARSING: Duration = Duration::from_millis(30);

pub fn before_snapshot(runtime: &mut JsRuntime, entry: &Entry) -> io::Result<()> {
    SNIPPETS.into_iter().try_for_each(|code| rehearse(runtime, entry, code, Vec::new()))
}

/// Stops as soon as a job is waiting.
pub fn in_spare(
    runtime: &mut JsRuntime,
    entry: &Entry,
    link: &Link,
    policy: &Policy,
    env: &[(String, String)],
) -> io::Result<()> {
    link.has_input_within(QUIET_BEFORE_REHEARSING);
    let variables = LazyCell::new(|| search_path(policy, env));
    let snippets = SNIPPETS.into_iter().chain([FOR_A_SPARE]).chain([COMMAND; MORE_COMMANDS]);
    for code in snippets.take_while(|_| !link.has_input_within(Duration::ZERO)) {
        rehearse(runtime, entry, code, variables.clone())?;
        // Runs the tasks that V8 has posted, which would otherwise fall to the call.
        let _ = runtime.poll_event_loop(&mut task::Context::from_waker(Waker::noop()), Default::default());
    }
    Ok(())
}

/// Gives the run's `PATH`, since the first look for the shell in a new mount is slow. A look at a hidden directory could be
/// noted as the run's, so those are left out.
fn search_path(policy: &Policy, env: &[(String, String)]) -> Vec<(String, String)> {
    let is_shown = |directory: &&str| directory.starts_with('/') && policy.allows(Access::Read, Path::new(directory));
    let shown =
        |(name, path): &(String, String)| (name.clone(), Vec::from_iter(path.split(':').filter(is_shown)).join(":"));
    env.iter().filter(|(name, _)| name == "PATH").map(shown).collect()
}

fn rehearse(runtime: &mut JsRuntime, entry: &Entry, code: &str, variables: Vec<(String, String)>) -> io::Result<()> {
    snippet::grant_files(runtime, std::sync::Arc::new(Policy::unconfined()))?;
    let compiled = snippet::compile(runtime, code.to_owned(), &Default::default());
    snippet::start(
        runtime,
        entry,
        compiled,
        Context { cwd: "/".to_owned(), placeholders: variables, ..Context::default() },
    )
}
