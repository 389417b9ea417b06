//! The supervisor's side of the bounds that a jail's init enforces.

use std::convert::Infallible;
use std::time::Duration;

use run_code_policy::{Limit, MB, Note, Remedy, quote};
use run_code_protocol::ErrorKind;
use run_code_protocol::init::{Backstop, Overrun, ToInit};
use run_code_protocol::worker::Meter;

use crate::{Sandbox, SandboxError};

/// Most calls are over by then, and so never wake the init.
const FIRST_WORD_AFTER: Duration = Duration::from_millis(5);
const REPEATED_EVERY: Duration = Duration::from_secs(1);
const MAX_LABEL_CHARS: usize = 200;

impl Sandbox {
    /// Keeps the init told of the run's limits, so that they hold while this process is suspended.
    pub async fn keep_backstop(&self, wall: Option<Duration>, worker: impl Fn() -> Option<Meter>) -> Infallible {
        tokio::time::sleep(FIRST_WORD_AFTER).await;
        loop {
            let change = self.user.clock.changed();
            let time_left = wall.and_then(|wall| self.user.clock.left(wall));
            // If the init has gone, the run is about to end.
            let _ = self.init.ask(ToInit::Watch(Backstop { time_left, worker: worker() })).await;
            let _ = tokio::time::timeout(REPEATED_EVERY, change).await;
        }
    }

    /// Says why the init has stopped the run, if it has.
    pub fn overrun(&self) -> Option<Overrun> {
        self.init.progress().overrun.map(|(overrun, _)| overrun)
    }

    /// Words that reason. A caller that has limits of its own can say more about those.
    pub fn overrun_error(&self) -> Option<SandboxError> {
        let (overrun, label) = self.init.progress().overrun?;
        Some(match overrun {
            Overrun::CommandMemory { .. } => {
                let limit = self.policy.command_memory_mb.unwrap_or_default();
                let named =
                    label.map(|label| format!(" Most of it was held by: {:.MAX_LABEL_CHARS$}.", quote::plain(&label)));
                let fact = format!(
                    "the commands passed their memory limit of {limit} MB, and were stopped.{}",
                    named.unwrap_or_default()
                );
                SandboxError {
                    kind: ErrorKind::Memory,
                    note: Note::run(fact).with(Remedy::Raise(Limit::CommandMemory)),
                }
            }
            Overrun::Disk { place, free_bytes } => SandboxError::new(
                ErrorKind::Runtime,
                format!(
                    "the run was stopped before the disk of {} is full: {} MB are left. Remove what it has written, or the \
                     user can make room with `pi-run-code clean`",
                    quote::path(&place),
                    free_bytes / MB as u64
                ),
            ),
            Overrun::Time => SandboxError::new(ErrorKind::Timeout, "the run passed its wall-clock limit"),
            Overrun::WorkerCpu => SandboxError::new(ErrorKind::Cpu, "the snippet passed its CPU limit"),
            Overrun::WorkerMemory => SandboxError::new(ErrorKind::Memory, "the snippet passed its memory limit"),
        })
    }

    /// Gives what the commands on this machine have used together, once the sandbox has finished.
    pub fn used_by_commands(&self) -> Meter {
        self.init.progress().used
    }
}
