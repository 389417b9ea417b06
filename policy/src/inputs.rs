//! What the caller knows and this crate does not look up.

use std::path::{Path, PathBuf};

use crate::{BackendKind, Profile};

#[derive(Clone, Default)]
pub struct Machine {
    /// The host's whole environment, secrets included.
    pub env: Vec<(String, String)>,
    /// Whether the jail can show one path at another.
    pub namespaces: bool,
    /// Our binary and its libraries.
    pub own_files: Vec<PathBuf>,
}

impl Machine {
    /// An empty variable counts as unset.
    pub fn variable(&self, name: &str) -> Option<&str> {
        let found = self.env.iter().find(|(known, _)| known == name);
        found.map(|(_, value)| value.as_str()).filter(|value| !value.is_empty())
    }

    /// A variable that holds an absolute path.
    pub(crate) fn path(&self, name: &str) -> Option<&Path> {
        self.variable(name).map(Path::new).filter(|path| path.is_absolute())
    }
}

/// The command line's layer of the config, but for [`BackendFlags`]. Strings are as typed.
// Programs may name every field, so none can be added.
#[derive(Clone, Debug, Default)]
pub struct Flags {
    pub cwd: Option<PathBuf>,
    pub project: Option<PathBuf>,
    /// Trusts the project's config without storing that.
    pub trust: bool,
    /// Treats the project's config as untrusted, whatever is stored. Wins over `trust`.
    pub no_trust: bool,
    pub profile: Option<Profile>,
    pub allow_shell: bool,
    pub allow_read: Vec<String>,
    pub allow_write: Vec<String>,
    pub allow_net: Vec<String>,
    pub allow_env: Vec<String>,
    pub deny_read: Vec<String>,
    pub deny_write: Vec<String>,
    pub deny_net: Vec<String>,
    pub deny_env: Vec<String>,
    pub memory_mb: Option<u32>,
    pub cpu_ms: Option<u64>,
    pub timeout_ms: Option<u64>,
    /// The wall limit if no layer sets one.
    pub default_timeout_ms: Option<u64>,
    /// Runs snippets on the `node` of the `PATH`, with no isolation. The binary sets it from
    /// `PI_RUN_CODE_UNSANDBOXED`, and from nothing else.
    pub unsandboxed: bool,
}

/// The flags that choose the back end. The default leaves that to the config files.
///
/// End a literal with `..BackendFlags::default()`, since releases add fields.
#[derive(Clone, Debug, Default)]
pub struct BackendFlags {
    pub kind: Option<BackendKind>,
    /// This and `container` imply Docker.
    pub image: Option<String>,
    pub container: Option<String>,
    /// Implies the Sprite back end.
    pub sprite: Option<String>,
    /// Where runs start on a Sprite, or in an existing container.
    pub cwd: Option<String>,
}
