//! Finds the net change of each path in a journal, and where its old contents are.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use cap_std::fs::MetadataExt;
use run_code_policy::MB;

use super::facts::Facts;
use crate::change::{Blob, Change, Source, is_directory};
use crate::contents::{self, Attributes};
use crate::rebuildable::Rebuildable;
use crate::state::{SECOND, Time, resemble};
use crate::store::{OPEN, SNAPSHOT, open_records, provide_directory};
use crate::summary::{self, INDEX};
use crate::tree::Tree;
use crate::{FileId, History, RunId, State, git, journal};

/// So many small files get a digest, by which an undo notices even an edit that keeps size and time.
const MAX_DIGESTS: usize = 200;
const MAX_DIGESTED_BYTES: u64 = MB as u64;

/// Digests a file as [`Change::digest`] has it.
pub fn digest(mut file: &File, path: &Path) -> Option<[u8; 32]> {
    let mut bytes = Vec::new();
    let staged = git::is_index(path).then(|| file.read_to_end(&mut bytes).ok().and_then(|_| git::index_digest(&bytes)));
    staged.flatten().or_else(|| contents::digest(file).ok())
}

impl History {
    /// Finds the paths that an overlapping run changed after this one had. What that run found there is what this one left.
    pub(super) fn later_states(
        &self,
        id: RunId,
        facts: &Facts,
        began: Time,
    ) -> HashMap<PathBuf, (Option<State>, Time)> {
        let read = |other| journal::read(&self.own.open(format!("{OPEN}/{other}")).ok()?.into_std()).ok();
        let open = open_records(&self.own).into_iter().filter(|other| *other != id).filter_map(read);
        // A snapshot's entries say nothing about what its run changed.
        let open = open.map(Facts::from_iter).filter(|other| other.listed.is_empty());
        let mut others = Vec::from_iter(open.flat_map(|other| other.saved));
        if self.own.metadata(INDEX).is_ok_and(|index| Time::from(index.mtime() + 1) * SECOND > began) {
            let overlapping =
                summary::read(&self.own).into_iter().filter(|other| Time::from(other.ended) > began && other.id != id);
            let changes = overlapping.flat_map(|other| self.changes(other.id).unwrap_or_default());
            others.extend(
                changes.filter(|change| !change.is_incidental).map(|change| (change.path, (change.before, change.at))),
            );
        }
        others.retain(|(path, (state, at))| {
            !is_directory(state) && facts.saved.get(path).is_some_and(|(_, own)| own < at)
        });
        // The earliest comes last, and wins.
        others.sort_by_key(|(_, (_, at))| std::cmp::Reverse(*at));
        others.into_iter().collect()
    }

    pub(super) fn compare(
        &self,
        id: RunId,
        facts: &Facts,
        later: &HashMap<PathBuf, (Option<State>, Time)>,
        ended: Time,
        tree: &mut Tree,
    ) -> io::Result<Vec<Change>> {
        let mut rebuildable = Rebuildable::new(&self.settings.project);
        let mut changes = Vec::new();
        for (path, (before, at)) in &facts.saved {
            let after = later.get(path).map_or_else(|| tree.state(path), |(state, _)| Ok(state.clone()));
            // What cannot be looked at is left out. It must not pass for removed.
            let Ok(after) = after else { continue };
            let is_untouched = before.as_ref().zip(after.as_ref()).is_some_and(|(before, after)| {
                // A second change within one tick of the clock keeps the time.
                before.id == after.id
                    && before.changed == after.changed
                    && before.links == 1
                    && at - before.changed > SECOND / 50
            });
            if !is_untouched && (before.is_some() || after.is_some()) {
                let is_rebuildable = rebuildable.holds(&self.root, path);
                let is_later =
                    |after: &State| after.changed > ended || (!is_rebuildable && facts.may_be_anothers(path, after));
                changes.push(Change {
                    is_stale: after.as_ref().is_some_and(|after| !after.is_directory() && is_later(after))
                        && facts.filling.as_ref() != Some(path),
                    is_rebuildable,
                    extended: before.as_ref().and_then(|before| self.attributes_before(before.id, facts)),
                    path: path.clone(),
                    before: before.clone(),
                    after,
                    source: Source::None,
                    former_source: None,
                    digest: None,
                    at: *at,
                    is_incidental: false,
                });
            }
        }
        let places = HashMap::<FileId, PathBuf>::from_iter(
            changes.iter().filter_map(|change| Some((change.after.as_ref()?.id, change.path.clone()))),
        );
        let (mut digests, mut from_cache) = (0, HashMap::new());
        for change in &mut changes {
            change.is_incidental = match later.contains_key(&change.path) {
                true => change
                    .before
                    .as_ref()
                    .zip(change.after.as_ref())
                    .is_some_and(|(old, new)| old.id == new.id && old.resembles(new)),
                false => self.is_as_before(id, change, facts, tree),
            };
            if let Some(before) = change.before.as_ref().filter(|before| before.is_file()) {
                change.source = match (facts.kept.get(&before.id), facts.cached.get(&before.id), &change.after) {
                    _ if change.is_incidental => Source::At(change.path.clone()),
                    (Some(blob), ..) if self.is_intact(id, blob) => Source::Blob(*blob),
                    (_, Some(name), _) => {
                        let number = u32::MAX - from_cache.len() as u32;
                        let blob = Blob {
                            number,
                            is_rebuildable: change.is_rebuildable,
                            linked: None,
                            bytes: before.allocated,
                        };
                        let blob = *from_cache.entry(before.id).or_insert(blob);
                        self.link_blob(id, &format!("{SNAPSHOT}/{name}"), blob)
                            .map_or(Source::Lost, |()| Source::Blob(blob))
                    }
                    (None, None, Some(after)) if after.id == before.id && !facts.overwritten.contains(&before.id) => {
                        Source::At(change.path.clone())
                    }
                    _ => places
                        .get(&before.id)
                        .filter(|_| !facts.overwritten.contains(&before.id))
                        .cloned()
                        .map_or(Source::Lost, Source::At),
                };
            }
            let is_small =
                change.after.as_ref().is_some_and(|after| after.is_file() && after.size <= MAX_DIGESTED_BYTES);
            let is_wanted = is_small && digests < MAX_DIGESTS && !change.is_rebuildable && !change.is_incidental;
            if (is_wanted || git::is_index(&change.path)) && !later.contains_key(&change.path) {
                change.digest = tree.open(&change.path).ok().and_then(|file| digest(&file, &change.path));
                digests += 1;
            }
        }
        // An incidental entry is kept for a directory's times, or to find a file's other names.
        let changed = changes.iter().filter(|change| !change.is_incidental);
        let changed = HashSet::<FileId>::from_iter(changed.filter_map(|change| Some(change.before.as_ref()?.id)));
        // Two changes within one tick of the clock leave a directory's time as it was.
        let parents = changes.iter().filter(|change| !change.is_incidental).filter_map(|change| change.path.parent());
        let parents = HashSet::<PathBuf>::from_iter(parents.map(Path::to_owned));
        changes.retain(|Change { path, is_incidental, before, after, .. }| {
            !is_incidental
                || before.as_ref().zip(after.as_ref()).is_some_and(|(before, after)| {
                    if before.is_directory() {
                        before.modified != after.modified || parents.contains(path)
                    } else {
                        before.links != after.links || changed.contains(&before.id)
                    }
                })
        });
        Ok(changes)
    }

