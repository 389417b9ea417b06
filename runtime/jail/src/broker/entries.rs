//! Makes, links, moves and removes the entries of directories.

use std::ffi::OsStr;
use std::fs::{File, Permissions};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use run_code_history::repositories::is_named;
use run_code_policy::{Access, Reason};
use rustix::fs::{AtFlags, FileType, Mode, OFlags, RenameFlags, Timespec, Timestamps};
use rustix::io::Errno;

use super::arrivals::Arrival;
use super::call::{At, New};
use super::caller::Caller;
use super::landing::Contents;
use super::listener::Reply;
use super::locate::{Ending, Located, Place};
use super::open::open_now;
use super::{Broker, Outcome, lock_spawning};

impl Broker<'_> {
    /// Notes an entry that is about to appear, or to change in something other than its contents.
    pub(super) fn record_change(&mut self, place: &Place) -> Result<(), Reply> {
        let target = place.target()?;
        Ok(self.record.save(self.policy, &place.path, |recorder| recorder.before_change(&target))?)
    }

    /// Says whether an entry was made only so that it could be granted. Creating it must then succeed, once.
    pub(super) fn is_placeholder(&self, place: &Place) -> bool {
        place.state.as_ref().is_some_and(|state| state.modified == 0 && (state.is_directory() || state.size == 0))
            && self
                .policy
                .rule_at(&place.path)
                .is_some_and(|rule| rule.path == place.path && rule.reason == Reason::Granted)
    }

    pub(super) fn make(&mut self, caller: &mut Caller<'_>, at: &At, new: New) -> Outcome {
        let place = caller.entry(at)?;
        if let New::Directory(mode) = new
            && self.policy.is_left_to_broker(&place.path)
            && let Some(guard) = self.guard(&place.path)
        {
            return self.stage_directory(caller, &place, &guard, mode);
        }
        // A symlink changes what the paths beneath it lead to.
        let access = if matches!(new, New::Symlink(_)) { Access::Remove } else { Access::Write };
        self.judge_entry(access, &place, place.is_vacant(), matches!(new, New::Directory(_)))?;
        if matches!(new, New::Directory(_)) && place.kind() == Some(FileType::Directory) && self.is_placeholder(&place)
        {
            self.record_change(&place)?;
            let (target, now) = (place.target()?, Timespec { tv_sec: 0, tv_nsec: rustix::fs::UTIME_NOW });
            let times = Timestamps { last_access: now, last_modification: now };
            rustix::fs::utimensat(target.parent, target.name(), &times, AtFlags::SYMLINK_NOFOLLOW)?;
            return Ok(Reply::Done);
        }
        if !place.is_vacant() {
            return Err(match place.why_occupied() {
                Errno::EXIST if matches!(new, New::Socket) => Errno::ADDRINUSE,
                errno => errno,
            }
            .into());
        }
        self.judge_arrival(
            &place.path,
            match &new {
                New::Directory(_) => Arrival::Directory,
                New::Symlink(target) => Arrival::Symlink(Path::new(OsStr::from_bytes(target))),
                New::Node(_) | New::Socket => Arrival::File,
            },
        )?;
        if is_named(&place.path, ".git") {
            self.repositories.forget();
        }

        self.record_change(&place)?;
        let (parent, name, _spawning) = (place.target()?.parent, place.spelled(), lock_spawning());
        match new {
            New::Directory(mode) => {
                caller.with_umask(|| rustix::fs::mkdirat(parent, &name, Mode::from_raw_mode(mode)))?
            }
            New::Node(mode) => {
                let kind = if mode & libc::S_IFMT == 0 { FileType::RegularFile } else { FileType::from_raw_mode(mode) };
                // Device 0 is an overlay's whiteout, which needs no privilege. Any other fails as the caller's would.
                caller.with_umask(|| rustix::fs::mknodat(parent, &name, kind, Mode::from_raw_mode(mode), 1))?;
            }
            New::Symlink(target) => rustix::fs::symlinkat(OsStr::from_bytes(&target), parent, &name)?,
            // `unix.rs` goes on. If it leaves the call to the kernel, a lost race gains a socket that the history lacks.
            New::Socket => return Ok(Reply::Continue),
        }
        Ok(Reply::Done)
    }

    /// Refuses to give a file a name on the other side of the history's edge, through which it could be written unseen.
    /// With mounts, the two sides are different file systems anyway.
    fn check_same_side(&self, from: &Place, to: &Place) -> Result<(), Errno> {
        if self.policy.is_recorded(&from.path) == self.policy.is_recorded(&to.path) { Ok(()) } else { Err(Errno::XDEV) }
    }

    pub(super) fn link(&mut self, caller: &Caller<'_>, from: &At, to: &At) -> Outcome {
        let (from, to) = (caller.file(from)?, caller.entry(to)?);
        self.judge(Access::Remove, &to, to.is_vacant())?;
        if let Located::Place(from) = &from {
            from.existing()?;
        }
        if !to.is_vacant() {
            return Err(to.why_occupied().into());
        }
        let (parent, name) = (to.target()?.parent, to.spelled());
        match from {
            Located::Place(from) => {
                let source = from.existing()?;
                // The new name would let the run write it. Programs take this error as a reason to copy.
                if !self.policy.allows(Access::Write, &from.path) || self.guard(&from.path).is_some() {
                    return Err(Errno::XDEV.into());
                }
                self.judge_new_name(&from, &to)?;
                let linked = self.check_same_side(&from, &to).map_err(Reply::from).and_then(|()| {
                    self.record_change(&from)?;
                    self.record_change(&to)?;
                    Ok(rustix::fs::linkat(source.parent, source.name(), parent, name, AtFlags::empty())?)
                });
                match linked {
                    Err(Reply::Error(Errno::XDEV)) => return self.copy_for_link(&from, &to),
                    linked => linked?,
                }
                for (file, place) in from.state.iter().flat_map(|file| [(file, &from), (file, &to)]) {
                    self.hard_links.add(file, &place.path);
                }
            }
            // A file that was made with `O_TMPFILE` gets its first name.
            Located::Nameless(handle, file) if file.links == 0 => {
                self.judge_arrival(&to.path, Arrival::File)?;
                self.record_change(&to)?;
                let link = format!("self/fd/{}", handle.as_raw_fd());
                rustix::fs::linkat(caller.processes, link, parent, name, AtFlags::SYMLINK_FOLLOW)?;
            }
            Located::Nameless(..) => return Err(Errno::NOENT.into()),
        }
        Ok(Reply::Done)
    }

    /// Makes a copy in place of a hard link into or out of a tool's home. Were that refused, pnpm would move its store into
    /// the project, where the user's own pnpm does not expect it.
    fn copy_for_link(&mut self, from: &Place, to: &Place) -> Outcome {
        let is_tools = [from, to].iter().any(|place| self.policy.is_in_tool_home(&place.path));
        let file = from.state.as_ref().filter(|file| file.is_file() && is_tools).ok_or(Errno::XDEV)?;
        let (mut source, target) = (File::from(open_now(from, OFlags::RDONLY, 0)?), to.target()?);
        self.record_change(to)?;
        let _spawning = lock_spawning();
        let mut copy = File::from(open_now(to, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL, 0o600)?);
        let copied = std::io::copy(&mut source, &mut copy)
            .and_then(|_| copy.set_permissions(Permissions::from_mode(file.mode & 0o777)))
            .and_then(|()| copy.set_modified(source.metadata()?.modified()?));
        copied.inspect_err(|_| _ = rustix::fs::unlinkat(target.parent, target.name(), AtFlags::empty()))?;
        Ok(Reply::Done)
    }

    /// Notes the other names of a file that is about to lose one, so that an undo can link it to them again.
    fn before_unlinking(&mut self, place: &Place) -> Result<(), Reply> {
        let Some(file) = place.state.as_ref().filter(|file| file.is_file() && file.links > 1) else { return Ok(()) };
        self.record_change(place)?;
        // What can be rebuilt is saved as a link, which keeps the tie by itself.
        let is_copied = |recorder: &mut run_code_history::Recorder| {
            recorder.is_unsaved(file.id) && !recorder.is_rebuildable(&place.path)
        };
        if self.record.recorder().is_some_and(is_copied) {
            self.note_other_names(place, file)?;
        }
        Ok(())
    }

    fn note_still_there(&mut self, place: &Place) {
        if let Some((recorder, file)) = self.record.recorder().zip(place.state.as_ref().filter(|file| file.links == 1))
        {
            recorder.after_failed_removal(file.id);
        }
    }

    pub(super) fn remove(&mut self, caller: &Caller<'_>, at: &At, flags: AtFlags) -> Outcome {
        let place = caller.entry(at)?;
        if flags.is_empty()
            && self.policy.is_left_to_broker(&place.path)
            && let Some(guard) = self.guard(&place.path)
        {
            return self.stage_removal(caller, &place, guard);
        }
        // Nothing is planted by removing a repository's files, which is how a nested one is removed whole.
        if flags.is_empty() && self.unstage(&place.path) && place.state.is_none() {
            return Ok(Reply::Done);
        }
        let is_possible = place.kind().is_some_and(|kind| kind.is_dir() == flags.contains(AtFlags::REMOVEDIR));
        // Git tries to remove each directory above what it has removed, and means nothing by it.
        let has_entries = || place.path.read_dir().is_ok_and(|mut entries| entries.next().is_some());
        if is_possible
            && flags.contains(AtFlags::REMOVEDIR)
            && !self.policy.allows(Access::Remove, &place.path)
            && self.policy.allows(Access::Write, &place.path)
            && has_entries()
        {
            return Err(Errno::NOTEMPTY.into());
        }
        self.judge(Access::Remove, &place, is_possible)?;
        let target = place.target()?;
        if is_possible {
            self.before_unlinking(&place)?;
            self.record.save(self.policy, &place.path, |recorder| recorder.before_remove(&target))?;
        } else {
            // The kernel looks at the directory's mode before the entry's kind, unless a slash has said what that is.
            if place.state.is_some() && (place.ending == Ending::Name || flags.contains(AtFlags::REMOVEDIR)) {
                rustix::fs::accessat(target.parent, ".", rustix::fs::Access::WRITE_OK, AtFlags::EACCESS)?;
            }
            return Err(match place.kind() {
                None => Errno::NOENT,
                Some(FileType::Directory) => Errno::ISDIR,
                Some(_) => Errno::NOTDIR,
            }
            .into());
        }
        rustix::fs::unlinkat(target.parent, place.spelled(), flags).inspect_err(|_| self.note_still_there(&place))?;
        if place.path.parent().is_some_and(|parent| is_named(parent, ".git")) {
            self.repositories.forget();
        }
        Ok(Reply::Done)
    }

    /// Judges the new name that a rename or a hard link gives to an entry.
    fn judge_new_name(&mut self, from: &Place, to: &Place) -> Result<(), Reply> {
        let arrival = match &from.state {
            Some(state) if state.is_directory() => Arrival::Moved(&from.path),
            Some(state) if state.kind() == FileType::Symlink => {
                Arrival::Symlink(Path::new(OsStr::from_bytes(&state.target)))
            }
            _ => Arrival::File,
        };
        self.judge_arrival(&to.path, arrival)
    }

    /// Renames a staged file, or a file to a protected name. Only its bytes go there, since the run may still have it open.
    fn rename_by_contents(&mut self, from: &Place, to: &Place, flags: RenameFlags) -> Result<Option<Reply>, Reply> {
        let is_staged = from.state.is_none() && self.staging.file_at(&from.path).is_some();
        let is_plain = from.kind() == Some(FileType::RegularFile) && self.policy.allows(Access::Remove, &from.path);
        let is_simple = (flags - RenameFlags::NOREPLACE).is_empty() && to.kind() != Some(FileType::Directory);
        let guard = ((is_staged || is_plain) && is_simple && from.path != to.path).then(|| self.guard(&to.path));
        let Some(guard) = guard.filter(|guard| is_staged || guard.is_some()) else { return Ok(None) };
        to.target()?;
        if flags.contains(RenameFlags::NOREPLACE) && to.state.is_some() {
            return Err(Errno::EXIST.into());
        }
        if guard.is_none() {
            self.judge(Access::Remove, to, true)?;
        }
        self.judge_completion(&to.path)?;
        let contents = if is_staged { self.take_staged(from)? } else { Contents::at(&from.path)? };
        let contents = contents.ok_or(Errno::NOENT)?;
        self.unstage(&to.path);
        match guard {
            Some(guard) => self.propose(&to.path, &guard, Some(&contents))?,
            None if self.policy.is_recorded(&to.path) => self.replace(&to.path, &contents)?,
            None => return Err(Errno::XDEV.into()),
        }
        if is_plain {
            let source = from.target()?;
            self.record.save(self.policy, &from.path, |recorder| recorder.before_remove(&source))?;
            rustix::fs::unlinkat(source.parent, source.name(), AtFlags::empty())?;
        }
        Ok(Some(Reply::Done))
    }

    pub(super) fn rename(&mut self, caller: &Caller<'_>, from: &At, to: &At, flags: RenameFlags) -> Outcome {
        let (from, to) = (caller.entry(from)?, caller.entry(to)?);
        if let Some(reply) = self.rename_by_contents(&from, &to, flags)? {
            return Ok(reply);
        }
        let (source, destination) = (from.state.as_ref(), to.state.as_ref());
        self.judge(Access::Remove, &from, source.is_some())?;
        // By this `mv` finds out that its destination is a directory, and means nothing by it.
        let is_taken = flags.contains(RenameFlags::NOREPLACE) && source.is_some() && destination.is_some();
        if is_taken && self.policy.allows(Access::Inspect, &to.path) {
            return Err(Errno::EXIST.into());
        }
        self.judge(Access::Remove, &to, source.is_some() && to.target().is_ok())?;
        let (old, new, exchanges) = (from.target()?, to.target()?, flags.contains(RenameFlags::EXCHANGE));
        match (source, destination) {
            (None, _) => return Err(Errno::NOENT.into()),
            (_, None) if exchanges => return Err(Errno::NOENT.into()),
            _ => {}
        }
        if flags.contains(RenameFlags::WHITEOUT) {
            return Err(Errno::PERM.into());
        }
        self.check_same_side(&from, &to)?;
        self.judge_new_name(&from, &to)?;
        for directory in [&from, &to].into_iter().filter(|place| place.kind() == Some(FileType::Directory)) {
            caller.fill_directory(&directory.path, true);
        }
        if exchanges {
            self.judge_new_name(&to, &from)?;
        } else {
            self.before_unlinking(&to)?;
        }
        self.record.save(self.policy, &from.path, |recorder| recorder.before_move(&old, &new, exchanges))?;
        rustix::fs::renameat_with(old.parent, from.spelled(), new.parent, to.spelled(), flags)
            .inspect_err(|_| self.note_still_there(&to))?;
        for (moved, place) in [(source, &to), (destination.filter(|_| exchanges), &from)] {
            match moved {
                Some(directory) if directory.is_directory() => {
                    self.hard_links.forget();
                    self.repositories.forget();
                }
                Some(file) if file.links > 1 => self.hard_links.add(file, &place.path),
                _ => {}
            }
        }
        Ok(Reply::Done)
    }
}
