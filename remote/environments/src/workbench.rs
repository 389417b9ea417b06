//! One operation's view of the project, its config and its environments.

use std::cell::RefCell;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use run_code_backends::quote;
use run_code_config::{Backend, BackendKind, Config, Flags, Machine, Project, SpritesConfig, is_inside_sprite};
use run_code_policy::Topic;
use tokio::sync::{OnceCell, RwLock, RwLockReadGuard};

use crate::operation::{Action, Operation};
use crate::place::Place;
use crate::provider::{Progress, Provider};
use crate::report::plain;
use crate::sprite::Inside;
use crate::workflows::{Proxy, is_variable_name};
use crate::{Gate, Report, Result};

/// For what is undone after a cancellation, in an environment that may be out of reach.
const TIDYING_PATIENCE: Duration = Duration::from_secs(30);

pub struct Workbench {
    pub(crate) project: Project,
    pub(crate) machine: Machine,
    pub(crate) config: SpritesConfig,
    pub(crate) gate: Gate,
    pub(crate) progress: Arc<Progress>,
    pub(crate) settings: Config,
    /// Whether flags chose the back end, which a line that we suggest must then do too.
    is_chosen_by_flags: bool,
    /// Only in a Sprite that selects no other environment.
    pub(crate) inside: Option<Inside>,
    pub(crate) provider: OnceCell<Box<dyn Provider>>,
    /// Read by each step that must not be left half done.
    steps: RwLock<()>,
    notes: RefCell<Vec<String>>,
    pub(crate) created: RefCell<Vec<String>>,
    /// For a cancellation: the scripts that end what is running, and the environments to destroy.
    pub(crate) running: RefCell<Vec<(Place, String)>>,
    pub(crate) doomed: RefCell<Vec<String>>,
    pub(crate) proxy: RefCell<Option<Proxy>>,
}

impl Workbench {
    /// Reads the config, and contacts nothing.
    pub fn new(flags: &Flags, machine: Machine, gate: Gate, progress: Arc<Progress>) -> Result<Self> {
        let project = Project::find(flags, &machine)?;
        let mut settings = Config::load(&project, flags, &machine)?;
        let mut inside = None;
        if settings.backend == Backend::Local {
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
            gate,
            progress,
            settings,
            is_chosen_by_flags: flags.choose_backend(),
            inside,
            provider: OnceCell::new(),
            steps: RwLock::new(()),
            created: RefCell::default(),
            running: RefCell::default(),
            doomed: RefCell::default(),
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
            Some(done) => done.unwrap_or_else(Report::from),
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
        let ended = running.iter().map(|(place, script)| place.sh("end a command", script));
        let ended = futures_util::future::join_all(ended).await;
        for name in self.doomed.take() {
            if self.clean_up(&name).await {
                self.created.borrow_mut().retain(|created| *created != name);
            }
        }
        ended.into_iter().try_for_each(|ended| ended.map(drop))
    }

    async fn dispatch(&self, operation: Operation) -> Result<Report> {
        let (place, action) = match operation {
            Operation::Status => return self.status().await,
            Operation::List { prefix } => return self.list(&prefix).await,
            Operation::Create { name } => return self.create(&name).await,
            Operation::Get { name } => return self.get(&name).await,
            Operation::Destroy { name } => return self.destroy(&name).await,
            Operation::Smoke { name, cleanup } => return self.smoke(name, cleanup).await,
            Operation::AutoCheckpoint { tool, parameters } => return self.auto_checkpoint(&tool, &parameters).await,
            Operation::Bootstrap { name } => return self.bootstrap(name).await,
            Operation::Ci { name, command } => return self.ci(name, command).await,
            Operation::Workers { is_agent, tasks, count } => return self.workers(is_agent, &tasks, count).await,
            Operation::WorkersStatus => return self.list(&self.pool_prefix()).await,
            Operation::On { name, action } => (self.open(&name).await?, action),
        };
        match action {
            Action::Exec { command } => self.exec_quietly(&place, command).await,
            Action::Sessions => self.sessions(&place).await,
            Action::KillSession { id } => self.kill_session(&place, &id).await,
            Action::Checkpoint { comment } => self.checkpoint(&place, &comment).await,
            Action::Checkpoints { id } => self.checkpoints(&place, id.as_deref()).await,
            Action::Restore { id } => self.restore(&place, &id).await,
            Action::Service(action) => self.service(&place, action).await,
            Action::Proxy { remote_port, local_port } => {
                self.open_proxy(&place, remote_port, local_port.unwrap_or(remote_port)).await
            }
            Action::Policy(action) => self.policy(&place, action).await,
            Action::Rpc(action) => self.rpc_host(&place, action).await,
            Action::Job(action) => self.job(&place, action).await,
        }
    }

    /// The port that the operation opened. It is closed when this is dropped.
    pub fn take_proxy(&self) -> Option<Proxy> {
        self.proxy.take()
    }

    /// A cancellation waits until this is dropped. A holder must not ask for a second.
    pub(crate) async fn uninterrupted(&self) -> RwLockReadGuard<'_, ()> {
        self.steps.read().await
    }

    /// How a line for the user begins, so that it reaches this back end.
    pub(crate) fn command(&self) -> String {
        match self.is_chosen_by_flags && !self.is_inside() {
            true => format!("pi-run-code env --backend {}", self.settings.backend.name()),
            false => "pi-run-code env".into(),
        }
    }

    pub(crate) fn has_created(&self, name: &str) -> bool {
        self.created.borrow().iter().any(|created| created == name)
    }

    /// The host's variables that `allow.env` names.
    pub(crate) fn variables(&self) -> impl Iterator<Item = &(String, String)> {
        self.settings.environment.iter().filter(|(name, _)| is_variable_name(name))
    }

    pub(crate) fn exports(&self) -> String {
        self.variables().map(|(name, value)| format!("export {name}={}\n", quote(value))).collect()
    }

    pub(crate) fn say(&self, line: &str) {
        (self.progress)(&plain(line));
    }

    /// For the end of the report.
    pub(crate) fn note(&self, note: String) {
        let mut notes = self.notes.borrow_mut();
        if !notes.contains(&note) {
            notes.push(note);
        }
    }
}
