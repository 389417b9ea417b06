//! Lets a run write in the homes of the user's tools, and leaves the user's own files there as they are.
//!
//! With mounts, a jail gets an overlay of three directories: the host's, the project's kept layer, and an upper one of
//! its own, since overlays cannot share that. When the run ends, the upper directory is merged into the kept layer.
//! Without mounts, [`Copies`] fills a private directory with the host's files, as commands look for them.
//!
//! Runs have had a say in every name here, so no symlink may lead out of the directory that is being worked in.

mod copies;
mod covered;
mod merge;
mod store;
mod tree;

pub use copies::Copies;
pub use store::{Overlay, Scratch, Store};
pub use tree::{disk_usage, remove as remove_tree};
