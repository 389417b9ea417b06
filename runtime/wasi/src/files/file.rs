use std::os::fd::BorrowedFd;
use std::path::Path;
use std::sync::Arc;

use run_code_files::{FileKind, OpenFile, OpenFlags, Result};
use rustix::io::Errno;

use super::Files;

/// An open file. Whoever uses it keeps the position.
#[derive(Clone)]
pub struct File {
    handle: Arc<dyn OpenFile>,
    path: Arc<Path>,
    pub flags: OpenFlags,
    pub kind: FileKind,
}

impl File {
    pub(super) fn new(handle: Box<dyn OpenFile>, path: &Path, flags: OpenFlags, kind: FileKind) -> Self {
        Self { handle: handle.into(), path: path.into(), flags, kind }
    }

    pub fn handle(&self) -> &dyn OpenFile {
        &*self.handle
    }

    pub fn appends(&self) -> bool {
        self.flags.bits() & libc::O_APPEND != 0
    }

    pub fn is_writable(&self) -> bool {
        self.flags.bits() & libc::O_ACCMODE != libc::O_RDONLY
    }

    /// What a read may have to wait for.
    pub fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.handle.as_fd().filter(|_| self.kind.is_stream())
    }

    pub fn read(&self, buffer: &mut [u8], position: u64) -> Result<usize> {
        self.handle.read(buffer, (!self.kind.is_stream()).then_some(position))
    }

    pub fn write(&self, bytes: &[u8], position: u64) -> Result<usize> {
        self.handle.write(bytes, (!self.kind.is_stream() && !self.appends()).then_some(position))
    }
}

impl Files {
    /// Opens the file anew, since only the system can append without losing what others write meanwhile.
    pub fn with_appending(&self, file: &File, appends: bool) -> Result<File> {
        if appends == file.appends() || file.kind.is_stream() {
            return Ok(file.clone());
        }
        let kept = file.flags.bits() & !(libc::O_APPEND | libc::O_CREAT | libc::O_EXCL | libc::O_TRUNC);
        let flags = OpenFlags::from_bits(kept | if appends { libc::O_APPEND } else { 0 })?;
        let handle = self.with(|tree| tree.open(&file.path, flags, 0))?;
        let (old, new) = (file.handle.stat()?, handle.stat()?);
        if (old.device, old.inode) != (new.device, new.inode) {
            return Err(Errno::NOTSUP.into());
        }
        Ok(File::new(handle, &file.path, flags, file.kind))
    }
}
