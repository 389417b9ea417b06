//! Runs a created container as if it were a program of this machine.

use std::future::pending;
use std::io::{self, IsTerminal};
use std::pin::pin;
use std::time::Duration;

use bollard::Docker;
use bollard::container::{AttachContainerResults, LogOutput};
use bollard::errors::Error as EngineError;
use bollard::query_parameters::{AttachContainerOptions, KillContainerOptions, ResizeContainerTTYOptions};
use futures_util::{Stream, StreamExt};
use run_code_backends::docker::DETACH_KEYS;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::signal::unix::{SignalKind, signal};

use super::{BoxError, Result, terminal};

/// Pi gets this long to save its session after a signal.
const GRACE: Duration = Duration::from_secs(5);
const BROKEN_PIPE_STATUS: u8 = 141;

/// Gives the exit status. `interruption` gives that of a signal, which is passed on.
pub async fn run(docker: &Docker, name: &str, interruption: impl Future<Output = u8>) -> Result<u8> {
    let options = AttachContainerOptions {
        stream: true,
        stdin: true,
        stdout: true,
        stderr: true,
        detach_keys: Some(DETACH_KEYS.into()),
        ..Default::default()
    };
    let AttachContainerResults { output, input } = docker.attach_container(name, Some(options)).await.map_err(lost)?;
    docker.start_container(name, None).await.map_err(|error| {
        let remedy = "check `backend.network` in the config, and that the image has /bin/sh";
        BoxError::Failed(format!("the box did not start: {error}; {remedy}"))
    })?;
    let raw = terminal::is_present().then(terminal::Raw::enter).transpose();
    let _raw = raw.map_err(|error| BoxError::Failed(format!("cannot take over the terminal: {error}")))?;

    let mut showing = pin!(show(output));
    let serving = async {
        tokio::join!(feed(input), follow_size(docker, name));
        pending().await
    };
    let shown = tokio::select! {
        shown = &mut showing => shown,
        status = interruption => {
            let signal = status.saturating_sub(128).to_string();
            let _ = docker.kill_container(name, Some(KillContainerOptions { signal })).await;
            let _ = tokio::time::timeout(GRACE, showing).await;
            return Ok(status);
        }
        never = serving => never,
    };
    match shown {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Ok(BROKEN_PIPE_STATUS),
        Err(error) => return Err(BoxError::Failed(format!("cannot write Pi's output: {error}"))),
        Ok(()) => {}
    }
    // The output ends with the container, but also if the connection breaks or the detach keys are typed.
    match tokio::time::timeout(GRACE * 6, pin!(docker.wait_container(name, None)).next()).await {
        Ok(Some(Ok(_))) => Ok(0),
        Ok(Some(Err(EngineError::DockerContainerWaitError { code, .. }))) => Ok(code.try_into().unwrap_or(1)),
        Ok(Some(Err(error))) => Err(lost(error)),
        Ok(None) | Err(_) => Err(lost("it gave no exit status")),
    }
}

fn lost(cause: impl std::fmt::Display) -> BoxError {
    BoxError::Failed(format!("lost the connection to the box: {cause}; check that Docker runs, and go on with `-- -c`"))
}

async fn show(mut output: impl Stream<Item = std::result::Result<LogOutput, EngineError>> + Unpin) -> io::Result<()> {
    let (mut stdout, mut stderr) = (tokio::io::stdout(), tokio::io::stderr());
    while let Some(Ok(chunk)) = output.next().await {
        let to: &mut (dyn AsyncWrite + Unpin) =
            if let LogOutput::StdErr { .. } = chunk { &mut stderr } else { &mut stdout };
        to.write_all(chunk.as_ref()).await?;
        to.flush().await?;
    }
    Ok(())
}

async fn feed(mut input: impl AsyncWrite + Unpin) {
    // With only the output in a pipe, Pi would take the keyboard for piped input, and wait for its end.
    if terminal::is_present() || !io::stdin().is_terminal() {
        let _ = tokio::io::copy(&mut tokio::io::stdin(), &mut input).await;
    }
    let _ = input.shutdown().await;
}

async fn follow_size(docker: &Docker, name: &str) {
    let Some(Ok(mut changes)) = terminal::is_present().then(|| signal(SignalKind::window_change())) else { return };
    loop {
        if let Some((rows, columns)) = terminal::size() {
            let size = ResizeContainerTTYOptions { h: rows.into(), w: columns.into() };
            let _ = docker.resize_container_tty(name, size).await;
        }
        changes.recv().await;
    }
}
