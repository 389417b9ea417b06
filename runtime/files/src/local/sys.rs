//! System calls that need more than one line.

use std::ffi::{OsStr, OsString};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use run_code_policy::READ_ONLY_OPEN;
use rustix::fs::{
    AtFlags, CWD, FileType, Gid, Mode, OFlags, RawDir, ResolveFlags, StatxFlags, StatxTimestamp, Timespec, Timestamps,
    Uid,
};
use rustix::io::{Errno, retry_on_intr};
use rustix::path::Arg;

use crate::{DirEntry, FileKind, Metadata, Owner, Result, Times, Timestamp};

/// Opens an absolute path that has no `..`, failing with `ELOOP` if a symlink is on the way.
/// With `O_PATH | O_NOFOLLOW`, the last part may be one.
pub(super) fn open_without_links(path: &Path, flags: OFlags, mode: Mode) -> rustix::io::Result<OwnedFd> {
    let flags = flags | OFlags::CLOEXEC;
    let resolve = ResolveFlags::NO_SYMLINKS;
    let only_reads = !flags.intersects(OFlags::WRONLY | OFlags::RDWR | OFlags::CREATE | OFlags::TRUNC);
    let opened = match only_reads.then(|| retry_on_intr(|| open_to_read(path, flags, resolve))) {
        // A broker that guards reads refuses the mark, and opens the file itself.
        None | Some(Err(Errno::NOSYS)) => open_through_broker(path, flags, mode),
        Some(outcome) => outcome,
    };
    match opened {
        // Linux before 5.6 lacks the call, some containers' filters answer `EPERM`, and a broker cannot hand over `O_PATH`.
        Err(Errno::NOSYS | Errno::PERM) => open_stepwise(path, flags, mode),
        outcome => outcome,
    }
}

/// Opens as [`open_without_links`] does, but lets the broker see a read too.
pub(super) fn open_through_broker(path: &Path, flags: OFlags, mode: Mode) -> rustix::io::Result<OwnedFd> {
    retry_on_intr(|| rustix::fs::openat2(CWD, path, flags | OFlags::CLOEXEC, mode, ResolveFlags::NO_SYMLINKS))
}

/// Calls `openat2` with the mark that spares it the trip to the jail's broker.
fn open_to_read(path: &Path, flags: OFlags, resolve: ResolveFlags) -> rustix::io::Result<OwnedFd> {
    let how = [u64::from(flags.bits()), 0, resolve.bits()];
    path.into_with_c_str(|path| {
        let mark = READ_ONLY_OPEN as usize;
        // SAFETY: the call reads the string and the three words of `open_how`, whose size it is told.
        match unsafe { libc::syscall(libc::SYS_openat2, libc::AT_FDCWD, path.as_ptr(), &how, size_of_val(&how), mark) }
        {
            -1 => Err(Errno::from_io_error(&std::io::Error::last_os_error()).unwrap_or(Errno::IO)),
            // SAFETY: the descriptor is new, and nobody else owns it.
            descriptor => Ok(unsafe { OwnedFd::from_raw_fd(descriptor as i32) }),
        }
    })
}

fn open_stepwise(path: &Path, flags: OFlags, mode: Mode) -> rustix::io::Result<OwnedFd> {
    let step = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let refuse_link = |handle: OwnedFd| match rustix::fs::fstat(&handle)?.st_mode & libc::S_IFMT {
        libc::S_IFLNK => Err(Errno::LOOP),
        _ => Ok(handle),
    };
    let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
        return rustix::fs::open(path, flags, mode);
    };
    // With no mounts, a handle to `/tmp` is one to the private directory, which lacks a project that lies there.
    let open_in = |directory: &OwnedFd, walked: &Path, name: &OsStr, flags, mode| match walked.to_str() {
        Some("/tmp" | "/var/tmp") => rustix::fs::open(walked.join(name), flags, mode),
        _ => rustix::fs::openat(directory, name, flags, mode),
    };
    let (mut directory, mut walked) = (rustix::fs::open("/", step, Mode::empty())?, PathBuf::from("/"));
    for part in parent.components() {
        if let Component::Normal(name) = part {
            directory = refuse_link(open_in(&directory, &walked, name, step, Mode::empty())?)?;
            walked.push(name);
        }
    }
    let mut last = flags | OFlags::NOFOLLOW;
    if path.as_os_str().as_bytes().ends_with(b"/") {
        last |= OFlags::DIRECTORY;
    }
    match retry_on_intr(|| open_in(&directory, &walked, name, last, mode)) {
        Ok(handle) if !flags.contains(OFlags::NOFOLLOW) => refuse_link(handle),
        // `O_DIRECTORY` reports a link as not being a directory.
        Err(Errno::NOTDIR) => {
            refuse_link(open_in(&directory, &walked, name, step, Mode::empty())?)?;
            Err(Errno::NOTDIR)
        }
        outcome => outcome,
    }
}

/// A name for an open file, for the calls that take no descriptor.
pub(super) fn path_of(handle: BorrowedFd<'_>) -> PathBuf {
    format!("/proc/self/fd/{}", handle.as_raw_fd()).into()
}

/// `fstat`, with the time of creation.
pub(super) fn metadata(handle: BorrowedFd<'_>) -> Result<Metadata> {
    statx(handle, c"", AtFlags::EMPTY_PATH)
}

