//! What stays the same for all the sandboxes of one program: the project, the flags, the kernel and the fork server.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use run_code_config::{Config, ConfigError, Flags, Grant, Machine, Project};
use run_code_policy::{Note, Policy};
use run_code_protocol::jail::{KernelSupport, Occupant};
use run_code_protocol::process::raise_descriptor_limit;
use rustix::process::Pid;

use crate::asking::{Dialogs, Permissions};
use crate::credentials::Vault;
use crate::fork_server::ForkServer;
use crate::network::JobServers;
use crate::remote::Connector;
use crate::{Gap, Jail, Launcher, Receipt, Spec, StartError, lock};

pub struct Host {
    pub project: Project,
    pub flags: Flags,
    pub machine: Machine,
    pub kernel: KernelSupport,
    pub dialogs: Arc<Dialogs>,
    pub permissions: Arc<Permissions>,
    vault: Arc<Vault>,
    job_servers: Arc<JobServers>,
    pub(crate) connector: Connector,
    /// Gone once shut down.
    server: Mutex<Option<ForkServer>>,
    latest: Mutex<Option<Arc<Spec>>>,
    /// A jail with no worker that was started ahead, with its policy.
    spare: Mutex<Option<(Arc<Policy>, Jail)>>,
    /// Each gap is told in one result, not in all.
    gaps_told: Mutex<Vec<Gap>>,
    pub(crate) next_look_at_state: Mutex<Instant>,
}

/// Lists the binary, and the directories that it loads libraries from. Where such a directory holds the
/// project, which must stay writable, the library stands for it.
fn own_files(fork_server: Pid, project: &Path) -> Vec<PathBuf> {
    let process = Path::new("/proc").join(fork_server.as_raw_pid().to_string());
    let binary = std::fs::read_link(process.join("exe")).ok();
    let maps = std::fs::read_to_string(process.join("maps")).unwrap_or_default();
    let mapped = maps.lines().filter_map(|line| line.find('/').map(|at| Path::new(&line[at..])));
    let libraries = mapped.filter(|path| Some(*path) != binary.as_deref() && path.to_string_lossy().contains(".so"));
    let place =
        |library: &Path| library.parent().filter(|parent| !project.starts_with(parent)).unwrap_or(library).into();
    let places = BTreeSet::from_iter(libraries.map(place));
    binary.into_iter().chain(places).collect()
}

impl Host {
    /// Finds the project, and starts the fork server.
    pub fn start(flags: Flags, launcher: Launcher) -> Result<Self, StartError> {
        // Each run takes some descriptors, and each of its requests two more.
        let _ = raise_descriptor_limit();
        // The config is loaded while the kernel is tried, on the guess that it gives us namespaces and a broker.
        let mut machine = Machine::of_this_process();
        let (server, found) = ForkServer::connect_while(launcher, |pid| {
            let project = Project::find(&flags, &machine)?;
            machine.own_files = own_files(pid, project.path());
            let config = Config::load(&project, &flags, &machine).ok();
            Ok::<_, ConfigError>((project, config))
        })?;
        let ((project, config), kernel) = (found?, server.kernel.clone());
        (machine.namespaces, machine.broker) = (kernel.namespaces.is_ok(), kernel.broker.is_ok());
        let permissions = Arc::new(Permissions::new(project.clone()));
        let vault = Arc::new(Vault::new(project.clone(), machine.clone()));
        let job_servers = Arc::<JobServers>::default();
        let spec = config
            .filter(|_| machine.namespaces && machine.broker)
            .map(|config| Spec::new(config, &flags, &kernel, permissions.clone(), vault.clone(), job_servers.clone()));
        tracing::info!(project = ?project.path(), "the supervisor has started");
        Ok(Self {
            project,
            flags,
            machine,
            kernel,
            dialogs: Arc::default(),
            permissions,
            vault,
            job_servers,
            connector: Connector::default(),
            server: Some(server).into(),
            latest: spec.into(),
            spare: Mutex::default(),
            gaps_told: Mutex::default(),
            next_look_at_state: Instant::now().into(),
        })
    }

