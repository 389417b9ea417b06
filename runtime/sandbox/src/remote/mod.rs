//! A run whose commands and files are in a container or on a Sprite.

mod connector;
mod loopback;
mod relay;
mod terminal;

use std::collections::HashMap;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::BoxFuture;
use run_code_backends::{BackendError, DEFAULT_TERM, RunScope};
use run_code_config::{Backend, DockerSettings};
use run_code_policy::{Note, Policy, Profile};
use run_code_protocol::code::Bytes;
use run_code_protocol::command::{Command, ExitStatus, Refusal, Signal};
use run_code_protocol::jail::KernelSupport;
use run_code_protocol::socket::errno_of;
use run_code_protocol::worker::{Event, RemoteContext, ScriptAnswer, SyncAnswer};
use rustix::termios::Winsize;
use tokio::sync::{Notify, oneshot, watch};
use tokio::task::JoinSet;

pub use self::connector::Connector;
pub use self::loopback::Loopback;
use self::relay::Relay;
use self::terminal::RemoteTerminal;
use crate::kind::Kind;
use crate::place::Launch;
use crate::{Entry, Gap, Init, Place, Receipt, SandboxError, Spec, Terminal, gaps, lock};

const KEEP_AWAKE_EVERY: Duration = Duration::from_secs(10);
const END_PATIENCE: Duration = Duration::from_secs(10);

const SERVICE_ADVICE: &str = "A server that is to outlive the session belongs in a service of an environment: \
    the sprite_service tool, or `pi-run-code env service`.";

/// A Docker container or a Sprite. Only the worker is in a jail on this machine.
pub struct Remote;

impl Kind for Remote {
    fn gaps(&self, _: &Policy, kernel: &KernelSupport) -> Vec<Gap> {
        gaps::of_worker(kernel)
    }

    fn enter<'e>(&self, spec: &'e Spec, entry: Entry<'e>) -> BoxFuture<'e, Result<Box<dyn Place>, SandboxError>> {
        Box::pin(async move { Ok(Box::new(entry.host.connector.enter(spec, entry).await?) as _) })
    }
}

/// Once the back end has failed, whatever waits for it goes on waiting, and the run is ended. So a
/// snippet can neither catch the failure and repeat a command, nor take cut output for the whole.
#[derive(Clone, Default)]
struct Loss(watch::Sender<Option<BackendError>>);

impl Loss {
    async fn or_halt<T>(&self, result: Result<T, BackendError>) -> T {
        match result {
            Ok(value) => value,
            Err(error) => {
                self.0.send_modify(|first| _ = first.get_or_insert(error));
                std::future::pending().await
            }
        }
    }
}

/// Dropping it disconnects, upon which the environment ends what the run has started.
struct RemotePlace {
    cwd: String,
    context: RemoteContext,
    scope: Arc<RunScope>,
    policy: Arc<Policy>,
    receipt: Receipt,
    loss: Loss,
    /// Names the container's limits, which the kernel enforces without saying so.
    limits_note: Option<Note>,
    relays: Arc<Mutex<HashMap<i32, Arc<Relay>>>>,
    tasks: Mutex<JoinSet<()>>,
    /// This is held while a command starts, so that the end of the run cannot overtake it.
    starting: Arc<tokio::sync::Mutex<()>>,
    /// This counts the processes that were killed before the end, so that the last output could be delivered.
    killed: AtomicUsize,
    /// This is told of each signal that asks a program to end.
    interrupted: Notify,
}

impl RemotePlace {
    fn new(scope: RunScope, cwd: String, spec: &Spec, receipt: Receipt) -> Self {
        let (facts, passed) = (&scope.facts, &spec.config.environment);
        let own = facts.env.iter().filter(|(name, _)| !matches!(name.as_str(), "_" | "OLDPWD" | "SHLVL"));
        let context = RemoteContext {
            env: own.chain(passed).cloned().collect(),
            bash: facts.bash.clone(),
            hostname: facts.hostname.clone(),
            username: facts.user.clone(),
            homedir: facts.home.clone(),
            uid: facts.uid,
            gid: facts.gid,
        };
        let limits_note = match &spec.config.backend {
            Backend::Docker(DockerSettings { container: None, memory_mb, processes, .. }) => Some(Note::run(format!(
                "the container may have reached a limit: {memory_mb} MB of memory, /tmp included, or {processes} \
                 processes and threads, of which each command takes about 8. Do less at once, or the user can raise \
                 backend.memoryMb or backend.processes in the config."
            ))),
            _ => None,
        };
        Self {
            limits_note,
            cwd,
            context,
            scope: Arc::new(scope),
            policy: spec.policy.clone(),
            receipt,
            loss: Loss::default(),
            relays: Arc::default(),
            tasks: Mutex::default(),
            starting: Arc::default(),
            killed: 0.into(),
            interrupted: Notify::new(),
        }
    }

