//! The connection to a Docker engine.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bollard::Docker;
use bollard::errors::Error;
use bollard::exec::{CreateExecOptions, ResizeExecOptions, StartExecOptions, StartExecResults};
use futures_util::TryStreamExt;
use run_code_config::Machine;
use run_code_config::credentials::Outside;
use tokio::time::timeout;
use tokio_util::io::StreamReader;

use super::address::engine_address;
use super::client::Client;
use super::withheld::Withheld;
use super::{Container, DETACH_KEYS};
use crate::{BackendError, Connection, Pty, Resize, Result, TerminalSize};

const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Engine {
    client: Docker,
    host: String,
    /// Docker's own client, or the reason why it does not build.
    pub(super) builder: std::result::Result<Arc<Client>, String>,
    pub(super) withheld: Withheld,
}

pub(super) fn status_of(error: &Error) -> Option<u16> {
    match error {
        Error::DockerResponseServerError { status_code, .. } => Some(*status_code),
        _ => None,
    }
}

/// Gives the innermost cause, which is the one that says what happened.
pub(super) fn cause_of(error: &Error) -> String {
    match error {
        Error::DockerResponseServerError { message, .. } | Error::DockerStreamError { error: message } => {
            message.clone()
        }
        _ => {
            let causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
            causes.last().map(ToString::to_string).unwrap_or_default()
        }
    }
}

impl Engine {
    /// Connects to the engine at `DOCKER_HOST`, or else at that of the current Docker context.
    pub async fn connect(machine: &Machine) -> Result<Self> {
        let host = engine_address(machine)?;
        let unreachable = |cause: String| {
            BackendError(format!(
                "cannot reach the Docker engine at {host}: {cause}. Start Docker, \
                 or set DOCKER_HOST to the unix:// or tcp:// address of an engine that you may use"
            ))
        };
        // It fails only if another part of the program has installed one.
        let _ = run_code_certificates::provider().install_default();
        let client = Docker::connect_with_host(&host).map_err(|error| unreachable(cause_of(&error)))?;
        let (pinger, mut negotiating) = (client.clone(), pin!(client.negotiate_version()));
        let mut negotiated = timeout(PATIENCE, &mut negotiating).await;
        // Podman asks the package manager before it tells its version, which takes long on a busy machine.
        if negotiated.is_err() && matches!(timeout(Duration::from_secs(1), pinger.ping()).await, Ok(Ok(_))) {
            negotiated = timeout(PATIENCE * 12, negotiating).await;
        }
        match negotiated {
            Ok(Ok(client)) => Ok(Self {
                client,
                host,
                builder: Err("Docker's client was not looked for".into()),
                withheld: Withheld::default(),
            }),
            Ok(Err(error)) => Err(unreachable(cause_of(&error))),
            Err(_) => Err(unreachable(format!("no answer in {} s", PATIENCE.as_secs()))),
        }
    }

    /// Lets Docker's own client do the builds, if there is one that no run can have planted. They get no file that the policy withholds.
    pub fn with_builder(self, outside: &Outside) -> Self {
        Self {
            builder: Client::find(outside, &self.host).map(Arc::new),
            withheld: Withheld::by(outside.policy),
            ..self
        }
    }

    pub fn client(&self) -> &Docker {
        &self.client
    }

    pub fn host(&self) -> &str {
        &self.host
    }

    /// Says whether its address is on this machine. Even then it may see other files, as from a virtual machine.
    pub fn seems_local(&self) -> bool {
        let Ok(url) = reqwest::Url::parse(&self.host) else { return true };
        url.scheme() == "unix" || matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"))
    }

    /// Words an error of the engine. `doing` completes "Docker could not ...".
    pub fn failure(&self, doing: &str, error: &Error) -> BackendError {
        let remedy = match status_of(error) {
            // Podman looks for the network when it creates a container, and Docker when it starts one.
            Some(_) if cause_of(error).ends_with("network not found") => {
                ". Check `backend.network` in the config".into()
            }
            Some(_) => String::new(),
            None => format!(". Check that the engine at {} is running", self.host),
        };
        BackendError(format!("Docker could not {doing}: {}{remedy}", cause_of(error)))
    }

    /// Gives the back end for a container that exists already.
    pub fn container(&self, name: &str) -> Container {
        Container::new(self.clone(), name)
    }

    pub(super) async fn exec(&self, container: &str, argv: &[&str]) -> std::result::Result<Connection, Error> {
        Ok(self.attach_exec(container, argv, false).await?.1)
    }

    pub(super) async fn exec_in_terminal(&self, container: &str, argv: &[&str]) -> Result<Pty> {
        let attached = self.attach_exec(container, argv, true).await;
        let (id, connection) = attached.map_err(|error| self.failure("open a terminal", &error))?;
        let client = self.client.clone();
        let resize: Resize = Arc::new(move |TerminalSize { rows, columns }| {
            let (client, id) = (client.clone(), id.clone());
            Box::pin(
                async move { _ = client.resize_exec(&id, ResizeExecOptions { height: rows, width: columns }).await },
            )
        });
        Ok(Pty { connection, resize })
    }

    /// Starts a program, and gives the id of its exec and its streams.
    async fn attach_exec(
        &self,
        container: &str,
        argv: &[&str],
        has_terminal: bool,
    ) -> std::result::Result<(String, Connection), Error> {
        let options = CreateExecOptions {
            cmd: Some(argv.to_vec()),
            // The container's own may have been removed, and then nothing would start.
            working_dir: Some("/"),
            attach_stdin: Some(true),
            attach_stdout: Some(true),
            attach_stderr: Some(true),
            tty: Some(has_terminal),
            detach_keys: has_terminal.then_some(DETACH_KEYS),
            ..CreateExecOptions::default()
        };
        let exec = self.client.create_exec(container, options).await?;
        // Without `tty` here, even a terminal's output comes in frames. Bare, the client would take some of it for one.
        let options = StartExecOptions { output_capacity: Some(64 * 1024), ..StartExecOptions::default() };
        let StartExecResults::Attached { output, input } = self.client.start_exec(&exec.id, Some(options)).await?
        else {
            return Err(std::io::Error::other("the engine did not attach").into());
        };
        let output = output.map_ok(|chunk| chunk.into_bytes()).map_err(std::io::Error::other);
        Ok((exec.id, Box::new(tokio::io::join(StreamReader::new(output), input))))
    }
}
