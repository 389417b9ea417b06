//! Runs one program in a sandbox of its own.

use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::Arc;

use run_code_config::ConfigError;
use run_code_policy::quote;
use run_code_protocol::ErrorKind;
use run_code_protocol::command::{Command, ExitStatus, Refusal, Signal};
use run_code_protocol::worker::Event;
use tokio::sync::{Mutex, mpsc};

use crate::asking::User;
use crate::state::InUse;
use crate::{Entry, Host, JAIL_ATTEMPTS, Jail, Receipt, Sandbox, SandboxError, Spec, Terminal};

/// What it takes to start an [`Exec`].
pub struct Start<'s> {
    /// If relative, it starts from the directory in the flags.
    pub cwd: &'s Path,
    /// Gives the spec, anew for each attempt.
    pub spec: &'s (dyn Fn() -> Result<Arc<Spec>, ConfigError> + Send + Sync),
    pub user: &'s User,
    pub receipt: &'s Receipt,
    /// Is told of slow steps, such as pulling an image.
    pub progress: &'s (dyn Fn(String) + Send + Sync),
}

/// A sandbox with no worker, which is waiting for its program.
pub struct Exec {
    pub sandbox: Sandbox,
    pub spec: Arc<Spec>,
    pub(crate) receipt: Receipt,
    env: Vec<(String, String)>,
    _in_use: InUse,
    events: Mutex<mpsc::UnboundedReceiver<Event>>,
}

impl Exec {
    /// Starts the sandbox, and waits until its walls are up.
    pub async fn start(
        host: &Host,
        Start { cwd, spec, user, receipt, progress }: Start<'_>,
    ) -> Result<Self, SandboxError> {
        let (mut last_words, _in_use) = (String::new(), host.use_state());
        for _ in 0..JAIL_ATTEMPTS {
            let spec = spec()?;
            spec.check()?;
            let jail = host.take_jail_for_program(&spec.policy).map_err(SandboxError::no_jail)?;
            let Jail { id, init, mut crash_log, .. } = jail;
            let place = spec.enter(Entry { host, cwd, receipt, progress }).await?;
            let mut env = place.context().map_or(&spec.config.environment, |context| &context.env).clone();
            env.iter_mut().filter(|(name, _)| name == "PWD").for_each(|(_, value)| place.cwd().clone_into(value));
            env.extend(spec.placeholders(receipt).await);
            let (sender, events) = mpsc::unbounded_channel();
            let sandbox = Sandbox::start(
                &spec,
                place,
                crate::NewInit { id, socket: init, has_node: false },
                receipt.clone(),
                sender,
                user,
            )?;
            let (is_ready, ()) = tokio::join!(sandbox.until_ready(), sandbox.prepare_for_commands());
            if is_ready {
                return Ok(Self { sandbox, spec, receipt: receipt.clone(), env, _in_use, events: events.into() });
            }
            last_words = crash_log.read_when_closed(sandbox).await;
        }
        Err(SandboxError::no_jail(last_words))
    }

    /// Makes a command, and its label. `stdio` says which of its standard streams are sent.
    pub(crate) fn command(&self, argv: Vec<String>, stdio: Vec<bool>) -> (Command, String) {
        let label = Vec::from_iter(argv.iter().map(|word| quote::shell_for_display(word))).join(" ");
        let command = Command {
            program: argv.first().cloned().unwrap_or_default(),
            argv,
            cwd: self.sandbox.place().cwd().to_owned(),
            env: self.env.clone(),
            stdio,
            umask: None,
            remote_files: Vec::new(),
            terminal: None,
        };
        (command, label)
    }

    /// Starts the program. Each of `stdio` that is `None` is a new pty like `terminal`, whose other end is given back.
    pub async fn spawn(
        &self,
        argv: Vec<String>,
        stdio: [Option<OwnedFd>; 3],
        terminal: Option<Terminal>,
    ) -> Result<(i32, Option<OwnedFd>), Refusal> {
        let (command, label) = self.command(argv, stdio.iter().map(Option::is_some).collect());
        let stdio = stdio.into_iter().flatten().collect();
        match terminal {
            Some(terminal) => {
                let (pid, pty) = self.sandbox.spawn_in_terminal(command, label, stdio, terminal).await?;
                Ok((pid, Some(pty)))
            }
            None => Ok((self.sandbox.spawn(command, Some(label), stdio).await?, None)),
        }
    }

    /// Signals the program's process group, as a terminal would.
    pub async fn signal(&self, pid: i32, signal: i32) {
        // It may have ended already.
        let _ = self.sandbox.signal(Signal { pid: -pid, signal, tree: false }).await;
    }

    /// Stops whatever the program has left running.
    pub async fn finish(&self) {
        self.sandbox.finish("").await;
    }

    /// Waits for the program to exit, and for its last output to be delivered.
    pub async fn wait(&self) -> Result<ExitStatus, SandboxError> {
        let exited = async {
            let Event::Exited { status, .. } = self.events.lock().await.recv().await? else { return None };
            self.sandbox.place().flush().await;
            Some(status)
        };
        tokio::select! {
            biased;
            Some(status) = exited => self.sandbox.overrun_error().map_or(Ok(status), Err),
            lost = self.sandbox.until_lost() => {
                Err(lost.unwrap_or_else(|| SandboxError::new(ErrorKind::Internal, "the jail was ended from outside")))
            }
        }
    }
}
