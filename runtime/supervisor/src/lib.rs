//! Runs TypeScript snippets, each in a disposable worker process with limits.
//!
//! A [`Runtime`] keeps workers ready. It needs a tokio runtime, and the `pi-run-code` binary to make them from.

mod commands;
mod fork_server;
mod jail;
mod link;
mod network;
mod output;
mod receipt;
mod report;
mod request;
mod run;
mod spares;
mod watchdog;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::{Semaphore, mpsc};

pub use fork_server::Launcher;
pub use report::describe_error;
pub use request::{Answer, Event, OutputMode, RunRequest};
pub use run_code_policy::Policy;
pub use run_code_protocol::{
    CommandEffect, Effects, ErrorKind, FORK_SERVER_ARGUMENT, Level, Limits, Log, MAX_SNIPPET_BYTES, MAX_VALUE_BYTES,
    RunError, RunResult, Usage,
};

use crate::network::Network;
use crate::spares::Spares;

/// Later calls wait their turn. Each run costs three processes and some descriptors.
const MAX_RUNS_AT_ONCE: usize = 64;

pub struct Options {
    pub launcher: Launcher,
    pub policy: Policy,
    pub limits: Limits,
    /// How many workers to keep ready.
    pub spares: usize,
    /// Where output that is too long to show is saved.
    pub saved_output: PathBuf,
}

pub struct Runtime {
    spares: Arc<Spares>,
    network: Arc<Network>,
    policy: Arc<Policy>,
    limits: Limits,
    environment: Vec<(String, String)>,
    saved_output: PathBuf,
    turns: Semaphore,
}

impl Runtime {
    /// # Errors
    ///
    /// If the binary cannot be started, or is of another version than this library.
    pub fn start(Options { launcher, policy, limits, spares, saved_output }: Options) -> io::Result<Self> {
        let text = |raw: std::ffi::OsString| raw.to_string_lossy().into_owned();
        let variables = std::env::vars_os().map(|(name, value)| (text(name), text(value)));
        let environment = Vec::from_iter(variables.filter(|(name, _)| policy.passes_variable(name)));
        let policy = Arc::new(policy);
        Ok(Self {
            spares: Spares::start(launcher, spares, limits, &environment)?,
            network: Arc::new(Network::new(policy.clone())),
            policy,
            limits,
            environment,
            saved_output,
            turns: Semaphore::new(MAX_RUNS_AT_ONCE),
        })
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

    /// Ends the spares, and blocks until no process of this runtime is left. Dropping it does the
    /// same without the wait.
    pub fn shut_down(self) {
        self.spares.shut_down();
    }
}
