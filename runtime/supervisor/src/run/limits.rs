//! A run's limits: the config's, and what the call asks for within the user's own.

use std::fmt::Display;

use run_code_config::Config;
use run_code_policy::{ChosenLimits, Front, Limit, Limits, Note, Remedy};
use run_code_sandbox::{Receipt, SandboxError};

use crate::RunRequest;

#[derive(Clone, Copy)]
pub struct RunLimits {
    pub values: Limits,
    /// Those that the user has set, which are ceilings.
    users: ChosenLimits,
    front: Front,
}

fn choose<T: Copy + Ord + Display + From<u8>>(
    (key, limit): (&str, Limit),
    asked: Option<T>,
    ceiling: Option<T>,
    most: T,
    receipt: &Receipt,
) -> Result<Option<T>, SandboxError> {
    match asked.zip(ceiling) {
        Some((asked, ceiling)) if asked > ceiling => {
            let fact = format!("{key} is {ceiling} and not {asked}, because the user has set that limit.");
            receipt.note(Note::run(fact).with(Remedy::Raise(limit)));
            Ok(Some(ceiling))
        }
        _ if asked.is_some_and(|asked| asked == 0.into() || asked > ceiling.unwrap_or(most)) => {
            Err(SandboxError::config(Note::config(format!("{key} must be from 1 to {}", ceiling.unwrap_or(most)))))
        }
        _ => Ok(asked),
    }
}

impl RunLimits {
    /// Gives those of a run that has not got as far as its config.
    pub fn by_default(front: Front) -> Self {
        Self { values: Limits::DEFAULT, users: ChosenLimits::default(), front }
    }

    pub fn new(request: &RunRequest, config: &Config, front: Front, receipt: &Receipt) -> Result<Self, SandboxError> {
        let (usual, users, most) = (config.limits, config.set_limits, Limits::MOST);
        let memory_mb =
            choose(("memoryMb", Limit::Memory), request.memory_mb, users.memory_mb, most.memory_mb, receipt)?;
        let cpu_ms = choose(("cpuMs", Limit::Cpu), request.cpu_ms, users.cpu_ms, most.cpu_ms, receipt)?;
        let values = Limits {
            memory_mb: memory_mb.unwrap_or(usual.memory_mb),
            cpu_ms: cpu_ms.unwrap_or(usual.cpu_ms),
            timeout_ms: request.timeout_ms.unwrap_or(usual.timeout_ms),
        };
        Ok(Self { values, users, front })
    }

    pub fn lift_for_node(&mut self) {
        self.users = ChosenLimits::default();
    }

    /// Gives the limits that hold on Node.js too.
    pub fn of_node(&self) -> ChosenLimits {
        let Self { values, users, .. } = self;
        ChosenLimits {
            memory_mb: users.memory_mb.and(Some(values.memory_mb)),
            cpu_ms: users.cpu_ms.and(Some(values.cpu_ms)),
        }
    }

    /// Says how to raise a limit: in the call, if that can be done there.
    pub fn remedy(&self, limit: Limit) -> Remedy {
        let Self { values, users, front } = *self;
        let (key, now, most) = match limit {
            Limit::Memory => {
                ("memoryMb", values.memory_mb.into(), users.memory_mb.unwrap_or(Limits::MOST.memory_mb).into())
            }
            Limit::Cpu => ("cpuMs", values.cpu_ms, users.cpu_ms.unwrap_or(Limits::MOST.cpu_ms)),
            Limit::Timeout | Limit::CommandMemory => return Remedy::Raise(limit),
        };
        // `serve` shares its front with the command line, whose `run` has only flags.
        match (now < most, front) {
            (false, _) => Remedy::Raise(limit),
            (true, Front::CommandLine) => {
                Remedy::Advice(format!("{}. A call can pass `{key}`, up to {most}", Remedy::Raise(limit).words(front)))
            }
            (true, _) => Remedy::Advice(format!("If it needs more, call again with a higher `{key}`, up to {most}")),
        }
    }
}
