use std::io;

use run_code_policy::Denial;
use rustix::io::Errno;

pub type Result<T> = std::result::Result<T, FileError>;

/// Why a file operation failed.
#[derive(Debug, thiserror::Error)]
pub enum FileError {
    /// The system refused, with this (positive) error number.
    #[error("{}", io::Error::from_raw_os_error(*.0))]
    Os(i32),
    /// The policy refused.
    #[error("{}", .0.fact())]
    Denied(Box<Denial>),
}

impl FileError {
    /// The error number; `EACCES` for a denial.
    pub fn errno(&self) -> i32 {
        match self {
            Self::Os(errno) => *errno,
            Self::Denied(_) => libc::EACCES,
        }
    }
}

impl From<Box<Denial>> for FileError {
    fn from(denial: Box<Denial>) -> Self {
        Self::Denied(denial)
    }
}

impl From<Errno> for FileError {
    fn from(errno: Errno) -> Self {
        Self::Os(errno.raw_os_error())
    }
}

impl From<io::Error> for FileError {
    fn from(error: io::Error) -> Self {
        Self::Os(error.raw_os_error().unwrap_or(match error.kind() {
            io::ErrorKind::InvalidInput => libc::EINVAL,
            io::ErrorKind::OutOfMemory => libc::ENOMEM,
            _ => libc::EIO,
        }))
    }
}

impl From<FileError> for io::Error {
    fn from(error: FileError) -> Self {
        match error {
            FileError::Os(errno) => Self::from_raw_os_error(errno),
            denied => Self::new(io::ErrorKind::PermissionDenied, denied),
        }
    }
}
