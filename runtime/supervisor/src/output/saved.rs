//! The file that holds the whole of an output that was cut. It is private, and is removed by the sweep of our state.

use std::fs::DirBuilder;
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// More than can be shown, so output that fits never touches the disk.
const BUFFER_BYTES: usize = 128 * 1024;

pub struct SavedOutput {
    directory: PathBuf,
    unwritten: String,
    file: Option<io::Result<NamedTempFile>>,
}

impl SavedOutput {
    pub fn new(directory: PathBuf) -> Self {
        Self { directory, unwritten: String::new(), file: None }
    }

    pub fn write(&mut self, text: &str) {
        self.unwritten.push_str(text);
        if self.unwritten.len() > BUFFER_BYTES {
            self.file = Some(self.flush());
        }
    }

    pub fn keep(mut self) -> io::Result<PathBuf> {
        Ok(self.flush()?.keep()?.1)
    }

    fn flush(&mut self) -> io::Result<NamedTempFile> {
        let text = std::mem::take(&mut self.unwritten);
        let mut file = self.file.take().unwrap_or_else(|| create(&self.directory))?;
        file.write_all(text.as_bytes()).map(|()| file)
    }
}

fn create(directory: &Path) -> io::Result<NamedTempFile> {
    DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
    tempfile::Builder::new().prefix("output-").suffix(".txt").tempfile_in(directory)
}
