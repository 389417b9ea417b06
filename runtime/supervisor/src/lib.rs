//! Runs TypeScript snippets, each in a disposable worker process, confined by the kernel.
//!
//! A [`Runtime`] keeps workers ready. It needs a tokio runtime, and the `pi-run-code` binary to make them from.

mod code_cache;
mod command_failure;
mod exec;
mod grants;
mod history;
mod jobs;
mod node_spare;
mod output;
mod packages;
mod report;
mod request;
mod run;
mod setup;
mod spares;
mod status;
mod watchdog;

use std::sync::Arc;

use run_code_sandbox::Host;
use run_code_sandbox::asking::User;
use run_code_sandbox::jobs::Jobs;
use tokio::sync::{Semaphore, SemaphorePermit, mpsc};

pub use exec::{ExecRequest, ExecResult, Needs};
pub use packages::InstallReport;
pub use report::describe_error;
pub use request::{Answer, Event, OutputMode, RunRequest};
pub use run_code_config::{Allow, BackendKind, ConfigError, Flags, Project};
pub use run_code_history::{Diff, FileDiff, Listed, RunId, UndoError, UndoRequest, Undone};
pub use run_code_policy::{Front, Profile};
pub use run_code_protocol::worker::{Engine, EngineChoice};
pub use run_code_protocol::{
    CommandEffect, CredentialEffect, Effects, ErrorKind, FORK_SERVER_ARGUMENT, Image, Level, Limits, Log,
    MAX_SNIPPET_BYTES, MAX_VALUE_BYTES, RunError, RunResult, Usage,
};
pub use run_code_sandbox::asking::{Question, Remembered, Reply, Scope, Standing};
pub use run_code_sandbox::jobs::JobStatus;
pub use run_code_sandbox::piped::Program;
pub use run_code_sandbox::{Launcher, StartError, Walls, doctor};
pub use status::{ConfiguredPackage, EnvironmentStatus, PendingTrust, RunLimits, SpritesStatus, Status};

use crate::code_cache::CodeCache;

use crate::packages::Packages;
use crate::setup::SetupCache;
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

pub struct Runtime {
    host: Arc<Host>,
    setups: Arc<SetupCache>,
    spares: Arc<Spares>,
    code_cache: Arc<CodeCache>,
    packages: Packages,
    jobs: Arc<Jobs>,
    turns: Semaphore,
}

impl Runtime {
    /// Fixes the project. The config is read again whenever it has changed, and a run reports what is wrong with it.
    ///
    /// # Errors
    ///
    /// If a directory in the flags is missing, or the binary cannot be started or is of another version.
    pub fn start(Options { launcher, flags, spares }: Options) -> Result<Self, StartError> {
        let host = Arc::new(Host::start(flags, launcher)?);
        let setups = Arc::new(SetupCache::new(host.clone()));
        let spares = Spares::start(spares, setups.clone());
        Ok(Self {
            code_cache: CodeCache::new(host.clone()),
            jobs: Arc::new(Jobs::new(host.clone())),
            spares,
            setups,
            host,
            packages: Packages::default(),
            turns: Semaphore::new(MAX_RUNS_AT_ONCE),
        })
    }

    pub fn project(&self) -> &Project {
        &self.host.project
    }

    /// Reads the config now, so that a fault shows before the first run.
    ///
    /// # Errors
    ///
    /// If a config file or a flag is invalid, as things stand.
    pub fn check_config(&self) -> Result<(), ConfigError> {
        self.host.spec().map(drop)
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

    /// Waits until there is room for another run. That time does not count against its limit.
    async fn wait_for_turn(&self, user: &User) -> Option<SemaphorePermit<'_>> {
        let _pause = user.clock.pause();
        self.turns.acquire().await.ok()
    }

    /// Completes when the large modules that runs have loaded are in the cache of compiled code.
    /// That happens in the background, so only a program that is about to end has reason to wait.
    pub async fn finish_caching(&self) {
        self.code_cache.until_idle().await;
    }

    /// Ends the spares and the jobs, and blocks until no process of this runtime is left. Dropping it does the
    /// same without the wait.
    pub fn shut_down(self) {
        self.spares.clear();
        self.jobs.abort();
        self.host.shut_down();
    }
}
