//! A sandbox that has been started: it spawns commands behind the policy, and is finished.

use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::OptionFuture;
use run_code_policy::{Location, Note, Policy};
use run_code_protocol::command::{Command, ExitStatus, Refusal, Signal};
use run_code_protocol::init::ToInit;
use run_code_protocol::socket::errno_of;
use run_code_protocol::worker::{AdoptedNode, Event, ScriptAnswer, SyncAnswer};
use rustix::termios::Winsize;

use tokio::sync::{OnceCell, mpsc};

use crate::asking::{User, unconfined};
use crate::layers::Layers;
use crate::place::Launch;
use crate::record::Record;
use crate::{Init, Network, NewInit, Place, Placeholders, Receipt, SandboxError, Spec, Terminal, lock, temp_files};

/// A slow machine needs seconds to end a thousand processes. One in uninterruptible sleep can outlast SIGKILL, and the
/// result does not wait for that.
const STOP_PATIENCE: Duration = Duration::from_secs(10);

/// Dropping it ends its processes and its connections.
pub struct Sandbox {
    pub network: Network,
    place: Box<dyn Place>,
    pub(crate) init: Init,
    pub(crate) policy: Arc<Policy>,
    spec: Arc<Spec>,
    pub(crate) user: User,
    may_be_unconfined: OnceCell<bool>,
    receipt: Receipt,
    record: Record,
    layers: Layers,
    /// Names the run in the history, if it starts no command.
    title: String,
    placeholders: Mutex<Placeholders>,
    is_finished: AtomicBool,
}

impl Sandbox {
    /// Starts a sandbox in a jail that was made for this spec. What its commands and connections do is told to `events`.
    pub fn start(
        spec: &Arc<Spec>,
        place: Box<dyn Place>,
        init: NewInit,
        receipt: Receipt,
        events: mpsc::UnboundedSender<Event>,
        user: &User,
    ) -> Result<Self, SandboxError> {
        let (id, policy) = (init.id, spec.policy.clone());
        let placeholders = Placeholders::share(&policy).map_err(SandboxError::no_jail)?;
        let (init, links) =
            Init::connect(init, receipt.clone(), events.clone(), user.clone()).map_err(SandboxError::no_jail)?;
        let network = Network::new(spec, user, place.loopback(), links, &receipt, events);
        tracing::debug!(profile = %policy.profile, backend = spec.config.backend.name(), "a sandbox has started");
        receipt.set_id(id);
        let record = Record::new(id, policy.clone(), receipt.clone());
        Ok(Self {
            network,
            place,
            init,
            policy,
            spec: spec.clone(),
            user: user.clone(),
            may_be_unconfined: OnceCell::new(),
            layers: Layers::new(id, receipt.clone()),
            receipt,
            record,
            title: String::new(),
            placeholders: placeholders.into(),
            is_finished: false.into(),
        })
    }

    /// Says what the history is to call the run, if it starts no command.
    pub fn set_title(&mut self, title: &str) {
        title.clone_into(&mut self.title);
    }

    /// Takes over what was made for this sandbox's grants, to remove it if the run does not use it.
    pub fn set_placeholders(&self, placeholders: Placeholders) {
        lock(&self.placeholders).adopt(placeholders);
    }

    /// Saves a path that the worker is about to change, where there is no broker to do so. It fails with an errno.
    pub async fn before_change(&self, path: &std::path::Path, is_whole: bool) -> Result<(), i32> {
        self.record.before_change(path, is_whole).await
    }

    /// Says whether the host has something at a path. Where its absence is a secret too, the answer is yes.
    pub fn host_has(&self, path: &std::path::Path) -> bool {
        let path = run_code_policy::normalize(path);
        let is_absent = |error: std::io::Error| matches!(error.raw_os_error(), Some(libc::ENOENT | libc::ENOTDIR));
        !(path.is_absolute() && self.policy.may_tell_absence(&path) && path.symlink_metadata().is_err_and(is_absent))
    }

