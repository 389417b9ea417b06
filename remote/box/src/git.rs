//! What a box must not leave for git outside.

use std::fs;
use std::path::{Path, PathBuf};

use run_code_policy::{Kind, Policy, Reason};
use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;

/// The places that can make git run code and that no mount can guard, being absent or symlinks.
pub struct Unguarded<'p>(Vec<(&'p Path, Option<PathBuf>)>);

impl<'p> Unguarded<'p> {
    pub fn new(policy: &'p Policy, project: &Path) -> Self {
        let outside = policy.files.iter().find(|rule| rule.reason == Reason::GitDirectory);
        let is_shared =
            |path: &Path| path.starts_with(project) || outside.is_some_and(|git| path.starts_with(&git.path));
        let rules = policy.files.iter().filter(|rule| {
            matches!(rule.reason, Reason::GitControl | Reason::Pinned)
                && rule.found.is_none_or(|found| found.kind == Kind::Link)
                && is_shared(&rule.path)
        });
        Self(rules.map(|rule| (&*rule.path, fs::read_link(&rule.path).ok())).collect())
    }

    /// Gives a warning for each that has changed. A `commondir`, which sends git to another config, is renamed.
    pub fn review(self) -> impl Iterator<Item = String> {
        let changed = self.0.into_iter().filter(|(path, link)| {
            path.symlink_metadata().is_ok() && (link.is_none() || fs::read_link(path).ok() != *link)
        });
        changed.map(|(path, _)| {
            let advice = match path.ends_with("commondir").then(|| move_aside(path)).flatten() {
                Some(aside) => format!("It is now {}", aside.display()),
                None => "Read it before you run git here".into(),
            };
            format!("warning: {} was made while the box ran, and can make git run code. {advice}.", path.display())
        })
    }
}

fn move_aside(path: &Path) -> Option<PathBuf> {
    let names = (1u32..).map(|number| path.with_added_extension(format!("refused-{number}")));
    let mut attempts = names.map(|aside| renameat_with(CWD, path, CWD, &aside, RenameFlags::NOREPLACE).map(|()| aside));
    attempts.find(|renamed| *renamed != Err(Errno::EXIST))?.ok()
}
