//! Saves what is at a path before a run first changes it.
//!
//! Each `before_` method returns once all that undoing the change needs is in the store. If it fails, the caller must
//! not make the change.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use cap_std::fs::Dir;
use run_code_policy::{HistorySettings, MB, Note, Remedy, quote};
use rustix::fs::{AtFlags, Mode, OFlags};
use rustix::io::Errno;

use crate::change::{Blob, is_directory};
use crate::journal::{Entry, Journal};
use crate::rebuildable::Rebuildable;
use crate::state::{SECOND, Stamp, Time, now};
use crate::store::{OPEN, from_root, provide_directory, provide_file};
use crate::{FileId, History, RunId, State, contents, tree};

/// A larger file, such as a database, is written in place without being saved.
pub const MAX_IN_PLACE_BYTES: u64 = 256 * MB as u64;
/// We see a file opened, and not written. What changes it within this time after that is taken for the opener's doing.
pub(crate) const WRITING_AT_MOST: Time = SECOND / 2;
/// Room is taken in steps of up to this much, so that most copies need no lock.
const RESERVATION_BYTES: u64 = 4 * MB as u64;

/// An entry of an open directory, which is about to change.
pub struct Target<'t> {
    pub parent: BorrowedFd<'t>,
    /// The entry's real path on the host.
    pub path: &'t Path,
    /// What is there now.
    pub state: Option<State>,
}

impl<'t> Target<'t> {
    pub fn new(parent: BorrowedFd<'t>, path: &'t Path) -> io::Result<Self> {
        Ok(Self { parent, path, state: State::read(parent, tree::split(path).1)? })
    }

    pub fn name(&self) -> &'t OsStr {
        tree::split(self.path).1
    }

    /// Opens it to be read, even if its mode forbids that.
    pub fn open(&self) -> io::Result<File> {
        contents::open(self.parent, self.name(), OFlags::RDONLY)
    }

    /// Puts a copy with the same contents and attributes in the place of a file. Its other names keep the original.
    pub fn replace_with_copy(&mut self) -> io::Result<()> {
        let (original, state) = (self.open()?, self.state.as_ref().ok_or(Errno::NOENT)?);
        let staged = format!(".pi-run-code-{}", crate::new_run_id());
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let copy = File::from(rustix::fs::openat(self.parent, &staged, flags, Mode::RUSR | Mode::WUSR)?);
        let filled = contents::copy(&original, &copy).and_then(|()| {
            contents::set_attributes(&copy, &contents::attributes(&original));
            rustix::fs::fchmod(&copy, Mode::from_raw_mode(state.mode))?;
            rustix::fs::futimens(&copy, &state.times())?;
            Ok(rustix::fs::renameat(self.parent, &staged, self.parent, self.name())?)
        });
        filled.inspect_err(|_| _ = rustix::fs::unlinkat(self.parent, &staged, AtFlags::empty()))?;
        self.state = Some(State::of(copy)?);
        Ok(())
    }
}

#[derive(Debug, thiserror::Error)]
pub enum SaveError {
    #[error("the history would pass its bound of {0} MB")]
    Full(u32),
    #[error(transparent)]
    System(#[from] io::Error),
}

impl From<Errno> for SaveError {
    fn from(errno: Errno) -> Self {
        Self::System(errno.into())
    }
}

impl SaveError {
    /// Gives the error number with which the change fails.
    pub fn errno(&self) -> Errno {
        match self {
            Self::Full(_) => Errno::DQUOT,
            Self::System(error) => Errno::from_io_error(error).unwrap_or(Errno::IO),
        }
    }

