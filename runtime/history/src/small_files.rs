//! Reads a small file whole, such as a protected one that is to be judged.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use rustix::fs::{CWD, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

/// A protected file is held in memory while it is judged. Git's config and hooks are far smaller.
const MAX_BYTES: u64 = 4 << 20;

pub fn read_all(file: &File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if !file.metadata()?.is_file() {
        return Err(Errno::INVAL.into());
    }
    if file.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
        return Err(Errno::FBIG.into());
    }
    Ok(bytes)
}

/// Reads a file by its real path, and never waits for a pipe. It gives `None` if there is no such file.
pub fn read_small(real: &Path) -> io::Result<Option<Vec<u8>>> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    match rustix::fs::openat2(CWD, real, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS) {
        Err(Errno::NOENT | Errno::NOTDIR) => Ok(None),
        opened => read_all(&opened?.into()).map(Some),
    }
}
