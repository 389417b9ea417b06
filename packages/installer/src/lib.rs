//! Installs the configured packages with the user's npm.
//!
//! npm works in a fresh directory of our own state, where nothing of the project is in or above
//! it. The finished `node_modules` is then swapped in whole, and only after that is it recorded.

mod cancellation;
mod destination;
mod environment;
mod local;
mod npm;
mod record;
mod request;
mod stage;

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::io;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use run_code_config::{PackageSet, Project};
use run_code_policy::{Policy, quote};

pub use self::cancellation::{Cancellation, Cancelled};
use self::destination::Destination;
use self::environment::Reach;
use self::npm::Npm;
use self::record::{Entry, Outcome, Record, SetDirectory, Stamp};
use self::request::{Request, Requests};
use self::stage::Stage;

/// Why each package failed, by its name.
type Failures = BTreeMap<String, String>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    /// A run is waiting, so a recent failure stands and npm's time is bounded.
    Run,
    /// Tries again what has failed.
    ByHand,
    /// Also replaces what is installed, with the newest versions that the config allows.
    Update,
}

/// Where the packages stand.
#[derive(Debug, Default)]
pub struct Installed {
    failures: Failures,
    /// The files that this rests on.
    watched: Vec<(PathBuf, Option<Stamp>)>,
    retry_at: Option<SystemTime>,
}

impl Installed {
    /// Says in sentences why a package cannot be used, and what to do.
    pub fn failure(&self, name: &str) -> Option<String> {
        self.failures.get(name).map(|reason| describe_failure(name, reason))
    }

    /// Costs one `stat` for each package and each config file.
    pub fn is_current(&self) -> bool {
        self.retry_at.is_none_or(|at| SystemTime::now() < at)
            && self.watched.iter().all(|(path, stamp)| Stamp::of(path) == *stamp)
    }

    fn add(&mut self, set: &PackageSet, set_directory: &SetDirectory, requests: &Requests, record: &Record) {
        self.watched.push((set_directory.record_file(), record.stamp));
        for (name, request) in requests {
            self.watched.extend(request.watched());
            match record.entries.get(name).map(|entry| &entry.outcome) {
                Some(Outcome::Installed(stamp)) => self.watched.push((record::manifest(set, name), Some(*stamp))),
                Some(Outcome::Failed { reason, retry_at }) => {
                    if set.packages.iter().any(|package| package.name == *name) {
                        self.failures.insert(name.clone(), reason.clone());
                    }
                    self.retry_at = Some(self.retry_at.map_or(*retry_at, |other| other.min(*retry_at)));
                }
                None => {}
            }
        }
    }
}

fn describe_failure(name: &str, reason: &str) -> String {
    format!(
        "the configured package '{name}' could not be installed ({reason}). \
         Once that is mended, `pi-run-code install` tries again."
    )
}

/// What ends the work on a whole set.
enum Halt {
    Cancelled,
    Failed(String),
}

impl From<io::Error> for Halt {
    fn from(error: io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

pub struct Installer<'a> {
    pub project: &'a Project,
    /// Tells which places a run could have written.
    pub policy: &'a Policy,
    /// The user's whole environment, since npm needs their credentials.
    pub env: &'a [(String, String)],
    pub sets: &'a [PackageSet],
}

impl Installer<'_> {
    /// `None` if a run has to install first. Starts no process, and waits for nothing.
    pub fn find_installed(&self) -> Option<Installed> {
        let mut installed = Installed::default();
        for set in self.sets {
            let (set_directory, requests) = (SetDirectory::of(self.project, set), self.requests(set));
            let record = Some(set_directory.load(set)).filter(|record| record.settles(&requests, Occasion::Run))?;
            installed.add(set, &set_directory, &requests, &record);
        }
        Some(installed)
    }

    /// Blocks until each package is installed or has failed. Also gives the failures of this very
    /// call, in sentences. A package whose update failed is among those, and is still usable.
    pub fn install(
        &self,
        occasion: Occasion,
        progress: &dyn Fn(String),
        cancellation: &Cancellation,
    ) -> Result<(Installed, Vec<String>), Cancelled> {
        let (mut installed, mut news) = (Installed::default(), Vec::new());
        for set in self.sets {
            let (set_directory, requests) = (SetDirectory::of(self.project, set), self.requests(set));
            let task = Task {
                installer: self,
                set,
                set_directory: &set_directory,
                requests: &requests,
                occasion,
                progress,
                cancellation,
            };
            let (record, failures) = task.settle()?;
            installed.add(set, &set_directory, &requests, &record);
            news.extend(failures.iter().map(|(name, reason)| describe_failure(name, reason)));
        }
        Ok((installed, news))
    }

    fn reach(&self) -> Reach<'_> {
        Reach { project: self.project, policy: self.policy }
    }

    fn requests(&self, set: &PackageSet) -> Requests {
        let request = |package| Request::new(package, set.scope, self.project);
        set.packages.iter().chain(&set.shadowed).map(|package| (package.name.clone(), request(package))).collect()
    }
}

/// The work on one config file's packages.
struct Task<'a> {
    installer: &'a Installer<'a>,
    set: &'a PackageSet,
    set_directory: &'a SetDirectory,
    requests: &'a Requests,
    occasion: Occasion,
    progress: &'a dyn Fn(String),
    cancellation: &'a Cancellation,
}

