use std::path::{Path, PathBuf};

/// The snippet's working directory. The process's own is never used, since the files may be remote.
pub struct Cwd(PathBuf);

impl Cwd {
    pub fn new(path: PathBuf) -> Self {
        Self(path)
    }

    pub fn set(&mut self, path: PathBuf) {
        self.0 = path;
    }

    pub fn resolve(&self, path: &Path) -> PathBuf {
        self.0.join(path)
    }
}
