//! `undo`, `diff` and `history` for a program, and `undo` for a snippet.

use std::io;

use run_code_config::history_settings;
use run_code_history::{Diff, History, Listed, RunId, UndoError, UndoRequest, Undone};
use run_code_policy::{Denial, HistorySettings};
use run_code_sandbox::{Receipt, Spec};
use serde_json::value::{RawValue, to_raw_value};

use crate::Runtime;

async fn on_thread<T: Send + 'static>(
    settings: HistorySettings,
    work: impl FnOnce(History) -> Result<T, UndoError> + Send + 'static,
) -> Result<T, UndoError> {
    tokio::task::spawn_blocking(move || work(History::open(&settings)?)).await.map_err(io::Error::other)?
}

impl Runtime {
    fn history_settings(&self) -> HistorySettings {
        history_settings(&self.host.project, &self.host.flags)
    }

    /// Lists this project's runs that changed files, newest first.
    ///
    /// # Errors
    ///
    /// If the history cannot be read.
    pub async fn history(&self) -> Result<Vec<Listed>, UndoError> {
        on_thread(self.history_settings(), |history| Ok(history.list()?)).await
    }

    /// Shows what a run changed, for up to `most` files. By default that is the run which [`Self::undo`] would take back.
    ///
    /// # Errors
    ///
    /// If there is no such run.
    pub async fn diff(&self, id: Option<RunId>, most: usize) -> Result<Diff, UndoError> {
        on_thread(self.history_settings(), move |history| history.diff(id, most)).await
    }

    /// Takes back what a run did to files. A relative path starts from the directory in the flags.
    ///
    /// # Errors
    ///
    /// If there is nothing to undo, or a path has changed since the run. Nothing has been touched then.
    pub async fn undo(&self, mut request: UndoRequest) -> Result<Undone, UndoError> {
        request.resolve_paths(self.project().cwd());
        on_thread(self.history_settings(), move |history| history.undo(&request, None)).await
    }
}

/// Answers a snippet's `undo(id)`, which may change only what the snippet may. A denial reaches it as a value.
pub async fn undo_for_snippet(spec: &Spec, receipt: &Receipt, arguments: &RawValue) -> Result<Box<RawValue>, String> {
    let ids: Vec<String> = serde_json::from_str(arguments.get()).map_err(|error| error.to_string())?;
    let (mut request, policy) = (UndoRequest::default(), spec.policy.clone());
    request.id = ids.first().map(|id| id.parse()).transpose()?;
    let answer: Result<Undone, Box<Denial>> =
        match on_thread(spec.config.history.clone(), move |history| history.undo(&request, Some(&policy))).await {
            Ok(undone) => {
                undone.restored.iter().for_each(|path| receipt.written(path.clone()));
                undone.removed.iter().for_each(|path| receipt.removed(path.clone()));
                Ok(undone)
            }
            Err(UndoError::Denied(denial)) => {
                receipt.denied(&denial);
                Err(denial)
            }
            Err(error @ UndoError::Conflict { id, .. }) => {
                return Err(format!(
                    "{error}. Undo the later runs first, or the user can run `pi-run-code undo {id} --force`"
                ));
            }
            Err(error) => return Err(error.to_string()),
        };
    to_raw_value(&answer).map_err(|error| error.to_string())
}
