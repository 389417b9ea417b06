//! Starts a run's sandbox, and gets the job into its worker.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;

use run_code_protocol::worker::{self, Context, EngineChoice, EngineContext, FromWorker, Meter, Preparation, ToWorker};
use run_code_protocol::{ErrorKind, MAX_SNIPPET_BYTES, MB, PackageGlobal};
use run_code_sandbox::asking::User;
use run_code_sandbox::link::{self, Receiver, Sender};
use run_code_sandbox::{CrashLog, Entry, JAIL_ATTEMPTS, Jail, NewInit, Receipt, Sandbox, SandboxError};
use tokio::sync::mpsc;

use crate::node_spare::NodeStart;
use crate::setup::Setup;
use crate::spares::{RunInProgress, prepared_jail};
use crate::{Event, RunRequest, Runtime};

/// A socket takes this much without waiting for its reader.
const MAX_AHEAD_BYTES: usize = 32 * 1024;

const MAX_TITLE_BYTES: usize = 200;

pub struct Started {
    pub setup: Setup,
    pub sandbox: Sandbox,
    pub worker: Worker,
    /// Queues an event for the worker.
    pub to_worker: mpsc::UnboundedSender<worker::Event>,
    pub _in_progress: RunInProgress,
}

/// The ways back to whoever started the run.
#[derive(Clone, Copy)]
pub struct Caller<'c> {
    pub events: &'c mpsc::Sender<Event>,
    pub user: &'c User,
}

/// What has been worked out for a run, beyond its request.
pub struct Job {
    pub packages: Vec<PackageGlobal>,
    pub engine: EngineContext,
    pub memory_bytes: usize,
}

/// A worker that has its job.
pub struct Worker {
    pub to_worker: Sender,
    pub from_worker: Receiver,
    pub lane: OwnedFd,
    pub idle: Meter,
    pub crash_log: CrashLog,
    /// What is waiting to be sent to it.
    pub events: mpsc::UnboundedReceiver<worker::Event>,
}

/// A worker that has been given the snippet to compile, and does not run it until it is told to.
pub struct Compiling {
    preparation: Arc<Preparation>,
    /// False if the jail had failed. A worker that ends later has been ended by its snippet.
    was_alive: bool,
    init: NewInit,
    to_worker: Sender,
    from_worker: Receiver,
    crash_log: CrashLog,
}

impl Compiling {
    async fn start(
        preparation: Arc<Preparation>,
        Jail { id, init, worker, crash_log }: Jail,
        has_node: bool,
        code: &str,
    ) -> io::Result<Self> {
        let (to_worker, from_worker) = link::split(worker)?;
        let was_alive = to_worker.send(&ToWorker::Compile(code.to_owned()), &[]).await.is_ok();
        Ok(Self {
            preparation,
            was_alive,
            init: NewInit { id, socket: init, has_node },
            to_worker,
            from_worker,
            crash_log,
        })
    }

    /// Lets a spare compile before we know that it is fit, since checking the config takes as long as compiling.
    pub async fn ahead(runtime: &Runtime, code: &str) -> Option<Self> {
        if code.len() > MAX_AHEAD_BYTES || runtime.turns.available_permits() == 0 {
            return None;
        }
        let (preparation, jail) = runtime.spares.take_oldest()?;
        Self::start(preparation, jail, false, code).await.ok()
    }
}

pub async fn start(
    runtime: &Runtime,
    request: &RunRequest,
    Job { packages, engine, memory_bytes }: Job,
    mut setup: Setup,
    mut ahead: Option<Compiling>,
    Caller { events: caller, user }: Caller<'_>,
    receipt: &Receipt,
) -> Result<Started, SandboxError> {
    if request.code.len() > MAX_SNIPPET_BYTES {
        let limit = MAX_SNIPPET_BYTES / MB;
        let fact = format!("the snippet is larger than {limit} MB; keep data in a file and read it from there");
        return Err(SandboxError::new(ErrorKind::Syntax, fact));
    }
    // A caller that is not listening does not hold up a pull.
    let progress = &|text| _ = caller.try_send(Event::Progress { text });
    let mut last_words = String::new();
    for _ in 0..JAIL_ATTEMPTS {
        let place = setup.spec.enter(Entry { host: &runtime.host, cwd: &request.cwd, receipt, progress }).await?;
        let has_own_memory = memory_bytes != setup.worker.memory_bytes;
        if has_own_memory {
            setup.worker = Arc::new(Preparation { memory_bytes, ..Preparation::clone(&setup.worker) });
        }
        let may_start_ahead = engine.choice == EngineChoice::Node
            && request.stdin.is_none()
            && setup.once.is_empty()
            && !has_own_memory
            // Node.js reads the authority that vouches for their hosts only as it starts.
            && setup.spec.config.credentials.named.is_empty()
            // Without a broker, the init would blame the run for what the user does while Node.js waits.
            && setup.spec.policy.brokered
            && !setup.spec.leaves_commands_unconfined();
        let node = may_start_ahead.then(|| NodeStart {
            preparation: setup.worker.clone(),
            cwd: place.cwd().to_owned(),
            limits: engine.node_limits,
        });
        let Compiling { was_alive, init, to_worker, mut from_worker, mut crash_log, .. } =
            match ahead.take().filter(|ahead| ahead.preparation == setup.worker) {
                Some(ahead) => ahead,
                None => {
                    let with_node = node.as_ref().and_then(|node| runtime.spares.node.claim(node));
                    let has_node = with_node.is_some();
                    let jail = match with_node {
                        Some(jail) => Ok(jail),
                        None if setup.once.is_empty() && !has_own_memory => runtime.spares.claim(&setup.worker),
                        // No spare fits a call's own grants or memory, and a claim would discard them all.
                        None => prepared_jail(&runtime.host, &setup.worker),
                    };
                    let jail = jail.map_err(SandboxError::no_jail)?;
                    Compiling::start(setup.worker.clone(), jail, has_node, &request.code)
                        .await
                        .map_err(SandboxError::no_jail)?
                }
            };
        let job = ToWorker::Run(Box::new(Context {
            cwd: place.cwd().to_owned(),
            placeholders: setup.spec.placeholders(receipt).await,
            args: request.args.clone(),
            functions: request.functions.clone(),
            packages: packages.clone(),
            store: request.store.clone(),
            remote: place.context().cloned(),
            engine: engine.clone(),
        }));
        let _ = to_worker.send(&job, request.stdin.as_ref().map(AsFd::as_fd).as_slice()).await;
        let _in_progress = runtime.spares.refill_around_run(node);
        let (queue, events) = mpsc::unbounded_channel();
        let mut sandbox = Sandbox::start(&setup.spec, place, init, receipt.clone(), queue.clone(), user)?;
        let code = request.code.trim_start();
        sandbox.set_title(&code[..code.floor_char_boundary(MAX_TITLE_BYTES)]);
        // A worker says that it is ready before it looks at its job, so until then no code has run.
        if was_alive
            && let Ok((FromWorker::Ready(idle), mut descriptors)) = from_worker.receive().await
            && let Some(lane) = descriptors.pop()
        {
            let worker = Worker { to_worker, from_worker, lane, idle, crash_log, events };
            return Ok(Started { setup, sandbox, worker, to_worker: queue, _in_progress });
        }
        last_words = crash_log.read_when_closed(sandbox).await;
        tracing::warn!("a jail failed to start");
        setup = runtime.setups.runnable_with(setup.once)?;
    }
    Err(SandboxError::no_jail(last_words))
}
