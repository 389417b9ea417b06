//! Reading and changing what is known about a file.

use deno_core::{OpState, op2};
use run_code_files::{LastLink, Metadata, Owner, Result, Times, Timestamp};

use super::files;
use super::status::status;
use super::values::{Found, GivenPath, Subject};
use crate::ops::walls::explain_if_unseen;

fn last_link(follow: bool) -> LastLink {
    if follow { LastLink::Follow } else { LastLink::Keep }
}

/// To a call that does not follow links, `/dev/stdin` is only a link.
fn find(state: &OpState, subject: Subject, follow: bool) -> Result<Found> {
    match subject {
        Subject::Path(path) if !follow => Ok(Found::Path(path.absolute(state))),
        subject => subject.find(state),
    }
}

/// Fills memory that the shim reads as a `BigInt64Array` if `big`, and otherwise as a `Float64Array`.
fn store(unsigned: &[u64], signed: &[i64], into: &mut [u8], big: bool) {
    let (slots, _) = into.as_chunks_mut();
    let mut slots = slots.iter_mut();
    for (&field, slot) in unsigned.iter().zip(&mut slots) {
        *slot = if big { field.to_ne_bytes() } else { (field as f64).to_ne_bytes() };
    }
    for (&field, slot) in signed.iter().zip(slots) {
        *slot = if big { field.to_ne_bytes() } else { (field as f64).to_ne_bytes() };
    }
}

/// In the order of the fields of `fs.Stats`, with each time as seconds and then nanoseconds.
fn store_metadata(file: &Metadata, into: &mut [u8], big: bool) {
    let numbers = [
        file.device,
        file.mode.into(),
        file.links,
        file.user.into(),
        file.group.into(),
        file.represented_device,
        file.block_size,
        file.inode,
        file.size,
        file.blocks,
    ];
    let times = [file.accessed, file.modified, file.changed, file.created];
    store(&numbers, times.map(|time| [time.seconds, time.nanoseconds.into()]).as_flattened(), into, big);
}

#[op2]
pub fn op_fs_stat(
    state: &OpState,
    #[scoped] subject: Subject,
    follow: bool,
    big: bool,
    #[buffer] into: &mut [u8],
) -> i32 {
    let metadata = find(state, subject, follow).and_then(|found| match found {
        Found::Open(descriptor) => descriptor.stat(),
        Found::Path(path) if follow => explain_if_unseen(state, &path, files(state).stat(&path)),
        Found::Path(path) => explain_if_unseen(state, &path, files(state).lstat(&path)),
    });
    status(state, metadata.map(|file| store_metadata(&file, into, big)))
}

#[op2]
pub fn op_fs_statfs(state: &OpState, #[scoped] path: GivenPath, big: bool, #[buffer] into: &mut [u8]) -> i32 {
    let stored = files(state).volume_usage(&path.absolute(state)).map(|usage| {
        let fields = [
            usage.kind,
            usage.block_size,
            usage.fragment_size,
            usage.blocks,
            usage.free_blocks,
            usage.available_blocks,
            usage.files,
            usage.free_files,
        ];
        store(&fields, &[], into, big);
    });
    status(state, stored)
}

#[op2]
pub fn op_fs_access(state: &OpState, #[scoped] path: Subject, mode: u32) -> i32 {
    let allowed = path.find(state).and_then(|found| match found {
        Found::Open(_) => Ok(()),
        Found::Path(path) if mode == 0 => explain_if_unseen(state, &path, files(state).access(&path, mode)),
        Found::Path(path) => files(state).access(&path, mode),
    });
    status(state, allowed)
}

#[op2]
pub fn op_fs_chmod(state: &OpState, #[scoped] subject: Subject, mode: u32) -> i32 {
    let changed = subject.find(state).and_then(|found| match found {
        Found::Open(descriptor) => descriptor.file.set_mode(mode),
        Found::Path(path) => files(state).set_mode(&path, mode),
    });
    status(state, changed)
}

/// An id of -1 is left as it is.
#[op2]
pub fn op_fs_chown(state: &OpState, #[scoped] subject: Subject, user: f64, group: f64, follow: bool) -> i32 {
    let id = |number: f64| u32::try_from(number as i64).ok();
    let owner = Owner { user: id(user), group: id(group) };
    let changed = find(state, subject, follow).and_then(|found| match found {
        Found::Open(descriptor) => descriptor.file.set_owner(owner),
        Found::Path(path) => files(state).set_owner(&path, owner, last_link(follow)),
    });
    status(state, changed)
}

/// The times are in seconds.
#[op2]
pub fn op_fs_utimes(state: &OpState, #[scoped] subject: Subject, accessed: f64, modified: f64, follow: bool) -> i32 {
    let times = Times { accessed: timestamp(accessed), modified: timestamp(modified) };
    let changed = find(state, subject, follow).and_then(|found| match found {
        Found::Open(descriptor) => descriptor.file.set_times(times),
        Found::Path(path) => files(state).set_times(&path, times, last_link(follow)),
    });
    status(state, changed)
}

/// To the microsecond, which is about all that a double holds of a time in this century.
fn timestamp(seconds: f64) -> Timestamp {
    let microseconds = (seconds * 1e6).round() as i64;
    Timestamp {
        seconds: microseconds.div_euclid(1_000_000),
        nanoseconds: microseconds.rem_euclid(1_000_000) as u32 * 1000,
    }
}
