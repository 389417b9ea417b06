use std::path::PathBuf;

use crate::quote;

/// Why there is no policy. Each message names the cause and the remedy.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ConfigError {
    #[error("{}:{line}:{column}: {problem}", quote::path(file))]
    Invalid { file: PathBuf, line: usize, column: usize, problem: String },
    #[error("cannot read {}: {cause}; repair or remove it", quote::path(file))]
    Unreadable { file: PathBuf, cause: String },
    #[error("{flag} {}: {problem}", quote::shell(value))]
    Flag { flag: &'static str, value: String, problem: String },
    #[error("cannot write {}: {cause}; set XDG_STATE_HOME to a directory that can be written", quote::path(path))]
    State { path: PathBuf, cause: String },
    #[error("the home directory is unknown; set HOME to an absolute path")]
    NoHome,
}
