//! What a back end supplies.

use std::ffi::OsString;
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};

use crate::{DirEntry, FileError, FileKind, LastLink, Metadata, OpenFlags, Owner, Result, Times, VolumeUsage};

/// A tree of files under a policy. Paths are absolute, and may hold symlinks and `..`.
///
/// The methods that have a body are built from the others. A back end for which each call is a
/// round trip should replace them.
pub trait FileSystem: Send + Sync {
    /// `mode` is the permissions of a file that this creates, before the umask.
    fn open(&self, path: &Path, flags: OpenFlags, mode: u32) -> Result<Box<dyn OpenFile>>;
    fn stat(&self, path: &Path) -> Result<Metadata>;
    fn lstat(&self, path: &Path) -> Result<Metadata>;
    fn read_link(&self, path: &Path) -> Result<PathBuf>;
    /// The path of an existing file, with no symlink, `.` or `..` in it.
    fn real_path(&self, path: &Path) -> Result<PathBuf>;
    /// The entries but `.` and `..`, in the directory's own order.
    fn read_dir(&self, path: &Path) -> Result<Vec<DirEntry>>;
    /// `access(2)`: `mode` is `F_OK`, or any of `R_OK`, `W_OK` and `X_OK`.
    fn access(&self, path: &Path, mode: u32) -> Result<()>;
    fn volume_usage(&self, path: &Path) -> Result<VolumeUsage>;

