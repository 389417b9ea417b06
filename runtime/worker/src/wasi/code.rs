//! Gets a program's machine code from the supervisor; and is the builder that compiles it.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use run_code_files::{FileError, FileSystem, OpenFile, OpenFlags};
use run_code_protocol::channel::Channel;
use run_code_protocol::code::Bytes;
use run_code_protocol::wasi::{self, CHUNK_BYTES, CodeReply, MAX_PROGRAM_BYTES, Origin, Wanted};
use run_code_protocol::worker::FromWorker;
use run_code_wasi::Program;

use super::Ending;
use crate::link::Link;

/// The supervisor serves a run one program at a time.
static TURN: Mutex<()> = Mutex::new(());

pub enum Source {
    Path(PathBuf),
    Bytes(Vec<u8>),
    /// The supervisor has it, from the run's request.
    Given,
}

enum Contents {
    File(Box<dyn OpenFile>),
    Bytes(Vec<u8>),
}

impl Contents {
    fn open(files: &dyn FileSystem, source: Source) -> Result<Option<Self>, Ending> {
        let (size, contents) = match source {
            Source::Given => return Ok(None),
            Source::Bytes(bytes) => (bytes.len() as u64, Self::Bytes(bytes)),
            Source::Path(path) => {
                // Opening a FIFO would wait for a writer.
                let file = files.open(&path, OpenFlags::READ.non_blocking(), 0)?;
                match file.stat()? {
                    // In few round trips, and once for both the digest and the builder.
                    found
                        if found.is_file()
                            && file.remote_path().is_some()
                            && found.size <= MAX_PROGRAM_BYTES as u64 =>
                    {
                        (found.size, Self::Bytes(files.read(&path)?))
                    }
                    found if found.is_file() => (found.size, Self::File(file)),
                    found if found.is_dir() => return Err(FileError::Os(libc::EISDIR).into()),
                    _ => return Err(Ending::Failed("is not a regular file".into())),
                }
            }
        };
        if size > MAX_PROGRAM_BYTES as u64 { Err(Ending::Failed(wasi::too_large())) } else { Ok(Some(contents)) }
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        match self {
            Self::File(file) => file.as_fd(),
            Self::Bytes(_) => None,
        }
    }

    fn read_at(&self, buffer: &mut [u8], position: u64) -> Result<usize, Ending> {
        match self {
            Self::File(file) => Ok(file.read(buffer, Some(position))?),
            Self::Bytes(bytes) => Ok(io::Read::read(&mut bytes.get(position as usize..).unwrap_or_default(), buffer)?),
        }
    }
}

pub fn obtain(link: &Link, files: &dyn FileSystem, source: Source, name: &str) -> Result<Program, Ending> {
    let contents = Contents::open(files, source)?;
    let origin = match &contents {
        None => Origin::Request,
        Some(contents) if contents.descriptor().is_some() => Origin::Attached,
        Some(contents) => Origin::Worker(wasi::digest(|buffer, position| contents.read_at(buffer, position))?),
    };
    // A home directory may be shared with a machine that has another processor.
    for afresh in [false, true] {
        let code = ask(link, &Wanted { name: name.to_owned(), origin, afresh }, contents.as_ref())?;
        // SAFETY: the supervisor lends only what a builder made, in a file that no run can change.
        if let Some(program) = unsafe { Program::load(&code) } {
            return Ok(program);
        }
    }
    Err(Ending::Failed("was compiled, but its code cannot be loaded on this machine".into()))
}

fn ask(link: &Link, wanted: &Wanted, contents: Option<&Contents>) -> Result<File, Ending> {
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let (ours, theirs) = UnixStream::pair()?;
    let mut supervisor = Channel::new(ours);
    supervisor.send(wanted, contents.and_then(Contents::descriptor).as_slice())?;
    link.send(&FromWorker::Program, &[theirs.as_fd()]);
    drop(theirs);
    loop {
        match (supervisor.receive()?, contents) {
            ((CodeReply::Code, mut code), _) => return Ok(code.pop().ok_or(FileError::Os(libc::EMFILE))?.into()),
            ((CodeReply::Refused(reason), _), _) => return Err(Ending::Failed(reason)),
            ((CodeReply::SendProgram, _), Some(contents)) => wasi::each_chunk(
                |buffer, position| contents.read_at(buffer, position),
                |chunk| Ok(wasi::send_chunk(&supervisor, chunk)?),
            )?,
            ((CodeReply::SendProgram, _), None) => return Err(io::Error::from(io::ErrorKind::InvalidData).into()),
        }
    }
}

/// The builder's whole job. None of the program is run.
pub fn build(socket: OwnedFd) -> io::Result<()> {
    let mut supervisor = Channel::new(socket);
    let mut program = Vec::new();
    while let (Bytes(chunk), _) = supervisor.receive()?
        && !chunk.is_empty()
    {
        program.extend(chunk);
    }
    let code = run_code_wasi::compile(&program);
    supervisor.send(&code.as_ref().map(drop), &[])?;
    let Ok(code) = code else { return Ok(()) };
    code.chunks(CHUNK_BYTES).chain([&[][..]]).try_for_each(|chunk| wasi::send_chunk(&supervisor, chunk))
}
