//! Which of a run's changes are recorded, and within which bounds. `run-code-history` keeps the records.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{FileRule, Policy, Reason, Right, Source, holds, path_bytes};

/// Names a run, and its record if it changed files. It is written as ten hexadecimal digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct RunId(u64);

impl RunId {
    pub fn from_bits(bits: u64) -> Self {
        Self(bits & 0xff_ffff_ffff)
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:010x}", self.0)
    }
}

impl FromStr for RunId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = u64::from_str_radix(text, 16).ok().filter(|_| text.len() == 10);
        number.map(Self).ok_or_else(|| "a run's id is ten hexadecimal digits, as the history shows it".into())
    }
}

impl From<RunId> for String {
    fn from(id: RunId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for RunId {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

/// Where a project's history is, and the bounds of the whole store.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HistorySettings {
    /// Our state directory, by its real path.
    #[serde(with = "path_bytes")]
    pub state: PathBuf,
    #[serde(with = "path_bytes")]
    pub project: PathBuf,
    pub max_mb: u32,
    pub days: u32,
    /// A job lasts while the user works, so what it finds in a file at its end need not be its own doing.
    pub is_for_job: bool,
}

impl HistorySettings {
    /// Gives the directory that holds the history of all projects.
    pub fn directory(&self) -> PathBuf {
        self.state.join("history/v1")
    }
}

fn is_recorded(rule: &FileRule) -> bool {
    let is_own = rule.reason.is_private() || rule.reason == Reason::Pinned;
    rule.right == Right::Write && rule.source == Source::Host && !is_own
}

impl Policy {
    /// Says whether a change at this normalized path goes in the history. One in the private temp or caches does not.
    pub fn is_recorded(&self, path: &Path) -> bool {
        self.files
            .iter()
            .rfind(|rule| rule.reason != Reason::Pinned && holds(&rule.path, path))
            .is_some_and(is_recorded)
    }

    /// Lists the tops of the places whose changes go in the history.
    pub fn recorded_places(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().filter(|rule| is_recorded(rule)).map(|rule| rule.path.as_path())
    }
}
