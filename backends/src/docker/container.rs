//! A container that somebody has made, used as it is.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::Engine;
use super::engine::{cause_of, status_of};
use crate::{Backend, BackendError, Connection, Result};

pub struct Container {
    engine: Engine,
    name: String,
}

impl Container {
    pub(super) fn new(engine: Engine, name: &str) -> Self {
        Self { engine, name: name.to_owned() }
    }
}

impl Backend for Container {
    fn describe(&self) -> String {
        format!("the Docker container {}", self.name)
    }

    fn start_shell(&self) -> BoxFuture<'_, Result<Connection>> {
        let name = &self.name;
        async move {
            self.engine.exec(name, &["sh"]).await.map_err(|error| match status_of(&error) {
                Some(404) => BackendError(format!(
                    "there is no Docker container {name}; `pi-run-code env list` shows the environments, \
                     and `pi-run-code env create {name}` makes one"
                )),
                Some(409) => BackendError(format!(
                    "the Docker container {name} cannot run commands ({}); `docker start {name}` starts it",
                    cause_of(&error)
                )),
                _ => self.engine.failure(&format!("start a shell in {name}"), &error),
            })
        }
        .boxed()
    }

    fn keeps_shells_for(&self) -> Duration {
        Duration::from_secs(60)
    }
}
