//! A session's jobs: shell commands that outlive the call that started them, each in a sandbox of its own.

mod job;
mod log;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::join_all;
use run_code_policy::{Location, Note, quote};
use run_code_protocol::ErrorKind;
use serde::Serialize;
use tokio::sync::watch;

pub use self::job::Stop;
use self::job::{Job, usable_spec};
use crate::asking::User;
use crate::exec::{Exec, Start};
use crate::piped::Program;
use crate::{Host, Receipt, SandboxError, lock};

const MAX_RUNNING: usize = 16;
/// Beyond this many, the oldest job that has ended is forgotten with its log.
const MAX_LISTED: usize = 64;
const MAX_NAME_BYTES: usize = 64;
const SHELL: &str = r#"command -v bash >/dev/null && exec bash -c "$1"; exec sh -c "$1""#;

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct JobStatus {
    pub name: String,
    pub command: String,
    /// Names the job in the history, once it has ended and if it changed files.
    pub id: String,
    pub running: bool,
    /// After a signal, it is 128 and the signal's number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
}

pub struct NewJob {
    pub name: String,
    pub command: String,
    pub cwd: PathBuf,
    pub env: Vec<(String, String)>,
}

/// Dropping it ends every job.
pub struct Jobs {
    host: Arc<Host>,
    all: Mutex<Vec<Arc<Job>>>,
    /// This is held while a job starts, so that two cannot take one name.
    starting: tokio::sync::Mutex<()>,
    /// What jobs had left to tell when they were forgotten.
    old_news: Mutex<Vec<Note>>,
    changes: watch::Sender<()>,
}

fn refusal(fact: String) -> SandboxError {
    SandboxError::new(ErrorKind::Runtime, fact)
}

impl Jobs {
    pub fn new(host: Arc<Host>) -> Self {
        let (all, starting, old_news, changes) = Default::default();
        Self { host, all, starting, old_news, changes }
    }

    fn running(&self) -> Vec<Arc<Job>> {
        lock(&self.all).iter().filter(|job| job.is_running()).cloned().collect()
    }

    fn named(&self, name: &str) -> Result<Arc<Job>, SandboxError> {
        let all = lock(&self.all);
        all.iter().find(|job| job.name == name).cloned().ok_or_else(|| {
            let names = Vec::from_iter(all.iter().map(|job| quote::json(&job.name))).join(", ");
            let others = if all.is_empty() { "none has been started".to_owned() } else { format!("there are {names}") };
            refusal(format!("this session has no job {}; {others}", quote::json(name)))
        })
    }

    fn check_room(&self, name: &str) -> Result<(), SandboxError> {
        let running = self.running();
        Err(refusal(if name.is_empty() || name.len() > MAX_NAME_BYTES || name.contains(char::is_control) {
            format!("a job's name must be one line of 1 to {MAX_NAME_BYTES} bytes")
        } else if running.iter().any(|job| job.name == name) {
            format!(
                "the job {0} is running already; end it with jobs.stop({0}), or use another name",
                quote::json(name)
            )
        } else if running.len() >= MAX_RUNNING {
            format!("{MAX_RUNNING} jobs are running, which is the most; end one with jobs.stop")
        } else {
            return Ok(());
        }))
    }

    /// Starts a job with the session's rights. It takes the place of one of that name that has ended.
    pub async fn start(&self, NewJob { name, command, cwd, env }: NewJob) -> Result<JobStatus, SandboxError> {
        let _turn = self.starting.lock().await;
        self.check_room(&name)?;
        let receipt = Receipt::new(self.host.flags.front);
        let spec = &|| self.host.spec_for_job();
        let start = Start { cwd: &cwd, spec, user: &User::nobody(), receipt: &receipt, progress: &drop };
        let exec = Arc::new(Exec::start(&self.host, start).await?);
        let argv = ["sh", "-c", SHELL, "sh", &command].map(str::to_owned).into();
        let program = Program { argv, label: Some(command.clone()), env, stdin: None, merges_output: true };
        let piped = exec.spawn_piped(program).await?;
        if exec.spec.policy.location == Location::Local {
            exec.sandbox.network.publish().await;
        }
        let job = Arc::new(Job::new(name, command, exec.clone()));
        self.add(job.clone());
        let (status, host, changes) = (job.status(), self.host.clone(), self.changes.clone());
        tokio::spawn(async move {
            job.supervise(&host, exec, piped).await;
            changes.send_replace(());
        });
        Ok(status)
    }

    fn add(&self, job: Arc<Job>) {
        let mut all = lock(&self.all);
        let oldest_ended = || all.iter().position(|job| !job.is_running()).filter(|_| all.len() >= MAX_LISTED);
        if let Some(index) = all.iter().position(|other| other.name == job.name).or_else(oldest_ended) {
            let mut news = lock(&self.old_news);
            news.extend(all.remove(index).take_news());
            news.truncate(MAX_LISTED);
        }
        all.push(job);
        self.changes.send_replace(());
    }

    pub fn list(&self) -> Vec<JobStatus> {
        lock(&self.all).iter().map(|job| job.status()).collect()
    }

    /// Gives a receiver that is told whenever [`Self::list`] has changed.
    pub fn watch(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    pub fn logs(&self, name: &str) -> Result<String, SandboxError> {
        Ok(lock(&self.named(name)?.log).text())
    }

    /// Waits until a job has ended, but no longer than `patience`.
    pub async fn wait(&self, name: &str, patience: Duration) -> Result<JobStatus, SandboxError> {
        let job = self.named(name)?;
        let _ = tokio::time::timeout(patience, job.until_ended()).await;
        Ok(job.status())
    }

    /// Completes once the job has ended and is in the history.
    pub async fn stop(&self, name: &str, why: Stop) -> Result<JobStatus, SandboxError> {
        self.named(name)?.stop(why);
        self.wait(name, Duration::MAX).await
    }

    /// Ends the jobs that have more rights than a new one would get, so that no later run meets them.
    pub async fn enforce_rights(&self) {
        let running = self.running();
        if running.is_empty() {
            return;
        }
        let current = usable_spec(&self.host);
        running.iter().for_each(|job| job.check_rights(&current));
        join_all(running.iter().filter(|job| job.is_stopping()).map(|job| job.until_ended())).await;
    }

    /// Takes what has become of the jobs since the last result.
    pub fn take_news(&self) -> Vec<Note> {
        let old = std::mem::take(&mut *lock(&self.old_news));
        old.into_iter().chain(lock(&self.all).iter().flat_map(|job| job.take_news())).collect()
    }

    /// Stops every job, and gives the names of those that were running.
    pub async fn stop_all(&self) -> Vec<String> {
        let _turn = self.starting.lock().await;
        let running = self.running();
        running.iter().for_each(|job| job.stop(Stop::Session));
        join_all(running.iter().map(|job| job.until_ended())).await;
        running.iter().map(|job| job.name.clone()).collect()
    }

    /// Ends every job's jail at once, and waits for nothing.
    pub fn abort(&self) {
        lock(&self.all).iter().for_each(|job| job.abort());
    }
}

impl Drop for Jobs {
    fn drop(&mut self) {
        self.abort();
    }
}