/// Follows any symlink among the parents, so the answer may be about any file at all.
pub(super) fn ambient_lstat(path: &Path) -> Result<Metadata> {
    statx(CWD, path, AtFlags::SYMLINK_NOFOLLOW | AtFlags::NO_AUTOMOUNT)
}

fn statx(start: BorrowedFd<'_>, path: impl Arg, flags: AtFlags) -> Result<Metadata> {
    let stat = rustix::fs::statx(start, path, flags, StatxFlags::BASIC_STATS | StatxFlags::BTIME)?;
    let moment = |time: StatxTimestamp| Timestamp { seconds: time.tv_sec, nanoseconds: time.tv_nsec };
    Ok(Metadata {
        device: rustix::fs::makedev(stat.stx_dev_major, stat.stx_dev_minor),
        inode: stat.stx_ino,
        mode: stat.stx_mode.into(),
        links: stat.stx_nlink.into(),
        user: stat.stx_uid,
        group: stat.stx_gid,
        represented_device: rustix::fs::makedev(stat.stx_rdev_major, stat.stx_rdev_minor),
        size: stat.stx_size,
        block_size: stat.stx_blksize.into(),
        blocks: stat.stx_blocks,
        accessed: moment(stat.stx_atime),
        modified: moment(stat.stx_mtime),
        changed: moment(stat.stx_ctime),
        created: moment(stat.stx_btime),
    })
}

/// The kind of a directory's entry, without following it.
pub(super) fn kind_at(directory: impl AsFd, name: &OsStr) -> rustix::io::Result<FileKind> {
    let stat = rustix::fs::statat(directory, name, AtFlags::SYMLINK_NOFOLLOW)?;
    Ok(FileKind::from_mode(stat.st_mode))
}

/// The entries, and their inode numbers.
pub(super) fn entries(directory: BorrowedFd<'_>) -> Result<(Vec<DirEntry>, Vec<u64>)> {
    let mut buffer = Vec::with_capacity(32 * 1024);
    let mut reader = RawDir::new(directory, buffer.spare_capacity_mut());
    let (mut entries, mut inodes) = (Vec::new(), Vec::new());
    while let Some(entry) = reader.next() {
        let entry = entry?;
        let name = OsStr::from_bytes(entry.file_name().to_bytes());
        if name == "." || name == ".." {
            continue;
        }
        let kind = match entry.file_type() {
            // Some file systems keep no kinds in their directories.
            FileType::Unknown => kind_at(directory, name).unwrap_or(FileKind::Unknown),
            known => FileKind::from_mode(known.as_raw_mode()),
        };
        let name = OsString::from(name);
        entries.push(DirEntry { name, kind });
        inodes.push(entry.ino());
    }
    Ok((entries, inodes))
}

/// `fchmod` for an `O_PATH` handle, which `fchmod` itself refuses.
pub(super) fn set_mode(handle: BorrowedFd<'_>, mode: Mode) -> Result<()> {
    /// The same on every architecture; `libc` names it for only some.
    const FCHMODAT2: libc::c_long = 452;
    let (fd, empty) = (handle.as_raw_fd(), c"".as_ptr());
    // SAFETY: the descriptor is open, and the path is a string that ends in NUL.
    if unsafe { libc::syscall(FCHMODAT2, fd, empty, mode.bits(), libc::AT_EMPTY_PATH) } == 0 {
        return Ok(());
    }
    let error = std::io::Error::last_os_error();
    match error.raw_os_error() {
        // Linux before 6.6 lacks the call, and some containers' filters answer `EPERM` for it.
        Some(libc::ENOSYS | libc::EPERM) => Ok(rustix::fs::chmod(path_of(handle), mode)?),
        _ => Err(error.into()),
    }
}

pub(super) fn permissions(mode: u32) -> Mode {
    Mode::from_bits_truncate(mode & 0o7777)
}

pub(super) fn ids(owner: Owner) -> (Option<Uid>, Option<Gid>) {
    // To the kernel, all ones is no id: it means "leave as it is".
    let valid = |id: Option<u32>| id.filter(|&id| id != u32::MAX);
    (valid(owner.user).map(Uid::from_raw), valid(owner.group).map(Gid::from_raw))
}

pub(super) fn timestamps(times: Times) -> Timestamps {
    let timespec = |time: Timestamp| Timespec { tv_sec: time.seconds, tv_nsec: time.nanoseconds.into() };
    Timestamps { last_access: timespec(times.accessed), last_modification: timespec(times.modified) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn opening_stepwise_agrees_with_openat2() {
        let temp = tempfile::tempdir().unwrap();
        let root = temp.path().canonicalize().unwrap();
        std::fs::create_dir(root.join("dir")).unwrap();
        std::fs::write(root.join("dir/file"), "x").unwrap();
        std::os::unix::fs::symlink("dir", root.join("link")).unwrap();
        let inode = |handle: OwnedFd| rustix::fs::fstat(handle).unwrap().st_ino;
        let names = "dir dir/ dir/file dir/file/ dir/file/x link link/ link/file none none/x";
        for path in names.split(' ').map(|name| root.join(name)) {
            for flags in [OFlags::RDONLY, OFlags::DIRECTORY, OFlags::PATH] {
                assert_eq!(
                    open_stepwise(&path, flags, Mode::empty()).map(inode),
                    open_without_links(&path, flags, Mode::empty()).map(inode),
                    "{path:?} with {flags:?}"
                );
            }
        }
    }
}
