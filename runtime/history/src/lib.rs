//! What a run changed and what was there before: record, diff, undo and expiry.
//!
//! A [`Recorder`] is told of each change before it happens. It saves what is there, and appends that to a journal.
//! [`History::seal`] later compares the journal with the files, and keeps the net change of each path. Only the first
//! state of a path matters, so a journal is true however far its run came.

mod budget;
mod change;
mod contents;
mod diff;
mod git;
mod journal;
mod overview;
mod rebuildable;
mod recorder;
pub mod repositories;
mod seal;
pub mod small_files;
mod snapshot;
mod state;
mod store;
mod summary;
mod tree;
mod undo;

pub use diff::{Diff, FileDiff};
pub use overview::Overview;
pub use recorder::{MAX_IN_PLACE_BYTES, Recorder, SaveError, Target};
pub use run_code_policy::RunId;
pub use state::{FileId, State};
pub use store::{History, new_run_id};
pub use summary::Listed;
pub use undo::{UndoError, UndoRequest, Undone};