    /// Waits for the back end to fail, and keeps it awake meanwhile.
    async fn watch(&self) -> BackendError {
        let keeping_awake = async {
            loop {
                tokio::time::sleep(KEEP_AWAKE_EVERY).await;
                self.loss.or_halt(self.scope.keep_awake().await).await;
            }
        };
        let mut loss = self.loss.0.subscribe();
        tokio::select! {
            never = keeping_awake => never,
            Ok(Some(error)) = async { loss.wait_for(Option::is_some).await.map(|error| error.clone()) } => {
                self.limits_note.iter().for_each(|note| self.receipt.note(note.clone()));
                error
            }
        }
    }

    async fn capture(&self, script: &[u8]) -> ScriptAnswer {
        let output = self.loss.or_halt(self.scope.capture(script).await).await;
        if output.status == 0 { Ok(Bytes(output.stdout)) } else { Err(Bytes(output.stderr)) }
    }

    fn translate(&self, command: Command) -> Result<run_code_backends::Command, Refusal> {
        let Command { program, argv, mut cwd, env, stdio, umask, remote_files, terminal: _ } = command;
        let has_more =
            stdio.iter().skip(3).any(|is_sent| *is_sent) || remote_files.iter().any(|(number, _)| *number > 2);
        if has_more || argv.first() != Some(&program) {
            let place = self.scope.remote().describe();
            self.receipt.note(Note::run(format!(
                "a command in {place} has stdin, stdout and stderr only, and no `argv0`. \
                 So there is no `fork` or `ipc`; use `spawn`, and talk over stdin and stdout."
            )));
            return Err(Refusal::Errno(libc::ENOTSUP));
        }
        if self.policy.profile == Profile::None && cwd == self.cwd && !self.policy.shares(Path::new(&cwd)) {
            cwd = "/".to_owned();
        }
        let has_stdin = stdio.first() == Some(&true);
        Ok(run_code_backends::Command { argv, cwd: Some(cwd), env: Some(env), has_stdin, umask, files: remote_files })
    }

    /// Starts a command, and relays its streams in a task of their own.
    async fn start(
        &self,
        init: &Init,
        command: Command,
        label: Option<String>,
        stdio: [Option<OwnedFd>; 3],
        terminal: Option<RemoteTerminal>,
    ) -> SyncAnswer {
        init.expect_changes().await;
        let (command, worker) = (self.translate(command)?, init.events());
        let (scope, loss, receipt) = (self.scope.clone(), self.loss.clone(), self.receipt.clone());
        let (relays, turn) = (self.relays.clone(), self.starting.clone().lock_owned().await);
        let (answer, answered) = oneshot::channel();
        let limits_note = self.limits_note.clone();
        let relaying = async move {
            let suspect_limits = || limits_note.iter().for_each(|note| receipt.note(note.clone()));
            let started = scope.spawn(command, terminal.as_ref().map(|terminal| terminal.size)).await;
            drop(turn);
            let process = match loss.or_halt(started).await {
                Ok(process) => process,
                Err(errno) => {
                    (errno == libc::EAGAIN).then(suspect_limits);
                    return drop(answer.send(Err(Refusal::Errno(errno))));
                }
            };
            let (pid, relay) = (process.pid, Arc::new(Relay::new(process.resize.clone())));
            lock(&relays).insert(pid, relay.clone());
            label.into_iter().for_each(|label| receipt.command_started(pid, label));
            // The run may be over, for this and for the exit.
            let _ = answer.send(Ok(pid));
            let exited = |status| {
                let is_killed = matches!(status, ExitStatus::Signal(libc::SIGKILL) | ExitStatus::Code(137));
                (is_killed && !relay.was_sent(libc::SIGKILL)).then(suspect_limits);
                receipt.command_exited(pid, status);
                let _ = worker.send(Event::Exited { pid, status });
            };
            relay.carry(process, stdio, &scope, &loss, exited).await;
            lock(&relays).remove(&pid);
        };
        {
            let mut tasks = lock(&self.tasks);
            while tasks.try_join_next().is_some() {}
            tasks.spawn(relaying);
        }
        answered.await.unwrap_or(Err(Refusal::Errno(libc::EIO)))
    }

