//! A record as people count it: files, with each `node_modules` and `.git` as one entry.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use run_code_policy::quote;

use crate::change::{Change, is_directory};

const COLLAPSED: [&str; 2] = ["node_modules", ".git"];
const NAMED_PATHS: usize = 3;

#[derive(Clone, Debug, Default)]
pub struct Overview {
    pub created: Vec<PathBuf>,
    pub changed: Vec<PathBuf>,
    pub removed: Vec<PathBuf>,
    /// The files whose old contents could not be saved.
    pub lost: Vec<PathBuf>,
    /// The directories that came and went with the entries above, and are not counted.
    pub created_directories: Vec<PathBuf>,
    pub removed_directories: Vec<PathBuf>,
}

/// Gives the `node_modules` or `.git` that a path is counted with.
pub fn group_of<'p>(path: &'p Path, project: &Path) -> Option<&'p Path> {
    let beneath = path.ancestors().take_while(|directory| *directory != project);
    beneath.filter(|directory| COLLAPSED.iter().any(|name| directory.ends_with(name))).last()
}

impl Overview {
    /// Counts changes that are sorted by path.
    pub(crate) fn of<'c>(changes: impl IntoIterator<Item = &'c Change>, project: &Path) -> Self {
        let mut overview = Self::default();
        // Whether anything in the entry was there before, and whether anything is there after.
        let mut entries = BTreeMap::<&Path, (bool, bool)>::new();
        let mut changes = changes.into_iter().filter(|change| !change.is_incidental).peekable();
        while let Some(change @ Change { path, before, after, .. }) = changes.next() {
            overview.lost.extend(change.is_unsaved().then(|| path.clone()));
            let holds_more = changes.peek().is_some_and(|next| next.path.starts_with(path));
            match group_of(path, project) {
                None if holds_more && before.is_none() => overview.created_directories.push(path.clone()),
                None if holds_more && after.is_none() && is_directory(before) => {
                    overview.removed_directories.push(path.clone())
                }
                group => {
                    // If the group's own directory had gone, it would have come first.
                    let is_inside = group.is_some_and(|group| group != path);
                    let (was, is) = entries.entry(group.unwrap_or(path)).or_insert((false, is_inside));
                    (*was, *is) = (*was || before.is_some(), *is || after.is_some());
                }
            }
        }
        for (path, presence) in entries {
            match presence {
                (false, _) => overview.created.push(path.to_owned()),
                (true, true) => overview.changed.push(path.to_owned()),
                (true, false) => overview.removed.push(path.to_owned()),
            }
        }
        overview
    }

    /// Lists the entries, with the gravest first.
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.removed.iter().chain(&self.changed).chain(&self.created)
    }

    /// Says whether anything that was there has been removed or overwritten.
    pub fn is_destructive(&self) -> bool {
        !self.removed.is_empty() || !self.changed.is_empty()
    }

    /// Gives the counts and the first few paths, as in "removed 2, created 1 (a, b, c)". Paths start from `base`.
    pub fn words(&self, base: &Path) -> String {
        let counts = [("removed", &self.removed), ("changed", &self.changed), ("created", &self.created)];
        let counts = counts.into_iter().filter(|(_, paths)| !paths.is_empty());
        let counts = Vec::from_iter(counts.map(|(verb, paths)| format!("{verb} {}", paths.len()))).join(", ");
        let shown =
            |path: &PathBuf| quote::path(path.strip_prefix(base).ok().filter(|rest| *rest != "").unwrap_or(path));
        let named = Vec::from_iter(self.paths().take(NAMED_PATHS).map(shown)).join(", ");
        format!("{counts} ({named}{})", if self.paths().count() > NAMED_PATHS { ", …" } else { "" })
    }
}
