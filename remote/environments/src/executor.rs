//! Carries out one operation, with the project's config and environments at hand.

use std::cell::RefCell;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use run_code_config::{Backend, BackendKind, Config, Flags, Machine, Project, SpritesConfig, is_inside_sprite};
use run_code_policy::quote;
use run_code_policy::{Front, Topic};
use run_code_sandbox::Launcher;
use tokio::sync::{OnceCell, RwLock, RwLockReadGuard};

use crate::open_environment::OpenEnvironment;
use crate::operation::{Action, Operation};
use crate::provider::{Progress, Provider};
use crate::report::readable;
use crate::sprite::Inside;
use crate::workflows::{Proxy, is_variable_name};
use crate::{Confirmation, Dispatcher, Report, Result};

/// Tidying after a cancellation may take this long, since the environment may be out of reach.
const TIDYING_PATIENCE: Duration = Duration::from_secs(30);

pub struct Executor {
    pub(crate) project: Project,
    pub(crate) machine: Machine,
    pub(crate) config: SpritesConfig,
    pub(crate) confirmation: Confirmation,
    pub(crate) progress: Arc<Progress>,
    pub(crate) settings: Config,
    pub(crate) front: Front,
    pub(crate) flags: Flags,
    pub(crate) launcher: fn() -> Launcher,
    /// Says whether nothing has chosen a back end that has environments.
    pub(crate) is_default_backend: bool,
    /// This is set only in a Sprite that selects no other environment.
    pub(crate) inside: Option<Inside>,
    pub(crate) provider: OnceCell<Box<dyn Provider>>,
    /// Each step that must not be left half done holds this for reading.
    steps: RwLock<()>,
    notes: RefCell<Vec<String>>,
    pub(crate) created: RefCell<Vec<String>>,
    /// A cancellation runs these scripts to end what is running.
    pub(crate) running: RefCell<Vec<(OpenEnvironment, String)>>,
    /// A cancellation destroys these environments.
    pub(crate) to_destroy: RefCell<Vec<String>>,
    pub(crate) proxy: RefCell<Option<Proxy>>,
}

impl Executor {
    /// Reads the config, and contacts nothing.
    pub(crate) fn new(dispatcher: &Dispatcher, flags: Flags) -> Result<Self> {
        let machine = dispatcher.machine.clone();
        let project = Project::find(&flags, &machine)?;
        let mut settings = Config::load(&project, &flags, &machine)?;
        let (mut inside, is_default_backend) = (None, settings.backend == Backend::Local);
        if is_default_backend {
            inside = is_inside_sprite().then(|| Inside::new(&machine, &settings.withheld));
            let sprite = Flags { backend: Some(BackendKind::Sprite), ..flags.clone() };
            settings = Config::load(&project, &sprite, &machine)?;
        }
        // The others are about the jail.
        let notes = settings.notes.iter().filter(|note| note.topic == Topic::Trust).map(|note| note.words(flags.front));
        Ok(Self {
            config: settings.sprites.clone()?,
            notes: RefCell::new(notes.collect()),
            project,
            machine,
            confirmation: dispatcher.confirmation,
            progress: dispatcher.progress.clone(),
            settings,
            front: flags.front,
            flags,
            launcher: dispatcher.launcher,
            is_default_backend,
            inside,
            provider: OnceCell::new(),
            steps: RwLock::new(()),
            created: RefCell::default(),
            running: RefCell::default(),
            to_destroy: RefCell::default(),
            proxy: RefCell::default(),
        })
    }

    pub async fn perform(&self, operation: Operation, cancel: impl Future<Output = ()>) -> Report {
        self.complete(self.dispatch(operation), cancel).await
    }

    /// If `cancel` comes first, the work is stopped in the environment too.
    pub(crate) async fn complete(
        &self,
        work: impl Future<Output = Result<Report>>,
        cancel: impl Future<Output = ()>,
    ) -> Report {
        let cancelled = pin!(async {
            cancel.await;
            drop(self.steps.write().await);
        });
        let done = tokio::select! {
            biased;
            done = work => Some(done),
            () = cancelled => None,
        };
        let report = match done {
            Some(done) => done.unwrap_or_else(|error| Report::of_failure(error, self.front)),
            None => {
                let tidied = tokio::time::timeout(TIDYING_PATIENCE, self.tidy()).await;
                let left = if matches!(tidied, Ok(Ok(()))) { "" } else { " Its commands may still be running." };
                let kept = match self.created.borrow().join(", ") {
                    names if names.is_empty() => names,
                    names => format!(" Created, and kept: {names}."),
                };
                Report::new(format!("Cancelled.{left}{kept}")).ok_if(false).with("cancelled", true)
            }
        };
        report.noting(&self.notes.take())
    }

