//! Jails that were started ahead of their runs. Each serves one.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use run_code_protocol::channel::Outgoing;
use run_code_protocol::jail::Occupant;
use run_code_protocol::worker::{Preparation, ToWorker};
use run_code_sandbox::{Host, Init, Jail, lock};
use tokio::sync::oneshot;

use crate::node_spare::{NodeSpare, NodeStart};
use crate::setup::SetupCache;

/// Starting a spare takes a core for a while, so a run with a short command gets to finish first.
const REFILL_AT_THE_LATEST: Duration = Duration::from_millis(40);
/// Time for the caller to read its result.
const REFILL_AFTER_RUN: Duration = Duration::from_millis(1);

pub struct Spares {
    wanted: usize,
    setups: Arc<SetupCache>,
    state: Mutex<State>,
    pub node: NodeSpare,
}

#[derive(Default)]
struct State {
    waiting: VecDeque<(Arc<Preparation>, Jail)>,
    /// The inits of runs that are over. Ending a worker takes a core for longer than a short run does.
    spent: Vec<Init>,
}

/// Dropped when the run that took a spare is over.
pub struct RunInProgress {
    _ended: oneshot::Sender<()>,
}

/// Starts a new jail without taking a spare, and tells its worker what to prepare.
pub fn prepared_jail(host: &Host, preparation: &Preparation) -> io::Result<Jail> {
    let jail = host.new_jail(&preparation.policy, Occupant::Worker)?;
    // A worker reads this first thing. If the jail has failed, its run learns why from the crash log.
    let _ = Outgoing::new(&ToWorker::Prepare(Box::new(preparation.clone())), &[])?.send(&jail.worker);
    Ok(jail)
}

impl State {
    fn discard_unfit(&mut self, preparation: &Arc<Preparation>) {
        self.waiting.retain(|(own, jail)| own == preparation && jail.is_alive());
    }
}

impl Spares {
    pub fn start(wanted: usize, setups: Arc<SetupCache>) -> Arc<Self> {
        let spares = Arc::new(Self { wanted, setups, state: Mutex::default(), node: NodeSpare::default() });
        spares.refill();
        spares
    }

    /// Takes the oldest spare, whatever it was prepared for.
    pub fn take_oldest(&self) -> Option<(Arc<Preparation>, Jail)> {
        lock(&self.state).waiting.pop_front()
    }

    /// Takes the oldest spare that was prepared in this way, or else starts a new jail.
    pub fn claim(&self, preparation: &Arc<Preparation>) -> io::Result<Jail> {
        let mut state = lock(&self.state);
        state.discard_unfit(preparation);
        state.waiting.pop_front().map_or_else(|| prepared_jail(&self.setups.host, preparation), |(_, jail)| Ok(jail))
    }

    /// Replaces the spare that a run has taken, at a time when that does not slow it. After a run on Node.js, `node` says how
    /// to start that for the next.
    pub fn refill_around_run(self: &Arc<Self>, node: Option<NodeStart>) -> RunInProgress {
        let (ended, mut run) = oneshot::channel();
        let spares = self.clone();
        tokio::spawn(async move {
            if tokio::time::timeout(REFILL_AT_THE_LATEST, &mut run).await.is_err() {
                spares.refill();
                let _ = run.await;
            }
            // Again at the end, since the run may have changed what the spares were made from.
            tokio::time::sleep(REFILL_AFTER_RUN).await;
            lock(&spares.state).spent.clear();
            spares.refill();
            if let Some((node, Ok(setup))) =
                node.filter(|_| spares.wanted > 0).map(|node| (node, spares.setups.runnable()))
            {
                spares.node.refill(&spares.setups.host, NodeStart { preparation: setup.worker, ..node });
            }
        });
        RunInProgress { _ended: ended }
    }

    /// Starts a jail for the next program, once the caller of the last has its result.
    pub fn refill_after_program(&self) {
        let host = Arc::downgrade(&self.setups.host);
        if self.wanted > 0 {
            tokio::spawn(async move {
                tokio::time::sleep(REFILL_AFTER_RUN).await;
                host.upgrade().inspect(|host| host.prepare_for_program());
            });
        }
    }

    /// Ends the jail of a run that is over, once its caller has the result.
    pub fn end_soon(&self, init: Init) {
        lock(&self.state).spent.push(init);
    }

    /// Starts the spares that are missing. It gives up at a failure: the next claim meets the same one, and reports it.
    fn refill(&self) {
        let Some(Ok(setup)) = (self.wanted > 0).then(|| self.setups.current()) else { return };
        self.node.discard_unfit(&setup.worker);
        let mut state = lock(&self.state);
        state.discard_unfit(&setup.worker);
        while state.waiting.len() < self.wanted
            && let Ok(jail) = prepared_jail(&self.setups.host, &setup.worker)
        {
            state.waiting.push_back((setup.worker.clone(), jail));
        }
    }

    /// Ends every jail that no run has.
    pub fn clear(&self) {
        *lock(&self.state) = State::default();
        self.node.clear();
    }
}
