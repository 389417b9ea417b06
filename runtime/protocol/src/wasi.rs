//! How a worker comes by the machine code of a WASI program, on a socket for that one program.
//!
//! The worker sends [`Wanted`] and gets an [`CodeReply`]. A builder is sent the program, answers with a
//! `Result<(), String>`, and then sends the code. Both travel as [`Bytes`], of which an empty one is the last.

use std::io;

use serde::{Deserialize, Serialize};

use crate::MB;
use crate::channel::Channel;
use crate::code::{Bytes, Digest};

pub const MAX_PROGRAM_BYTES: usize = 256 * MB;
/// Small enough to stay in a core's cache between being read and being hashed.
pub const CHUNK_BYTES: usize = 128 * 1024;

#[derive(Debug, Serialize, Deserialize)]
pub struct Wanted {
    /// For the lines about progress.
    pub name: String,
    pub origin: Origin,
    /// The code that the cache gave could not be loaded.
    pub afresh: bool,
}

/// Who has the program.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Origin {
    /// The run's request.
    Request,
    /// The file that comes with the message.
    Attached,
    /// The worker, which sends it if asked. It may be in memory, or on another machine.
    Worker(Digest),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum CodeReply {
    /// Comes with the code, as a file that the worker cannot change.
    Code,
    /// Another answer follows the program.
    SendProgram,
    /// Worded to follow the program's name.
    Refused(String),
}

pub fn too_large() -> String {
    format!("is larger than {} MB, the most that a WASI program may be", MAX_PROGRAM_BYTES / MB)
}

/// Gives `visit` one chunk after another of what `read_at` reads, and then an empty one.
pub fn each_chunk<E>(
    read_at: impl Fn(&mut [u8], u64) -> Result<usize, E>,
    mut visit: impl FnMut(&[u8]) -> Result<(), E>,
) -> Result<(), E> {
    let (mut chunk, mut position) = (vec![0; CHUNK_BYTES], 0);
    loop {
        let count = read_at(&mut chunk, position)?;
        visit(&chunk[..count])?;
        if count == 0 {
            return Ok(());
        }
        position += count as u64;
    }
}

pub fn digest<E>(read_at: impl Fn(&mut [u8], u64) -> Result<usize, E>) -> Result<Digest, E> {
    let mut hasher = blake3::Hasher::new();
    each_chunk(read_at, |chunk| {
        hasher.update(chunk);
        Ok(())
    })?;
    Ok(hasher.finalize().into())
}

pub fn send_chunk(channel: &Channel, chunk: &[u8]) -> io::Result<()> {
    channel.send(&Bytes(chunk.to_vec()), &[])
}
