//! Watches a worker that has its job, until it has an outcome or has to be stopped.

use std::io;
use std::pin::{Pin, pin};
use std::time::Duration;

use run_code_policy::ChosenLimits;
use run_code_protocol::worker::{Engine, Event, Meter, Outcome, ToWorker};
use run_code_sandbox::link::Sender;
use run_code_sandbox::{Sandbox, SandboxError};
use tokio::sync::mpsc::UnboundedReceiver;

use super::ending::{self, Stop};
use super::engine::EngineInUse;
use super::lane;
use super::limits::RunLimits;
use super::listener::Listener;
use super::start::Worker;
use crate::watchdog::Watchdog;

/// A worker that is busy, or waits for a synchronous command, says nothing.
const LAST_WORDS_PATIENCE: Duration = Duration::from_millis(100);

/// Gives the outcome, with the sandbox finished. `used` is set to what the worker has used.
pub async fn supervise(
    Worker { to_worker, from_worker, lane, idle, mut crash_log, events }: Worker,
    sandbox: &Sandbox,
    listener: Listener<'_>,
    limits: RunLimits,
    engine: &EngineInUse,
    interrupt: Pin<&mut impl Future<Output = Stop>>,
    used: &mut Meter,
) -> Result<Outcome, SandboxError> {
    let watchdog = Watchdog::new(&lane, idle).map_err(SandboxError::no_jail)?;
    let (code, is_isolate) = (listener.code, || engine.get() == Engine::Isolate);
    // For Node.js the worker only transpiles and passes on, so no default limit is meant for it.
    let is_limited = || is_isolate() || limits.of_node() != ChosenLimits::default();
    let exceeding = async {
        let exceeded = watchdog.until_exceeded(limits.values).await;
        if is_limited() { exceeded } else { std::future::pending().await }
    };
    let wall = Some(Duration::from_millis(limits.values.timeout_ms));
    let backstop = sandbox.keep_backstop(wall, || is_limited().then(|| watchdog.for_init(limits.values)));
    let must_stop = async {
        tokio::select! {
            biased;
            stop = interrupt => Some(stop),
            exceeded = exceeding => Some(Stop::Exceeded(exceeded)),
            lost = sandbox.until_lost() => lost.map(Stop::Lost),
            never = backstop => match never {},
        }
    };
    // The worker takes about as long to reach its first command as we take to get ready for it.
    let has_command = listener.request.code.contains("$`");
    let preparing = async {
        if has_command {
            sandbox.prepare_for_commands().await;
        }
        Ok(())
    };
    let serving =
        async { tokio::try_join!(lane::serve(lane, sandbox, code, engine), forward(events, &to_worker), preparing) };
    let mut listening = pin!(listener.listen(from_worker));
    let (stop, mut report) = tokio::select! {
        biased;
        stop = must_stop => (stop, None),
        report = &mut listening => (None, Some(report)),
        // It fails only when the worker has gone.
        _ = serving => (None, None),
    };

    if matches!(stop, Some(Stop::Timeout)) && sandbox.has_run_commands() && is_isolate() {
        let last_words = async {
            let _ = to_worker.send(&ToWorker::Event(Event::TimeUp {}), &[]).await;
            (&mut listening).await
        };
        report = tokio::time::timeout(LAST_WORDS_PATIENCE, last_words).await.ok();
    }
    if !matches!(report, Some(Ok(_))) {
        watchdog.sample();
        watchdog.kill();
    }
    if let Some(stop) = &stop {
        sandbox.kill(stop.advice_on_commands()).await;
    }
    // What the worker printed before it was stopped is still in the channel.
    let report = match report {
        Some(report) => report,
        None => listening.await,
    };
    let advice = "Await each command that should finish, and give a server that is to last to `jobs.start`.";
    let outcome = match (stop, report) {
        (None, Ok((outcome, meter))) => {
            watchdog.record(meter);
            sandbox.finish(advice).await;
            Ok(outcome)
        }
        (stop, report) => {
            let status = sandbox.kill(advice).await;
            let stop = Stop::by_init(sandbox).or(stop).or(report.err().flatten());
            Err(ending::explain(stop, status, &mut crash_log, limits))
        }
    };
    *used = watchdog.used();
    outcome
}

async fn forward(mut events: UnboundedReceiver<Event>, to_worker: &Sender) -> io::Result<()> {
    while let Some(event) = events.recv().await {
        to_worker.send(&ToWorker::Event(event), &[]).await?;
    }
    Ok(())
}
