//! Takes a spare through the steps of a run before it has one, so that the code which most runs
//! need is compiled and its pages are mapped. Nothing leaves the worker: its link is still mute.

use std::io;

use deno_core::JsRuntime;
use run_code_policy::Policy;
use run_code_protocol::worker::{Context, Job};

use crate::link::Link;
use crate::shims::Shims;
use crate::snippet;

/// The most common first.
const SNIPPETS: [&str; 3] = [
    r#"import { join } from "node:path";
       const sizes: number[] = [1, 2].map((size) => size * 2);
       for (const size of sizes) if (size < 0) throw new Error(`${size}`);
       console.log(sizes.length, "sizes", { sizes });
       print(sizes);
       return { name: await join("a", "b"), sizes };"#,
    r#"const file = "/proc/self/stat";
       [fs.existsSync(file) && fs.readFileSync(file, "utf8"), await fs.readFile(file, "utf8")].length"#,
    r#"(await $`true ${"a b"}`).stdout"#,
];

/// Stops as soon as a job is waiting.
pub fn rehearse(runtime: &mut JsRuntime, shims: &Shims, link: &Link) -> io::Result<()> {
    for code in SNIPPETS.into_iter().take_while(|_| !link.has_input()) {
        let env = vec![("PATH".to_owned(), "/usr/bin:/bin".to_owned())];
        let context = Context { cwd: "/".to_owned(), env, ..Context::default() };
        snippet::start(runtime, &shims.rehearse, Job { code: code.to_owned(), policy: Policy::unconfined(), context })?;
    }
    Ok(())
}
