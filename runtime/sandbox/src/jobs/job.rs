//! One job, from its start to its end.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use run_code_config::Config;
use run_code_policy::{Location, Note, quote};
use run_code_protocol::ErrorKind;
use run_code_protocol::command::ExitStatus;
use tokio::sync::watch;

use super::JobStatus;
use super::log::Log;
use crate::exec::Exec;
use crate::piped::Piped;
use crate::{Host, Receipt, SandboxError, Spec, lock};

/// A config can be edited at any time, with no call to tell us.
const CHECK_RIGHTS_EVERY: Duration = Duration::from_millis(500);
/// How long a server has to shut down by itself.
const STOP_PATIENCE: Duration = Duration::from_secs(2);
const ADVICE: &str = "A job ends with its shell, so leave out the `&`.";

/// Who or what has a job stopped.
#[derive(Clone)]
pub enum Stop {
    Snippet,
    User,
    Session,
    /// It has lost a right, as this says.
    Rights(String),
}

#[derive(Clone)]
struct Ending {
    exit_code: i32,
    /// What a model is to be told, unless it has stopped the job itself.
    news: Option<String>,
}

pub struct Job {
    pub name: String,
    command: String,
    receipt: Receipt,
    pub log: Mutex<Log>,
    /// Gone once the job has ended, so that its jail is.
    exec: Mutex<Option<Arc<Exec>>>,
    /// The rights that it has.
    rights: Mutex<Config>,
    stop: watch::Sender<Option<Stop>>,
    ending: watch::Sender<Option<Ending>>,
    told_notes: Mutex<usize>,
}

/// Gives the spec that a new job would get.
pub fn usable_spec(host: &Host) -> Result<Arc<Spec>, SandboxError> {
    let spec = host.spec()?;
    spec.check().map(|()| spec)
}

impl Job {
    pub fn new(name: String, command: String, exec: Arc<Exec>) -> Self {
        Self {
            name,
            command,
            receipt: exec.receipt.clone(),
            log: Mutex::default(),
            rights: exec.spec.config.clone().into(),
            exec: Some(exec).into(),
            stop: watch::Sender::default(),
            ending: watch::Sender::default(),
            told_notes: Mutex::default(),
        }
    }

    pub fn status(&self) -> JobStatus {
        let exit_code = self.ending.borrow().as_ref().map(|ending| ending.exit_code);
        let (name, command, id) = (self.name.clone(), self.command.clone(), self.receipt.id().to_string());
        JobStatus { name, command, id, running: exit_code.is_none(), exit_code }
    }

    pub fn is_running(&self) -> bool {
        self.ending.borrow().is_none()
    }

    /// Asks it to end. The first reason counts.
    pub fn stop(&self, why: Stop) {
        self.stop.send_modify(|stop| _ = stop.get_or_insert(why));
    }

    /// Ends its jail without the help of its task.
    pub fn abort(&self) {
        self.stop(Stop::Session);
        lock(&self.exec).iter().for_each(|exec| exec.sandbox.close());
    }

    pub async fn until_ended(&self) {
        // We hold the sender.
        let _ = self.ending.subscribe().wait_for(Option::is_some).await;
    }

    /// Stops it if a new job would get less than it has. A config that cannot be used gives nothing.
    pub fn check_rights(&self, current: &Result<Arc<Spec>, SandboxError>) {
        let mut rights = lock(&self.rights);
        let loss = match current {
            Ok(spec) => {
                let lost = spec.config.lost_since(&rights);
                // A job can use a login that the user allows after its start.
                rights.credentials.allowed.clone_from(&spec.config.credentials.allowed);
                lost.map(|right| format!("it has lost {right}"))
            }
            Err(error) => Some(format!("the config cannot be used ({})", error.note.fact.trim_end_matches('.'))),
        };
        loss.into_iter().for_each(|loss| self.stop(Stop::Rights(loss)));
    }

    /// Says whether it has ended, or is about to.
    pub fn is_stopping(&self) -> bool {
        self.stop.borrow().is_some()
    }

    /// Takes what has become of the job since the last time, as notes for a result.
    pub fn take_news(&self) -> Vec<Note> {
        let (name, mut news) = (quote::json(&self.name), None);
        self.ending.send_if_modified(|ending| {
            news = ending.as_mut().and_then(|ending| ending.news.take());
            false
        });
        let (notes, mut told) = (self.receipt.notes(), lock(&self.told_notes));
        let new = notes.iter().skip(std::mem::replace(&mut told, notes.len()));
        let news = news.map(|news| format!("the job {name} {news}"));
        news.into_iter().chain(new.map(|note| format!("in the job {name}: {note}"))).map(Note::run).collect()
    }

    /// Completes when the job has been asked to end and has not done so in time.
    async fn interrupt(&self, host: &Host, exec: &Exec, pid: i32) -> SandboxError {
        let mut stop = self.stop.subscribe();
        while tokio::time::timeout(CHECK_RIGHTS_EVERY, async { stop.wait_for(Option::is_some).await.is_ok() })
            .await
            .is_err()
        {
            self.check_rights(&usable_spec(host));
        }
        if !matches!(*stop.borrow(), Some(Stop::Rights(_))) {
            let ending = async { tokio::join!(exec.signal(pid, libc::SIGTERM), std::future::pending::<()>()) };
            let _ = tokio::time::timeout(STOP_PATIENCE, ending).await;
        }
        SandboxError::new(ErrorKind::Cancelled, "it was stopped")
    }

    /// Keeps the job's log until it ends.
    pub async fn supervise(&self, host: &Host, exec: Arc<Exec>, piped: Piped) {
        let interrupt = self.interrupt(host, &exec, piped.pid);
        let keep = |_, bytes: Vec<u8>| async move { lock(&self.log).add(&bytes) };
        let ended = exec.relay(piped, keep, interrupt, ADVICE).await;
        if exec.spec.policy.location == Location::Local {
            exec.sandbox.network.flush().await;
        }
        drop((exec, lock(&self.exec).take()));
        self.ending.send_replace(Some(self.describe(ended, host)));
    }

    fn describe(&self, ended: Result<ExitStatus, SandboxError>, host: &Host) -> Ending {
        let exit_code = ended.as_ref().copied().unwrap_or(ExitStatus::Signal(libc::SIGKILL)).as_in_shell();
        let logs = format!("jobs.logs({}) has its output.", quote::json(&self.name));
        let how = match (self.stop.borrow().clone(), ended) {
            (Some(Stop::Snippet | Stop::Session), _) => None,
            (Some(Stop::User), _) => Some("was stopped by the user.".to_owned()),
            (Some(Stop::Rights(loss)), _) => Some(format!("was stopped, because {loss}. It can be started again.")),
            (None, Ok(_)) => Some(format!("has ended with status {exit_code}. {logs}")),
            (None, Err(error)) => Some(format!("has ended: {}. {logs}", error.note.fact.trim_end_matches('.'))),
        };
        // What becomes of the changes of a job that the user has stopped is for them to say.
        let is_users = matches!(*self.stop.borrow(), Some(Stop::User));
        let changes = self.receipt.describe_changes(false, host.project.path()).filter(|_| !is_users);
        let changes =
            changes.map(|changes| format!("Files: {changes}. To take that back: undo(\"{}\")", self.receipt.id()));
        let news = match (how, changes) {
            (how, Some(changes)) => Some(format!("{} {changes}", how.as_deref().unwrap_or("was stopped."))),
            (how, None) => how,
        };
        Ending { exit_code, news }
    }
}
