//! The facts about this machine that a policy depends on, besides its files.

use std::path::{Path, PathBuf};

#[derive(Clone, Default)]
pub struct Machine {
    /// The host's whole environment, secrets included.
    pub env: Vec<(String, String)>,
    /// Whether the jail can show one path at another.
    pub namespaces: bool,
    /// Whether the jail can have a broker.
    pub broker: bool,
    /// Our binary and its libraries.
    pub own_files: Vec<PathBuf>,
}

impl Machine {
    /// Takes this process's environment, and assumes that the kernel gives namespaces and a broker.
    pub fn of_this_process() -> Self {
        let text = |raw: std::ffi::OsString| raw.to_string_lossy().into_owned();
        let env = std::env::vars_os().map(|(name, value)| (text(name), text(value))).collect();
        Self { env, namespaces: true, broker: true, own_files: Vec::new() }
    }

    /// Gives a variable. An empty one counts as unset.
    pub fn variable(&self, name: &str) -> Option<&str> {
        let found = self.env.iter().find(|(known, _)| known == name);
        found.map(|(_, value)| value.as_str()).filter(|value| !value.is_empty())
    }

    /// Gives a variable, if it holds an absolute path.
    pub(crate) fn path(&self, name: &str) -> Option<&Path> {
        self.variable(name).map(Path::new).filter(|path| path.is_absolute())
    }
}
