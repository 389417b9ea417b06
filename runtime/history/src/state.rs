//! What is at a path, apart from a file's contents.

use std::ffi::OsStr;
use std::io;
use std::os::fd::AsFd;
use std::time::SystemTime;

use rustix::fs::{AtFlags, FileType, StatxFlags, StatxTimestamp, Timespec, Timestamps};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

/// Nanoseconds since 1970.
pub type Time = i128;

pub const SECOND: Time = 1_000_000_000;

pub fn now() -> Time {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_nanos() as Time)
}

/// Tells a file from every other, even from a later one with the same inode number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FileId {
    pub device: u64,
    pub inode: u64,
    born: Time,
}

/// Tells whether a file's contents have changed, unless somebody has taken care to hide that.
pub type Stamp = (u64, Time);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct State {
    pub id: FileId,
    /// The kind and the permissions.
    pub mode: u32,
    pub user: u32,
    pub group: u32,
    pub links: u32,
    pub size: u64,
    /// The bytes that it takes on disk, which for a sparse file are fewer.
    pub allocated: u64,
    pub accessed: Time,
    pub modified: Time,
    pub changed: Time,
    /// Where a symlink leads.
    #[serde(with = "serde_bytes")]
    pub target: Vec<u8>,
}

impl State {
    /// Looks at an entry of a directory without following it. With an empty name, it looks at the descriptor itself.
    pub fn read(parent: impl AsFd, name: &OsStr) -> io::Result<Option<Self>> {
        let flags = AtFlags::SYMLINK_NOFOLLOW | AtFlags::NO_AUTOMOUNT | AtFlags::EMPTY_PATH;
        let found = match rustix::fs::statx(&parent, name, flags, StatxFlags::BASIC_STATS | StatxFlags::BTIME) {
            Err(Errno::NOENT) => return Ok(None),
            found => found?,
        };
        let time = |stamp: StatxTimestamp| Time::from(stamp.tv_sec) * SECOND + Time::from(stamp.tv_nsec);
        let is_link = FileType::from_raw_mode(found.stx_mode.into()) == FileType::Symlink;
        Ok(Some(Self {
            id: FileId {
                device: rustix::fs::makedev(found.stx_dev_major, found.stx_dev_minor),
                inode: found.stx_ino,
                born: time(found.stx_btime),
            },
            mode: found.stx_mode.into(),
            user: found.stx_uid,
            group: found.stx_gid,
            links: found.stx_nlink,
            size: found.stx_size,
            allocated: found.stx_blocks * 512,
            accessed: time(found.stx_atime),
            modified: time(found.stx_mtime),
            changed: time(found.stx_ctime),
            target: if is_link { rustix::fs::readlinkat(&parent, name, Vec::new())?.into_bytes() } else { Vec::new() },
        }))
    }

    /// Looks at an open file.
    pub fn of(file: impl AsFd) -> io::Result<Self> {
        Self::read(file, OsStr::new(""))?.ok_or_else(|| Errno::NOENT.into())
    }

    pub fn kind(&self) -> FileType {
        FileType::from_raw_mode(self.mode)
    }

    pub fn is_file(&self) -> bool {
        self.kind() == FileType::RegularFile
    }

    pub fn is_directory(&self) -> bool {
        self.kind() == FileType::Directory
    }

    pub(crate) fn stamp(&self) -> Stamp {
        (self.size, self.modified)
    }

    pub(crate) fn times(&self) -> Timestamps {
        let split =
            |time: Time| Timespec { tv_sec: time.div_euclid(SECOND) as _, tv_nsec: time.rem_euclid(SECOND) as _ };
        Timestamps { last_access: split(self.accessed), last_modification: split(self.modified) }
    }

    /// Compares all but the inode, the contents themselves, and a directory's times.
    pub(crate) fn resembles(&self, other: &Self) -> bool {
        (self.mode, self.user, self.group, &self.target) == (other.mode, other.user, other.group, &other.target)
            && (self.is_directory() || self.stamp() == other.stamp())
    }
}

/// Compares as [`State::resembles`] does, where `None` stands for nothing at the path.
pub fn resemble(one: Option<&State>, other: Option<&State>) -> bool {
    one.zip(other).map_or(one.is_none() && other.is_none(), |(one, other)| one.resembles(other))
}
