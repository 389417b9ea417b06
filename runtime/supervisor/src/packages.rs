//! Sees to it that the configured packages are installed before a run starts.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use run_code_config::{ConfigError, PackageSet, pending_trust};
use run_code_installer::{Cancellation, Installed, Installer, Occasion};
use run_code_policy::Note;
use run_code_protocol::{ErrorKind, PackageGlobal};
use run_code_sandbox::{Host, SandboxError, Spec};
use tokio::sync::mpsc;

use crate::setup::Setup;
use crate::{Event, Runtime};
use run_code_sandbox::Receipt;

/// What was found last, so that a warm call only has to see that it still holds.
#[derive(Default)]
pub struct Packages(Mutex<Option<(Vec<PackageSet>, Installed)>>);

/// What [`Runtime::install`] has done.
#[derive(Debug, Default)]
pub struct InstallReport {
    /// The names of the configured packages that can be used.
    pub usable: Vec<String>,
    /// In sentences, each naming its package.
    pub failures: Vec<String>,
    /// What was ignored in the config, such as the packages of a project that is not trusted.
    pub notes: Vec<String>,
    /// Whether the project's config is waiting for trust.
    pub is_untrusted: bool,
}

struct CancelOnDrop(Arc<Cancellation>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

fn installer<'a>(host: &'a Host, Spec { policy, config, .. }: &'a Spec) -> Installer<'a> {
    Installer { project: &host.project, policy, env: &host.machine.env, sets: &config.packages }
}

fn globals(sets: &[PackageSet], installed: &Installed) -> Vec<PackageGlobal> {
    let packages = sets.iter().flat_map(|set| set.packages.iter().map(move |package| (set, package)));
    Vec::from_iter(packages.map(|(set, package)| PackageGlobal {
        global: package.variable.clone(),
        name: package.name.clone(),
        directory: set.directory.to_string_lossy().into_owned(),
        failure: installed.failure(&package.name),
    }))
}

/// Installs on another thread. Dropping the future ends npm.
async fn install(
    host: Arc<Host>,
    spec: Arc<Spec>,
    occasion: Occasion,
    events: &mpsc::Sender<Event>,
) -> Result<(Installed, Vec<String>), String> {
    let guard = CancelOnDrop(Arc::default());
    let cancellation = guard.0.clone();
    // Weak, so that the caller's events end when the run does.
    let events = events.downgrade();
    let installing = tokio::task::spawn_blocking(move || {
        // Others may be waiting for the install, so a caller that is not listening does not hold it up.
        let progress = |text| _ = events.upgrade().map(|events| events.try_send(Event::Progress { text }));
        installer(&host, &spec).install(occasion, &progress, &cancellation)
    });
    installing.await.map_err(|error| error.to_string())?.map_err(|error| error.to_string())
}

impl Packages {
    fn latest(&self) -> MutexGuard<'_, Option<(Vec<PackageSet>, Installed)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives the run's packages, and the setup to start it with: an install changes that,
    /// since a jail can show only a directory that exists.
    pub async fn prepare(
        &self,
        runtime: &Runtime,
        mut setup: Setup,
        events: &mpsc::Sender<Event>,
        receipt: &Receipt,
    ) -> Result<(Vec<PackageGlobal>, Setup), SandboxError> {
        loop {
            let sets = &setup.spec.config.packages;
            if sets.is_empty() {
                return Ok((Vec::new(), setup));
            }
            if let Some((known, installed)) = &*self.latest()
                && known == sets
                && installed.is_current()
            {
                return Ok((globals(sets, installed), setup));
            }
            let installed = match installer(&runtime.host, &setup.spec).find_installed() {
                Some(installed) => installed,
                None => {
                    let outcome = install(runtime.host.clone(), setup.spec.clone(), Occasion::Run, events).await;
                    let (installed, failures) =
                        outcome.map_err(|error| SandboxError::new(ErrorKind::Internal, error))?;
                    failures.into_iter().for_each(|failure| receipt.warn(Note::run(failure)));
                    installed
                }
            };
            let globals = globals(sets, &installed);
            *self.latest() = Some((sets.clone(), installed));
            let now = runtime.setups.runnable()?;
            if now.spec.config.packages == *sets {
                return Ok((globals, now));
            }
            setup = now;
        }
    }
}

impl Runtime {
    /// Installs the configured packages now, and tries again those that have failed. With `update`,
    /// all are installed afresh, at the newest versions that the config allows. Sends only
    /// [`Event::Progress`]. Dropping the future cancels it.
    ///
    /// # Errors
    ///
    /// If a config file or a flag is invalid.
    pub async fn install(&self, update: bool, events: mpsc::Sender<Event>) -> Result<InstallReport, ConfigError> {
        let spec = self.host.spec()?;
        let occasion = if update { Occasion::Update } else { Occasion::ByHand };
        let (usable, failures) = match install(self.host.clone(), spec.clone(), occasion, &events).await {
            Ok((installed, failures)) => (globals(&spec.config.packages, &installed), failures),
            Err(error) => (Vec::new(), vec![error]),
        };
        let usable = usable.into_iter().filter(|package| package.failure.is_none()).map(|package| package.name);
        let Host { project, flags, .. } = &*self.host;
        let is_untrusted = !flags.trust && pending_trust(project)?.is_some();
        Ok(InstallReport {
            usable: usable.collect(),
            failures,
            notes: spec.config.notes.iter().map(|note| note.words(flags.front)).collect(),
            is_untrusted,
        })
    }
}
