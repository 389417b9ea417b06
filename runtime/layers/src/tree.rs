//! Works on directories whose modes a run has chosen. Go makes those of its modules read-only.

use std::ffi::OsString;
use std::io;
use std::path::Path;

use cap_std::fs::{Dir, MetadataExt, Permissions, PermissionsExt};

/// No tool's tree is deeper. A run's could be, and must not exhaust our stack.
pub const MAX_DEPTH: usize = 200;
/// Starts the name of a directory that has been moved up from there.
const DEEP: &str = ".prc-deep-";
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
    remove_within(parent, name, None, MAX_DEPTH)
}

/// What lies more than `depth` levels down is moved up into `top`, the outermost directory, to be removed from there.
fn remove_within(parent: &Dir, name: &Path, top: Option<&Dir>, depth: usize) -> io::Result<()> {
    match parent.remove_file(name) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        Err(error) if error.kind() == io::ErrorKind::IsADirectory => {}
        outcome => return outcome,
    }
    if parent.remove_dir(name).is_ok() {
        return Ok(());
    }
    let directory = open_up(parent, name)?;
    if let Some(top) = top.filter(|_| depth == 0) {
        return parent.rename(name, top, format!("{DEEP}{}", directory.dir_metadata()?.ino()));
    }
    let mut ahead = names(&directory)?;
    while !ahead.is_empty() {
        ahead
            .iter()
            .try_for_each(|name| remove_within(&directory, name.as_ref(), top.or(Some(&directory)), depth - 1))?;
        ahead = if top.is_none() { names(&directory)? } else { Vec::new() };
        ahead.retain(|name| name.as_encoded_bytes().starts_with(DEEP.as_bytes()));
    }
    parent.remove_dir(name)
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
