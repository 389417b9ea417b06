//! Shows what a run changed as a unified diff.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use run_code_policy::{MB, quote};
use serde::Serialize;
use similar::{ChangeTag, TextDiff};

use crate::change::{self, Change, Source, is_directory};
use crate::overview::group_of;
use crate::repositories::{Role, by_name};
use crate::tree::Tree;
use crate::undo::{Chosen, Since, is_as_left};
use crate::{History, RunId, State, UndoError};

const MAX_TEXT_BYTES: u64 = 8 * MB as u64;
/// After this long, a diff is still right but may not be the shortest.
const PATIENCE: Duration = Duration::from_millis(500);

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Diff {
    pub id: RunId,
    pub files: Vec<FileDiff>,
    /// How many more files there are than were asked for.
    pub omitted: usize,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FileDiff {
    /// From the project, or absolute if it lies outside.
    pub path: String,
    /// `created`, `changed` or `removed`.
    pub status: &'static str,
    /// Lines.
    pub added: usize,
    pub removed: usize,
    /// Its part of the unified diff, which `git apply` and `patch -p1` take. It may hold any character.
    pub patch: String,
}

/// One side of a file's diff.
enum Side {
    Text(String),
    Binary,
    /// The contents are no longer anywhere.
    Unknown,
}

impl Side {
    fn of(state: Option<&State>, open: impl FnOnce() -> Option<File>) -> Self {
        let bytes = match state {
            Some(state) if state.is_file() && state.size > MAX_TEXT_BYTES => return Self::Binary,
            Some(state) if state.is_file() => {
                let mut bytes = Vec::new();
                let Some(Ok(_)) = open().map(|file| file.take(MAX_TEXT_BYTES).read_to_end(&mut bytes)) else {
                    return Self::Unknown;
                };
                bytes
            }
            state => state.map(|state| state.target.clone()).unwrap_or_default(),
        };
        String::from_utf8(bytes).ok().filter(|text| !text.contains('\0')).map_or(Self::Binary, Self::Text)
    }
}

impl History {
    /// Compares what was there before a run with what it left, for up to `most` files. By default that is the run which
    /// an undo would take back.
    pub fn diff(&self, id: Option<RunId>, most: usize) -> Result<Diff, UndoError> {
        let mut chosen = self.choose(id)?;
        let (changes, project, mut tree) = (chosen.changes.clone(), &self.settings.project, Tree::default());
        let is_shown = |change: &&Change| {
            let is_entry = |state: &Option<State>| state.is_some() && !is_directory(state);
            !change.is_incidental && (is_entry(&change.before) || is_entry(&change.after))
        };
        let shown = Vec::from_iter(changes.iter().filter(is_shown));
        let groups = Vec::from_iter(
            shown.chunk_by(|one, next| group_of(&one.path, project).is_some_and(|group| next.path.starts_with(group))),
        );
        let files = groups.iter().take(most).map(|group| match group_of(&group[0].path, project) {
            Some(directory) if directory != group[0].path => group_diff(directory, group, project),
            // A git directory of another name may have a token in its config too.
            _ if by_name(&group[0].path).is_some_and(|guard| guard.role == Role::Config) => {
                group_diff(&group[0].path, group, project)
            }
            _ => file_diff(&mut chosen, group[0], &mut tree),
        });
        Ok(Diff { files: files.collect(), omitted: groups.len().saturating_sub(most), id: chosen.id })
    }
}

fn shown_path(path: &Path, project: &Path) -> String {
    path.strip_prefix(project).unwrap_or(path).to_string_lossy().into_owned()
}

fn status(was: bool, is: bool) -> &'static str {
    match (was, is) {
        (false, _) => "created",
        (true, true) => "changed",
        (true, false) => "removed",
    }
}

fn group_diff(directory: &Path, changes: &[&Change], project: &Path) -> FileDiff {
    let path = shown_path(directory, project);
    let status = status(
        changes.iter().any(|change| change.before.is_some()),
        changes.iter().any(|change| change.after.is_some()),
    );
    let count = if changes.len() == 1 { "1 file".into() } else { format!("{} files", changes.len()) };
    FileDiff {
        patch: format!("# {}: {count} {status}, not shown\n", quote::plain(&path)),
        path,
        status,
        added: 0,
        removed: 0,
    }
}

