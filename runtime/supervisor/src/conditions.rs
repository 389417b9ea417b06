//! What a run would get right now: the config as it stands, over the files as they stand.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use run_code_policy::{BackendFlags, ConfigError, Flags, Machine, Policy, Project, Settings};
use run_code_protocol::Limits;
use run_code_protocol::jail::KernelSupport;
use run_code_protocol::worker::{Preparation, Surroundings};
use rustix::process::Pid;

use crate::StartError;
use crate::fork_server::{ForkServer, Launcher};
use crate::gaps::{self, Gap};

/// ICU reads these as V8 starts.
const LOCALE_VARIABLES: [&str; 4] = ["TZ", "LANG", "LC_ALL", "LC_MESSAGES"];

/// A spare serves a run only if theirs are equal.
pub type Blueprint = Arc<Preparation>;

pub struct Conditions {
    pub settings: Settings,
    pub policy: Arc<Policy>,
    pub limits: Limits,
    pub blueprint: Blueprint,
    pub gaps: Vec<Gap>,
}

/// What is fixed at start-up, and the conditions that last followed from it.
pub struct Ground {
    pub project: Project,
    pub flags: Flags,
    backend: BackendFlags,
    pub machine: Machine,
    pub kernel: KernelSupport,
    latest: Mutex<Option<Arc<Conditions>>>,
}

pub fn this_environment() -> Vec<(String, String)> {
    let text = |raw: std::ffi::OsString| raw.to_string_lossy().into_owned();
    std::env::vars_os().map(|(name, value)| (text(name), text(value))).collect()
}

/// The binary, and the directories that it loads libraries from. Where such a directory holds the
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

/// The worker may be unable to read `/etc/localtime`.
fn system_time_zone() -> Option<String> {
    let target = std::fs::read_link("/etc/localtime").ok()?;
    Some(target.to_str()?.split_once("zoneinfo/")?.1.to_owned())
}

impl Ground {
    pub fn with_fork_server(
        flags: Flags,
        backend: BackendFlags,
        launcher: Launcher,
    ) -> Result<(Self, ForkServer), StartError> {
        // The settings are loaded while the kernel is tried, on the guess that it gives us namespaces.
        let mut machine = Machine { env: this_environment(), namespaces: true, own_files: Vec::new() };
        let (server, found) = ForkServer::connect_while(launcher, |pid| {
            let project = Project::find(&flags, &machine)?;
            machine.own_files = own_files(pid, project.path());
            let settings = Settings::load_on(&backend, &project, &flags, &machine).ok();
            Ok::<_, ConfigError>((project, settings))
        })?;
        let ((project, settings), kernel) = (found?, server.kernel.clone());
        machine.namespaces = kernel.namespaces.is_ok();
        let mut ground = Self { project, flags, backend, machine, kernel, latest: Mutex::default() };
        let settings = settings.filter(|_| ground.machine.namespaces);
        ground.latest = Mutex::new(settings.map(|settings| ground.conditions_under(settings)));
        Ok((ground, server))
    }

    pub fn conditions(&self) -> Result<Arc<Conditions>, ConfigError> {
        let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(conditions) = latest.as_ref().filter(|conditions| conditions.settings.is_current()) {
            return Ok(conditions.clone());
        }
        let settings = Settings::load_on(&self.backend, &self.project, &self.flags, &self.machine)?;
        Ok(latest.insert(self.conditions_under(settings)).clone())
    }

    fn conditions_under(&self, settings: Settings) -> Arc<Conditions> {
        let policy = Arc::new(settings.policy.clone());
        let limits = Limits {
            memory_mb: settings.limits.memory_mb.unwrap_or(Limits::DEFAULT.memory_mb),
            cpu_ms: settings.limits.cpu_ms.unwrap_or(Limits::DEFAULT.cpu_ms),
            timeout_ms: settings
                .limits
                .timeout_ms
                .or(self.flags.default_timeout_ms)
                .unwrap_or(Limits::DEFAULT.timeout_ms),
        };
        let blueprint = Arc::new(Preparation {
            policy: settings.policy.clone(),
            surroundings: Surroundings {
                cwd: self.project.cwd().to_string_lossy().into_owned(),
                env: settings.environment.clone(),
                withheld: settings.withheld.clone(),
            },
            memory_bytes: limits.memory_bytes(),
            locale: self.locale(),
            unsandboxed: self.flags.unsandboxed,
        });
        let gaps = if self.flags.unsandboxed { Vec::new() } else { gaps::find(&policy, &self.kernel) };
        Arc::new(Conditions { settings, policy, limits, blueprint, gaps })
    }

    /// Later entries win.
    fn locale(&self) -> Vec<(String, String)> {
        let variables = self.machine.env.iter().filter(|(name, _)| LOCALE_VARIABLES.contains(&name.as_str()));
        system_time_zone().map(|zone| ("TZ".to_owned(), zone)).into_iter().chain(variables.cloned()).collect()
    }
}
