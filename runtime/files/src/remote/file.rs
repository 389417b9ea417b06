//! An open file in the environment. Nothing is held open there: it is a path and a position.

use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use base64::prelude::{BASE64_STANDARD, Engine};

use super::status::{self, FILE_FORMAT};
use super::{RemoteFiles, umask};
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

/// Does to `$a` what `open(2)` would, and then `rest`.
fn opening(flags: OpenFlags, mode: u32, rest: &str) -> String {
    let has = |flag| flags.bits() & flag != 0;
    let mut script = String::new();
    let mut add = |is_needed: bool, line: &str| script.extend(is_needed.then_some([line, "\n"]).into_iter().flatten());
    // Opening one would hold up the shell that serves all of the run's files.
    add(true, r#"[ ! -p "$a" ] || fail 95; new="#);
    add(flags.creates() && has(libc::O_EXCL), r#"if [ -e "$a" ] || [ -L "$a" ]; then fail 17; fi"#);
    add(has(libc::O_NOFOLLOW), r#"[ ! -L "$a" ] || fail 40"#);
    add(!flags.creates(), r#"[ -e "$a" ] || stat -L "$a""#);
    add(has(libc::O_DIRECTORY), r#"[ -d "$a" ] || fail 20"#);
    add(flags.reads(), r#"[ ! -e "$a" ] || [ -r "$a" ] || fail 13"#);
    let mode = mode & 0o7777 & !umask();
    add(flags.creates(), &format!(r#"[ -e "$a" ] || new=1; umask {:o}"#, !(mode | 0o200) & 0o777));
    add(flags.creates() && has(libc::O_EXCL), r#"(set -C; true >"$a") 2>/dev/null || [ ! -e "$a" ] || fail 17"#);
    add(true, rest);
    add(flags.creates() && mode & 0o7311 != 0o200, &format!(r#"[ -z "$new" ] || chmod {mode:05o} "$a""#));
    script
}

fn writing(bytes: &[u8], how: &str) -> String {
    let source = match bytes {
        [] => "true".to_owned(),
        _ => format!("printf %s '{}' | base64 -d", BASE64_STANDARD.encode(bytes)),
    };
    format!(r#"{source} | dd of="$a" bs=65536 status=none {how}"#)
}

/// How `dd` is to write the first bytes after opening.
fn from_the_start(flags: OpenFlags) -> &'static str {
    match (flags.bits() & libc::O_TRUNC != 0, flags.bits() & libc::O_APPEND != 0) {
        (true, _) => "",
        (false, true) => "conv=notrunc oflag=append",
        (false, false) => "conv=notrunc",
    }
}

impl RemoteFile {
    fn new(files: &RemoteFiles, path: &Path, flags: OpenFlags) -> Self {
        Self { files: files.clone(), path: path.to_owned(), flags, position: 0.into(), fetched: None }
    }

    pub fn open(files: &RemoteFiles, path: &Path, flags: OpenFlags, mode: u32) -> Result<Self> {
        let rest = if flags.writes() { writing(&[], from_the_start(flags)) } else { String::new() };
        files.run(&[path], &opening(flags, mode, &rest))?;
        Ok(Self::new(files, path, flags))
    }

    pub fn fetch(files: &RemoteFiles, path: &Path, flags: OpenFlags) -> Result<Self> {
        let rest = format!(r#"stat -L -c {FILE_FORMAT} "$a"; [ -d "$a" ] || head -c {CHUNK_BYTES} "$a""#);
        let mut line = files.run(&[path], &opening(flags, 0, &rest))?;
        let end = line.iter().position(|&byte| byte == b'\n').ok_or(FileError::Os(libc::EIO))?;
        let bytes = line.split_off(end + 1);
        Ok(Self { fetched: Some((status::metadata(&line)?, bytes)), ..Self::new(files, path, flags) })
    }

    pub fn write_whole(files: &RemoteFiles, path: &Path, flags: OpenFlags, mode: u32, contents: &[u8]) -> Result<()> {
        let (first, rest) = contents.split_at(contents.len().min(CHUNK_BYTES));
        files.run(&[path], &opening(flags, mode, &writing(first, from_the_start(flags))))?;
        Self { position: (first.len() as u64).into(), ..Self::new(files, path, flags) }.write_all(rest)
    }

    /// Whoever has opened a file for writing may write it, whatever mode it was made with.
    fn change(&self, script: &str) -> Result<()> {
        let attempt = |first: &str| self.files.act(&[&self.path], &format!("{first}\n{script}"));
        match attempt(r#"[ -e "$a" ] || fail 2"#) {
            Err(FileError::Os(libc::EACCES)) => attempt(r#"chmod u+w "$a"; trap 'chmod u-w "$a"' EXIT"#),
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
                let script = format!(r#"dd if="$a" bs={length} count=1 iflag=skip_bytes skip={at} status=none"#);
                asked = self.files.run(&[&self.path], &script)?;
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
            let is_appended = self.flags.bits() & libc::O_APPEND != 0;
            let place = if is_appended { "append".to_owned() } else { format!("seek_bytes seek={at}") };
            self.change(&writing(chunk, &format!("conv=notrunc oflag={place}")))?;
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
        self.change(&format!(r#"truncate -s {length} "$a""#))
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
        self.files.run(&[&self.path], r#"sync "$a""#).map(drop)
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