    /// Says that `path` was left as it is, and why.
    pub fn note(&self, path: &Path, settings: &HistorySettings) -> Note {
        let fact = format!("{} was not changed, because it could not be saved for undo: {self}.", quote::path(path));
        let store = quote::path(&settings.directory());
        Note::run(fact).with(Remedy::Advice(match self {
            Self::Full(_) => "The user can raise history.maxMb in the config, or set it to 0 to keep no history".into(),
            Self::System(_) => format!(
                "The history is in {store}. The user can make room there, or set history.maxMb to 0 in the config"
            ),
        }))
    }
}

pub type Saved = Result<(), SaveError>;

pub struct Recorder {
    pub(crate) id: RunId,
    pub(crate) history: History,
    pub(crate) journal: Journal,
    /// The paths whose first state is in the journal.
    pub(crate) noted: HashSet<OsString>,
    /// The paths of which a snapshot has saved all. Whatever beneath them is not noted is new.
    pub(crate) complete: HashSet<OsString>,
    /// The files that were there before the run, and whose contents are only where the run can change them.
    pub(crate) unsaved: HashSet<FileId>,
    seen: HashSet<FileId>,
    /// What [`Entry::LastChange`] is to say. It is written only at the end, since a job may change a file all day.
    last_changes: HashMap<OsString, Time>,
    /// The files that were opened for writing and are too large to copy, as they were then.
    skipped: HashMap<FileId, Stamp>,
    /// The files that were saved as a hard link.
    linked: HashMap<FileId, Blob>,
    has_extended: HashSet<FileId>,
    pub(crate) rebuildable: Rebuildable,
    directories: [Option<Dir>; 2],
    blobs: u32,
    /// Reserved and not yet used. An undo has no bound, since it must work when the store is full.
    room: u64,
}

impl Recorder {
    /// Opens the journal of a run. `root` is the host's root directory, which a jail has no other way to.
    pub fn start(root: OwnedFd, settings: &HistorySettings, id: RunId) -> io::Result<Self> {
        let history = History::open_from(Dir::from_std_file(root.into()), settings)?;
        let open = provide_directory(&history.own, OPEN)?;
        // Under the store's lock, so that nobody takes the journal for abandoned before it has its own.
        let (lock, file) = (history.lock()?, provide_file(&open, id.to_string(), true)?);
        file.lock()?;
        drop(lock);
        let mut journal = Journal::new(file);
        settings.is_for_job.then(|| journal.push(&Entry::Job)).transpose()?;
        Ok(Self {
            id,
            journal,
            last_changes: HashMap::new(),
            noted: HashSet::new(),
            complete: HashSet::new(),
            unsaved: HashSet::new(),
            seen: HashSet::new(),
            skipped: HashMap::new(),
            linked: HashMap::new(),
            has_extended: HashSet::new(),
            rebuildable: Rebuildable::new(&settings.project),
            directories: [None, None],
            blobs: 0,
            room: 0,
            history,
        })
    }

    pub(crate) fn start_undo(history: &History, undone: RunId) -> io::Result<Self> {
        let mut recorder =
            Self::start(history.root.try_clone()?.into_std_file().into(), &history.settings, crate::new_run_id())?;
        recorder.room = u64::MAX;
        recorder.journal.push(&Entry::Undoes(undone)).map(|()| recorder)
    }

    /// Says that the run is over, and lets the record be sealed.
    pub fn end(mut self) {
        let last_changes = self.last_changes.into_iter().map(|(path, time)| Entry::LastChange(path.into(), time));
        let pushed = last_changes.chain([Entry::Ended(now())]).try_for_each(|entry| self.journal.push(&entry));
        // Without them, the journal's earlier times serve.
        let _ = pushed.and_then(|()| self.journal.flush());
    }

    pub fn is_rebuildable(&mut self, path: &Path) -> bool {
        self.rebuildable.holds(&self.history.root, path)
    }

    /// Says whether the contents of a file that was there before the run still have to be saved.
    pub fn is_unsaved(&self, file: FileId) -> bool {
        self.unsaved.contains(&file)
    }

    pub fn has_skipped_any(&self) -> bool {
        !self.skipped.is_empty()
    }

    /// Says whether a file was too large to save when it was opened for writing, and has not been written since.
    pub fn is_skipped_and_unchanged(&self, file: &State) -> bool {
        self.skipped.get(&file.id) == Some(&file.stamp())
    }

    /// Prepares for a new entry, or for a change that leaves the contents alone, such as of the mode.
    pub fn before_change(&mut self, target: &Target<'_>) -> Saved {
        if target.state.is_none() {
            self.note_parent(target)?;
        }
        self.note(target.path, &target.state)?;
        Ok(self.journal.flush()?)
    }

    pub fn before_setting_attribute(&mut self, target: &Target<'_>) -> Saved {
        if let Some(state) = &target.state {
            self.note_extended(state.id, &target.open()?, true)?;
        }
        self.before_change(target)
    }

