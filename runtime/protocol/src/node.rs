//! How the Node.js engine is started: by a worker for its run, or by the supervisor ahead of one.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use run_code_policy::ChosenLimits;
use rustix::pipe::{PipeFlags, pipe_with};

use crate::command::Command;

/// The script is read from a pipe, whose link in `/proc` leads nowhere. `import()` in a compiled
/// function needs the second flag.
const ARGUMENTS: [&str; 3] = ["--preserve-symlinks-main", "--experimental-vm-modules", "/proc/self/fd/6"];
/// Node's own heap holds this much before the snippet begins.
const IDLE_HEAP_MB: u32 = 16;

/// Node's descriptors from 1 on: its two outputs, two lanes for requests, a doorbell for events, and its script.
pub type Channels = [OwnedFd; 6];

/// Gives the worker's ends and Node's.
pub fn channels() -> io::Result<(Channels, Channels)> {
    let pipe = || pipe_with(PipeFlags::CLOEXEC);
    let pair = || UnixStream::pair().map(|(ours, its)| (OwnedFd::from(ours), OwnedFd::from(its)));
    let ((stdout, its_stdout), (stderr, its_stderr), (its_script, script)) = (pipe()?, pipe()?, pipe()?);
    let ((main, its_main), (hooks, its_hooks), (doorbell, its_doorbell)) = (pair()?, pair()?, pair()?);
    Ok((
        [stdout, stderr, main, hooks, doorbell, script],
        [its_stdout, its_stderr, its_main, its_hooks, its_doorbell, its_script],
    ))
}

pub fn command(cwd: &str, mut env: Vec<(String, String)>, limits: ChosenLimits, has_stdin: bool) -> Command {
    let heap = limits.memory_mb.map(|limit| format!("--max-old-space-size={}", limit.saturating_add(IDLE_HEAP_MB)));
    env.iter_mut().filter(|(name, _)| name == "PWD").for_each(|(_, value)| cwd.clone_into(value));
    Command {
        remote_files: Vec::new(),
        terminal: None,
        program: "node".into(),
        argv: ["node".to_owned()].into_iter().chain(heap).chain(ARGUMENTS.map(String::from)).collect(),
        cwd: cwd.to_owned(),
        env,
        stdio: [&[has_stdin][..], &[true; 6]].concat(),
        umask: None,
    }
}
