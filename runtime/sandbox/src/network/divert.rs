//! Brings to the gateway the connections that use no proxy: a command's, which the broker offers, and the snippet's own.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use futures_util::future::maybe_done;
use run_code_policy::credentials::Client;
use run_code_policy::{Note, Pattern};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc::UnboundedReceiver;

use super::commands::MAX_CLIENTS;
use super::egress::{Caller, LOOPBACK, known_addresses};
use super::gateway::Gateway;
use super::http::Stream;
use super::intercept::Target;
use super::names::{self, is_localhost, literal, spelled};
use super::{Network, Shared, proxy, spawn};
use crate::link;

const HTTPS_PORT: u16 = 443;
/// Long enough to learn of a closed port on this machine, or of a network with no route.
const IPV4_PATIENCE: Duration = Duration::from_millis(2);
/// Where IPv6 is broken, a program must see its attempt hang, so that it turns to IPv4.
const IPV6_PATIENCE: Duration = Duration::from_secs(1);
const LOOKUP_PATIENCE: Duration = Duration::from_secs(1);

/// A connection that a command is about to make, and the socket on which the broker waits.
pub struct Offer {
    pub to: SocketAddr,
    pub client: Client,
    pub broker: OwnedFd,
}

/// Accepts the connection that comes from `peer`. Anybody on this machine could try to get in first.
async fn accept_from(listener: &TcpListener, peer: SocketAddr) -> io::Result<TcpStream> {
    loop {
        let (stream, from) = listener.accept().await?;
        if (from.ip().to_canonical(), from.port()) == (peer.ip().to_canonical(), peer.port()) {
            return stream.set_nodelay(true).map(|()| stream);
        }
    }
}

impl Gateway {
    /// Says whether a connection to this address could be for a host that is opened. A command looks names up by itself
    /// and may get other addresses than we would, so on the host's port only the greeting can tell.
    async fn may_be_for_opened_host(&self, to: SocketAddr, client: Client) -> bool {
        if self.credentials.may_open_any(client) {
            return true;
        }
        let address = to.ip().to_canonical();
        for pattern in
            self.credentials.opened_hosts(client).iter().filter(|host| host.port.is_none_or(|port| port == to.port()))
        {
            let host = pattern.only_host().unwrap_or_default();
            let may_be = match literal(&host) {
                Some(own) => own == address,
                None if is_localhost(&host) => address.is_loopback(),
                None if pattern.port.is_some() || to.port() == HTTPS_PORT => true,
                None => self.addresses_of(&host).await.contains(&address),
            };
            if may_be {
                return true;
            }
        }
        false
    }

    async fn addresses_of(&self, host: &str) -> Vec<IpAddr> {
        if let Some(known) = super::lock(&self.addresses).get(host) {
            return known.clone();
        }
        let found = tokio::time::timeout(LOOKUP_PATIENCE, names::addresses_of(host)).await.ok().and_then(Result::ok);
        super::lock(&self.addresses).entry(host.to_owned()).insert_entry(found.unwrap_or_default()).get().clone()
    }

    /// Takes the snippet's connection to a host that is opened, and gives the end that stands for the server.
    pub async fn take_over(
        self: Arc<Self>,
        server: TcpStream,
        host: String,
        port: u16,
    ) -> io::Result<(TcpStream, impl Future<Output = ()>)> {
        let listener = TcpListener::bind((LOOPBACK[0], 0)).await?;
        let near = TcpStream::connect(listener.local_addr()?).await?;
        let far = accept_from(&listener, near.local_addr()?).await?;
        let target = Target { host, port, is_named: true, client: Client::Other, caller: Caller::Snippet };
        // The snippet learns of a failure from its own end.
        Ok((near, async move { _ = self.carry(far, target, async { Ok(Box::new(server) as _) }).await }))
    }
}

