//! How a run gets the homes of the user's tools, and what it is told of the settings and processes that it cannot see.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{Access, List, Location, Note, Policy, Profile, Reason, Remedy, Right, holds, path_bytes, quote};

/// The file among a project's layers that is replaced whenever they change.
pub const COVERED: &str = "covered";

/// These list the machine's processes, or find one by its name or its port.
const PROCESS_FINDERS: &[&str] = &["fuser", "killall", "lsof", "pgrep", "pidof", "pkill", "ps", "pstree", "top"];

/// What these keep under their own name in home is for a terminal, or is a login, which has notes of its own.
const WITHOUT_SETTINGS: &[&str] =
    &["bash", "chromium", "env", "gh", "git", "go", "java", "less", "local", "python", "ssh", "yarn", "zsh"];

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolRules {
    /// The directory in our state that keeps the project's layers, if any rule is layered.
    pub layers: Option<PathBuf>,
    /// These take the place of layers where there are no mounts.
    pub copies: Vec<HomeCopy>,
    /// Settings that may be hidden, apart from home's dot-entries.
    pub settings: Vec<ProgramSettings>,
}

/// A private directory into which the broker copies each file of a tool's home, when a command first looks for it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HomeCopy {
    #[serde(with = "path_bytes")]
    pub host: PathBuf,
    #[serde(with = "path_bytes")]
    pub private: PathBuf,
    /// Whether the broker leads the host's path to the private one. Otherwise a variable sends the tool there.
    pub is_redirected: bool,
}

/// A file or directory in which a program looks for the user's settings.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProgramSettings {
    pub program: String,
    #[serde(with = "path_bytes")]
    pub path: PathBuf,
}

/// Gives the program that an entry of home or of `~/.config` is named after, as in `.curlrc`, `.aws` or `ruff.toml`.
pub fn program_of(entry: &str) -> Option<&str> {
    let stem = entry.trim_start_matches('.').split('.').next()?;
    Some(stem.strip_suffix("rc").unwrap_or(stem)).filter(|name| !name.is_empty() && !WITHOUT_SETTINGS.contains(name))
}

/// Moves a path from beneath one directory to beneath another.
fn moved(path: &Path, from: &Path, to: &Path) -> Option<PathBuf> {
    holds(from, path).then(|| to.iter().chain(path.iter().skip(from.iter().count())).collect())
}

impl HomeCopy {
    /// Gives the host's file that belongs at a path of the copy.
    pub fn original(&self, path: &Path) -> Option<PathBuf> {
        moved(path, &self.private, &self.host)
    }
}

impl Policy {
    /// Says whether a normalized path lies in a tool's home, where changes are private.
    pub fn is_in_tool_home(&self, path: &Path) -> bool {
        self.rule_at(path).is_some_and(|rule| rule.reason == Reason::ToolHome && rule.right == Right::Write)
    }

    /// Lists the directories over which a jail may mount a layer. Home comes first, and serves for all that lie in it.
    pub fn layer_bases(&self) -> impl Iterator<Item = &Path> {
        let layered = self.files.iter().filter(|rule| rule.source.is_layered()).map(|rule| rule.path.as_path());
        self.home.iter().map(|home| home.path.as_path()).chain(layered)
    }

    /// Gives the path in a copy to which the broker leads a command's normalized path.
    pub fn redirect_to_copy(&self, path: &Path) -> Option<PathBuf> {
        let copy = self.tools.copies.iter().find(|copy| copy.is_redirected && holds(&copy.host, path))?;
        // What is hidden, redacted or granted in there stays so.
        self.rule_at(path).filter(|rule| holds(&rule.path, &copy.host)).and(moved(path, &copy.host, &copy.private))
    }

    /// Gives the note for a lookup of a process that is not the run's own.
    pub fn explain_processes(&self) -> Option<Note> {
        (self.location == Location::Local && self.profile != Profile::Host)
            .then(|| Note::run("a run sees and signals only its own processes, not the host's or an earlier run's."))
    }

    /// Gives the notes for a program that a command line starts, and that would miss something without a word.
    pub fn explain_program(&self, program: &str) -> Vec<Note> {
        if PROCESS_FINDERS.contains(&program) {
            return Vec::from_iter(self.explain_processes());
        }
        let listed = self.tools.settings.iter().filter(|each| each.program == program).map(|each| each.path.clone());
        let dot_entries = self.home.iter().flat_map(|home| {
            let names = home.present.iter().filter(|(name, _)| name.to_str().and_then(program_of) == Some(program));
            names.map(|(name, _)| home.path.join(name))
        });
        let is_replaced = |path: &Path| self.host_path(path) != path && self.copy_shown_at(path).is_none();
        let mut hidden = Vec::from_iter(listed.filter(|path| is_replaced(path) || !self.allows(Access::Inspect, path)));
        hidden.extend(dot_entries.filter(|path| !self.allows(Access::Inspect, path)));
        hidden.retain(|path| !self.tools.copies.iter().any(|copy| holds(path, &copy.host)));
        hidden.sort();
        hidden.dedup();
        let note = |path: &PathBuf| {
            let fact = format!("{program} ran without your settings in {}, which is hidden.", quote::path(path));
            let granted = || Remedy::Grant(List::Read, path.to_string_lossy().into_owned());
            let denial = self.check_file(Access::Read, path, |_| true).err();
            Note::run(fact).with(denial.map_or_else(granted, |denial| denial.remedy))
        };
        hidden.iter().map(note).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::program_of;

    #[test]
    fn an_entry_is_taken_for_the_settings_of_the_program_that_it_names() {
        for (entry, program) in [(".curlrc", "curl"), (".aws", "aws"), ("ruff.toml", "ruff"), (".psqlrc.old", "psql")] {
            assert_eq!(program_of(entry), Some(program));
        }
        assert_eq!([".", ".rc", ".bashrc", ".ssh"].map(program_of), [None; 4]);
    }
}
