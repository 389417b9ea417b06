//! The files that a run sees, behind its policy.
//!
//! Every file op and the module resolver go through [`FileSystem`], so the project can be on
//! this machine ([`LocalFiles`]) or somewhere else ([`RoutedFiles`]). Error numbers, open flags and mode bits are
//! Linux's, whichever side holds the files.

mod error;
mod file_system;
mod local;
mod metadata;
mod open_flags;
mod remote;
mod routed;

pub use error::{FileError, Result};
pub use file_system::{Change, ChangeKind, CopyOptions, FileSystem, OpenFile, Watcher};
pub use local::{BeforeChange, FileEvent, HostHas, LocalFiles, Supervisor};
pub use metadata::{DirEntry, FileKind, LastLink, Metadata, Owner, Times, Timestamp, VolumeUsage};
pub use open_flags::OpenFlags;
pub use remote::ScriptRunner;
pub use routed::RoutedFiles;
