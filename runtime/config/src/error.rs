use std::path::{Path, PathBuf};

use run_code_policy::quote;

/// Why there is no policy. Each message names the cause and the remedy.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ConfigError {
    #[error("{}:{line}:{column}: {problem}", quote::path(file))]
    Invalid { file: PathBuf, line: usize, column: usize, problem: String },
    #[error("cannot read {}: {cause}; repair or remove it", quote::path(file))]
    Unreadable { file: PathBuf, cause: String },
    #[error(
        "{} holds over {most} files, too many to trust with install scripts; name a tarball made by `npm pack`",
        quote::path(directory)
    )]
    LargePackage { directory: PathBuf, most: usize },
    #[error("{flag} {}: {problem}", quote::shell_for_display(value))]
    Flag { flag: &'static str, value: String, problem: String },
    #[error("cannot write {}: {cause}; set XDG_STATE_HOME to a directory that can be written", quote::path(path))]
    State { path: PathBuf, cause: String },
    #[error("the home directory is unknown; set HOME to an absolute path")]
    NoHome,
}

impl ConfigError {
    pub(crate) fn unreadable(file: &Path, cause: impl ToString) -> Self {
        Self::Unreadable { file: file.to_owned(), cause: cause.to_string() }
    }
}
