//! Reading and copying files, whatever their mode, their holes and their extended attributes.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};

use rustix::fs::{AtFlags, FileType, Mode, OFlags, XattrFlags};
use rustix::io::Errno;

/// Names and values, sorted by name.
pub type Attributes = Vec<(Vec<u8>, Vec<u8>)>;

/// Linux's bound on a value, and on a list of names.
const MAX_ATTRIBUTE_BYTES: usize = 64 * 1024;

/// Sets the mode of an entry, and refuses a symlink. `chmod` would follow one that a run has just put there.
pub fn set_mode(parent: impl AsFd, name: &OsStr, mode: u32) -> Result<(), Errno> {
    let handle = rustix::fs::openat(parent, name, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())?;
    if FileType::from_raw_mode(rustix::fs::fstat(&handle)?.st_mode) == FileType::Symlink {
        return Err(Errno::LOOP);
    }
    rustix::fs::chmod(format!("/proc/self/fd/{}", handle.as_raw_fd()), Mode::from_raw_mode(mode))
}

/// Opens an entry without following it or waiting for it. If its mode is in the way and it is ours, the mode is
/// loosened for a moment.
pub fn open(parent: BorrowedFd<'_>, name: &OsStr, access: OFlags) -> io::Result<File> {
    let flags = access | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let attempt = || rustix::fs::openat(parent, name, flags, Mode::empty());
    match attempt() {
        Err(Errno::ACCESS) => {
            let mode = rustix::fs::statat(parent, name, AtFlags::SYMLINK_NOFOLLOW)?.st_mode;
            set_mode(parent, name, mode | 0o600).or(Err(Errno::ACCESS))?;
            let opened = attempt();
            set_mode(parent, name, mode)?;
            Ok(opened?.into())
        }
        opened => Ok(opened?.into()),
    }
}

/// Copies a whole file into an empty one. It shares the blocks where the file system can, and keeps holes.
pub fn copy(mut from: &File, mut to: &File) -> io::Result<()> {
    let found = rustix::fs::fstat(from)?;
    let size = found.st_size as u64;
    if size <= found.st_blocks as u64 * 512 {
        from.rewind()?;
        return io::copy(&mut from.take(size), &mut to).map(drop);
    }
    let mut end = 0;
    loop {
        let start = match rustix::fs::seek(from, rustix::fs::SeekFrom::Data(end)) {
            Err(Errno::NXIO) => return to.set_len(size),
            start => start?,
        };
        end = rustix::fs::seek(from, rustix::fs::SeekFrom::Hole(start))?;
        from.seek(SeekFrom::Start(start))?;
        to.seek(SeekFrom::Start(start))?;
        io::copy(&mut from.take(end - start), &mut to)?;
    }
}

pub fn digest(mut file: &File) -> io::Result<[u8; 32]> {
    file.rewind()?;
    Ok(blake3::Hasher::new().update_reader(file)?.finalize().into())
}

/// Says whether no process can write this file through a descriptor or a mapping that it has now. The kernel grants
/// a read lease only then. The lease ends when the file is closed.
pub fn has_no_writer(file: File) -> bool {
    const F_SETSIG: i32 = 10;
    // SAFETY: neither call touches memory. A broken lease sends a signal, so one is chosen that is ignored by default.
    unsafe {
        libc::fcntl(file.as_raw_fd(), F_SETSIG, libc::SIGURG) == 0
            && libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, libc::F_RDLCK) == 0
    }
}

/// Reads the extended attributes that can be read. A file system without them has none.
pub fn attributes(file: impl AsFd) -> Attributes {
    // The kernel allocates as much as it is offered, and most files have none.
    let list = |bytes| {
        let mut names = vec![0; bytes];
        rustix::fs::flistxattr(&file, &mut names[..]).map(|length| names[..length].to_vec())
    };
    let names = list(256).or_else(|errno| if errno == Errno::RANGE { list(MAX_ATTRIBUTE_BYTES) } else { Err(errno) });
    let read = |name: &[u8]| {
        let mut value = vec![0; MAX_ATTRIBUTE_BYTES];
        let length = rustix::fs::fgetxattr(&file, name, &mut value[..]).ok()?;
        Some((name.to_vec(), value[..length].to_vec()))
    };
    let mut all = Vec::from_iter(
        names.unwrap_or_default().split(|&byte| byte == 0).filter(|name| !name.is_empty()).filter_map(read),
    );
    all.sort();
    all
}

/// Gives a file exactly these extended attributes, as far as the user may set them.
pub fn set_attributes(file: impl AsFd, wanted: &Attributes) {
    let present = attributes(&file);
    for (name, _) in present.iter().filter(|attribute| !wanted.contains(attribute)) {
        let _ = rustix::fs::fremovexattr(&file, &name[..]);
    }
    for (name, value) in wanted.iter().filter(|attribute| !present.contains(attribute)) {
        let _ = rustix::fs::fsetxattr(&file, &name[..], value, XattrFlags::empty());
    }
}
