//! Carries out an undo: it removes what the run made, puts back what was there, and sets modes and times last.
//!
//! Each step first saves what it replaces, and none depends on the state that an earlier attempt reached. So an undo
//! that is killed at any point finishes when it is repeated.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustix::fs::{AtFlags, FileType, Gid, Mode, OFlags, Uid};
use rustix::io::Errno;

use super::plan::Plan;
use super::{Chosen, UndoError};
use crate::change::{self, Blob, Change, Source, is_directory};
use crate::journal::Entry;
use crate::recorder::Saved;
use crate::store::{provide_directory, provide_file};
use crate::tree::{Tree, split};
use crate::{FileId, Recorder, RunId, State, Target, contents};

struct Undoing<'u, 'h> {
    chosen: &'u mut Chosen<'h>,
    recorder: Recorder,
    tree: Tree,
    /// Where each file that had several names is now, so that the others can be linked to it again.
    restored: HashMap<FileId, PathBuf>,
    /// The files that are moving back by way of a link in the store, and so need no saving where they are now.
    moving: HashSet<FileId>,
    /// The directories that had to be opened up, with their modes.
    opened_up: Vec<(PathBuf, State)>,
    lost: Vec<PathBuf>,
    /// The path that is being worked on, for an error.
    current: PathBuf,
}

/// Gives the undo's own id, and either the paths that could not be restored or why it stopped.
pub fn apply(chosen: &mut Chosen<'_>, plan: &Plan) -> io::Result<(RunId, Result<Vec<PathBuf>, UndoError>)> {
    let mut undoing = Undoing {
        recorder: Recorder::start_undo(chosen.history, chosen.id)?,
        chosen,
        tree: Tree::default(),
        restored: HashMap::new(),
        moving: HashSet::new(),
        opened_up: Vec::new(),
        lost: Vec::new(),
        current: PathBuf::new(),
    };
    let done = undoing.run(plan);
    let Undoing { recorder, lost, current, .. } = undoing;
    let id = recorder.id;
    recorder.end();
    Ok((id, done.map(|()| lost).map_err(|cause| UndoError::Stopped { path: current, cause })))
}

impl Undoing<'_, '_> {
    fn run(&mut self, plan: &Plan) -> Saved {
        let indices = HashSet::<usize>::from_iter(plan.steps.iter().copied());
        let paths = Vec::from_iter(plan.steps.iter().map(|&index| self.chosen.changes[index].path.clone()));
        for directory in with_ancestors(&paths) {
            if directory.starts_with(&self.chosen.history.settings.project)
                || change::find(&self.chosen.changes, directory).is_some()
            {
                self.open_up(directory)?;
            }
        }
        self.note_linked_files(&paths)?;
        let untouched = self.untouched_directories(plan)?;
        self.collect_moved_files(plan, &paths)?;
        let changes = self.chosen.changes.clone();
        let steps = || plan.steps.iter().map(|&index| &changes[index]);

        steps().rev().try_for_each(|change| self.clear(change))?;
        steps()
            .filter(|change| is_directory(&change.before))
            .try_for_each(|change| self.make_directory(&change.path))?;
        // The files that have kept their inodes come first, so that their other names can be linked to them.
        let mut rest = Vec::new();
        for (index, change) in changes.iter().enumerate() {
            let Some(before) = change.before.as_ref().filter(|before| !before.is_directory()) else { continue };
            let is_step = indices.contains(&index);
            if !(is_step || (change.is_incidental && before.links > 1))
                || !self.restore_in_place(change, before, is_step)?
            {
                rest.extend(is_step.then_some((change, before)));
            }
        }
        rest.into_iter().try_for_each(|(change, before)| self.put_back(change, before))?;

        for (path, state) in untouched {
            // Only its owner may choose a directory's times.
            let set = |_: &mut Self, at: &Target<'_>| {
                Ok(rustix::fs::utimensat(at.parent, at.name(), &state.times(), AtFlags::SYMLINK_NOFOLLOW))
            };
            if self
                .tree
                .state(&path)?
                .is_some_and(|present| present.id == state.id && present.modified != state.modified)
            {
                let _ = self.at(&path, set)?;
            }
        }

