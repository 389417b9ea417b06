//! A run's way to the network: its fetches, sockets and lookups, and the proxy for its commands.

mod dns;
mod egress;
mod failure;
mod fetch;
mod inside;
mod listening;
mod names;
mod proxy;
mod relay;
mod request;
mod route;
mod sockets;
mod tls;
mod tunnel;
mod unlisted;
mod worker_socket;

use std::io;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use run_code_policy::Policy;
use run_code_protocol::fetch::FetchRequest;
use run_code_protocol::worker::Event;
use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinSet;

use crate::init::InitHandle;
use crate::lock;
use crate::receipt::Receipt;
use crate::remote::Loopback;
use egress::Egress;
use fetch::Exchange;

use route::Routes;
use sockets::Sockets;
pub(crate) use unlisted::Unlisted;

/// Further fetches wait their turn.
const MAX_ACTIVE_FETCHES: usize = 256;
/// Of the supervisor's descriptors, a run's fetches and sockets get half, and at most this many.
const MAX_DESCRIPTORS: u64 = 16 * 1024;
/// How long the end of a run waits for peers to take what was written to them.
const FLUSH_PATIENCE: Duration = Duration::from_secs(1);

/// Dropping it ends every fetch, connection and listener of the run.
pub struct Network {
    shared: Arc<Shared>,
    tasks: Mutex<JoinSet<()>>,
    /// These may still have bytes to send when the worker has finished.
    relays: Mutex<JoinSet<()>>,
}

/// What the tasks of a run have in common.
struct Shared {
    egress: Arc<Egress>,
    routes: Routes,
    sockets: Mutex<Sockets>,
    descriptors: Arc<Semaphore>,
    fetch_turns: Semaphore,
    worker: UnboundedSender<Event>,
}

fn spawn(tasks: &Mutex<JoinSet<()>>, task: impl Future<Output = ()> + Send + 'static) -> tokio::task::AbortHandle {
    let mut tasks = lock(tasks);
    while tasks.try_join_next().is_some() {}
    tasks.spawn(task)
}

impl Shared {
    fn tell(&self, event: Event) {
        // The worker may have finished.
        let _ = self.worker.send(event);
    }

    fn reserve(&self, descriptors: u32) -> io::Result<OwnedSemaphorePermit> {
        self.descriptors.clone().try_acquire_many_owned(descriptors).map_err(|_| Errno::MFILE.into())
    }
}

impl Network {
    pub(crate) fn new(
        policy: Arc<Policy>,
        unlisted: Arc<Unlisted>,
        remote: Option<Loopback>,
        init: InitHandle,
        receipt: Receipt,
        worker: UnboundedSender<Event>,
    ) -> Self {
        let half = getrlimit(Resource::Nofile).current.map_or(u64::MAX, |limit| limit / 2);
        let descriptors = half.min(MAX_DESCRIPTORS) as usize;
        // An active fetch has a connection as well as the worker's socket.
        let active_fetches = MAX_ACTIVE_FETCHES.min(descriptors / 4);
        let shared = Shared {
            egress: Arc::new(Egress::new(policy, unlisted, remote, init, receipt)),
            routes: Routes::default(),
            sockets: Mutex::default(),
            descriptors: Arc::new(Semaphore::new(descriptors - active_fetches)),
            fetch_turns: Semaphore::new(active_fetches),
            worker,
        };
        Self { shared: Arc::new(shared), tasks: Mutex::default(), relays: Mutex::default() }
    }

    pub fn fetch(&self, id: u32, request: FetchRequest, bodies: OwnedFd) {
        let exchange = Exchange { network: self.shared.clone(), id };
        let Ok(room) = self.shared.reserve(1) else { return exchange.refuse_for_lack_of_room() };
        spawn(&self.tasks, async move {
            exchange.carry_out(request, bodies).await;
            drop(room);
        });
    }

    /// Once the worker has finished, sends on what it wrote, as the kernel does for a process that exits.
    pub async fn flush(&self) {
        lock(&self.tasks).abort_all();
        lock(&self.shared.sockets).close_unattached();
        let relays = std::mem::take(&mut *lock(&self.relays));
        if !relays.is_empty() {
            // A peer that does not read loses the rest.
            let _ = tokio::time::timeout(FLUSH_PATIENCE, relays.join_all()).await;
        }
    }
}
