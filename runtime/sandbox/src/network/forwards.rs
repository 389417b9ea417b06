//! Listens at the ports of jobs that have a network of their own, on the host or in another jail, and relays to them.

use std::collections::HashMap;
use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::Duration;

use run_code_policy::Note;
use run_code_protocol::init::ToInit;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;
use tokio::task::JoinSet;

use super::commands::{ACCEPT_PAUSE, MAX_CLIENTS};
use super::egress::Egress;
use super::job_servers::JobServer;
use super::listening::socket_for;
use super::{Network, Shared, lock, spawn};

/// The kernel does not tell us when a job begins to listen.
const LOOK_EVERY: Duration = Duration::from_millis(200);

enum Side {
    /// The host's loopback, for this job and the user's programs.
    Host(Arc<JobServer>),
    /// A jail's loopback, for all other jobs and the programs that use no proxy there.
    Jail,
}

pub struct Forwards {
    side: Side,
    egress: Arc<Egress>,
    listeners: Mutex<HashMap<SocketAddr, TcpListener>>,
    added: Notify,
}

impl Forwards {
    async fn listen(&self, at: SocketAddr) -> io::Result<TcpListener> {
        let socket = match self.side {
            Side::Host(_) => socket_for(at.ip())?,
            Side::Jail => self.egress.inside.socket_for(at.ip()).await.ok_or(io::ErrorKind::NotConnected)?,
        };
        socket.set_reuseaddr(true)?;
        socket.bind(at)?;
        socket.listen(MAX_CLIENTS as u32)
    }

    /// Follows the jobs' ports as they are now.
    pub async fn update(&self) {
        let (inside, is_in_jail) = (&self.egress.inside, matches!(self.side, Side::Jail));
        let mut wanted = match &self.side {
            Side::Host(job) => job.addresses(),
            Side::Jail => self.egress.jobs.addresses_for(&self.egress),
        };
        let closed = Vec::from_iter(lock(&self.listeners).extract_if(|at, _| !wanted.contains(at)).map(|(at, _)| at));
        closed.into_iter().filter(|_| is_in_jail).for_each(|at| inside.remove_stand_in(at));
        wanted.retain(|at| !lock(&self.listeners).contains_key(at));
        for at in wanted {
            match self.listen(at).await {
                Ok(listener) => {
                    is_in_jail.then(|| inside.stand_in_at(at));
                    lock(&self.listeners).insert(at, listener);
                    self.added.notify_one();
                }
                Err(error) if !is_in_jail && matches!(error.raw_os_error(), Some(libc::EADDRINUSE | libc::EACCES)) => {
                    self.egress.receipt.note(Note::run(format!(
                        "the user's programs cannot reach its port {}, which cannot be opened on their machine: {error}. \
                         Start it on another port.",
                        at.port()
                    )));
                }
                // The machine has no IPv6, or the run has a server of its own there.
                Err(_) => {}
            }
        }
    }

    fn poll_accept(&self, context: &mut Context<'_>) -> Poll<io::Result<(TcpStream, SocketAddr)>> {
        let accept = |(at, listener): (&SocketAddr, &TcpListener)| {
            listener.poll_accept(context).map_ok(|(client, _)| (client, *at))
        };
        lock(&self.listeners).iter().map(accept).find(Poll::is_ready).unwrap_or(Poll::Pending)
    }

    async fn relay(&self, mut client: TcpStream, to: SocketAddr) -> io::Result<()> {
        let server = match self.side {
            Side::Host(_) => self.egress.inside.connect(to).await,
            Side::Jail => self.egress.jobs.connect(to, &self.egress).await,
        };
        client.set_nodelay(true)?;
        tokio::io::copy_bidirectional(&mut client, &mut server.ok_or(io::ErrorKind::ConnectionRefused)?).await.map(drop)
    }

    /// A connection outlives its listener, since a debugger closes its port once it has a client.
    async fn serve(self: Arc<Self>, network: Arc<Shared>) {
        let (mut looks, mut relays) = (tokio::time::interval(LOOK_EVERY), JoinSet::new());
        looks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                _ = looks.tick() => self.update().await,
                () = self.added.notified() => {}
                Some(_) = relays.join_next() => {}
                accepted = poll_fn(|context| self.poll_accept(context)), if relays.len() < MAX_CLIENTS => {
                    let (Ok((client, to)), Ok(room)) = (accepted, network.reserve(2)) else {
                        tokio::time::sleep(ACCEPT_PAUSE).await;
                        continue;
                    };
                    let forwards = self.clone();
                    relays.spawn(async move { drop((forwards.relay(client, to).await, room)) });
                }
            }
        }
    }
}

impl Network {
    fn forward(&self, side: Side) -> Arc<Forwards> {
        let egress = self.shared.egress.clone();
        let forwards = Arc::new(Forwards { side, egress, listeners: Mutex::default(), added: Notify::new() });
        spawn(&self.tasks, forwards.clone().serve(self.shared.clone()));
        forwards
    }

    /// Brings the jobs' ports into the commands' network, if they have one of their own.
    pub(super) fn forward_from_jail(&self) -> Option<Arc<Forwards>> {
        (self.shared.egress.inside.may_exist() && self.spec.policy.namespaces).then(|| self.forward(Side::Jail))
    }

    /// Lets the user and the session's runs reach the servers of a local job that has started, until [`Self::flush`].
    pub(crate) async fn publish(&self) {
        let egress = &self.shared.egress;
        if egress.inside.may_exist() {
            // Through the proxy, anybody could use the job's credentials.
            self.shared.proxy_address().into_iter().for_each(|proxy| egress.inside.stand_in_at(proxy));
            let tables = self.init.ask(ToInit::OpenSocketTables).await.map(|(_, tables)| tables).unwrap_or_default();
            self.forward(Side::Host(egress.jobs.add(egress.clone(), tables.into_iter().map(Into::into).collect())));
        }
    }
}
