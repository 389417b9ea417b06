//! Keeps two of this user's processes from doing the same to one environment at once.

use std::fs::{self, File, TryLockError};
use std::path::Path;
use std::time::Duration;

use crate::{Error, Result};

/// This lock is held until it is dropped, or the process ends.
pub struct Lock {
    _file: File,
}

impl Lock {
    /// Takes the lock, or gives `None` if another process has it.
    pub fn try_take(state: &Path, name: &str) -> Result<Option<Self>> {
        let directory = state.join("environments/v1/locks");
        let failure = |error| Error::Failed(format!("cannot take a lock in {}: {error}", directory.display()));
        let file = fs::create_dir_all(&directory).and_then(|()| File::create(directory.join(name))).map_err(failure)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self { _file: file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(failure(error)),
        }
    }

    pub async fn take(state: &Path, name: &str) -> Result<Self> {
        loop {
            match Self::try_take(state, name)? {
                Some(lock) => return Ok(lock),
                None => tokio::time::sleep(Duration::from_millis(50)).await,
            }
        }
    }
}
