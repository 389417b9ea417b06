//! The store: one directory for each project, private to the user.
//!
//! ```text
//! history/v1/usage                   the bytes in use, and the lock for all that follows
//! history/v1/PROJECT/index           a line of JSON for each sealed record
//! history/v1/PROJECT/open/ID         the journal of a record that is not sealed
//! history/v1/PROJECT/ID.changes      a sealed record
//! history/v1/PROJECT/ID.kept/        its saved contents, and in ID.rebuildable/ those that a tool can make again
//! history/v1/PROJECT/snapshot/       copies of unchanged files, where there is no broker
//! ```
//!
//! Everything is reached through descriptors, because the broker lives in a jail that does not show the store.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use cap_std::fs::{Dir, DirBuilder, DirBuilderExt, OpenOptions, OpenOptionsExt};
use run_code_policy::{HistorySettings, RunId};

use crate::change::{Blob, Change};

pub const OPEN: &str = "open";
pub const SNAPSHOT: &str = "snapshot";

/// One project's history.
pub struct History {
    pub(crate) settings: HistorySettings,
    /// The host's root directory. A hard link cannot cross mounts, so both its ends are reached from here.
    pub(crate) root: Dir,
    pub(crate) all: Dir,
    pub(crate) own: Dir,
}

pub fn new_run_id() -> RunId {
    RunId::from_bits(fastrand::u64(..))
}

/// Gives an absolute path as it is spelled from the root's descriptor.
pub fn from_root(path: &Path) -> &Path {
    path.strip_prefix("/").unwrap_or(path)
}

/// Opens a private directory, and first makes it if it is missing.
pub fn provide_directory(parent: &Dir, path: impl AsRef<Path>) -> io::Result<Dir> {
    parent.open_dir(&path).or_else(|_| {
        parent.create_dir_with(&path, DirBuilder::new().recursive(true).mode(0o700))?;
        parent.open_dir(path)
    })
}

/// Opens a private file to read and write, and makes it if it is missing.
pub fn provide_file(parent: &Dir, name: impl AsRef<Path>, appends: bool) -> io::Result<File> {
    Ok(parent
        .open_with(name, OpenOptions::new().read(true).write(true).append(appends).create(true).mode(0o600))?
        .into_std())
}

/// Replaces a file, so that a reader sees the old contents or the new.
pub fn replace(parent: &Dir, name: &str, contents: &[u8]) -> io::Result<()> {
    let staged = format!("{name}.new");
    let mut file = provide_file(parent, &staged, false)?;
    let written = file.set_len(0).and_then(|()| file.write_all(contents));
    written.and_then(|()| parent.rename(&staged, parent, name)).inspect_err(|_| _ = parent.remove_file(&staged))
}

/// Removes all that a record keeps.
pub fn remove_record(own: &Dir, id: RunId) {
    // Any of them may be absent.
    let _ = own.remove_file(format!("{id}.changes"));
    [false, true].into_iter().for_each(|is_rebuildable| _ = own.remove_dir_all(Blob::directory(id, is_rebuildable)));
}

impl History {
    pub fn open(settings: &HistorySettings) -> io::Result<Self> {
        Self::open_from(Dir::open_ambient_dir("/", cap_std::ambient_authority())?, settings)
    }

    pub(crate) fn open_from(root: Dir, settings: &HistorySettings) -> io::Result<Self> {
        let all = provide_directory(&root, from_root(&settings.directory()))?;
        let key = blake3::hash(settings.project.as_os_str().as_bytes()).to_hex();
        let own = provide_directory(&all, &key[..20])?;
        Ok(Self { settings: settings.clone(), root, all, own })
    }

    /// Locks the whole store until the result is dropped. It is held only for a moment, except during a sweep.
    pub(crate) fn lock(&self) -> io::Result<File> {
        let usage = provide_file(&self.all, "usage", false)?;
        usage.lock().map(|()| usage)
    }

    pub(crate) fn changes(&self, id: RunId) -> io::Result<Vec<Change>> {
        postcard::from_bytes(&self.own.read(format!("{id}.changes"))?).map_err(io::Error::other)
    }

    pub(crate) fn write_changes(&self, id: RunId, changes: &[Change]) -> io::Result<()> {
        replace(&self.own, &format!("{id}.changes"), &postcard::to_stdvec(changes).map_err(io::Error::other)?)
    }
}

/// Lists the records of a project that are not sealed.
pub fn open_records(own: &Dir) -> Vec<RunId> {
    let entries = own.read_dir(OPEN).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}
