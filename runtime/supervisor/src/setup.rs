//! What a run would get right now: the sandbox's spec, and what its worker is told ahead of it.

use std::sync::{Arc, Mutex};

use run_code_config::{ConfigError, Grant};
use run_code_protocol::worker::{Preparation, ProcessInfo};
use run_code_sandbox::{Host, SandboxError, Spec, lock};

/// ICU reads these as V8 starts.
const LOCALE_VARIABLES: [&str; 4] = ["TZ", "LANG", "LC_ALL", "LC_MESSAGES"];

#[derive(Clone)]
pub struct Setup {
    pub spec: Arc<Spec>,
    /// A spare serves a run only if it was given an equal one.
    pub worker: Arc<Preparation>,
    /// What one call was granted for itself. With any, the setup serves that run alone.
    pub once: Vec<Grant>,
}

/// Makes a [`Setup`] for each new spec, and keeps it for the next run.
pub struct SetupCache {
    pub host: Arc<Host>,
    latest: Mutex<Option<Setup>>,
}

impl SetupCache {
    pub fn new(host: Arc<Host>) -> Self {
        Self { host, latest: Mutex::default() }
    }

    pub fn current(&self) -> Result<Setup, ConfigError> {
        let (spec, mut latest) = (self.host.spec()?, lock(&self.latest));
        latest.take_if(|setup| !Arc::ptr_eq(&setup.spec, &spec));
        Ok(latest
            .get_or_insert_with(|| Setup { worker: Arc::new(preparation(&self.host, &spec)), spec, once: Vec::new() })
            .clone())
    }

    /// Gives the current setup, if a run may start under it.
    pub fn runnable(&self) -> Result<Setup, SandboxError> {
        let setup = self.current()?;
        setup.spec.check().map(|()| setup)
    }

    /// Does as [`Self::runnable`] does, with a call's own grants.
    pub fn runnable_with(&self, once: Vec<Grant>) -> Result<Setup, SandboxError> {
        if once.is_empty() {
            return self.runnable();
        }
        let spec = self.host.spec_with(&once)?;
        spec.check().map(|()| Setup { worker: Arc::new(preparation(&self.host, &spec)), spec, once })
    }
}

fn preparation(Host { project, flags, machine, .. }: &Host, Spec { config, .. }: &Spec) -> Preparation {
    let variables = machine.env.iter().filter(|(name, _)| LOCALE_VARIABLES.contains(&name.as_str()));
    Preparation {
        policy: config.policy.clone(),
        process: ProcessInfo {
            cwd: project.cwd().to_string_lossy().into_owned(),
            env: config.environment.clone(),
            withheld: config.withheld.clone(),
        },
        memory_bytes: config.limits.memory_bytes(),
        // Later entries win.
        locale: system_time_zone().map(|zone| ("TZ".to_owned(), zone)).into_iter().chain(variables.cloned()).collect(),
        has_isolate: !flags.unsandboxed,
        front: flags.front,
    }
}

/// Finds the time zone's name, since the worker may be unable to read `/etc/localtime`.
fn system_time_zone() -> Option<String> {
    let target = std::fs::read_link("/etc/localtime").ok()?;
    Some(target.to_str()?.split_once("zoneinfo/")?.1.to_owned())
}
