//! The supervisor's side of the fork server, from which every jail descends.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use run_code_protocol::channel::Channel;
use run_code_protocol::jail::{KernelSupport, NewJail};
use run_code_protocol::{FORK_SERVER_ARGUMENT, VERSION, logging};
use rustix::process::{Pid, WaitOptions};

/// Where workers come from.
pub struct Launcher {
    binary: PathBuf,
    running: Option<(Pid, UnixStream)>,
}

impl Launcher {
    /// Takes the path of a `pi-run-code` binary of this library's version.
    pub fn binary(path: impl Into<PathBuf>) -> Self {
        Self { binary: path.into(), running: None }
    }

    /// Serves the binary itself, which forks its server as it starts.
    #[doc(hidden)]
    pub fn forked(pid: Pid, socket: UnixStream) -> Self {
        Self { binary: "/proc/self/exe".into(), running: Some((pid, socket)) }
    }
}

pub struct ForkServer {
    pub binary: PathBuf,
    channel: Channel,
    pub pid: Pid,
    pub kernel: KernelSupport,
}

impl ForkServer {
    pub fn connect(launcher: Launcher) -> io::Result<Self> {
        Ok(Self::connect_while(launcher, drop)?.0)
    }

    /// Connects to the server. `meanwhile` is given the server's id, and runs while the server finds out what the kernel offers.
    pub fn connect_while<T>(
        Launcher { binary, running }: Launcher,
        meanwhile: impl FnOnce(Pid) -> T,
    ) -> io::Result<(Self, T)> {
        let explain = |error: io::Error| {
            io::Error::new(error.kind(), format!("cannot start workers from {}: {error}", binary.display()))
        };
        let (pid, socket) = running.map_or_else(|| launch(&binary), Ok).map_err(explain)?;
        let mut channel = Channel::new(socket);
        let (version, _) = channel.receive::<String>().map_err(explain)?;
        if version != VERSION {
            return Err(explain(io::Error::other(format!("it is version {version}; install version {VERSION}"))));
        }
        let level = logging::start().map(|level| level.to_string());
        let log = level.as_ref().map(|_| logging::relay()).transpose()?;
        channel.send(&level, log.as_ref().map(AsFd::as_fd).as_slice()).map_err(explain)?;
        let done = meanwhile(pid);
        let (kernel, _) = channel.receive().map_err(explain)?;
        Ok((Self { binary, channel, pid, kernel }, done))
    }

    /// Asks for a jail, and first starts the server again if it has died.
    pub fn request_jail(&mut self, order: &NewJail, descriptors: &[BorrowedFd<'_>]) -> io::Result<()> {
        match self.channel.send(order, descriptors) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                let replacement = Self::connect(Launcher::binary(&self.binary))?;
                if replacement.kernel != self.kernel {
                    replacement.shut_down();
                    return Err(io::Error::other(
                        "the kernel no longer offers the same walls; start pi-run-code again",
                    ));
                }
                std::mem::replace(self, replacement).shut_down();
                self.channel.send(order, descriptors)
            }
            sent => sent,
        }
    }

    /// Blocks until the server has ended, which it does after its last jail.
    pub fn shut_down(self) {
        drop(self.channel);
        // Fails if the program has reaped it some other way.
        let _ = rustix::io::retry_on_intr(|| rustix::process::waitpid(Some(self.pid), WaitOptions::empty()));
    }
}

fn launch(binary: &Path) -> io::Result<(Pid, UnixStream)> {
    let (ours, theirs) = UnixStream::pair()?;
    let mut command = Command::new(binary);
    command.arg(FORK_SERVER_ARGUMENT).env_clear().stdin(OwnedFd::from(theirs)).stdout(Stdio::null());
    // The binary may need this one to find its libraries.
    command.envs(std::env::var_os("LD_LIBRARY_PATH").map(|path| ("LD_LIBRARY_PATH", path)));
    Ok((Pid::from_child(&command.spawn()?), ours))
}
