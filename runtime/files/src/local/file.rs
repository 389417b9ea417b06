use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use run_code_policy::Access;
use rustix::io::retry_on_intr;

use super::gate::{Checked, Gate};
use super::sys;
use crate::{Metadata, OpenFile, Owner, Result, Times};

pub(super) struct LocalFile {
    handle: OwnedFd,
    /// Where it was when it was opened.
    real: PathBuf,
    /// Whether it is open for writing, and has not been finished.
    may_be_staged: AtomicBool,
    gate: Arc<Gate>,
}

impl LocalFile {
    pub fn new(checked: Checked<'_>, writes: bool, gate: Arc<Gate>) -> Self {
        let (handle, real) = checked.into_parts();
        Self { handle, real, may_be_staged: writes.into(), gate }
    }

    /// The kernel lets a descriptor that can only read change the file's attributes.
    fn change_attributes(&self, change: impl FnOnce() -> rustix::io::Result<()>) -> Result<()> {
        self.gate.require(&[Access::Write], &self.real)?;
        self.gate.changed(Access::Write, &self.real, change())?;
        self.gate.written(&self.real);
        Ok(())
    }
}

impl Drop for LocalFile {
    fn drop(&mut self) {
        // The broker tells the supervisor of a refusal too.
        let _ = self.finish();
    }
}

impl OpenFile for LocalFile {
    fn finish(&self) -> Result<()> {
        let is_due = self.may_be_staged.swap(false, Ordering::Relaxed);
        if is_due { self.gate.settle(Some(self.handle.as_fd()), &self.real) } else { Ok(()) }
    }

    fn read(&self, buffer: &mut [u8], position: Option<u64>) -> Result<usize> {
        Ok(retry_on_intr(|| match position {
            Some(position) => rustix::io::pread(&self.handle, &mut *buffer, position),
            None => rustix::io::read(&self.handle, &mut *buffer),
        })?)
    }

    fn write(&self, bytes: &[u8], position: Option<u64>) -> Result<usize> {
        Ok(retry_on_intr(|| match position {
            Some(position) => rustix::io::pwrite(&self.handle, bytes, position),
            None => rustix::io::write(&self.handle, bytes),
        })?)
    }

    fn stat(&self) -> Result<Metadata> {
        sys::metadata(self.handle.as_fd())
    }

    fn set_len(&self, length: u64) -> Result<()> {
        Ok(rustix::fs::ftruncate(&self.handle, length)?)
    }

    fn set_mode(&self, mode: u32) -> Result<()> {
        self.change_attributes(|| rustix::fs::fchmod(&self.handle, sys::permissions(mode)))
    }

    fn set_owner(&self, owner: Owner) -> Result<()> {
        let (user, group) = sys::ids(owner);
        self.change_attributes(|| rustix::fs::fchown(&self.handle, user, group))
    }

    fn set_times(&self, times: Times) -> Result<()> {
        self.change_attributes(|| rustix::fs::futimens(&self.handle, &sys::timestamps(times)))
    }

    fn sync_all(&self) -> Result<()> {
        Ok(rustix::fs::fsync(&self.handle)?)
    }

    fn sync_data(&self) -> Result<()> {
        Ok(rustix::fs::fdatasync(&self.handle)?)
    }

    fn as_fd(&self) -> Option<BorrowedFd<'_>> {
        Some(self.handle.as_fd())
    }
}
