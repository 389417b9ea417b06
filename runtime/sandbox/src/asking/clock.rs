//! A run's wall clock, which stands still while the run waits for the user, or for its turn.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;

/// A timer that fires this much too late shows that the process was suspended. What has arrived meanwhile then gets as
/// long to be read, since the run may have ended in time.
const SUSPENSION: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct Clock(watch::Sender<State>);

struct State {
    /// What had passed at `since`.
    passed: Duration,
    since: Instant,
    pauses: usize,
}

impl State {
    fn elapsed(&self) -> Duration {
        self.passed + if self.pauses == 0 { self.since.elapsed() } else { Duration::ZERO }
    }
}

/// The clock goes on when the last of these is dropped.
pub struct Pause<'c>(&'c Clock);

impl Drop for Pause<'_> {
    fn drop(&mut self) {
        self.0.count_pauses(|pauses| pauses - 1);
    }
}

impl Clock {
    pub(super) fn start() -> Self {
        Self(watch::Sender::new(State { passed: Duration::ZERO, since: Instant::now(), pauses: 0 }))
    }

    pub fn elapsed(&self) -> Duration {
        self.0.borrow().elapsed()
    }

    /// Gives the time until it shows `limit`, or nothing while it stands still.
    pub fn left(&self, limit: Duration) -> Option<Duration> {
        let state = self.0.borrow();
        (state.pauses == 0).then(|| limit.saturating_sub(state.elapsed()))
    }

    /// Completes when the clock is next stopped or started.
    pub fn changed(&self) -> impl Future<Output = ()> + use<> {
        let mut changes = self.0.subscribe();
        async move { _ = changes.changed().await }
    }

    /// Completes when the clock shows this much.
    pub async fn until(&self, limit: Duration) {
        loop {
            let (change, left) = (self.changed(), self.left(limit));
            tokio::select! {
                biased;
                () = change => {}
                () = tokio::time::sleep(left.unwrap_or_default()), if left.is_some() => break,
            }
        }
        if self.elapsed().saturating_sub(limit) > SUSPENSION {
            tokio::time::sleep(SUSPENSION).await;
        }
    }

    pub fn pause(&self) -> Pause<'_> {
        self.count_pauses(|pauses| pauses + 1);
        Pause(self)
    }

    fn count_pauses(&self, count: fn(usize) -> usize) {
        self.0.send_modify(|state| {
            *state = State { passed: state.elapsed(), since: Instant::now(), pauses: count(state.pauses) };
        });
    }
}
