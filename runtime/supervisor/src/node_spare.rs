//! A jail in which Node.js has started ahead of its run. There is one only for a while after a call that named that engine.

use std::io;
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use run_code_policy::ChosenLimits;
use run_code_protocol::channel::Outgoing;
use run_code_protocol::init::ToInit;
use run_code_protocol::node;
use run_code_protocol::worker::{Preparation, ToWorker};
use run_code_sandbox::{Host, Jail, lock};

use crate::spares::prepared_jail;

/// An idle Node.js holds much memory, and a version manager may come to choose another.
const LIFETIME: Duration = Duration::from_secs(300);

/// All that is fixed once Node.js has started.
#[derive(Clone, PartialEq)]
pub struct NodeStart {
    pub preparation: Arc<Preparation>,
    pub cwd: String,
    pub limits: ChosenLimits,
}

#[derive(Clone, Default)]
pub struct NodeSpare(Arc<Mutex<Option<(NodeStart, Jail)>>>);

impl NodeStart {
    fn start(&self, host: &Host) -> io::Result<Jail> {
        let jail = prepared_jail(host, &Preparation { has_isolate: false, ..Preparation::clone(&self.preparation) })?;
        let command = node::command(&self.cwd, self.preparation.process.env.clone(), self.limits, false);
        let (workers, its) = node::channels()?;
        let started = ToWorker::NodeStarted { env: command.env.clone() };
        Outgoing::new(&started, &workers.each_ref().map(AsFd::as_fd))?.send(&jail.worker)?;
        Outgoing::new(&ToInit::Spawn(command), &its.each_ref().map(AsFd::as_fd))?.send(&jail.init)?;
        Ok(jail)
    }
}

impl NodeSpare {
    /// Takes the spare if it was started in this way, and otherwise ends it.
    pub fn claim(&self, wanted: &NodeStart) -> Option<Jail> {
        lock(&self.0).take().filter(|(own, jail)| own == wanted && jail.is_alive()).map(|(_, jail)| jail)
    }

    /// Replaces the spare. After a failure there is none, and the next run meets the same failure and reports it.
    pub fn refill(&self, host: &Host, start: NodeStart) {
        let Ok(jail) = start.start(host) else { return self.clear() };
        let (id, slot) = (jail.id, Arc::downgrade(&self.0));
        *lock(&self.0) = Some((start, jail));
        tokio::spawn(async move {
            tokio::time::sleep(LIFETIME).await;
            drop(slot.upgrade().and_then(|slot| lock(&slot).take_if(|(_, jail)| jail.id == id)));
        });
    }

    /// Ends a spare that has other rights than a run would get now.
    pub fn discard_unfit(&self, preparation: &Arc<Preparation>) {
        lock(&self.0).take_if(|(own, _)| own.preparation != *preparation);
    }

    pub fn clear(&self) {
        *lock(&self.0) = None;
    }
}
