//! One project's part of the state directory. Runs have had a say in every name beneath it.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use cap_std::fs::{Dir, OpenOptions};

use super::{USED, age};

/// What runs leave behind, and later runs can do without.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Area {
    Output,
    Temp,
    Caches,
}

impl Area {
    pub const ALL: [Self; 3] = [Self::Output, Self::Temp, Self::Caches];

    fn directories(self) -> &'static [&'static str] {
        match self {
            Self::Output => &["output"],
            Self::Temp => &["tmp", "var-tmp"],
            Self::Caches => &["cache", "layers"],
        }
    }
}

pub struct ProjectState {
    pub own: Dir,
    path: Option<PathBuf>,
}

impl ProjectState {
    pub fn all(state: &Dir) -> Vec<Self> {
        let directories =
            state.read_dir("projects").into_iter().flatten().filter_map(|entry| entry.ok()?.open_dir().ok());
        Vec::from_iter(
            directories
                .map(|own| Self { path: own.read("path").ok().map(|path| OsString::from_vec(path).into()), own }),
        )
    }

    pub fn is_deleted(&self) -> bool {
        self.path.as_ref().is_some_and(|path| path.try_exists().is_ok_and(|exists| !exists))
    }

    /// The released version kept no mark, and then the time of its last change in `/tmp` serves.
    pub fn unused_for(&self) -> Duration {
        let changed = |name: &&str| Some(self.own.metadata(name).ok()?.modified().ok()?.into_std());
        [USED, "tmp", "path"].iter().find_map(changed).map_or(Duration::MAX, age)
    }

    pub fn size(&self, area: Area) -> u64 {
        area.directories().iter().map(|name| run_code_layers::disk_usage(&self.own, Path::new(name))).sum()
    }

    /// Moves an area into `trash`, unless a run is in progress. A jail that was started ahead is then outdated, since
    /// its directories are no longer the project's.
    pub fn discard(&self, area: Area, trash: &Dir) -> io::Result<bool> {
        let used = match self.own.open_with(USED, OpenOptions::new().write(true).create_new(true)) {
            // Making the mark is no use of the project.
            Ok(new) => Ok(new.into_std()).and_then(|new| new.set_modified(std::time::UNIX_EPOCH).map(|()| new)),
            Err(_) => self.own.open(USED).map(cap_std::fs::File::into_std),
        }?;
        if used.try_lock().is_err() {
            return Ok(false);
        }
        for name in area.directories().iter().filter(|name| self.own.exists(name)) {
            self.own.rename(name, trash, run_code_history::new_run_id().to_string())?;
        }
        Ok(true)
    }
}
