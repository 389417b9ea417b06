//! The connection to a Docker engine.

use std::time::Duration;

use bollard::Docker;
use bollard::errors::Error;
use bollard::exec::{CreateExecOptions, StartExecOptions, StartExecResults};
use futures_util::TryStreamExt;
use run_code_config::Machine;
use tokio_util::io::StreamReader;

use super::Container;
use crate::{BackendError, Connection, Result};

const DEFAULT_HOST: &str = "unix:///var/run/docker.sock";
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Engine {
    client: Docker,
    host: String,
}

pub(super) fn status_of(error: &Error) -> Option<u16> {
    match error {
        Error::DockerResponseServerError { status_code, .. } => Some(*status_code),
        _ => None,
    }
}

/// The innermost cause, which is the one that says what happened.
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
    /// The engine at `DOCKER_HOST`, or else at the usual socket.
    pub async fn connect(machine: &Machine) -> Result<Self> {
        let host = machine.variable("DOCKER_HOST").unwrap_or(DEFAULT_HOST).to_owned();
        let unreachable = |cause: String| {
            BackendError(format!(
                "cannot reach the Docker engine at {host}: {cause}. Start Docker, \
                 or set DOCKER_HOST to the unix:// or tcp:// address of an engine that you may use"
            ))
        };
        // It fails only if another part of the program has installed one.
        #[expect(deprecated, reason = "ring is the one provider that we link")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client = Docker::connect_with_host(&host).map_err(|error| unreachable(cause_of(&error)))?;
        match tokio::time::timeout(PATIENCE, client.negotiate_version()).await {
            Ok(Ok(client)) => Ok(Self { client, host }),
            Ok(Err(error)) => Err(unreachable(cause_of(&error))),
            Err(_) => Err(unreachable(format!("no answer in {} s", PATIENCE.as_secs()))),
        }
    }

    pub fn client(&self) -> &Docker {
        &self.client
    }

    pub fn host(&self) -> &str {
        &self.host
    }

    /// Whether its address is on this machine. Even then it may see other files, as from a virtual machine.
    pub fn seems_local(&self) -> bool {
        let Ok(url) = reqwest::Url::parse(&self.host) else { return true };
        url.scheme() == "unix" || matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"))
    }

    /// The `uid:gid` whose files, in a mount, are the calling user's. Under a rootless engine that is root.
    pub async fn calling_user(&self) -> Result<String> {
        let info = self.client.info().await.map_err(|error| self.failure("describe itself", &error))?;
        if info.security_options.iter().flatten().any(|option| option.contains("rootless")) {
            return Ok("0:0".into());
        }
        Ok(format!("{}:{}", rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw()))
    }

    /// `doing` completes "Docker could not ...".
    pub fn failure(&self, doing: &str, error: &Error) -> BackendError {
        let remedy = match status_of(error) {
            Some(_) => String::new(),
            None => format!(". Check that the engine at {} is running", self.host),
        };
        BackendError(format!("Docker could not {doing}: {}{remedy}", cause_of(error)))
    }

    /// A container that exists already.
    pub fn container(&self, name: &str) -> Container {
        Container::new(self.clone(), name)
    }

    pub(super) async fn exec(&self, container: &str, argv: &[&str]) -> std::result::Result<Connection, Error> {
        let options = CreateExecOptions {
            cmd: Some(argv.to_vec()),
            // The container's own may have been removed, and then nothing would start.
            working_dir: Some("/"),
            attach_stdin: Some(true),
            attach_stdout: Some(true),
            attach_stderr: Some(true),
            ..CreateExecOptions::default()
        };
        let exec = self.client.create_exec(container, options).await?;
        let options = StartExecOptions { output_capacity: Some(64 * 1024), ..StartExecOptions::default() };
        let StartExecResults::Attached { output, input } = self.client.start_exec(&exec.id, Some(options)).await?
        else {
            return Err(std::io::Error::other("the engine did not attach").into());
        };
        let output = output.map_ok(|chunk| chunk.into_bytes()).map_err(std::io::Error::other);
        Ok(Box::new(tokio::io::join(StreamReader::new(output), input)))
    }
}
