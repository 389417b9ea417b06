//! Turns a journal into a record, by comparing it with the files as the run has left them.

mod compare;
mod facts;

use std::collections::{HashMap, HashSet};
use std::fs::{File, TryLockError};
use std::io;
use std::path::PathBuf;

use cap_std::fs::MetadataExt;

pub use self::compare::digest;
use self::facts::Facts;
use crate::change::{Blob, Change, Source};
use crate::state::{SECOND, Time, now};
use crate::store::{OPEN, SNAPSHOT, open_records, remove_record};
use crate::summary::{self, Summary};
use crate::tree::Tree;
use crate::{FileId, History, Overview, RunId, State, journal};

/// How long after its journal's last entry a killed run is taken to have gone on writing.
const LAST_WRITES: Time = SECOND / 4;
const MAX_LABEL_BYTES: usize = 200;

impl History {
    /// Seals the record of a run that is over, and gives what it changed. A run that changed nothing leaves no record.
    /// The paths in `made` were made for the run, and count as absent before it.
    pub fn seal(&self, id: RunId, label: &str, made: &[PathBuf]) -> io::Result<Overview> {
        self.seal_own(id, label, false, made)
    }

    pub(crate) fn seal_own(&self, id: RunId, label: &str, is_whole: bool, made: &[PathBuf]) -> io::Result<Overview> {
        if let Ok(journal) = self.own.open(format!("{OPEN}/{id}")).map(cap_std::fs::File::into_std) {
            journal.lock()?;
            if State::of(&journal)?.links > 0 {
                return self.seal_journal(id, &journal, Some(label), is_whole, made);
            }
        }
        // Another process may have found it abandoned a moment ago.
        Ok(Overview::of(&self.changes(id).unwrap_or_default(), &self.settings.project))
    }

    /// Seals the records of runs whose supervisor was killed.
    pub(crate) fn seal_abandoned(&self) -> io::Result<()> {
        for id in open_records(&self.own) {
            let lock = self.lock()?;
            let Ok(journal) = self.own.open(format!("{OPEN}/{id}")).map(cap_std::fs::File::into_std) else { continue };
            if !matches!(journal.try_lock(), Err(TryLockError::WouldBlock)) && State::of(&journal)?.links > 0 {
                drop(lock);
                self.seal_journal(id, &journal, None, false, &[])?;
            }
        }
        Ok(())
    }

    /// Seals a journal that the caller has locked. Without a label, the run may have ended long ago.
    fn seal_journal(
        &self,
        id: RunId,
        journal: &File,
        label: Option<&str>,
        is_whole: bool,
        made: &[PathBuf],
    ) -> io::Result<Overview> {
        let mut facts = Facts::from_iter(journal::read(journal)?);
        let ended =
            if label.is_some() { now() } else { facts.ended.unwrap_or(State::of(journal)?.modified + LAST_WRITES) };
        let began = facts.saved.values().map(|(_, at)| *at).min().unwrap_or(ended);
        facts.saved.extend(made.iter().map(|path| (path.clone(), (None, began))));
        // With a tree of its own, since that opens closed directories, whose modes are about to be compared.
        facts.add_new_entries(&mut Tree::default());
        let mut tree = Tree::default();
        let mut changes = self.compare(id, &facts, &self.later_states(id, &facts, began), ended, &mut tree)?;
        drop(tree);
        self.keep_own_files(id, &mut changes);
        let overview = Overview::of(&changes, &self.settings.project);

        let blobs =
            changes.iter().filter_map(|change| if let Source::Blob(blob) = change.source { Some(blob) } else { None });
        let blobs = HashMap::<u32, Blob>::from_iter(blobs.map(|blob| (blob.number, blob)));
        let sum =
            |counts: fn(&Blob) -> bool| blobs.values().filter(|blob| counts(blob)).map(|blob| blob.bytes).sum::<u64>();
        let mut label = label.unwrap_or("a run that was interrupted").to_owned();
        label.truncate(label.floor_char_boundary(MAX_LABEL_BYTES));
        let mut summary = Summary {
            label,
            began: began as i64,
            ended: ended as i64,
            undoes: facts.undoes,
            is_whole,
            rebuildable_bytes: sum(|blob| blob.is_rebuildable),
            copied_bytes: sum(|blob| !blob.is_rebuildable && blob.linked.is_none()),
            ..Summary::new(id, &overview)
        };
        let is_kept = overview.paths().next().is_some() || is_whole;
        let stored = || {
            if is_kept {
                self.write_changes(id, &changes)?;
                summary.bytes = sum(|_| true) + self.own.metadata(format!("{id}.changes"))?.blocks().max(1) * 512;
            }
            let lock = self.lock()?;
            if is_kept {
                summary::append(&self.own, &summary)?;
            }
            self.own.remove_file(format!("{OPEN}/{id}"))?;
            // The copies of a snapshot stay, and so does the room that they took.
            self.settle(&lock, if facts.cached.is_empty() { facts.reserved } else { 0 }, summary.bytes)?;
            if !facts.listed.is_empty() && open_records(&self.own).is_empty() {
                self.prune_snapshot(&facts, &changes);
            }
            io::Result::Ok(())
        };
        // On a full disk the journal stays, and is sealed once there is room. The caller still learns what changed.
        if { stored }().is_ok() {
            let unused = facts.kept.values().filter(|blob| blobs.get(&blob.number) != Some(blob));
            unused.for_each(|blob| _ = self.own.remove_file(blob.path(id)));
            (!is_kept).then(|| remove_record(&self.own, id));
        }
        Ok(overview)
    }

    /// Takes the user's own files out of the blobs that are dropped first. One gets there if a run moves it into
    /// `node_modules` and removes that, or if it has a second name there, as pnpm gives to a local package.
    fn keep_own_files(&self, id: RunId, changes: &mut [Change]) {
        let droppable = |change: &Change| match change.source {
            Source::Blob(blob) if blob.is_rebuildable => Some(blob),
            _ => None,
        };
        let mut kept = HashMap::new();
        for blob in changes.iter().filter(|change| !change.is_rebuildable).filter_map(droppable) {
            let own = Blob { is_rebuildable: false, ..blob };
            // The old name stays until the record is stored, since the sealing may have to be repeated.
            kept.extend(self.link_blob(id, &blob.path(id), own).ok().map(|()| (blob.number, own)));
        }
        for change in changes {
            if let Some(own) = droppable(change).and_then(|blob| kept.get(&blob.number)) {
                change.source = Source::Blob(*own);
            }
        }
    }

    /// Drops the copies that the next snapshot will not find a file for.
    fn prune_snapshot(&self, facts: &Facts, changes: &[Change]) {
        let changed =
            HashSet::<FileId>::from_iter(changes.iter().filter_map(|change| Some(change.before.as_ref()?.id)));
        let current = facts.cached.iter().filter(|(file, _)| !changed.contains(file)).map(|(_, name)| name.as_str());
        let (current, is_of_project) =
            (HashSet::<&str>::from_iter(current), facts.listed.contains(&self.settings.project));
        let own = HashSet::<&str>::from_iter(facts.cached.values().map(String::as_str));
        for entry in self.own.read_dir(SNAPSHOT).into_iter().flatten().flatten() {
            if entry
                .file_name()
                .to_str()
                .is_some_and(|name| !current.contains(name) && (is_of_project || own.contains(name)))
            {
                // It is only a cache.
                let _ = entry.remove_file();
            }
        }
    }
}
