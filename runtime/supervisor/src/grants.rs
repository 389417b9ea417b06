//! A call's `allow`, and the list of what the user has granted.

use std::convert::Infallible;

use run_code_config::{Allow, ConfigError, Examiner, Grant};
use run_code_policy::{Note, Policy, Remedy};
use run_code_protocol::ErrorKind;
use run_code_sandbox::asking::{Answer, Question, Remembered, Reply, User};
use run_code_sandbox::{Host, Placeholders, Receipt, SandboxError};
use tokio::sync::mpsc;

use crate::{Event, Runtime};

const TITLE: &str = "Allow this run more than the sandbox gives it?";

/// Gives the grants that a call adds for itself. With a `reason` to ask by, the user has to agree to them first.
pub async fn of_call(
    host: &Host,
    allow: &Allow,
    reason: Option<&String>,
    user: &User,
    receipt: &Receipt,
) -> Result<Vec<Grant>, SandboxError> {
    if allow.is_empty() {
        return Ok(Vec::new());
    }
    let (spec, Host { project, flags, machine, permissions, .. }) = (host.spec()?, host);
    spec.check()?;
    let wanted = Examiner { config: &spec.config, project, flags, machine }.examine(allow)?;
    let grants = Vec::from_iter(wanted.iter().map(|each| each.grant.clone()));
    let Some(reason) = reason.filter(|_| !wanted.is_empty()) else { return Ok(grants) };
    let why = match permissions.ask(user, (TITLE, reason), &wanted, spec.policy.location, receipt).await {
        Answer::Yes(_) => return Ok(grants),
        Answer::No => "the user has said no to this allow, and is not asked for it again",
        Answer::Nobody => "there is nobody to ask for this allow",
    };
    let remedy = Remedy::Configure(grants.into_iter().map(|Grant { list, entry }| (list, entry)).collect());
    Err(SandboxError { kind: ErrorKind::Denied, note: Note::run(format!("the code did not run: {why}.")).with(remedy) })
}

/// Makes what a call may write but does not exist.
pub fn make_placeholders(policy: &Policy, entries: &[String]) -> Result<Placeholders, SandboxError> {
    Placeholders::make(policy, entries)
        .map_err(|error| SandboxError::config(Note::config(format!("cannot create what allow.write names: {error}"))))
}

/// Gives a run's questions to the caller. Dropping the future withdraws those that are open.
pub async fn pass_on(
    mut questions: Option<mpsc::UnboundedReceiver<(Question, Reply)>>,
    events: mpsc::Sender<Event>,
) -> Infallible {
    while let Some(questions) = &mut questions
        && let Some((question, reply)) = questions.recv().await
    {
        // A caller that does not listen is nobody to ask.
        let _ = events.send(Event::Ask { question, reply }).await;
    }
    std::future::pending().await
}

impl Runtime {
    /// Lists what the user has granted this project for good, and what they have granted and refused this runtime.
    ///
    /// # Errors
    ///
    /// If the stored grants cannot be read.
    pub fn grants(&self) -> Result<Vec<Remembered>, ConfigError> {
        self.host.permissions.list()
    }

    /// Forgets an entry of [`Self::grants`], and says whether it was there. Runs in progress keep what they have,
    /// and a job that had it is stopped.
    ///
    /// # Errors
    ///
    /// If the stored grants cannot be read or written.
    pub fn revoke(&self, list: &str, entry: &str) -> Result<bool, ConfigError> {
        self.host.permissions.revoke(list, entry)
    }
}
