//! Saves whole trees ahead of commands whose changes we cannot see one by one.
//!
//! The copies stay in the store between runs, under names made from each file's inode and `ctime`. So after the first
//! time, a snapshot costs a walk and copies only what has changed.

use std::collections::HashSet;
use std::ffi::OsString;
use std::io;
use std::os::fd::AsFd;
use std::path::Path;

use cap_std::fs::Dir;
use run_code_policy::{Access, Policy};

use crate::journal::Entry;
use crate::recorder::Saved;
use crate::state::{SECOND, Time, now};
use crate::store::{SNAPSHOT, provide_directory, provide_file};
use crate::tree::{self, Tree};
use crate::{MAX_IN_PLACE_BYTES, Recorder, State, Target, contents};

/// A directory that can be rebuilt is left out if it has more entries than this, since every call would walk it twice.
const MAX_REBUILDABLE_ENTRIES: usize = 2000;
/// Timestamps are coarse, so a file that has just changed could change again and keep its `ctime`.
const SETTLING: Time = SECOND / 50;

struct Walk<'w> {
    policy: &'w Policy,
    cache: Dir,
    /// The names in the cache, once a directory is walked. A single file is not worth the listing.
    cached: Option<HashSet<OsString>>,
    /// Whether it has met a file with several names.
    has_links: bool,
}

impl Recorder {
    /// Saves what is at a path, as far as the policy lets a run write it. With `is_whole`, that takes in all beneath it.
    pub fn snapshot(&mut self, path: &Path, is_whole: bool, policy: &Policy) -> Saved {
        let nearest = path.ancestors().map(Path::as_os_str).find(|path| self.noted.contains(*path));
        if nearest.is_some_and(|nearest| self.complete.contains(nearest)) {
            return Ok(());
        }
        // Nothing can be changed in a directory that cannot be searched. Opening it up would have us note the wrong mode.
        let (mut tree, directory) = (Tree::default(), tree::split(path).0);
        let Ok(parent) = directory.join(".").metadata().and_then(|_| tree.directory(directory)) else { return Ok(()) };
        let target = Target::new(parent.as_fd(), path)?;

        let mut walk =
            Walk { policy, cache: provide_directory(&self.history.own, SNAPSHOT)?, cached: None, has_links: false };
        if path.parent().is_some_and(|parent| policy.allows(Access::Write, parent)) {
            self.note_parent(&target)?;
        }
        match &target.state {
            Some(state) if state.is_directory() && !is_whole => {
                self.note(path, &target.state)?;
                target.open().map_or(Ok(()), |directory| self.note_extended(state.id, &directory, true))?;
            }
            Some(state) if state.is_directory() => self.save_tree(&target, &mut walk, false)?,
            _ => {
                self.save_tree(&target, &mut walk, false)?;
                // A directory may be moved here.
                self.journal.push(&Entry::Listed(path.to_owned()))?;
            }
        }
        // A file's other names change with it, and only a walk can find them.
        let project = self.history.settings.project.clone();
        if walk.has_links && path != project {
            self.snapshot(&project, true, policy)?;
        }
        Ok(self.journal.flush()?)
    }

    fn save_tree(&mut self, top: &Target<'_>, walk: &mut Walk<'_>, is_in_rebuildable: bool) -> Saved {
        if self.complete.contains(top.path.as_os_str()) {
            return Ok(());
        }
        // What the run cannot write has no entry, and sealing passes over it too.
        if !walk.policy.allows(Access::Write, top.path) || top.path.starts_with(&self.history.settings.state) {
            return Ok(self.journal.push(&Entry::Skipped(top.path.to_owned()))?);
        }
        self.note(top.path, &top.state)?;
        let Some(state) = top.state.as_ref().filter(|state| state.is_directory()) else {
            if let Some(state) = top.state.as_ref().filter(|state| self.is_unsaved(state.id)) {
                walk.has_links |= state.links > 1 && !self.is_rebuildable(top.path);
                self.cache_file(top, state, walk)?;
            }
            self.complete.insert(top.path.into());
            return Ok(());
        };

        let is_rebuildable = is_in_rebuildable || self.is_rebuildable(top.path);
        let is_left_out = is_rebuildable && !is_in_rebuildable && is_large(top.path);
        let opened = top.open().and_then(|directory| Ok((directory, tree::names(top.parent, top.name())?)));
        // What we cannot list, the run cannot list either.
        let Some((directory, names)) = opened.ok().filter(|_| !is_left_out) else { return Ok(()) };
        self.note_extended(state.id, &directory, true)?;
        if walk.cached.is_none() {
            walk.cached = Some(walk.cache.entries()?.flatten().map(|entry| entry.file_name()).collect());
        }
        tree::searching(&directory, state, || {
            names.iter().try_for_each(|name| {
                self.save_tree(&Target::new(directory.as_fd(), &top.path.join(name))?, walk, is_rebuildable)
            })
        })?;
        self.complete.insert(top.path.into());
        Ok(self.journal.push(&Entry::Listed(top.path.to_owned()))?)
    }

    fn cache_file(&mut self, file: &Target<'_>, state: &State, walk: &Walk<'_>) -> Saved {
        if state.size > MAX_IN_PLACE_BYTES {
            // A link keeps it from being removed or replaced. If there can be none, the result names the file as lost.
            let _ = self.keep_link(file, state);
            return Ok(self.journal.push(&Entry::Unsaved(state.id))?);
        }
        let mut name = format!("{:x}-{:x}-{:x}", state.id.device, state.id.inode, state.changed);
        if now() - state.changed < if state.changed % SECOND == 0 { 2 * SECOND } else { SETTLING } {
            name += &format!("-{}", crate::new_run_id());
        }
        if !walk
            .cached
            .as_ref()
            .map_or_else(|| walk.cache.exists(&name), |cached| cached.contains(&OsString::from(&name)))
        {
            let original = match file.open() {
                Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied) => {
                    return Ok(());
                }
                opened => opened?,
            };
            self.take_room(state.allocated)?;
            let staged = format!("{}.new", self.id);
            let copy = provide_file(&walk.cache, &staged, false)?;
            contents::set_attributes(&copy, &contents::attributes(&original));
            let copied = contents::copy(&original, &copy).and_then(|()| walk.cache.rename(&staged, &walk.cache, &name));
            copied.inspect_err(|_| _ = walk.cache.remove_file(&staged))?;
        }
        self.unsaved.remove(&state.id);
        Ok(self.journal.push(&Entry::Cached(state.id, name))?)
    }
}

fn is_large(top: &Path) -> bool {
    let (mut ahead, mut count) = (vec![top.to_owned()], 0);
    while let Some(directory) = ahead.pop() {
        for entry in directory.read_dir().into_iter().flatten().flatten() {
            count += 1;
            if count > MAX_REBUILDABLE_ENTRIES {
                return true;
            }
            ahead.extend(entry.file_type().is_ok_and(|kind| kind.is_dir()).then(|| entry.path()));
        }
    }
    false
}
