//! An environment that has been found and woken, with the shells that are open in it.

use std::rc::Rc;

use run_code_backends::Remote;

use crate::provider::Environment;
use crate::report::tail;
use crate::{Error, Result};

#[derive(Clone)]
pub struct OpenEnvironment {
    pub name: String,
    /// Names the environment as a sentence would: `the Sprite dev`.
    pub description: String,
    /// The project's directory in it.
    pub cwd: String,
    pub is_hosted: bool,
    pub environment: Rc<dyn Environment>,
    pub remote: Remote,
}

impl OpenEnvironment {
    pub fn new(
        name: String,
        description: String,
        cwd: String,
        is_hosted: bool,
        environment: Box<dyn Environment>,
    ) -> Self {
        let remote = Remote::new(environment.shell());
        Self { name, description, cwd, is_hosted, remote, environment: environment.into() }
    }

    /// Gives a copy without the shells that were open, which a restore ends.
    pub fn reconnected(&self) -> Self {
        Self { remote: Remote::new(self.environment.shell()), ..self.clone() }
    }

    pub async fn sh(&self, doing: &str, script: &str) -> Result<String> {
        sh(&self.remote, doing, script, b"").await
    }
}

/// Gives the output of a script that must succeed. `doing` completes "could not ...".
pub async fn sh(remote: &Remote, doing: &str, script: &str, input: &[u8]) -> Result<String> {
    let output = remote.run(script, input).await?;
    if output.status != 0 {
        let said = tail(String::from_utf8_lossy(&output.stderr).trim(), 4000);
        let why = if said.is_empty() { format!("status {}", output.status) } else { said };
        return Err(Error::Failed(format!("could not {doing} in {}: {why}", remote.describe())));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
