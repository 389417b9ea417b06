//! Reads what a call's arguments mean to the thread that made it: its memory, its descriptors and its umask.

use std::cell::{Cell, RefCell};
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use run_code_layers::Copies;
use run_code_policy::{Policy, holds};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use super::lock_spawning;

/// No page is smaller, so a read that stays within such a block is whole or fails.
const BLOCK_BYTES: u64 = 4096;
/// Most paths end within this.
const FIRST_READ_BYTES: u64 = 256;

/// All of a `status` file that we need is within this.
const STATUS_BYTES: usize = 8192;

pub struct Caller<'c> {
    pub thread: i32,
    pub processes: &'c OwnedFd,
    pub policy: &'c Policy,
    copies: &'c RefCell<Copies>,
    /// Each entry of a temp directory that the last path has led through, with what stands for it.
    redirects: RefCell<Vec<(PathBuf, PathBuf)>>,
    /// Whether the last path has been led to the copy of a tool's home.
    is_led_to_copy: Cell<bool>,
    /// The `status` file of the last thread that created something.
    status: &'c mut Option<(i32, File)>,
}

pub fn read_memory(thread: i32, address: u64, buffer: &mut [u8]) -> Result<(), Errno> {
    let ours = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    let theirs = libc::iovec { iov_base: address as *mut _, iov_len: buffer.len() };
    // SAFETY: the call writes only to the buffer, whose length it is told.
    match unsafe { libc::process_vm_readv(thread, &ours, 1, &theirs, 1, 0) } {
        -1 => Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::FAULT)),
        count if count as usize == buffer.len() => Ok(()),
        _ => Err(Errno::FAULT),
    }
}

fn read_status(status: &File) -> String {
    let mut bytes = vec![0; STATUS_BYTES];
    let length = status.read_at(&mut bytes, 0).unwrap_or(0);
    String::from_utf8_lossy(&bytes[..length]).into_owned()
}

fn field<'s>(status: &'s str, name: &str) -> Option<&'s str> {
    status.lines().find_map(|line| line.strip_prefix(name)).map(str::trim)
}

/// Says whether a thread has a signal to take, given its `status` file. One for the whole process is the first thread's.
pub fn has_signal_pending(status: &File) -> bool {
    let status = read_status(status);
    let mask = |name| field(&status, name).and_then(|digits| u64::from_str_radix(digits, 16).ok()).unwrap_or(0);
    let shared = if field(&status, "Tgid:") == field(&status, "Pid:") { mask("ShdPnd:") } else { 0 };
    (mask("SigPnd:") | shared) & !mask("SigBlk:") != 0
}

impl<'c> Caller<'c> {
    pub fn new(
        thread: i32,
        processes: &'c OwnedFd,
        policy: &'c Policy,
        copies: &'c RefCell<Copies>,
        status: &'c mut Option<(i32, File)>,
    ) -> Self {
        Self { thread, processes, policy, copies, redirects: RefCell::default(), is_led_to_copy: false.into(), status }
    }

    /// Gives the path that stands for this one where there are no mounts. In a tool's home, the entry is copied there first.
    pub fn redirect(&self, path: PathBuf, is_last: bool) -> PathBuf {
        let in_copy = self.policy.redirect_to_copy(&path).inspect(|_| self.is_led_to_copy.set(true));
        let path = in_copy.or_else(|| self.redirect_temp(&path, is_last)).unwrap_or(path);
        self.copies.borrow_mut().fill(self.policy, &path, lock_spawning);
        path
    }

    /// Completes a directory in the copy of a tool's home before it is listed, or with `is_whole` before it is moved.
    pub fn fill_directory(&self, path: &Path, is_whole: bool) {
        self.copies.borrow_mut().fill_directory(self.policy, path, is_whole, lock_spawning);
    }

    /// Leads a path in `/tmp` to the private directory. `/tmp` itself is led there only if it `is_last`, since one of the
    /// host's places may lie beneath it.
    fn redirect_temp(&self, path: &Path, is_last: bool) -> Option<PathBuf> {
        let (shown, private) =
            self.policy.redirected_temps().find(|(shown, _)| holds(shown, path) && (is_last || *shown != path))?;
        let (whole, top) = (self.policy.redirect(path)?, path.iter().nth(shown.iter().count()));
        self.redirects
            .borrow_mut()
            .push(top.map_or_else(|| (shown.into(), private.into()), |top| (shown.join(top), private.join(top))));
        Some(whole)
    }

    pub fn forget_redirects(&self) {
        self.redirects.borrow_mut().clear();
        self.is_led_to_copy.set(false);
    }

    pub fn is_redirected(&self) -> bool {
        self.is_led_to_copy.get() || !self.redirects.borrow().is_empty()
    }

    pub fn redirected_entries(&self) -> Vec<(PathBuf, PathBuf)> {
        self.redirects.borrow().clone()
    }

