//! Remembers on which back end we made each environment, so that its name is enough to find it again.

use std::fs;
use std::path::{Path, PathBuf};

use run_code_config::{Backend, BackendKind, Flags};

use crate::{Dispatcher, Executor, Operation, Result, names};

/// Has an empty file for each environment.
fn directory(state: &Path, backend: &str) -> PathBuf {
    state.join("environments/v1/made").join(backend)
}

impl Executor {
    /// Without the record a flag still finds the environment, so a failure here is no reason to stop.
    pub(crate) fn remember(&self, backend: &str, name: &str) {
        let directory = directory(self.project.state_dir(), backend);
        _ = fs::create_dir_all(&directory).and_then(|()| fs::write(directory.join(name), ""));
    }

    pub(crate) fn forget(&self, backend: &str, name: &str) {
        _ = fs::remove_file(directory(self.project.state_dir(), backend).join(name));
    }

    /// Gives the back end that this executor does not use.
    fn other_backend(&self) -> (BackendKind, &'static str) {
        match self.settings.backend {
            Backend::Docker(_) => (BackendKind::Sprite, "sprite"),
            _ => (BackendKind::Docker, "docker"),
        }
    }

    /// Says whether Sprites are meant only because nothing else is, and cannot be reached.
    fn has_no_place(&self) -> bool {
        self.is_default_backend && !self.is_inside() && self.config.token(&self.machine).is_none()
    }
}

impl Dispatcher {
    fn executor_on(&self, backend: BackendKind) -> Result<Executor> {
        Executor::new(self, Flags { backend: Some(backend), ..self.flags.clone() })
    }

    /// Gives the executor for the back end that the flags choose, or else that has the environment.
    pub fn executor_for(&self, name: Option<&str>) -> Result<Executor> {
        let usual = Executor::new(self, self.flags.clone())?;
        let Some(name) = name.filter(|_| !self.flags.choose_backend()) else { return Ok(usual) };
        let spellings = [Some(name.to_owned()).filter(|name| names::check("", name).is_ok()), names::fitted(name).ok()];
        let is_on = |backend| {
            spellings.iter().flatten().any(|name| directory(usual.project.state_dir(), backend).join(name).exists())
        };
        let (other, other_name) = usual.other_backend();
        if is_on(other_name) && !is_on(usual.settings.backend.name()) { self.executor_on(other) } else { Ok(usual) }
    }

    /// Gives the executors that an operation concerns. Only a listing has two.
    pub(crate) fn executors(&self, operation: &Operation) -> Result<(Executor, Option<Executor>)> {
        let usual = self.executor_for(operation.name())?;
        let (other, other_name) = usual.other_backend();
        let has_others =
            || fs::read_dir(directory(usual.project.state_dir(), other_name)).is_ok_and(|mut all| all.next().is_some());
        Ok(match operation {
            _ if self.flags.choose_backend() => (usual, None),
            Operation::Stop { .. } => (self.executor_on(BackendKind::Docker)?, None),
            Operation::Status | Operation::WorkersStatus | Operation::List { .. }
                if usual.has_no_place() && has_others() =>
            {
                (self.executor_on(other)?, None)
            }
            Operation::List { .. } if has_others() => (usual, self.executor_on(other).ok()),
            _ => (usual, None),
        })
    }
}
