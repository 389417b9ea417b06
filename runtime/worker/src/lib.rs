//! The process that runs one snippet: V8 restored from a snapshot of the shims, and the ops beneath them.

mod code_cache;
mod cwd;
mod engine;
mod event_loop;
mod fatal;
mod huge_pages;
mod isolate;
mod link;
mod memory;
mod node_engine;
mod ops;
mod rehearsal;
mod shims;
mod snippet;
mod tsconfig;
mod wasi;

use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use run_code_protocol::worker::{FromWorker, Preparation, ToWorker};

pub use fatal::exit;
pub use isolate::create_snapshot;

use crate::engine::Job;
use crate::link::Link;
use crate::node_engine::EarlyNode;

const NO_JOB: &str = "the supervisor sent no job";

/// Prepares a worker, waits for its one job on `socket`, runs it and ends the process.
/// The process must have no other thread, and V8 must not have been initialised in it.
pub fn main(socket: OwnedFd, snapshot: &'static [u8], node_script: &'static str) -> ! {
    let Err(error) = work(socket, snapshot, node_script);
    eprintln!("{error}");
    fatal::exit(1)
}

fn work(socket: OwnedFd, snapshot: &'static [u8], node_script: &'static str) -> io::Result<std::convert::Infallible> {
    fatal::catch_parser_overflow();
    let link = Arc::new(Link::new(socket)?);
    let preparation = match link.receive()? {
        (ToWorker::Prepare(preparation), _) => preparation,
        (ToWorker::BuildProgram, mut socket) => {
            link.announce_ready()?;
            wasi::build(socket.pop().ok_or(io::ErrorKind::NotConnected)?)?;
            fatal::exit(0)
        }
        _ => return Err(io::Error::other("the supervisor did not prepare this worker")),
    };
    let Preparation { policy, process, memory_bytes, locale, has_isolate, front } = *preparation;
    tracing::debug!(has_isolate, memory_bytes, "preparing a worker");
    let (policy, env) = (Arc::new(policy), process.env.clone());
    let job = |code, imports, (context, stdin)| {
        let (link, policy, printed) = (link.clone(), policy.clone(), Default::default());
        Job { link, policy, env, front, script: node_script, code, imports, context, stdin, printed }
    };
    if !has_isolate {
        link.announce_ready()?;
        let mut early = None;
        loop {
            match link.receive()? {
                (ToWorker::NodeStarted { env }, channels) => early = Some(EarlyNode::new(env, channels, node_script)?),
                (ToWorker::Compile(code), _) => {
                    return node_engine::run(job(code, Vec::new(), link.receive_context()?), early);
                }
                _ => return Err(io::Error::other(NO_JOB)),
            }
        }
    }
    for (name, value) in locale {
        // SAFETY: the process has no other thread until V8 starts.
        unsafe { std::env::set_var(name, value) };
    }

    let executor = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    executor.block_on(async {
        let mut runtime = isolate::restore(snapshot, memory_bytes)?;
        let shims = shims::Shims::take(&mut runtime)?;
        let event_loop = event_loop::EventLoop::new(&runtime, link.clone())?;
        rehearsal::in_spare(&mut runtime, &shims.rehearse, &link, &policy, &process.env)?;
        snippet::grant_files(&runtime, policy.clone())?;
        runtime.op_state().borrow_mut().put(front);
        shims.prepare.call_with(&mut runtime, process)?;
        memory::start_counting(runtime.v8_isolate(), memory_bytes);
        link.announce_ready()?;

        let compiled = match link.receive()? {
            (ToWorker::Compile(code), _) => snippet::compile(&mut runtime, code, &Default::default()),
            (ToWorker::Build(source), _) => {
                if let Some(code) = code_cache::build(&mut runtime, source) {
                    link.send(&FromWorker::Built(code), &[]);
                }
                fatal::exit(0)
            }
            _ => return Err(io::Error::other(NO_JOB)),
        };
        let job =
            job(compiled.text.0.clone(), engine::imported_names(&compiled.traits.imports), link.receive_context()?);
        if job.starts_on_node() {
            return node_engine::run(job, None);
        }
        job.stdin.iter().try_for_each(rustix::stdio::dup2_stdin)?;
        let context = job.context.clone();
        runtime.op_state().borrow_mut().put(job);
        let compiled = snippet::fit_to_project(&mut runtime, compiled, &context.cwd);
        tracing::debug!("running a snippet");
        snippet::start(&mut runtime, &shims.start, compiled, context)?;
        Err(event_loop.run(&mut runtime, &shims).await)
    })
}
