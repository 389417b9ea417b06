//! Makes, links, moves and removes the entries of directories.

use std::ffi::OsStr;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;

use run_code_policy::Access;
use rustix::fs::{AtFlags, FileType, Mode, RenameFlags};
use rustix::io::Errno;

use super::call::{At, New};
use super::caller::Caller;
use super::listener::Reply;
use super::locate::{Ending, Located, Place};
use super::{Broker, Outcome, lock_spawning};

impl Broker<'_> {
    /// Notes an entry that is about to appear, or to change in something other than its contents.
    pub(super) fn record_change(&mut self, place: &Place) -> Result<(), Reply> {
        let target = place.target()?;
        Ok(self.record.save(self.policy, &place.path, |recorder| recorder.before_change(&target))?)
    }

    pub(super) fn make(&mut self, caller: &mut Caller<'_>, at: &At, new: New) -> Outcome {
        let place = caller.entry(at)?;
        // A symlink changes what the paths beneath it lead to.
        self.judge(
            if matches!(new, New::Symlink(_)) { Access::Remove } else { Access::Write },
            &place,
            place.is_vacant(),
        )?;
        if !place.is_vacant() {
            return Ok(Reply::Continue);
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
            // Only its owner can bind a socket. A lost race gains an empty socket that the history does not know of.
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
        if !to.is_vacant() {
            return Ok(Reply::Continue);
        }
        let (parent, name) = (to.target()?.parent, to.spelled());
        match from {
            Located::Place(from) => {
                let source = from.existing()?;
                // The new name would let the run write it. Programs take this error as a reason to copy.
                if !self.policy.allows(Access::Write, &from.path) {
                    return Err(Errno::XDEV.into());
                }
                self.check_same_side(&from, &to)?;
                self.record_change(&from)?;
                self.record_change(&to)?;
                rustix::fs::linkat(source.parent, source.name(), parent, name, AtFlags::empty())?;
                for (file, place) in from.state.iter().flat_map(|file| [(file, &from), (file, &to)]) {
                    self.hard_links.add(file, &place.path);
                }
            }
            // A file that was made with `O_TMPFILE` gets its first name.
            Located::Nameless(handle, file) if file.links == 0 => {
                self.record_change(&to)?;
                let link = format!("self/fd/{}", handle.as_raw_fd());
                rustix::fs::linkat(caller.processes, link, parent, name, AtFlags::SYMLINK_FOLLOW)?;
            }
            Located::Nameless(..) => return Err(Errno::NOENT.into()),
        }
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

    pub(super) fn remove(&mut self, caller: &Caller<'_>, at: &At, flags: AtFlags) -> Outcome {
        let place = caller.entry(at)?;
        let is_possible = place.kind().is_some_and(|kind| kind.is_dir() == flags.contains(AtFlags::REMOVEDIR));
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
        rustix::fs::unlinkat(target.parent, place.spelled(), flags)?;
        Ok(Reply::Done)
    }

    pub(super) fn rename(&mut self, caller: &Caller<'_>, from: &At, to: &At, flags: RenameFlags) -> Outcome {
        let (from, to) = (caller.entry(from)?, caller.entry(to)?);
        let (source, destination) = (from.state.as_ref(), to.state.as_ref());
        self.judge(Access::Remove, &from, source.is_some())?;
        self.judge(Access::Remove, &to, source.is_some() && to.target().is_ok())?;
        let (old, new, exchanges) = (from.target()?, to.target()?, flags.contains(RenameFlags::EXCHANGE));
        let is_impossible = if destination.is_some() { flags.contains(RenameFlags::NOREPLACE) } else { exchanges };
        if source.is_none() || is_impossible {
            return Ok(Reply::Continue);
        }
        if flags.contains(RenameFlags::WHITEOUT) {
            return Err(Errno::PERM.into());
        }
        self.check_same_side(&from, &to)?;
        if !exchanges {
            self.before_unlinking(&to)?;
        }
        self.record.save(self.policy, &from.path, |recorder| recorder.before_move(&old, &new, exchanges))?;
        rustix::fs::renameat_with(old.parent, from.spelled(), new.parent, to.spelled(), flags)?;
        for (moved, place) in [(source, &to), (destination.filter(|_| exchanges), &from)] {
            match moved {
                Some(directory) if directory.is_directory() => self.hard_links.forget(),
                Some(file) if file.links > 1 => self.hard_links.add(file, &place.path),
                _ => {}
            }
        }
        Ok(Reply::Done)
    }
}
