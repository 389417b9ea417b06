//! Connects commands' sockets while they have the host's own network, so that the policy holds for them too.
//!
//! The broker takes a copy of the socket, and connects that to the address that it has judged.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::OwnedFd;
use std::path::Path;

use run_code_policy::credentials::{Client, Diverted};
use run_code_protocol::channel::Channel;
use run_code_protocol::sockets::Internet;
use rustix::io::Errno;
use rustix::net::sockopt::{ipv6_v6only, socket_type};
use rustix::net::{AddressFamily, SocketType};

use super::caller::Caller;
use super::listener::Reply;
use super::sockets::{Connection, address_bytes, parse_address, take_descriptor};
use super::unix::Name;
use super::{Broker, Outcome};

impl Broker<'_> {
    /// Judges an address, if it is one of the internet.
    pub(super) fn judge_address(&mut self, address: &[u8]) -> Result<(), Reply> {
        let Some(address) = parse_address(address).filter(|_| self.plan.sockets.internet == Internet::Judged) else {
            return Ok(());
        };
        self.policy.network.check_direct(address).map_err(|denial| {
            self.record.report(Path::new(&address.to_string()), denial);
            Errno::ACCESS.into()
        })
    }

    pub(super) fn connect(&mut self, caller: &Caller<'_>, id: u64, descriptor: i32, address: Vec<u8>) -> Outcome {
        let (to, internet) = (parse_address(&address), self.plan.sockets.internet);
        match Name::parse(&address) {
            Some(name) if self.handles_unix_socket(caller, descriptor) => {
                return self.connect_unix(caller, id, descriptor, &address, name);
            }
            // Landlock has to judge it, and takes the caller for the one who connects.
            Some(_) if self.plan.landlock_holds_unix => return Ok(Reply::Continue),
            _ if address.starts_with(&(libc::AF_UNIX as u16).to_ne_bytes()) => return Err(Errno::INVAL.into()),
            _ if !self.plan.sockets.is_connect_unsafe => return Ok(Reply::Continue),
            _ if to.is_none() && !self.plan.takes_sockets => return Err(Errno::AFNOSUPPORT.into()),
            _ => self.judge_address(&address)?,
        }
        let family = if to.is_some_and(|to| to.is_ipv6()) { AddressFamily::INET6 } else { AddressFamily::INET };
        let socket = self.socket_of(caller, id, descriptor, family)?;
        let needs_leave = internet == Internet::Restricted && to != self.plan.proxy;
        let offered = to.map(|to| self.offer(caller, &socket, to, needs_leave)).transpose()?.flatten();
        let connection = Connection { socket, address, _server: None };
        let Some(mut supervisor) = offered else { return connection.make(self.listener, caller, id) };
        connection.make_later(self.listener, caller, id, move |connection| match supervisor.receive() {
            Ok((instead, _)) => connection.begin_at(instead, &supervisor),
            Err(_) if needs_leave => Some(Errno::ACCESS.into()),
            Err(_) => connection.advance(),
        })
    }

    /// Offers the supervisor a TCP connection that needs its leave, or may need a credential.
    fn offer(
        &self,
        caller: &Caller<'_>,
        socket: &OwnedFd,
        to: SocketAddr,
        needs_leave: bool,
    ) -> Result<Option<Channel>, Reply> {
        let may_be_diverted = self.plan.sockets.internet == Internet::Judged
            && self.policy.diverted != Diverted::Nothing
            && socket_type(socket) == Ok(SocketType::STREAM)
            && rustix::net::getpeername(socket).is_err();
        if !needs_leave && !may_be_diverted {
            return Ok(None);
        }
        let client = Client::of_command_line(&caller.command_line()?);
        let is_wanted = needs_leave || self.policy.diverted == Diverted::Everything || client != Client::Other;
        Ok(is_wanted.then(|| self.record.offer(to, client)).transpose()?)
    }

    /// Keeps a command's server to loopback while the network is restricted, and tells the supervisor that it is the run's.
    pub(super) fn listen(&mut self, caller: &Caller<'_>, descriptor: i32, backlog: i32) -> Outcome {
        if !self.plan.takes_sockets {
            // Another thread could put a TCP socket in its place, which at worst takes connections.
            return Ok(if caller.is_unix_stream(descriptor) { Reply::Continue } else { Errno::ACCESS.into() });
        }
        let socket = take_descriptor(caller.process()?, descriptor)?;
        let internet_address = || Ok::<_, Errno>(SocketAddr::try_from(rustix::net::getsockname(&socket)?).ok());
        if internet_address()?.is_some() && !rustix::net::sockopt::socket_acceptconn(&socket)? {
            keep_to_loopback(&socket)?;
        }
        rustix::net::listen(&socket, backlog)?;
        if let Some(at) = internet_address()? {
            let addresses = match at {
                _ if !at.ip().is_unspecified() => vec![at.ip().to_canonical()],
                SocketAddr::V6(_) if ipv6_v6only(&socket)? => vec![Ipv6Addr::LOCALHOST.into()],
                SocketAddr::V6(_) => vec![Ipv6Addr::LOCALHOST.into(), Ipv4Addr::LOCALHOST.into()],
                SocketAddr::V4(_) => vec![Ipv4Addr::LOCALHOST.into()],
            };
            let inode = rustix::fs::fstat(&socket)?.st_ino;
            addresses
                .into_iter()
                .filter(|address| address.is_loopback())
                .for_each(|address| self.record.listening((address, at.port()).into(), inode));
        }
        Ok(Reply::Done)
    }
}

