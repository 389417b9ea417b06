//! One run, from the request to the result.

mod ending;
mod listener;

use std::io;
use std::os::fd::AsFd;
use std::pin::{Pin, pin};
use std::time::{Duration, Instant};

use run_code_protocol::worker::{Context, FromWorker, Job, Meter, Outcome, ToWorker};
use run_code_protocol::{ErrorKind, Limits, MAX_SNIPPET_BYTES, MB, RunError, RunResult, Usage};
use tokio::sync::mpsc;

use crate::commands::Commands;
use crate::output::Transcript;
use crate::receipt::Receipt;
use crate::request::{Event, RunRequest};
use crate::watchdog::Watchdog;
use crate::{Runtime, link, report};

use ending::Stop;
use listener::Listener;

struct Run<'a> {
    runtime: &'a Runtime,
    limits: Limits,
    receipt: Receipt,
    transcript: Transcript,
    used: Meter,
}

pub async fn run(
    runtime: &Runtime,
    request: RunRequest,
    events: mpsc::Sender<Event>,
    cancel: impl Future<Output = ()>,
) -> RunResult {
    let began = Instant::now();
    let limits = Limits { timeout_ms: request.timeout_ms.unwrap_or(runtime.limits.timeout_ms), ..runtime.limits };
    let transcript = Transcript::new(runtime.saved_output.clone());
    let mut run = Run { runtime, limits, receipt: Receipt::default(), transcript, used: Meter::default() };
    let interrupt = pin!(async {
        tokio::select! {
            biased;
            () = cancel => Stop::Cancelled,
            () = tokio::time::sleep(Duration::from_millis(limits.timeout_ms)) => Stop::Timeout,
        }
    });
    let outcome = run.execute(request, events, interrupt).await;

    let milliseconds = |time: Duration| time.as_micros() as f64 / 1000.0;
    let usage = Usage {
        wall_ms: milliseconds(began.elapsed()),
        cpu_ms: milliseconds(run.used.cpu),
        peak_memory_mb: run.used.peak_resident_bytes.div_ceil(MB as u64),
    };
    report::assemble(outcome, run.transcript, &run.receipt, usage)
}

impl Run<'_> {
    fn job(&self, request: &mut RunRequest) -> Result<Job, RunError> {
        if request.code.len() > MAX_SNIPPET_BYTES {
            let limit = MAX_SNIPPET_BYTES / MB;
            let message = format!("the snippet is larger than {limit} MB; keep data in a file and read it from there");
            return Err(RunError::new(ErrorKind::Syntax, message));
        }
        let cwd = request.cwd.join(".").canonicalize().map_err(|error| {
            let message = format!("cannot run in {}: {error}; give an existing directory", request.cwd.display());
            RunError::new(ErrorKind::Config, message)
        })?;
        let cwd = cwd.to_string_lossy().into_owned();
        let mut env = self.runtime.environment.clone();
        for (_, value) in env.iter_mut().filter(|(name, _)| name == "PWD") {
            value.clone_from(&cwd);
        }
        let context = Context { cwd, env, args: request.args.clone(), functions: request.functions.clone() };
        Ok(Job { code: std::mem::take(&mut request.code), policy: (*self.runtime.policy).clone(), context })
    }

    async fn execute(
        &mut self,
        mut request: RunRequest,
        events: mpsc::Sender<Event>,
        mut interrupt: Pin<&mut impl Future<Output = Stop>>,
    ) -> Result<Outcome, RunError> {
        let Self { runtime, limits, .. } = *self;
        let job = ToWorker::Run(Box::new(self.job(&mut request)?));
        let _turn = tokio::select! {
            biased;
            stop = &mut interrupt => return Err(stop.into_error(limits)),
            turn = runtime.turns.acquire() => turn,
        };
        let (mut jail, _in_progress) = runtime.spares.claim().map_err(ending::no_worker)?;
        let (to_worker, mut from_worker) = link::split(jail.worker).map_err(ending::no_worker)?;
        let (outbox, mut outgoing) = mpsc::unbounded_channel();
        let mut commands =
            Commands::new(jail.init, &runtime.policy, &self.receipt, outbox.clone()).map_err(ending::no_worker)?;

        let greeting = async {
            to_worker.send(&job, request.stdin.as_ref().map(AsFd::as_fd).as_slice()).await?;
            match from_worker.receive().await? {
                (FromWorker::Ready(idle), mut lane) => Ok((idle, lane.pop().ok_or(io::ErrorKind::InvalidData)?)),
                _ => Err(io::Error::from(io::ErrorKind::InvalidData)),
            }
        };
        let greeted = tokio::select! {
            biased;
            stop = &mut interrupt => Err(Some(stop)),
            greeted = greeting => greeted.map_err(|_| None),
        };
        drop(job);
        let (idle, lane) = match greeted {
            Ok(greeted) => greeted,
            Err(stop) => {
                let status = commands.stop_everything().await;
                return Err(ending::explain(stop, status, &mut jail.crash_log, limits));
            }
        };
        let watchdog = Watchdog::new(&lane, idle).map_err(ending::no_worker)?;

        let transcript = &mut self.transcript;
        let listener = Listener::new(runtime, &request, events, outbox, &self.receipt, transcript);
        let mut listening = pin!(listener.listen(from_worker));
        let forwarding = async {
            while let Some(event) = outgoing.recv().await {
                to_worker.send(&ToWorker::Event(event), &[]).await?;
            }
            io::Result::Ok(())
        };
        let (stop, heard) = tokio::select! {
            biased;
            stop = &mut interrupt => (Some(stop), None),
            exceeded = watchdog.until_exceeded(limits) => (Some(Stop::Exceeded(exceeded)), None),
            heard = &mut listening => (None, Some(heard)),
            // Either failing means that the worker or the init has gone.
            _ = commands.serve(lane.into()) => (None, None),
            _ = forwarding => (None, None),
        };

        if !matches!(heard, Some(Ok(_))) {
            watchdog.sample();
            watchdog.kill();
        }
        if stop.is_some() {
            commands.stop_everything().await;
        }
        // What the worker printed before it was stopped is still in the channel.
        let heard = match heard {
            Some(heard) => heard,
            None => listening.await,
        };
        let outcome = match (stop, heard) {
            (None, Ok((outcome, meter))) => {
                watchdog.record(meter);
                commands.stop_commands().await;
                Ok(outcome)
            }
            (stop, heard) => {
                let status = commands.stop_everything().await;
                Err(ending::explain(stop.or(heard.err().flatten()), status, &mut jail.crash_log, limits))
            }
        };
        self.used = watchdog.used();
        outcome
    }
}
