//! One run, from the request to the result.

mod ending;
mod engine;
mod lane;
mod limits;
mod listener;
mod start;
mod worker;

use std::pin::pin;
use std::time::Duration;

use run_code_policy::Note;
use run_code_protocol::worker::{EngineChoice, Meter, Outcome};
use run_code_protocol::{MB, RunResult, Usage};
use run_code_sandbox::asking::User;
use run_code_sandbox::{Receipt, SandboxError};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::code_cache::RunCode;
use crate::jobs::RunJobs;
use crate::output::Transcript;
use crate::request::{Event, RunRequest};
use crate::{Runtime, grants, report};
use ending::Stop;
use engine::EngineInUse;
use limits::RunLimits;
use listener::Listener;
use start::{Caller, Compiling, Job, Started};

struct Run<'a> {
    runtime: &'a Runtime,
    request: RunRequest,
    receipt: Receipt,
    transcript: Transcript,
    used: Meter,
    used_by_commands: Meter,
    user: User,
    engine: EngineInUse,
}

pub async fn run(
    runtime: &Runtime,
    request: RunRequest,
    events: mpsc::Sender<Event>,
    cancel: impl Future<Output = ()>,
) -> RunResult {
    let (front, (user, questions)) = (runtime.host.flags.front, User::new(runtime.host.dialogs.clone()));
    let asking = grants::pass_on(request.ask.then_some(questions), events.clone());
    let transcript = Transcript::new(runtime.project().saved_output().to_owned());
    let mut run = Run {
        runtime,
        request,
        receipt: Receipt::new(front),
        transcript,
        used: Meter::default(),
        used_by_commands: Meter::default(),
        user,
        engine: EngineInUse::default(),
    };
    let outcome = tokio::select! {
        outcome = run.execute(events, cancel) => outcome.map_err(|error| error.words(front)),
        never = asking => match never {},
    };
    runtime.jobs.take_news().into_iter().for_each(|note| run.receipt.warn(note));
    let milliseconds = |time: Duration| time.as_micros() as f64 / 1000.0;
    let usage = Usage {
        wall_ms: milliseconds(run.user.clock.elapsed()),
        cpu_ms: milliseconds(run.used.cpu),
        command_cpu_ms: milliseconds(run.used_by_commands.cpu),
        peak_memory_mb: (run.used.peak_resident_bytes + run.used_by_commands.peak_resident_bytes).div_ceil(MB as u64),
    };
    let is_large = run.transcript.len() > MB;
    let result = report::assemble(outcome, run.transcript, &run.receipt, usage, run.engine.get(), &runtime.host);
    if is_large {
        runtime.host.sweep_state();
    }
    tracing::info!(failure = ?result.error.as_ref().map(|error| error.kind), usage.wall_ms, "a run has ended");
    result
}

impl Run<'_> {
    async fn execute(
        &mut self,
        events: mpsc::Sender<Event>,
        cancel: impl Future<Output = ()>,
    ) -> Result<Outcome, SandboxError> {
        let (runtime, clock, mut cancel) = (self.runtime, self.user.clock.clone(), pin!(cancel));
        let (front, _in_use) = (runtime.host.flags.front, runtime.host.use_state());
        let granting = async {
            runtime.jobs.enforce_rights().await;
            let RunRequest { allow, reason, ask, .. } = &self.request;
            grants::of_call(&runtime.host, allow, ask.then_some(reason), &self.user, &self.receipt).await
        };
        let once = tokio::select! {
            biased;
            once = granting => once,
            () = &mut cancel => Err(Stop::Cancelled.into_error(RunLimits::by_default(front))),
        }?;
        let ahead = if once.is_empty() && self.request.memory_mb.is_none() && self.request.engine != EngineChoice::Node
        {
            Compiling::ahead(runtime, &self.request.code).await
        } else {
            None
        };
        let setup = runtime.setups.runnable()?;
        let mut limits = RunLimits::new(&self.request, &setup.spec.config, front, &self.receipt)?;
        if runtime.host.flags.unsandboxed {
            limits.lift_for_node();
        }
        let mut interrupt = pin!(async {
            tokio::select! {
                biased;
                () = cancel => Stop::Cancelled,
                () = clock.until(Duration::from_millis(limits.values.timeout_ms)) => Stop::Timeout,
            }
        });
        let (packages, setup) = tokio::select! {
            biased;
            prepared = runtime.packages.prepare(runtime, setup, &events, &self.receipt) => prepared,
            stop = &mut interrupt => {
                let fact = "the packages were still being installed; `pi-run-code install` does that ahead.";
                self.receipt.note(Note::run(fact));
                Err(stop.into_error(limits))
            }
        }?;
        let starting = async {
            let (turn, setup) = match runtime.turns.try_acquire() {
                Ok(turn) if once.is_empty() => (Some(turn), setup),
                // The call's grants come in only now, so that no package's install script gets them.
                Ok(turn) => (Some(turn), runtime.setups.runnable_with(once)?),
                Err(_) => (runtime.wait_for_turn(&self.user).await, runtime.setups.runnable_with(once)?),
            };
            let placeholders = grants::make_placeholders(&setup.spec.policy, &self.request.allow.write)?;
            let setup = if placeholders.is_empty() { setup } else { runtime.setups.runnable_with(setup.once)? };
            self.request.grant_tools(&setup.spec.config);
            let caller = Caller { events: &events, user: &self.user };
            let engine = engine::context(&runtime.host, &setup.spec, &self.request, limits.of_node())?;
            self.engine.begin(engine.choice);
            let job = Job { packages, engine, memory_bytes: limits.values.memory_bytes() };
            let started = start::start(runtime, &self.request, job, setup, ahead, caller, &self.receipt).await?;
            started.sandbox.set_placeholders(placeholders);
            Ok((turn, started))
        };
        let (_turn, Started { setup, sandbox, worker, to_worker, _in_progress }) = tokio::select! {
            biased;
            stop = &mut interrupt => Err(stop.into_error(limits)),
            started = starting => started,
        }?;
        runtime.host.note_spec(&setup.spec, &self.receipt);

        let listener = Listener {
            network: &sandbox.network,
            code: RunCode { cache: &runtime.code_cache, preparation: &setup.worker },
            spec: &setup.spec,
            project: runtime.project(),
            request: &self.request,
            caller: events,
            worker: to_worker,
            receipt: &self.receipt,
            transcript: &mut self.transcript,
            kept_bytes: 0,
            jobs: RunJobs {
                jobs: runtime.jobs.clone(),
                host: runtime.host.clone(),
                spec: setup.spec.clone(),
                receipt: self.receipt.clone(),
            },
            job_calls: JoinSet::new(),
        };
        let outcome =
            worker::supervise(worker, &sandbox, listener, limits, &self.engine, interrupt, &mut self.used).await;
        self.used_by_commands = sandbox.used_by_commands();
        sandbox.note_temp_files(|name| {
            let is_in_value = matches!(&outcome, Ok(Outcome::Value { shown, .. }) if shown.contains(name));
            is_in_value || self.request.code.contains(name) || self.transcript.shows(name)
        });
        runtime.spares.end_soon(sandbox.into_init());
        outcome
    }
}
