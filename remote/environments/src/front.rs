//! The door for every front: the command line, Pi through it, and the MCP server.

use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use run_code_config::{Flags, Machine, Project};
use serde_json::Value;

use crate::background::Run;
use crate::provider::Progress;
use crate::tools::Call;
use crate::{Gate, Operation, Proxy, Report, Result, Workbench};

/// `seconds` is how long the caller can wait. Long work goes on in the background after that.
#[derive(Clone)]
pub enum Request {
    Perform { operation: Operation, seconds: Option<u64> },
    Poll { id: String, seconds: Option<u64> },
    Cancel { id: String },
}

pub struct Answer {
    pub report: Report,
    /// To be kept for as long as its port is wanted.
    pub proxy: Option<Proxy>,
}

impl From<Report> for Answer {
    fn from(report: Report) -> Self {
        Self { report, proxy: None }
    }
}

pub struct Front {
    pub flags: Flags,

    pub machine: Machine,
    pub gate: Gate,
    pub progress: Arc<Progress>,
    /// A command that reads an [`Operation`] as JSON, performs it with the front's flags and gate, and
    /// writes [`crate::Line`]s.
    pub runner: fn(&Self) -> Command,
}

impl Front {
    pub fn workbench(&self) -> Result<Workbench> {
        Workbench::new(&self.flags, self.machine.clone(), self.gate, self.progress.clone())
    }

    pub async fn answer(&self, request: Request, cancel: impl Future<Output = ()>) -> Answer {
        self.try_answer(request, cancel).await.unwrap_or_else(|error| Report::from(error).into())
    }

    /// A model's call. `wait` replaces the time that tools wait for long work.
    pub async fn call_tool(
        &self,
        tool: &str,
        parameters: &Value,
        wait: Option<u64>,
        cancel: impl Future<Output = ()>,
    ) -> Answer {
        match Call::parse(tool, parameters) {
            Err(error) => Report::from(error).into(),
            Ok(Call::Local) => {
                Report::new("Commands and files are on this machine again.").with("select", Value::Null).into()
            }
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

    async fn try_answer(&self, request: Request, cancel: impl Future<Output = ()>) -> Result<Answer> {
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
                let workbench = self.workbench()?;
                let report = workbench.perform(operation, cancel).await;
                return Ok(Answer { report, proxy: workbench.take_proxy() });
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
