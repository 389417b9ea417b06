//! Between the supervisor and a run's init. The init answers requests in order. When its input
//! ends, on purpose or because the supervisor died, it ends the worker and every command.

use serde::{Deserialize, Serialize};

use crate::command::{Command, ExitStatus, Signal};

/// Asks the fork server for a jail. It comes with the init's socket, the worker's socket,
/// and a pipe for whatever the worker says as it crashes.
#[derive(Debug, Serialize, Deserialize)]
pub struct NewJail;

#[derive(Debug, Serialize, Deserialize)]
pub enum ToInit {
    Spawn(Command),
    Signal(Signal),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum FromInit {
    /// Answers `Spawn` and `Signal`: the process's id, or an errno.
    Answer(Result<i32, i32>),
    CommandExited {
        pid: i32,
        status: ExitStatus,
    },
    WorkerExited(ExitStatus),
    /// No command is left; `processes` had to be killed.
    Stopped {
        processes: usize,
    },
}
