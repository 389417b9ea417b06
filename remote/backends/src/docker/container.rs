//! A container that somebody has made, used as it is.

use std::time::{Duration, Instant};

use bollard::errors::Error;
use bollard::models::ContainerState;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::Engine;
use super::engine::{cause_of, status_of};
use crate::{Backend, BackendError, Connection, Pty, Result, TerminalSize};

/// A checkpoint pauses the container.
const PAUSE_PATIENCE: Duration = Duration::from_secs(60);

/// Says whether the container is stopped or paused. Podman has no status of its own for that.
fn is_not_running(error: &Error) -> bool {
    status_of(error) == Some(409) || cause_of(error).contains("container state improper")
}

pub struct Container {
    engine: Engine,
    name: String,
}

impl Container {
    pub(super) fn new(engine: Engine, name: &str) -> Self {
        Self { engine, name: name.to_owned() }
    }

    async fn open(&self) -> std::result::Result<Connection, Error> {
        let deadline = Instant::now() + PAUSE_PATIENCE;
        loop {
            let found = self.engine.client().inspect_container(&self.name, None).await?;
            let is_alive = |state: ContainerState| {
                state.running == Some(true) && state.restarting != Some(true) || state.paused == Some(true)
            };
            let is_up = found.state.is_some_and(is_alive);
            let directory = found.config.and_then(|config| config.working_dir).unwrap_or_default();
            match self.engine.exec(&self.name, &["sh", "-c", include_str!("container_shell.sh"), &directory]).await {
                Err(error) if is_up && is_not_running(&error) && Instant::now() < deadline => {
                    tokio::time::sleep(Duration::from_millis(200)).await;
                }
                opened => return opened,
            }
        }
    }
}

impl Backend for Container {
    fn describe(&self) -> String {
        format!("the Docker container {}", self.name)
    }

    fn start_shell(&self) -> BoxFuture<'_, Result<Connection>> {
        let name = &self.name;
        async move {
            self.open().await.map_err(|error| match status_of(&error) {
                Some(404) => BackendError(format!(
                    "there is no Docker container {name}; `pi-run-code env list` shows the environments, \
                     and `pi-run-code env create {name}` makes one"
                )),
                _ if is_not_running(&error) => BackendError(format!(
                    "the Docker container {name} cannot run commands ({}); resume it with `docker start {name}` or `docker unpause {name}`",
                    cause_of(&error)
                )),
                _ => self.engine.failure(&format!("start a shell in {name}"), &error),
            })
        }
        .boxed()
    }

    fn start_terminal<'b>(&'b self, argv: &'b [&'b str], _: TerminalSize) -> BoxFuture<'b, Result<Pty>> {
        self.engine.exec_in_terminal(&self.name, argv).boxed()
    }

    fn keeps_shells_for(&self) -> Duration {
        Duration::from_secs(60)
    }
}
