//! Ends an install from another thread.

use std::process::{Child, Command, ExitStatus};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::Halt;

#[derive(Debug, thiserror::Error)]
#[error("the install was cancelled")]
pub struct Cancelled;

#[derive(Default)]
pub struct Cancellation(Mutex<State>);

#[derive(Default)]
struct State {
    is_cancelled: bool,
    /// Leads a process group, and has not been reaped, so its id is still its own.
    child: Option<Child>,
}

impl State {
    fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
            _ = child.wait();
        }
    }
}

impl Cancellation {
    /// Kills npm and the scripts that it started before it returns, so the caller may exit at once.
    pub fn cancel(&self) {
        let mut state = self.state();
        state.is_cancelled = true;
        state.kill();
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.state().is_cancelled
    }

    /// `command` must start a process group.
    pub(crate) fn spawn(&self, command: &mut Command) -> Result<(), Halt> {
        let mut state = self.state();
        if state.is_cancelled {
            return Err(Halt::Cancelled);
        }
        let program = command.get_program().display().to_string();
        state.child = Some(command.spawn().map_err(|error| Halt::Failed(format!("cannot run {program}: {error}")))?);
        Ok(())
    }

    pub(crate) fn try_wait(&self) -> Result<Option<ExitStatus>, Halt> {
        let mut state = self.state();
        let status = state.child.as_mut().ok_or(Halt::Cancelled)?.try_wait()?;
        state.child.take_if(|_| status.is_some());
        Ok(status)
    }

    pub(crate) fn kill_child(&self) {
        self.state().kill();
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
