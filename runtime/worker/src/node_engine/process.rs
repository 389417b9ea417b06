//! The Node.js process and its descriptors. `shims/node-engine/lane.ts` has the other ends.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

use run_code_policy::Denial;
use run_code_protocol::command::{Command, Refusal};
use run_code_protocol::node::{self, Channels};
use run_code_protocol::worker::{Outcome, SyncRequest};
use run_code_protocol::{ErrorKind, Level};

use super::failed;
use crate::engine::Job;

/// What a pipe holds, so one read takes all that was there.
const PIPE_BYTES: usize = 64 * 1024;

/// Each variable to set, or with no value to remove.
pub type VariableChanges = Vec<(String, Option<String>)>;

pub struct Node {
    pub pid: i32,
    /// What it has to change before the snippet begins, if it was started ahead of its run.
    pub variables: VariableChanges,
    /// Requests and answers, a line of JSON each: from the main thread, and from that of Node 20's module hooks.
    pub lanes: Vec<BufReader<UnixStream>>,
    /// What bypasses `process.stdout` and `process.stderr`, such as the output of a command that inherits them.
    pub outputs: Vec<(Level, File)>,
    doorbell: UnixStream,
    buffer: Box<[u8]>,
}

/// A Node.js that the supervisor has started ahead of the run.
pub struct EarlyNode {
    node: Node,
    env: Vec<(String, String)>,
}

fn command_for(Job { env, context, stdin, .. }: &Job) -> Command {
    let env = [&env[..], &context.placeholders].concat();
    node::command(&context.cwd, env, context.engine.node_limits, stdin.is_some())
}

impl EarlyNode {
    pub fn new(env: Vec<(String, String)>, channels: Vec<OwnedFd>, script: &'static str) -> io::Result<Self> {
        Ok(Self { node: Node::on(channels.try_into().or(Err(io::ErrorKind::InvalidData))?, script)?, env })
    }

    /// Gives nothing if it could not be started, or is refused. A start of our own then says why.
    pub fn adopt(self, job: &Job) -> Option<Node> {
        let (pid, wanted) = job.link.adopt_node(command_for(job))?;
        let removed = self.env.iter().filter(|each| !wanted.contains(each)).map(|(name, _)| (name.clone(), None));
        let added = wanted.iter().filter(|each| !self.env.contains(each)).cloned();
        let variables = Vec::from_iter(removed.chain(added.map(|(name, value)| (name, Some(value)))));
        Some(Node { pid, variables, ..self.node })
    }
}

impl Node {
    /// Starts Node.js, or gives the run's outcome.
    pub fn start(job: &mut Job) -> Result<Self, Outcome> {
        let cannot_start = |error: io::Error| {
            let remedy = "put Node.js 20 or later on the PATH";
            failed(
                ErrorKind::Config,
                format!("this snippet is to run on Node.js, and `node` cannot be started: {error}; {remedy}"),
            )
        };
        Self::spawn(job).map_err(cannot_start)?.map_err(|denial| failed(ErrorKind::Denied, denial.words(job.front)))
    }

    fn spawn(job: &mut Job) -> io::Result<Result<Self, Box<Denial>>> {
        let (command, stdin, (ours, its)) = (command_for(job), job.stdin.take(), node::channels()?);
        let descriptors = Vec::from_iter(stdin.iter().chain(&its).map(AsFd::as_fd));
        match job.link.ask(SyncRequest::Spawn { command, label: String::new() }, &descriptors)? {
            Ok(pid) => Ok(Ok(Self { pid, ..Self::on(ours, job.script)? })),
            Err(Refusal::Errno(errno)) => Err(io::Error::from_raw_os_error(errno)),
            Err(Refusal::Denied(denial)) => Ok(Err(denial)),
        }
    }

    fn on([stdout, stderr, main, hooks, doorbell, script_pipe]: Channels, script: &'static str) -> io::Result<Self> {
        for ours in [&stdout, &stderr, &doorbell] {
            rustix::io::ioctl_fionbio(ours, true)?;
        }
        // Aside, since `node` may print or end before it reads. If it ends, the init says so.
        std::thread::Builder::new().spawn(move || File::from(script_pipe).write_all(script.as_bytes()))?;
        Ok(Self {
            pid: 0,
            variables: Vec::new(),
            lanes: vec![BufReader::new(main.into()), BufReader::new(hooks.into())],
            outputs: vec![(Level::Log, stdout.into()), (Level::Error, stderr.into())],
            doorbell: doorbell.into(),
            buffer: vec![0; PIPE_BYTES].into(),
        })
    }

    /// Tells Node.js that an event waits. If the socket is full, it has been told.
    pub fn ring(&self) {
        let _ = (&self.doorbell).write(&[0]);
    }

    pub fn drain(&mut self, mut output: impl FnMut(Level, &[u8])) {
        self.outputs.retain_mut(|(level, pipe)| match pipe.read(&mut self.buffer) {
            Ok(count) => {
                output(*level, &self.buffer[..count]);
                count > 0
            }
            Err(_) => true,
        });
    }

    /// Answers one request. A lane that has closed is dropped: the init tells how Node.js ended.
    pub fn serve(&mut self, index: usize, answer: impl FnOnce(&[u8]) -> serde_json::Value) {
        let lane = &mut self.lanes[index];
        let mut request = Vec::new();
        let is_whole = lane.read_until(b'\n', &mut request).is_ok() && request.ends_with(b"\n");
        if !is_whole || lane.get_ref().write_all(format!("{}\n", answer(&request)).as_bytes()).is_err() {
            self.lanes.remove(index);
        }
    }
}
