//! The index of a project's records, from which the history is listed and expired without opening any of them.

use std::collections::HashSet;
use std::io::{self, Write};

use cap_std::fs::Dir;
use serde::{Deserialize, Serialize};

use crate::overview::Overview;
use crate::state::SECOND;
use crate::store::{provide_file, replace};
use crate::{History, RunId};

pub const INDEX: &str = "index";
/// How many of a record's paths the index has.
const NAMED_PATHS: usize = 5;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub id: RunId,
    pub label: String,
    /// When it made its first change, and when it ended, in nanoseconds since 1970.
    pub began: i64,
    pub ended: i64,
    pub created: usize,
    pub changed: usize,
    pub removed: usize,
    pub paths: Vec<String>,
    pub undoes: Option<RunId>,
    /// For an undo, whether it left nothing of that run.
    pub is_whole: bool,
    /// The room that it takes: all of it, then what can be rebuilt, then the copies among the rest.
    pub bytes: u64,
    pub rebuildable_bytes: u64,
    pub copied_bytes: u64,
}

impl Summary {
    /// Counts a record's changes, and leaves the rest to be filled in.
    pub fn new(id: RunId, overview: &Overview) -> Self {
        Self {
            id,
            label: String::new(),
            began: 0,
            ended: 0,
            created: overview.created.len(),
            changed: overview.changed.len(),
            removed: overview.removed.len(),
            paths: overview.paths().take(NAMED_PATHS).map(|path| path.to_string_lossy().into_owned()).collect(),
            undoes: None,
            is_whole: false,
            bytes: 0,
            rebuildable_bytes: 0,
            copied_bytes: 0,
        }
    }
}

/// A run in the history.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Listed {
    pub id: RunId,
    /// When it made its first change, in seconds since 1970.
    pub time: i64,
    /// Its commands, or the start of its snippet.
    pub label: String,
    pub created: usize,
    pub changed: usize,
    pub removed: usize,
    /// The first few paths.
    pub paths: Vec<String>,
    /// For an undo, the run that it took back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub undoes: Option<RunId>,
    /// Whether an undo has taken it back.
    pub undone: bool,
}

/// Reads a project's summaries, newest first. A line that a crash cut short is passed over.
pub fn read(own: &Dir) -> Vec<Summary> {
    let (bytes, mut seen) = (own.read(INDEX).unwrap_or_default(), HashSet::new());
    let lines = bytes.rsplit(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice::<Summary>(line).ok());
    let mut summaries = Vec::from_iter(lines.filter(|summary| seen.insert(summary.id)));
    summaries.sort_by_key(|summary| std::cmp::Reverse(summary.began));
    summaries
}

/// The line feed comes first, so that a line which was cut short cannot spoil the next.
fn line(summary: &Summary) -> io::Result<Vec<u8>> {
    Ok([&b"\n"[..], &serde_json::to_vec(summary)?].concat())
}

/// Adds a summary. The caller holds the store's lock.
pub fn append(own: &Dir, summary: &Summary) -> io::Result<()> {
    provide_file(own, INDEX, true)?.write_all(&line(summary)?)
}

/// Replaces the summaries. The caller holds the store's lock.
pub fn write(own: &Dir, summaries: &[Summary]) -> io::Result<()> {
    replace(own, INDEX, &summaries.iter().map(line).collect::<io::Result<Vec<_>>>()?.concat())
}

/// Finds the runs that are undone, given summaries with the newest first. An undo that was itself undone counts for nothing.
pub fn undone(summaries: &[Summary]) -> HashSet<RunId> {
    let mut undone = HashSet::new();
    for summary in summaries.iter().filter(|summary| summary.is_whole) {
        undone.extend(summary.undoes.filter(|_| !undone.contains(&summary.id)));
    }
    undone
}

impl History {
    /// Lists the runs that changed files, newest first.
    pub fn list(&self) -> io::Result<Vec<Listed>> {
        self.seal_abandoned()?;
        self.expire()?;
        let summaries = read(&self.own);
        let undone = undone(&summaries);
        let listed = |Summary { id, label, began, created, changed, removed, paths, undoes, .. }| {
            let time = began / SECOND as i64;
            Listed { id, time, label, created, changed, removed, paths, undoes, undone: undone.contains(&id) }
        };
        Ok(summaries.into_iter().map(listed).collect())
    }
}
