//! The policy and the kernel's walls, each refusal beside its allowed twin.

mod commands;
mod config;
mod created;
mod environment;
mod everyday;
mod files;
mod git;
mod hints;
mod network;
mod weak_kernels;

use crate::support::{Project, Run};

pub const SECRET: &str = "fake-secret-7f3a";

/// A project whose home has a key in `.ssh`, a dot-file, and a plain file.
pub fn furnished() -> Project {
    let project = Project::new();
    project
        .write("../.ssh/key", SECRET)
        .write("../.token", SECRET)
        .write("../notes.txt", "notes")
        .write("own.txt", "own");
    project
}

impl Project {
    /// Runs a script with `$`. The value is its output, with the status if it failed.
    pub fn shell_with(&self, flags: &[&str], script: &str) -> Run {
        let script = serde_json::to_string(script).unwrap();
        self.run_with(
            flags,
            &format!("return $({{ nothrow: true, quiet: true }})`bash -euo pipefail -c ${{{script}}}`"),
        )
    }

    pub fn shell(&self, script: &str) -> Run {
        self.shell_with(&[], script)
    }
}

impl Run {
    #[track_caller]
    pub fn assert_command_worked(&self) -> &Self {
        assert_eq!(self.assert_ok().result["effects"]["commands"][0]["exitCode"], 0, "{}", self.text());
        self
    }

    /// The command ran, failed, and said one of these words.
    #[track_caller]
    pub fn assert_command_failed(&self, any_of: &[&str]) -> &Self {
        let output = self.value();
        let output = output.as_str().unwrap();
        assert!(output.contains("[exit code") && any_of.iter().any(|words| output.contains(words)), "{output}");
        assert!(!output.contains(SECRET), "{output}");
        self
    }
}

pub const UNREADABLE: &[&str] = &["Permission denied", "No such file"];
pub const UNWRITABLE: &[&str] = &["Read-only file system", "resource busy", "Permission denied", "cross-device link"];
