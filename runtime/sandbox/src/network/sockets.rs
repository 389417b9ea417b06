//! Answers a worker's requests about sockets and names. None of them is believed.

use std::collections::HashMap;
use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Weak};
use std::task::Poll;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::future::OptionFuture;
use hyper_util::client::proxy::matcher::Intercept;
use run_code_protocol::command::Refusal;
use run_code_protocol::socket::{FIRST_ACCEPTED_ID, SocketEvent, SocketFailure, SocketOption, SocketRequest, errno_of};
use run_code_protocol::worker::{Event, SyncAnswer};
use rustix::io::Errno;
use rustix::net::sockopt;
use tokio::net::TcpStream;
use tokio::sync::OwnedSemaphorePermit as Room;
use tokio::task::{AbortHandle, spawn_blocking};

use super::egress::{Caller, Egress};
use super::listening::{ListenOptions, Listening, socket_for};
use super::names::spelled;
use super::relay::relay;
use super::route::{CONNECT_TIMEOUT, peer_of, upstream_proxy};
use super::worker_socket::WorkerSocket;
use super::{Network, Shared, dns, lock, names, spawn, tls, tunnel};

/// A connection and the worker's pair; or, mostly, a listener in each family.
const DESCRIPTORS_EACH: u32 = 2;
/// After a failure to accept, which mostly means that the process has no descriptor left.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct Sockets {
    servers: HashMap<u32, Server>,
    /// Accepted, and waiting for the worker to take them up.
    unattached: HashMap<u32, (TcpStream, Room)>,
    connections: HashMap<u32, Arc<TcpStream>>,
    accepted: u32,
}

struct Server {
    /// The task has only a weak reference, so that the port is free as soon as this is dropped.
    _listening: Arc<Listening>,
    accepting: AbortHandle,
    _room: Room,
}

impl Drop for Server {
    fn drop(&mut self) {
        self.accepting.abort();
    }
}

impl Sockets {
    pub fn close_unattached(&mut self) {
        self.servers.clear();
        self.unattached.clear();
    }
}

fn refusal(error: impl Into<io::Error>) -> Refusal {
    Refusal::Errno(errno_of(&error.into()))
}

impl Network {
    pub fn is_listening(&self) -> bool {
        !lock(&self.shared.sockets).servers.is_empty()
    }

    pub async fn answer(&self, id: u32, request: SocketRequest, mut descriptors: Vec<OwnedFd>) -> SyncAnswer {
        let mut pair = || WorkerSocket::new(descriptors.pop().ok_or(refusal(Errno::BADF))?).map_err(refusal);
        let (shared, egress) = (self.shared.clone(), self.shared.egress.clone());
        match request {
            SocketRequest::Connect { name, to, from } => {
                let (to, from) = (SocketAddr::from(to), from.map(SocketAddr::from));
                if let Some(from) = from.filter(|from| !from.ip().is_unspecified() && !from.ip().is_loopback()) {
                    egress.check_listen(from.ip()).map_err(Refusal::Denied)?;
                }
                let room = shared.reserve(DESCRIPTORS_EACH).map_err(refusal)?;
                let target = (name.clone().unwrap_or_else(|| spelled(to.ip())), to.port());
                spawn(&self.relays, shared.connect(id, target, dial(egress, name, to, from), pair()?, room));
            }
            SocketRequest::Tunnel { host, port } => {
                let Some(proxy) = upstream_proxy("https", &host, port) else { return Ok(0) };
                let room = shared.reserve(DESCRIPTORS_EACH).map_err(refusal)?;
                spawn(
                    &self.relays,
                    shared.connect(id, (host.clone(), port), dial_through(egress, proxy, host, port), pair()?, room),
                );
                return Ok(1);
            }
            SocketRequest::Listen { at, backlog, ipv6_only, reuse_port } => {
                return self.listen(id, at.into(), ListenOptions { backlog, ipv6_only, reuse_port }).await;
            }
            SocketRequest::Attach => {
                let (peer, room) = lock(&shared.sockets).unattached.remove(&id).ok_or(refusal(Errno::BADF))?;
                let pair = pair()?;
                spawn(&self.relays, shared.carry(id, peer, pair, room));
            }
            SocketRequest::Close => {
                let mut sockets = lock(&shared.sockets);
                sockets.servers.remove(&id);
                sockets.unattached.remove(&id);
            }
            SocketRequest::Set(option) => {
                let peer = lock(&shared.sockets).connections.get(&id).cloned().ok_or(refusal(Errno::NOTCONN))?;
                set_option(&peer, option).map_err(refusal)?;
            }
            SocketRequest::Lookup { name, port } => self.reply(id, async move {
                Ok(SocketEvent::Found(egress.look_up(&name, port).await?.iter().map(ToString::to_string).collect()))
            })?,
            SocketRequest::NameOf(at) => self.reply(id, name_of(egress, at.into()))?,
            SocketRequest::Query(query) => {
                self.reply(id, async move { dns::ask(&egress, query).await.map(SocketEvent::Answer) })?;
            }
            SocketRequest::ListNameServers => self.reply(id, async {
                Ok(SocketEvent::Found(dns::system_servers().iter().map(|server| server.ip().to_string()).collect()))
            })?,
            SocketRequest::ListRootCertificates => self.reply(id, async move {
                let roots = spawn_blocking(tls::root_certificates).await.map_err(io::Error::other)?;
                let credentials = shared.gateway.as_ref().map(|gateway| &gateway.credentials);
                let ours = credentials
                    .filter(|credentials| credentials.has_named())
                    .map(|credentials| credentials.root_certificate())
                    .transpose()?;
                Ok(SocketEvent::Found(
                    roots
                        .iter()
                        .chain(ours.iter().map(|ours| ours.der()))
                        .map(|root| BASE64_STANDARD.encode(root))
                        .collect(),
                ))
            })?,
        }
        Ok(0)
    }

