//! Opens a file for writing, and hands the caller the descriptor.

use std::os::fd::OwnedFd;
use std::time::Duration;

use run_code_history::{MAX_IN_PLACE_BYTES, State};
use run_code_policy::Access;
use rustix::fs::{AtFlags, FileType, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

use super::call::At;
use super::caller::Caller;
use super::listener::{Opened, Reply};
use super::locate::{Ending, Located, Place};
use super::reading::{give, reopen};
use super::{Broker, Outcome, lock_spawning};

/// How often a FIFO is tried again while it has no reader.
const RETRY_INTERVAL: Duration = Duration::from_millis(1);

/// Opens an entry without following it, and without waiting for a FIFO's reader or for a lease.
pub fn open_now(place: &Place, flags: OFlags, mode: u32) -> Result<OwnedFd, Errno> {
    let (target, may_wait) =
        (place.target()?, !flags.contains(OFlags::CREATE | OFlags::EXCL) && !flags.contains(OFlags::TMPFILE));
    let ours = OFlags::CLOEXEC | OFlags::NOCTTY | if may_wait { OFlags::NONBLOCK } else { OFlags::empty() };
    let file = rustix::fs::openat2(
        target.parent,
        // The root has no name.
        Some(target.name()).filter(|name| !name.is_empty()).unwrap_or(".".as_ref()),
        flags | ours,
        Mode::from_raw_mode(mode),
        ResolveFlags::NO_SYMLINKS,
    )?;
    if may_wait && !flags.contains(OFlags::NONBLOCK) {
        rustix::fs::fcntl_setfl(&file, flags)?;
    }
    Ok(file)
}

fn would_wait(errno: Errno, flags: OFlags) -> bool {
    matches!(errno, Errno::NXIO | Errno::AGAIN) && !flags.contains(OFlags::NONBLOCK)
}

impl Broker<'_> {
    pub(super) fn open(&mut self, caller: &mut Caller<'_>, id: u64, at: &At, flags: OFlags, mode: u32) -> Outcome {
        let mut place = match caller.file(at) {
            Ok(Located::Place(place)) => place,
            Ok(Located::Nameless(handle, state)) => return self.reopen(caller, &handle, &state, flags),
            Err(Errno::NAMETOOLONG) => return Err(Errno::NAMETOOLONG.into()),
            Err(errno) if caller.is_redirected() => return Err(errno.into()),
            Err(_) => return Ok(Reply::Continue),
        };
        if let Some(terminal) = self.open_terminal(caller, &place, flags) {
            return Ok(give(terminal?, flags));
        }
        let is_first_use = flags.contains(OFlags::CREATE)
            && place.kind() == Some(FileType::RegularFile)
            && self.is_placeholder(&place);
        let flags = if is_first_use { (flags - OFlags::EXCL) | OFlags::TRUNC } else { flags };
        let is_exclusive = flags.contains(OFlags::CREATE | OFlags::EXCL);
        let writes = flags.intersects(OFlags::WRONLY | OFlags::RDWR | OFlags::TRUNC);
        let is_possible = match place.kind() {
            kind if flags.contains(OFlags::TMPFILE) => kind == Some(FileType::Directory),
            _ if place.ending != Ending::Name || flags.contains(OFlags::DIRECTORY) => false,
            None => place.is_vacant() && flags.contains(OFlags::CREATE),
            Some(kind) => writes && !is_exclusive && kind != FileType::Directory && kind != FileType::Symlink,
        };
        // A file that is there already is only read by `O_CREAT` alone, as a lock file is.
        if !writes && place.state.is_some() {
            return if is_exclusive { Err(Errno::EXIST.into()) } else { self.read(caller, id, at, flags) };
        }
        let is_plain = place.ending == Ending::Name && !flags.intersects(OFlags::DIRECTORY);
        if is_plain && let Some(guard) = self.guard(&place.path) {
            return self.stage_open(caller, &place, guard, flags, mode);
        }
        self.judge(Access::Write, &place, is_possible)?;
        let is_ours = matches!(place.kind(), None | Some(FileType::RegularFile | FileType::Fifo | FileType::Directory));
        if is_plain && !is_possible && (place.state.is_none() || is_exclusive) {
            return Err(if place.is_vacant() { Errno::NOENT } else { place.why_occupied() }.into());
        }
        // The kernel would look in the host's `/tmp`, and find another reason.
        if !is_possible && caller.is_redirected() {
            let kind = place.existing().map(|_| place.kind())?;
            return Err(if kind == Some(FileType::Directory) { Errno::ISDIR } else { Errno::LOOP }.into());
        }
        if !is_possible || !is_ours {
            return Ok(Reply::Continue);
        }
        match place.kind() {
            None => self.judge_completion(&place.path).and_then(|()| self.record_change(&place))?,
            Some(FileType::RegularFile) => self.before_writing(&mut place, flags.contains(OFlags::TRUNC))?,
            Some(_) => {}
        }

        let spawning = lock_spawning();
        let opened = match place.kind() {
            None | Some(FileType::Directory) => caller.with_umask(|| Ok(open_now(&place, flags, mode)))?,
            // If it has gone meanwhile, nothing has noted that it is new.
            Some(_) => open_now(&place, flags - OFlags::CREATE, 0),
        };
        let closes_on_exec = flags.contains(OFlags::CLOEXEC);
        let is_executable =
            place.state.as_ref().filter(|state| state.is_file()).map_or(mode, |state| state.mode) & 0o111 != 0;
        match opened {
            Err(errno) if would_wait(errno, flags) => self.open_later(id, place, flags - OFlags::CREATE),
            opened => {
                Ok(Reply::File(Opened { file: opened?, closes_on_exec, is_executable, _spawning: Some(spawning) }))
            }
        }
    }

    /// Saves a file that is about to be written in place.
    pub(super) fn before_writing(&mut self, place: &mut Place, truncates: bool) -> Result<(), Reply> {
        let target = place.target()?;
        // A `/proc` that is mounted elsewhere would let us open the init's own memory.
        if target.state.as_ref().is_some_and(|file| file.size == 0)
            && rustix::fs::fstatfs(target.parent)?.f_type == rustix::fs::PROC_SUPER_MAGIC
        {
            return Err(Errno::ACCESS.into());
        }
        rustix::fs::accessat(target.parent, target.name(), rustix::fs::Access::WRITE_OK, AtFlags::EACCESS)?;
        self.isolate(place)?;
        let target = place.target()?;
        Ok(self.record.save(self.policy, &place.path, |recorder| recorder.before_write(&target, truncates))?)
    }

    /// Waits for a FIFO's reader on a thread of its own, which ends with the caller.
    fn open_later(&self, id: u64, place: Place, flags: OFlags) -> Outcome {
        let listener = self.listener.clone();
        std::thread::Builder::new().spawn(move || {
            while listener.is_waiting(id) {
                match open_now(&place, flags, 0) {
                    Err(errno) if would_wait(errno, flags) => std::thread::sleep(RETRY_INTERVAL),
                    Err(errno) => return listener.reply(id, errno.into()),
                    Ok(file) => return listener.reply(id, give(file, flags)),
                }
            }
        })?;
        Ok(Reply::Later)
    }

    /// Says whether a file that has no name in the jail may be changed: it has none anywhere, or only ours in the store.
    pub(super) fn is_removed(&mut self, file: &State) -> Result<bool, Reply> {
        if file.links == 0 {
            return Ok(true);
        }
        let Some(recorder) = self.record.recorder().filter(|_| file.links == 1) else { return Ok(false) };
        Ok(recorder.before_reopening(file.id).map_err(|error| error.errno())?)
    }

    /// Opens a file again through `/proc/self/fd`, after it was removed.
    fn reopen(&mut self, caller: &Caller<'_>, handle: &OwnedFd, file: &State, flags: OFlags) -> Outcome {
        if !file.is_file() || !self.is_removed(file)? {
            return Ok(Reply::Continue);
        }
        self.judge_nameless(caller, handle)?;
        Ok(give(reopen(caller.processes, handle, flags - OFlags::CREATE)?, flags))
    }

    /// Saves a large file that was opened without being saved, before it is cut short. The descriptor can write it
    /// already, so the call may go on.
    pub(super) fn shorten(&mut self, caller: &Caller<'_>, at: &At, length: u64) -> Outcome {
        if self.record.recorder().is_some_and(|recorder| recorder.has_skipped_any())
            && let Ok(Located::Place(place)) = caller.file(at)
            && let Some(file) = place.state.as_ref().filter(|file| file.size > MAX_IN_PLACE_BYTES && length < file.size)
            && self.record.recorder().is_some_and(|recorder| recorder.is_skipped_and_unchanged(file))
        {
            let target = place.target()?;
            self.record.save(self.policy, &place.path, |recorder| recorder.before_write(&target, true))?;
        }
        Ok(Reply::Continue)
    }
}
