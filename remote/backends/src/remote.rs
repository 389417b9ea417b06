//! Commands and ports on any back end.

use std::sync::Arc;

use run_code_protocol::command::ExitStatus;
use tokio::io::AsyncWriteExt;

use crate::pool::Pool;
use crate::shell::keep;
use crate::{Backend, BackendError, Command, Connection, Facts, Output, Process, ProcessEvent, Result, TerminalSize};

/// Runs commands in one environment. It is cheap to clone, and the clones share their open shells.
#[derive(Clone)]
pub struct Remote {
    pub(crate) pool: Arc<Pool>,
}

impl Remote {
    pub fn new(backend: Arc<dyn Backend>) -> Self {
        Self { pool: Pool::new(backend) }
    }

    /// Names the environment as a sentence would: `the Sprite dev`.
    pub fn describe(&self) -> String {
        self.pool.backend.describe()
    }

    pub async fn facts(&self) -> Result<Arc<Facts>> {
        self.pool.facts(None).await
    }

    /// The inner error is the errno of a command that could not start. What the command leaves
    /// running goes on; [`crate::RunScope`] is for commands that must not.
    pub async fn spawn(&self, command: &Command) -> Result<std::result::Result<Process, i32>> {
        match &command.env {
            Some(env) => Process::start(&self.pool, command, env).await,
            None => Process::start(&self.pool, command, &self.facts().await?.env).await,
        }
    }

    /// Does as [`Self::spawn`] does, with a new terminal for the standard streams. The terminal's shell has the
    /// variable `tag`, and the caller ends it.
    pub async fn spawn_in_terminal(
        &self,
        command: &Command,
        tag: &str,
        size: TerminalSize,
    ) -> Result<std::result::Result<Process, i32>> {
        let facts = self.facts().await?;
        Process::start_in_terminal(&self.pool, command, command.env.as_ref().unwrap_or(&facts.env), tag, size).await
    }

    /// Runs a script with `sh`, until it has ended and its outputs are closed. 16 MB of each is kept.
    pub async fn run(&self, script: &str, stdin: &[u8]) -> Result<Output> {
        let command = Command { has_stdin: !stdin.is_empty(), ..Command::shell(script) };
        let mut process = self.spawn(&command).await?.map_err(|errno| {
            BackendError(format!(
                "sh cannot start in {}: {}",
                self.describe(),
                std::io::Error::from_raw_os_error(errno)
            ))
        })?;
        let input = process.stdin.take();
        let feeding = async {
            if let Some(mut input) = input {
                // A script need not read all of its input.
                let _ = input.write_all(stdin).await.and(input.shutdown().await);
            }
            std::future::pending().await
        };
        let collecting = async {
            let mut output = Output::default();
            while let Some(event) = process.next().await? {
                match event {
                    ProcessEvent::Stdout(bytes) => keep(&mut output.stdout, &bytes),
                    ProcessEvent::Stderr(bytes) => keep(&mut output.stderr, &bytes),
                    ProcessEvent::Exited(ExitStatus::Code(code)) => output.status = code,
                    ProcessEvent::Exited(ExitStatus::Signal(signal)) => output.status = 128 + signal,
                }
            }
            Ok(output)
        };
        tokio::select! {
            output = collecting => output,
            never = feeding => never,
        }
    }

    /// Connects to a port on the environment's loopback, giving `None` if nothing listens there.
    pub async fn connect(&self, port: u16) -> Result<Option<Connection>> {
        if let Some(connecting) = self.pool.backend.connect(port) {
            return connecting.await;
        }
        let mut shell = self.pool.take().await?;
        shell.send(format!("{}relay {port} {port:04X}", include_str!("relay.sh")).as_bytes()).await?;
        let (letter, _) = shell.next_frame().await?;
        if letter == b'P' {
            self.pool.open_ahead();
            return Ok(shell.into_connection());
        }
        self.pool.give_back(shell);
        if letter == b'F' {
            let place = self.describe();
            return Err(BackendError(format!(
                "port {port} of {place} cannot be reached without bash or nc; install one"
            )));
        }
        Ok(None)
    }
}
