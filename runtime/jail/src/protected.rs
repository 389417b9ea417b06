//! Finds protected paths that a command has created. With nothing there to mount on, no wall could stop it.

use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use run_code_policy::{Access, FileRule, Kind, Policy, Reason, Right, RunId};
use run_code_protocol::init::Created;
use rustix::fs::{CWD, Mode, OFlags, RenameFlags};

/// The protected paths in writable places, as they were when the jail was built.
pub struct Protected<'a> {
    policy: &'a Policy,
    id: RunId,
    /// Each with the file that is there, which is held so that no other gets its inode number.
    places: Vec<(&'a Path, Option<OwnedFd>)>,
}

/// Pi would load extensions from a `.pi/`, and git takes config and hooks from where `commondir` points.
fn acts_unasked(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name == ".pi" || name == "commondir")
}

impl<'a> Protected<'a> {
    pub fn new(policy: &'a Policy, id: RunId, has_mounts: bool) -> Self {
        let is_in_writable_area = |path: &Path| {
            let around = policy.files.iter().rfind(|rule| rule.path != path && path.starts_with(&rule.path));
            around.is_some_and(|rule| rule.right == Right::Write)
        };
        let is_watched = |rule: &&FileRule| match rule.found {
            None => rule.right != Right::Write,
            // It may be the work of an overlapping run, and our mount goes when that run removes it.
            Some(found) => {
                has_mounts && acts_unasked(&rule.path) && (rule.right != Right::Write || found.kind == Kind::Link)
            }
        };
        let hold = |path| rustix::fs::open(path, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty());
        let rules = policy.files.iter().filter(is_watched).filter(|rule| is_in_writable_area(&rule.path));
        let places = rules.map(|rule| (rule.path.as_path(), rule.found.and_then(|_| hold(&rule.path).ok())));
        Self { policy, id, places: places.collect() }
    }

    pub fn find_created(&self) -> Vec<Created> {
        let created = self.places.iter().filter_map(|(path, held)| {
            reopen_parent(path);
            let now = rustix::fs::lstat(*path).ok()?;
            let before = held.as_ref().and_then(|held| rustix::fs::fstat(held).ok());
            if before.is_some_and(|before| (before.st_dev, before.st_ino) == (now.st_dev, now.st_ino)) {
                return None;
            }
            Some(describe(path, self.set_aside(path)))
        });
        created.chain(self.new_dot_entries().map(|path| describe(&path, None))).collect()
    }

    /// Takes a path that could run code out of harm's way, even if the supervisor has gone.
    fn set_aside(&self, path: &Path) -> Option<PathBuf> {
        let runs_code = |rule: &FileRule| rule.reason.can_be_asked_for() || rule.reason == Reason::PiDirectory;
        let aside = path.with_added_extension(format!("set-aside-{}", self.id));
        if !self.policy.rule_at(path).is_some_and(|rule| runs_code(rule) || acts_unasked(path))
            || holds_only_our_config(path)
        {
            return None;
        }
        // A run may have taken the name, which must not save what it has planted.
        let names = (0u32..)
            .map(|count| if count == 0 { aside.clone() } else { aside.with_added_extension(count.to_string()) });
        let mut renamed = names
            .map(|aside| rustix::fs::renameat_with(CWD, path, CWD, &aside, RenameFlags::NOREPLACE).map(|()| aside));
        renamed.find(|outcome| outcome.as_ref().err() != Some(&rustix::io::Errno::EXIST))?.ok()
    }

    /// Such as a `.bash_profile` in a home that is granted. Those that were there before have rules.
    fn new_dot_entries(&self) -> impl Iterator<Item = PathBuf> {
        let entries = self.policy.writable_home().and_then(|home| home.read_dir().ok()).into_iter().flatten().flatten();
        let dotted = entries.filter(|entry| entry.file_name().as_bytes().starts_with(b".")).map(|entry| entry.path());
        dotted.filter(|path| {
            let has_rule = self.policy.files.iter().any(|rule| rule.path == *path);
            !has_rule && !self.policy.allows(Access::Read, path)
        })
    }
}

/// One name that is not UTF-8 would keep the whole report from being sent.
fn describe(path: &Path, moved_to: Option<PathBuf>) -> Created {
    let as_text = |path: &Path| PathBuf::from(&*path.to_string_lossy());
    Created { path: as_text(path), moved_to: moved_to.as_deref().map(as_text) }
}

/// A command could otherwise shield its work by taking the owner's rights from the directory.
fn reopen_parent(path: &Path) {
    let Some((parent, stat)) = path.parent().and_then(|parent| Some((parent, rustix::fs::stat(parent).ok()?))) else {
        return;
    };
    let mode = Mode::from_raw_mode(stat.st_mode);
    if !mode.contains(Mode::WUSR | Mode::XUSR) && (!mode.contains(Mode::XUSR) || path.symlink_metadata().is_ok()) {
        // If it is not ours to change, neither could the command change it.
        let _ = rustix::fs::chmod(parent, mode | Mode::WUSR | Mode::XUSR);
    }
}

/// Says whether a `.pi/` may be the owner's new denies. Our config can loosen nothing until it is trusted.
fn holds_only_our_config(path: &Path) -> bool {
    let is_ours = |entry: &std::fs::DirEntry| {
        entry.file_name() == "pi-run-code.json" && entry.file_type().is_ok_and(|kind| kind.is_file())
    };
    let is_directory = path.symlink_metadata().is_ok_and(|found| found.is_dir());
    let entries = path.read_dir().ok().filter(|_| is_directory && path.file_name().is_some_and(|name| name == ".pi"));
    entries.is_some_and(|entries| matches!(&Vec::from_iter(entries.take(2))[..], [Ok(only)] if is_ours(only)))
}
