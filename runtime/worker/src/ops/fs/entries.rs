//! Names: listing, making, moving and removing them. `raw` is as for [`text`].

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use deno_core::{OpState, op2, v8};
use run_code_files::{CopyOptions, DirEntry, FileError, FileKind, FileSystem, Result};

use super::files;
use super::status::{status, value};
use super::values::{GivenPath, text};
use crate::cwd::Cwd;

fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

/// One string, which V8 splits faster than an array is built from here: a digit for the kind of
/// each entry (libuv's numbers), then the names in byte order, each after a slash.
#[op2]
pub fn op_fs_readdir<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    state: &OpState,
    #[scoped] path: GivenPath,
    raw: bool,
) -> v8::Local<'s, v8::Value> {
    let listing = files(state).read_dir(&path.absolute(state)).and_then(|entries| text(scope, &listing(entries), raw));
    value(scope, state, listing)
}

fn listing(mut entries: Vec<DirEntry>) -> Vec<u8> {
    entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    let digit = |entry: &DirEntry| match entry.kind {
        FileKind::Unknown => b'0',
        FileKind::File => b'1',
        FileKind::Directory => b'2',
        FileKind::Symlink => b'3',
        FileKind::Fifo => b'4',
        FileKind::Socket => b'5',
        FileKind::CharacterDevice => b'6',
        FileKind::BlockDevice => b'7',
    };
    let mut listing: Vec<u8> = entries.iter().map(digit).collect();
    for entry in &entries {
        listing.push(b'/');
        listing.extend_from_slice(entry.name.as_bytes());
    }
    listing
}

#[op2]
pub fn op_fs_readlink<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    state: &OpState,
    #[scoped] path: GivenPath,
    raw: bool,
) -> v8::Local<'s, v8::Value> {
    let target = files(state).read_link(&path.absolute(state));
    value(scope, state, target.and_then(|target| text(scope, bytes(&target), raw)))
}

#[op2]
pub fn op_fs_realpath<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    state: &OpState,
    #[scoped] path: GivenPath,
    raw: bool,
) -> v8::Local<'s, v8::Value> {
    let real = files(state).real_path(&path.absolute(state));
    value(scope, state, real.and_then(|real| text(scope, bytes(&real), raw)))
}

/// Gives the new working directory, which is a real path.
#[op2]
pub fn op_fs_chdir<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    state: &mut OpState,
    #[scoped] path: GivenPath,
) -> v8::Local<'s, v8::Value> {
    let entered = enterable(files(state), &path.absolute(state)).and_then(|real| {
        let name = text(scope, bytes(&real), false)?;
        state.borrow_mut::<Cwd>().set(real);
        Ok(name)
    });
    value(scope, state, entered)
}

fn enterable(files: &dyn FileSystem, path: &Path) -> Result<PathBuf> {
    let real = files.real_path(path)?;
    // With a slash after it, only a directory will do.
    files.access(&real.join(""), libc::X_OK as u32)?;
    Ok(real)
}

#[op2]
pub fn op_fs_mkdir(state: &OpState, #[scoped] path: GivenPath, mode: u32) -> i32 {
    status(state, files(state).create_dir(&path.absolute(state), mode))
}

/// Gives the first directory that it made, as a prefix of `path`; empty if it made none.
#[op2]
pub fn op_fs_mkdir_all<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    state: &OpState,
    #[scoped] path: GivenPath,
    mode: u32,
) -> v8::Local<'s, v8::Value> {
    let given_length = bytes(&path.0).len();
    let path = path.absolute(state);
    let first = files(state).create_dir_all(&path, mode).and_then(|first| {
        let first = first.unwrap_or_default();
        let added = bytes(&path).len() - given_length;
        text(scope, bytes(&first).get(added..).unwrap_or(bytes(&first)), false)
    });
    value(scope, state, first)
}

/// `template` ends in six characters to replace. Gives those that took their place.
#[op2]
pub fn op_fs_mkdtemp<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    state: &OpState,
    #[scoped] template: GivenPath,
) -> v8::Local<'s, v8::Value> {
    let suffix = create_unique_dir(files(state), &template.absolute(state));
    value(scope, state, suffix.and_then(|suffix| text(scope, &suffix, false)))
}

fn create_unique_dir(files: &dyn FileSystem, template: &Path) -> Result<[u8; 6]> {
    const LETTERS: &[u8] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
    const ATTEMPTS: usize = 100;
    let prefix = bytes(template).strip_suffix(b"XXXXXX").ok_or(FileError::Os(libc::EINVAL))?;
    for _ in 0..ATTEMPTS {
        let mut random = [0; 6];
        getrandom::fill(&mut random).map_err(|_| FileError::Os(libc::EIO))?;
        let suffix = random.map(|byte| LETTERS[usize::from(byte) % LETTERS.len()]);
        let path = [prefix, &suffix].concat();
        match files.create_dir(std::ffi::OsStr::from_bytes(&path).as_ref(), 0o700) {
            Err(FileError::Os(libc::EEXIST)) => {}
            outcome => return outcome.map(|()| suffix),
        }
    }
    Err(FileError::Os(libc::EEXIST))
}

#[op2]
pub fn op_fs_unlink(state: &OpState, #[scoped] path: GivenPath) -> i32 {
    status(state, files(state).remove_file(&path.absolute(state)))
}

#[op2]
pub fn op_fs_rmdir(state: &OpState, #[scoped] path: GivenPath) -> i32 {
    status(state, files(state).remove_dir(&path.absolute(state)))
}

#[op2]
pub fn op_fs_remove_tree(state: &OpState, #[scoped] path: GivenPath) -> i32 {
    status(state, files(state).remove_dir_all(&path.absolute(state)))
}

#[op2]
pub fn op_fs_rename(state: &OpState, #[scoped] from: GivenPath, #[scoped] to: GivenPath) -> i32 {
    status(state, files(state).rename(&from.absolute(state), &to.absolute(state)))
}

#[op2]
pub fn op_fs_link(state: &OpState, #[scoped] existing: GivenPath, #[scoped] link: GivenPath) -> i32 {
    status(state, files(state).hard_link(&existing.absolute(state), &link.absolute(state)))
}

#[op2]
pub fn op_fs_symlink(state: &OpState, #[scoped] target: GivenPath, #[scoped] link: GivenPath) -> i32 {
    status(state, files(state).symlink(&target.0, &link.absolute(state)))
}

#[op2]
pub fn op_fs_copy_file(
    state: &OpState,
    #[scoped] from: GivenPath,
    #[scoped] to: GivenPath,
    exclusive: bool,
    must_clone: bool,
) -> i32 {
    let options = CopyOptions { exclusive, must_clone };
    status(state, files(state).copy_file(&from.absolute(state), &to.absolute(state), options))
}
