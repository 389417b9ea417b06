//! A journal, sorted by path and by file.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use crate::change::{Blob, is_directory};
use crate::contents::Attributes;
use crate::journal::Entry;
use crate::recorder::WRITING_AT_MOST;
use crate::state::Time;
use crate::tree::Tree;
use crate::{FileId, RunId, State};

/// What a journal says, by path and by file.
#[derive(Default)]
pub struct Facts {
    pub saved: BTreeMap<PathBuf, (Option<State>, Time)>,
    pub listed: Vec<PathBuf>,
    pub skipped: HashSet<PathBuf>,
    pub kept: HashMap<FileId, Blob>,
    pub cached: HashMap<FileId, String>,
    pub extended: HashMap<FileId, Attributes>,
    pub overwritten: HashSet<FileId>,
    pub reserved: u64,
    pub undoes: Option<RunId>,
    pub filling: Option<PathBuf>,
    pub ended: Option<Time>,
    is_job: bool,
    last_changes: HashMap<PathBuf, Time>,
}

impl FromIterator<Entry> for Facts {
    fn from_iter<Entries: IntoIterator<Item = Entry>>(entries: Entries) -> Self {
        let (mut facts, mut saved) = (Self::default(), Vec::new());
        for entry in entries {
            match entry {
                Entry::Saved { path, state, at } => saved.push((path, (state, at))),
                Entry::Listed(path) => facts.listed.push(path),
                Entry::Skipped(path) => _ = facts.skipped.insert(path),
                Entry::Kept(file, blob) => _ = facts.kept.insert(file, blob),
                Entry::Cached(file, name) => _ = facts.cached.entry(file).or_insert(name),
                Entry::Extended(file, attributes) => _ = facts.extended.insert(file, attributes),
                Entry::Unsaved(file) => _ = facts.overwritten.insert(file),
                Entry::Reserved(bytes) => facts.reserved += bytes,
                Entry::Undoes(id) => facts.undoes = Some(id),
                Entry::Filling(path) => facts.filling = Some(path),
                Entry::Ended(time) => facts.ended = Some(time),
                Entry::Job => facts.is_job = true,
                Entry::LastChange(path, time) => _ = facts.last_changes.insert(path, time),
            }
        }
        Self { saved: saved.into_iter().collect(), ..facts }
    }
}

impl Facts {
    /// Says whether a file has changed too long after a job last turned to it for that to be surely the job's doing.
    pub fn may_be_anothers(&self, path: &Path, file: &State) -> bool {
        let last = || self.last_changes.get(path).or(self.saved.get(path).map(|(_, at)| at));
        self.is_job && last().is_some_and(|last| file.changed > last + WRITING_AT_MOST)
    }

    /// Adds what has appeared in the directories of a snapshot.
    pub fn add_new_entries(&mut self, tree: &mut Tree) {
        let began = self.saved.values().map(|(_, at)| *at).min().unwrap_or_default();
        let mut ahead = self.listed.clone();
        while let Some(directory) = ahead.pop() {
            for path in tree.names(&directory).into_iter().flatten().map(|name| directory.join(name)) {
                let is_new = !self.skipped.contains(&path) && !self.saved.contains_key(&path);
                if is_new {
                    self.saved.insert(path.clone(), (None, began));
                }
                // What was not a directory before holds only what is new.
                if self.saved.get(&path).is_some_and(|(before, _)| !is_directory(before))
                    && tree.state(&path).is_ok_and(|now| is_directory(&now))
                {
                    ahead.push(path);
                }
            }
        }
    }
}
