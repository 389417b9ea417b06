//! An open file in the environment. Nothing is held open there: it is a path and a position.

use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use base64::prelude::{BASE64_STANDARD, Engine};

use super::status::{self, FILE_FORMAT};
use super::{RemoteFiles, script, umask};
use crate::{FileError, FileSystem, LastLink, Metadata, OpenFile, OpenFlags, Owner, Result, Times};

/// The most that one round trip carries.
pub const CHUNK_BYTES: usize = 1 << 20;

pub struct RemoteFile {
    files: RemoteFiles,
    path: PathBuf,
    flags: OpenFlags,
    position: AtomicU64,
    /// The file as it was when it was opened to be read whole, with its first bytes.
    fetched: Option<(Metadata, Vec<u8>)>,
}

/// Calls a function of `file.sh`.
fn call(files: &RemoteFiles, function: &str, path: &Path, words: &[&str]) -> Result<Vec<u8>> {
    script::call(&files.0, include_str!("file.sh"), function, &[path], words)
}

/// Does what `open(2)` would, and then a step of `file.sh`, whose output it gives.
fn open_and(files: &RemoteFiles, path: &Path, flags: OpenFlags, mode: u32, step: &[&str]) -> Result<Vec<u8>> {
    let has = |flag| flags.bits() & flag != 0;
    let letters = [
        (flags.creates(), 'c'),
        (flags.creates() && has(libc::O_EXCL), 'x'),
        (has(libc::O_NOFOLLOW), 'n'),
        (has(libc::O_DIRECTORY), 'd'),
        (flags.reads(), 'r'),
    ];
    let letters = String::from_iter(letters.into_iter().filter_map(|(is_set, letter)| is_set.then_some(letter)));
    let mode = mode & 0o7777 & !umask();
    let mask = format!("{:o}", !(mode | 0o200) & 0o777);
    let final_mode = if mode & 0o7311 == 0o200 { String::new() } else { format!("{mode:05o}") };
    call(files, "open_file", path, &[&[letters.as_str(), &mask, &final_mode], step].concat())
}

/// Opens a file, and writes its first bytes.
fn open_and_write(files: &RemoteFiles, path: &Path, flags: OpenFlags, mode: u32, bytes: &[u8]) -> Result<()> {
    let operands: &[&str] = match (flags.bits() & libc::O_TRUNC != 0, flags.bits() & libc::O_APPEND != 0) {
        (true, _) => &[],
        (false, true) => &["conv=notrunc", "oflag=append"],
        (false, false) => &["conv=notrunc"],
    };
    let encoded = BASE64_STANDARD.encode(bytes);
    open_and(files, path, flags, mode, &[&["write_bytes", encoded.as_str()], operands].concat()).map(drop)
}

impl RemoteFile {
    fn new(files: &RemoteFiles, path: &Path, flags: OpenFlags) -> Self {
        Self { files: files.clone(), path: path.to_owned(), flags, position: 0.into(), fetched: None }
    }

    pub fn open(files: &RemoteFiles, path: &Path, flags: OpenFlags, mode: u32) -> Result<Self> {
        if flags.writes() {
            open_and_write(files, path, flags, mode, &[])?;
        } else {
            open_and(files, path, flags, mode, &[":"])?;
        }
        Ok(Self::new(files, path, flags))
    }

    pub fn fetch(files: &RemoteFiles, path: &Path, flags: OpenFlags) -> Result<Self> {
        let mut line = open_and(files, path, flags, 0, &["read_start", FILE_FORMAT, &CHUNK_BYTES.to_string()])?;
        let end = line.iter().position(|&byte| byte == b'\n').ok_or(FileError::Os(libc::EIO))?;
        let bytes = line.split_off(end + 1);
        Ok(Self { fetched: Some((status::metadata(&line)?, bytes)), ..Self::new(files, path, flags) })
    }