        let mut last =
            Vec::from_iter(std::mem::take(&mut self.opened_up).into_iter().map(|(path, state)| (path, state, None)));
        let directories = steps()
            .chain(plan.times.iter().map(|&index| &changes[index]))
            .filter(|change| is_directory(&change.before));
        let directories = Vec::from_iter(
            directories.filter_map(|change| Some((change.path.clone(), change.before.clone()?, Some(change)))),
        );
        last.retain(|(path, ..)| !directories.iter().any(|(other, ..)| other == path));
        last.extend(directories);
        last.sort_by(|(one, ..), (other, ..)| other.cmp(one));
        for (path, state, change) in last {
            if self.tree.state(&path)?.is_some_and(|present| present.is_directory()) {
                self.at(&path, |this, target| {
                    this.save_attributes(target, change).and_then(|()| set_attributes(target, &state, change))
                })?;
            }
        }
        // While they are shared, changing them would copy them.
        drop(changes);
        Ok(self.forget_used_blobs()?)
    }

    /// Notes every name of a file with several before any is restored, since they change together.
    fn note_linked_files(&mut self, paths: &[PathBuf]) -> Saved {
        let others = self.chosen.changes.iter().filter(|change| change.is_incidental && !is_directory(&change.before));
        for path in paths.iter().chain(&Vec::from_iter(others.map(|change| change.path.clone()))) {
            if self.tree.state(path)?.is_some_and(|present| present.is_file() && present.links > 1) {
                self.at(path, |this, target| this.recorder.before_change(target))?;
            }
        }
        Ok(())
    }

    /// Lists the directories whose entries the run left as they were. Restoring a file may make its entry anew.
    fn untouched_directories(&mut self, plan: &Plan) -> io::Result<Vec<(PathBuf, State)>> {
        let changes = &self.chosen.changes;
        let steps = plan.steps.iter().map(|&index| &changes[index]);
        let in_place = steps.filter(|change| change.before.is_some() && change.after.is_some());
        let mut untouched = Vec::new();
        for parent in BTreeSet::from_iter(in_place.filter_map(|change| change.path.parent())) {
            let state = self
                .tree
                .state(parent)?
                .filter(|state| state.is_directory() && change::find(changes, parent).is_none());
            untouched.extend(state.map(|state| (parent.to_owned(), state)));
        }
        Ok(untouched)
    }

    /// Lets the record say again where the run had moved each file, for an undo after a redo.
    fn forget_used_blobs(&mut self) -> io::Result<()> {
        let Chosen { history, id, changes, .. } = self.chosen;
        let mut has_any = false;
        for change in Rc::make_mut(changes) {
            let is_used =
                |_: &mut Source| matches!(&change.source, Source::Blob(blob) if !history.is_intact(*id, blob));
            if let Some(former) = change.former_source.take_if(is_used) {
                (change.source, has_any) = (former, true);
            }
        }
        if has_any { history.write_changes(*id, changes) } else { Ok(()) }
    }

    /// Works on the entry at a path.
    fn at<T>(
        &mut self,
        path: &Path,
        work: impl FnOnce(&mut Self, &Target<'_>) -> Result<T, crate::SaveError>,
    ) -> Result<T, crate::SaveError> {
        path.clone_into(&mut self.current);
        let parent = self.tree.directory(split(path).0)?;
        work(self, &Target::new(parent.as_fd(), path)?)
    }

    /// Lets us work in a directory that the run has closed, until the end.
    fn open_up(&mut self, path: &Path) -> Saved {
        let is_closed = |state: &State| {
            state.is_directory() && state.mode & 0o700 != 0o700 && state.user == rustix::process::geteuid().as_raw()
        };
        let Some(state) = self.tree.state(path)?.filter(is_closed) else { return Ok(()) };
        self.at(path, |this, target| {
            this.recorder.before_change(target)?;
            Ok(contents::set_mode(target.parent, target.name(), state.mode | 0o700)?)
        })?;
        self.opened_up.push((path.to_owned(), state));
        Ok(())
    }

    /// Gives each file that the run only moved a blob, so that no later step depends on where it is now.
    fn collect_moved_files(&mut self, plan: &Plan, going: &[PathBuf]) -> Saved {
        let (history, id) = (self.chosen.history, self.chosen.id);
        let mut has_any = false;
        for &index in &plan.steps {
            let change = self.chosen.changes[index].clone();
            let (Source::At(place), Some(before)) = (&change.source, &change.before) else { continue };
            let left = change::find(&self.chosen.changes, place).and_then(|there| there.after.as_ref());
            let Some(present) = self.tree.state(place)?.filter(State::is_file) else { continue };
            let has_changed = left.is_none_or(|left| left.stamp() != present.stamp());
            if *place == change.path || (has_changed && self.chosen.blob_before(&change).is_some()) {
                continue;
            }
            let mut blob = Blob { number: u32::MAX / 2 + index as u32, is_rebuildable: false, linked: None, bytes: 0 };
            let (directory, name) =
                (provide_directory(&history.own, Blob::directory(id, false))?, blob.number.to_string());
            // An earlier attempt may have left one.
            let _ = directory.remove_file(&name);
            self.at(place, |this, there| {
                // If that name stays, a link would tie together two files that were never one.
                let may_link = going.binary_search(place).is_ok() || before.links > 1;
                if may_link
                    && rustix::fs::linkat(there.parent, there.name(), &directory, &name, AtFlags::empty()).is_ok()
                {
                    blob.linked = Some(present.stamp());
                    this.moving.insert(present.id);
                    return Ok(());
                }
                let (original, copy) = (there.open()?, provide_file(&directory, &name, false)?);
                contents::set_attributes(&copy, &contents::attributes(&original));
                Ok(contents::copy(&original, &copy)?)
            })?;
            let moved = &mut Rc::make_mut(&mut self.chosen.changes)[index];
            moved.former_source = Some(std::mem::replace(&mut moved.source, Source::Blob(blob)));
            has_any = true;
        }
        if has_any {
            history.write_changes(id, &self.chosen.changes)?;
        }
        Ok(())
    }

    /// Saves what [`set_attributes`] is about to replace.
    fn save_attributes(&mut self, target: &Target<'_>, change: Option<&Change>) -> Saved {
        match change.and_then(|change| change.extended.as_ref()) {
            Some(_) => self.recorder.before_setting_attribute(target),
            None => self.recorder.before_change(target),
        }
    }

    fn save_before_removing(&mut self, target: &Target<'_>) -> Saved {
        match &target.state {
            Some(state) if self.moving.contains(&state.id) => {
                self.recorder.note_parent(target)?;
                self.recorder.before_change(target)
            }
            _ => self.recorder.before_remove(target),
        }
    }

    /// Removes what is at a path, unless something of the same kind is to be there.
    fn clear(&mut self, change: &Change) -> Saved {
        let Some(present) = self.tree.state(&change.path)? else { return Ok(()) };
        match &change.before {
            Some(before) if before.kind() == present.kind() => Ok(()),
            // What others have put in a directory of the run's stays, unless a file needs that place.
            None if present.is_directory() && !self.tree.names(&change.path)?.is_empty() => Ok(()),
            _ => self.remove(&change.path),
        }
    }

    fn remove(&mut self, path: &Path) -> Saved {
        let is_directory = is_directory(&self.tree.state(path)?);
        if is_directory {
            self.tree.names(path)?.into_iter().try_for_each(|name| self.remove(&path.join(name)))?;
        }
        self.at(path, |this, target| {
            this.save_before_removing(target)?;
            Ok(rustix::fs::unlinkat(
                target.parent,
                target.name(),
                if is_directory { AtFlags::REMOVEDIR } else { AtFlags::empty() },
            )?)
        })?;
        if is_directory {
            self.tree.forget();
        }
        Ok(())
    }

    /// Makes a directory and those that it lies in. Whatever else is in the way is saved and removed, never followed.
    fn make_directory(&mut self, path: &Path) -> Saved {
        if self.tree.directory(path).is_ok() {
            return Ok(());
        }
        let parent = path.parent().ok_or(Errno::NOENT)?;
        self.make_directory(parent)?;
        if self.tree.state(path)?.is_some() {
            self.remove(path)?;
        }
        // This also makes the tree forget that the directory was absent, since it looks at the parent.
        self.at(path, |this, target| {
            this.recorder.before_change(target)?;
            Ok(rustix::fs::mkdirat(target.parent, target.name(), Mode::from_raw_mode(0o777))?)
        })
    }

    /// Restores a file that is still the same file, so that its other names and its watchers see that. It gives false if
    /// the file is another one by now.
    fn restore_in_place(&mut self, change: &Change, before: &State, is_step: bool) -> Result<bool, crate::SaveError> {
        let Some(present) = self.tree.state(&change.path)?.filter(State::is_file) else { return Ok(false) };
        let has_same_contents = change.source == Source::At(change.path.clone())
            && change.after.as_ref().is_some_and(|left| left.stamp() == present.stamp());
        let was_written = present.id == before.id && present.links <= before.links;
        let blob = (is_step && !has_same_contents && !self.restored.contains_key(&before.id))
            .then(|| self.chosen.blob_before(change))
            .flatten();
        if !has_same_contents && !was_written && (change.source != Source::At(change.path.clone()) || blob.is_some()) {
            return Ok(false);
        }
        self.restored.entry(before.id).or_insert_with(|| change.path.clone());
        if !is_step {
            return Ok(true);
        }
        self.at(&change.path, |this, target| {
            this.save_attributes(target, Some(change))?;
            let saved = blob.map(|blob| this.chosen.history.open_blob(&blob)).transpose()?;
            if let Some(saved) = saved.filter(|saved| State::of(saved).is_ok_and(|saved| saved.id != present.id)) {
                this.recorder.before_write(target, true)?;
                match contents::open(target.parent, target.name(), OFlags::WRONLY | OFlags::TRUNC) {
                    // A program that is running cannot be written, but it can be replaced.
                    Err(error) if error.kind() == io::ErrorKind::ExecutableFileBusy => {
                        this.restored.remove(&before.id);
                        return Ok(false);
                    }
                    file => this.fill(target.path, &saved, &file?)?,
                }
            }
            set_attributes(&Target::new(target.parent, target.path)?, before, Some(change)).map(|()| true)
        })
    }

    fn fill(&mut self, path: &Path, saved: &File, file: &File) -> io::Result<()> {
        self.recorder.journal.push(&Entry::Filling(path.to_owned()))?;
        self.recorder.journal.flush()?;
        contents::copy(saved, file)
    }

    /// Makes an entry anew.
    fn put_back(&mut self, change: &Change, before: &State) -> Saved {
        let twin = self.restored.get(&before.id).filter(|twin| before.links > 1 && **twin != change.path).cloned();
        let blob = (before.is_file() && twin.is_none()).then(|| self.chosen.blob_before(change));
        if blob == Some(None) {
            self.lost.push(change.path.clone());
            return Ok(());
        }
        self.make_directory(split(&change.path).0)?;
        let twin = twin.map(|twin| self.tree.directory(split(&twin).0).map(|parent| (parent, twin))).transpose()?;
        self.at(&change.path, |this, target| {
            let (parent, name) = (target.parent, target.name());
            this.save_before_removing(target)?;
            if target.state.is_some() {
                rustix::fs::unlinkat(parent, name, AtFlags::empty())?;
            }
            match (twin, blob.flatten(), before.kind()) {
                (Some((there, twin)), ..) => {
                    rustix::fs::linkat(there, split(&twin).1, parent, name, AtFlags::empty())?;
                    // Its own link in the store would pass for a name outside the project.
                    if let Source::Blob(blob @ Blob { linked: Some(_), .. }) = change.source {
                        let _ = this.chosen.history.own.remove_file(blob.path(this.chosen.id));
                    }
                }
                (_, Some(blob), _) => this.bring_back(change, &blob, target)?,
                (.., FileType::Symlink) => rustix::fs::symlinkat(OsStr::from_bytes(&before.target), parent, name)?,
                (.., kind) => rustix::fs::mknodat(parent, name, kind, Mode::from_raw_mode(before.mode), 0)?,
            }
            this.restored.insert(before.id, change.path.clone());
            // It may be the very file that the run has left under another name.
            let restored = Target::new(parent, target.path)?;
            this.save_attributes(&restored, Some(change))?;
            set_attributes(&restored, before, Some(change))
        })
    }

    /// Moves a hard link back, which makes it the very file that it was. A copy is copied again, and stays in the store.
    fn bring_back(&mut self, change: &Change, blob: &str, target: &Target<'_>) -> io::Result<()> {
        let (history, id) = (self.chosen.history, self.chosen.id);
        let is_own_link = matches!(change.source, Source::Blob(own) if own.linked.is_some() && own.path(id) == blob);
        if is_own_link && rustix::fs::renameat(&history.own, blob, target.parent, target.name()).is_ok() {
            return Ok(());
        }
        let (saved, flags) =
            (history.open_blob(blob)?, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC);
        let file = File::from(rustix::fs::openat(target.parent, target.name(), flags, Mode::RUSR | Mode::WUSR)?);
        contents::set_attributes(&file, &contents::attributes(&saved));
        self.fill(target.path, &saved, &file)
    }
}

