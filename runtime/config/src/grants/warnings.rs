//! What the user should know before granting a path. None of this decides anything.

use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use run_code_policy::{Access, Cause, List, Policy, Reason, holds};

use super::Grant;
use crate::project::MARKERS;
use crate::survey::Survey;
use crate::{Machine, Project};

/// Beneath home, or absolute. A shell, an editor or the system runs what these hold.
const START_UP: &[&str] = &[
    ".bash_aliases",
    ".bash_login",
    ".bash_logout",
    ".bash_profile",
    ".bashrc",
    ".bashrc.d",
    ".cargo/config.toml",
    ".cargo/env",
    ".claude",
    ".codex",
    ".config/autostart",
    ".config/environment.d",
    ".config/fish",
    ".config/git",
    ".config/nvim",
    ".config/systemd",
    ".config/zsh",
    ".emacs",
    ".emacs.d",
    ".gitconfig",
    ".local/bin",
    ".local/share/applications",
    ".local/share/systemd",
    ".npmrc",
    ".oh-my-zsh",
    ".profile",
    ".ssh",
    ".tmux.conf",
    ".vim",
    ".vimrc",
    ".xprofile",
    ".zlogin",
    ".zprofile",
    ".zshenv",
    ".zshrc",
    "/etc",
    "/usr",
    "/var/spool/cron",
];
const MAX_ENTRIES_LOOKED_AT: usize = 1000;
const SECRET_STARTS: [&str; 2] = [".env", "id_"];
const SECRET_ENDS: [&str; 6] = [".pem", ".key", ".p12", ".pfx", ".kdbx", ".tfstate"];
const SECRET_WORDS: [&str; 4] = ["credential", "secret", "password", "token"];

/// The policies without the grant and with it.
pub struct Comparison<'c> {
    pub before: &'c Policy,
    pub after: &'c Policy,
    pub project: &'c Project,
    pub machine: &'c Machine,
}

fn has_secret_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    SECRET_STARTS.iter().any(|start| name.starts_with(start))
        || SECRET_ENDS.iter().any(|end| name.ends_with(end))
        || SECRET_WORDS.iter().any(|word| name.contains(word))
}

/// Looks at a directory and its first entries, since a walk could take long.
fn holds_project(path: &Path, survey: &mut Survey) -> bool {
    let entries = Vec::from_iter(survey.list(path).iter().take(MAX_ENTRIES_LOOKED_AT).map(|(name, _)| path.join(name)));
    let mut directories = [path].into_iter().chain(entries.iter().map(PathBuf::as_path));
    directories.any(|directory| MARKERS.iter().any(|marker| directory.join(marker).exists()))
}

impl Comparison<'_> {
    pub fn warnings(&self, grant: &Grant, survey: &mut Survey) -> Vec<&'static str> {
        let path = grant.path();
        let runs_later = (grant.list == List::Write).then(|| self.runs_later(path, survey)).flatten();
        let is_socket = path.symlink_metadata().is_ok_and(|found| found.file_type().is_socket());
        let service = (is_socket || ["/run", "/dev", "/sys"].iter().any(|place| holds(Path::new(place), path)))
            .then_some(
                "Outside the sandbox: it leads to this machine's services or devices, which act with your rights.",
            );
        Vec::from_iter([self.private(path, survey), runs_later, service].into_iter().flatten())
    }

    fn private(&self, path: &Path, survey: &mut Survey) -> Option<&'static str> {
        let home = survey.resolve(self.project.home()).real;
        let top = path.strip_prefix(&home).ok().and_then(|rest| rest.iter().next());
        let is_dot_entry = top.is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        let reason = self.before.rule_at(path).map(|rule| &rule.reason);
        if reason == Some(&Reason::Credentials) || has_secret_name(path) {
            Some("Private: it may hold credentials.")
        } else if is_dot_entry || reason == Some(&Reason::DotEntry) {
            Some("Private: it is among your home's dot-entries, where programs keep logins and keys.")
        } else if holds(path, &home) {
            Some("Private: it is all of your home but for the dot-entries.")
        } else if holds(&survey.resolve(Path::new("/tmp")).real, path) {
            Some("Private: it is in this machine's /tmp, which other programs use. A run has a /tmp of its own.")
        } else {
            None
        }
    }

    fn runs_later(&self, path: &Path, survey: &mut Survey) -> Option<&'static str> {
        let mut opens = |place: PathBuf| {
            let real = survey.resolve(&place).real;
            holds(&real, path) || (holds(path, &real) && self.after.writes_host(&real))
        };
        let on_path = self.machine.variable("PATH").unwrap_or_default().split(':').map(PathBuf::from);
        let denial = self.before.check_file(Access::Write, path, Path::exists).err();
        if denial.is_some_and(|denial| matches!(denial.cause, Cause::Protected(..)))
            || path.iter().any(|name| name == ".git")
        {
            Some("Runs code later: git, an editor or another agent acts on it, outside the sandbox.")
        } else if on_path.filter(|directory| directory.is_absolute()).any(&mut opens) {
            Some("Runs code later: it has programs on your PATH, which you run outside the sandbox.")
        } else if START_UP.iter().any(|name| opens(self.project.home().join(name))) {
            Some("Runs code later: your shell or another program acts on it, outside the sandbox.")
        } else if self.before.rule_at(path).is_some_and(|rule| rule.reason == Reason::Toolchain) {
            Some("Runs code later: it is part of a toolchain, which you run outside the sandbox.")
        } else if holds_project(path, survey) {
            Some("Runs code later: it has projects in it, whose scripts and settings you run outside the sandbox.")
        } else {
            None
        }
    }
}
