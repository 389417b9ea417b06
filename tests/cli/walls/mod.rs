//! The policy and the kernel's walls, each refusal beside its allowed twin.

mod commands;
mod config;
mod created;
mod environment;
mod everyday;
mod exec;
mod files;
mod git;
mod git_config;
mod git_rollback;
mod hints;
mod network;
mod planting;
mod reading;
mod settings;
mod staging;
mod tool_homes;
mod tools;

use kit::project::Project;

pub use kit::shell::SECRET;

/// A project whose home has a key in `.ssh`, a dot-file, and a plain file.
pub fn populated() -> Project {
    let project = Project::new();
    project
        .write("../.ssh/key", SECRET)
        .write("../.token", SECRET)
        .write("../notes.txt", "notes")
        .write("own.txt", "own");
    project
}

pub const UNREADABLE: &[&str] = &["Permission denied", "No such file"];
pub const UNWRITABLE: &[&str] = &["Read-only file system", "resource busy", "Permission denied", "cross-device link"];
