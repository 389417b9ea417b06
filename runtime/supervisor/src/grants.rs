//! A call's `allow`, and the list of what the user has granted.

use run_code_config::{ConfigError, Examiner, Grant};
use run_code_policy::{Note, Remedy};
use run_code_protocol::ErrorKind;
use run_code_sandbox::asking::{Answer, Remembered, User};
use run_code_sandbox::{Host, Receipt, SandboxError};

use crate::{RunRequest, Runtime};

const TITLE: &str = "Allow this run more than the sandbox gives it?";

/// Gives the grants that a call adds for itself, once the user has agreed to them.
pub async fn of_call(
    host: &Host,
    request: &RunRequest,
    user: &User,
    receipt: &Receipt,
) -> Result<Vec<Grant>, SandboxError> {
    if request.allow.is_empty() {
        return Ok(Vec::new());
    }
    let (spec, Host { project, flags, machine, permissions, .. }) = (host.spec()?, host);
    spec.check()?;
    let wanted = Examiner { config: &spec.config, project, flags, machine }.examine(&request.allow)?;
    let grants = Vec::from_iter(wanted.iter().map(|each| each.grant.clone()));
    if wanted.is_empty() || !request.ask {
        return Ok(grants);
    }
    let why = match permissions.ask(user, (TITLE, &request.reason), &wanted, spec.policy.location, receipt).await {
        Answer::Yes(_) => return Ok(grants),
        Answer::No => "the user has said no to this allow, and is not asked for it again",
        Answer::Nobody => "there is nobody to ask for this allow",
    };
    let remedy = Remedy::Configure(grants.into_iter().map(|Grant { list, entry }| (list, entry)).collect());
    Err(SandboxError { kind: ErrorKind::Denied, note: Note::run(format!("the code did not run: {why}.")).with(remedy) })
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

    /// Forgets an entry of [`Self::grants`], and says whether it was there. Runs in progress keep what they have.
    ///
    /// # Errors
    ///
    /// If the stored grants cannot be read or written.
    pub fn revoke(&self, list: &str, entry: &str) -> Result<bool, ConfigError> {
        self.host.permissions.revoke(list, entry)
    }
}