    /// Prepares for writing a file in place. A large one is saved only if it is to be truncated.
    pub fn before_write(&mut self, target: &Target<'_>, truncates: bool) -> Saved {
        self.note(target.path, &target.state)?;
        match self.needs_saving(target) {
            Some(state) if truncates || state.size <= MAX_IN_PLACE_BYTES => self.keep_copy(target, state)?,
            Some(state) => {
                self.skipped.entry(state.id).or_insert(state.stamp());
                self.journal.push(&Entry::Unsaved(state.id))?;
            }
            None => {}
        }
        self.before_change(target)
    }

    /// Prepares for removing or replacing an entry.
    pub fn before_remove(&mut self, target: &Target<'_>) -> Saved {
        self.note_parent(target)?;
        self.note(target.path, &target.state)?;
        if let Some(state) = self.needs_saving(target) {
            // A hard link costs nothing, but changes with the file if another name or a descriptor can still write it.
            let may_link = self.is_rebuildable(target.path)
                || state.size > MAX_IN_PLACE_BYTES
                || (state.links == 1 && target.open().is_ok_and(contents::has_no_writer));
            if !may_link || self.keep_link(target, state).is_err() {
                self.keep_copy(target, state)?;
            }
        } else if let Some(directory) = target.state.as_ref().filter(|state| state.is_directory())
            && let Ok(opened) = target.open()
        {
            self.note_extended(directory.id, &opened, false)?;
        }
        Ok(self.journal.flush()?)
    }

    /// Drops the link to a file whose removal has failed. It would pass for a name outside the project.
    pub fn after_failed_removal(&mut self, file: FileId) {
        if let Some(link) = self.linked.get(&file)
            && self.history.own.remove_file(link.path(self.id)).is_ok()
        {
            self.linked.remove(&file);
            self.unsaved.insert(file);
        }
    }

    /// Prepares for moving an entry. Its contents stay as they are, so only the names at both ends are noted.
    pub fn before_move(&mut self, from: &Target<'_>, to: &Target<'_>, exchanges: bool) -> Saved {
        if !exchanges {
            self.before_remove(to)?;
        }
        // The call is bound to fail, and what is in that directory must not be taken for absent.
        if !exchanges && is_directory(&to.state) && !tree::names(to.parent, to.name())?.is_empty() {
            return Ok(());
        }
        self.note_parent(from)?;
        self.note_parent(to)?;
        let mut arrivals = Vec::new();
        for (source, destination) in [(from, to), (to, from)].into_iter().take(1 + usize::from(exchanges)) {
            self.note_tree(source, &mut |path| {
                arrivals.push(destination.path.join(path.strip_prefix(source.path).unwrap_or(path)));
            })?;
        }
        // What has not been noted by now does not exist.
        arrivals.iter().try_for_each(|path| self.note(&path.components().collect::<std::path::PathBuf>(), &None))?;
        Ok(self.journal.flush()?)
    }

    /// Prepares for writing a removed file through a descriptor. It gives false if that file is not one that we keep.
    pub fn before_reopening(&mut self, file: FileId) -> Result<bool, SaveError> {
        let Some(link) = self.linked.get(&file).copied() else { return Ok(false) };
        let original = contents::open(self.history.own.as_fd(), link.path(self.id).as_ref(), OFlags::RDONLY)?;
        self.copy_in(&original, &State::of(&original)?, link.is_rebuildable)?;
        self.journal.flush()?;
        self.linked.remove(&file);
        self.history.own.remove_file(link.path(self.id))?;
        Ok(true)
    }

    fn needs_saving<'t>(&self, target: &'t Target<'_>) -> Option<&'t State> {
        target.state.as_ref().filter(|state| self.unsaved.contains(&state.id))
    }

    /// Notes the state of a path, unless an earlier one is noted.
    pub(crate) fn note(&mut self, path: &Path, state: &Option<State>) -> io::Result<()> {
        if path.as_os_str().len() >= libc::PATH_MAX as usize - 2 {
            return Err(Errno::NAMETOOLONG.into());
        }
        if self.history.settings.is_for_job {
            let last = self.last_changes.entry(path.into()).or_insert_with(now);
            // Once somebody else may have changed it, the time stays, so that an undo stops there.
            if state.as_ref().is_none_or(|state| state.changed <= *last + WRITING_AT_MOST) {
                *last = now();
            }
        }
        if self.noted.contains(path.as_os_str()) {
            return Ok(());
        }
        self.noted.insert(path.into());
        // A file that has been noted under another name may have been saved and changed since.
        let first_seen = state.iter().filter(|state| state.is_file() && self.seen.insert(state.id));
        self.unsaved.extend(first_seen.map(|state| state.id));
        self.journal.push(&Entry::Saved { path: path.to_owned(), state: state.clone(), at: now() })
    }

