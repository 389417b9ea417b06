//! The Node.js process and its descriptors. `shims/node-engine/lane.ts` has the other ends.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use run_code_policy::Denial;
use run_code_protocol::command::{Command, Refusal};
use run_code_protocol::worker::{Outcome, SyncRequest};
use run_code_protocol::{ErrorKind, Level};
use rustix::pipe::{PipeFlags, pipe_with};

use super::failed;
use super::limits::heap_flag;
use crate::engine::Job;

/// The script is read from a pipe, whose link in `/proc` leads nowhere. `import()` in a compiled
/// function needs the second flag.
const ARGUMENTS: [&str; 3] = ["--preserve-symlinks-main", "--experimental-vm-modules", "/proc/self/fd/6"];
/// What a pipe holds, so one read takes all that was there.
const PIPE_BYTES: usize = 64 * 1024;

pub struct Node {
    /// Requests and answers, a line of JSON each: from the main thread, and from that of Node 20's module hooks.
    pub lanes: Vec<BufReader<UnixStream>>,
    /// What bypasses `process.stdout` and `process.stderr`, such as the output of a command that inherits them.
    pub outputs: Vec<(Level, File)>,
    doorbell: UnixStream,
    buffer: Box<[u8]>,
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
        let (cwd, stdin, script) = (&job.context.cwd, job.stdin.take(), job.script);
        let mut env = [&job.env[..], &job.context.placeholders].concat();
        let flags = heap_flag(job.context.engine.node_limits).into_iter().chain(ARGUMENTS.map(String::from));
        let pipe = || pipe_with(PipeFlags::CLOEXEC);
        let ((stdout, its_stdout), (stderr, its_stderr), (its_script, script_pipe)) = (pipe()?, pipe()?, pipe()?);
        let ((main, its_main), (hooks, its_hooks)) = (UnixStream::pair()?, UnixStream::pair()?);
        let (doorbell, its_doorbell) = UnixStream::pair()?;
        for ours in [stdout.as_fd(), stderr.as_fd(), doorbell.as_fd()] {
            rustix::io::ioctl_fionbio(ours, true)?;
        }
        let its = [its_stdout, its_stderr, its_main.into(), its_hooks.into(), its_doorbell.into(), its_script];
        env.iter_mut().filter(|(name, _)| name == "PWD").for_each(|(_, value)| cwd.clone_into(value));
        let command = Command {
            remote_files: Vec::new(),
            terminal: None,
            program: "node".into(),
            argv: ["node".to_owned()].into_iter().chain(flags).collect(),
            cwd: cwd.to_owned(),
            env,
            stdio: [stdin.is_some()].into_iter().chain(its.iter().map(|_| true)).collect(),
            umask: None,
        };
        let descriptors = Vec::from_iter(stdin.iter().chain(&its).map(AsFd::as_fd));
        match job.link.ask(SyncRequest::Spawn { command, label: String::new() }, &descriptors)? {
            Ok(_) => {}
            Err(Refusal::Errno(errno)) => return Err(io::Error::from_raw_os_error(errno)),
            Err(Refusal::Denied(denial)) => return Ok(Err(denial)),
        }
        drop(its);
        // Aside, since `node` may print or end before it reads. If it ends, the init says so.
        std::thread::Builder::new().spawn(move || File::from(script_pipe).write_all(script.as_bytes()))?;
        Ok(Ok(Self {
            lanes: vec![BufReader::new(main), BufReader::new(hooks)],
            outputs: vec![(Level::Log, stdout.into()), (Level::Error, stderr.into())],
            doorbell,
            buffer: vec![0; PIPE_BYTES].into(),
        }))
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
