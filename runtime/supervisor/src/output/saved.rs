//! The file that holds the whole of an output that was cut. It is private, and kept for a day.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::NamedTempFile;

const KEPT_FOR: Duration = Duration::from_secs(24 * 60 * 60);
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
    for entry in fs::read_dir(directory)?.flatten() {
        let age = entry.metadata().and_then(|metadata| metadata.modified()).map(|time| time.elapsed());
        if matches!(age, Ok(Ok(age)) if age > KEPT_FOR) {
            // Another supervisor may have been quicker.
            let _ = fs::remove_file(entry.path());
        }
    }
    tempfile::Builder::new().prefix("output-").suffix(".txt").tempfile_in(directory)
}
