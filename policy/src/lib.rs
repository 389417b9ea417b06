//! Decides what a run may do. Every op asks here first; nothing in this crate touches the system.

mod denial;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use denial::Denial;

/// The variables that hold the Sprites token. No policy passes them on.
const ALWAYS_WITHHELD: [&str; 2] = ["SPRITES_TOKEN", "SPRITE_TOKEN"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Access {
    /// Learning that a path exists and what it is. Packages probe the ancestors of a grant this way.
    Inspect,
    Read,
    Write,
}

/// The rights of one run. The default grants nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Policy {
    /// Real, absolute paths at and beneath which files may be read.
    pub read: Vec<PathBuf>,
    /// Likewise for writing, which implies reading.
    pub write: Vec<PathBuf>,
    pub network: bool,
    pub commands: bool,
    pub environment: bool,
}

impl Policy {
    /// All that the user may do.
    pub fn unconfined() -> Self {
        Self {
            read: Vec::new(),
            write: vec!["/".into()],
            network: true,
            commands: true,
            environment: true,
        }
    }

    /// Judges `real`, an absolute path with no symlink or `..` in it.
    pub fn check_file(&self, access: Access, real: &Path) -> Result<(), Denial> {
        let mut readable = self.read.iter().chain(&self.write);
        let allowed = match access {
            Access::Inspect => readable.any(|grant| real.starts_with(grant) || grant.starts_with(real)),
            Access::Read => readable.any(|grant| real.starts_with(grant)),
            Access::Write => self.write.iter().any(|grant| real.starts_with(grant)),
        };
        allowed.then_some(()).ok_or_else(|| {
            let path = real.to_string_lossy().into_owned();
            match access {
                Access::Write => Denial::Write { path },
                Access::Inspect | Access::Read => Denial::Read { path },
            }
        })
    }

    pub fn check_command(&self, program: &str) -> Result<(), Denial> {
        self.commands.then_some(()).ok_or_else(|| Denial::Command { program: program.to_owned() })
    }

    pub fn check_host(&self, host: &str, port: u16) -> Result<(), Denial> {
        self.network.then_some(()).ok_or_else(|| Denial::Host { host: host.to_owned(), port })
    }

    /// Whether the run sees this variable of the host's environment.
    pub fn passes_variable(&self, name: &str) -> bool {
        self.environment && !ALWAYS_WITHHELD.contains(&name)
    }
}
