//! Remembers what both sides had after a transfer.
//!
//! The record stays on this machine, where an environment cannot forge it. The environment holds only its id, which a
//! restored checkpoint takes back along with the files.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use run_code_history::History;
use run_code_policy::{HistorySettings, RunId};
use serde::{Deserialize, Serialize};

use super::manifest::Version;
use super::plan::Versions;
use crate::open_environment::OpenEnvironment;
use crate::workflows::setup_script;
use crate::{Error, Executor, Result};

/// Without its record, a transfer goes by the commit that both sides have.
const KEPT_RECORDS: usize = 50;
const KEPT_HEADS: usize = 200;

#[derive(Serialize, Deserialize)]
struct Record {
    versions: Vec<(OsString, Version)>,
    commit: Option<String>,
    pushed: Vec<String>,
    /// Oldest first.
    pulls: Vec<Pull>,
}

/// A pull that can still be undone. Once it is, its changes must be pulled again, and not pushed back as the user's.
#[derive(Serialize, Deserialize)]
pub struct Pull {
    pub run: RunId,
    /// What the base had at each path that it changed.
    pub before: Vec<(OsString, Option<Version>)>,
}

pub struct Base {
    pub versions: Versions,
    /// The newest commit that both sides had.
    pub commit: Option<String>,
    /// The heads that pushes have sent, oldest first.
    pub pushed: Vec<String>,
}

/// The records of this project and one directory of one environment.
pub struct Bases<'b> {
    executor: &'b Executor,
    target: &'b OpenEnvironment,
    key: String,
    current: Option<String>,
    pulls: Vec<Pull>,
}

impl<'b> Bases<'b> {
    pub async fn open(executor: &'b Executor, target: &'b OpenEnvironment) -> Result<Self> {
        let pair = [executor.project.path().as_os_str().as_bytes(), target.name.as_bytes(), target.cwd.as_bytes()];
        let key = blake3::hash(&pair.join(&0)).to_hex()[..20].to_owned();
        let id = target.sh("read the last transfer", &setup_script("print_transfer", &[&key])).await?;
        let current =
            Some(id.trim().to_owned()).filter(|id| id.len() == 16 && id.bytes().all(|byte| byte.is_ascii_hexdigit()));
        Ok(Self { executor, target, key, current, pulls: Vec::new() })
    }

    fn directory(&self) -> PathBuf {
        self.executor.project.state_dir().join("environments/v1/transfers").join(&self.key)
    }

    pub fn load(&mut self, history: &HistorySettings) -> Option<Base> {
        let bytes = fs::read(self.directory().join(self.current.as_ref()?)).ok()?;
        let Record { versions, commit, pushed, mut pulls } = postcard::from_bytes(&bytes).ok()?;
        let mut versions = Versions::from_iter(versions.into_iter().map(|(name, version)| (name.into(), version)));
        let runs = History::open(history).and_then(|history| history.list()).unwrap_or_default();
        let is_undone = |pull: &Pull| runs.iter().find(|run| run.id == pull.run).map(|run| run.undone);
        for (name, version) in
            pulls.iter().rev().filter(|pull| is_undone(pull) == Some(true)).flat_map(|pull| &pull.before)
        {
            match version {
                Some(version) => versions.insert(name.into(), version.clone()),
                None => versions.remove(Path::new(name)),
            };
        }
        pulls.retain(|pull| is_undone(pull) == Some(false));
        self.pulls = pulls;
        Some(Base { versions, commit, pushed })
    }

    pub async fn store(self, Base { versions, commit, mut pushed }: Base, pull: Option<Pull>) -> Result<()> {
        let (directory, id) = (self.directory(), format!("{:016x}", fastrand::u64(..)));
        let versions = versions.into_iter().map(|(name, version)| (name.into(), version)).collect();
        pushed.dedup();
        pushed.drain(..pushed.len().saturating_sub(KEPT_HEADS));
        let record = Record { versions, commit, pushed, pulls: self.pulls.into_iter().chain(pull).collect() };
        let bytes = postcard::to_stdvec(&record).map_err(std::io::Error::other);
        let written = fs::create_dir_all(&directory).and_then(|()| fs::write(directory.join(&id), bytes?));
        written.map_err(|error| Error::Failed(format!("cannot write to {}: {error}", directory.display())))?;
        let dated = |entry: fs::DirEntry| Some((entry.metadata().ok()?.modified().ok()?, entry.path()));
        let mut records = Vec::from_iter(fs::read_dir(&directory).into_iter().flatten().flatten().filter_map(dated));
        records.sort();
        records.iter().rev().skip(KEPT_RECORDS).for_each(|(_, old)| _ = fs::remove_file(old));
        self.target.sh("note the transfer", &setup_script("note_transfer", &[&self.key, &id])).await.map(drop)
    }
}
