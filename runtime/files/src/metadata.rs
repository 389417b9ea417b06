//! Plain data that describes files, with no handle to the machine that holds them.

use std::ffi::OsString;

/// What an operation does when the last part of its path is a symlink.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LastLink {
    /// Acts on what the link leads to.
    Follow,
    /// Acts on the link.
    Keep,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    File,
    Directory,
    Symlink,
    Fifo,
    Socket,
    CharacterDevice,
    BlockDevice,
    Unknown,
}

impl FileKind {
    pub fn from_mode(mode: u32) -> Self {
        match mode & libc::S_IFMT {
            libc::S_IFREG => Self::File,
            libc::S_IFDIR => Self::Directory,
            libc::S_IFLNK => Self::Symlink,
            libc::S_IFIFO => Self::Fifo,
            libc::S_IFSOCK => Self::Socket,
            libc::S_IFCHR => Self::CharacterDevice,
            libc::S_IFBLK => Self::BlockDevice,
            _ => Self::Unknown,
        }
    }

    /// Whether a read or a write can wait on another process for any length of time.
    pub fn is_stream(self) -> bool {
        matches!(self, Self::Fifo | Self::Socket | Self::CharacterDevice)
    }
}

/// A moment, counted from the Unix epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timestamp {
    pub seconds: i64,
    pub nanoseconds: u32,
}

/// The times to give a file.
#[derive(Clone, Copy, Debug)]
pub struct Times {
    pub accessed: Timestamp,
    pub modified: Timestamp,
}

/// The owner to give a file. `None` leaves that part as it is.
#[derive(Clone, Copy, Debug)]
pub struct Owner {
    pub user: Option<u32>,
    pub group: Option<u32>,
}

/// What `stat` tells.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Metadata {
    pub device: u64,
    pub inode: u64,
    /// The kind and the permission bits.
    pub mode: u32,
    pub links: u64,
    pub user: u32,
    pub group: u32,
    /// The device that a device file stands for.
    pub represented_device: u64,
    pub size: u64,
    pub block_size: u64,
    pub blocks: u64,
    pub accessed: Timestamp,
    pub modified: Timestamp,
    pub changed: Timestamp,
    pub created: Timestamp,
}

impl Metadata {
    pub fn kind(&self) -> FileKind {
        FileKind::from_mode(self.mode)
    }

    pub fn is_file(&self) -> bool {
        self.kind() == FileKind::File
    }

    pub fn is_dir(&self) -> bool {
        self.kind() == FileKind::Directory
    }

    pub fn is_symlink(&self) -> bool {
        self.kind() == FileKind::Symlink
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DirEntry {
    pub name: OsString,
    pub kind: FileKind,
}

/// What `statfs` tells.
#[derive(Clone, Debug)]
pub struct VolumeUsage {
    /// The magic number of the file system.
    pub kind: u64,
    pub block_size: u64,
    pub fragment_size: u64,
    pub blocks: u64,
    pub free_blocks: u64,
    pub available_blocks: u64,
    pub files: u64,
    pub free_files: u64,
}
