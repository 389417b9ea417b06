//! Chooses between the isolate and Node.js, and moves a run to Node.js while it has had no effect.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use deno_core::{OpState, op2};
use run_code_policy::Policy;
use run_code_protocol::Level;
use run_code_protocol::worker::{Context, EngineChoice, FromWorker};
use run_code_resolver::package_name;

use crate::link::Link;
use crate::node_engine::{self, Printed};

/// What the isolate lacks, and the common packages that need such a thing or a native addon.
#[rustfmt::skip]
const NEED_NODE: &[&str] = &[
    "node:cluster", "node:dgram", "node:http2", "node:sqlite", "node:test", "node:worker_threads",
    "@grpc/grpc-js", "@swc/core", "bcrypt", "better-sqlite3", "canvas", "jest", "lightningcss", "msw", "nock", "piscina",
    "rolldown", "rollup", "sharp", "sqlite3", "tinypool", "vite", "vitest", "webpack",
];
/// These are Node's without their prefix too.
const PLAIN_BUILTINS: &[&str] = &["cluster", "dgram", "http2", "worker_threads"];

static HAS_HAD_EFFECT: AtomicBool = AtomicBool::new(false);

/// Notes that the run has done what a second start would do again, or has used up what that would need.
pub fn note_effect() {
    HAS_HAD_EFFECT.store(true, Ordering::Relaxed);
}

/// All that it takes to start a snippet on Node.js.
pub struct Job {
    pub link: Arc<Link>,
    pub policy: Arc<Policy>,
    pub env: Vec<(String, String)>,
    pub front: run_code_policy::Front,
    /// The bundle of `shims/node-engine`.
    pub script: &'static str,
    pub code: String,
    /// The packages and built-in modules that the snippet names.
    pub imports: Vec<String>,
    pub context: Context,
    pub stdin: Option<OwnedFd>,
    pub printed: Printed,
}

/// Names the package or the built-in module of each specifier that is no path.
pub fn imported_names(specifiers: &[String]) -> Vec<String> {
    let names = specifiers
        .iter()
        .filter_map(|each| if each.starts_with("node:") { Some(each.as_str()) } else { package_name(each) });
    names.map(|name| if PLAIN_BUILTINS.contains(&name) { format!("node:{name}") } else { name.to_owned() }).collect()
}

impl Job {
    pub fn starts_on_node(&self) -> bool {
        let engine = &self.context.engine;
        let needs_node = |name: &String| NEED_NODE.contains(&name.as_str()) || engine.node_packages.contains(name);
        engine.choice == EngineChoice::Node || (self.imports.iter().any(needs_node) && self.can_move())
    }

    fn can_move(&self) -> bool {
        // The global `wasi` is the isolate's alone.
        self.context.engine.choice == EngineChoice::Auto && !self.code.contains("wasi.run") && self.has_node()
    }

    fn has_node(&self) -> bool {
        let directories = self.env.iter().filter(|(name, _)| name == "PATH").flat_map(|(_, path)| path.split(':'));
        directories
            .map(|directory| Path::new(&self.context.cwd).join(directory).join("node"))
            .any(|node| node.is_file())
    }

    /// Finds the snippet's packages that lead to a place, given its stack. A stack is too short to reach far up.
    fn packages_behind(&self, stack: &str) -> Vec<String> {
        let is_installed = |name: &&String| {
            Path::new(&self.context.cwd).ancestors().any(|above| above.join("node_modules").join(name).exists())
        };
        let packages = Vec::from_iter(self.imports.iter().filter(is_installed).cloned());
        let is_only = packages.len() == 1 && stack.contains("/node_modules/");
        packages.into_iter().filter(|name| is_only || stack.contains(&format!("/node_modules/{name}/"))).collect()
    }
}

/// Keeps what the isolate has printed, for as long as the run could start again.
pub fn note_output(state: &mut OpState, level: Level, bytes: &[u8]) {
    let job = state.try_borrow_mut::<Job>().filter(|_| !HAS_HAD_EFFECT.load(Ordering::Relaxed));
    if job.is_some_and(|job| !job.printed.add(level, bytes)) {
        note_effect();
    }
}

/// Tells that the snippet has met something that the isolate lacks. If the run can start again on Node.js, this never
/// returns. Otherwise it says whether another call could have that engine.
#[op2(fast)]
fn op_meet_lack(state: &mut OpState, #[string] stack: &str) -> bool {
    let Some(job) = state.try_borrow::<Job>().filter(|job| job.context.engine.may_use_node) else { return false };
    job.link.send(&FromWorker::NeedNode(job.packages_behind(stack)), &[]);
    if !HAS_HAD_EFFECT.load(Ordering::Relaxed) && job.can_move() {
        let Err(error): io::Result<_> = node_engine::run(state.take(), None);
        eprintln!("{error}");
        crate::fatal::exit(1)
    }
    true
}

deno_core::extension!(engine, ops = [op_meet_lack]);
