//! Lets a process write a protected file into memory, so that the whole change can be judged before any of it lands.
//!
//! One of git's own files is judged as soon as it is closed, since git reads it back at once. Any other may yet be
//! renamed, and is judged then or when its process ends.

use std::collections::HashSet;
use std::fs::File;
use std::io::Write;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use run_code_history::repositories::{self, Guard, Role};
use run_code_history::small_files::read_all;
use run_code_policy::{Access, END_OF_RUN};
use rustix::fs::{AtFlags, FileType, FlockOperation, MemfdFlags, Mode, OFlags};
use rustix::io::Errno;
use rustix::process::{Pid, Signal};

use super::call::At;
use super::caller::Caller;
use super::landing::Contents;
use super::listener::{Opened, Reply};
use super::locate::{Located, Place};
use super::{Broker, Outcome, lock_spawning};

const MAX_STAGED_FILES: usize = 256;

/// Whether this jail has ever staged anything. Most never do, and the init then has nothing to wait for.
static NEEDS_SETTLING: AtomicBool = AtomicBool::new(false);

/// Notes that the broker has something to do when the run ends.
pub fn expect_settling() {
    NEEDS_SETTLING.store(true, Ordering::Relaxed);
}

/// Has the broker judge what is staged and due, and waits. With `END_OF_RUN`, that is everything.
pub fn settle(marker: u64) {
    if NEEDS_SETTLING.load(Ordering::Relaxed) {
        // A refusal has gone to the supervisor.
        let _ = rustix::fs::ftruncate(rustix::fs::CWD, marker);
    }
}

#[derive(Default)]
pub struct Staging {
    changes: Vec<Change>,
    /// Protected directories that go when the run ends, if the user's answers have left them empty. Parents come first.
    directories: Vec<PathBuf>,
    /// The processes that have had a change refused, and could not be told.
    refused: HashSet<i32>,
    /// The empty files that stand for new hooks between two calls, with their inodes.
    stand_ins: Vec<(PathBuf, u64)>,
}

struct Change {
    path: PathBuf,
    guard: Guard,
    /// `None` for a removal.
    file: Option<File>,
    /// The process that began it.
    process: i32,
}

impl Change {
    /// Says whether no process has the file open any more. Each description that is handed out holds a lock.
    fn is_closed(&self) -> bool {
        self.file.as_ref().is_some_and(|file| file.try_lock().is_ok_and(|()| file.unlock().is_ok()))
    }

    fn contents(&self) -> std::io::Result<Option<Contents>> {
        let read = |mut file: &File| {
            std::io::Seek::rewind(&mut file)?;
            Ok(Contents { bytes: read_all(file)?, mode: file.metadata()?.mode() & 0o777 })
        };
        self.file.as_ref().map(read).transpose()
    }
}

impl Staging {
    fn position(&self, path: &Path) -> Option<usize> {
        self.changes.iter().position(|change| change.path == path)
    }

    pub fn drop_changes_of(&mut self, processes: &HashSet<i32>) {
        self.changes.retain(|change| !processes.contains(&change.process));
    }

    /// Gives the staged file at a path.
    pub fn file_at(&self, path: &Path) -> Option<&File> {
        self.changes[self.position(path)?].file.as_ref()
    }
}

/// Says whether a hook manager writes this file anew at each install. Then it is staged even with nobody to ask.
fn is_rewritten_by_installs(place: &Place) -> bool {
    place.state.is_some() && place.path.parent().is_some_and(|parent| parent.ends_with(".husky/_"))
}

