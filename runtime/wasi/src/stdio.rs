//! A program's standard streams.

use std::os::fd::BorrowedFd;

use bytes::Bytes;
use run_code_files::Result;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    Stdout,
    Stderr,
}

pub enum Input {
    /// What is left of it.
    Bytes(Bytes),
    /// This process's own.
    Inherited,
}

impl Input {
    pub fn of(bytes: Vec<u8>) -> Self {
        Self::Bytes(bytes.into())
    }

    /// What a read may have to wait for.
    pub(crate) fn descriptor(&self) -> Option<BorrowedFd<'static>> {
        matches!(self, Self::Inherited).then(rustix::stdio::stdin)
    }

    pub(crate) fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        match self {
            Self::Bytes(rest) => {
                let taken = rest.split_to(buffer.len().min(rest.len()));
                buffer[..taken.len()].copy_from_slice(&taken);
                Ok(taken.len())
            }
            Self::Inherited => Ok(rustix::io::retry_on_intr(|| {
                // Whoever shares the descriptor may have made it non-blocking.
                poll(&mut [PollFd::from_borrowed_fd(rustix::stdio::stdin(), PollFlags::IN)], None)?;
                rustix::io::read(rustix::stdio::stdin(), &mut *buffer)
            })?),
        }
    }
}

pub(crate) fn would_block(descriptor: Option<BorrowedFd<'_>>) -> bool {
    let look =
        |descriptor| poll(&mut [PollFd::from_borrowed_fd(descriptor, PollFlags::IN)], Some(&Timespec::default()));
    descriptor.map(look) == Some(Ok(0))
}
