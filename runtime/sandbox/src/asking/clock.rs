//! A run's wall clock, which stands still while the run waits for the user.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;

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
pub(super) struct Pause<'c>(&'c Clock);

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

    /// Completes when the clock shows this much.
    pub async fn until(&self, limit: Duration) {
        let mut changes = self.0.subscribe();
        loop {
            let left = {
                let state = changes.borrow_and_update();
                (state.pauses == 0).then(|| limit.saturating_sub(state.elapsed()))
            };
            tokio::select! {
                biased;
                _ = changes.changed() => {}
                () = tokio::time::sleep(left.unwrap_or_default()), if left.is_some() => return,
            }
        }
    }

    pub(super) fn pause(&self) -> Pause<'_> {
        self.count_pauses(|pauses| pauses + 1);
        Pause(self)
    }

    fn count_pauses(&self, count: fn(usize) -> usize) {
        self.0.send_modify(|state| {
            *state = State { passed: state.elapsed(), since: Instant::now(), pauses: count(state.pauses) };
        });
    }
}
