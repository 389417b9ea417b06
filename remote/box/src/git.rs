//! What git needs in a box, and what a box must not leave for git outside.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use run_code_policy::{Kind, Policy, Reason};
use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;

/// Gives the name and address that a commit in the project would get here, and nothing else of git's config.
pub fn identity(project: &Path) -> BTreeMap<String, String> {
    let mut git = Command::new("git");
    git.arg("-C").arg(project).args(["-c", "user.useConfigOnly=true", "var", "GIT_AUTHOR_IDENT"]).stdin(Stdio::null());
    let identity = git.output().map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default();
    let Some((name, (email, _))) =
        identity.split_once(" <").and_then(|(name, rest)| Some((name, rest.split_once('>')?)))
    else {
        return BTreeMap::new();
    };
    let variables = [
        ("GIT_AUTHOR_NAME", name),
        ("GIT_AUTHOR_EMAIL", email),
        ("GIT_COMMITTER_NAME", name),
        ("GIT_COMMITTER_EMAIL", email),
    ];
    variables.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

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