/// Lists paths with the directories that they lie in, each once and after its parent.
fn with_ancestors(paths: &[PathBuf]) -> Vec<&Path> {
    let (mut all, mut seen) = (Vec::new(), HashSet::new());
    for path in paths {
        let start = all.len();
        all.extend(path.ancestors().take_while(|above| seen.insert(above.as_os_str())));
        all[start..].reverse();
    }
    all
}

/// Gives an entry the mode of `wanted`. With a change, it also gets the owner, the times and the extended attributes.
fn set_attributes(target: &Target<'_>, wanted: &State, change: Option<&Change>) -> Saved {
    let (parent, name, present) = (target.parent, target.name(), target.state.as_ref().ok_or(Errno::NOENT)?);
    let changes_owner = change.is_some() && (present.user, present.group) != (wanted.user, wanted.group);
    if changes_owner {
        // Only root may give a file away.
        let (user, group) = (Uid::from_raw(wanted.user), Gid::from_raw(wanted.group));
        let _ = rustix::fs::chownat(parent, name, Some(user), Some(group), AtFlags::SYMLINK_NOFOLLOW);
    }
    let extended = change.and_then(|change| change.extended.as_ref());
    if let Some(extended) = extended {
        contents::set_mode(parent, name, present.mode | 0o600)?;
        contents::set_attributes(target.open()?, extended);
    }
    if (present.mode != wanted.mode || changes_owner || extended.is_some()) && present.kind() != FileType::Symlink {
        contents::set_mode(parent, name, wanted.mode)?;
    }
    if change.is_some() && present.modified != wanted.modified {
        match rustix::fs::utimensat(parent, name, &wanted.times(), AtFlags::SYMLINK_NOFOLLOW) {
            // Only its owner may choose the times of what others may write.
            Err(Errno::PERM) => {}
            set => set?,
        }
    }
    Ok(())
}