    /// Makes a Unix socket as a command would, which listens if it has a backlog. It fails with an errno.
    pub async fn open_unix_socket(&self, name: Vec<u8>, backlog: Option<i32>) -> Result<OwnedFd, i32> {
        if self.policy.location != Location::Local || !self.policy.commands || self.policy.lacks_unix_sockets {
            return Err(libc::EAFNOSUPPORT);
        }
        self.record.before_command().await?;
        self.init.expect_changes().await;
        match self.init.ask(ToInit::OpenUnixSocket { name, backlog }).await {
            Ok((_, mut sockets)) => sockets.pop().ok_or(libc::EIO),
            Err(Refusal::Errno(errno)) => Err(errno),
            Err(Refusal::Denied(_)) => Err(libc::EACCES),
        }
    }

    pub fn place(&self) -> &dyn Place {
        &*self.place
    }

    /// Waits until the walls are up, and says whether they are. If not, nothing has run.
    pub async fn until_ready(&self) -> bool {
        self.init.until(|progress| progress.is_ready).await.is_ready
    }

    /// Does ahead of time what the first command would wait for.
    pub async fn prepare_for_commands(&self) {
        if self.policy.commands && self.policy.location == Location::Local {
            // The receipt tells of a failure.
            let _ = tokio::join!(self.layers.before_command(&self.policy), self.network.for_commands());
        }
    }

    async fn admit(&self, mut command: Command, label: Option<String>, stdio: Vec<OwnedFd>) -> Result<Launch, Refusal> {
        let checked = self.policy.check_command(&command.program);
        let checked = match checked {
            Ok(()) if self.spec.leaves_commands_unconfined() => {
                unconfined::ask(&self.spec, &self.user, &self.receipt, &command.program, &self.may_be_unconfined).await
            }
            checked => checked,
        };
        checked.inspect_err(|denial| self.receipt.denied(denial)).map_err(Refusal::Denied)?;
        self.record.before_command().await.map_err(Refusal::Errno)?;
        self.layers.before_command(&self.policy).await;
        if self.policy.location == Location::Local {
            self.network
                .prepare_command(&mut command.env, label.is_none())
                .await
                .map_err(|error| Refusal::Errno(errno_of(&error)))?;
        }
        Ok(Launch { command, label, stdio })
    }

    /// Starts a command, and gives its id. The receipt lists it by its label. One without is the Node.js engine.
    pub async fn spawn(&self, command: Command, label: Option<String>, stdio: Vec<OwnedFd>) -> SyncAnswer {
        self.place.spawn(&self.init, self.admit(command, label, stdio).await?).await
    }

    /// Admits the Node.js that was started ahead of the run, as it would this command.
    pub async fn adopt_node(&self, command: Command) -> AdoptedNode {
        let pid = self.init.take_early_node().await?;
        Some((pid, self.admit(command, None, Vec::new()).await.ok()?.command.env))
    }

    /// Starts a command as [`Place::spawn_in_terminal`] does.
    pub async fn spawn_in_terminal(
        &self,
        command: Command,
        label: String,
        stdio: Vec<OwnedFd>,
        terminal: Terminal,
    ) -> Result<(i32, OwnedFd), Refusal> {
        self.place.spawn_in_terminal(&self.init, self.admit(command, Some(label), stdio).await?, terminal).await
    }

    pub async fn resize(&self, pid: i32, pty: &OwnedFd, size: Winsize) {
        self.place.resize(pid, pty, size).await;
    }

    pub async fn signal(&self, signal: Signal) -> SyncAnswer {
        let answer = self.place.signal(&self.init, signal).await;
        let is_hosts = || signal.pid > 0 && std::path::Path::new("/proc").join(signal.pid.to_string()).exists();
        if matches!(answer, Err(Refusal::Errno(libc::ESRCH))) && is_hosts() {
            self.policy.explain_processes().into_iter().for_each(|note| self.receipt.note(note));
        }
        answer
    }

