//! Decides what an undo has to change, and whether it may, before anything is touched.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use run_code_policy::{Access, Policy};

use super::planting::planted_place;
use super::{Chosen, UndoError, UndoRequest};
use crate::change::{self, Change, Source, is_directory};
use crate::repositories::Repositories;
use crate::state::resemble;
use crate::tree::Tree;
use crate::{State, git, seal};

pub struct Plan {
    /// The changes to take back, by their indices and in their order.
    pub steps: Vec<usize>,
    /// The directories that get their old times back, because nothing else has changed in them.
    pub times: Vec<usize>,
    pub lost: Vec<PathBuf>,
    /// Whether nothing of the run will be left.
    pub is_whole: bool,
}

/// Says whether a path is as the run left it.
pub fn is_as_left(change: &Change, present: Option<&State>, tree: &mut Tree) -> bool {
    let has_same_digest = match (change.digest, &change.after, present) {
        (Some(digest), Some(after), Some(present)) if after.mode == present.mode && present.is_file() => {
            let now = tree.open(&change.path).ok().and_then(|file| seal::digest(&file, &change.path));
            Some(now == Some(digest))
        }
        _ => None,
    };
    !change.is_stale && has_same_digest.unwrap_or_else(|| resemble(change.after.as_ref(), present))
}

/// Says whether a path is as it was before the run, as after an undo that was cut short or took only a part.
fn is_as_before(chosen: &mut Chosen<'_>, change: &Change, present: Option<&State>, tree: &mut Tree) -> bool {
    resemble(change.before.as_ref(), present)
        && (chosen.blob_before(change).filter(|_| present.is_some_and(State::is_file))).is_none_or(|blob| {
            let digest = |file: std::io::Result<_>| seal::digest(&file.ok()?, &change.path);
            digest(chosen.history.open_blob(&blob)) == digest(tree.open(&change.path))
        })
}

/// Says whether an earlier undo of this run, which was cut short, has left the path as it is.
fn is_half_undone(chosen: &mut Chosen<'_>, path: &Path, present: Option<&State>, tree: &mut Tree) -> bool {
    (0..chosen.later.len()).any(|index| {
        chosen.later[index].undoes == Some(chosen.id)
            && chosen.later_change(index, path).is_some_and(|change| is_as_left(change, present, tree))
    })
}

/// Says whether a change added to the objects of a repository that was there before. Those stay, since a commit that
/// was made later may need them, and git removes what nothing needs.
fn adds_object(change: &Change, changes: &[Change]) -> bool {
    let is_old = |objects| change::find(changes, objects).is_none_or(|objects| objects.before.is_some());
    change.before.is_none() && git::object_store(&change.path).is_some_and(is_old)
}

pub fn make(chosen: &mut Chosen<'_>, request: &UndoRequest, policy: Option<&Policy>) -> Result<Plan, UndoError> {
    let changes = chosen.changes.clone();
    let is_asked = |path: &Path| request.paths.is_empty() || request.paths.iter().any(|asked| path.starts_with(asked));
    // What is to be restored needs its directories.
    let restored =
        changes.iter().filter(|change| !request.paths.is_empty() && change.before.is_some() && is_asked(&change.path));
    let needed = HashSet::<&Path>::from_iter(restored.flat_map(|change| change.path.ancestors().skip(1)));
    let is_selected =
        |change: &Change| is_asked(&change.path) || (needed.contains(&*change.path) && !is_directory(&change.after));
    if !request.paths.is_empty() && !changes.iter().any(|change| !change.is_incidental && is_selected(change)) {
        return Err(UndoError::NothingThere(chosen.id));
    }
    let has_dropped = changes.iter().any(|change| {
        change.is_rebuildable && matches!(change.source, Source::Blob(blob) if !chosen.history.own.exists(change::Blob::directory(chosen.id, blob.is_rebuildable)))
    });

    let mut plan = Plan { steps: Vec::new(), times: Vec::new(), lost: Vec::new(), is_whole: true };
    let (mut tree, mut repositories, mut conflicts) = (Tree::default(), Repositories::default(), Vec::new());
    for (index, change) in changes.iter().enumerate().filter(|(_, change)| !adds_object(change, &changes)) {
        let (path, present) = (&change.path, tree.state(&change.path)?);
        let present = present.as_ref();
        if change.is_incidental {
            let is_unchanged = present
                .zip(change.after.as_ref())
                .is_some_and(|(now, left)| now.is_directory() && now.modified == left.modified);
            let is_allowed = policy.is_none_or(|policy| policy.allows(Access::Write, path));
            plan.times.extend((is_unchanged && is_allowed && is_asked(path)).then_some(index));
            continue;
        }
        // Half of a package would be worse than none.
        if change.source == Source::Lost || (change.is_rebuildable && has_dropped) {
            plan.lost.extend((is_selected(change) && change.before.is_some()).then(|| path.clone()));
            continue;
        }
        // Git touches an object that it is about to write again.
        let is_object = || git::object_store(path).is_some() && present.is_some() && change.after.is_some();
        let is_left = is_as_left(change, present, &mut tree) || is_object();
        // A digest does not cover the times, so it cannot tell a file that was only touched from its restored self.
        let is_done =
            (!is_left || !resemble(change.after.as_ref(), present)) && is_as_before(chosen, change, present, &mut tree);
        if is_done {
            plan.times.extend((is_directory(&change.before) && is_selected(change)).then_some(index));
            continue;
        }
        if !is_selected(change) {
            plan.is_whole = false;
            continue;
        }
        if let Some(policy) = policy {
            let is_same_kind =
                |(before, now): (&State, &State)| before.kind() == now.kind() && before.target == now.target;
            let stays = change.before.as_ref().zip(present).is_some_and(is_same_kind);
            policy
                .check_file(if stays { Access::Write } else { Access::Remove }, path, Path::exists)
                .map_err(UndoError::Denied)?;
            if let Some(place) = planted_place(chosen, change, policy, &mut repositories, &mut tree) {
                return Err(UndoError::Denied(policy.refuse_git_control(Access::Write, path, &place)));
            }
        }
        if !is_left && !is_half_undone(chosen, path, present, &mut tree) {
            conflicts.push(path.clone());
        }
        // A directory that is to go may have been given entries since.
        if present.is_some_and(State::is_directory) && !is_directory(&change.before) {
            let entries = tree.names(path)?.into_iter().map(|name| path.join(name));
            conflicts.extend(entries.filter(|entry| change::find(&changes, entry).is_none()));
        }
        // The directory of what is to come back may have been removed since, or replaced by a symlink.
        if let Some(parent) = path.parent().filter(|_| change.before.is_some() && present.is_none())
            && tree.directory(parent).is_err()
            && change::find(&changes, parent).is_none_or(|parent| parent.is_incidental)
        {
            conflicts.push(parent.to_owned());
        }
        plan.lost.extend(change.is_unsaved().then(|| path.clone()));
        plan.steps.push(index);
    }
    conflicts.sort();
    conflicts.dedup();
    if conflicts.is_empty() || request.force {
        Ok(plan)
    } else {
        Err(UndoError::Conflict { id: chosen.id, paths: conflicts })
    }
}
