//! Jails that were started ahead of their runs. Each serves one.

use std::collections::VecDeque;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use run_code_policy::Policy;
use run_code_protocol::channel::Outgoing;
use run_code_protocol::worker::{Preparation, ToWorker};
use tokio::sync::oneshot;

use crate::conditions::{Blueprint, Ground};
use crate::fork_server::ForkServer;
use crate::jail::Jail;

/// Starting a spare takes a core for a while, so a short run gets to finish first.
const REFILL_AT_THE_LATEST: Duration = Duration::from_millis(15);
/// Time for the caller to read its result.
const REFILL_AFTER_RUN: Duration = Duration::from_millis(1);

pub struct Spares {
    wanted: usize,
    ground: Arc<Ground>,
    state: Mutex<State>,
}

struct State {
    /// Gone once shut down.
    server: Option<ForkServer>,
    waiting: VecDeque<(Blueprint, Jail)>,
    /// The inits of runs that are over. Ending a worker takes a core for longer than a short run does.
    spent: Vec<OwnedFd>,
}

/// Dropped when the run that took a spare is over.
pub struct RunInProgress {
    _ended: oneshot::Sender<()>,
}

impl State {
    fn discard_unfit(&mut self, blueprint: &Blueprint) {
        self.waiting.retain(|(own, jail)| own == blueprint && jail.is_alive());
    }

    fn bare_jail(&mut self, policy: &Policy) -> io::Result<Jail> {
        let server = self.server.as_mut().ok_or_else(|| io::Error::other("the runtime has been shut down"))?;
        Jail::start(server, policy, None)
    }

    fn new_jail(&mut self, blueprint: &Blueprint) -> io::Result<Jail> {
        let jail = self.bare_jail(&blueprint.policy)?;
        // A worker reads this first thing. If the jail has failed, its run learns why from the crash log.
        let _ = Outgoing::new(&ToWorker::Prepare(Box::new(Preparation::clone(blueprint))), &[])?.send(&jail.worker);
        Ok(jail)
    }
}

impl Spares {
    pub fn start(server: ForkServer, wanted: usize, ground: Arc<Ground>) -> Arc<Self> {
        let state = Mutex::new(State { server: Some(server), waiting: VecDeque::new(), spent: Vec::new() });
        let spares = Arc::new(Self { wanted, ground, state });
        spares.refill();
        spares
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The oldest spare, whatever it was made from.
    pub fn take_oldest(&self) -> Option<(Blueprint, Jail)> {
        self.state().waiting.pop_front()
    }

    /// The oldest spare that was made from this blueprint, or else a new jail.
    pub fn claim(&self, blueprint: &Blueprint) -> io::Result<Jail> {
        let mut state = self.state();
        state.discard_unfit(blueprint);
        state.waiting.pop_front().map_or_else(|| state.new_jail(blueprint), |(_, jail)| Ok(jail))
    }

    /// Replaces the spare that a run has taken, at a time when that does not slow it.
    pub fn refill_around_run(self: &Arc<Self>) -> RunInProgress {
        let (ended, mut run) = oneshot::channel();
        let spares = self.clone();
        tokio::spawn(async move {
            if tokio::time::timeout(REFILL_AT_THE_LATEST, &mut run).await.is_err() {
                spares.refill();
                let _ = run.await;
            }
            // Again at the end, since the run may have changed what the spares were made from.
            tokio::time::sleep(REFILL_AFTER_RUN).await;
            spares.state().spent.clear();
            spares.refill();
        });
        RunInProgress { _ended: ended }
    }

    /// Ends the jail of a run that is over, once its caller has the result.
    pub fn end_soon(&self, init: OwnedFd) {
        self.state().spent.push(init);
    }

    /// Leaves the spares to the runs.
    pub fn new_jail(&self, blueprint: &Blueprint) -> io::Result<Jail> {
        self.state().new_jail(blueprint)
    }

    /// Its worker has been told nothing, and has not started V8.
    pub fn bare_jail(&self, policy: &Policy) -> io::Result<Jail> {
        self.state().bare_jail(policy)
    }

    /// Gives up at a failure: the next claim meets the same one, and reports it.
    fn refill(&self) {
        let Some(Ok(conditions)) = (self.wanted > 0).then(|| self.ground.conditions()) else { return };
        let mut state = self.state();
        state.discard_unfit(&conditions.blueprint);
        while state.waiting.len() < self.wanted
            && let Ok(jail) = state.new_jail(&conditions.blueprint)
        {
            state.waiting.push_back((conditions.blueprint.clone(), jail));
        }
    }

    pub fn shut_down(&self) {
        let mut state = self.state();
        state.waiting.clear();
        state.spent.clear();
        if let Some(server) = state.server.take() {
            server.shut_down();
        }
    }
}
