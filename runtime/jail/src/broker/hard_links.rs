//! Finds a file's other names, which change with it.
//!
//! A file system cannot list them, so the writable places are walked, once, when a run first changes a file that has
//! several. A name that is not found there lies outside, as in pnpm's store.

use std::collections::HashMap;
use std::os::unix::fs::DirEntryExt;
use std::path::{Path, PathBuf};

use run_code_history::State;
use run_code_policy::{Access, Policy};

use super::Broker;
use super::listener::Reply;
use super::locate::{Ending, Place};

/// A grant of the whole machine must not stop a run for minutes. What is not reached counts as outside.
const MAX_ENTRIES: usize = 1_000_000;

type Names = HashMap<u64, Vec<PathBuf>>;

#[derive(Default)]
pub struct HardLinks {
    /// The names that the run itself has given, by inode. They often spare the walk.
    given: Names,
    walked: Option<Names>,
}

impl HardLinks {
    pub fn add(&mut self, file: &State, name: &Path) {
        self.given.entry(file.id.inode).or_default().push(name.to_owned());
    }

    /// Forgets the walk, since a directory has moved.
    pub fn forget(&mut self) {
        self.walked = None;
    }

    /// Finds the other names of a file that the run may write.
    fn others(&mut self, policy: &Policy, own: &Path, file: &State) -> Vec<Place> {
        let confirmed = |lists: &[&Names]| {
            let mut names = Vec::from_iter(lists.iter().filter_map(|names| names.get(&file.id.inode)).flatten());
            names.sort();
            names.dedup();
            names.retain(|name| *name != own && policy.allows(Access::Write, name));
            let places = names.into_iter().map(|name| Place::at(name.clone(), Ending::Name));
            Vec::from_iter(places.filter(|place| place.state.as_ref().is_some_and(|there| there.id == file.id)))
        };
        let known = confirmed(&[&self.given]);
        if known.len() + 1 >= file.links as usize {
            return known;
        }
        confirmed(&[&self.given, self.walked.get_or_insert_with(|| walk(policy))])
    }
}

fn walk(policy: &Policy) -> Names {
    let (mut names, mut count) = (Names::new(), 0);
    let mut ahead = Vec::from_iter(policy.recorded_places().map(Path::to_owned));
    // A grant may name a single file.
    for (found, path) in ahead.iter().filter_map(|path| Some((rustix::fs::lstat(path).ok()?, path))) {
        names.entry(found.st_ino).or_default().push(path.clone());
    }
    while let Some(directory) = ahead.pop().filter(|_| count < MAX_ENTRIES) {
        for entry in directory.read_dir().into_iter().flatten().flatten() {
            count += 1;
            match entry.path() {
                path if !entry.file_type().is_ok_and(|kind| kind.is_dir()) => {
                    names.entry(entry.ino()).or_default().push(path)
                }
                path => {
                    ahead.extend((policy.allows(Access::Write, &path) && policy.is_recorded(&path)).then_some(path))
                }
            }
        }
    }
    names
}

impl Broker<'_> {
    /// Notes a file's other names in the journal, and says whether those are all that it has.
    pub(super) fn note_other_names(&mut self, place: &Place, file: &State) -> Result<bool, Reply> {
        let mut others = self.hard_links.others(self.policy, &place.path, file);
        // A hook may be a hard link to a script in the work tree.
        others.retain(|other| self.repositories.guard(self.policy, &other.path).is_none());
        for other in &others {
            let target = other.target()?;
            self.record.save(self.policy, &other.path, |recorder| recorder.before_change(&target))?;
        }
        Ok(others.len() + 1 >= file.links as usize)
    }

    /// Prepares for changing a file that may have other names. If one is outside the writable places, the file is
    /// replaced by a copy, so that the change does not reach there.
    pub(super) fn isolate(&mut self, place: &mut Place) -> Result<(), Reply> {
        let shared = place.state.clone().filter(|file| file.is_file() && file.links > 1);
        let Some(file) = shared.filter(|_| self.policy.is_recorded(&place.path)) else { return Ok(()) };
        if !self.note_other_names(place, &file)? {
            let mut target = place.target()?;
            self.record.save(self.policy, &place.path, |recorder| recorder.before_remove(&target))?;
            let _spawning = super::lock_spawning();
            target.replace_with_copy()?;
            place.state = target.state;
        }
        Ok(())
    }
}