    /// Runs a script about remote files. That can do all that a command can, so it needs the same right.
    pub async fn run_script(&self, script: &[u8]) -> Option<ScriptAnswer> {
        Some(self.policy.commands.then(|| self.place.run_script(&self.init, script))??.await)
    }

    pub fn has_run_commands(&self) -> bool {
        self.init.progress().has_commands
    }

    /// Completes if the back end fails, with its error, or if the init ends, with none.
    pub async fn until_lost(&self) -> Option<SandboxError> {
        tokio::select! {
            biased;
            error = self.place.until_lost() => Some(error),
            _ = self.init.until(|_| false) => None,
        }
    }

    /// Stops every command, and completes the receipt. `advice` is for the note about commands that were running.
    ///
    /// If there never was a command or a change, there is nothing to wait for, and the jail lives until [`Self::into_init`]'s
    /// result is dropped.
    pub async fn finish(&self, advice: &str) {
        let killed = self.finish_quietly().await;
        if killed > 0 {
            let what = if killed == 1 { "1 process was".into() } else { format!("{killed} processes were") };
            let fact = format!("{what} still running and had to be stopped: no process outlives its run.");
            let parts = [fact.as_str(), advice, self.place.advice_on_servers()];
            self.receipt.note(Note::run(Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(" ")));
        }
    }

    /// Finishes with no note about the commands that were running, and says how many processes those were.
    pub(crate) async fn finish_quietly(&self) -> usize {
        if self.is_finished.swap(true, Ordering::Relaxed) {
            return 0;
        }
        let mut killed = self.place.stop().await;
        let mut stopped = None;
        if self.init.has_more_to_tell() || self.layers.has_snippets_changes(&self.policy) {
            self.init.close();
            let stopping = tokio::time::timeout(STOP_PATIENCE, self.init.until(|progress| progress.killed.is_some()));
            stopped = stopping.await.ok().and_then(|progress| progress.killed);
        }
        killed += stopped.unwrap_or(0);
        // If a process may be left, the layers are the fork server's to keep.
        let keeping = OptionFuture::from(stopped.map(|_| self.layers.keep(&self.policy)));
        tokio::join!(keeping, async { self.network.clean_up() });
        let label = || {
            let commands = self
                .receipt
                .with_effects(|effects| Vec::from_iter(effects.commands.iter().map(|each| each.command.clone())));
            if commands.is_empty() { self.title.clone() } else { commands.join("; ") }
        };
        let made = lock(&self.placeholders).take_used();
        self.record.seal(self.init.progress().is_recording, label, made).await;
        self.record.set_aside(self.init.take_created()).await;
        tracing::debug!(killed, "a sandbox has finished");
        killed
    }

    /// Has the init end every process, and waits for nothing.
    pub(crate) fn close(&self) {
        self.init.close();
    }

    /// Finishes, ends the worker too, and tells how that ended.
    pub async fn kill(&self, advice: &str) -> Option<ExitStatus> {
        self.finish(advice).await;
        self.init.close();
        let ended = self.init.until(|progress| progress.worker_status.is_some());
        tokio::time::timeout(STOP_PATIENCE, ended).await.ok()?.worker_status
    }

    /// Notes where on the host the files are that the run has written to its private `/tmp`. Only those count whose
    /// name the caller has seen, since nobody will look for a tool's own.
    pub fn note_temp_files(&self, is_known: impl Fn(&str) -> bool) {
        let note =
            self.receipt.with_effects(|effects| temp_files::note(&self.policy, effects, self.receipt.began, is_known));
        note.into_iter().for_each(|note| self.receipt.note(Note::run(note)));
    }

    /// Ends all but the jail, so that the caller can choose a quiet moment for that.
    pub fn into_init(self) -> Init {
        self.init
    }
}
