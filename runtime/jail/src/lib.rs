//! The processes around a worker: the fork server, each run's init with its walls, and local commands.
//!
//! None of them has an initialised V8. Only an init has a second thread, its broker, which is idle while the init forks.

#[cfg(not(target_os = "linux"))]
compile_error!("pi-run-code runs on Linux only; elsewhere, use a container or a virtual machine");

mod bounds;
mod broker;
mod command;
mod fork_server;
mod init;
mod probe;
mod process;
mod process_limit;
mod process_tree;
mod protected;
mod unix_socket;
mod walls;

use std::os::fd::OwnedFd;

pub use fork_server::{fork_from_here, serve_standard_input};

/// The worker's `main`, given its socket to the supervisor.
pub type WorkerMain = fn(OwnedFd) -> !;