    /// Gives what a sandbox would get right now. The config is loaded again if any file that it rests on has changed.
    pub fn spec(&self) -> Result<Arc<Spec>, ConfigError> {
        let (mut latest, session) = (lock(&self.latest), self.permissions.of_session());
        if let Some(spec) = latest.as_ref().filter(|spec| spec.config.given == session && spec.config.is_current()) {
            return Ok(spec.clone());
        }
        Ok(latest.insert(self.load(session, false)?).clone())
    }

    /// Makes a spec with further grants, for one sandbox. It is not kept, so no other can get it.
    pub fn spec_with(&self, once: &[Grant]) -> Result<Arc<Spec>, ConfigError> {
        if once.is_empty() { self.spec() } else { self.load([&self.permissions.of_session(), once].concat(), false) }
    }

    pub(crate) fn spec_for_job(&self) -> Result<Arc<Spec>, ConfigError> {
        self.load(self.permissions.of_session(), true)
    }

    fn load(&self, grants: Vec<Grant>, is_for_job: bool) -> Result<Arc<Spec>, ConfigError> {
        tracing::debug!("loading the config");
        let mut config = Config::load_with(&self.project, &self.flags, &self.machine, grants)?;
        config.policy.history.iter_mut().for_each(|history| history.is_for_job = is_for_job);
        let Self { flags, kernel, permissions, vault, job_servers, .. } = self;
        Ok(Spec::new(config, flags, kernel, permissions.clone(), vault.clone(), job_servers.clone()))
    }

    pub(crate) fn binary(&self) -> Option<PathBuf> {
        lock(&self.server).as_ref().map(|server| server.binary.clone())
    }

    /// Asks the fork server for a jail, and does not wait for it.
    pub fn new_jail(&self, policy: &Policy, occupant: Occupant) -> io::Result<Jail> {
        let mut server = lock(&self.server);
        let server = server.as_mut().ok_or_else(|| io::Error::other("the runtime has been shut down"))?;
        Jail::start(server, policy, occupant)
    }

    /// Takes the spare if it was made for this policy, or else starts a new jail with no worker.
    pub(crate) fn take_jail_for_program(&self, policy: &Arc<Policy>) -> io::Result<Jail> {
        let spare = lock(&self.spare).take_if(|(own, jail)| own == policy && jail.has_init());
        spare.map_or_else(|| self.new_jail(policy, Occupant::Nobody), |(_, jail)| Ok(jail))
    }

    /// Starts a jail for the next program, unless a fit one is waiting. If that fails, the next program finds out why.
    pub fn prepare_for_program(&self) {
        let Ok(spec) = self.spec() else { return };
        let mut spare = lock(&self.spare);
        if !spare.as_ref().is_some_and(|(own, jail)| *own == spec.policy && jail.has_init()) {
            *spare = self.new_jail(&spec.policy, Occupant::Nobody).ok().map(|jail| (spec.policy.clone(), jail));
        }
    }

    /// Notes what was ignored in the config and, the first time, what the kernel does not enforce.
    pub fn note_spec(&self, spec: &Spec, receipt: &Receipt) {
        let mut told = lock(&self.gaps_told);
        for gap in spec.gaps.iter().filter(|gap| !gap.is_minor) {
            if !told.contains(gap) {
                receipt.note(Note::run(format!("not every wall is up. {gap}")));
                told.push(gap.clone());
            }
        }
        spec.config.notes.iter().for_each(|note| receipt.note(note.clone()));
    }

    /// Blocks until the fork server and all its jails have ended. Each [`Jail`] must have been dropped.
    pub fn shut_down(&self) {
        lock(&self.spare).take();
        lock(&self.server).take().into_iter().for_each(ForkServer::shut_down);
    }
}
