//! The Sprite that this program runs in, through its `sprite-env`. That needs no token.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use run_code_backends::sprite as api;
use run_code_backends::{Backend, BackendError, Connection};
use run_code_config::Machine;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::net::{TcpStream, UnixStream};
use tokio::process::Command;

use crate::provider::{Checkpoint, Crash, Environment, Service, Session};
use crate::report::tail;
use crate::safeguards::Policies;
use crate::{Error, Result, ServiceDefinition};

const PATIENCE: Duration = Duration::from_secs(240);

#[derive(Clone)]
pub struct Inside {
    variables: Vec<(String, String)>,
}

impl Inside {
    /// Its shells get the variables that a run would, and so never the Sprites token.
    pub fn new(machine: &Machine, withheld: &[String]) -> Self {
        Self { variables: machine.env.iter().filter(|(name, _)| !withheld.contains(name)).cloned().collect() }
    }
}

/// Gives the output, once it is clear that none of its lines reports an error.
async fn sprite_env(arguments: &[&str]) -> Result<String> {
    let failure = |why: &str| Error::Backend(format!("sprite-env {} failed: {why}", arguments[..2].join(" ")));
    let running = Command::new("sprite-env").args(arguments).stdin(Stdio::null()).kill_on_drop(true).output();
    let output = tokio::time::timeout(PATIENCE, running).await.map_err(|_| failure("it did not end; try again"))?;
    let output = output.map_err(|error| failure(&format!("{error}; put /.sprite/bin on the PATH")))?;
    let text = String::from_utf8_lossy(&output.stdout).into_owned();
    if !output.status.success() {
        return Err(failure(&tail(&(text + &String::from_utf8_lossy(&output.stderr)), 2000)));
    }
    let reported = events(&text, "error").next();
    match reported {
        Some(event) => Err(failure(event["error"].as_str().or(event["data"].as_str()).unwrap_or("no reason given"))),
        None => Ok(text),
    }
}

fn events<'a>(output: &'a str, kind: &'a str) -> impl Iterator<Item = Value> + 'a {
    output
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok())
        .filter(move |event| event["type"] == kind)
}

fn crash(output: &str) -> Crash {
    events(output, "exit").last().map(|event| event["exit_code"].as_i64().unwrap_or_default())
}

/// A stream that just stops has not said that the work was done.
fn completion(output: &str) -> Result<String> {
    match events(output, "complete").last() {
        Some(event) => Ok(event["data"].as_str().unwrap_or_default().into()),
        None => Err(Error::Backend("sprite-env ended without saying that it was done; try again".into())),
    }
}

async fn listing<T: DeserializeOwned>(path: &str) -> Result<Vec<T>> {
    let listed: Option<Vec<T>> = serde_json::from_str(&sprite_env(&["curl", path]).await?)
        .map_err(|error| Error::Backend(format!("sprite-env gave no list for {path}: {error}")))?;
    Ok(listed.unwrap_or_default())
}

fn needs_token<T>(what: &str) -> Result<T> {
    Err(Error::Refused(format!("a Sprite cannot manage its own {what}. Name it, with a token in SPRITES_TOKEN")))
}

#[async_trait(?Send)]
impl Environment for Inside {
    fn shell(&self) -> Arc<dyn Backend> {
        Arc::new(self.clone())
    }

    async fn checkpoint(&self, comment: &str) -> Result<String> {
        let arguments = ["checkpoints", "create", "--comment", comment];
        let said = completion(&sprite_env(&arguments[..if comment.is_empty() { 2 } else { 4 }]).await?)?;
        let number = |id: &str| id.strip_prefix('v')?.parse::<u64>().ok();
        if let Some(id) = said.split_whitespace().find(|word| number(word).is_some()) {
            return Ok(id.into());
        }
        let numbered = self.checkpoints().await?.into_iter().filter_map(|each| Some((number(&each.id)?, each.id)));
        let newest = numbered.max().map(|(_, id)| id);
        newest.ok_or_else(|| Error::Backend("sprite-env reported a checkpoint that it does not list; try again".into()))
    }

    async fn checkpoints(&self) -> Result<Vec<Checkpoint>> {
        let all = listing::<api::Checkpoint>("/v1/checkpoints").await?;
        Ok(all.into_iter().filter(|checkpoint| checkpoint.id != "Current").map(Into::into).collect())
    }

    async fn restore(&self, id: &str) -> Result<()> {
        completion(&sprite_env(&["checkpoints", "restore", id]).await?).map(drop)
    }

    async fn services(&self) -> Result<Vec<Service>> {
        Ok(listing::<api::Service>("/v1/services").await?.into_iter().map(Into::into).collect())
    }

    async fn add_service(&self, definition: &ServiceDefinition, watch: Duration) -> Result<Crash> {
        // Not `services create`, which would split an argument at each comma.
        let path = format!("/v1/services/{}?duration={}ms", definition.name, watch.as_millis());
        let body = api::service_body(definition).to_string();
        let header = "Content-Type: application/json";
        Ok(crash(&sprite_env(&["curl", &path, "-X", "PUT", "-H", header, "-d", &body]).await?))
    }

    async fn start_service(&self, name: &str, watch: Duration) -> Result<Crash> {
        let path = format!("/v1/services/{name}/start?duration={}ms", watch.as_millis());
        Ok(crash(&sprite_env(&["curl", &path, "-X", "POST"]).await?))
    }

    async fn stop_service(&self, name: &str) -> Result<()> {
        sprite_env(&["services", "stop", name]).await.map(drop)
    }

    async fn delete_service(&self, name: &str) -> Result<()> {
        sprite_env(&["services", "delete", name]).await.map(drop)
    }

    async fn service_log(&self, name: &str, lines: u32) -> Result<String> {
        let output = sprite_env(&["curl", &format!("/v1/services/{name}/logs?lines={lines}")]).await?;
        let events = output.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        Ok(events.filter_map(|event| event["data"].as_str().map(str::to_owned)).collect())
    }

    async fn sessions(&self) -> Result<Vec<Session>> {
        needs_token("sessions")
    }

    async fn kill_session(&self, _: &str) -> Result<()> {
        needs_token("sessions")
    }

    async fn policies(&self) -> Result<Policies> {
        needs_token("policies")
    }
}

impl Backend for Inside {
    fn describe(&self) -> String {
        "this Sprite".into()
    }

    fn start_shell(&self) -> BoxFuture<'_, run_code_backends::Result<Connection>> {
        let start = || -> std::io::Result<Connection> {
            let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
            let (input, output) = (std::os::fd::OwnedFd::from(theirs.try_clone()?), std::os::fd::OwnedFd::from(theirs));
            let mut shell = Command::new("sh");
            shell.env_clear().envs(self.variables.iter().cloned()).process_group(0);
            shell.stdin(input).stdout(output).stderr(Stdio::null()).spawn()?;
            ours.set_nonblocking(true)?;
            Ok(Box::new(UnixStream::from_std(ours)?))
        };
        Box::pin(async move { start().map_err(|error| BackendError(format!("cannot start sh: {error}"))) })
    }

    fn connect(&self, port: u16) -> Option<BoxFuture<'_, run_code_backends::Result<Option<Connection>>>> {
        Some(Box::pin(async move {
            Ok(TcpStream::connect(("localhost", port)).await.ok().map(|stream| Box::new(stream) as Connection))
        }))
    }

    fn keeps_shells_for(&self) -> Duration {
        Duration::from_secs(5)
    }
}
