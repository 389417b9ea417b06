//! Between the values of WASI 0.2 and ours.

use run_code_files::{FileError, FileKind, LastLink, Metadata, Timestamp};
use wasmtime_wasi::p2::FsResult;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    Datetime, DescriptorFlags, DescriptorStat, DescriptorType, ErrorCode, MetadataHashValue, NewTimestamp, OpenFlags,
    PathFlags,
};

use crate::files::{File, NewTime, access_mode};

pub trait OrCode<T> {
    fn or_code(self) -> FsResult<T>;
}

impl<T> OrCode<T> for Result<T, FileError> {
    fn or_code(self) -> FsResult<T> {
        self.map_err(|error| error_code(&error).into())
    }
}

/// wasmtime-wasi's own conversion makes `Io` of several that programs act on.
pub fn error_code(error: &FileError) -> ErrorCode {
    match error.errno() {
        libc::EAGAIN => ErrorCode::WouldBlock,
        libc::EBADF => ErrorCode::BadDescriptor,
        libc::EDQUOT => ErrorCode::Quota,
        libc::ENOMEM => ErrorCode::InsufficientMemory,
        libc::ENOSYS | libc::EOPNOTSUPP => ErrorCode::Unsupported,
        libc::ENXIO => ErrorCode::NoSuchDevice,
        libc::EROFS => ErrorCode::ReadOnly,
        libc::ETXTBSY => ErrorCode::TextFileBusy,
        libc::EXDEV => ErrorCode::CrossDevice,
        errno => std::io::Error::from_raw_os_error(errno).into(),
    }
}

pub fn last_link(flags: PathFlags) -> LastLink {
    if flags.contains(PathFlags::SYMLINK_FOLLOW) { LastLink::Follow } else { LastLink::Keep }
}

pub fn open_bits(open: OpenFlags, flags: DescriptorFlags) -> i32 {
    let wanted = [
        (open.contains(OpenFlags::CREATE), libc::O_CREAT),
        (open.contains(OpenFlags::DIRECTORY), libc::O_DIRECTORY),
        (open.contains(OpenFlags::EXCLUSIVE), libc::O_EXCL),
        (open.contains(OpenFlags::TRUNCATE), libc::O_TRUNC),
        (flags.contains(DescriptorFlags::DATA_INTEGRITY_SYNC), libc::O_DSYNC),
        (flags.contains(DescriptorFlags::FILE_INTEGRITY_SYNC), libc::O_SYNC),
    ];
    let mode = access_mode(flags.contains(DescriptorFlags::READ), flags.contains(DescriptorFlags::WRITE));
    wanted.iter().filter(|(is_set, _)| *is_set).fold(mode, |bits, (_, bit)| bits | bit)
}

pub fn flags(file: &File) -> DescriptorFlags {
    let sync = file.flags.bits() & libc::O_SYNC;
    let held = [
        (file.flags.reads(), DescriptorFlags::READ),
        (file.is_writable(), DescriptorFlags::WRITE),
        (sync == libc::O_DSYNC, DescriptorFlags::DATA_INTEGRITY_SYNC),
        (sync == libc::O_SYNC, DescriptorFlags::FILE_INTEGRITY_SYNC),
    ];
    held.into_iter().filter(|(is_set, _)| *is_set).fold(DescriptorFlags::empty(), |flags, (_, flag)| flags | flag)
}

pub fn descriptor_type(kind: FileKind) -> DescriptorType {
    match kind {
        FileKind::File => DescriptorType::RegularFile,
        FileKind::Directory => DescriptorType::Directory,
        FileKind::Symlink => DescriptorType::SymbolicLink,
        FileKind::Fifo => DescriptorType::Fifo,
        FileKind::CharacterDevice => DescriptorType::CharacterDevice,
        FileKind::BlockDevice => DescriptorType::BlockDevice,
        // The adapter that most components are built with traps on a socket.
        FileKind::Socket | FileKind::Unknown => DescriptorType::Unknown,
    }
}

pub fn stat(file: Metadata) -> DescriptorStat {
    let time = |Timestamp { seconds, nanoseconds }| Some(Datetime { seconds: seconds.try_into().ok()?, nanoseconds });
    DescriptorStat {
        type_: descriptor_type(file.kind()),
        link_count: file.links,
        size: file.size,
        data_access_timestamp: time(file.accessed),
        data_modification_timestamp: time(file.modified),
        status_change_timestamp: time(file.changed),
    }
}

/// Programs take the lower half for the inode's number.
pub fn identity(file: Metadata) -> MetadataHashValue {
    MetadataHashValue { lower: file.inode ^ file.device.rotate_right(16), upper: file.device }
}

pub fn new_time(time: NewTimestamp) -> NewTime {
    match time {
        NewTimestamp::NoChange => NewTime::Unchanged,
        NewTimestamp::Now => NewTime::Now,
        NewTimestamp::Timestamp(Datetime { seconds, nanoseconds }) => {
            NewTime::At(Timestamp { seconds: seconds.try_into().unwrap_or(i64::MAX), nanoseconds })
        }
    }
}
