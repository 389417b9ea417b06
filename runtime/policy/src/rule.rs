//! One line of the table of files that both walls are built from.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// What holds at and beneath a path, unless a deeper rule says otherwise.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileRule {
    /// As the run sees it: absolute, with no symlink before the last component.
    #[serde(with = "crate::path_bytes")]
    pub path: PathBuf,
    pub right: Right,
    pub source: Source,
    /// `None` if it was absent when the policy was loaded.
    pub found: Option<Found>,
    pub reason: Reason,
}

/// Each includes the one before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Right {
    Hidden,
    Read,
    Write,
}

/// What is shown at a rule's path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Source {
    /// The host's file of the same path.
    Host,
    /// This path of the host: a private directory, or a config without its credentials.
    Replaced(PathBuf),
    /// The host's directory of the same path, beneath a private layer that takes every change. If that cannot be
    /// mounted, the fallback is shown, or else the host's directory, read-only.
    Layered { fallback: Option<PathBuf> },
    /// The jail's own `/proc`.
    Processes,
    /// The jail's own `/dev`.
    Devices,
}

impl Source {
    pub fn is_layered(&self) -> bool {
        matches!(self, Self::Layered { .. })
    }

    /// Says whether the host's own files can be read there.
    pub fn shows_host(&self) -> bool {
        *self == Self::Host || self.is_layered()
    }
}

/// What `lstat` said of a rule's source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Found {
    pub kind: Kind,
    pub device: u64,
    pub inode: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Kind {
    Directory,
    /// Sockets, pipes and devices too.
    File,
    Link,
}

impl From<&Metadata> for Found {
    fn from(metadata: &Metadata) -> Self {
        let kind = match metadata.file_type() {
            kind if kind.is_dir() => Kind::Directory,
            kind if kind.is_symlink() => Kind::Link,
            _ => Kind::File,
        };
        Self { kind, device: metadata.dev(), inode: metadata.ino() }
    }
}

/// Why a rule exists.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reason {
    /// What the profile gives where nothing else applies.
    Profile,
    Project,
    GitDirectory,
    /// The project's private `/tmp` or `/var/tmp`.
    Temp,
    /// Where a tool keeps its cache or what it has installed. What runs write there is private to the project.
    ToolHome,
    Packages,
    SavedOutput,
    /// A toolchain, a tool's config, or a directory on the `PATH`.
    Toolchain,
    /// The system's programs, libraries, devices or name resolution.
    System,
    /// An entry of `allow`.
    Granted,
    /// A symlink, in a place that is not shown, on the way to one that is.
    Link,
    /// An entry of `deny`.
    Denied(Box<Entry>),
    DotEntry,
    Credentials,
    AgentDirectory,
    /// `/run`, with the sockets of the host's services.
    HostServices,
    HostTemp,
    /// Our own state, binary or libraries.
    OwnFiles,
    /// A `.pi/`, or what a link in it leads to.
    PiDirectory,
    /// Another agent's or an editor's config.
    EditorConfig,
    /// It can make git run code, by itself or through a hook manager.
    GitControl,
    /// It says which servers are believed when a secret is sent.
    Authorities,
    /// Were it created, the next run would take a wider directory for the project.
    ProjectMarker,
    /// Its mode kept us from finding what in it is to be hidden or protected.
    Barred,
    /// It must stay where it is, for something protected is reached through it.
    Pinned,
}

impl Reason {
    /// Says whether what is written at such a place is kept in our state, apart from the user's files.
    pub fn is_private(&self) -> bool {
        matches!(self, Self::Temp | Self::ToolHome)
    }

    /// Says whether this is a protection that the user can lift for one change, when they have seen it.
    pub fn can_be_asked_for(&self) -> bool {
        matches!(self, Self::EditorConfig | Self::GitControl)
    }
}

/// An entry of an `allow` or `deny` list, as the user wrote it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub text: String,
    /// The config file that holds it; `None` for a flag.
    pub file: Option<PathBuf>,
}
