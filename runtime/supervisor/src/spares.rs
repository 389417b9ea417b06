//! Jails that were started ahead of their runs. Each serves one.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use run_code_protocol::Limits;
use run_code_protocol::worker::ToWorker;
use tokio::sync::oneshot;

use crate::fork_server::{ForkServer, Launcher};
use crate::jail::Jail;

/// ICU reads these as V8 starts.
const LOCALE_VARIABLES: [&str; 4] = ["TZ", "LANG", "LC_ALL", "LC_MESSAGES"];
/// Starting a spare takes a core for a while, so a short run gets to finish first.
const REFILL_AT_THE_LATEST: Duration = Duration::from_millis(15);
/// Time for the caller to read its result.
const REFILL_AFTER_RUN: Duration = Duration::from_millis(1);

pub struct Spares {
    wanted: usize,
    preparation: ToWorker,
    state: Mutex<State>,
}

struct State {
    /// Gone once shut down.
    server: Option<ForkServer>,
    waiting: VecDeque<Jail>,
}

/// Dropped when the run that took a spare is over.
pub struct RunInProgress {
    _ended: oneshot::Sender<()>,
}

impl Spares {
    pub fn start(
        launcher: Launcher,
        wanted: usize,
        limits: Limits,
        environment: &[(String, String)],
    ) -> io::Result<Arc<Self>> {
        let locale = environment.iter().filter(|(name, _)| LOCALE_VARIABLES.contains(&name.as_str()));
        let spares = Self {
            wanted,
            preparation: ToWorker::Prepare { memory_bytes: limits.memory_bytes(), locale: locale.cloned().collect() },
            state: Mutex::new(State { server: Some(ForkServer::connect(launcher)?), waiting: VecDeque::new() }),
        };
        spares.refill()?;
        Ok(Arc::new(spares))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The oldest spare that is still alive, or else a new jail.
    pub fn claim(self: &Arc<Self>) -> io::Result<(Jail, RunInProgress)> {
        let (ended, run) = oneshot::channel();
        let spares = self.clone();
        tokio::spawn(async move {
            if tokio::time::timeout(REFILL_AT_THE_LATEST, run).await.is_ok() {
                tokio::time::sleep(REFILL_AFTER_RUN).await;
            }
            // The next claim meets the same failure, and reports it.
            let _ = spares.refill();
        });
        let mut state = self.state();
        let spare = std::iter::from_fn(|| state.waiting.pop_front()).find(Jail::is_alive);
        let jail = spare.map_or_else(|| self.new_jail(&mut state), Ok)?;
        Ok((jail, RunInProgress { _ended: ended }))
    }

    fn refill(&self) -> io::Result<()> {
        let mut state = self.state();
        while state.waiting.len() < self.wanted {
            let jail = self.new_jail(&mut state)?;
            state.waiting.push_back(jail);
        }
        Ok(())
    }

    fn new_jail(&self, state: &mut State) -> io::Result<Jail> {
        let server = state.server.as_mut().ok_or_else(|| io::Error::other("the runtime has been shut down"))?;
        Jail::start(server, &self.preparation)
    }

    pub fn shut_down(&self) {
        let mut state = self.state();
        state.waiting.clear();
        if let Some(server) = state.server.take() {
            server.shut_down();
        }
    }
}
