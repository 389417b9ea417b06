//! The sockets behind one of the snippet's servers.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::task::{Context, Poll};

use run_code_protocol::command::Refusal;
use run_code_protocol::socket::errno_of;
use rustix::net::sockopt;
use tokio::net::{TcpListener, TcpSocket, TcpStream};

use super::egress::{Egress, LOOPBACK};

/// How many free ports to try, when one has to be free in both families.
const PORT_ATTEMPTS: usize = 20;

#[derive(Clone, Copy)]
pub struct ListenOptions {
    pub backlog: i32,
    pub ipv6_only: bool,
    pub reuse_port: bool,
}

pub struct Listening {
    egress: Arc<Egress>,
    sockets: Vec<TcpListener>,
    own: Vec<SocketAddr>,
    pub port: u16,
}

pub fn socket_for(address: IpAddr) -> io::Result<TcpSocket> {
    if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }
}

fn bind(socket: TcpSocket, at: SocketAddr, options: ListenOptions) -> io::Result<TcpListener> {
    socket.set_reuseaddr(true)?;
    socket.set_reuseport(options.reuse_port)?;
    if at.is_ipv6() {
        sockopt::set_ipv6_v6only(&socket, options.ipv6_only)?;
    }
    socket.bind(at)?;
    socket.listen(options.backlog.max(0).unsigned_abs())
}

struct Bound {
    sockets: Vec<TcpListener>,
    port: u16,
    /// How many of the last addresses the host lacks.
    missing: usize,
}

/// All on one port, on the host and in the commands' network too.
async fn bind_all(egress: &Egress, addresses: &[IpAddr], mut port: u16, options: ListenOptions) -> io::Result<Bound> {
    let (mut sockets, mut missing) = (Vec::new(), 0);
    let is_taken = |error: &io::Error| error.kind() == io::ErrorKind::AddrInUse;
    for &address in addresses {
        match socket_for(address).and_then(|socket| bind(socket, (address, port).into(), options)) {
            Ok(socket) => {
                port = socket.local_addr()?.port();
                sockets.push(socket);
            }
            // Many containers have no IPv6 loopback.
            Err(error) if !sockets.is_empty() && !is_taken(&error) => missing += 1,
            Err(error) => return Err(error),
        }
        match egress.inside.socket_for(address).await.map(|socket| bind(socket, (address, port).into(), options)) {
            Some(Err(error)) if is_taken(&error) => return Err(error),
            // That network has no address but loopback.
            outcome => sockets.extend(outcome.and_then(Result::ok)),
        }
    }
    Ok(Bound { sockets, port, missing })
}

impl Listening {
    pub async fn open(egress: &Arc<Egress>, at: SocketAddr, options: ListenOptions) -> Result<Self, Refusal> {
        let reached = match at.ip() {
            address if !address.is_unspecified() => &[address][..],
            IpAddr::V4(_) => &LOOPBACK[..1],
            IpAddr::V6(_) => &LOOPBACK[usize::from(options.ipv6_only)..],
        };
        let bound = if egress.may_listen(at.ip()) { &[at.ip()] } else { reached };
        bound.iter().try_for_each(|address| egress.check_listen(*address)).map_err(Refusal::Denied)?;

        let mut port = at.port();
        if options.reuse_port && egress.is_restricted() && !egress.is_own((reached[0], port).into()) {
            // The run may connect wherever it listens, so it must not share a port with another program.
            let alone = bind_all(egress, bound, port, ListenOptions { reuse_port: false, ..options }).await;
            port = alone.map_err(|error| Refusal::Errno(errno_of(&error)))?.port;
        }
        let mut outcome = bind_all(egress, bound, port, options).await;
        for _ in 0..PORT_ATTEMPTS {
            if port == 0 && matches!(&outcome, Err(error) if error.kind() == io::ErrorKind::AddrInUse) {
                outcome = bind_all(egress, bound, 0, options).await;
            }
        }
        let Bound { sockets, port, missing } = outcome.map_err(|error| Refusal::Errno(errno_of(&error)))?;
        let own = Vec::from_iter(reached[..reached.len() - missing].iter().map(|&address| (address, port).into()));
        own.iter().for_each(|address| egress.add_own(*address));
        Ok(Self { egress: egress.clone(), sockets, own, port })
    }

    pub fn poll_accept(&self, context: &mut Context<'_>) -> Poll<io::Result<(TcpStream, SocketAddr)>> {
        self.sockets.iter().map(|socket| socket.poll_accept(context)).find(Poll::is_ready).unwrap_or(Poll::Pending)
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        self.own.iter().for_each(|address| self.egress.remove_own(*address));
    }
}
