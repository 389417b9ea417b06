//! Takes the requests of every front: the command line, Pi through it, and the MCP server.

use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use run_code_config::{BackendKind, Config, Flags, Machine, Project};
use run_code_policy::Profile;
use run_code_sandbox::Launcher;
use serde_json::Value;

use crate::background::Run;
use crate::provider::Progress;
use crate::tools::Call;
use crate::{Confirmation, Operation, Proxy, Report, Result, safeguards};

/// `seconds` is how long the caller can wait. Long work goes on in the background after that.
#[derive(Clone)]
pub enum Request {
    Perform { operation: Operation, seconds: Option<u64> },
    Poll { id: String, seconds: Option<u64> },
    Cancel { id: String },
}

pub struct Reply {
    pub report: Report,
    /// The caller keeps this for as long as its port is wanted.
    pub proxy: Option<Proxy>,
}

impl From<Report> for Reply {
    fn from(report: Report) -> Self {
        Self { report, proxy: None }
    }
}

pub struct Dispatcher {
    pub flags: Flags,
    pub machine: Machine,
    pub confirmation: Confirmation,
    /// This says that the model's tools are in an environment, and that the model did not go there by itself.
    pub is_users_choice: bool,
    /// This says that snippets on this machine have no sandbox, whatever the profile.
    pub is_unsandboxed: bool,
    pub progress: Arc<Progress>,
    /// This makes a command that reads an [`Operation`] as JSON, performs it with these flags and this
    /// confirmation, and writes [`crate::Line`]s.
    pub runner: fn(&Self) -> Command,
    /// This starts the sandbox in which a transfer reads and writes this machine's files.
    pub launcher: fn() -> Launcher,
}

impl Dispatcher {
    pub async fn answer(&self, request: Request, cancel: impl Future<Output = ()>) -> Reply {
        self.try_answer(request, cancel).await.unwrap_or_else(|error| Report::from(error).into())
    }

    /// Carries out a model's call. `wait` replaces the time that tools wait for long work.
    pub async fn call_tool(
        &self,
        tool: &str,
        parameters: &Value,
        wait: Option<u64>,
        cancel: impl Future<Output = ()>,
    ) -> Reply {
        match Call::parse(tool, parameters) {
            Err(error) => Report::from(error).into(),
            Ok(Call::Local) => self.leave().unwrap_or_else(|error| Report::of_failure(error, self.flags.front)).into(),
            Ok(Call::Select { operation, cwd }) => {
                let answer = self.answer(Request::Perform { operation, seconds: None }, cancel).await;
                Call::selecting(answer.report, cwd).into()
            }
            Ok(Call::Request(mut request)) => {
                if let Request::Perform { seconds, .. } | Request::Poll { seconds, .. } = &mut request {
                    *seconds = wait.or(*seconds);
                }
                self.answer(request, cancel).await
            }
        }
    }

    /// Tells the front to act on this machine again, if the model may ask for that.
    fn leave(&self) -> Result<Report> {
        if self.is_users_choice {
            let (image, container, sprite) = (None, None, None);
            let here = Flags { backend: Some(BackendKind::Local), image, container, sprite, ..self.flags.clone() };
            let config = Config::load(&Project::find(&here, &self.machine)?, &here, &self.machine)?;
            let is_confined = config.policy.profile != Profile::Host && !self.is_unsandboxed;
            safeguards::check_leaving(is_confined, self.confirmation, self.flags.front)?;
        }
        Ok(Report::new("Commands and files are on this machine again.").with("select", Value::Null))
    }

    async fn try_answer(&self, request: Request, cancel: impl Future<Output = ()>) -> Result<Reply> {
        let patience = |seconds: Option<u64>| seconds.map_or(Duration::MAX, Duration::from_secs);
        let project = || Project::find(&self.flags, &self.machine);
        let report = match request {
            Request::Perform { operation, seconds: Some(seconds) } if operation.is_long() => {
                let run = Run::start(project()?.state_dir(), (self.runner)(self), &operation)?;
                tokio::select! {
                    report = run.wait(patience(Some(seconds)), &*self.progress) => report?,
                    () = cancel => run.cancel().await?,
                }
            }
            Request::Perform { operation, .. } => {
                let (executor, second) = self.executors(&operation)?;
                let report = match operation {
                    Operation::List { prefix } => {
                        executor.complete(executor.list(&prefix, second.as_ref()), cancel).await
                    }
                    _ => executor.perform(operation, cancel).await,
                };
                return Ok(Reply { report, proxy: executor.take_proxy() });
            }
            Request::Poll { id, seconds } => {
                let run = Run::find(project()?.state_dir(), &id)?;
                tokio::select! {
                    report = run.wait(patience(seconds), &*self.progress) => report?,
                    () = cancel => run.wait(Duration::ZERO, &|_| {}).await?,
                }
            }
            Request::Cancel { id } => {
                let report = Run::find(project()?.state_dir(), &id)?.cancel().await?;
                let is_ok = report.ok || report.fields.contains_key("cancelled");
                report.ok_if(is_ok)
            }
        };
        Ok(report.into())
    }
}
