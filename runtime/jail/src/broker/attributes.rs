//! Sets a file's length, mode, owner, times and extended attributes.
//!
//! Landlock does not judge most of these, so no such call is ever let through.

use std::os::fd::{AsRawFd, OwnedFd};

use run_code_history::repositories::Role;
use run_code_policy::Access;
use rustix::fs::{AtFlags, FileType, Gid, Mode, OFlags, Uid};
use rustix::io::Errno;

use super::call::{At, Attribute};
use super::caller::Caller;
use super::landing::Contents;
use super::listener::Reply;
use super::locate::{Located, Place, is_kernels};
use super::{Broker, Outcome};

impl Broker<'_> {
    pub(super) fn set(&mut self, caller: &Caller<'_>, at: &At, attribute: &Attribute) -> Outcome {
        let (handle, kind) = match caller.file(at)? {
            Located::Place(place) if let Some(staged) = self.staging.file_at(&place.path) => {
                (staged.try_clone()?.into(), Some(FileType::RegularFile))
            }
            Located::Place(place) if let Some(reply) = self.set_protected(&place, attribute)? => return Ok(reply),
            Located::Place(mut place) => {
                self.prepare(&mut place, attribute)?;
                (place.handle()?, place.kind())
            }
            Located::Nameless(handle, file) => {
                if !matches!(file.kind(), FileType::Fifo | FileType::Socket if file.size == 0 && is_anonymous(&handle))
                    && !self.is_removed(&file)?
                {
                    return Err(Errno::PERM.into());
                }
                (handle, Some(file.kind()))
            }
        };
        apply(caller, &handle, kind, attribute)?;
        Ok(Reply::Done)
    }

    /// Judges a change of a protected file that alters what it does: of its length, or of whether it can be run.
    fn set_protected(&mut self, place: &Place, attribute: &Attribute) -> Result<Option<Reply>, Reply> {
        let Some(file) = place.state.as_ref().filter(|file| file.is_file()) else { return Ok(None) };
        let Some(guard) = self.guard(&place.path) else { return Ok(None) };
        let (is_executable, has_rule) = (file.mode & 0o111 != 0, self.policy.is_left_to_broker(&place.path));
        let can_run = matches!(guard.role, Role::Hook | Role::Other);
        match *attribute {
            Attribute::Mode(mode) if has_rule && mode == file.mode & 0o7777 => Ok(Some(Reply::Done)),
            Attribute::Mode(mode) if can_run && mode & 0o111 != 0 && !is_executable => {
                let changed = Contents::at(&place.path)?.map(|contents| Contents { mode, ..contents });
                self.propose(&place.path, &guard, Some(&changed.ok_or(Errno::NOENT)?)).map(|()| Some(Reply::Done))
            }
            // A config that cannot be read would hide what it names.
            Attribute::Mode(mode) if guard.role == Role::Config && mode & 0o400 == 0 => {
                Err(self.refuse(&place.path, &guard, None))
            }
            // By this `git init` finds out whether the file system keeps modes.
            Attribute::Mode(mode) if guard.role == Role::Config && has_rule && (mode ^ file.mode) & 0o7777 == 0o100 => {
                self.set_shown_mode(&place.path, mode).map(|()| Some(Reply::Done))
            }
            Attribute::Length(_) => Err(self.refuse(&place.path, &guard, None)),
            // An ACL sets the mode too. After this error `cp -p` falls back on `chmod`, which is judged.
            Attribute::Extended(ref name, Some(_)) if name == b"system.posix_acl_access" => {
                Err(Errno::OPNOTSUPP.into())
            }
            _ => Ok(None),
        }
    }

    /// Judges the change, and saves what it replaces.
    fn prepare(&mut self, place: &mut Place, attribute: &Attribute) -> Result<(), Reply> {
        let exists = place.existing().map(drop);
        let is_own_terminal = self.policy.namespaces && place.path.starts_with("/dev/pts");
        match self.judge(Access::Write, place, exists.is_ok()) {
            Err(Reply::Continue) if is_own_terminal && is_kernels(&place.path) => {}
            Err(Reply::Continue) => {
                return Err(exists
                    .err()
                    .unwrap_or(if self.policy.namespaces { Errno::ROFS } else { Errno::ACCESS })
                    .into());
            }
            judged => judged?,
        }
        let file = exists.and(place.state.clone().ok_or(Errno::NOENT))?;
        match *attribute {
            Attribute::Length(_) if file.is_directory() => Err(Errno::ISDIR.into()),
            Attribute::Length(_) if !file.is_file() => Err(Errno::INVAL.into()),
            Attribute::Length(length) => self.before_writing(place, length < file.size),
            // Package managers set the mode that a file has already, which is no reason to copy it.
            Attribute::Mode(mode) if mode == file.mode & 0o7777 => Ok(()),
            Attribute::Extended(..) if file.is_file() || file.is_directory() => {
                self.isolate(place)?;
                let target = place.target()?;
                Ok(self.record.save(self.policy, &place.path, |recorder| recorder.before_setting_attribute(&target))?)
            }
            _ => self.isolate(place).and_then(|()| self.record_change(place)),
        }
    }
}