impl Broker<'_> {
    /// Finds what protects a path, if that is all which keeps it from being written.
    pub(super) fn guard(&mut self, path: &Path) -> Option<Guard> {
        if self.policy.allows(Access::Write, path) {
            return self.repositories.guard(self.policy, path);
        }
        let by_name =
            || repositories::by_name(path).unwrap_or_else(|| Guard { role: Role::Other, place: path.to_owned() });
        self.policy.is_left_to_broker(path).then(by_name)
    }

    /// Refuses at once a change that could not land, so that the program fails where it expects to.
    fn admit(&mut self, place: &Place, guard: &Guard, flags: OFlags) -> Result<(), Reply> {
        let may_be_harmless = match guard.role {
            Role::Config | Role::CommonDir => place.state.is_none() && self.policy.allows(Access::Write, &place.path),
            Role::Gitfile => !flags.contains(OFlags::APPEND) && self.policy.allows(Access::Write, &place.path),
            Role::Hook if repositories::is_sample(&place.path) => true,
            Role::Hook => {
                let name = place.path.file_name().unwrap_or_default();
                self.policy.repositories.templates.iter().any(|templates| templates.join("hooks").join(name).exists())
            }
            Role::Other => is_rewritten_by_installs(place),
        };
        expect_settling();
        let has_room = self.staging.changes.len() < MAX_STAGED_FILES;
        if has_room && (may_be_harmless || self.record.ask(None)) {
            Ok(())
        } else {
            Err(self.refuse(&place.path, guard, None))
        }
    }

    pub(super) fn stage_open(
        &mut self,
        caller: &mut Caller<'_>,
        place: &Place,
        guard: Guard,
        flags: OFlags,
        mode: u32,
    ) -> Outcome {
        let known = self.staging.position(&place.path);
        let exists = known.map_or(place.state.is_some(), |index| self.staging.changes[index].file.is_some());
        place.target()?;
        match place.kind() {
            _ if exists && flags.contains(OFlags::CREATE | OFlags::EXCL) => return Err(Errno::EXIST.into()),
            _ if !exists && !flags.contains(OFlags::CREATE) => return Err(Errno::NOENT.into()),
            Some(FileType::Directory) => return Err(Errno::ISDIR.into()),
            None | Some(FileType::RegularFile) => {}
            Some(_) => return Err(self.refuse(&place.path, &guard, None)),
        }
        if known.is_none() {
            self.admit(place, &guard, flags)?;
            self.judge_completion(&place.path)?;
        }
        let earlier = known.and_then(|index| self.staging.changes.remove(index).file);
        let file = match earlier {
            Some(file) => file,
            None => {
                let present = if exists { self.shown_at(&place.path)? } else { None };
                let present = present.unwrap_or(Contents { bytes: Vec::new(), mode: mode & !caller.umask()?.bits() });
                let mut file = File::from(rustix::fs::memfd_create("staged", MemfdFlags::CLOEXEC)?);
                file.write_all(&present.bytes)?;
                rustix::fs::fchmod(&file, Mode::from_raw_mode(present.mode | 0o200))?;
                file
            }
        };
        let kept = flags & (OFlags::ACCMODE | OFlags::APPEND | OFlags::TRUNC) | OFlags::CLOEXEC;
        let spawning = lock_spawning();
        let theirs = rustix::fs::openat(caller.processes, format!("self/fd/{}", file.as_raw_fd()), kept, Mode::empty());
        self.staging.changes.push(Change {
            path: place.path.clone(),
            guard,
            file: Some(file),
            process: caller.process()?,
        });
        let theirs: OwnedFd = theirs?;
        rustix::fs::flock(&theirs, FlockOperation::NonBlockingLockShared)?;
        let closes_on_exec = flags.contains(OFlags::CLOEXEC);
        Ok(Reply::File(Opened { file: theirs, closes_on_exec, is_executable: true, _spawning: Some(spawning) }))
    }

    /// Puts an empty file, which git would not run, where a new hook is staged. `pre-commit install` asks for the mode of
    /// the hook that it has written, and that call does not come to us.
    pub(super) fn show_stand_ins(&mut self) {
        let is_hook = |change: &&Change| change.guard.role == Role::Hook && !repositories::is_sample(&change.path);
        for change in self.staging.changes.iter().filter(is_hook).filter(|change| change.file.is_some()) {
            let (place, mode) = (self.record.on_host(&change.path), Mode::from_raw_mode(0o644));
            let made = place.target().and_then(|new| {
                rustix::fs::mknodat(new.parent, new.name(), FileType::RegularFile, mode, 0)?;
                rustix::fs::statat(new.parent, new.name(), AtFlags::SYMLINK_NOFOLLOW)
            });
            self.staging.stand_ins.extend(made.map(|made| (change.path.clone(), made.st_ino)));
        }
    }

    /// Takes those files away, so that each call is judged by what is really there.
    pub(super) fn remove_stand_ins(&mut self) {
        for (path, inode) in self.staging.stand_ins.drain(..) {
            let place = self.record.on_host(&path);
            if place.state.as_ref().is_some_and(|file| file.id.inode == inode && file.size == 0) {
                let _ = place.target().and_then(|own| rustix::fs::unlinkat(own.parent, own.name(), AtFlags::empty()));
            }
        }
    }

    /// Stages the removal of a file that has a rule. Git and installers remove a file before they write it anew.
    pub(super) fn stage_removal(&mut self, caller: &Caller<'_>, place: &Place, guard: Guard) -> Outcome {
        let earlier = self.staging.position(&place.path).map(|index| self.staging.changes.remove(index));
        match place.kind() {
            None => return earlier.map(|_| Reply::Done).ok_or(Errno::NOENT.into()),
            Some(FileType::Directory) => return Err(Errno::ISDIR.into()),
            Some(FileType::RegularFile) => self.admit(place, &guard, OFlags::empty())?,
            Some(_) => return Err(self.refuse(&place.path, &guard, None)),
        }
        self.staging.changes.push(Change { path: place.path.clone(), guard, file: None, process: caller.process()? });
        Ok(Reply::Done)
    }

    /// Forgets what is staged at a path, and says whether there was anything.
    pub(super) fn unstage(&mut self, path: &Path) -> bool {
        self.staging.position(path).map(|index| self.staging.changes.remove(index)).is_some()
    }

    /// Takes the contents of a file that is being renamed, if it is only staged.
    pub(super) fn take_staged(&mut self, from: &Place) -> Result<Option<Contents>, Reply> {
        let Some(index) = self.staging.position(&from.path).filter(|_| from.state.is_none()) else { return Ok(None) };
        Ok(self.staging.changes.remove(index).contents()?)
    }

    /// Makes a protected directory, in which the user can then be asked about a file.
    pub(super) fn stage_directory(
        &mut self,
        caller: &mut Caller<'_>,
        place: &Place,
        guard: &Guard,
        mode: u32,
    ) -> Outcome {
        if place.state.is_some() {
            return Err(Errno::EXIST.into());
        }
        if self.staging.directories.len() >= MAX_STAGED_FILES || !self.record.ask(None) {
            return Err(self.refuse(&place.path, guard, None));
        }
        let on_host = self.record.on_host(&place.path);
        let target = on_host.target()?;
        self.record.save_protected(self.policy, &place.path, |recorder| recorder.before_change(&target))?;
        let _spawning = lock_spawning();
        caller.with_umask(|| rustix::fs::mkdirat(target.parent, target.name(), Mode::from_raw_mode(mode)))?;
        expect_settling();
        self.staging.directories.push(place.path.clone());
        Ok(Reply::Done)
    }

    /// Stages the removal of a protected directory if all in it is staged for removal, and says whether it did.
    pub(super) fn stage_directory_removal(&mut self, place: &Place) -> Result<bool, Reply> {
        let Staging { changes, directories, .. } = &*self.staging;
        let is_going = |path: PathBuf| {
            directories.contains(&path) || changes.iter().any(|change| change.path == path && change.file.is_none())
        };
        let is_emptied = self.policy.is_left_to_broker(&place.path)
            && directories.len() < MAX_STAGED_FILES
            && place.path.read_dir().is_ok_and(|entries| entries.flatten().all(|entry| is_going(entry.path())));
        if is_emptied {
            let on_host = self.record.on_host(&place.path);
            let target = on_host.target()?;
            self.record.save_protected(self.policy, &place.path, |recorder| recorder.before_remove(&target))?;
            expect_settling();
            self.staging.directories.insert(0, place.path.clone());
        }
        Ok(is_emptied)
    }

    /// Judges the changes that are due, and gives the first refusal.
    fn settle(&mut self, mut is_due: impl FnMut(&Change) -> bool) -> Result<(), Reply> {
        let mut first = Ok(());
        // One at a time, since a refusal can drop the rest.
        while let Some(index) = self.staging.changes.iter().position(&mut is_due) {
            let change = self.staging.changes.remove(index);
            let outcome = match change.contents() {
                Ok(contents) => self.propose(&change.path, &change.guard, contents.as_ref()),
                Err(_) => Err(self.refuse(&change.path, &change.guard, None)),
            };
            if outcome.is_err() {
                self.staging.refused.insert(change.process);
                self.after_refusal(change.process, &change.path);
            }
            first = first.and(outcome);
        }
        first
    }

    /// Judges what has become due since the last call. A refusal has been reported, and there is no caller to tell.
    pub(super) fn settle_finished(&mut self, caller: &Caller<'_>) {
        let has_ended = |process: i32| {
            rustix::fs::statat(caller.processes, format!("{process}/exe"), AtFlags::empty()).err() == Some(Errno::NOENT)
        };
        let _ = self.settle(|change| {
            let is_gits_own = !matches!(change.guard.role, Role::Other | Role::Hook);
            let is_free = change.file.is_none() || change.is_closed();
            is_free && ((is_gits_own && change.file.is_some()) || has_ended(change.process))
        });
        // Another process may get the id of one that has ended.
        self.staging.refused.retain(|process| !has_ended(*process));
    }

    /// Judges the changes of a process that is about to exit with success. If one is refused, it must not seem to have.
    pub(super) fn settle_at_exit(&mut self, caller: &Caller<'_>) -> Outcome {
        if !self.staging.changes.is_empty() || !self.staging.refused.is_empty() {
            let process = caller.process()?;
            let _ = self.settle(|change| change.process == process);
            if self.staging.refused.remove(&process)
                && let Some(process) = Pid::from_raw(process)
            {
                rustix::process::kill_process(process, Signal::KILL)?;
            }
        }
        Ok(Reply::Continue)
    }

    /// Answers the worker, which has closed a file or removed one, or the init, whose command or run has ended.
    pub(super) fn settle_now(&mut self, caller: &Caller<'_>, file: Option<&At>, marker: u64) -> Outcome {
        if marker == END_OF_RUN {
            let _ = self.settle(|_| true);
            self.state.bridges.remove_all();
            for directory in std::mem::take(&mut self.staging.directories).iter().rev() {
                // One that has got a file stays.
                let place = self.record.on_host(directory);
                let _ = place
                    .target()
                    .and_then(|empty| rustix::fs::unlinkat(empty.parent, empty.name(), AtFlags::REMOVEDIR));
            }
        } else if let Some(Located::Nameless(_, state)) = file.map(|at| caller.file(at)).transpose()? {
            let is_it = |file: &File| run_code_history::State::of(file).is_ok_and(|own| own.id == state.id);
            self.settle(|change| change.file.as_ref().is_some_and(is_it))?;
        } else if !self.staging.changes.is_empty() {
            let process = caller.process()?;
            self.settle(|change| change.file.is_none() && change.process == process)?;
        }
        Ok(Reply::Done)
    }
}
