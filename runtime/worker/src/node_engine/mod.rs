//! The worker of the Node.js engine. It has no V8: the snippet runs in the user's Node.js, which the
//! init starts like any command. This process transpiles for it, and passes on what it says.

mod ops;
mod process;

use std::convert::Infallible;
use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;

use run_code_policy::Policy;
use run_code_protocol::ErrorKind;
use run_code_protocol::command::ExitStatus;
use run_code_protocol::worker::{Event, Failure, Outcome, ToWorker};
use rustix::event::{PollFd, PollFlags, poll};

use crate::link::Link;
use ops::Session;
use process::Node;

/// `script` is the bundle of `shims/unsandboxed`.
pub fn run(
    link: &Arc<Link>,
    policy: Policy,
    env: Vec<(String, String)>,
    script: &'static str,
) -> io::Result<Infallible> {
    link.announce_ready()?;
    let (ToWorker::Compile(code), _) = link.receive()? else {
        return Err(io::Error::other("the supervisor sent no job"));
    };
    let (context, stdin) = link.receive_context()?;
    let mut session = Session::new(link.clone(), policy, code, context)?;
    let mut node = Node::start(link, &session.context().cwd, env, stdin, script).unwrap_or_else(|error| {
        let message = format!(
            "PI_RUN_CODE_UNSANDBOXED is set, and `node` cannot be started: {error}. \
             Put Node.js 20 or later on the PATH, or unset the variable"
        );
        link.finish(failed(ErrorKind::Config, message))
    });
    loop {
        // First, since an op may have read an event along with its answer.
        while let Some(event) = link.next_event() {
            if let Event::Exited { status, .. } = event {
                node.drain(|level, bytes| session.output(level, bytes));
                link.finish(ended_early(status, session.has_begun()));
            }
            session.queue(event);
            node.ring();
        }
        let lanes = node.lanes.iter().map(|lane| lane.get_ref().as_fd());
        let watched = lanes.chain(node.outputs.iter().map(|(_, pipe)| pipe.as_fd())).chain([link.as_fd()]);
        let mut watched = Vec::from_iter(watched.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)));
        rustix::io::retry_on_intr(|| poll(&mut watched, None))?;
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
            "`node` ended before it ran the snippet. PI_RUN_CODE_UNSANDBOXED needs Node.js 20 or later on the PATH, \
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
