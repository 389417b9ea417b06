//! The files that one run's commands need in order to use credentials. None of them holds a secret.

use std::fs::{self, DirBuilder, OpenOptions, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::random_word;

/// A supervisor in another container has an id that looks dead from here, so age has to agree.
const LEFT_OVER_AFTER: Duration = Duration::from_secs(24 * 60 * 60);

/// Dropping it removes the files.
pub struct RunDirectory {
    /// It cannot be listed. So the project's other runs cannot find what is in it, and use what this one was allowed.
    cover: PathBuf,
    path: PathBuf,
}

fn remove(cover: &Path) {
    // What cannot be removed now is left for a later sweep.
    let _ = fs::set_permissions(cover, Permissions::from_mode(0o700)).and_then(|()| fs::remove_dir_all(cover));
}

/// Removes the directories of supervisors that were killed.
fn sweep(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let is_alive = name
            .to_str()
            .and_then(|name| name.split_once('-'))
            .is_some_and(|(pid, _)| Path::new("/proc").join(pid).exists());
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        if !is_alive && age().is_some_and(|age| age > LEFT_OVER_AFTER) {
            remove(&entry.path());
        }
    }
}

impl RunDirectory {
    pub fn create(parent: &Path) -> io::Result<Self> {
        sweep(parent);
        let cover = parent.join(format!("{}-{}", std::process::id(), &random_word()[..8]));
        DirBuilder::new().mode(0o300).create(&cover)?;
        let directory = Self { path: cover.join(random_word()), cover };
        fs::create_dir(&directory.path).map(|()| directory)
    }

    pub fn remove(&self) {
        remove(&self.cover);
    }

    pub fn path(&self, name: &str) -> String {
        self.path.join(name).to_string_lossy().into_owned()
    }

    /// Writes a file so that a reader sees it whole, and gives its path.
    pub fn write(&self, name: &str, text: &str) -> io::Result<String> {
        let (path, staged) = (self.path.join(name), self.path.join("staged"));
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let mode = if text.starts_with("#!") { 0o700 } else { 0o600 };
        OpenOptions::new().write(true).create_new(true).mode(mode).open(&staged)?.write_all(text.as_bytes())?;
        fs::rename(staged, path).map(|()| self.path(name))
    }
}

impl Drop for RunDirectory {
    fn drop(&mut self) {
        self.remove();
    }
}
