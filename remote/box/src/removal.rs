//! Sees to it that no container is left, even if we are killed.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use bollard::errors::Error as EngineError;
use bollard::query_parameters::RemoveContainerOptions;
use run_code_backends::docker::Engine;
use run_code_config::Machine;

use super::{BoxError, Result};

/// The name of a container, and a process that removes that container once this one is gone.
pub struct Watched {
    id: u64,
    watcher: Child,
}

impl Watched {
    pub fn start(mut watcher: Command) -> Result<Self> {
        let id = fastrand::u64(..);
        // In a group of its own, so that the terminal's signals miss it.
        watcher.arg(id.to_string()).process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let watcher = watcher.spawn().map_err(|error| BoxError::Failed(format!("cannot start a process: {error}")))?;
        Ok(Self { id, watcher })
    }

    pub fn name(&self) -> String {
        name(self.id)
    }

    /// If this fails, the watcher is left to try again.
    pub async fn remove(mut self, engine: &Engine) {
        if remove(engine, self.id).await.is_ok() {
            let _ = self.watcher.kill().and_then(|()| self.watcher.wait());
        }
    }
}

fn name(id: u64) -> String {
    format!("pi-run-code-box-{id:016x}")
}

/// Removes a box, and says whether it was there.
async fn remove(engine: &Engine, id: u64) -> Result<bool> {
    let options = RemoveContainerOptions { force: true, v: true, ..Default::default() };
    match engine.client().remove_container(&name(id), Some(options)).await {
        Ok(()) => Ok(true),
        Err(EngineError::DockerResponseServerError { status_code: 404, .. }) => Ok(false),
        Err(error) => Err(engine.failure("remove the box", &error).into()),
    }
}

/// Waits for the end of standard input, and then removes the box with this id.
pub async fn watch(machine: &Machine, id: u64) -> Result<()> {
    let _ = tokio::io::copy(&mut tokio::io::stdin(), &mut tokio::io::sink()).await;
    let attempt = async || remove(&Engine::connect(machine).await?, id).await;
    // The engine may still be creating it, or be restarting.
    for _ in 0..10 {
        if let Ok(true) = attempt().await {
            return Ok(());
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    attempt().await.map(drop)
}
