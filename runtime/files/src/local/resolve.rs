//! Finds where a path leads. The answer is only a claim, for the files may change at once:
//! whoever acts on it refuses every symlink, and so reaches that place or fails.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use run_code_policy::{Access, Policy};

use crate::{FileError, LastLink, Result};

/// Linux's own bound on the symlinks in one path.
const MAX_LINKS: usize = 40;

fn parts(path: &Path) -> impl DoubleEndedIterator<Item = &[u8]> {
    path.as_os_str().as_bytes().split(|&byte| byte == b'/')
}

/// How a path ends, which `Path` does not keep.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    Name,
    /// `name/`
    Slash,
    /// `.` or `..`, which no directory entry can be made or removed by.
    Dots,
}

impl Ending {
    pub fn of(path: &Path) -> Self {
        match parts(path).rfind(|part| !part.is_empty()) {
            None | Some(b"." | b"..") => Self::Dots,
            Some(_) if path.as_os_str().as_bytes().ends_with(b"/") => Self::Slash,
            Some(_) => Self::Name,
        }
    }
}

/// Where an absolute path leads if it has no symlink in it. `None` if it has a `..`.
pub(super) fn without_looking(path: &Path) -> Option<Cow<'_, Path>> {
    // Nearly every path is settled by this, which the compiler does many bytes at a time.
    let bytes = path.as_os_str().as_bytes();
    let pairs = bytes.iter().zip(bytes.get(1..)?);
    let suspect = pairs.fold(false, |found, (&a, &b)| found | ((a == b'/') & ((b == b'.') | (b == b'/'))));
    if !suspect && !bytes.ends_with(b"/") {
        return Some(Cow::Borrowed(path));
    }
    let mut tidy = true;
    for part in parts(path).skip(1) {
        match part {
            b".." => return None,
            b"" | b"." => tidy = false,
            _ => {}
        }
    }
    Some(if tidy { Cow::Borrowed(path) } else { Cow::Owned(path.components().collect()) })
}

/// Where an absolute path leads. From the first part that cannot be seen, the rest is kept as it
/// is, so the policy is asked before anything tells what exists.
///
/// The links in `/proc` are read as text like any other. One that stands for a pipe, a socket or
/// a deleted file therefore leads nowhere.
pub(super) fn by_walking(path: &Path, last: LastLink, policy: &Policy) -> Result<PathBuf> {
    let mut real = PathBuf::from("/");
    let mut ahead = Vec::new();
    push_parts(&mut ahead, path);
    let mut links = 0;
    let mut ending = Ending::Name;
    // The root is one, and so is whatever holds a link or another directory.
    let mut known_directory = true;
    while let Some(part) = ahead.pop() {
        if part == b".." {
            if !known_directory {
                require_directory(&real, Ending::Dots, policy)?;
            }
            known_directory = true;
            real.pop();
            continue;
        }
        real.push(OsStr::from_bytes(&part));
        known_directory = false;
        if ahead.is_empty() && last == LastLink::Keep {
            break;
        }
        if let Ok(target) = real.read_link() {
            links += 1;
            if links > MAX_LINKS {
                policy.check_file(Access::Inspect, &real, Path::exists)?;
                return Err(FileError::Os(libc::ELOOP));
            }
            real.pop();
            known_directory = true;
            if target.is_absolute() {
                real = PathBuf::from("/");
            }
            if ahead.is_empty() && ending != Ending::Dots && Ending::of(&target) != Ending::Name {
                ending = Ending::of(&target);
            }
            push_parts(&mut ahead, &target);
        }
    }
    if ending != Ending::Name && !known_directory {
        require_directory(&real, ending, policy)?;
    }
    Ok(real)
}

fn require_directory(real: &Path, ending: Ending, policy: &Policy) -> Result<()> {
    // Either outcome tells whether it exists.
    policy.check_file(Access::Inspect, real, Path::exists)?;
    // A slash has the kernel check that it is a directory, and a dot that it may be searched too.
    Ok(real.join(if ending == Ending::Dots { "." } else { "" }).symlink_metadata().map(drop)?)
}

fn push_parts(stack: &mut Vec<Vec<u8>>, path: &Path) {
    let names = parts(path).filter(|part| !matches!(*part, b"" | b"."));
    stack.extend(names.rev().map(<[u8]>::to_vec));
}
