//! Listings, and looks of our own, which must not put a refusal in the receipt.

use std::ffi::OsString;
use std::path::Path;

use run_code_files::{DirEntry, Metadata, Result};
use run_code_policy::{Access, Right};

use super::Files;

impl Files {
    /// Whether it is a container's or a Sprite's own, where each call is a round trip.
    pub fn is_remote(&self, path: &Path) -> bool {
        self.policy.is_remote(path)
    }

    pub(super) fn allows(&self, access: Access, path: &Path) -> bool {
        match self.is_remote(path) {
            true => self.policy.check_remote_file(path).is_ok(),
            false => self.policy.allows(access, path),
        }
    }

    pub fn may_inspect(&self, path: &Path) -> bool {
        self.allows(Access::Inspect, path) || self.stand_in(path).is_some()
    }

    pub fn peek(&self, path: &Path) -> Option<Metadata> {
        self.stand_in(path).or_else(|| self.allows(Access::Inspect, path).then(|| self.tree.lstat(path).ok())?)
    }

    /// For a directory that cannot be read, the names in it that lead to something that can.
    pub(super) fn ways_to_grants(&self, directory: &Path) -> Vec<OsString> {
        if self.allows(Access::Read, directory) {
            return Vec::new();
        }
        let grants = self.policy.files.iter().filter(|rule| rule.right > Right::Hidden);
        let first_name = |path: &Path| Some(path.strip_prefix(directory).ok()?.iter().next()?.to_owned());
        let mut names = Vec::from_iter(grants.filter_map(|rule| first_name(&rule.path)));
        names.sort();
        names.dedup();
        names
    }

    /// For directories that a program must be able to pass, and that the run may not even `stat`: the working
    /// directory, and those above the mounts of a container whose own files it lacks.
    pub(super) fn stand_in(&self, path: &Path) -> Option<Metadata> {
        let is_hidden_cwd = self.cwd.as_deref() == Some(path) && !self.allows(Access::Inspect, path);
        let is_above_mount = self.is_remote(path) && !self.ways_to_grants(path).is_empty();
        let directory = || Metadata { mode: libc::S_IFDIR | 0o555, links: 1, inode: 1, ..Metadata::default() };
        (is_hidden_cwd || is_above_mount).then(directory)
    }

    /// Tools such as esbuild list every ancestor of a file. One that is not granted shows only the way down.
    pub fn list(&self, directory: &Path) -> Result<Vec<DirEntry>> {
        let names = self.ways_to_grants(directory);
        if names.is_empty() {
            return self.with(|tree| tree.read_dir(directory));
        }
        let entry = |name: OsString| Some(DirEntry { kind: self.peek(&directory.join(&name))?.kind(), name });
        Ok(names.into_iter().filter_map(entry).collect())
    }
}