/// Opens what the run left at a path: the file itself if it is unchanged, or else a newer record's copy.
fn open_after(chosen: &mut Chosen<'_>, change: &Change, tree: &mut Tree) -> Option<File> {
    if is_as_left(change, tree.state(&change.path).ok()?.as_ref(), tree) {
        return tree.open(&change.path).ok();
    }
    let blob = chosen.later_blob(&change.path, change.after.as_ref()?, Since::RunOrUndo)?;
    chosen.history.open_blob(&blob).ok()
}

fn open_before(chosen: &mut Chosen<'_>, change: &Change, tree: &mut Tree) -> Option<File> {
    if let Some(blob) = chosen.blob_before(change) {
        return chosen.history.open_blob(&blob).ok();
    }
    // The run has only moved it, or an undo has put it back.
    let moved =
        if let Source::At(place) = &change.source { change::find(&chosen.changes, place).cloned() } else { None };
    moved.and_then(|there| open_after(chosen, &there, tree)).or_else(|| {
        tree.state(&change.path)
            .ok()?
            .filter(|present| change.before.as_ref().is_some_and(|before| before.resembles(present)))?;
        tree.open(&change.path).ok()
    })
}

/// Gives a mode as git writes it.
fn git_mode(state: &State) -> &'static str {
    match state.mode & 0o100 {
        _ if !state.target.is_empty() => "120000",
        0 => "100644",
        _ => "100755",
    }
}

/// Names one side of a file as git does, in quotes if the path could be misread.
fn label(side: &str, path: &str) -> String {
    let whole = format!("{side}/{}", path.trim_start_matches('/'));
    if quote::plain(&whole) == whole && !whole.contains(['"', '\\']) {
        return whole;
    }
    let escape = |byte: u8| match byte {
        b' '..=b'~' if !b"\"\\".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", String::from_iter(whole.bytes().map(escape)))
}

fn file_diff(chosen: &mut Chosen<'_>, change: &Change, tree: &mut Tree) -> FileDiff {
    let [before, after] =
        [&change.before, &change.after].map(|state| state.as_ref().filter(|state| !state.is_directory()));
    let path = shown_path(&change.path, &chosen.history.settings.project);
    let (old_label, new_label) = (label("a", &path), label("b", &path));
    let mut patch = format!("diff --git {old_label} {new_label}\n");
    patch += &match (before.map(git_mode), after.map(git_mode)) {
        (None, Some(mode)) => format!("new file mode {mode}\n"),
        (Some(mode), None) => format!("deleted file mode {mode}\n"),
        (Some(old), Some(new)) if old != new => format!("old mode {old}\nnew mode {new}\n"),
        _ => String::new(),
    };
    let has_new_header = patch.lines().count() > 1;
    // A tab ends a name that has spaces in it.
    let name = |state: Option<&State>, label: String| match state {
        None => "/dev/null".to_owned(),
        Some(_) if label.contains(' ') => label + "\t",
        Some(_) => label,
    };
    let (old_label, new_label) = (name(before, old_label), name(after, new_label));
    let old = Side::of(before, || open_before(chosen, change, tree));
    let new = Side::of(after, || open_after(chosen, change, tree));
    let (mut added, mut removed) = (0, 0);
    match (old, new) {
        (Side::Text(old), Side::Text(new)) if old == new && !has_new_header => {
            patch = format!("# {}: only its times, mode or attributes changed\n", quote::plain(&path));
        }
        (Side::Text(old), Side::Text(new)) => {
            // Only a line feed ends a line for `patch`.
            let [old, new] = [&old, &new].map(|text| Vec::from_iter(text.split_inclusive('\n')));
            let diff = TextDiff::configure().timeout(PATIENCE).newline_terminated(true).diff_slices(&old, &new);
            let count = |tag| diff.iter_all_changes().filter(|line| line.tag() == tag).count();
            (added, removed) = (count(ChangeTag::Insert), count(ChangeTag::Delete));
            patch += &diff.unified_diff().header(&old_label, &new_label).to_string();
        }
        (Side::Unknown, _) => {
            patch = format!("# {}: its old contents are no longer in the history\n", quote::plain(&path))
        }
        (_, Side::Unknown) => patch = format!("# {}: it has changed again since this run\n", quote::plain(&path)),
        _ => patch += &format!("Binary files {} and {} differ\n", old_label.trim_end(), new_label.trim_end()),
    }
    FileDiff { path, status: status(before.is_some(), after.is_some()), added, removed, patch }
}
