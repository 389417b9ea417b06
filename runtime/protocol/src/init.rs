//! Between the supervisor and a run's init. The init answers requests in order. When its input
//! ends, on purpose or because the supervisor died, it ends the worker and every command.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use run_code_policy::credentials::Client;
use run_code_policy::{Denial, Note};
use serde::{Deserialize, Serialize};

use crate::command::{Command, ExitStatus, Signal};
use crate::worker::Meter;

#[derive(Debug, Serialize, Deserialize)]
pub enum ToInit {
    Spawn(Command),
    Signal(Signal),
    /// A TCP socket in the jail's own network, if it has one. It comes with the answer.
    MakeSocket {
        ipv6: bool,
    },
    /// The kernel's tables of the TCP sockets in the jail's own network, if it has one. They come with the answer.
    OpenSocketTables,
    /// A Unix socket, which comes with the answer. The name is an absolute path, or a zero byte and an abstract name.
    /// With a backlog it listens there, and without one it is connected.
    OpenUnixSocket {
        name: Vec<u8>,
        backlog: Option<i32>,
    },
    /// A new pty. Its master and its slave come with the answer.
    OpenTerminal,
    /// Commands in a container are about to have the run's files.
    ExpectChanges,
    /// The run is under way. The supervisor enforces these itself, and the init does if the supervisor is suspended.
    Watch(Backstop),
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Backstop {
    /// What is left of the wall limit, unless the run's clock stands still or there is no limit.
    pub time_left: Option<Duration>,
    /// The most that the worker may use, as a whole process.
    pub worker: Option<Meter>,
}

/// Why the init has stopped a run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Overrun {
    Time,
    WorkerCpu,
    WorkerMemory,
    /// This names the command that had the most, with all that it had started.
    CommandMemory {
        pid: Option<i32>,
    },
    Disk {
        #[serde(with = "run_code_policy::path_bytes")]
        place: PathBuf,
        free_bytes: u64,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum FromInit {
    /// The walls are up. It comes with the socket on which commands expect the filtering proxy, if there is one.
    Ready,
    /// Answers a request: the process's id, or an errno.
    Answer(Result<i32, i32>),
    CommandExited {
        pid: i32,
        status: ExitStatus,
    },
    WorkerExited(ExitStatus),
    /// The broker is about to record the run's first change.
    Recording,
    /// The broker has refused a command this.
    Denied(Box<Denial>),
    /// The broker waits for the user. On the socket that comes with this, it sends an `Option<Proposal>` and takes a
    /// `bool`. Without a proposal, it only asks whether there is a user.
    Ask,
    /// A command is about to connect. On the socket that comes with this, the supervisor may name the address to
    /// connect to, which can be one of its own. The broker then answers with the address that the connection comes from.
    Offer {
        to: SocketAddr,
        client: Client,
    },
    /// A command's server listens on the host's loopback, while the network is restricted.
    Listening {
        at: SocketAddr,
        inode: u64,
    },
    /// Something was refused or stopped for a reason that is not the policy's.
    Warning(Note),
    /// The worker and all commands are about to be killed.
    Overrun(Overrun),
    /// No command is left; `processes` had to be killed.
    Stopped {
        processes: usize,
        created: Vec<Created>,
        /// What the commands have used together.
        used: Meter,
    },
}

/// A change of a protected file. Each side is the text and whether it is executable, or `None` if there is no file.
#[derive(Debug, Serialize, Deserialize)]
pub struct Proposal {
    #[serde(with = "run_code_policy::path_bytes")]
    pub path: PathBuf,
    pub before: Option<(String, bool)>,
    pub after: Option<(String, bool)>,
}

/// A protected path that has appeared during a run with no broker.
#[derive(Debug, Serialize, Deserialize)]
pub struct Created {
    pub path: PathBuf,
    /// The name under which nothing loads it, and from which the history is to take it.
    pub moved_to: Option<PathBuf>,
}
