//! Descriptors 0, 1 and 2 as the snippet sees them.

use std::os::fd::BorrowedFd;

use run_code_files::{FileError, LocalFiles, Metadata, OpenFile, Owner, Result, Times};
use rustix::io::retry_on_intr;
use rustix::stdio::stdin;

/// Only the input is the worker's own descriptor. The outputs look like pipes, and what is
/// written to them travels on the channel.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Standard {
    Input,
    Output,
    Error,
}

impl OpenFile for Standard {
    fn read(&self, buffer: &mut [u8], position: Option<u64>) -> Result<usize> {
        let input = self.as_fd().ok_or(FileError::Os(libc::EBADF))?;
        crate::engine::note_effect();
        Ok(retry_on_intr(|| match position {
            Some(position) => rustix::io::pread(input, &mut *buffer, position),
            None => rustix::io::read(input, &mut *buffer),
        })?)
    }

    fn write(&self, _: &[u8], _: Option<u64>) -> Result<usize> {
        Err(FileError::Os(libc::EBADF))
    }

    fn stat(&self) -> Result<Metadata> {
        match self.as_fd() {
            Some(input) => LocalFiles::stat_descriptor(input),
            None => Ok(Metadata { mode: libc::S_IFIFO | 0o600, links: 1, block_size: 4096, ..Metadata::default() }),
        }
    }

    fn set_len(&self, _: u64) -> Result<()> {
        Err(FileError::Os(libc::EINVAL))
    }

    // The input may be a file that the policy never judged.
    fn set_mode(&self, _: u32) -> Result<()> {
        Err(FileError::Os(libc::EPERM))
    }

    fn set_owner(&self, _: Owner) -> Result<()> {
        Err(FileError::Os(libc::EPERM))
    }

    fn set_times(&self, _: Times) -> Result<()> {
        Err(FileError::Os(libc::EPERM))
    }

    fn sync_all(&self) -> Result<()> {
        Err(FileError::Os(libc::EINVAL))
    }

    fn sync_data(&self) -> Result<()> {
        self.sync_all()
    }

    fn as_fd(&self) -> Option<BorrowedFd<'_>> {
        (*self == Self::Input).then(stdin)
    }
}
