//! Why a host or a sandbox cannot be had.

use std::io;

use run_code_backends::BackendError;
use run_code_config::{ConfigError, GrantError};
use run_code_policy::{Front, Note};
use run_code_protocol::{ErrorKind, RunError};

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    System(#[from] io::Error),
}

/// What ends a run from outside, with a remedy that is not yet worded.
#[derive(Clone, Debug)]
pub struct SandboxError {
    pub kind: ErrorKind,
    pub note: Note,
}

impl SandboxError {
    pub fn new(kind: ErrorKind, fact: impl Into<String>) -> Self {
        Self { kind, note: Note::run(fact) }
    }

    pub fn config(note: Note) -> Self {
        Self { kind: ErrorKind::Config, note }
    }

    pub fn no_jail(cause: impl std::fmt::Display) -> Self {
        Self::new(
            ErrorKind::Internal,
            format!("cannot start a jail: {cause}; `pi-run-code doctor` checks this machine"),
        )
    }

    pub fn words(&self, front: Front) -> RunError {
        RunError::new(self.kind, self.note.words(front))
    }
}

impl From<ConfigError> for SandboxError {
    fn from(error: ConfigError) -> Self {
        Self::new(ErrorKind::Config, error.to_string())
    }
}

impl From<GrantError> for SandboxError {
    fn from(error: GrantError) -> Self {
        match error {
            GrantError::Invalid(problem) => Self::new(ErrorKind::Config, problem),
            GrantError::Refused(note) => Self { kind: ErrorKind::Denied, note },
            GrantError::Config(error) => error.into(),
        }
    }
}

impl From<BackendError> for SandboxError {
    fn from(BackendError(message): BackendError) -> Self {
        Self::new(ErrorKind::Backend, message)
    }
}
