//! Between the values of WASI 0.1 and ours.

use run_code_files::{FileError, FileKind, LastLink, Metadata, Timestamp};
use wasmtime_wasi::p1::types::{
    Errno, Error, Fdflags, Filestat, Filetype, Fstflags, Lookupflags, Oflags, Rights, Size,
};
use wiggle::{GuestMemory, GuestPtr};

use crate::files::{NewTime, access_mode};

pub type Result<T> = std::result::Result<T, Error>;

const NANOSECONDS: u64 = 1_000_000_000;

pub trait OrErrno<T> {
    fn or_errno(self) -> Result<T>;
}

impl<T> OrErrno<T> for std::result::Result<T, FileError> {
    fn or_errno(self) -> Result<T> {
        self.map_err(|error| crate::preview2::error_code(&error).into())
    }
}

pub fn last_link(flags: Lookupflags) -> LastLink {
    if flags.contains(Lookupflags::SYMLINK_FOLLOW) { LastLink::Follow } else { LastLink::Keep }
}

pub fn open_bits(open: Oflags, rights: Rights, flags: Fdflags) -> i32 {
    let wanted = [
        (open.contains(Oflags::CREAT), libc::O_CREAT),
        (open.contains(Oflags::DIRECTORY), libc::O_DIRECTORY),
        (open.contains(Oflags::EXCL), libc::O_EXCL),
        (open.contains(Oflags::TRUNC), libc::O_TRUNC),
        (flags.contains(Fdflags::APPEND), libc::O_APPEND),
        (flags.contains(Fdflags::DSYNC), libc::O_DSYNC),
        (flags.intersects(Fdflags::SYNC | Fdflags::RSYNC), libc::O_SYNC),
        (flags.contains(Fdflags::NONBLOCK), libc::O_NONBLOCK),
    ];
    let mode = access_mode(rights.contains(Rights::FD_READ), rights.contains(Rights::FD_WRITE));
    wanted.iter().filter(|(is_set, _)| *is_set).fold(mode, |bits, (_, bit)| bits | bit)
}

pub fn filetype(kind: FileKind) -> Filetype {
    match kind {
        FileKind::File => Filetype::RegularFile,
        FileKind::Directory => Filetype::Directory,
        FileKind::Symlink => Filetype::SymbolicLink,
        FileKind::Socket => Filetype::SocketStream,
        FileKind::CharacterDevice => Filetype::CharacterDevice,
        FileKind::BlockDevice => Filetype::BlockDevice,
        FileKind::Fifo | FileKind::Unknown => Filetype::Unknown,
    }
}

pub fn filestat(file: &Metadata) -> Filestat {
    let time = |Timestamp { seconds, nanoseconds }| {
        u64::try_from(seconds).unwrap_or(0).saturating_mul(NANOSECONDS).saturating_add(nanoseconds.into())
    };
    Filestat {
        dev: file.device,
        ino: file.inode,
        filetype: filetype(file.kind()),
        nlink: file.links,
        size: file.size,
        atim: time(file.accessed),
        mtim: time(file.modified),
        ctim: time(file.changed),
    }
}

pub fn new_times(accessed: u64, modified: u64, flags: Fstflags) -> Result<[NewTime; 2]> {
    let new = |time: u64, given, now| match (flags.contains(given), flags.contains(now)) {
        (true, true) => Err(Errno::Inval),
        (true, false) => Ok(NewTime::At(Timestamp {
            seconds: (time / NANOSECONDS).cast_signed(),
            nanoseconds: (time % NANOSECONDS) as u32,
        })),
        (false, true) => Ok(NewTime::Now),
        (false, false) => Ok(NewTime::Unchanged),
    };
    Ok([new(accessed, Fstflags::ATIM, Fstflags::ATIM_NOW)?, new(modified, Fstflags::MTIM, Fstflags::MTIM_NOW)?])
}

/// Only a shared memory cannot be borrowed, and threads are off.
pub fn buffer<'m>(memory: &'m mut GuestMemory<'_>, at: GuestPtr<u8>, length: Size) -> Result<&'m mut [u8]> {
    Ok(memory.as_slice_mut(at.as_array(length))?.ok_or(Errno::Notsup)?)
}

/// Copies as much as fits.
pub fn fill(buffer: &mut [u8], bytes: &[u8]) -> usize {
    let count = buffer.len().min(bytes.len());
    buffer[..count].copy_from_slice(&bytes[..count]);
    count
}

/// How many there are, and the room that they need as C strings.
pub fn string_sizes(strings: &[String]) -> Result<(Size, Size)> {
    Ok((strings.len().try_into()?, strings.iter().map(|text| text.len() + 1).sum::<usize>().try_into()?))
}

pub fn write_strings(
    memory: &mut GuestMemory<'_>,
    strings: &[String],
    mut pointers: GuestPtr<GuestPtr<u8>>,
    mut next: GuestPtr<u8>,
) -> Result<()> {
    for text in strings {
        let bytes = [text.as_bytes(), b"\0"].concat();
        let length = bytes.len().try_into()?;
        memory.write(pointers, next)?;
        memory.copy_from_slice(&bytes, next.as_array(length))?;
        (pointers, next) = (pointers.add(1)?, next.add(length)?);
    }
    Ok(())
}