/// Says whether a pipe or a socket belongs to no file system, unlike one of the host's that was given as a stream.
fn is_anonymous(handle: &OwnedFd) -> bool {
    const PIPES: u32 = 0x5049_5045;
    const SOCKETS: u32 = 0x534f_434b;
    rustix::fs::fstatfs(handle).is_ok_and(|found| [PIPES, SOCKETS].contains(&(found.f_type as u32)))
}

/// Changes the very file behind `handle`.
fn apply(caller: &Caller<'_>, handle: &OwnedFd, kind: Option<FileType>, attribute: &Attribute) -> Result<(), Errno> {
    // Few calls take a descriptor that only names a file, but all take its link in `/proc`.
    let link = || format!("self/fd/{}", handle.as_raw_fd());

    match attribute {
        Attribute::Length(length) => {
            let _spawning = super::lock_spawning();
            let flags = OFlags::WRONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
            rustix::fs::ftruncate(rustix::fs::openat(caller.processes, link(), flags, Mode::empty())?, *length)
        }
        Attribute::Mode(_) if kind == Some(FileType::Symlink) => Err(Errno::OPNOTSUPP),
        Attribute::Mode(mode) => {
            rustix::fs::chmodat(caller.processes, link(), Mode::from_raw_mode(*mode), AtFlags::empty())
        }
        &Attribute::Owner(user, group) => {
            // To the kernel, all ones is no id: it means "leave as it is".
            let [user, group] = [user, group].map(|id| Some(id).filter(|&id| id != u32::MAX));
            let (user, group) = (user.map(Uid::from_raw), group.map(Gid::from_raw));
            match rustix::fs::chownat(handle, c"", user, group, AtFlags::EMPTY_PATH) {
                // Root's `tar` and `cp -p` count on giving files away, which nobody can in the jail. The owner stays.
                Err(Errno::INVAL | Errno::PERM) if rustix::process::geteuid().is_root() => Ok(()),
                outcome => outcome,
            }
        }
        Attribute::Times(times) => rustix::fs::utimensat(handle, c"", times, AtFlags::EMPTY_PATH),
        Attribute::Extended(..) if !matches!(kind, Some(FileType::RegularFile | FileType::Directory)) => {
            Err(Errno::PERM)
        }
        // Opening the file would need more than the right to write it.
        Attribute::Extended(name, Some((value, flags))) => {
            rustix::fs::setxattr(format!("/proc/{}", link()), &name[..], value, *flags)
        }
        Attribute::Extended(name, None) => rustix::fs::removexattr(format!("/proc/{}", link()), &name[..]),
    }
}