    /// Sends a signal. A process group stands for the tree of its leader.
    async fn send_signal(&self, Signal { pid, signal, tree }: Signal) -> SyncAnswer {
        let target = pid.saturating_abs();
        if target <= 1 || !(0..=64).contains(&signal) {
            return Err(Refusal::Errno(if target <= 1 { libc::ESRCH } else { libc::EINVAL }));
        }
        if [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM].contains(&signal) {
            self.interrupted.notify_waiters();
        }
        lock(&self.relays).get(&target).inspect(|relay| relay.expect(signal));
        let was_there = self.loss.or_halt(self.scope.signal(target, signal, tree || pid < 0).await).await;
        if was_there { Ok(pid) } else { Err(Refusal::Errno(libc::ESRCH)) }
    }

    async fn deliver_last_output(&self) {
        if lock(&self.relays).is_empty() {
            return;
        }
        let interrupted = self.interrupted.notified();
        // The output ends only when nothing holds it open.
        self.killed.fetch_add(self.loss.or_halt(self.scope.sweep().await).await, Ordering::Relaxed);
        lock(&self.relays).values().for_each(|relay| relay.drain());
        let tasks = std::mem::take(&mut *lock(&self.tasks));
        tokio::select! {
            biased;
            _ = tasks.join_all() => {}
            () = interrupted => self.receipt.warn(Note::run("a signal cut the last output short.")),
        }
    }

    /// Kills what the run has left, and says how many processes that was.
    async fn end(&self) -> usize {
        let ending = async {
            let _turn = self.starting.lock().await;
            lock(&self.tasks).abort_all();
            self.scope.end().await
        };
        if let Ok(Ok(killed)) = tokio::time::timeout(END_PATIENCE, ending).await {
            return killed + self.killed.load(Ordering::Relaxed);
        }
        let place = self.scope.remote().describe();
        self.receipt.warn(Note::run(format!(
            "{place} could not be reached to stop the run's commands, so some may still be running."
        )));
        0
    }
}

impl Place for RemotePlace {
    fn cwd(&self) -> &str {
        &self.cwd
    }

    fn context(&self) -> Option<&RemoteContext> {
        Some(&self.context)
    }

    fn loopback(&self) -> Option<Loopback> {
        Some(Loopback::new(self.scope.remote().clone(), self.loss.clone()))
    }

    fn spawn<'p>(&'p self, init: &'p Init, Launch { command, label, stdio }: Launch) -> BoxFuture<'p, SyncAnswer> {
        let mut sent = stdio.into_iter();
        let stdio = [0, 1, 2].map(|number| (command.stdio.get(number) == Some(&true)).then(|| sent.next()).flatten());
        Box::pin(self.start(init, command, label, stdio, None))
    }

    fn spawn_in_terminal<'p>(
        &'p self,
        init: &'p Init,
        Launch { mut command, label, .. }: Launch,
        Terminal { size, .. }: Terminal,
    ) -> BoxFuture<'p, Result<(i32, OwnedFd), Refusal>> {
        Box::pin(async move {
            if command.env.iter().all(|(name, _)| name != "TERM") {
                command.env.push(("TERM".into(), DEFAULT_TERM.into()));
            }
            let (terminal, stdio, master) =
                RemoteTerminal::open(size).map_err(|error| Refusal::Errno(errno_of(&error)))?;
            Ok((self.start(init, command, label, stdio, Some(terminal)).await?, master))
        })
    }

    fn mixes_terminal_with_pipes(&self) -> bool {
        false
    }

    fn resize<'p>(&'p self, pid: i32, _: &'p OwnedFd, size: Winsize) -> BoxFuture<'p, ()> {
        let resize = lock(&self.relays).get(&pid).and_then(|relay| relay.resize.clone());
        resize.map_or_else(|| Box::pin(async {}) as _, |resize| resize(terminal::size_of(size)))
    }

    fn signal<'p>(&'p self, _: &'p Init, signal: Signal) -> BoxFuture<'p, SyncAnswer> {
        Box::pin(self.send_signal(signal))
    }

    fn run_script<'p>(&'p self, init: &'p Init, script: &'p [u8]) -> Option<BoxFuture<'p, ScriptAnswer>> {
        Some(Box::pin(async move {
            init.expect_changes().await;
            self.capture(script).await
        }))
    }

    fn until_lost(&self) -> BoxFuture<'_, SandboxError> {
        Box::pin(async { self.watch().await.into() })
    }

    fn flush(&self) -> BoxFuture<'_, ()> {
        Box::pin(self.deliver_last_output())
    }

    fn stop(&self) -> BoxFuture<'_, usize> {
        Box::pin(self.end())
    }

    fn advice_on_servers(&self) -> &'static str {
        SERVICE_ADVICE
    }
}
