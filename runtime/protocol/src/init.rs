//! Between the supervisor and a run's init. The init answers requests in order. When its input
//! ends, on purpose or because the supervisor died, it ends the worker and every command.

use std::path::PathBuf;

use run_code_policy::{Denial, Note};
use serde::{Deserialize, Serialize};

use crate::command::{Command, ExitStatus, Signal};

#[derive(Debug, Serialize, Deserialize)]
pub enum ToInit {
    Spawn(Command),
    Signal(Signal),
    /// A TCP socket in the jail's own network, if it has one. It comes with the answer.
    MakeSocket {
        ipv6: bool,
    },
    /// A new pty. Its master and its slave come with the answer.
    OpenTerminal,
    /// Commands in a container are about to have the run's files.
    ExpectChanges,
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
    /// A change was refused because it could not be saved.
    NotSaved(Note),
    /// No command is left; `processes` had to be killed.
    Stopped {
        processes: usize,
        created: Vec<Created>,
    },
}

/// A protected path that a command has created.
#[derive(Debug, Serialize, Deserialize)]
pub struct Created {
    pub path: PathBuf,
    pub moved_to: Option<PathBuf>,
}
