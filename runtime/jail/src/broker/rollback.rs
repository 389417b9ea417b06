//! Keeps git from being half done. It goes on after it has been refused a file of the work tree, and may even exit with
//! success, so the next commit would revert that file. Such a git is killed instead, and its own changes are put back.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::{File, FileTimes};
use std::io::{self, Read, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use run_code_history::State;
use run_code_history::repositories::is_named;
use run_code_history::small_files::read_all;
use run_code_policy::{Note, quote};
use rustix::fs::{AtFlags, FileType, MemfdFlags, Mode, OFlags};
use rustix::io::Errno;
use rustix::process::{Pid, Resource, Signal, kill_process};

use super::arrivals::Arrival;
use super::call::Call;
use super::caller::Caller;
use super::landing::Contents;
use super::listener::Reply;
use super::locate::{Ending, Located, Place};
use super::open::open_now;
use super::{Broker, lock_spawning};
use crate::process_tree::{ProcessTable, is_descendant, parent_of};

/// Git writes a file as soon as it has opened it. One that was written later than this is somebody else's work.
const MAX_WRITING: Duration = Duration::from_secs(10);

/// The git commands that are running, by the outermost git process of each.
#[derive(Default)]
pub struct GitCommands(HashMap<i32, GitCommand>);

#[derive(Default)]
struct GitCommand {
    processes: HashSet<i32>,
    /// Each path that it has changed, with what was there and when it last did.
    changed: BTreeMap<PathBuf, (Before, SystemTime)>,
    /// Whether it has made a change that cannot be put back.
    is_incomplete: bool,
}

enum Before {
    Absent,
    /// Git replaces a file or appends to it, so a descriptor keeps what it held.
    Plain(State, Option<File>),
    /// A protected file, as the run saw it.
    Protected(Contents),
}

fn is_git(caller: &Caller<'_>, thread: i32) -> bool {
    caller.read_link(&format!("{thread}/exe")).is_ok_and(|program| program.ends_with("git"))
}

impl GitCommands {
    /// Gives the caller's process and the outermost git above it, if it is git.
    fn identify(&self, caller: &Caller<'_>) -> Option<(i32, i32)> {
        if !is_git(caller, caller.thread) {
            return None;
        }
        if let Some((outermost, _)) = self.0.iter().find(|(_, command)| command.processes.contains(&caller.thread)) {
            return Some((caller.thread, *outermost));
        }
        let process = caller.process().ok()?;
        let ancestors = std::iter::successors(Some(process), |child| parent_of(*child));
        Some((process, ancestors.take_while(|process| is_git(caller, *process)).last()?))
    }
}

fn is_in(path: &Path, name: &str) -> bool {
    path.ancestors().any(|above| is_named(above, name))
}

/// Opens a file whose bytes are to outlast a change. If that `overwrites` them, it gives a copy.
fn keep(place: &Place, overwrites: bool) -> io::Result<File> {
    let file = File::from(open_now(place, OFlags::RDONLY, 0)?);
    if !overwrites {
        return Ok(file);
    }
    let mut copy = File::from(rustix::fs::memfd_create("kept", MemfdFlags::CLOEXEC)?);
    copy.write_all(&read_all(&file)?)?;
    copy.set_times(FileTimes::new().set_modified(file.metadata()?.modified()?))?;
    copy.rewind().map(|()| copy)
}

impl Broker<'_> {
    /// Notes what is at the paths that a call of git's is about to change, and gives the process. Other calls give nothing.
    pub(super) fn before_git_call(&mut self, call: &Call, caller: &Caller<'_>) -> Option<i32> {
        let (first, second, overwrites) = match call {
            Call::Open { at, flags, .. } => (at, None, !flags.contains(OFlags::APPEND)),
            Call::Set { at, .. } | Call::Make { at, .. } | Call::Remove { at, .. } | Call::Link { to: at, .. } => {
                (at, None, false)
            }
            Call::Rename { from, to, .. } => (from, Some(to), false),
            _ => return None,
        };
        let (process, outermost) = self.state.git.identify(caller)?;
        let mut command = self.state.git.0.remove(&outermost).unwrap_or_default();
        command.processes.insert(process);
        for at in [first].into_iter().chain(second) {
            let Ok(Located::Place(place)) = caller.file(at) else { continue };
            // The descriptors that are kept must leave the broker enough.
            let room = rustix::process::getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX) / 2;
            command.is_incomplete |= (second.is_some() && place.kind() == Some(FileType::Directory))
                || command.changed.len() as u64 > room
                || self.note_before(&mut command, &place, overwrites).is_err();
        }
        self.state.git.0.insert(outermost, command);
        Some(process)
    }

    fn note_before(&mut self, command: &mut GitCommand, place: &Place, overwrites: bool) -> io::Result<()> {
        let path = &place.path;
        if let Some((_, changed)) = command.changed.get_mut(path) {
            *changed = SystemTime::now();
            return Ok(());
        }
        // New objects do no harm, and there are many.
        let is_object = is_in(path, "objects") && is_in(path, ".git");
        if is_object || !(self.policy.is_recorded(path) || self.policy.is_left_to_broker(path)) {
            return Ok(());
        }
        let before = match place.state.clone() {
            // What lies in a closed directory would be taken for git's work, and removed.
            None => match place.target() {
                Ok(_) | Err(Errno::NOENT | Errno::NOTDIR) => Before::Absent,
                Err(errno) => return Err(errno.into()),
            },
            Some(state) if !state.is_file() => Before::Plain(state, None),
            Some(_) if self.guard(path).is_some() => {
                Before::Protected(self.shown_at(path)?.ok_or(io::ErrorKind::NotFound)?)
            }
            Some(state) => Before::Plain(state, Some(keep(place, overwrites)?)),
        };
        command.changed.insert(path.clone(), (before, SystemTime::now()));
        Ok(())
    }

    /// Forgets the commands that have ended, since another process may get the id.
    pub(super) fn forget_ended_git(&mut self, caller: &Caller<'_>) {
        self.state.git.0.retain(|outermost, _| is_git(caller, *outermost));
    }

    /// Rolls back the git command that a process belongs to, if the path that it was refused is in a work tree.
    pub(super) fn after_refusal(&mut self, process: i32, path: &Path) {
        let is_in_work_tree = self.policy.is_in_writable_place(path) && !is_in(path, ".git");
        let mut commands = self.state.git.0.extract_if(|_, each| is_in_work_tree && each.processes.contains(&process));
        let Some((outermost, command)) = commands.next() else { return };
        if let Some(outermost) = Pid::from_raw(outermost).filter(|_| is_descendant(outermost)) {
            let others = ProcessTable::read().descendants(outermost, &[]).into_iter().map(|process| process.pid);
            [outermost].into_iter().chain(others).for_each(|process| _ = kill_process(process, Signal::KILL));
        }
        self.staging.drop_changes_of(&command.processes);
        let is_whole = !command.is_incomplete && self.put_back(&command);
        let outcome = if is_whole { "All that it had changed was put back" } else { "It may be half done" };
        let fact = format!("git was stopped, because it was refused {}. {outcome}.", quote::path(path));
        self.record.warn(&path.join(".git"), Note::run(fact));
    }

    /// Says whether every path is as it was.
    fn put_back(&mut self, command: &GitCommand) -> bool {
        let (mut is_whole, mut missing) = (true, Vec::new());
        // A directory has to be emptied before it is removed, and made before it is filled.
        for (path, (before, changed)) in command.changed.iter().rev() {
            let written = path.symlink_metadata().ok().filter(|now| now.is_file()).and_then(|now| now.modified().ok());
            match written.is_none_or(|written| written < *changed + MAX_WRITING).then(|| self.clear(path, before)) {
                Some(Ok(is_missing)) => missing.extend(is_missing.then_some((path, before))),
                _ => is_whole = false,
            }
        }
        self.repositories.forget();
        missing
            .into_iter()
            .rev()
            .fold(is_whole, |is_whole, (path, before)| self.restore(path, before).is_ok() && is_whole)
    }

    /// Removes what git has put at a path, and says whether something has to be restored there.
    fn clear(&mut self, path: &Path, before: &Before) -> Result<bool, Reply> {
        let place = self.record.on_host(path);
        let is_same = |old: &State, now: &State| match old.kind() {
            FileType::Directory => now.is_directory(),
            _ => (old.id, old.mode, old.size, old.modified) == (now.id, now.mode, now.size, now.modified),
        };
        match (before, &place.state) {
            (Before::Absent, None) => return Ok(false),
            (Before::Plain(old, _), Some(now)) if is_same(old, now) => return Ok(false),
            (Before::Protected(_), _) | (_, None) => return Ok(true),
            (_, Some(now)) => {
                let (target, flags) =
                    (place.target()?, if now.is_directory() { AtFlags::REMOVEDIR } else { AtFlags::empty() });
                self.record.save_protected(self.policy, path, |recorder| recorder.before_remove(&target))?;
                rustix::fs::unlinkat(target.parent, target.name(), flags)?;
            }
        }
        Ok(!matches!(before, Before::Absent))
    }

    /// Any program can call itself git, so what comes back is judged as if it were new, unless a rule has held it all along.
    fn restore(&mut self, path: &Path, before: &Before) -> Result<(), Reply> {
        let (state, kept) = match before {
            Before::Absent => return Ok(()),
            Before::Protected(old) => {
                let now = self.shown_at(path)?;
                return match self.guard(path).filter(|_| !self.policy.is_left_to_broker(path)) {
                    Some(guard) => self.propose(path, &guard, Some(old)),
                    None if now.as_ref() == Some(old) => Ok(()),
                    None => self.land(path, now.as_ref(), old),
                };
            }
            Before::Plain(state, kept) => (state, kept),
        };
        let link = Path::new(OsStr::from_bytes(&state.target));
        let arrival = match state.kind() {
            FileType::Directory => Arrival::Directory,
            FileType::Symlink => Arrival::Symlink(link),
            _ => Arrival::File,
        };
        self.judge_arrival(path, arrival)?;
        let place = Place::at(path.to_owned(), Ending::Name);
        self.record_change(&place)?;
        let (target, mode, _spawning) = (place.target()?, Mode::from_raw_mode(state.mode), lock_spawning());
        match (arrival, kept) {
            (Arrival::Symlink(link), _) => return Ok(rustix::fs::symlinkat(link, target.parent, target.name())?),
            (Arrival::Directory, _) => rustix::fs::mkdirat(target.parent, target.name(), mode)?,
            (_, None) => return Err(Errno::INVAL.into()),
            (_, Some(kept)) => {
                let mut file = File::from(open_now(&place, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL, 0o600)?);
                io::copy(&mut kept.take(state.size), &mut file)?;
                file.set_times(FileTimes::new().set_modified(kept.metadata()?.modified()?))?;
                rustix::fs::fchmod(&file, mode)?;
            }
        }
        Ok(())
    }
}
