//! Takes a run back. An undo saves what it replaces as any run does, so it is in the history and can be undone.

mod apply;
mod plan;
mod planting;

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use run_code_policy::{Denial, Policy, normalize, quote};
use serde::Serialize;

pub(crate) use self::plan::is_as_left;
use crate::change::{self, Change, Source};
use crate::store::provide_file;
use crate::summary::{self, Summary};
use crate::{History, Overview, RunId, SaveError, State};

const NAMED_PATHS: usize = 20;

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct UndoRequest {
    /// By default, the newest run that is neither an undo nor undone.
    pub id: Option<RunId>,
    /// Goes ahead where a path has changed since the run. What is there now is saved first.
    pub force: bool,
    /// If there are any, only what is at or beneath these paths is taken back.
    pub paths: Vec<PathBuf>,
}

impl UndoRequest {
    /// Makes the paths real, as the history has them. A symlink at the end of one stands for itself.
    pub fn resolve_paths(&mut self, cwd: &Path) {
        for path in &mut self.paths {
            let whole = normalize(&cwd.join(&path)).into_owned();
            let real = |above: &Path| Some(above.canonicalize().ok()?.join(whole.strip_prefix(above).ok()?));
            // A link that a run has put in the place of a directory of the project must not lead elsewhere.
            *path = if whole.starts_with(cwd) {
                whole
            } else {
                whole.ancestors().skip(1).find_map(real).unwrap_or(whole.clone())
            };
        }
    }
}

/// What an undo has done. `node_modules` and `.git` are one entry each.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Undone {
    /// The undo's own id. Undoing that brings the run's changes back.
    pub id: RunId,
    /// The run that was taken back.
    pub undoes: RunId,
    pub restored: Vec<String>,
    pub removed: Vec<String>,
    /// What could not be restored: it was too large to save, or could be rebuilt and has been dropped.
    pub lost: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum UndoError {
    #[error("there is nothing to undo in this project")]
    Nothing,
    #[error("this project's history has no run {0}. It changed no file, is still running, or has expired")]
    Unknown(RunId),
    #[error("run {0} has been undone already")]
    AlreadyUndone(RunId),
    #[error("run {0} changed nothing at those paths")]
    NothingThere(RunId),
    #[error("nothing was undone, because these have changed since run {id}: {}", listed(paths))]
    Conflict { id: RunId, paths: Vec<PathBuf> },
    #[error("nothing was undone, because {}", .0.fact())]
    Denied(Box<Denial>),
    #[error("the undo stopped at {}: {cause}. Nothing is lost; repeat it once that is mended", quote::path(path))]
    Stopped { path: PathBuf, cause: SaveError },
    #[error("cannot use the history: {0}")]
    System(#[from] io::Error),
}

fn listed(paths: &[PathBuf]) -> String {
    let more = paths.len().checked_sub(NAMED_PATHS + 1).map(|rest| format!("and {} more", rest + 1));
    Vec::from_iter(paths.iter().take(NAMED_PATHS).map(|path| quote::path(path)).chain(more)).join(", ")
}

/// The moment at which a file that is looked for was in place.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Since {
    /// The end of the run.
    Run,
    /// The same, but an undo of the run may have saved it too.
    RunOrUndo,
    /// The end of the last undo of the run.
    Undo,
}

/// A record, and the newer ones, which are read only if they are needed.
pub(crate) struct Chosen<'h> {
    pub history: &'h History,
    pub id: RunId,
    pub changes: Rc<Vec<Change>>,
    is_undone: bool,
    later: Vec<Summary>,
    loaded: HashMap<RunId, Vec<Change>>,
}

