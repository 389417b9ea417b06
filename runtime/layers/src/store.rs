//! The directory in which a project's layers are kept.
//!
//! `kept/` has what its runs have written, beneath the host's whole path. `runs/ID/` has a jail's own directories,
//! numbered as [`Policy::layer_bases`] lists them. A lock on the directory itself lets one process at a time change `kept/`.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use cap_std::ambient_authority;
use cap_std::fs::Dir;
use run_code_policy::{Policy, RunId};

use crate::{covered, merge, tree};

const KEPT: &str = "kept";
const RUNS: &str = "runs";
/// A jail's directory is locked a moment after it is made.
const UNLOCKED_AT_MOST: Duration = Duration::from_secs(60);

pub struct Store {
    directory: Dir,
    bases: Vec<PathBuf>,
}

/// The directories of one overlay, but for the host's.
pub struct Overlay {
    pub kept: OwnedFd,
    pub upper: OwnedFd,
    pub work: OwnedFd,
}

/// Holds a jail's directory. Dropping it, once the jail has ended, keeps what is still in there and removes the rest.
pub struct Scratch {
    store: Store,
    id: RunId,
    _lock: File,
}

pub fn relative(path: &Path) -> &Path {
    path.strip_prefix("/").unwrap_or(path)
}

fn run_directory(id: RunId) -> PathBuf {
    Path::new(RUNS).join(id.to_string())
}

impl Store {
    /// Opens the store of a policy, if that has layers.
    pub fn of(policy: &Policy) -> Option<Self> {
        let directory = Dir::open_ambient_dir(policy.tools.layers.as_ref()?, ambient_authority()).ok()?;
        Some(Self { directory, bases: policy.layer_bases().map(Path::to_owned).collect() })
    }

    fn make(&self, path: &Path) -> io::Result<Dir> {
        self.directory.open_dir(path).or_else(|_| {
            self.directory.create_dir_all(path)?;
            self.directory.open_dir(path)
        })
    }

    fn kept(&self, base: &Path) -> io::Result<Dir> {
        self.make(&Path::new(KEPT).join(relative(base)))
    }

    fn lock(&self) -> io::Result<File> {
        let file = self.directory.open(".")?.into_std();
        file.lock().map(|()| file)
    }

    /// Makes the directory of a jail that is about to start.
    pub fn into_scratch(self, id: RunId) -> io::Result<Scratch> {
        self.directory.create_dir_all(run_directory(id))?;
        let lock = self.directory.open(run_directory(id))?.into_std();
        lock.try_lock()?;
        Ok(Scratch { store: self, id, _lock: lock })
    }

    /// Makes the directories for a jail's overlay over the base with this number.
    pub fn prepare_overlay(&self, id: RunId, number: usize) -> io::Result<Overlay> {
        let (run, base) = (self.directory.open_dir(run_directory(id))?, self.bases.get(number));
        let make = |name: String| run.create_dir(&name).and_then(|()| run.open_dir(&name)).map(OwnedFd::from);
        Ok(Overlay {
            kept: self.kept(base.ok_or(io::ErrorKind::NotFound)?)?.into(),
            upper: make(format!("upper-{number}"))?,
            work: make(format!("work-{number}"))?,
        })
    }

    /// Lists the upper directories in which a jail has left something, each with its base.
    fn written(&self, id: RunId) -> impl Iterator<Item = (PathBuf, Dir, &Path)> {
        self.directory.read_dir(run_directory(id)).into_iter().flatten().filter_map(move |entry| {
            let name = entry.ok()?.file_name();
            let base = self.bases.get(name.to_str()?.strip_prefix("upper-")?.parse::<usize>().ok()?)?;
            let path = run_directory(id).join(name);
            let upper = tree::open_up(&self.directory, &path).ok()?;
            upper.entries().ok()?.next()?.ok().map(|_| (path, upper, base.as_path()))
        })
    }

    /// Keeps what a run has written, for the runs that follow. None of its processes may be left.
    ///
    /// The supervisor and the fork server may both come here at once, so what counts is the look under the lock.
    pub fn keep(&self, id: RunId) -> io::Result<()> {
        if self.written(id).next().is_none() {
            return Ok(());
        }
        let (_lock, mut covered) = (self.lock()?, covered::read(&self.directory));
        let merged = self.written(id).map(|(path, upper, base)| {
            merge::merge(&upper, &self.kept(base)?, Some(base), &mut covered, 0)?;
            tree::remove(&self.directory, &path)
        });
        merged.fold(Ok(()), Result::and).and(covered::write(&self.directory, &covered))
    }

    /// Removes each entry of the kept layer that covers one which the host has changed since.
    pub fn drop_outdated(&self) -> io::Result<()> {
        let kept = self.make(KEPT.as_ref())?;
        if !covered::read(&self.directory).iter().any(|(path, stamp)| covered::is_outdated(&kept, path, stamp)) {
            return Ok(());
        }
        let (_lock, mut covered) = (self.lock()?, covered::read(&self.directory));
        for (path, _) in covered.extract_if(.., |path, stamp| covered::is_outdated(&kept, path, stamp)) {
            // What lies in a read-only directory goes when that does.
            let _ = tree::remove(&kept, relative(&path));
        }
        covered::write(&self.directory, &covered)
    }

    /// Removes the directories of jails whose fork server was killed.
    pub fn sweep(&self) -> io::Result<()> {
        let runs = self.make(RUNS.as_ref())?;
        for name in tree::names(&runs)? {
            let Ok(run) = runs.open(&name).map(cap_std::fs::File::into_std) else { continue };
            if run.metadata()?.modified()?.elapsed().is_ok_and(|age| age > UNLOCKED_AT_MOST) && run.try_lock().is_ok() {
                tree::remove(&runs, name.as_ref())?;
            }
        }
        Ok(())
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let kept = self.store.keep(self.id);
        if let Err(error) = kept.and(tree::remove(&self.store.directory, &run_directory(self.id))) {
            tracing::warn!(%error, "a jail's layers could not be cleared away");
        }
    }
}
