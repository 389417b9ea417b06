//! A program in a file that the caller or the worker has opened.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::time::{Duration, SystemTime};

use run_code_protocol::code::Digest;
use run_code_protocol::wasi::{self, MAX_PROGRAM_BYTES};

use super::ProgramStore;

/// Timestamps are coarse, so a file that has just changed could change again and keep them.
const SETTLED_AFTER: Duration = Duration::from_secs(2);

/// Ends one byte past the limit.
fn read_at(file: &File, buffer: &mut [u8], position: u64) -> io::Result<usize> {
    let room = buffer.len().min((MAX_PROGRAM_BYTES + 1).saturating_sub(position as usize));
    file.read_at(&mut buffer[..room], position)
}

pub fn read(file: &File) -> io::Result<Vec<u8>> {
    let mut program = Vec::new();
    wasi::each_chunk(|buffer, position| read_at(file, buffer, position), |chunk| program.write_all(chunk))?;
    Ok(program)
}

/// Hashing esbuild takes as long as starting it, so the digest is remembered for as long as the file does not change.
pub fn digest(file: &File, store: &ProgramStore) -> io::Result<Digest> {
    let found = file.metadata()?;
    if !found.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    // A descriptor that cannot read the program is no proof of having it.
    file.read_at(&mut [0], 0)?;
    let identity = format!("{} {} {} {}.{}", found.dev(), found.ino(), found.len(), found.ctime(), found.ctime_nsec());
    if let Some(digest) = store.recall(&identity) {
        return Ok(digest);
    }
    let changed = Duration::new(found.ctime().unsigned_abs(), found.ctime_nsec() as u32);
    let is_settled = SystemTime::UNIX_EPOCH.elapsed().is_ok_and(|now| now > changed + SETTLED_AFTER);
    let digest = wasi::digest(|buffer, position| read_at(file, buffer, position))?;
    if is_settled {
        // A failure only means that the next run hashes it again.
        let _ = store.remember(&identity, &digest);
    }
    Ok(digest)
}
