//! Runs TypeScript snippets, each in a disposable worker process, confined by the kernel.
//!
//! A [`Runtime`] keeps workers ready. It needs a tokio runtime, and the `pi-run-code` binary to make them from.

mod code_cache;
mod commands;
mod conditions;
pub mod doctor;
mod fork_server;
mod gaps;
mod jail;
mod link;
mod network;
mod output;
mod packages;
mod receipt;
mod remote;
mod report;
mod request;
mod run;
mod spares;
mod status;
mod temp_files;
mod watchdog;

use std::io;
use std::sync::{Arc, Mutex};

use tokio::sync::{Semaphore, mpsc};

pub use conditions::this_environment;
pub use fork_server::Launcher;
pub use packages::InstallReport;
pub use report::describe_error;
pub use request::{Answer, Event, OutputMode, RunRequest};
pub use run_code_policy::{BackendFlags, BackendKind, ConfigError, Flags, Profile, Project};
pub use run_code_protocol::{
    CommandEffect, Effects, ErrorKind, FORK_SERVER_ARGUMENT, Image, Level, Limits, Log, MAX_SNIPPET_BYTES,
    MAX_VALUE_BYTES, RunError, RunResult, Usage,
};
pub use status::{ConfiguredPackage, EnvironmentStatus, PendingTrust, RunLimits, SpritesStatus, Status, Walls};

use crate::code_cache::CodeCache;
use crate::conditions::Ground;
use crate::gaps::Gap;
use crate::packages::Packages;
use crate::remote::Connector;
use crate::spares::Spares;

/// Later calls wait their turn. Each run costs three processes and some descriptors.
const MAX_RUNS_AT_ONCE: usize = 64;

pub struct Options {
    pub launcher: Launcher,
    /// The last layer over the config files, as on the command line.
    pub flags: Flags,
    /// How many workers to keep ready.
    pub spares: usize,
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    System(#[from] io::Error),
}

pub struct Runtime {
    ground: Arc<Ground>,
    spares: Arc<Spares>,
    code_cache: Arc<CodeCache>,
    packages: Packages,
    connector: Connector,
    turns: Semaphore,
    /// Each gap is told in one result, not in all.
    gaps_told: Mutex<Vec<Gap>>,
}

impl Runtime {
    /// Fixes the project. The config is read again whenever it has changed, and a run reports what is wrong with it.
    ///
    /// # Errors
    ///
    /// If a directory in the flags is missing, or the binary cannot be started or is of another version.
    pub fn start(options: Options) -> Result<Self, StartError> {
        Self::start_on(BackendFlags::default(), options)
    }

    /// Starts on another back end than that of the config files.
    ///
    /// # Errors
    ///
    /// As [`Self::start`].
    pub fn start_on(backend: BackendFlags, Options { launcher, flags, spares }: Options) -> Result<Self, StartError> {
        let (ground, server) = Ground::with_fork_server(flags, backend, launcher)?;
        let ground = Arc::new(ground);
        let spares = Spares::start(server, spares, ground.clone());
        Ok(Self {
            code_cache: CodeCache::new(&ground, spares.clone()),
            spares,
            ground,
            packages: Packages::default(),
            connector: Connector::default(),
            turns: Semaphore::new(MAX_RUNS_AT_ONCE),
            gaps_told: Mutex::default(),
        })
    }

    pub fn project(&self) -> &Project {
        &self.ground.project
    }

    /// # Errors
    ///
    /// If a config file or a flag is invalid, as things stand.
    pub fn check_config(&self) -> Result<(), ConfigError> {
        self.ground.conditions().map(drop)
    }

    /// Runs one snippet. Every kind of failure is a result.
    ///
    /// The snippet waits while `events` is full. It is stopped when `cancel` completes, and also
    /// if this future is dropped.
    pub async fn run(
        &self,
        request: RunRequest,
        events: mpsc::Sender<Event>,
        cancel: impl Future<Output = ()>,
    ) -> RunResult {
        run::run(self, request, events, cancel).await
    }

    /// Completes when the large modules that runs have loaded are in the cache of compiled code.
    /// That happens in the background, so only a program that is about to end has reason to wait.
    pub async fn finish_caching(&self) {
        self.code_cache.until_idle().await;
    }

    /// Ends the spares, and blocks until no process of this runtime is left. Dropping it does the
    /// same without the wait.
    pub fn shut_down(self) {
        self.spares.shut_down();
    }
}
