//! Jobs for a program, and `jobs` for a snippet.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use run_code_policy::Note;
use run_code_protocol::RunError;
use run_code_sandbox::jobs::{JobStatus, Jobs, NewJob, Stop};
use run_code_sandbox::{Host, Receipt, SandboxError, Spec};
use serde::Deserialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::Runtime;

#[derive(Deserialize)]
#[serde(tag = "method", rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Call {
    Start { name: String, command: String, cwd: PathBuf, env: BTreeMap<String, String> },
    Logs { name: String },
    Wait { name: String, timeout_ms: Option<u64> },
    Stop { name: String },
    List,
}

/// What a run's calls of `jobs` are answered from.
#[derive(Clone)]
pub struct RunJobs {
    pub jobs: Arc<Jobs>,
    pub host: Arc<Host>,
    pub spec: Arc<Spec>,
    pub receipt: Receipt,
}

fn state(status: &JobStatus) -> Value {
    json!({ "running": status.running, "exitCode": status.exit_code })
}

impl RunJobs {
    /// A denial reaches the snippet as a value.
    pub async fn answer(self, arguments: &RawValue) -> Result<Box<RawValue>, String> {
        let (call,): (Call,) = serde_json::from_str(arguments.get()).map_err(|error| error.to_string())?;
        let answer = match self.spec.policy.check_command("jobs.start") {
            Err(denial) if matches!(call, Call::Start { .. }) => {
                self.receipt.denied(&denial);
                Err(denial)
            }
            _ => Ok(self.carry_out(call).await.map_err(|error| error.note.words(self.host.flags.front))?),
        };
        to_raw_value(&answer).map_err(|error| error.to_string())
    }

    async fn carry_out(&self, call: Call) -> Result<Value, SandboxError> {
        Ok(match call {
            Call::Start { name, command, cwd, env } => {
                let started = self.jobs.start(NewJob { name, command, cwd, env: Vec::from_iter(env) }).await?;
                self.receipt.started_job(started.id);
                if self.host.spec()?.config.lost_since(&self.spec.config).is_some() {
                    let fact = "a job gets what the user has allowed for the session, and not what is for one call.";
                    self.receipt.warn(Note::run(fact));
                }
                Value::Null
            }
            Call::Logs { name } => self.jobs.logs(&name)?.into(),
            Call::Wait { name, timeout_ms } => {
                state(&self.jobs.wait(&name, timeout_ms.map_or(Duration::MAX, Duration::from_millis)).await?)
            }
            Call::Stop { name } => state(&self.jobs.stop(&name, Stop::Snippet).await?),
            Call::List => Value::from_iter(self.jobs.list().into_iter().map(|JobStatus { name, running, exit_code, .. }| {
                json!({ "name": name, "running": running, "exitCode": exit_code })
            })),
        })
    }
}

impl Runtime {
    /// Lists the jobs that snippets have started, oldest first.
    pub fn jobs(&self) -> Vec<JobStatus> {
        self.jobs.list()
    }

    /// Gives a receiver that is told whenever [`Self::jobs`] has changed.
    pub fn watch_jobs(&self) -> watch::Receiver<()> {
        self.jobs.watch()
    }

    /// Gives the end of a job's output.
    ///
    /// # Errors
    ///
    /// If there is no such job.
    pub fn job_logs(&self, name: &str) -> Result<String, RunError> {
        self.jobs.logs(name).map_err(|error| error.words(self.host.flags.front))
    }

    /// Stops a job for the user, which the next result tells.
    ///
    /// # Errors
    ///
    /// If there is no such job.
    pub async fn stop_job(&self, name: &str) -> Result<JobStatus, RunError> {
        self.jobs.stop(name, Stop::User).await.map_err(|error| error.words(self.host.flags.front))
    }

    /// Gives each job a moment to shut down, and the names of those that were running. It belongs before
    /// [`Self::shut_down`], which gives them none.
    pub async fn stop_jobs(&self) -> Vec<String> {
        self.jobs.stop_all().await
    }
}
