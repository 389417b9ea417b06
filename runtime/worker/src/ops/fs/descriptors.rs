//! Opening files, and using them piece by piece.

use std::os::fd::{BorrowedFd, OwnedFd};
use std::rc::Rc;

use deno_core::{OpState, op2};
use run_code_files::{FileError, FileKind, OpenFlags, Result};
use rustix::fs::OFlags;

use super::files;
use super::standard::Standard;
use super::status::{IS_STDERR, IS_STDOUT, WOULD_WAIT, number, status};
use super::table::{Descriptor, OpenFiles, Patience};
use super::values::{Found, Subject};
use crate::ops::pipe::Pipes;

/// `None` if it gave up, which it does on a FIFO that is to be written and has no reader yet.
/// Without a `mode`, the file is to be read whole.
pub fn open(
    state: &OpState,
    found: Found,
    flags: i32,
    mode: Option<u32>,
    patience: Patience,
) -> Result<Option<Rc<Descriptor>>> {
    let flags = OpenFlags::from_bits(flags)?;
    let path = match found {
        Found::Open(descriptor) => return Ok(Some(descriptor)),
        Found::Path(path) => path,
    };
    let files = files(state);
    let open_with = |flags| match mode {
        Some(mode) => files.open(&path, flags, mode),
        None => files.open_to_read_whole(&path, flags),
    };
    if patience == Patience::Wait || flags.is_non_blocking() {
        return Ok(Some(Rc::new(Descriptor::new(open_with(flags)?, flags))));
    }
    // Opening a FIFO waits for its other end, unless told otherwise.
    let descriptor = match open_with(flags.non_blocking()) {
        Err(FileError::Os(libc::ENXIO)) if files.stat(&path)?.kind() == FileKind::Fifo => return Ok(None),
        opened => Descriptor::new(opened?, flags),
    };
    Ok(Some(Rc::new(descriptor)))
}

/// Gives the snippet a descriptor, which it may pass on to a command that expects it to block.
pub fn hand_over(state: &mut OpState, descriptor: Rc<Descriptor>, patience: Patience) -> Result<i32> {
    if patience == Patience::GiveUp
        && descriptor.standard.is_none()
        && let Some(stream) = descriptor.stream()
    {
        rustix::fs::fcntl_setfl(stream, rustix::fs::fcntl_getfl(stream)? - OFlags::NONBLOCK)?;
    }
    Ok(state.borrow_mut::<OpenFiles>().insert(descriptor))
}

#[op2]
pub fn op_fs_open(state: &mut OpState, #[scoped] path: Subject, flags: i32, mode: u32, is_sync: bool) -> i32 {
    let patience = Patience::of_call(is_sync);
    let opened = path.find(state).and_then(|found| open(state, found, flags, Some(mode), patience));
    let opened = opened.and_then(|opened| match opened {
        Some(descriptor) => hand_over(state, descriptor, patience),
        None => Ok(WOULD_WAIT),
    });
    number(state, opened)
}

/// The flags whose bits depend on the processor.
#[op2]
#[serde]
pub fn op_fs_varying_flags() -> (i32, i32, i32) {
    (libc::O_DIRECTORY, libc::O_NOFOLLOW, libc::O_DIRECT)
}

#[op2(fast)]
pub fn op_fs_close(state: &mut OpState, fd: i32) -> i32 {
    let closed = state.borrow_mut::<OpenFiles>().close(fd);
    status(state, closed)
}

fn descriptor(state: &OpState, fd: i32) -> Result<&Descriptor> {
    state.borrow::<OpenFiles>().get(fd).map(Rc::as_ref)
}

/// Linux moves less than 2 GiB in one call, so a count fits.
fn count(transferred: Option<usize>) -> i32 {
    transferred.map_or(WOULD_WAIT, |count| i32::try_from(count).unwrap_or(i32::MAX))
}

/// A negative `position` means the file's own.
#[op2(fast)]
pub fn op_fs_read(state: &OpState, fd: i32, #[buffer] into: &mut [u8], #[bigint] position: i64, is_sync: bool) -> i32 {
    let patience = Patience::of_call(is_sync);
    let read = descriptor(state, fd).and_then(|file| file.read(into, position.try_into().ok(), patience));
    number(state, read.map(count))
}

#[op2(fast)]
pub fn op_fs_write(state: &OpState, fd: i32, #[buffer] bytes: &[u8], #[bigint] position: i64, is_sync: bool) -> i32 {
    let written = descriptor(state, fd).and_then(|file| match file.standard {
        Some(Standard::Output) => Ok(IS_STDOUT),
        Some(Standard::Error) => Ok(IS_STDERR),
        _ => file.write(bytes, position.try_into().ok(), Patience::of_call(is_sync)).map(count),
    });
    number(state, written)
}

#[op2(fast)]
pub fn op_fs_truncate(state: &OpState, fd: i32, length: f64) -> i32 {
    status(state, descriptor(state, fd).and_then(|open| open.file.set_len(length as u64)))
}

#[op2(fast)]
pub fn op_fs_sync(state: &OpState, fd: i32, data_only: bool) -> i32 {
    let sync = |open: &Descriptor| if data_only { open.file.sync_data() } else { open.file.sync_all() };
    status(state, descriptor(state, fd).and_then(sync))
}

/// The id of a pipe by which the loop can wait until the descriptor is ready.
#[op2(fast)]
pub fn op_fs_waitable(state: &mut OpState, fd: i32) -> i32 {
    let host_fd = state.borrow::<OpenFiles>().host_fd(fd).ok_or(FileError::Os(libc::EBADF));
    let id = host_fd.and_then(duplicate).map(|copy| state.borrow_mut::<Pipes>().insert(copy).cast_signed());
    number(state, id)
}

pub fn duplicate(fd: BorrowedFd<'_>) -> Result<OwnedFd> {
    Ok(fd.try_clone_to_owned()?)
}