    /// Notes the directory of an entry, whose times change with it.
    pub(crate) fn note_parent(&mut self, target: &Target<'_>) -> io::Result<()> {
        let parent = tree::split(target.path).0;
        if self.noted.contains(parent.as_os_str()) {
            Ok(())
        } else {
            self.note(parent, &Some(State::of(target.parent)?))
        }
    }

    fn note_tree(&mut self, top: &Target<'_>, visit: &mut dyn FnMut(&Path)) -> io::Result<()> {
        self.note(top.path, &top.state)?;
        visit(top.path);
        let Some(state) = top.state.as_ref().filter(|state| state.is_directory()) else { return Ok(()) };
        let directory = top.open()?;
        self.note_extended(state.id, &directory, false)?;
        let names = tree::names(top.parent, top.name())?;
        tree::searching(&directory, state, || {
            names
                .iter()
                .try_for_each(|name| self.note_tree(&Target::new(directory.as_fd(), &top.path.join(name))?, visit))
        })
    }

    pub(crate) fn note_extended(&mut self, id: FileId, file: &File, will_change: bool) -> io::Result<()> {
        let attributes = contents::attributes(file);
        if (will_change || !attributes.is_empty()) && self.has_extended.insert(id) {
            self.journal.push(&Entry::Extended(id, attributes))?;
        }
        Ok(())
    }

    fn new_blob(&mut self, state: &State, is_rebuildable: bool) -> io::Result<(Blob, &Dir)> {
        self.blobs += 1;
        let blob = Blob { number: self.blobs, is_rebuildable, linked: None, bytes: state.allocated };
        let directory = match &mut self.directories[usize::from(is_rebuildable)] {
            Some(directory) => directory,
            none => none.insert(provide_directory(&self.history.own, Blob::directory(self.id, is_rebuildable))?),
        };
        Ok((blob, directory))
    }

    pub(crate) fn keep_link(&mut self, target: &Target<'_>, state: &State) -> io::Result<()> {
        let is_rebuildable = self.is_rebuildable(target.path);
        let blob = Blob { linked: Some(state.stamp()), ..self.new_blob(state, is_rebuildable)?.0 };
        let (directory, name) = (self.directories[usize::from(is_rebuildable)].as_ref(), blob.number.to_string());
        let directory = directory.ok_or(Errno::NOENT)?;
        rustix::fs::linkat(&self.history.root, from_root(target.path), directory, &name, AtFlags::empty())?;
        // The path was walked a second time, and another run may have changed where it leads.
        if State::read(directory, name.as_ref())?.is_none_or(|linked| linked.id != state.id) {
            return directory.remove_file(name).and(Err(Errno::STALE.into()));
        }
        self.unsaved.remove(&state.id);
        self.linked.insert(state.id, blob);
        self.journal.push(&Entry::Kept(state.id, blob))
    }

    fn keep_copy(&mut self, target: &Target<'_>, state: &State) -> Saved {
        let is_rebuildable = self.is_rebuildable(target.path);
        self.copy_in(&target.open()?, state, is_rebuildable)
    }

    fn copy_in(&mut self, original: &File, state: &State, is_rebuildable: bool) -> Saved {
        self.take_room(state.allocated)?;
        self.note_extended(state.id, original, false)?;
        let (blob, directory) = self.new_blob(state, is_rebuildable)?;
        let name = blob.number.to_string();
        let copied = provide_file(directory, &name, false).and_then(|copy| contents::copy(original, &copy));
        copied.inspect_err(|_| _ = directory.remove_file(&name))?;
        self.unsaved.remove(&state.id);
        Ok(self.journal.push(&Entry::Kept(state.id, blob))?)
    }

    pub(crate) fn take_room(&mut self, bytes: u64) -> Saved {
        if let Some(missing @ 1..) = bytes.checked_sub(self.room) {
            let step = missing.max(RESERVATION_BYTES.min(self.history.max_bytes() / 256));
            // A sweep counts what the journal says.
            self.journal.flush()?;
            if !self.history.reserve(step)? {
                return Err(SaveError::Full(self.history.settings.max_mb));
            }
            self.room += step;
            self.journal.push(&Entry::Reserved(step))?;
        }
        self.room -= bytes;
        Ok(())
    }
}