    /// Finds a file's old extended attributes. A snapshot keeps them on its copy.
    fn attributes_before(&self, file: FileId, facts: &Facts) -> Option<Attributes> {
        let of_copy =
            || self.open_blob(&format!("{SNAPSHOT}/{}", facts.cached.get(&file)?)).ok().map(contents::attributes);
        facts.extended.get(&file).cloned().or_else(of_copy)
    }

    /// Says whether a path is as it was, apart from a directory's times and what git's index knows from `stat`.
    fn is_as_before(&self, id: RunId, change: &Change, facts: &Facts, tree: &mut Tree) -> bool {
        let (Some(before), Some(after)) = (&change.before, &change.after) else { return false };
        let is_index = before.is_file() && before.mode == after.mode && git::is_index(&change.path);
        if !is_index && !resemble(Some(before), Some(after)) {
            return false;
        }
        let saved = facts.kept.get(&before.id).map(|blob| blob.path(id));
        let saved = saved.or_else(|| Some(format!("{SNAPSHOT}/{}", facts.cached.get(&before.id)?)));
        let is_same_file = before.id == after.id;
        let has_same_contents = match saved.and_then(|saved| self.open_blob(&saved).ok()) {
            Some(saved) if State::of(&saved).is_ok_and(|saved| saved.id != after.id) => {
                tree.open(&change.path).is_ok_and(|now| digest(&now, &change.path) == digest(&saved, &change.path))
            }
            // A file that was too large to save may have been written, and then given its old time again.
            None if facts.overwritten.contains(&before.id) => is_same_file && before.changed == after.changed,
            _ => !before.is_file() || (is_same_file && before.stamp() == after.stamp()),
        };
        let has_same_attributes =
            |old: &Attributes| tree.open(&change.path).is_ok_and(|now| contents::attributes(now) == *old);
        // A file that stands where its twin stood has to be put back, if either has other names.
        let keeps_links = is_same_file
            || before.is_directory()
            || is_index
            || (before.links == 1 && after.links == 1 && !before.is_file());
        has_same_contents && keeps_links && change.extended.as_ref().is_none_or(has_same_attributes)
    }

    pub(crate) fn open_blob(&self, path: &str) -> io::Result<File> {
        contents::open(std::os::fd::AsFd::as_fd(&self.own), path.as_ref(), rustix::fs::OFlags::RDONLY)
    }

    /// Says whether a blob is there, and has not changed with the file that it is a link to.
    pub(crate) fn is_intact(&self, id: RunId, blob: &Blob) -> bool {
        let found = State::read(&self.own, blob.path(id).as_ref()).ok().flatten();
        found.is_some_and(|found| blob.linked.is_none_or(|stamp| stamp == found.stamp()))
    }

    /// Makes a blob of a file that is in the store already.
    pub(super) fn link_blob(&self, id: RunId, source: &str, blob: Blob) -> io::Result<()> {
        provide_directory(&self.own, Blob::directory(id, blob.is_rebuildable))?;
        match self.own.hard_link(source, &self.own, blob.path(id)) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            linked => linked,
        }
    }
}
