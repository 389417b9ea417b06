//! The Node.js engine. The snippet runs in the user's Node.js, which the init starts like any command. The worker
//! transpiles for it, and passes on what it says.

mod limits;
mod ops;
mod printed;
mod process;

use std::convert::Infallible;
use std::io;
use std::os::fd::AsFd;

use run_code_protocol::ErrorKind;
use run_code_protocol::command::ExitStatus;
use run_code_protocol::worker::{Event, Failure, Outcome};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::engine::Job;
use crate::fatal;
use limits::Watch;
use ops::Session;
pub use printed::Printed;
pub use process::EarlyNode;
use process::Node;

pub fn run(mut job: Job, early: Option<EarlyNode>) -> io::Result<Infallible> {
    let (link, limits) = (job.link.clone(), job.context.engine.node_limits);
    link.use_node();
    let started = early.and_then(|early| early.adopt(&job)).map_or_else(|| Node::start(&mut job), Ok);
    let mut session = Session::new(job)?;
    let mut node = started.unwrap_or_else(|failure| link.finish(failure));
    session.variables = std::mem::take(&mut node.variables);
    loop {
        // First, since an op may have read an event along with its answer.
        while let Some(event) = link.next_event() {
            if let Event::Exited { status, pid } = event
                && pid == node.pid
            {
                node.drain(|level, bytes| session.output(level, bytes));
                // Node.js aborts when its heap is full.
                if status == ExitStatus::Signal(libc::SIGABRT)
                    && limits.memory_mb.is_some()
                    && session.has_filled_heap()
                {
                    fatal::out_of_memory();
                }
                link.finish(ended_early(status, session.has_begun()));
            }
            session.queue(event);
            node.ring();
        }
        let lanes = node.lanes.iter().map(|lane| lane.get_ref().as_fd());
        let watched = lanes.chain(node.outputs.iter().map(|(_, pipe)| pipe.as_fd())).chain([link.as_fd()]);
        let mut watched = Vec::from_iter(watched.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)));
        let patience = session.watch().map(Watch::enforce).and_then(|interval| Timespec::try_from(interval).ok());
        rustix::io::retry_on_intr(|| poll(&mut watched, patience.as_ref()))?;
        let asking = watched[..node.lanes.len()].iter().position(|lane| !lane.revents().is_empty());

        // Node.js waits for each answer, so what is in these pipes was written before the request.
        node.drain(|level, bytes| session.output(level, bytes));
        if let Some(lane) = asking {
            node.serve(lane, |request| session.answer(request));
        }
    }
}

fn failed(kind: ErrorKind, message: String) -> Outcome {
    Outcome::Failed(Failure { kind, message, position: None, excerpt: None, stack: None })
}

fn ended_early(status: ExitStatus, has_begun: bool) -> Outcome {
    match status {
        _ if !has_begun => failed(
            ErrorKind::Config,
            "`node` ended before it ran the snippet. The Node.js engine needs version 20 or later on the PATH, \
             and a NODE_OPTIONS that it accepts"
                .into(),
        ),
        ExitStatus::Code(code) => Outcome::Exit(code as u8),
        // Node.js aborts when its heap is full, and has said so in the output.
        ExitStatus::Signal(signal @ (libc::SIGABRT | libc::SIGBUS | libc::SIGILL | libc::SIGSEGV | libc::SIGTRAP)) => {
            failed(ErrorKind::Runtime, format!("Node.js crashed with signal {signal}"))
        }
        ExitStatus::Signal(signal) => Outcome::Exit((128 + signal) as u8),
    }
}
