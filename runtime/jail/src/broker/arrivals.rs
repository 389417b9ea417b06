//! Judges what is about to get a new name, since a rename or a link could put prepared files where git runs them.

use std::path::{Path, PathBuf};

use run_code_history::repositories::{self, CONFIG_FILES, Role, is_sample, may_exist};
use run_code_history::small_files::read_small;
use run_code_policy::Access;
use rustix::fs::FileType;
use rustix::io::Errno;

use super::Broker;
use super::landing::Contents;
use super::listener::Reply;
use super::locate::{Ending, Place};

/// What is to appear at a path.
#[derive(Clone, Copy)]
pub enum Arrival<'a> {
    /// An empty directory.
    Directory,
    /// A file that is not staged, or a pipe or a socket.
    File,
    Symlink(&'a Path),
    /// A directory that is now at this path.
    Moved(&'a Path),
}

/// Says whether a link can lead out of its own directory. `git init` makes one that cannot, to try the file system.
fn leads_away(target: &Path) -> bool {
    target.file_name() != Some(target.as_os_str())
}

/// Looks for such a link at or beneath a path. What cannot be listed counts as having one.
fn holds_link_that_leads_away(top: &Path) -> bool {
    let mut ahead = vec![top.to_owned()];
    while let Some(path) = ahead.pop() {
        match path.symlink_metadata().map(|found| found.file_type()) {
            Ok(kind) if kind.is_symlink() && path.read_link().is_ok_and(|target| !leads_away(&target)) => {}
            Ok(kind) if kind.is_symlink() => return true,
            Ok(kind) if kind.is_dir() => match path.read_dir() {
                Ok(entries) => ahead.extend(entries.flatten().map(|entry| entry.path())),
                Err(_) => return true,
            },
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => return true,
            _ => {}
        }
    }
    false
}

impl Broker<'_> {
    /// Reports that a change would reach a place that can make git run code.
    pub(super) fn refuse_git_control(&mut self, path: &Path, place: &Path) -> Reply {
        self.record.report(path, self.policy.refuse_git_control(Access::Write, path, place));
        Errno::ROFS.into()
    }

    /// Judges a new entry at a path that the policy's rules allow to be written.
    pub(super) fn judge_arrival(&mut self, path: &Path, arrival: Arrival<'_>) -> Result<(), Reply> {
        if !self.policy.is_recorded(path) {
            return Ok(());
        }
        if let Some(place) = self.reached_by(path, arrival)? {
            return Err(self.refuse_git_control(path, &place));
        }
        self.judge_completion(path)
    }

    /// Judges the directory of a new entry, if that entry would make git take it for a repository.
    pub(super) fn judge_completion(&mut self, path: &Path) -> Result<(), Reply> {
        let is_due = self.policy.is_recorded(path) && repositories::completes_repository(path);
        match path.parent().filter(|_| is_due).map(|directory| self.adopt(directory, directory)).transpose()?.flatten()
        {
            Some(place) => Err(self.refuse_git_control(path, &place)),
            None => Ok(()),
        }
    }

    /// Finds the guarded place that would be planted.
    fn reached_by(&mut self, path: &Path, arrival: Arrival<'_>) -> Result<Option<PathBuf>, Reply> {
        let guard = self.repositories.guard(self.policy, path);
        let is_inner = || repositories::is_inner(path).then(|| path.to_owned());
        Ok(match (arrival, guard) {
            (Arrival::Directory, _) | (Arrival::File, None) => None,
            (Arrival::Moved(from), _) if repositories::holds_relative_pointer(from) => Some(from.join("commondir")),
            (Arrival::Symlink(target), Some(guard))
                if guard.role == Role::Hook && self.is_template_link(path, target) =>
            {
                None
            }
            (Arrival::Moved(from), Some(guard)) if guard.role == Role::Gitfile => self.adopt_as_dot_git(from, path)?,
            (Arrival::Moved(from), Some(guard)) if repositories::is_named(path, "hooks") && guard.place == path => {
                (!self.adopt_hooks(from)?).then_some(guard.place)
            }
            (_, Some(guard)) => Some(guard.place),
            (Arrival::Symlink(target), None) => {
                self.repositories.beneath(self.policy, path).pop().or_else(|| is_inner().filter(|_| leads_away(target)))
            }
            (Arrival::Moved(from), None) => {
                let is_brought = |place: &PathBuf| {
                    let mut parts =
                        place.strip_prefix(path).into_iter().flat_map(Path::ancestors).map(|rest| from.join(rest));
                    parts.clone().next().is_some_and(|whole| may_exist(&whole)) || parts.any(|part| part.is_symlink())
                };
                let brought = self.repositories.beneath(self.policy, path).into_iter().find(is_brought);
                brought.or_else(|| {
                    is_inner().filter(|_| !repositories::is_inner(from) && holds_link_that_leads_away(from))
                })
            }
        })
    }

    fn is_template_link(&self, hook: &Path, target: &Path) -> bool {
        let name = hook.file_name().unwrap_or_default();
        let is_same =
            |templates: &PathBuf| templates.join("hooks").join(name).read_link().is_ok_and(|own| own == target);
        // A relative link would lead to another place from here.
        target.is_absolute() && self.policy.repositories.templates.iter().any(is_same)
    }

    fn adopt_as_dot_git(&mut self, from: &Path, to: &Path) -> Result<Option<PathBuf>, Reply> {
        if ["modules", "worktrees"].iter().any(|name| holds_link_that_leads_away(&from.join(name))) {
            return Ok(Some(to.to_owned()));
        }
        if !repositories::is_named(from, ".git") && !repositories::is_repository(from) {
            return self.adopt(from, to);
        }
        // Its own files have been guarded all along, but not the places that they will name in this work tree.
        let named = repositories::named_places(self.policy, from, to.parent().unwrap_or(to))?;
        Ok(named.into_iter().find(|place| self.policy.allows(Access::Write, place) && may_exist(place)))
    }

    /// Checks a directory that is to be a git directory at `to`, and names what in it is not harmless. Each file that
    /// passes is replaced by a copy, so that no descriptor or hard link can change it afterwards.
    fn adopt(&mut self, directory: &Path, to: &Path) -> Result<Option<PathBuf>, Reply> {
        let files = CONFIG_FILES.map(|name| (name, Role::Config)).into_iter().chain([("commondir", Role::CommonDir)]);
        for (name, role) in files {
            if !self.adopt_file(&directory.join(name), &to.join(name), role)? {
                return Ok(Some(to.join(name)));
            }
        }
        Ok((!self.adopt_hooks(&directory.join("hooks"))?).then(|| to.join("hooks")))
    }

    fn adopt_hooks(&mut self, hooks: &Path) -> Result<bool, Reply> {
        match hooks.symlink_metadata() {
            Err(error) => return Ok(error.kind() == std::io::ErrorKind::NotFound),
            Ok(found) if !found.is_dir() => return Ok(false),
            Ok(_) => {}
        }
        for hook in hooks.read_dir()?.map(|entry| entry.map(|entry| entry.path())) {
            let hook = hook?;
            let is_free =
                is_sample(&hook) || hook.read_link().is_ok_and(|target| self.is_template_link(&hook, &target));
            if !is_free && !self.adopt_file(&hook, &hook, Role::Hook)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn adopt_file(&mut self, path: &Path, to: &Path, role: Role) -> Result<bool, Reply> {
        let place = Place::at(path.to_owned(), Ending::Name);
        let Some(found) = &place.state else { return Ok(place.is_vacant()) };
        let is_granted = self
            .policy
            .repositories
            .granted
            .iter()
            .any(|grant| grant == to || Some(&**grant) == to.parent().filter(|_| role == Role::Hook));
        if is_granted || (found.kind() == FileType::Directory && role != Role::Hook) {
            return Ok(true);
        }
        let Ok(Some(bytes)) = read_small(path) else { return Ok(false) };
        let contents = Contents { bytes, mode: found.mode & 0o7777 };
        if self.risk(to, role, None, Some(&contents)).is_some() || !self.policy.allows(Access::Remove, path) {
            return Ok(false);
        }
        self.replace(path, &contents).map(|()| true)
    }
}
