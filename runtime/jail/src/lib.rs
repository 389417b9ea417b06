//! The processes around a worker: the fork server, each run's init, and local commands.
//!
//! None of them ever has a second thread or an initialised V8, so each may fork freely.

mod command;
mod fork_server;
mod init;
mod process;
mod process_tree;

use std::os::fd::OwnedFd;

pub use fork_server::{fork_from_here, serve_standard_input};

/// The worker's `main`, given its socket to the supervisor.
pub type WorkerMain = fn(OwnedFd) -> !;
