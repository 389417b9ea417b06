//! Gets a job into a worker.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, PoisonError};

use run_code_protocol::worker::{Context, FromWorker, Meter, ToWorker};
use run_code_protocol::{ErrorKind, MAX_SNIPPET_BYTES, MB, PackageGlobal, RunError};

use super::ending::no_worker;
use crate::Runtime;
use crate::conditions::{Blueprint, Conditions};
use crate::gaps::Gap;
use crate::jail::{CrashLog, Jail};
use crate::link::{self, Receiver, Sender};
use crate::receipt::Receipt;
use crate::remote::RemoteRun;
use crate::request::RunRequest;
use crate::spares::RunInProgress;

/// A jail fails to start if a file that it mounts is replaced meanwhile, as another run may do.
const ATTEMPTS: usize = 4;
/// A socket takes this much without waiting for its reader.
const MAX_AHEAD_BYTES: usize = 32 * 1024;

/// A worker that has its job.
pub struct Started {
    pub conditions: Arc<Conditions>,
    pub init: UnixStream,
    pub to_worker: Sender,
    pub from_worker: Receiver,
    pub lane: OwnedFd,
    pub idle: Meter,
    pub crash_log: CrashLog,
    pub _in_progress: RunInProgress,
}

/// A worker that has been given the snippet to compile, and does not run it until it is told to.
pub struct Compiling {
    blueprint: Blueprint,
    /// False if the jail had failed. A worker that ends later has been ended by its snippet.
    was_alive: bool,
    init: UnixStream,
    to_worker: Sender,
    from_worker: Receiver,
    crash_log: CrashLog,
}

impl Compiling {
    async fn start(blueprint: Blueprint, Jail { init, worker, crash_log }: Jail, code: &str) -> io::Result<Self> {
        let (to_worker, from_worker) = link::split(worker)?;
        let was_alive = to_worker.send(&ToWorker::Compile(code.to_owned()), &[]).await.is_ok();
        Ok(Self { blueprint, was_alive, init, to_worker, from_worker, crash_log })
    }

    /// Checking the conditions takes as long as compiling, so a spare starts before we know that it is fit.
    pub async fn ahead(runtime: &Runtime, code: &str) -> Option<Self> {
        if code.len() > MAX_AHEAD_BYTES || runtime.turns.available_permits() == 0 {
            return None;
        }
        let (blueprint, jail) = runtime.spares.take_oldest()?;
        Self::start(blueprint, jail, code).await.ok()
    }
}

pub fn current_conditions(runtime: &Runtime) -> Result<Arc<Conditions>, RunError> {
    let conditions =
        runtime.ground.conditions().map_err(|error| RunError::new(ErrorKind::Config, error.to_string()))?;
    if conditions.policy.remote && runtime.ground.flags.unsandboxed {
        let message = "PI_RUN_CODE_UNSANDBOXED runs snippets on this machine only; unset it, or pass --backend local";
        return Err(RunError::new(ErrorKind::Config, message));
    }
    if conditions.settings.require_jail && runtime.ground.flags.unsandboxed {
        let message = "\"requireJail\" is set in the config, and so is PI_RUN_CODE_UNSANDBOXED; unset one of them";
        return Err(RunError::new(ErrorKind::Config, message));
    }
    if conditions.settings.require_jail && !conditions.gaps.is_empty() {
        let gaps = Vec::from_iter(conditions.gaps.iter().map(Gap::to_string)).join(" ");
        return Err(RunError::new(ErrorKind::Config, format!("\"requireJail\" is set, and a wall is missing. {gaps}")));
    }
    Ok(conditions)
}

/// What was ignored in the config, and, once, what the kernel does not enforce.
pub fn note_conditions(runtime: &Runtime, conditions: &Conditions, receipt: &Receipt) {
    let mut told = runtime.gaps_told.lock().unwrap_or_else(PoisonError::into_inner);
    for gap in &conditions.gaps {
        if !told.contains(gap) {
            receipt.note(format!("not every wall is up. {gap}"));
            told.push(gap.clone());
        }
    }
    conditions.settings.notes.iter().for_each(|note| receipt.note(note.clone()));
}

pub async fn start(
    runtime: &Runtime,
    request: &RunRequest,
    packages: &[PackageGlobal],
    remote: Option<&RemoteRun>,
    mut conditions: Arc<Conditions>,
    mut ahead: Option<Compiling>,
) -> Result<Started, RunError> {
    let job = ToWorker::Run(Box::new(context(runtime, request, packages, remote)?));
    let mut last_words = String::new();
    for _ in 0..ATTEMPTS {
        let blueprint = &conditions.blueprint;
        let Compiling { was_alive, init, to_worker, mut from_worker, mut crash_log, .. } =
            match ahead.take().filter(|ahead| ahead.blueprint == *blueprint) {
                Some(ahead) => ahead,
                None => {
                    let jail = runtime.spares.claim(blueprint).map_err(no_worker)?;
                    Compiling::start(blueprint.clone(), jail, &request.code).await.map_err(no_worker)?
                }
            };
        let _ = to_worker.send(&job, request.stdin.as_ref().map(AsFd::as_fd).as_slice()).await;
        let _in_progress = runtime.spares.refill_around_run();
        // A worker says that it is ready before it looks at its job, so until then no code has run.
        if was_alive
            && let Ok((FromWorker::Ready(idle), mut descriptors)) = from_worker.receive().await
            && let Some(lane) = descriptors.pop()
        {
            return Ok(Started { conditions, init, to_worker, from_worker, lane, idle, crash_log, _in_progress });
        }
        last_words = crash_log.read_when_closed(init).await;
        let backend = conditions.settings.backend.clone();
        conditions = current_conditions(runtime)?;
        if conditions.settings.backend != backend {
            return Err(RunError::new(ErrorKind::Config, "the back end changed while the run was starting; try again"));
        }
    }
    Err(no_worker(io::Error::other(format!("{last_words}; `pi-run-code doctor` checks this machine"))))
}

fn context(
    runtime: &Runtime,
    request: &RunRequest,
    packages: &[PackageGlobal],
    remote: Option<&RemoteRun>,
) -> Result<Context, RunError> {
    if request.code.len() > MAX_SNIPPET_BYTES {
        let limit = MAX_SNIPPET_BYTES / MB;
        let message = format!("the snippet is larger than {limit} MB; keep data in a file and read it from there");
        return Err(RunError::new(ErrorKind::Syntax, message));
    }
    let cwd = remote.map_or_else(|| local_directory(runtime, request), |remote| Ok(remote.cwd.clone()))?;
    let remote = remote.map(|remote| remote.context.clone());
    let (args, functions, store) = (request.args.clone(), request.functions.clone(), request.store.clone());
    Ok(Context { cwd, args, functions, packages: packages.to_vec(), store, remote })
}

fn local_directory(runtime: &Runtime, request: &RunRequest) -> Result<String, RunError> {
    let cwd = runtime.project().cwd().join(&request.cwd);
    let cwd = cwd.join(".").canonicalize().map_err(|error| {
        RunError::new(
            ErrorKind::Config,
            format!("cannot run in {}: {error}; give an existing directory", cwd.display()),
        )
    })?;
    Ok(cwd.to_string_lossy().into_owned())
}