    pub fn write_whole(files: &RemoteFiles, path: &Path, flags: OpenFlags, mode: u32, contents: &[u8]) -> Result<()> {
        let (first, rest) = contents.split_at(contents.len().min(CHUNK_BYTES));
        open_and_write(files, path, flags, mode, first)?;
        Self { position: (first.len() as u64).into(), ..Self::new(files, path, flags) }.write_all(rest)
    }

    /// Runs a step that changes the file. Whoever has opened one for writing may, whatever mode it was made with.
    fn change(&self, step: &[&str]) -> Result<()> {
        let attempt = |function| call(&self.files, function, &self.path, step).map(drop);
        match attempt("change_file") {
            Err(FileError::Os(libc::EACCES)) => attempt("change_read_only_file"),
            done => done,
        }
    }

    fn is_read_only(&self) -> bool {
        self.flags.bits() & libc::O_ACCMODE == libc::O_RDONLY
    }
}

impl OpenFile for RemoteFile {
    fn read(&self, buffer: &mut [u8], position: Option<u64>) -> Result<usize> {
        if !self.flags.reads() {
            return Err(FileError::Os(libc::EBADF));
        }
        let at = position.unwrap_or_else(|| self.position.load(Relaxed));
        let asked;
        let bytes = match &self.fetched {
            Some((metadata, _)) if metadata.is_dir() => return Err(FileError::Os(libc::EISDIR)),
            Some((_, bytes)) if bytes.len() < CHUNK_BYTES || at < bytes.len() as u64 => {
                bytes.get(at as usize..).unwrap_or_default()
            }
            _ if buffer.is_empty() => &[],
            _ => {
                let length = buffer.len().min(4 * CHUNK_BYTES);
                asked = call(&self.files, "read_at", &self.path, &[&at.to_string(), &length.to_string()])?;
                &asked
            }
        };
        let count = bytes.len().min(buffer.len());
        buffer[..count].copy_from_slice(&bytes[..count]);
        self.position.fetch_add(if position.is_none() { count as u64 } else { 0 }, Relaxed);
        Ok(count)
    }

    fn write(&self, bytes: &[u8], position: Option<u64>) -> Result<usize> {
        if self.is_read_only() {
            return Err(FileError::Os(libc::EBADF));
        }
        let mut at = position.unwrap_or_else(|| self.position.load(Relaxed));
        for chunk in bytes.chunks(CHUNK_BYTES) {
            let (encoded, seek) = (BASE64_STANDARD.encode(chunk), format!("seek={at}"));
            let is_appended = self.flags.bits() & libc::O_APPEND != 0;
            let operands: &[&str] = if is_appended { &["oflag=append"] } else { &["oflag=seek_bytes", &seek] };
            self.change(&[&["write_bytes", encoded.as_str(), "conv=notrunc"], operands].concat())?;
            at = at.saturating_add(chunk.len() as u64);
        }
        self.position.fetch_add(if position.is_none() { bytes.len() as u64 } else { 0 }, Relaxed);
        Ok(bytes.len())
    }

    fn stat(&self) -> Result<Metadata> {
        self.fetched.as_ref().map_or_else(|| self.files.stat(&self.path), |(metadata, _)| Ok(metadata.clone()))
    }

    fn set_len(&self, length: u64) -> Result<()> {
        if self.is_read_only() {
            return Err(FileError::Os(libc::EINVAL));
        }
        self.change(&["set_length", &length.to_string()])
    }

    fn set_mode(&self, mode: u32) -> Result<()> {
        self.files.set_mode(&self.path, mode)
    }

    fn set_owner(&self, owner: Owner) -> Result<()> {
        self.files.set_owner(&self.path, owner, LastLink::Follow)
    }

    fn set_times(&self, times: Times) -> Result<()> {
        self.files.set_times(&self.path, times, LastLink::Follow)
    }

    fn sync_all(&self) -> Result<()> {
        self.files.run_tool("sync", &self.path).map(drop)
    }

    fn sync_data(&self) -> Result<()> {
        self.sync_all()
    }

    fn as_fd(&self) -> Option<BorrowedFd<'_>> {
        None
    }

    fn remote_path(&self) -> Option<&Path> {
        Some(&self.path)
    }
}
