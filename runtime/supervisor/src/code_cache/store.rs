//! The cache's files. Each is V8's data, then a digest of it, since V8 would crash on damaged data.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::SystemTime;

use run_code_protocol::MB;
use run_code_protocol::code::Digest;
use run_code_protocol::worker::Preparation;
use run_code_sandbox::Host;

const MAX_BYTES: u64 = 256 * MB as u64;

pub struct Store {
    directory: PathBuf,
    salt: blake3::Hasher,
}

/// Covers the binary, whose engine the code is for; and the project, which must not learn what another has loaded.
pub fn salt(Host { project, machine, .. }: &Host) -> blake3::Hasher {
    let mut salt = blake3::Hasher::new();
    if let Some(Ok(binary)) = machine.own_files.first().map(fs::metadata) {
        salt.update(format!("{} {} {}\n", binary.len(), binary.mtime(), binary.mtime_nsec()).as_bytes());
    }
    salt.update(project.path().as_os_str().as_bytes());
    salt
}

impl Store {
    pub fn new(host: &Host) -> Self {
        Self { directory: host.project.state_dir().join("code"), salt: salt(host) }
    }

    /// V8 refuses data that was made under another memory limit.
    pub fn name(&self, digest: &Digest, preparation: &Preparation) -> String {
        self.salt.clone().update(&preparation.memory_bytes.to_le_bytes()).update(digest).finalize().to_string()
    }

    pub fn read(&self, name: &str) -> Option<Vec<u8>> {
        let mut file = File::open(self.directory.join(name)).ok()?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).ok()?;
        let (code, check) = bytes.split_last_chunk::<{ blake3::OUT_LEN }>()?;
        if blake3::hash(code) != *check {
            return None;
        }
        bytes.truncate(code.len());
        // The time only decides what is dropped first.
        let _ = file.set_modified(SystemTime::now());
        Some(bytes)
    }

    pub fn write(&self, name: &str, mut code: Vec<u8>) -> io::Result<()> {
        code.extend(blake3::hash(&code).as_bytes());
        fs::create_dir_all(&self.directory)?;
        let mut staged = tempfile::NamedTempFile::new_in(&self.directory)?;
        staged.write_all(&code)?;
        staged.persist(self.directory.join(name))?;
        self.trim_to(MAX_BYTES)
    }

    /// Drops what was used longest ago.
    fn trim_to(&self, max_bytes: u64) -> io::Result<()> {
        let entries = fs::read_dir(&self.directory)?.flatten();
        let mut files = Vec::from_iter(entries.filter_map(|entry| Some((entry.metadata().ok()?, entry.path()))));
        files.sort_by_key(|(file, _)| std::cmp::Reverse(file.modified().ok()));
        let mut total = 0;
        for (file, path) in files {
            total += file.len().next_multiple_of(file.blksize().max(1));
            if total > max_bytes {
                // Another supervisor may have been first.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn what_was_used_longest_ago_is_dropped_first() {
        let directory = tempfile::tempdir().unwrap();
        let store = Store { directory: directory.path().into(), salt: blake3::Hasher::new() };
        for (age, name) in [(30, "used again"), (20, "old"), (10, "new")] {
            store.write(name, vec![0; MB]).unwrap();
            let file = File::open(directory.path().join(name)).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_secs(age)).unwrap();
        }
        assert_eq!(store.read("used again"), Some(vec![0; MB]));
        store.trim_to(3 * MB as u64).unwrap();
        assert_eq!(["used again", "old", "new"].map(|name| store.read(name).is_some()), [true, false, true]);
    }
}
