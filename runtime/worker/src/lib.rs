//! The process that runs one snippet: V8 restored from a snapshot of the shims, and the ops beneath them.

mod cwd;
mod event_loop;
mod fatal;
mod isolate;
mod link;
mod memory;
mod ops;
mod rehearsal;
mod shims;
mod snippet;
mod unsandboxed;

use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use run_code_protocol::worker::{Preparation, ToWorker};

pub use isolate::create_snapshot;

use crate::link::Link;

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
    let (ToWorker::Prepare(Preparation { memory_bytes, locale, unsandboxed }), _) = link.receive()? else {
        return Err(io::Error::other("the supervisor did not prepare this worker"));
    };
    if unsandboxed {
        return unsandboxed::run(&link, node_script);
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
        rehearsal::rehearse(&mut runtime, &shims, &link)?;
        memory::start_counting(runtime.v8_isolate(), memory_bytes);
        link.announce_ready()?;

        let (ToWorker::Run(job), stdin) = link.receive()? else {
            return Err(io::Error::other("the supervisor sent no job"));
        };
        if let Some(stdin) = stdin.first() {
            rustix::stdio::dup2_stdin(stdin)?;
        }
        snippet::start(&mut runtime, &shims.start, *job)?;
        Err(event_loop.run(&mut runtime, &shims).await)
    })
}