/// Answers the broker with the address to connect to. Closing its socket refuses the connection, if that needs leave.
async fn consider(network: Arc<Shared>, Offer { to, client, broker }: Offer) -> io::Result<()> {
    let ((answers, mut news), egress) = (link::split(broker.into())?, &network.egress);
    if let Some(Err(denial)) = egress.is_restricted().then(|| egress.admit_direct(to)) {
        egress.receipt.note(Note::of_denial("a command was refused", *denial));
        return Ok(());
    }
    let to = egress.as_judged(to);
    let gateway = match network.gateway.as_ref().filter(|_| network.proxy_address() != Some(to)) {
        Some(gateway) if gateway.may_be_for_opened_host(to, client).await => gateway,
        _ => return answers.send(&to, &[]).await,
    };
    let mut server = Box::pin(maybe_done(TcpStream::connect(to)));
    let is_ipv4 = to.ip().to_canonical().is_ipv4();
    let has_ended =
        tokio::time::timeout(if is_ipv4 { IPV4_PATIENCE } else { IPV6_PATIENCE }, server.as_mut()).await.is_ok();
    // The command then makes the attempt itself, and gets the true error.
    if server.as_mut().output_mut().is_some_and(|outcome| outcome.is_err()) || !(has_ended || is_ipv4) {
        return answers.send(&to, &[]).await;
    }
    let listener = TcpListener::bind((LOOPBACK[usize::from(!is_ipv4)], 0)).await?;
    answers.send(&listener.local_addr()?, &[]).await?;
    let (peer, _) = news.receive::<SocketAddr>().await?;
    let stream = tokio::time::timeout(super::route::CONNECT_TIMEOUT, accept_from(&listener, peer)).await??;
    drop((listener, answers, news));
    let server = async move {
        server.as_mut().await;
        let server = server.as_mut().take_output().ok_or(io::ErrorKind::NotConnected)??;
        server.set_nodelay(true).map(|()| Box::new(server) as Box<dyn Stream>)
    };
    gateway
        .carry(
            stream,
            Target { host: spelled(to.ip()), port: to.port(), is_named: false, client, caller: Caller::Command },
            server,
        )
        .await
}

impl Network {
    pub(super) fn take_offers(&self, mut offers: UnboundedReceiver<Offer>) {
        let accept = move |context: &mut std::task::Context<'_>| match offers.poll_recv(context) {
            Poll::Ready(Some(offer)) => Poll::Ready(Ok(offer)),
            Poll::Ready(None) | Poll::Pending => Poll::Pending,
        };
        spawn(&self.tasks, self.shared.clone().serve(usize::MAX, accept, consider));
    }

    /// Listens in the jail's own network for each opened host on loopback. Go and Node.js reach those with no proxy.
    pub(super) async fn listen_inside(&self) {
        let Some(gateway) = &self.shared.gateway else { return };
        for (host, at) in self.opened_on_loopback(gateway) {
            let socket = self.shared.egress.inside.socket_for(at.ip()).await;
            // Two hosts may have the same address.
            if let Some(Ok(listener)) = socket.map(|socket| socket.bind(at).and_then(|()| socket.listen(1024))) {
                self.shared.egress.inside.stand_in_at(at);
                let gateway = gateway.clone();
                let carry =
                    move |network, (client, _)| carry_from_inside(network, gateway.clone(), client, host.clone(), at);
                spawn(
                    &self.tasks,
                    self.shared.clone().serve(MAX_CLIENTS, move |context| listener.poll_accept(context), carry),
                );
            }
        }
    }

    /// Lists the opened hosts on loopback that the run may reach. One with no port gets those that `allow.net` names.
    fn opened_on_loopback(&self, gateway: &Gateway) -> Vec<(String, SocketAddr)> {
        let listed = self.spec.policy.network.listed_hosts();
        let listed =
            Vec::from_iter(listed.iter().filter_map(|entry| Pattern::parse(entry).ok()?.port).chain([HTTPS_PORT]));
        let mut found = Vec::new();
        for pattern in gateway.credentials.opened_hosts(Client::Gh) {
            let host = pattern.only_host().unwrap_or_default();
            let host = literal(&host).map_or(host, spelled);
            let ports = pattern.port.map_or_else(|| listed.clone(), |port| vec![port]);
            for port in ports.into_iter().filter(|port| self.shared.egress.allows(&host, *port)) {
                found.extend(
                    known_addresses(&host, port).filter(|at| at.ip().is_loopback()).map(|at| (host.clone(), at)),
                );
            }
        }
        found
    }
}

async fn carry_from_inside(
    network: Arc<Shared>,
    gateway: Arc<Gateway>,
    client: TcpStream,
    host: String,
    at: SocketAddr,
) -> io::Result<()> {
    client.set_nodelay(true)?;
    let server = async {
        proxy::connect_outside(&network, &host, at.port()).await.or(Err(io::ErrorKind::ConnectionRefused.into()))
    };
    gateway
        .carry(
            client,
            Target {
                host: spelled(at.ip()),
                port: at.port(),
                is_named: false,
                client: Client::Gh,
                caller: Caller::Command,
            },
            server,
        )
        .await
}
