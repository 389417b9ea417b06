//! Streams over files and over the standard streams. Only a read of a pipe or a terminal is ever not ready.

use std::os::fd::BorrowedFd;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use run_code_files::FileError;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use wasmtime::Result;
use wasmtime::component::Resource;
use wasmtime_wasi::async_trait;
use wasmtime_wasi::p2::bindings::cli::{stderr, stdin, stdout};
use wasmtime_wasi::p2::{
    DynInputStream, DynOutputStream, InputStream, OutputStream, Pollable, StreamError, StreamResult,
};

use super::Guest;
use crate::files::File;
use crate::stdio::would_block;
use crate::{Host, Input, Output};

/// Bounds what one call makes us allocate.
pub const MAX_CHUNK_BYTES: usize = 256 * 1024;

pub enum Reader {
    Standard(Arc<Mutex<Input>>),
    File { file: File, position: u64 },
}

pub enum Writer {
    Standard(Arc<dyn Host>, Output),
    File { file: File, position: u64 },
}

fn lock(input: &Mutex<Input>) -> MutexGuard<'_, Input> {
    input.lock().unwrap_or_else(PoisonError::into_inner)
}

fn failed(error: FileError) -> StreamError {
    StreamError::LastOperationFailed(error.into())
}

impl Reader {
    fn waitable(&self) -> Option<BorrowedFd<'_>> {
        match self {
            Self::Standard(input) => lock(input).descriptor(),
            Self::File { file, .. } => file.descriptor(),
        }
    }
}

#[async_trait]
impl Pollable for Reader {
    async fn ready(&mut self) {
        while would_block(self.waitable()) {
            // A copy, since several streams may wait on one descriptor.
            let Some(Ok(copy)) = self.waitable().map(|source| source.try_clone_to_owned()) else { return };
            // SAFETY: the descriptor is owned, and is never replaced or closed while it is registered.
            let Ok(watched) = (unsafe { AsyncFd::register_with_interest(copy, Interest::READABLE) }) else { return };
            // The read that follows reports any failure.
            let _ = watched.readable().await;
        }
    }
}

impl InputStream for Reader {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        if size == 0 || would_block(self.waitable()) {
            return Ok(Bytes::new());
        }
        let mut buffer = vec![0; size.min(MAX_CHUNK_BYTES)];
        let count = match self {
            Self::Standard(input) => lock(input).read(&mut buffer),
            Self::File { file, position } => {
                file.read(&mut buffer, *position).inspect(|count| *position += *count as u64)
            }
        };
        buffer.truncate(count.map_err(failed)?);
        if buffer.is_empty() { Err(StreamError::Closed) } else { Ok(buffer.into()) }
    }
}

#[async_trait]
impl Pollable for Writer {
    async fn ready(&mut self) {}
}

impl OutputStream for Writer {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        match self {
            Self::Standard(host, output) => host.write(*output, &bytes),
            Self::File { file, position } => {
                let mut rest = &bytes[..];
                while !rest.is_empty() {
                    let count = file.write(rest, *position).map_err(failed)?;
                    rest = rest.get(count..).filter(|_| count > 0).ok_or(StreamError::Closed)?;
                    *position = position.saturating_add(count as u64);
                }
            }
        }
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(MAX_CHUNK_BYTES)
    }
}

impl Guest {
    pub(super) fn add_reader(&mut self, reader: Reader) -> Result<Resource<DynInputStream>> {
        Ok(self.table.push::<DynInputStream>(Box::new(reader))?)
    }

    pub(super) fn add_writer(&mut self, writer: Writer) -> Result<Resource<DynOutputStream>> {
        Ok(self.table.push::<DynOutputStream>(Box::new(writer))?)
    }
}

impl stdin::Host for Guest {
    fn get_stdin(&mut self) -> Result<Resource<DynInputStream>> {
        self.add_reader(Reader::Standard(self.stdin.clone()))
    }
}

impl stdout::Host for Guest {
    fn get_stdout(&mut self) -> Result<Resource<DynOutputStream>> {
        self.add_writer(Writer::Standard(self.host.clone(), Output::Stdout))
    }
}

impl stderr::Host for Guest {
    fn get_stderr(&mut self) -> Result<Resource<DynOutputStream>> {
        self.add_writer(Writer::Standard(self.host.clone(), Output::Stderr))
    }
}
