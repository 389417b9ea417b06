//! Works on directories whose modes a run has chosen. Go makes those of its modules read-only.

use std::ffi::OsString;
use std::io;
use std::path::Path;

use cap_std::fs::{Dir, MetadataExt, Permissions, PermissionsExt};

/// No tool's tree is deeper. A run's could be, and must not exhaust our stack.
pub const MAX_DEPTH: usize = 200;
pub const OWNER: u32 = 0o700;

pub fn names(directory: &Dir) -> io::Result<Vec<OsString>> {
    directory.entries()?.map(|entry| Ok(entry?.file_name())).collect()
}

pub fn set_mode(parent: &Dir, name: &Path, mode: u32) -> io::Result<()> {
    parent.set_permissions(name, Permissions::from_mode(mode & 0o7777))
}

/// Opens a directory, after giving its owner every right to it.
pub fn open_up(parent: &Dir, name: &Path) -> io::Result<Dir> {
    let mode = parent.symlink_metadata(name)?.mode();
    if mode & OWNER != OWNER {
        set_mode(parent, name, mode | OWNER)?;
    }
    parent.open_dir(name)
}

/// Removes an entry with all that it holds, if it is there.
pub fn remove(parent: &Dir, name: &Path) -> io::Result<()> {
    remove_within(parent, name, MAX_DEPTH)
}

fn remove_within(parent: &Dir, name: &Path, depth: usize) -> io::Result<()> {
    match parent.remove_file(name) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) if error.kind() == io::ErrorKind::IsADirectory && depth > 0 => {
            if parent.remove_dir(name).is_ok() {
                return Ok(());
            }
            let directory = open_up(parent, name)?;
            names(&directory)?.iter().try_for_each(|name| remove_within(&directory, name.as_ref(), depth - 1))?;
            parent.remove_dir(name)
        }
        outcome => outcome,
    }
}

/// Adds up the blocks of an entry and all that it holds. What cannot be read counts as nothing.
pub fn disk_usage(parent: &Dir, name: &Path) -> u64 {
    usage_within(parent, name, MAX_DEPTH)
}

fn usage_within(parent: &Dir, name: &Path, depth: usize) -> u64 {
    let Ok(found) = parent.symlink_metadata(name) else { return 0 };
    let beneath = || {
        let directory = parent.open_dir(name).ok()?;
        Some(names(&directory).ok()?.iter().map(|name| usage_within(&directory, name.as_ref(), depth - 1)).sum())
    };
    match found.is_dir() {
        true => found.blocks() * 512 + (depth > 0).then(beneath).flatten().unwrap_or(0),
        // Each of a file's names has its share.
        false => found.blocks() * 512 / found.nlink().max(1),
    }
}
