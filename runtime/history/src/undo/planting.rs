//! Keeps a snippet's undo from planting what git would run. The broker has judged each old file where it stood then, and
//! a run can have moved a repository around it since.

use std::path::PathBuf;

use run_code_policy::Policy;
use run_code_policy::git::{self, guarded_part};
use rustix::fs::FileType;

use super::Chosen;
use crate::change::{self, Change, Source};
use crate::repositories::{Repositories, Role, by_name};
use crate::small_files::read_all;
use crate::tree::Tree;

/// Gives the place from which git would run code, if restoring a path would plant that.
pub fn planted_place(
    chosen: &mut Chosen<'_>,
    change: &Change,
    policy: &Policy,
    repositories: &mut Repositories,
    tree: &mut Tree,
) -> Option<PathBuf> {
    let (path, before) = (&change.path, change.before.as_ref()?);
    if mixes_repository(change, &chosen.changes, tree) {
        return Some(guarded_part(path).to_owned());
    }
    let is_link = before.kind() == FileType::Symlink;
    let Some(guard) = repositories.guard(policy, path).filter(|_| !before.is_directory()) else {
        return is_link.then(|| repositories.beneath(policy, path).pop()).flatten();
    };
    // What is guarded by its name has been so all along, but not the places that it leads to.
    let is_safe =
        by_name(path).is_some() && !is_link && !(guard.role == Role::Config && names_places(chosen, change, tree));
    (!is_safe).then_some(guard.place)
}

/// Says whether the config that is to come back may take hooks or settings from other files.
fn names_places(chosen: &mut Chosen<'_>, change: &Change, tree: &mut Tree) -> bool {
    let file = match (chosen.blob_before(change), &change.source) {
        (Some(blob), _) => chosen.history.open_blob(&blob),
        (None, Source::At(place)) => tree.open(place),
        (None, _) => return false,
    };
    let settings = file
        .and_then(|file| read_all(&file))
        .ok()
        .and_then(|bytes| git::entries(&String::from_utf8_lossy(&bytes)).ok());
    settings
        .is_none_or(|settings| settings.iter().any(|setting| setting.is_include() || setting.is("core", "hookspath")))
}

/// Says whether restoring a path would join old and present files into a bare repository.
fn mixes_repository(change: &Change, changes: &[Change], tree: &mut Tree) -> bool {
    let part = guarded_part(&change.path);
    let is_called = |names: &[&str]| names.iter().any(|name| part.ends_with(name));
    let Some(directory) = part.parent().filter(|parent| change.before.is_some() && !parent.ends_with(".git")) else {
        return false;
    };
    let mut is_present = |name: &str| tree.state(&directory.join(name)).is_ok_and(|state| state.is_some());
    let runs_code = is_called(&["config", "config.worktree", "commondir", "hooks"]);
    let completes = is_called(&["HEAD", "objects", "refs", "worktrees"]) && change.after.is_none();
    if !runs_code && !completes {
        return false;
    }
    // Each part as it will be, and whether it stays as it is now.
    let [linked, head, objects, common, config, hooks] =
        ["worktrees", "HEAD", "objects", "commondir", "config", "hooks"].map(|name| {
            let own = change::find(changes, &directory.join(name)).filter(|own| !own.is_incidental);
            let is_there = is_present(name);
            (own.map_or(is_there, |own| own.before.is_some()), is_there && own.is_none())
        });
    let is_mixed = if runs_code { head.1 || linked.1 || objects.1 } else { common.1 || config.1 || hooks.1 };
    (head.0 || linked.0) && (objects.0 || common.0) && is_mixed
}
