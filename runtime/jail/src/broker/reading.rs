//! Answers a call that opens a file only to read it. Most are left to the kernel.

use std::ffi::OsStr;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use run_code_policy::Access;
use rustix::fs::{FileType, Mode, OFlags};
use rustix::io::Errno;

use super::call::At;
use super::caller::Caller;
use super::listener::{Opened, Reply};
use super::locate::{Located, Place};
use super::open::open_now;
use super::sockets::take_descriptor;
use super::{Broker, Outcome};
use crate::process_tree::is_descendant;

/// Gives the process that a path in `/proc` is about.
pub fn process_of(path: &Path) -> Option<i32> {
    path.strip_prefix("/proc").ok()?.iter().next()?.to_str()?.parse().ok()
}

pub fn give(file: OwnedFd, flags: OFlags) -> Reply {
    Reply::File(Opened { file, closes_on_exec: flags.contains(OFlags::CLOEXEC), is_executable: false, _spawning: None })
}

/// Opens the very file behind a handle.
pub fn reopen(processes: impl AsFd, handle: &OwnedFd, flags: OFlags) -> Result<OwnedFd, Errno> {
    let flags = (flags - OFlags::NOFOLLOW) | OFlags::CLOEXEC | OFlags::NOCTTY;
    rustix::fs::openat(processes, format!("self/fd/{}", handle.as_raw_fd()), flags, Mode::empty())
}

impl Broker<'_> {
    pub(super) fn read(&mut self, caller: &Caller<'_>, id: u64, at: &At, flags: OFlags) -> Outcome {
        let is_ours = || self.plan.guards_reads || caller.is_redirected();
        let place = match caller.file(at) {
            Ok(Located::Place(place)) => place,
            Ok(Located::Nameless(handle, _)) if is_ours() && !flags.contains(OFlags::PATH) => {
                self.judge_nameless(caller, &handle)?;
                return self.read_when_ready(caller, id, handle, flags);
            }
            Err(errno) if is_ours() => return Err(errno.into()),
            _ => return Ok(Reply::Continue),
        };
        if place.kind() == Some(FileType::Directory) {
            caller.fill_directory(&place.path, false);
        }
        let flags = match place.kind() {
            _ if !flags.contains(OFlags::PATH) => flags,
            _ if !caller.is_redirected() => return Ok(Reply::Continue),
            // The kernel cannot hand over a descriptor that only names a file. One that can read it does as much, and so
            // is judged as a read: a symlink in `/tmp` can lead anywhere.
            None | Some(FileType::RegularFile | FileType::Directory) => {
                flags & (OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC)
            }
            Some(_) => return self.bridge(caller).map(|()| Reply::Continue),
        };
        if let Some(copy) = self.open_copy(&place.path) {
            return Ok(give(copy?.into(), flags));
        }
        if self.policy.namespaces && !self.plan.guards_reads {
            return Ok(Reply::Continue);
        }
        let is_way_down = self.judge_reading(&place)?;
        if !is_ours() && !is_way_down {
            return Ok(Reply::Continue);
        }
        let flags = place.existing().map(|_| flags - OFlags::CREATE)?;
        match place.kind() {
            Some(FileType::Fifo) => self.read_when_ready(caller, id, place.handle()?, flags),
            // Ours would be the init's, which has none.
            Some(FileType::CharacterDevice) if place.path == Path::new("/dev/tty") => {
                let process = caller.process()?;
                let streams = (0..3).filter_map(|number| take_descriptor(process, number).ok());
                Ok(give(streams.into_iter().find(|stream| rustix::termios::isatty(stream)).ok_or(Errno::NXIO)?, flags))
            }
            _ => Ok(give(open_now(&place, flags, 0)?, flags)),
        }
    }

    /// Refuses what mounts would have hidden. It says whether this is a hidden directory above a place that is shown.
    /// Bun and others have to open each of those, and Landlock cannot grant one without all that is beneath it.
    fn judge_reading(&self, place: &Place) -> Result<bool, Errno> {
        // The init holds the history, and others' command lines may hold secrets.
        if let Some(process) = process_of(&place.path) {
            return if is_descendant(process) { Ok(false) } else { Err(Errno::NOENT) };
        }
        if place.path.starts_with("/proc") || self.policy.allows(Access::Read, &place.path) {
            return Ok(false);
        }
        match place.kind() {
            Some(FileType::Directory) if self.policy.allows(Access::Inspect, &place.path) => Ok(true),
            None if self.policy.may_tell_absence(&place.path) => Err(Errno::NOENT),
            _ => Err(Errno::ACCESS),
        }
    }

    /// Judges a file by the name that it has had. A command can hold on to a hidden file, without reading it, until the
    /// user's editor replaces that.
    pub(super) fn judge_nameless(&self, caller: &Caller<'_>, handle: &OwnedFd) -> Result<(), Errno> {
        let name = caller.read_link(&format!("self/fd/{}", handle.as_raw_fd()))?;
        let name = name.as_os_str().as_bytes();
        let path = Path::new(OsStr::from_bytes(name.strip_suffix(b" (deleted)").unwrap_or(name)));
        let is_concealed = !self.policy.allows(Access::Read, path)
            || self.policy.copy_shown_at(path).is_some()
            || self.policy.redirect(path).is_some();
        if is_concealed && path.is_absolute() && !name.starts_with(b"/memfd:") && !path.starts_with("/proc") {
            Err(Errno::ACCESS)
        } else {
            Ok(())
        }
    }

    /// Opens on a thread of its own, since a FIFO makes its reader wait for a writer.
    fn read_when_ready(&self, caller: &Caller<'_>, id: u64, handle: OwnedFd, flags: OFlags) -> Outcome {
        let (listener, processes) = (self.listener.clone(), caller.processes.try_clone()?);
        std::thread::Builder::new().spawn(move || {
            listener.reply(id, reopen(processes, &handle, flags).map_or_else(Reply::Error, |file| give(file, flags)));
        })?;
        Ok(Reply::Later)
    }
}
