//! Makes the files and directories that a call may write but that do not exist, since the kernel cannot grant those.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use run_code_policy::{FileRule, Policy, Reason, Right};

/// Each is empty and dated 1970, by which the broker knows it. Dropping this removes those that a run has not used.
#[derive(Default)]
pub struct Placeholders(Vec<PathBuf>);

fn is_unused(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.mtime() == 0 && (found.is_dir() || found.len() == 0))
}

impl Placeholders {
    /// Makes what is absent among a call's entries of `allow.write`. A name is a file's if it has a dot, and no slash follows.
    pub fn make(policy: &Policy, entries: &[String]) -> io::Result<Self> {
        let mut made = Self::default();
        let is_absent =
            |rule: &&FileRule| rule.right == Right::Write && rule.reason == Reason::Granted && rule.found.is_none();
        for FileRule { path, .. } in policy.files.iter().filter(is_absent) {
            let Some(entry) = entries.iter().find(|entry| Path::new(entry).file_name() == path.file_name()) else {
                continue;
            };
            let is_file = !entry.ends_with('/') && entry.rsplit('/').next().is_some_and(|name| name.contains('.'));
            let missing = Vec::from_iter(path.ancestors().take_while(|part| part.symlink_metadata().is_err()));
            for part in missing.into_iter().rev() {
                if part == path && is_file { File::create_new(part).map(drop) } else { fs::create_dir(part) }?;
                made.0.push(part.to_owned());
            }
            File::open(path)?.set_modified(SystemTime::UNIX_EPOCH)?;
        }
        Ok(made)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Removes those that are unused, and gives the others, which the history is to take for the run's own work.
    pub(crate) fn take_used(&mut self) -> Vec<PathBuf> {
        let (mut used, mut last_removed) = (Vec::new(), None::<PathBuf>);
        for path in std::mem::take(&mut self.0).into_iter().rev() {
            let was_its_parent = last_removed.as_ref().is_some_and(|removed| removed.parent() == Some(&path));
            let remove = || fs::remove_dir(&path).or_else(|_| fs::remove_file(&path));
            if (was_its_parent || is_unused(&path)) && remove().is_ok() {
                last_removed = Some(path)
            } else {
                used.push(path)
            }
        }
        used
    }
}

impl Drop for Placeholders {
    fn drop(&mut self) {
        self.take_used();
    }
}