impl Chosen<'_> {
    fn later_change(&mut self, index: usize, path: &Path) -> Option<&Change> {
        let id = self.later[index].id;
        change::find(self.loaded.entry(id).or_insert_with(|| self.history.changes(id).unwrap_or_default()), path)
    }

    /// Finds a newer record's blob of a file that was at `path`. Two files may have the same size and time, so unless it
    /// is the very same file, only the first record after `since` that changed the path can have it.
    pub fn later_blob(&mut self, path: &Path, file: &State, since: Since) -> Option<String> {
        let (history, own) = (self.history, self.id);
        let last_undo = self.later.iter().position(|each| each.undoes == Some(own));
        let start = last_undo.filter(|_| since == Since::Undo).unwrap_or(self.later.len());
        let (mut is_first, mut found) = (true, None);
        for index in (0..self.later.len()).rev() {
            let Summary { id, undoes, .. } = self.later[index];
            let change = (since == Since::RunOrUndo || undoes != Some(own)).then(|| self.later_change(index, path));
            let Some(change) = change.flatten().filter(|change| !change.is_incidental) else { continue };
            let follows = index < start && std::mem::take(&mut is_first);
            if let (Some(before), Source::Blob(blob)) = (&change.before, &change.source)
                && before.stamp() == file.stamp()
                && (before.id == file.id || follows)
                && history.is_intact(id, blob)
            {
                found = Some(blob.path(id));
            }
        }
        found
    }

    /// Finds the blob that has what was at a change's path before the run. An undo moves blobs back into the project,
    /// so after a redo it is in that one's record.
    pub fn blob_before(&mut self, change: &Change) -> Option<String> {
        let before = change.before.as_ref()?;
        match &change.source {
            Source::Blob(blob) if self.history.is_intact(self.id, blob) => Some(blob.path(self.id)),
            Source::Blob(_) => self.later_blob(&change.path, before, Since::Undo),
            Source::At(place) => {
                let left = change::find(&self.changes, place)?.after.clone()?;
                self.later_blob(place, &left, Since::Run)
            }
            Source::None | Source::Lost => None,
        }
    }
}

impl History {
    /// Loads the record that is named, or else the one that a bare undo takes back.
    pub(crate) fn choose(&self, id: Option<RunId>) -> Result<Chosen<'_>, UndoError> {
        self.seal_abandoned()?;
        let mut later = summary::read(&self.own);
        let undone = summary::undone(&later);
        let is_chosen =
            |each: &Summary| id.map_or(each.undoes.is_none() && !undone.contains(&each.id), |id| id == each.id);
        let index = later.iter().position(is_chosen).ok_or(id.map_or(UndoError::Nothing, UndoError::Unknown))?;
        let id = later[index].id;
        later.truncate(index);
        Ok(Chosen {
            history: self,
            id,
            changes: self.changes(id)?.into(),
            is_undone: undone.contains(&id),
            later,
            loaded: HashMap::new(),
        })
    }

    /// Takes a run back. With a `policy`, it does so only if that allows every change that it has to make.
    pub fn undo(&self, request: &UndoRequest, policy: Option<&Policy>) -> Result<Undone, UndoError> {
        let turn = provide_file(&self.own, "undo.lock", false)?;
        turn.lock()?;
        let mut chosen = self.choose(request.id)?;
        if chosen.is_undone {
            return Err(UndoError::AlreadyUndone(chosen.id));
        }
        let plan = plan::make(&mut chosen, request, policy)?;
        let (id, applied) = apply::apply(&mut chosen, &plan)?;
        let label = format!("undo {}", chosen.id);
        let done = self.seal_own(id, &label, plan.is_whole && applied.is_ok(), &[])?;
        let mut lost = applied?;
        lost.extend(plan.lost);
        let text = |paths: &[PathBuf]| Vec::from_iter(paths.iter().map(|path| path.to_string_lossy().into_owned()));
        let Overview { created, changed, removed, .. } = done;
        let project = &self.settings.project;
        let mut lost =
            Vec::from_iter(lost.iter().map(|path| crate::overview::group_of(path, project).unwrap_or(path).to_owned()));
        lost.dedup();
        Ok(Undone {
            id,
            undoes: chosen.id,
            restored: text(&[changed, created].concat()),
            removed: text(&removed),
            lost: text(&lost),
        })
    }
}
