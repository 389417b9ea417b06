//! Lends a run's files to oxc_resolver, which takes every error for "not there".

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use oxc_resolver::FileMetadata;
use run_code_files::{FileError, FileSystem, Metadata};
use run_code_policy::Denial;

pub(crate) struct Refusal {
    pub path: PathBuf,
    pub denial: Box<Denial>,
}

#[derive(Clone)]
pub(crate) struct Probe {
    /// `None` only from `new`, which the trait demands and nothing here calls.
    files: Option<Arc<dyn FileSystem>>,
    refusals: Arc<Mutex<Vec<Refusal>>>,
}

impl Probe {
    pub fn over(files: Arc<dyn FileSystem>) -> Self {
        Self { files: Some(files), refusals: Arc::default() }
    }

    /// What the policy has refused since the last call.
    pub fn take_refusals(&self) -> Vec<Refusal> {
        std::mem::take(&mut self.refusals.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn ask<T>(
        &self,
        path: &Path,
        call: impl FnOnce(&dyn FileSystem, &Path) -> Result<T, FileError>,
    ) -> Result<T, FileError> {
        let files = self.files.as_deref().ok_or_else(|| io::Error::from(io::ErrorKind::Unsupported))?;
        call(files, path).inspect_err(|error| {
            if let FileError::Denied(denial) = error {
                let refusal = Refusal { path: path.into(), denial: denial.clone() };
                self.refusals.lock().unwrap_or_else(PoisonError::into_inner).push(refusal);
            }
        })
    }
}

fn kind_of(outcome: Result<Metadata, FileError>) -> io::Result<FileMetadata> {
    match outcome {
        Ok(found) => Ok(FileMetadata::new(found.is_file(), found.is_dir(), found.is_symlink())),
        // A hidden directory may hold a readable `node_modules`, so the search must go on beneath it.
        Err(FileError::Denied(_)) => Ok(FileMetadata::new(false, true, false)),
        Err(error) => Err(error.into()),
    }
}

impl oxc_resolver::FileSystem for Probe {
    fn new() -> Self {
        Self { files: None, refusals: Arc::default() }
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        Ok(self.ask(path, |files, path| files.read(path))?)
    }

    fn read_to_string(&self, path: &Path) -> io::Result<String> {
        String::from_utf8(self.read(path)?).map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))
    }

    fn metadata(&self, path: &Path) -> io::Result<FileMetadata> {
        kind_of(self.ask(path, |files, path| files.stat(path)))
    }

    fn symlink_metadata(&self, path: &Path) -> io::Result<FileMetadata> {
        kind_of(self.ask(path, |files, path| files.lstat(path)))
    }

    fn read_link(&self, path: &Path) -> Result<PathBuf, oxc_resolver::ResolveError> {
        Ok(self.ask(path, |files, path| files.read_link(path)).map_err(io::Error::from)?)
    }

    fn canonicalize(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(self.ask(path, |files, path| files.real_path(path))?)
    }
}
