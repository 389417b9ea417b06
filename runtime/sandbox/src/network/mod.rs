//! A run's way to the network: its fetches, sockets and lookups, and the proxy for its commands.

mod command_servers;
mod commands;
mod divert;
mod dns;
mod egress;
mod failure;
mod fetch;
mod forwards;
mod gateway;
mod http;
mod inside;
mod intercept;
mod job_servers;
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
use std::net::{SocketAddr, TcpListener};
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use run_code_policy::credentials::Client;
use run_code_protocol::fetch::FetchRequest;
use run_code_protocol::sockets::Internet;
use run_code_protocol::worker::Event;
use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::sync::{OnceCell, OwnedSemaphorePermit, Semaphore, oneshot};
use tokio::task::JoinSet;

use crate::asking::User;
use crate::credentials::Credentials;
use crate::init::InitHandle;
use crate::receipt::Receipt;
use crate::remote::Loopback;
use crate::{Spec, lock};
pub(crate) use command_servers::CommandServers;
use commands::ForCommands;
pub(crate) use divert::Offer;
use egress::Egress;
use failure::Peer;
use fetch::Exchange;
use gateway::Gateway;
pub(crate) use job_servers::JobServers;
pub(crate) use proxy::ProxyAddress;
use route::Routes;
use sockets::Sockets;
use unlisted::Unlisted;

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
    spec: Arc<Spec>,
    init: InitHandle,
    proxy_of_init: Mutex<Option<oneshot::Receiver<TcpListener>>>,
    for_commands: OnceCell<ForCommands>,
}

/// What a jail's init has to do with its network.
pub(crate) struct InitLinks {
    pub handle: InitHandle,
    /// Gives the socket on which commands expect the proxy, if the init has made one.
    pub proxy: oneshot::Receiver<TcpListener>,
    pub offers: UnboundedReceiver<Offer>,
    pub servers: CommandServers,
}

/// What the tasks of a run have in common.
struct Shared {
    egress: Arc<Egress>,
    routes: Routes,
    /// Only a run with credentials has one.
    gateway: Option<Arc<Gateway>>,
    /// The init sends its socket once, so the proxy has to outlast a failure of the rest of the set-up.
    proxy: OnceCell<Option<ProxyAddress>>,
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
    /// Gives where the proxy listens, once it does.
    fn proxy_address(&self) -> Option<SocketAddr> {
        Some(self.proxy.get()?.as_ref()?.address)
    }

    fn tell(&self, event: Event) {
        // The worker may have finished.
        let _ = self.worker.send(event);
    }

    /// Gives the gateway, if a request to this URL may get a named credential.
    fn gateway_for(&self, url: &reqwest::Url, server: &Peer) -> Option<&Arc<Gateway>> {
        self.gateway_to(&server.host, server.port).filter(|_| url.scheme() == "https")
    }

    fn gateway_to(&self, host: &str, port: u16) -> Option<&Arc<Gateway>> {
        self.gateway.as_ref().filter(|gateway| gateway.credentials.opens(host, port, Client::Other))
    }

    fn reserve(&self, descriptors: u32) -> io::Result<OwnedSemaphorePermit> {
        self.descriptors.clone().try_acquire_many_owned(descriptors).map_err(|_| Errno::MFILE.into())
    }
}

impl Network {
    pub(crate) fn new(
        spec: &Arc<Spec>,
        user: &User,
        remote: Option<Loopback>,
        InitLinks { handle: init, proxy, offers, servers }: InitLinks,
        receipt: &Receipt,
        worker: UnboundedSender<Event>,
    ) -> Self {
        let half = getrlimit(Resource::Nofile).current.map_or(u64::MAX, |limit| limit / 2);
        let descriptors = half.min(MAX_DESCRIPTORS) as usize;
        // An active fetch has a connection as well as the worker's socket.
        let active_fetches = MAX_ACTIVE_FETCHES.min(descriptors / 4);
        let unlisted = Unlisted::new(&spec.policy, spec.permissions.clone(), user.clone(), receipt.clone());
        let egress = Arc::new(Egress::new(spec, unlisted, remote, init.clone(), servers, receipt.clone()));
        let shared = Shared {
            gateway: Credentials::new(spec, user, receipt)
                .map(|credentials| Arc::new(Gateway::new(credentials, egress.clone()))),
            egress,
            proxy: OnceCell::new(),
            routes: Routes::default(),
            sockets: Mutex::default(),
            descriptors: Arc::new(Semaphore::new(descriptors - active_fetches)),
            fetch_turns: Semaphore::new(active_fetches),
            worker,
        };
        let network = Self {
            shared: Arc::new(shared),
            tasks: Mutex::default(),
            relays: Mutex::default(),
            spec: spec.clone(),
            init,
            proxy_of_init: Some(proxy).into(),
            for_commands: OnceCell::new(),
        };
        if network.shared.gateway.is_some() || spec.sockets.internet == Internet::Restricted {
            network.take_offers(offers);
        }
        network
    }

    /// Removes what was written for commands, once the last has ended.
    pub(crate) fn clean_up(&self) {
        self.shared.gateway.iter().for_each(|gateway| gateway.credentials.clean_up());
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
