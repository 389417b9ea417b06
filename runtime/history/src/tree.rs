//! Reaches the user's files by their real paths, and follows no symlink on the way.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustix::fs::{AtFlags, CWD, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

use crate::{State, contents};

const HANDLE: OFlags = OFlags::PATH.union(OFlags::DIRECTORY).union(OFlags::CLOEXEC);

/// Remembers the last directory, since paths come in order. Dropping it gives closed directories their modes back.
#[derive(Default)]
pub struct Tree {
    /// With no handle if it was absent.
    last: Option<(PathBuf, Option<Rc<OwnedFd>>)>,
    opened_up: Vec<(OwnedFd, OsString, u32)>,
}

pub fn split(path: &Path) -> (&Path, &OsStr) {
    (path.parent().unwrap_or(path), path.file_name().unwrap_or(OsStr::new(".")))
}

/// Lists the names in a directory.
pub fn names(parent: BorrowedFd<'_>, name: &OsStr) -> io::Result<Vec<OsString>> {
    let directory = rustix::fs::Dir::new(contents::open(parent, name, OFlags::DIRECTORY)?)?;
    let names = directory.map(|entry| Ok(OsStr::from_bytes(entry?.file_name().to_bytes()).to_owned()));
    names.filter(|name| !matches!(name, Ok(name) if name == "." || name == "..")).collect()
}

/// Does some work in an open directory. If that is ours and cannot be searched, it is opened up meanwhile.
pub fn searching<T>(directory: &File, state: &State, work: impl FnOnce() -> T) -> T {
    let mode = Mode::from_raw_mode(state.mode);
    let is_opened_up = !mode.contains(Mode::XUSR) && rustix::fs::fchmod(directory, mode | Mode::XUSR).is_ok();
    let done = work();
    if is_opened_up {
        // It has just been shown that we may.
        let _ = rustix::fs::fchmod(directory, mode);
    }
    done
}

impl Tree {
    /// Opens a directory. One on the way that a run has closed to its owner is opened up until this is dropped.
    pub fn directory(&mut self, path: &Path) -> io::Result<Rc<OwnedFd>> {
        if let Some((_, directory)) = self.last.as_ref().filter(|(last, _)| last.as_os_str() == path.as_os_str()) {
            return Ok(directory.clone().ok_or(Errno::NOENT)?);
        }
        // The dot makes it fail for a directory that can be reached but not searched.
        let open = || rustix::fs::openat2(CWD, path.join("."), HANDLE, Mode::empty(), ResolveFlags::NO_SYMLINKS);
        let directory = Rc::new(match (open(), path.parent()) {
            (Err(Errno::ACCESS), Some(parent)) => {
                let (parent, name) = (self.directory(parent)?.try_clone()?, split(path).1);
                if open().is_err() {
                    let mode = rustix::fs::statat(&parent, name, AtFlags::SYMLINK_NOFOLLOW)?.st_mode;
                    contents::set_mode(&parent, name, mode | 0o500)?;
                    self.opened_up.push((parent, name.to_owned(), mode));
                }
                open()?
            }
            (Err(Errno::NOENT), _) => {
                self.last = Some((path.to_owned(), None));
                return Err(Errno::NOENT.into());
            }
            (opened, _) => opened?,
        });
        self.last = Some((path.to_owned(), Some(directory.clone())));
        Ok(directory)
    }

    /// Looks at a path. Beneath what is not a directory, there is nothing.
    pub fn state(&mut self, path: &Path) -> io::Result<Option<State>> {
        let (parent, name) = split(path);
        match self.directory(parent) {
            Err(error) if matches!(Errno::from_io_error(&error), Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP)) => {
                Ok(None)
            }
            directory => State::read(directory?, name),
        }
    }

    pub fn open(&mut self, path: &Path) -> io::Result<File> {
        let (parent, name) = split(path);
        contents::open(self.directory(parent)?.as_fd(), name, OFlags::RDONLY)
    }

    pub fn names(&mut self, path: &Path) -> io::Result<Vec<OsString>> {
        let (parent, name) = split(path);
        names(self.directory(parent)?.as_fd(), name)
    }

    /// Forgets the last directory, which may have been removed.
    pub fn forget(&mut self) {
        self.last = None;
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        for (parent, name, mode) in self.opened_up.drain(..).rev() {
            // It may have gone meanwhile.
            let _ = contents::set_mode(parent, &name, mode);
        }
    }
}
