//! Makes the files and directories that a call may write but that do not exist, since the kernel cannot grant those.

use std::fs::{self, File, Metadata, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use run_code_policy::{FileRule, Policy, Reason, Right, Source, quote};

/// Each is empty and dated 1970, by which the broker knows it. Dropping this removes those that no run has used or may use.
#[derive(Default)]
pub struct Placeholders {
    made: Vec<PathBuf>,
    /// The directory of each placeholder that this run may write has a shared lock, so that its maker leaves it there.
    locks: Vec<File>,
}

fn is_granted(rule: &&FileRule) -> bool {
    rule.right == Right::Write && rule.reason == Reason::Granted
}

/// The placeholder itself is not locked, since the run's programs may want to lock it.
fn open_parent(path: &Path) -> Option<File> {
    File::open(path.parent()?).ok()
}

fn is_unused(found: &Metadata) -> bool {
    found.mtime() == 0 && (found.is_dir() || found.len() == 0)
}

impl Placeholders {
    /// Makes what is absent among a call's entries of `allow.write`. A name is a file's if it has a dot, and no slash follows.
    pub fn make(policy: &Policy, entries: &[String]) -> io::Result<Self> {
        let mut made = Self::default();
        for FileRule { path, .. } in policy.files.iter().filter(is_granted).filter(|rule| rule.found.is_none()) {
            let Some(entry) = entries.iter().find(|entry| Path::new(entry).file_name() == path.file_name()) else {
                continue;
            };
            let is_file = !entry.ends_with('/') && entry.rsplit('/').next().is_some_and(|name| name.contains('.'));
            let missing = Vec::from_iter(path.ancestors().take_while(|part| part.symlink_metadata().is_err()));
            for part in missing.into_iter().rev() {
                if part == path && is_file { File::create_new(part).map(drop) } else { fs::create_dir(part) }?;
                made.made.push(part.to_owned());
            }
            File::open(path)?.set_modified(SystemTime::UNIX_EPOCH)?;
        }
        Ok(made)
    }

    /// Keeps other runs from removing the placeholders that a policy grants. What is written to a removed one would be lost.
    pub(crate) fn share(policy: &Policy) -> io::Result<Self> {
        let mut shared = Self::default();
        let is_shown = |rule: &&FileRule| rule.found.is_some() && rule.source == Source::Host;
        for FileRule { path, .. } in policy.files.iter().filter(is_granted).filter(is_shown) {
            let gone = |error| io::Error::other(format!("{} went away as the run began: {error}", quote::path(path)));
            if is_unused(&path.symlink_metadata().map_err(gone)?) {
                shared.locks.extend(open_parent(path).filter(|parent| parent.try_lock_shared().is_ok()));
                // Its maker may have removed it just before the lock.
                path.symlink_metadata().map_err(gone)?;
            }
        }
        Ok(shared)
    }

    /// Takes over those that were made for the same run.
    pub(crate) fn adopt(&mut self, mut other: Self) {
        self.made.append(&mut other.made);
    }

    pub fn is_empty(&self) -> bool {
        self.made.is_empty()
    }

    /// Removes those that are unused, and gives the others, which the history is to take for the run's own work.
    pub(crate) fn take_used(&mut self) -> Vec<PathBuf> {
        self.locks.clear();
        let (mut used, mut last_removed) = (Vec::new(), None::<PathBuf>);
        for path in std::mem::take(&mut self.made).into_iter().rev() {
            let parent = open_parent(&path);
            let is_shared = parent.as_ref().is_some_and(|it| matches!(it.try_lock(), Err(TryLockError::WouldBlock)));
            let was_its_parent = last_removed.as_ref().is_some_and(|removed| removed.parent() == Some(&path));
            let is_left = was_its_parent || path.symlink_metadata().is_ok_and(|found| is_unused(&found));
            let remove = || fs::remove_dir(&path).or_else(|_| fs::remove_file(&path));
            if is_left && is_shared {
                continue;
            }
            if is_left && remove().is_ok() { last_removed = Some(path) } else { used.push(path) }
        }
        used
    }
}

impl Drop for Placeholders {
    fn drop(&mut self) {
        self.take_used();
    }
}
