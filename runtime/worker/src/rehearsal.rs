//! Takes the shims through some runs of our own, of which nothing leaves the worker: its link is still mute.
//!
//! Before the snapshot is taken, this compiles the code that most runs need. In a spare, it maps that code's
//! pages and fills V8's inline caches.

use std::io;

use deno_core::JsRuntime;
use run_code_policy::Policy;
use run_code_protocol::worker::{Context, Job};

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

/// Stops as soon as a job is waiting.
pub fn rehearse(runtime: &mut JsRuntime, entry: &Entry, link: &Link) -> io::Result<()> {
    for code in SNIPPETS.into_iter().take_while(|_| !link.has_input()) {
        snippet::grant_files(runtime, Policy::unconfined())?;
        let context = Context { cwd: "/".to_owned(), ..Context::default() };
        snippet::start(runtime, entry, Job { code: code.to_owned(), context })?;
    }
    Ok(())
}
