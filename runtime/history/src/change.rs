//! The net change of one path in a sealed record.

use std::path::PathBuf;

use run_code_policy::path_bytes;
use serde::{Deserialize, Serialize};

use crate::contents::Attributes;
use crate::state::{Stamp, Time};
use crate::{MAX_IN_PLACE_BYTES, RunId, State};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    #[serde(with = "path_bytes")]
    pub path: PathBuf,
    pub before: Option<State>,
    pub after: Option<State>,
    /// Where the contents of `before` are, if that is a file.
    pub source: Source,
    /// What `source` was, until an undo gave the moved file a blob.
    pub former_source: Option<Source>,
    /// The extended attributes of `before`, if they are known.
    pub extended: Option<Attributes>,
    /// Of the contents of `after`, for the first few small files. For git's index it covers only the entries.
    pub digest: Option<[u8; 32]>,
    /// When the run first touched it.
    pub at: Time,
    /// The run changed only a directory's times, or another name of the same file.
    pub is_incidental: bool,
    /// It changed after the run had ended and before the record was sealed, so `after` is not the run's work.
    pub is_stale: bool,
    pub is_rebuildable: bool,
}

impl Change {
    /// Says whether the old contents are gone, because the file was too large to copy and was written in place. If it was
    /// removed after that, its blob has it as it was then.
    pub fn is_unsaved(&self) -> bool {
        match (&self.source, &self.before) {
            (Source::Blob(blob), Some(before)) if before.size > MAX_IN_PLACE_BYTES => {
                blob.linked.is_some_and(|stamp| stamp != before.stamp())
            }
            (source, _) => *source == Source::Lost,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Source {
    /// It was not a file.
    None,
    Blob(Blob),
    /// The file is unchanged at this path, where the run left it.
    At(#[serde(with = "path_bytes")] PathBuf),
    /// It was too large to copy, and was written in place.
    Lost,
}

/// A file of the store that holds saved contents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blob {
    pub number: u32,
    pub is_rebuildable: bool,
    /// If it is a hard link to the original and not a copy, what the original looked like.
    pub linked: Option<Stamp>,
    pub bytes: u64,
}

impl Blob {
    /// Names a record's directory of blobs. Those that can be rebuilt stand apart, so that they can be dropped alone.
    pub fn directory(id: RunId, is_rebuildable: bool) -> String {
        format!("{id}.{}", if is_rebuildable { "rebuildable" } else { "kept" })
    }

    /// Gives its path in the project's directory of the store.
    pub fn path(&self, id: RunId) -> String {
        format!("{}/{}", Self::directory(id, self.is_rebuildable), self.number)
    }
}

/// Says whether a state is that of a directory.
pub fn is_directory(state: &Option<State>) -> bool {
    state.as_ref().is_some_and(State::is_directory)
}

/// Finds a path among changes that are sorted by path.
pub fn find<'c>(changes: &'c [Change], path: &std::path::Path) -> Option<&'c Change> {
    changes.binary_search_by(|change| change.path.as_path().cmp(path)).ok().map(|index| &changes[index])
}
