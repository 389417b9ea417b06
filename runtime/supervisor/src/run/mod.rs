//! One run, from the request to the result.

mod ending;
mod listener;
mod start;

use std::io;
use std::pin::{Pin, pin};
use std::time::{Duration, Instant};

use run_code_protocol::worker::{self, Meter, Outcome, ToWorker};
use run_code_protocol::{Limits, MB, RunError, RunResult, Usage};
use tokio::sync::{mpsc, oneshot};

use crate::code_cache::RunCode;
use crate::commands::Commands;
use crate::network::Network;
use crate::output::Transcript;
use crate::receipt::Receipt;
use crate::remote::RemoteRun;
use crate::request::{Event, RunRequest};
use crate::watchdog::Watchdog;
use crate::{Runtime, report, temp_files};

use ending::Stop;
use listener::Listener;
pub use start::current_conditions;
use start::{Compiling, Started};

/// A worker that is busy, or waits for a synchronous command, says nothing.
const LAST_WORDS_PATIENCE: Duration = Duration::from_millis(100);

struct Run<'a> {
    runtime: &'a Runtime,
    request: RunRequest,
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
    let transcript = Transcript::new(runtime.project().saved_output().to_owned());
    let mut run = Run { runtime, request, receipt: Receipt::default(), transcript, used: Meter::default() };
    let outcome = run.execute(events, cancel).await;

    let milliseconds = |time: Duration| time.as_micros() as f64 / 1000.0;
    let usage = Usage {
        wall_ms: milliseconds(began.elapsed()),
        cpu_ms: milliseconds(run.used.cpu),
        peak_memory_mb: run.used.peak_resident_bytes.div_ceil(MB as u64),
    };
    report::assemble(outcome, run.transcript, &run.receipt, usage)
}

impl Run<'_> {
    async fn execute(
        &mut self,
        events: mpsc::Sender<Event>,
        cancel: impl Future<Output = ()>,
    ) -> Result<Outcome, RunError> {
        let runtime = self.runtime;
        let ahead = Compiling::ahead(runtime, &self.request.code).await;
        let conditions = start::current_conditions(runtime)?;
        let timeout_ms = self.request.timeout_ms.unwrap_or(conditions.limits.timeout_ms);
        let limits = Limits { timeout_ms, ..conditions.limits };
        let mut interrupt = pin!(async {
            tokio::select! {
                biased;
                () = cancel => Stop::Cancelled,
                () = tokio::time::sleep(Duration::from_millis(timeout_ms)) => Stop::Timeout,
            }
        });

        let (packages, conditions) = tokio::select! {
            biased;
            prepared = runtime.packages.prepare(runtime, conditions, &events, &self.receipt) => prepared,
            stop = &mut interrupt => {
                self.receipt.note("the packages were still being installed; `pi-run-code install` does that ahead.".into());
                Err(stop.into_error(limits))
            }
        }?;

        let files_began = temp_files::now();
        let starting = async {
            let (turn, conditions) = match runtime.turns.try_acquire() {
                Ok(turn) => (Some(turn), conditions),
                Err(_) => (runtime.turns.acquire().await.ok(), start::current_conditions(runtime)?),
            };
            let remote =
                runtime.connector.enter(runtime, &conditions, &self.request.cwd, &events, &self.receipt).await?;
            let started = start::start(runtime, &self.request, &packages, remote.as_ref(), conditions, ahead).await?;
            Ok((turn, remote, started))
        };
        let (_turn, remote, started) = tokio::select! {
            biased;
            stop = &mut interrupt => Err(stop.into_error(limits)),
            started = starting => started,
        }?;
        let conditions = started.conditions.clone();
        start::note_conditions(runtime, &conditions, &self.receipt);

        let limits = Limits { timeout_ms, ..conditions.limits };
        let outcome = self.supervise(started, remote.as_ref(), limits, events, interrupt).await;
        if let Some(note) =
            self.receipt.with_effects(|effects| temp_files::note(&conditions.policy, effects, files_began))
        {
            self.receipt.note(note);
        }
        outcome
    }

    async fn supervise(
        &mut self,
        mut started: Started,
        remote: Option<&RemoteRun>,
        limits: Limits,
        events: mpsc::Sender<Event>,
        interrupt: Pin<&mut impl Future<Output = Stop>>,
    ) -> Result<Outcome, RunError> {
        let policy = &started.conditions.policy;
        let watchdog = Watchdog::new(&started.lane, started.idle).map_err(ending::no_worker)?;
        let (outbox, mut outgoing) = mpsc::unbounded_channel();
        let (proxy_opened, proxy) = oneshot::channel();
        let mut commands = Commands::new(started.init, policy, &self.receipt, outbox.clone(), proxy_opened)
            .map_err(ending::no_worker)?;
        let unsandboxed = self.runtime.ground.flags.unsandboxed;
        commands.hosts_node = unsandboxed;
        commands.remote = remote;
        let network =
            Network::new(policy.clone(), remote.map(RemoteRun::loopback), self.receipt.clone(), outbox.clone());
        let code = RunCode { cache: &self.runtime.code_cache, blueprint: &started.conditions.blueprint };
        let listener =
            Listener::new(&network, code, &self.request, events, outbox, &self.receipt, &mut self.transcript);

        let mut listening = pin!(listener.listen(started.from_worker));
        let forwarding = async {
            while let Some(event) = outgoing.recv().await {
                started.to_worker.send(&ToWorker::Event(event), &[]).await?;
            }
            io::Result::Ok(())
        };
        let proxying = async {
            let Err(error) = network.serve_proxy(proxy.await.ok()?).await;
            self.receipt.note(format!("the proxy for commands has failed, and they have no network: {error}"));
            None::<()>
        };
        let (stop, mut heard) = tokio::select! {
            biased;
            stop = interrupt => (Some(stop), None),
            exceeded = watchdog.until_exceeded(limits), if !unsandboxed => (Some(Stop::Exceeded(exceeded)), None),
            Some(error) = async { Some(remote?.until_lost().await) } => (Some(Stop::Backend(error)), None),
            heard = &mut listening => (None, Some(heard)),
            // Either failing means that the worker or the init has gone.
            _ = commands.serve(started.lane.into(), &network, code) => (None, None),
            _ = forwarding => (None, None),
            // The run goes on without it.
            Some(()) = proxying => (None, None),
        };

        if matches!(stop, Some(Stop::Timeout)) && commands.started_any && !unsandboxed {
            let last_words = async {
                let _ = started.to_worker.send(&ToWorker::Event(worker::Event::TimeUp {}), &[]).await;
                (&mut listening).await
            };
            heard = tokio::time::timeout(LAST_WORDS_PATIENCE, last_words).await.ok();
        }
        if !matches!(heard, Some(Ok(_))) {
            watchdog.sample();
            watchdog.kill();
        }
        if let Some(stop) = &stop {
            commands.advice = stop.advice_on_commands();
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
                if let Some(init) = commands.stop_commands().await {
                    self.runtime.spares.end_soon(init);
                }
                Ok(outcome)
            }
            (stop, heard) => {
                let status = commands.stop_everything().await;
                Err(ending::explain(stop.or(heard.err().flatten()), status, &mut started.crash_log, limits))
            }
        };
        self.used = watchdog.used();
        outcome
    }
}