    async fn tidy(&self) -> Result<()> {
        let running = self.running.take();
        let ended = running.iter().map(|(target, script)| target.sh("end a command", script));
        let ended = futures_util::future::join_all(ended).await;
        for name in self.to_destroy.take() {
            if self.clean_up(&name).await {
                self.created.borrow_mut().retain(|created| *created != name);
            }
        }
        ended.into_iter().try_for_each(|ended| ended.map(drop))
    }

    async fn dispatch(&self, operation: Operation) -> Result<Report> {
        let (target, action) = match operation {
            Operation::Status => return self.status().await,
            Operation::List { prefix } => return self.list(&prefix, None).await,
            Operation::Create { name } => return self.create(&name).await,
            Operation::Get { name } => return self.get(&name).await,
            Operation::Destroy { name } => return self.destroy(&name).await,
            Operation::Stop { name } => return self.stop(&name).await,
            Operation::Smoke { name, cleanup } => return self.smoke(name, cleanup).await,
            Operation::AutoCheckpoint { tool, parameters } => return self.auto_checkpoint(&tool, &parameters).await,
            Operation::Bootstrap { name, local } => return self.bootstrap(name, local).await,
            Operation::Ci { name, command, local } => return self.ci(name, command, local).await,
            Operation::Workers { is_agent, tasks, count, local } => {
                return self.workers(is_agent, &tasks, count, local).await;
            }
            Operation::WorkersStatus => return self.list(&self.pool_prefix(), None).await,
            Operation::PullTask { id, branch, asker } => return self.pull_task(&id, branch.as_deref(), asker).await,
            Operation::Copy { source, destination, asker } => return self.copy(&source, &destination, asker).await,
            Operation::On { name, action } => (self.open(&name).await?, action),
        };
        match action {
            Action::Exec { command } => self.exec_quietly(&target, command).await,
            Action::Sessions => self.sessions(&target).await,
            Action::KillSession { id } => self.kill_session(&target, &id).await,
            Action::Checkpoint { comment } => self.checkpoint(&target, &comment).await,
            Action::Checkpoints { id } => self.checkpoints(&target, id.as_deref()).await,
            Action::CompareCheckpoints { from, to } => self.compare_checkpoints(&target, &from, to.as_deref()).await,
            Action::DeleteCheckpoint { id } => self.delete_checkpoint(&target, &id).await,
            Action::Push(asker) => self.push(&target, asker).await,
            Action::Pull(asker) => self.pull(&target, asker).await,
            Action::Restore { id } => self.restore(&target, &id).await,
            Action::Service(action) => self.service(&target, action).await,
            Action::Proxy { remote_port, local_port } => {
                self.open_proxy(&target, remote_port, local_port.unwrap_or(remote_port)).await
            }
            Action::Policy(action) => self.policy(&target, action).await,
            Action::Rpc(action) => self.rpc_host(&target, action).await,
            Action::Job(action) => self.job(&target, action).await,
        }
    }

    /// Takes the port that the operation opened. It is closed when this is dropped.
    pub fn take_proxy(&self) -> Option<Proxy> {
        self.proxy.take()
    }

    /// A cancellation waits until this is dropped. A holder must not ask for a second.
    pub(crate) async fn uninterrupted(&self) -> RwLockReadGuard<'_, ()> {
        self.steps.read().await
    }

    /// Gives the start of a command line for the user, so that it reaches this back end.
    pub(crate) fn command(&self) -> String {
        match self.flags.choose_backend() && !self.is_inside() {
            true => format!("pi-run-code env --backend {}", self.settings.backend.name()),
            false => "pi-run-code env".into(),
        }
    }

    pub(crate) fn has_created(&self, name: &str) -> bool {
        self.created.borrow().iter().any(|created| created == name)
    }

    /// Lists the host's variables that `allow.env` names.
    pub(crate) fn variables(&self) -> impl Iterator<Item = &(String, String)> {
        self.settings.environment.iter().filter(|(name, _)| is_variable_name(name))
    }

    pub(crate) fn exports(&self) -> String {
        self.variables().map(|(name, value)| format!("export {name}={}\n", quote::shell(value))).collect()
    }

    pub(crate) fn say(&self, line: &str) {
        (self.progress)(&readable(line));
    }

    /// Keeps a note for the end of the report.
    pub(crate) fn note(&self, note: String) {
        let mut notes = self.notes.borrow_mut();
        if !notes.contains(&note) {
            notes.push(note);
        }
    }
}
