//! The snippet's descriptors. They are indexes into a table, so it cannot name the worker's own.

use std::cell::OnceCell;
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::rc::Rc;

use run_code_files::{FileError, Metadata, OpenFile, OpenFlags, Result};
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::retry_on_intr;

use super::standard::Standard;

/// Whether a call may hold up the thread until another process acts. Only a synchronous one may.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Patience {
    Wait,
    GiveUp,
}

impl Patience {
    pub fn of_call(is_sync: bool) -> Self {
        if is_sync { Self::Wait } else { Self::GiveUp }
    }
}

pub struct Descriptor {
    pub file: Box<dyn OpenFile>,
    pub standard: Option<Standard>,
    /// The snippet asked for `O_NONBLOCK`, and so expects `EAGAIN` instead of any waiting.
    non_blocking: bool,
    is_stream: OnceCell<bool>,
}

impl Descriptor {
    pub fn new(file: Box<dyn OpenFile>, flags: OpenFlags) -> Self {
        Self { file, standard: None, non_blocking: flags.is_non_blocking(), is_stream: OnceCell::new() }
    }

    fn standard(stream: Standard) -> Self {
        Self { standard: Some(stream), ..Self::new(Box::new(stream), OpenFlags::READ) }
    }

    pub fn stat(&self) -> Result<Metadata> {
        let metadata = self.file.stat()?;
        self.is_stream.get_or_init(|| metadata.kind().is_stream());
        Ok(metadata)
    }

    /// The descriptor to poll, if reading or writing can wait on another process.
    pub fn stream(&self) -> Option<BorrowedFd<'_>> {
        let fd = self.file.as_fd().filter(|_| !self.non_blocking)?;
        let is_stream = || self.file.stat().is_ok_and(|metadata| metadata.kind().is_stream());
        self.is_stream.get_or_init(is_stream).then_some(fd)
    }

    /// `None` if it gave up.
    pub fn read(&self, buffer: &mut [u8], position: Option<u64>, patience: Patience) -> Result<Option<usize>> {
        match self.stream().filter(|_| position.is_none()) {
            Some(stream) => when_ready(stream, PollFlags::IN, patience, || self.file.read(buffer, None)),
            None => self.file.read(buffer, position).map(Some),
        }
    }

    /// `None` if it gave up.
    pub fn write(&self, bytes: &[u8], position: Option<u64>, patience: Patience) -> Result<Option<usize>> {
        let Some(stream) = self.stream().filter(|_| position.is_none()) else {
            return self.file.write(bytes, position).map(Some);
        };
        let mut written = 0;
        while written < bytes.len() {
            // A pipe that polls as writable takes this much without blocking.
            let piece = &bytes[written..bytes.len().min(written + libc::PIPE_BUF)];
            match when_ready(stream, PollFlags::OUT, patience, || self.file.write(piece, None)) {
                Ok(Some(count)) if count > 0 => written += count,
                outcome if written == 0 => return outcome,
                _ => break,
            }
        }
        Ok(Some(written))
    }
}

/// Polling first works whether or not the stream is non-blocking, which its other holders decide.
fn when_ready(
    stream: BorrowedFd<'_>,
    direction: PollFlags,
    patience: Patience,
    mut transfer: impl FnMut() -> Result<usize>,
) -> Result<Option<usize>> {
    let timeout = (patience == Patience::GiveUp).then(Timespec::default);
    // A stream that is not open in this direction would never be ready; let the call say so.
    let wrong_way = if direction == PollFlags::IN { libc::O_WRONLY } else { libc::O_RDONLY };
    if rustix::fs::fcntl_getfl(stream)?.bits().cast_signed() & libc::O_ACCMODE == wrong_way {
        return transfer().map(Some);
    }
    loop {
        let mut polled = [PollFd::new(&stream, direction)];
        if retry_on_intr(|| rustix::event::poll(&mut polled, timeout.as_ref()))? == 0 {
            return Ok(None);
        }
        match transfer() {
            Err(FileError::Os(libc::EAGAIN)) if patience == Patience::GiveUp => return Ok(None),
            Err(FileError::Os(libc::EAGAIN)) => {}
            outcome => return outcome.map(Some),
        }
    }
}

pub struct OpenFiles {
    slots: Vec<Option<Rc<Descriptor>>>,
}

const STANDARD: [Standard; 3] = [Standard::Input, Standard::Output, Standard::Error];

impl Default for OpenFiles {
    fn default() -> Self {
        Self { slots: STANDARD.map(|stream| Some(Rc::new(Descriptor::standard(stream)))).into() }
    }
}

impl OpenFiles {
    /// The worker's descriptor behind one of the snippet's. `None` if that is not open, is the
    /// run's output, or is a file on another machine.
    pub fn host_fd(&self, fd: i32) -> Option<BorrowedFd<'_>> {
        self.get(fd).ok()?.file.as_fd()
    }

    pub fn remote_path(&self, fd: i32) -> Option<&Path> {
        self.get(fd).ok()?.file.remote_path()
    }

    pub(super) fn get(&self, fd: i32) -> Result<&Rc<Descriptor>> {
        let slot = usize::try_from(fd).ok().and_then(|index| self.slots.get(index));
        slot.and_then(Option::as_ref).ok_or(FileError::Os(libc::EBADF))
    }

    /// Takes the lowest free number, but never a standard one.
    pub(super) fn insert(&mut self, descriptor: Rc<Descriptor>) -> i32 {
        let free = (STANDARD.len()..self.slots.len()).find(|&index| self.slots[index].is_none());
        let index = free.unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() - 1
        });
        self.slots[index] = Some(descriptor);
        index as i32
    }

    pub(super) fn close(&mut self, fd: i32) -> Result<()> {
        let finished = self.get(fd)?.file.finish();
        self.slots[fd as usize] = None;
        finished
    }

    /// The descriptor that `/dev/stdin`, `/dev/fd/3` or the like stands for.
    pub(super) fn named_by(&self, path: &Path) -> Result<Option<Rc<Descriptor>>> {
        let numbered = |name: &[u8]| {
            let digits = name.strip_prefix(b"/dev/fd/").or_else(|| name.strip_prefix(b"/proc/self/fd/"))?;
            str::from_utf8(digits).ok()?.parse().ok()
        };
        let fd = match path.as_os_str().as_bytes() {
            b"/dev/stdin" => Some(0),
            b"/dev/stdout" => Some(1),
            b"/dev/stderr" => Some(2),
            name => numbered(name),
        };
        fd.map(|fd| self.get(fd).cloned().map_err(|_| FileError::Os(libc::ENOENT))).transpose()
    }
}