impl Task<'_> {
    fn settle(&self) -> Result<(Record, Failures), Cancelled> {
        let turn = self.wait_for_turn();
        let mut record = self.set_directory.load(self.set);
        if record.settles(self.requests, self.occasion) {
            return Ok((record, Failures::new()));
        }
        let (_lock, built) = match turn {
            Ok(lock) => (Some(lock), self.build(&mut record)),
            Err(halt) => (None, Err(halt)),
        };
        let failures = match built {
            Ok(failures) => failures,
            Err(Halt::Cancelled) => return Err(Cancelled),
            Err(Halt::Failed(reason)) => {
                let is_due =
                    |name: &&String| self.occasion == Occasion::Update || !record.has(name, &self.requests[*name]);
                self.requests.keys().filter(is_due).map(|name| (name.clone(), reason.clone())).collect()
            }
        };
        for (name, reason) in &failures {
            let request = self.requests[name].clone();
            if !record.has(name, &request) {
                record.entries.insert(name.clone(), Entry { request, outcome: Outcome::failed(reason) });
            }
        }
        if let Err(error) = self.set_directory.store(&mut record) {
            (self.progress)(format!("Cannot record the install, so it will be done again: {error}"));
        }
        Ok((record, failures))
    }

    /// The kernel takes the lock back from a process that is killed.
    fn wait_for_turn(&self) -> Result<File, Halt> {
        let lock = self.set_directory.lock_file()?;
        let mut has_told = false;
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(lock),
                Err(TryLockError::Error(error)) => return Err(error.into()),
                Err(TryLockError::WouldBlock) if self.cancellation.is_cancelled() => return Err(Halt::Cancelled),
                Err(TryLockError::WouldBlock) if !std::mem::replace(&mut has_told, true) => {
                    (self.progress)(format!("Waiting for another install into {}", self.set.directory.display()));
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(25)),
            }
        }
    }

    /// If this fails, or gains nothing, the packages that worked before stay as they are.
    fn build(&self, record: &mut Record) -> Result<Failures, Halt> {
        let Self { installer, set, requests, progress, .. } = *self;
        let (kept, mut added): (Vec<&str>, Vec<&str>) =
            requests.keys().map(String::as_str).partition(|name| record.has(name, &requests[*name]));
        let is_update = self.occasion == Occasion::Update;
        let announced = if is_update { [&kept[..], &added[..]].concat() } else { added.clone() };
        progress(format!("Installing {} into {}", announced.join(", "), set.directory.display()));

        let destination = Destination::open(set).map_err(|error| self.cannot_write(&error))?;
        if let Err(error) = destination.hide_from_git() {
            progress(format!("Cannot add the packages' directory to .pi/.gitignore: {error}"));
        }
        let npm = Npm::find(installer.env, installer.reach(), self.occasion, progress, self.cancellation)?;
        let earlier_lock = (!is_update).then(|| self.set_directory.npm_lock());
        let mut stage = Stage::new(self.set_directory, &npm, requests, earlier_lock.as_deref(), &kept)?;
        let mut failures = Failures::new();
        for name in &added {
            let reason = self.needs_user(name).or(stage.objection(&requests[*name], installer.reach())?);
            failures.extend(reason.map(|reason| ((*name).to_owned(), reason)));
        }
        added.retain(|name| !failures.contains_key(*name));
        if added.is_empty() && !is_update {
            return Ok(failures);
        }
        // npm reads those that are installed already again.
        if let Some(reason) = kept.iter().find_map(|name| self.needs_user(name)) {
            return Err(Halt::Failed(reason));
        }

        failures.extend(stage.fill(&kept, &added, progress)?);
        let gained = Vec::from_iter(announced.into_iter().filter(|name| !failures.contains_key(*name)));
        if gained.is_empty() || !stage.is_complete() {
            return Ok(failures);
        }
        let versions = Vec::from_iter(gained.iter().map(|name| stage.describe(name)));
        destination
            .replace_modules(&stage.finish(&self.set_directory.npm_lock())?)
            .map_err(|error| self.cannot_write(&error))?;
        record.entries.clear();
        for (name, request) in requests.iter().filter(|(name, _)| !failures.contains_key(*name)) {
            let stamp =
                Stamp::of(&record::manifest(set, name)).ok_or_else(|| io::Error::other("its files vanished"))?;
            record.entries.insert(name.clone(), Entry { request: request.clone(), outcome: Outcome::Installed(stamp) });
        }
        progress(format!("Installed {}", versions.join(", ")));
        Ok(failures)
    }

    /// Says why only the user may start an install that has this package in it.
    fn needs_user(&self, name: &str) -> Option<String> {
        let is_unasked = self.occasion == Occasion::Run;
        let file = is_unasked
            .then(|| local::untrusted_file(&self.requests[name], self.set.scope, self.installer.reach()))??;
        Some(format!("npm would follow {}, which runs can write; check it, and install by hand", quote::path(&file)))
    }

    fn cannot_write(&self, error: &io::Error) -> Halt {
        Halt::Failed(format!("cannot write {}: {error}", self.set.directory.display()))
    }
}
