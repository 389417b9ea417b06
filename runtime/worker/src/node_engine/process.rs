//! The Node.js process and its descriptors. `shims/unsandboxed/lane.ts` has the other ends.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

use run_code_protocol::Level;
use run_code_protocol::command::{Command, Refusal};
use run_code_protocol::worker::SyncRequest;
use rustix::pipe::{PipeFlags, pipe_with};

use crate::link::Link;

/// The script is read from a pipe, whose link in `/proc` leads nowhere. `import()` in a compiled
/// function needs the second flag.
const ARGUMENTS: [&str; 4] = ["node", "--preserve-symlinks-main", "--experimental-vm-modules", "/proc/self/fd/6"];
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
    pub fn start(
        link: &Link,
        cwd: &str,
        mut env: Vec<(String, String)>,
        stdin: Option<OwnedFd>,
        script: &'static str,
    ) -> io::Result<Self> {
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
            argv: ARGUMENTS.map(String::from).into(),
            cwd: cwd.to_owned(),
            env,
            stdio: [stdin.is_some()].into_iter().chain(its.iter().map(|_| true)).collect(),
            umask: None,
        };
        let descriptors = Vec::from_iter(stdin.iter().chain(&its).map(AsFd::as_fd));
        link.ask(SyncRequest::Spawn { command, label: String::new() }, &descriptors)?.map_err(
            |refusal| match refusal {
                Refusal::Errno(errno) => io::Error::from_raw_os_error(errno),
                Refusal::Denied(denial) => io::Error::other(denial.fact()),
            },
        )?;
        drop(its);
        // Aside, since `node` may print or end before it reads. If it ends, the init says so.
        std::thread::Builder::new().spawn(move || File::from(script_pipe).write_all(script.as_bytes()))?;
        Ok(Self {
            lanes: vec![BufReader::new(main), BufReader::new(hooks)],
            outputs: vec![(Level::Log, stdout.into()), (Level::Error, stderr.into())],
            doorbell,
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
