//! What we installed, kept in our own state, where neither a run nor a clone can put anything.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use run_code_config::{PackageSet, Project};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::Occasion;
use crate::request::{Request, Requests};

const FORMAT: u32 = 1;
/// How long a failure stands before a run tries again.
const RETRY_AFTER: Duration = Duration::from_secs(10 * 60);

/// Tells a file from any copy of it: nobody can choose a file's change time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    inode: u64,
    changed: (i64, i64),
}

impl Stamp {
    pub fn of(path: &Path) -> Option<Self> {
        let file = path.symlink_metadata().ok()?;
        Some(Self { inode: file.ino(), changed: (file.ctime(), file.ctime_nsec()) })
    }
}

pub(crate) fn manifest(set: &PackageSet, name: &str) -> PathBuf {
    set.directory.join("node_modules").join(name).join("package.json")
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Record {
    version: u32,
    pub entries: BTreeMap<String, Entry>,
    /// Of the record's own file.
    #[serde(skip)]
    pub stamp: Option<Stamp>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub request: Request,
    pub outcome: Outcome,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Outcome {
    /// With the stamp of the package's `package.json`.
    Installed(Stamp),
    Failed {
        reason: String,
        retry_at: SystemTime,
    },
}

impl Outcome {
    pub fn failed(reason: &str) -> Self {
        Self::Failed { reason: reason.to_owned(), retry_at: SystemTime::now() + RETRY_AFTER }
    }
}

impl Record {
    fn outcome(&self, name: &str, request: &Request) -> Option<&Outcome> {
        self.entries.get(name).filter(|entry| entry.request == *request).map(|entry| &entry.outcome)
    }

    pub fn has(&self, name: &str, request: &Request) -> bool {
        matches!(self.outcome(name, request), Some(Outcome::Installed(_)))
    }

    /// Whether there is nothing to do. A package that is no longer listed is out of reach, and
    /// goes with the next install.
    pub fn settles(&self, requests: &Requests, occasion: Occasion) -> bool {
        requests.iter().all(|(name, request)| match self.outcome(name, request) {
            Some(Outcome::Installed(_)) => occasion != Occasion::Update,
            Some(Outcome::Failed { retry_at, .. }) => occasion == Occasion::Run && SystemTime::now() < *retry_at,
            None => false,
        })
    }
}

/// Our own directory for one set of packages.
pub(crate) struct SetDirectory(PathBuf);

impl SetDirectory {
    pub fn of(project: &Project, set: &PackageSet) -> Self {
        let key = format!("{:x}", Sha256::digest(set.directory.as_os_str().as_bytes()));
        Self(project.state_dir().join("packages").join(&key[..20]))
    }

    pub fn record_file(&self) -> PathBuf {
        self.0.join("record.json")
    }

    /// The `package-lock.json` of the last install.
    pub fn npm_lock(&self) -> PathBuf {
        self.0.join("npm-lock.json")
    }

    pub fn stages(&self) -> PathBuf {
        self.0.join("stages")
    }

    pub fn lock_file(&self) -> io::Result<File> {
        fs::create_dir_all(&self.0)?;
        File::create(self.0.join("lock"))
    }

    /// Leaves out each package whose files are not the ones that we put there. A record that is
    /// damaged, or of another format, is no record.
    pub fn load(&self, set: &PackageSet) -> Record {
        let stamp = Stamp::of(&self.record_file());
        let stored = fs::read(self.record_file()).ok().and_then(|bytes| serde_json::from_slice::<Record>(&bytes).ok());
        let mut entries =
            stored.filter(|record| record.version == FORMAT).map(|record| record.entries).unwrap_or_default();
        entries.retain(|name, entry| match entry.outcome {
            Outcome::Installed(stamp) => Stamp::of(&manifest(set, name)) == Some(stamp),
            Outcome::Failed { .. } => true,
        });
        Record { version: FORMAT, entries, stamp }
    }

    /// Readers see the old record or the new.
    pub fn store(&self, record: &mut Record) -> io::Result<()> {
        let file = tempfile::NamedTempFile::new_in(&self.0)?;
        fs::write(&file, serde_json::to_vec_pretty(record)?)?;
        file.persist(self.record_file())?;
        record.stamp = Stamp::of(&self.record_file());
        Ok(())
    }
}