    fn create_dir(&self, path: &Path, mode: u32) -> Result<()>;
    fn remove_file(&self, path: &Path) -> Result<()>;
    fn remove_dir(&self, path: &Path) -> Result<()>;
    fn rename(&self, from: &Path, to: &Path) -> Result<()>;
    fn hard_link(&self, existing: &Path, link: &Path) -> Result<()>;
    /// `target` is stored as it is, and judged when something follows the link.
    fn symlink(&self, target: &Path, link: &Path) -> Result<()>;
    /// Copies contents and permissions.
    fn copy_file(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()>;
    fn set_mode(&self, path: &Path, mode: u32) -> Result<()>;
    fn set_owner(&self, path: &Path, owner: Owner, last: LastLink) -> Result<()>;
    fn set_times(&self, path: &Path, times: Times, last: LastLink) -> Result<()>;

    /// # Errors
    /// `ENOSYS` from a back end that cannot report changes.
    fn watcher(&self) -> Result<Box<dyn Watcher>>;

    /// For a file that is about to be read whole, and closed. Its contents may be fetched at once.
    fn open_to_read_whole(&self, path: &Path, flags: OpenFlags) -> Result<Box<dyn OpenFile>> {
        self.open(path, flags, 0o666)
    }

    /// Opens, writes and closes in one step, where that saves a round trip. `None` if it does not.
    fn write_at_once(&self, _: &Path, _: OpenFlags, _mode: u32, _contents: &dyn Fn() -> Vec<u8>) -> Option<Result<()>> {
        None
    }

    fn read(&self, path: &Path) -> Result<Vec<u8>> {
        let file = self.open_to_read_whole(path, OpenFlags::READ)?;
        let mut contents = Vec::new();
        file.read_to_end(&mut contents, file.stat()?.size)?;
        Ok(contents)
    }

    fn write(&self, path: &Path, contents: &[u8]) -> Result<()> {
        let file = self.open(path, OpenFlags::REPLACE, 0o666)?;
        file.write_all(contents).and_then(|()| file.finish())
    }

    /// Creates a directory and its missing parents. Returns the first one that it created.
    fn create_dir_all(&self, path: &Path, mode: u32) -> Result<Option<PathBuf>> {
        let mut first_created = None;
        // That drops a dot at the end, by which no directory can be made.
        let mut missing = vec![path.components().as_path()];
        // Once a directory exists, a child that still cannot be found never will be (in /proc).
        let mut descending = false;
        while let Some(&directory) = missing.last() {
            match (self.create_dir(directory, mode), directory.parent()) {
                (Ok(()), _) => _ = first_created.get_or_insert_with(|| directory.to_owned()),
                (Err(FileError::Os(libc::ENOENT)), Some(parent)) if !descending => {
                    missing.push(parent);
                    continue;
                }
                (Err(FileError::Os(libc::EEXIST)), _) if self.stat(directory)?.is_dir() => {}
                (Err(error), _) => return Err(error),
            }
            missing.pop();
            descending = true;
        }
        Ok(first_created)
    }

    /// Removes a directory and all beneath it, following no symlink.
    fn remove_dir_all(&self, path: &Path) -> Result<()> {
        // Trying first means that a directory which may not go is not emptied.
        match self.remove_dir(path) {
            Err(FileError::Os(libc::ENOTEMPTY | libc::EEXIST)) => {}
            outcome => return outcome,
        }
        for entry in self.read_dir(path)? {
            let child = path.join(entry.name);
            let removed = match entry.kind {
                FileKind::Directory => self.remove_dir_all(&child),
                _ => self.remove_file(&child),
            };
            match removed {
                Ok(()) | Err(FileError::Os(libc::ENOENT)) => {}
                Err(error) => return Err(error),
            }
        }
        self.remove_dir(path)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct CopyOptions {
    /// Fail with `EEXIST` instead of replacing a file.
    pub exclusive: bool,
    /// Fail unless the copy can share its blocks with the original.
    pub must_clone: bool,
}

/// An open file, closed when dropped. A `position` of `None` uses and moves the file's own.
pub trait OpenFile: Send + Sync {
    fn read(&self, buffer: &mut [u8], position: Option<u64>) -> Result<usize>;
    fn write(&self, bytes: &[u8], position: Option<u64>) -> Result<usize>;
    fn stat(&self) -> Result<Metadata>;
    fn set_len(&self, length: u64) -> Result<()>;
    fn set_mode(&self, mode: u32) -> Result<()>;
    fn set_owner(&self, owner: Owner) -> Result<()>;
    fn set_times(&self, times: Times) -> Result<()>;
    fn sync_all(&self) -> Result<()>;
    fn sync_data(&self) -> Result<()>;
    /// The descriptor, if the file is on this machine.
    fn as_fd(&self) -> Option<BorrowedFd<'_>>;

    /// Says that the file is about to be closed. A protected one is judged only now, so this may be refused.
    fn finish(&self) -> Result<()> {
        Ok(())
    }

    /// Where it is, if it is on another machine.
    fn remote_path(&self) -> Option<&Path> {
        None
    }

    /// Appends the rest of the file, of which `expected` bytes are thought to remain.
    fn read_to_end(&self, contents: &mut Vec<u8>, expected: u64) -> Result<()> {
        const STEP: usize = 16 * 1024;
        let out_of_memory = || FileError::Os(libc::ENOMEM);
        let mut filled = contents.len();
        // The spare byte lets the read that finds the end happen without growing.
        let mut room = usize::try_from(expected.saturating_add(1)).map_err(|_| out_of_memory())?;
        if expected == 0 {
            room = STEP;
        }
        let outcome = loop {
            if filled == contents.len() {
                contents.try_reserve(room).map_err(|_| out_of_memory())?;
                contents.resize(filled + room, 0);
                room = STEP;
            }
            match self.read(&mut contents[filled..], None) {
                Ok(0) => break Ok(()),
                Ok(count) => filled += count,
                Err(error) => break Err(error),
            }
        };
        contents.truncate(filled);
        outcome
    }

    fn write_all(&self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            match self.write(bytes, None)? {
                0 => return Err(FileError::Os(libc::EIO)),
                count => bytes = &bytes[count..],
            }
        }
        Ok(())
    }
}

/// Reports changes to files, and to the entries of directories.
pub trait Watcher: Send {
    /// Starts watching. Paths that lead to one file share one id.
    fn add(&mut self, path: &Path) -> Result<i32>;
    fn remove(&mut self, id: i32);
    /// The changes since the last call. Never waits.
    fn take_changes(&mut self) -> Result<Vec<Change>>;
    /// Readable whenever there are changes to take.
    fn as_fd(&self) -> BorrowedFd<'_>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// What [`Watcher::add`] returned.
    pub id: i32,
    pub kind: ChangeKind,
    /// The entry of a watched directory; `None` for the watched file itself.
    pub name: Option<OsString>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeKind {
    /// Contents or attributes changed.
    Modified,
    /// A name appeared or went.
    Renamed,
}