    fn reply(
        &self,
        id: u32,
        work: impl Future<Output = Result<SocketEvent, SocketFailure>> + Send + 'static,
    ) -> Result<(), Refusal> {
        let (shared, room) = (self.shared.clone(), self.shared.reserve(1).map_err(refusal)?);
        spawn(&self.tasks, async move {
            shared.report(id, work.await.unwrap_or_else(SocketEvent::Failed));
            drop(room);
        });
        Ok(())
    }

    async fn listen(&self, id: u32, at: SocketAddr, options: ListenOptions) -> SyncAnswer {
        let room = self.shared.reserve(DESCRIPTORS_EACH).map_err(refusal)?;
        let listening = Arc::new(Listening::open(&self.shared.egress, at, options).await?);
        let port = listening.port;
        let accepting = spawn(&self.tasks, self.shared.clone().accept(id, Arc::downgrade(&listening)));
        lock(&self.shared.sockets).servers.insert(id, Server { _listening: listening, accepting, _room: room });
        Ok(port.into())
    }
}

impl Shared {
    fn report(&self, id: u32, event: SocketEvent) {
        self.tell(Event::Socket { id, event });
    }

    async fn connect(
        self: Arc<Self>,
        id: u32,
        (host, port): (String, u16),
        dialing: impl Future<Output = Dialed>,
        pair: WorkerSocket,
        room: Room,
    ) {
        let connecting = async {
            let peer = dialing.await?;
            let local = peer.local_addr()?;
            // A connection that was reset at once has no peer any more, and reading will say so.
            let remote = peer.peer_addr().unwrap_or(local);
            let connected = SocketEvent::Connected { local: local.into(), remote: remote.into() };
            let Some(gateway) = self.gateway_to(&host, port) else { return Ok((connected, peer, None)) };
            let (peer, intercepting) = gateway.clone().take_over(peer, host, port).await?;
            Ok((connected, peer, Some(intercepting)))
        };
        match pair.unless_abandoned(connecting).await.unwrap_or_else(|error| Err(error.into())) {
            Ok((connected, peer, intercepting)) => {
                let carrying = self.clone().carry(id, peer, pair, room);
                self.report(id, connected);
                tokio::join!(carrying, OptionFuture::from(intercepting));
            }
            Err(failure) => self.report(id, SocketEvent::Failed(failure)),
        }
    }

    /// Options can be set from the call on, before the future is polled.
    fn carry(self: Arc<Self>, id: u32, peer: TcpStream, pair: WorkerSocket, room: Room) -> impl Future<Output = ()> {
        // The relay cuts up large writes anew, and the last piece must not wait for an acknowledgement.
        let _ = peer.set_nodelay(true);
        let peer = Arc::new(peer);
        lock(&self.sockets).connections.insert(id, peer.clone());
        async move {
            relay(&peer, &pair, |event| self.report(id, event)).await;
            lock(&self.sockets).connections.remove(&id);
            drop(room);
        }
    }

