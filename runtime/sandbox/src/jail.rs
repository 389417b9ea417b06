//! One init and its worker, as the supervisor holds them. Dropping the init's socket ends both.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use run_code_policy::{Policy, RunId};
use run_code_protocol::jail::{NewJail, Occupant};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::pipe::{PipeFlags, pipe_with};

use crate::fork_server::ForkServer;

/// A jail fails to start if a file that it mounts is replaced meanwhile, as another run may do.
pub const JAIL_ATTEMPTS: usize = 4;

pub struct Jail {
    /// That of the one run which it will serve.
    pub id: RunId,
    pub init: UnixStream,
    pub worker: UnixStream,
    pub crash_log: CrashLog,
}

impl Jail {
    /// Asks for a jail and does not wait: its init and its worker each say when they are ready.
    pub(crate) fn start(server: &mut ForkServer, policy: &Policy, occupant: Occupant) -> io::Result<Self> {
        let (init, init_end) = UnixStream::pair()?;
        let (worker, worker_end) = UnixStream::pair()?;
        let (crash_log, crash_log_end) = pipe_with(PipeFlags::CLOEXEC | PipeFlags::NONBLOCK)?;
        let id = run_code_history::new_run_id();
        let order = NewJail { id, policy: policy.clone(), occupant };
        server.request_jail(&order, &[init_end.as_fd(), worker_end.as_fd(), crash_log_end.as_fd()])?;
        Ok(Self { id, init, worker, crash_log: CrashLog(crash_log.into()) })
    }

    pub fn is_alive(&self) -> bool {
        are_connected([&self.init, &self.worker])
    }

    pub fn has_init(&self) -> bool {
        are_connected([&self.init])
    }
}

fn are_connected<const COUNT: usize>(sockets: [&UnixStream; COUNT]) -> bool {
    poll(&mut sockets.map(|socket| PollFd::new(socket, PollFlags::empty())), Some(&Timespec::default())) == Ok(0)
}

/// The standard error of init and worker, which only V8's and our own last words reach.
pub struct CrashLog(File);

impl CrashLog {
    /// Drops what keeps the jail alive, and reads the log once the init has ended, since it says why it failed last.
    pub async fn read_when_closed(&mut self, jail: impl Sized) -> String {
        drop(jail);
        for _ in 0..100 {
            let mut log = [PollFd::new(&self.0, PollFlags::empty())];
            if poll(&mut log, Some(&Timespec::default())) != Ok(0) {
                break;
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        self.read()
    }

    pub fn read(&mut self) -> String {
        let mut bytes = [0; 2048];
        let length = self.0.read(&mut bytes).unwrap_or(0);
        String::from_utf8_lossy(&bytes[..length]).trim().to_owned()
    }
}