/// With no privilege, this cannot be undone.
fn keep_to_loopback(socket: &OwnedFd) -> std::io::Result<()> {
    use std::os::fd::AsRawFd;
    // SAFETY: the call only reads the name, whose length it is told.
    match unsafe {
        libc::setsockopt(socket.as_raw_fd(), libc::SOL_SOCKET, libc::SO_BINDTODEVICE, c"lo".as_ptr().cast(), 3)
    } {
        0 => Ok(()),
        _ => Err(std::io::Error::last_os_error()),
    }
}

impl Connection {
    /// Begins at the address that the supervisor has named, and tells it where the connection comes from.
    fn begin_at(&mut self, instead: SocketAddr, supervisor: &Channel) -> Option<Reply> {
        let is_ipv6 = parse_address(&self.address).is_some_and(|asked| asked.is_ipv6());
        if parse_address(&self.address) != Some(instead) {
            self.address = address_bytes(match instead {
                SocketAddr::V4(instead) if is_ipv6 => (instead.ip().to_ipv6_mapped(), instead.port()).into(),
                _ => instead,
            });
        }
        let reply = self.advance();
        let from = rustix::net::getsockname(&self.socket).ok().and_then(|from| SocketAddr::try_from(from).ok());
        // It listens only if it has put itself in the server's place.
        let _ = from.map(|from| supervisor.send(&from, &[]));
        reply
    }
}

#[cfg(test)]
mod tests {
    use run_code_policy::{NetworkPolicy, Profile};

    use super::*;

    fn bytes(address: &str) -> Vec<u8> {
        address_bytes(address.parse().unwrap())
    }

    /// Only the decision is tested. Nothing is sent to any of these.
    #[test]
    fn a_link_local_address_is_refused_but_for_the_resolvers_port() {
        let mut network = NetworkPolicy::new(Profile::Workspace, Vec::new(), Vec::new());
        network.resolvers = vec!["169.254.7.7".parse().unwrap()];
        for (address, is_allowed) in [
            ("169.254.7.8:80", false),
            ("169.254.7.8:53", false),
            ("169.254.7.7:80", false),
            ("[::ffff:169.254.7.8]:80", false),
            ("[fe80::7]:80", false),
            ("169.254.7.7:53", true),
            ("[::ffff:169.254.7.7]:53", true),
            ("127.0.0.1:80", true),
            ("0.0.0.0:0", true),
            ("[2001:db8::1]:443", true),
        ] {
            assert_eq!(network.check_direct(parse_address(&bytes(address)).unwrap()).is_ok(), is_allowed, "{address}");
        }
    }

    #[test]
    fn an_address_that_is_cut_short_is_none() {
        assert!((0..8).all(|length| parse_address(&bytes("127.0.0.1:80")[..length]).is_none()));
        assert!((0..24).all(|length| parse_address(&bytes("[::1]:80")[..length]).is_none()));
    }
}