    async fn accept(self: Arc<Self>, server: u32, listening: Weak<Listening>) {
        // Without room, connections wait in the kernel's backlog.
        while let Ok(room) = self.descriptors.clone().acquire_many_owned(DESCRIPTORS_EACH).await {
            let accepted =
                poll_fn(|context| listening.upgrade().map_or(Poll::Pending, |open| open.poll_accept(context)));
            let Ok((local, remote, peer)) =
                accepted.await.and_then(|(peer, remote)| Ok((peer.local_addr()?, remote, peer)))
            else {
                tokio::time::sleep(ACCEPT_PAUSE).await;
                continue;
            };
            let mut sockets = lock(&self.sockets);
            sockets.accepted = (sockets.accepted + 1) % FIRST_ACCEPTED_ID;
            let id = FIRST_ACCEPTED_ID + sockets.accepted;
            sockets.unattached.insert(id, (peer, room));
            self.report(server, SocketEvent::Accepted { id, local: local.into(), remote: remote.into() });
        }
    }
}

type Dialed = Result<TcpStream, SocketFailure>;

async fn dial(egress: Arc<Egress>, name: Option<String>, to: SocketAddr, from: Option<SocketAddr>) -> Dialed {
    let host = name.clone().filter(|name| names::is_localhost(name)).unwrap_or_else(|| to.ip().to_string());
    if let Some(peer) = egress.connect_inside(&host, to.port()).await {
        return Ok(peer?);
    }
    egress.ask_about(&egress.host_of(name.clone(), to), to.port(), Caller::Snippet).await;
    egress.admit_chosen(name, to).map_err(SocketFailure::Denied)?;
    let socket = socket_for(to.ip())?;
    socket.set_reuseaddr(true)?;
    from.map_or(Ok(()), |from| socket.bind(from))?;
    let peer = socket.connect(egress.as_judged(to)).await?;
    if egress.is_own(to) {
        // As in Node, a server hears of a connection before its client does.
        tokio::task::yield_now().await;
    }
    Ok(peer)
}

async fn dial_through(egress: Arc<Egress>, proxy: Intercept, host: String, port: u16) -> Dialed {
    egress.ask_about(&host, port, Caller::Snippet).await;
    egress.admit_through_proxy(&host, port).await.map_err(SocketFailure::Denied)?;
    let authority = format!("{host}:{port}");
    let connecting = tokio::time::timeout(CONNECT_TIMEOUT, tunnel::silent_stream_through(&proxy, &authority));
    connecting.await.map_err(io::Error::from).flatten().map_err(|error| {
        let proxy = peer_of(&proxy);
        let hint = "NO_PROXY lists the hosts to reach directly";
        SocketFailure::Proxy(format!("no tunnel to {authority} through {}:{}: {error}; {hint}", proxy.host, proxy.port))
    })
}

async fn name_of(egress: Arc<Egress>, at: SocketAddr) -> Result<SocketEvent, SocketFailure> {
    if at.ip() != super::egress::LOOPBACK[0] {
        egress.check_name(&at.ip().to_string()).map_err(SocketFailure::Denied)?;
    }
    let _turn = egress.lookup_turns.acquire().await;
    let names = spawn_blocking(move || names::names_of(at)).await.map_err(io::Error::other)?;
    names.map(SocketEvent::Found).map_err(|code| SocketFailure::Lookup(code.to_owned()))
}

fn set_option(peer: &TcpStream, option: SocketOption) -> io::Result<()> {
    match option {
        SocketOption::NoDelay(enable) => sockopt::set_tcp_nodelay(peer, enable)?,
        SocketOption::KeepAlive { enable, delay_seconds } => {
            sockopt::set_socket_keepalive(peer, enable)?;
            if enable && delay_seconds > 0 {
                sockopt::set_tcp_keepidle(peer, Duration::from_secs(delay_seconds.into()))?;
            }
        }
        SocketOption::TypeOfService(class) if peer.local_addr()?.is_ipv4() => sockopt::set_ip_tos(peer, class)?,
        SocketOption::TypeOfService(class) => sockopt::set_ipv6_tclass(peer, class.into())?,
        SocketOption::ResetOnClose => sockopt::set_socket_linger(peer, Some(Duration::ZERO))?,
    }
    Ok(())
}