    /// Says whether a thread is the init's, and the caller is not.
    pub fn is_inits(&self, thread: i32) -> bool {
        let is_own = |thread| {
            rustix::fs::statat(self.processes, format!("self/task/{thread}"), rustix::fs::AtFlags::empty()).is_ok()
        };
        is_own(thread) && !is_own(self.thread)
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> Result<(), Errno> {
        let ours = libc::iovec { iov_base: bytes.as_ptr().cast_mut().cast(), iov_len: bytes.len() };
        let theirs = libc::iovec { iov_base: address as *mut _, iov_len: bytes.len() };
        // SAFETY: the call only reads our bytes. It writes where the caller's own call would have.
        let count = unsafe { libc::process_vm_writev(self.thread, &ours, 1, &theirs, 1, 0) };
        if count == bytes.len() as isize { Ok(()) } else { Err(Errno::FAULT) }
    }

    /// Reads a file in its directory of `/proc`.
    pub fn read_own(&self, name: &str) -> io::Result<String> {
        let (name, mut bytes) = (format!("{}/{name}", self.thread), Vec::new());
        File::from(rustix::fs::openat(self.processes, name, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())?)
            .read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    pub fn flags_of(&self, descriptor: i32) -> Result<OFlags, Errno> {
        let about = self.read_own(&format!("fdinfo/{descriptor}")).or(Err(Errno::BADF))?;
        field(&about, "flags:")
            .and_then(|digits| u32::from_str_radix(digits, 8).ok())
            .map(OFlags::from_bits_retain)
            .ok_or(Errno::BADF)
    }

    pub fn is_unix_stream(&self, descriptor: i32) -> bool {
        let mut name = [0; 16];
        let length =
            rustix::fs::getxattr(format!("/proc/{}", self.link_to(descriptor)), "system.sockprotoname", &mut name);
        length.is_ok() && name.starts_with(b"UNIX-STREAM")
    }

    pub fn bytes(&self, address: u64, length: usize) -> Result<Vec<u8>, Errno> {
        let mut bytes = vec![0; length];
        read_memory(self.thread, address, &mut bytes).map(|()| bytes)
    }

    pub fn words<const N: usize>(&self, address: u64) -> Result<[u64; N], Errno> {
        let mut words = [[0; 8]; N];
        read_memory(self.thread, address, words.as_flattened_mut()).map(|()| words.map(u64::from_ne_bytes))
    }

    /// Reads a string of up to a path's length.
    pub fn string(&self, address: u64) -> Result<Vec<u8>, Errno> {
        let mut text = Vec::new();
        while text.len() < libc::PATH_MAX as usize {
            let next = address.checked_add(text.len() as u64).ok_or(Errno::FAULT)?;
            let most = if text.is_empty() { FIRST_READ_BYTES } else { libc::PATH_MAX as u64 - text.len() as u64 };
            let piece = self.bytes(next, (BLOCK_BYTES - next % BLOCK_BYTES).min(most) as usize)?;
            let end = piece.iter().position(|&byte| byte == 0);
            text.extend_from_slice(&piece[..end.unwrap_or(piece.len())]);
            if end.is_some() {
                return Ok(text);
            }
        }
        Err(Errno::NAMETOOLONG)
    }

    /// Gives the link in `/proc` that stands for one of its descriptors, or for its directory.
    pub fn link_to(&self, descriptor: i32) -> String {
        match descriptor {
            libc::AT_FDCWD => format!("{}/cwd", self.thread),
            _ => format!("{}/fd/{descriptor}", self.thread),
        }
    }

    /// Reads a link in `/proc`.
    pub fn read_link(&self, link: &str) -> Result<PathBuf, Errno> {
        match rustix::fs::readlinkat(self.processes, link, Vec::new()) {
            Err(Errno::NOENT) => Err(Errno::BADF),
            target => Ok(OsString::from_vec(target?.into_bytes()).into()),
        }
    }

    pub fn open_status(&self) -> io::Result<File> {
        let (name, flags) = (format!("{}/status", self.thread), OFlags::RDONLY | OFlags::CLOEXEC);
        Ok(rustix::fs::openat(self.processes, name, flags, Mode::empty())?.into())
    }

    /// Gives the start of its command line.
    pub fn command_line(&self) -> io::Result<Vec<u8>> {
        let (name, flags) = (format!("{}/cmdline", self.thread), OFlags::RDONLY | OFlags::CLOEXEC);
        let (file, mut line) =
            (File::from(rustix::fs::openat(self.processes, name, flags, Mode::empty())?), Vec::new());
        file.take(BLOCK_BYTES).read_to_end(&mut line).map(|_| line)
    }

    /// Gives the id of the process that the thread belongs to.
    pub fn process(&self) -> io::Result<i32> {
        Ok(field(&read_status(&self.open_status()?), "Tgid:").and_then(|id| id.parse().ok()).ok_or(Errno::SRCH)?)
    }

    pub fn umask(&mut self) -> io::Result<Mode> {
        // The second line has it, after a name of at most 64 bytes.
        let mut start = [0; 96];
        // The file of a thread that has ended cannot be read, so one with a reused id is not taken for it.
        if !matches!(self.status, Some((thread, status)) if *thread == self.thread && status.read_at(&mut start, 0).is_ok())
        {
            let status = self.open_status()?;
            status.read_at(&mut start, 0)?;
            *self.status = Some((self.thread, status));
        }
        let digits = start.split(|&byte| byte == b'\n').nth(1).and_then(|line| line.strip_prefix(b"Umask:\t"));
        let mask = digits.and_then(|digits| u32::from_str_radix(str::from_utf8(digits).ok()?, 8).ok());
        Ok(Mode::from_raw_mode(mask.ok_or(Errno::IO)?))
    }

    /// Creates something under the caller's umask, which the kernel applies unless the directory has a default ACL.
    /// The init must not be starting a command.
    pub fn with_umask<T>(&mut self, create: impl FnOnce() -> Result<T, Errno>) -> io::Result<T> {
        let theirs = self.umask()?;
        let ours = rustix::process::umask(theirs);
        let created = create();
        if ours != theirs {
            rustix::process::umask(ours);
        }
        Ok(created?)
    }
}
