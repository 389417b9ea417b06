use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, OnceLock};

use run_code_protocol::code::Digest;
use run_code_protocol::wasi::{self, MAX_PROGRAM_BYTES};

/// A program that the caller opened. The run needs no right to its file, and never holds it.
#[derive(Debug)]
pub struct GivenProgram {
    file: File,
    digest: OnceLock<Result<Digest, String>>,
}

impl GivenProgram {
    pub fn new(file: File) -> Arc<Self> {
        let program = Arc::new(Self { file, digest: OnceLock::new() });
        // While the jail starts. If there is no thread to be had, whoever needs the digest takes it.
        let ahead = program.clone();
        let _ = std::thread::Builder::new().spawn(move || ahead.digest());
        program
    }

    /// Ends one byte past the limit.
    fn read_at(&self, buffer: &mut [u8], position: u64) -> io::Result<usize> {
        let room = buffer.len().min((MAX_PROGRAM_BYTES + 1).saturating_sub(position as usize));
        self.file.read_at(&mut buffer[..room], position)
    }

    pub(super) fn digest(&self) -> io::Result<Digest> {
        let take =
            || wasi::digest(|buffer, position| self.read_at(buffer, position)).map_err(|error| error.to_string());
        self.digest.get_or_init(take).clone().map_err(io::Error::other)
    }

    pub(super) fn read(&self) -> io::Result<Vec<u8>> {
        let mut program = Vec::new();
        wasi::each_chunk(
            |buffer, position| self.read_at(buffer, position),
            |chunk| io::Write::write_all(&mut program, chunk),
        )?;
        Ok(program)
    }
}
