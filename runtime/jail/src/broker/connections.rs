//! Connects commands' sockets while they have the host's own network, so that the policy holds for them too.
//!
//! Landlock refuses commands every TCP connection. The broker takes a copy of the socket, and connects that to the
//! address that it has judged.

use std::fs::File;
use std::net::SocketAddr;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::Path;
use std::time::Instant;

use run_code_policy::credentials::{Client, Diverted};
use run_code_protocol::channel::Channel;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::OFlags;
use rustix::io::Errno;
use rustix::net::SocketType;
use rustix::net::sockopt::{Timeout, socket_timeout, socket_type};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags};

use super::caller::{Caller, has_signal_pending};
use super::listener::Reply;
use super::{Broker, Outcome};

/// How often a caller that waits for its connection is checked for signals.
const LOOK_INTERVAL: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };
/// The kernel's own code for a call that a signal has interrupted. It restarts the call, or makes it `EINTR`.
const RESTART: i32 = 512;

/// Reads an internet address from a `sockaddr`.
pub fn parse_address(bytes: &[u8]) -> Option<SocketAddr> {
    let (family, port) =
        (u16::from_ne_bytes(*bytes.first_chunk()?), u16::from_be_bytes(*bytes.get(2..)?.first_chunk()?));
    match i32::from(family) {
        libc::AF_INET => Some((*bytes.get(4..)?.first_chunk::<4>()?, port).into()),
        libc::AF_INET6 => Some((*bytes.get(8..)?.first_chunk::<16>()?, port).into()),
        _ => None,
    }
}

/// Writes an internet address as a `sockaddr`.
fn address_bytes(address: SocketAddr) -> Vec<u8> {
    let (family, rest) = match address {
        SocketAddr::V4(address) => (libc::AF_INET, [&address.ip().octets()[..], &[0; 8]].concat()),
        SocketAddr::V6(address) => (libc::AF_INET6, [&[0; 4], &address.ip().octets()[..], &[0; 4]].concat()),
    };
    [&(family as u16).to_ne_bytes()[..], &address.port().to_be_bytes(), &rest].concat()
}

/// Gives a copy of another process's descriptor.
pub fn take_descriptor(process: i32, descriptor: i32) -> Result<OwnedFd, Errno> {
    let handle = rustix::process::pidfd_open(Pid::from_raw(process).ok_or(Errno::SRCH)?, PidfdFlags::empty())?;
    rustix::process::pidfd_getfd(handle, descriptor, PidfdGetfdFlags::empty())
}

/// Connects without waiting. Calling it again tells how the attempt has ended.
fn attempt(socket: &OwnedFd, address: &[u8]) -> Result<(), Errno> {
    let flags = rustix::fs::fcntl_getfl(socket)?;
    let blocks = !flags.contains(OFlags::NONBLOCK);
    if blocks {
        rustix::fs::fcntl_setfl(socket, flags | OFlags::NONBLOCK)?;
    }
    // SAFETY: the call only reads the address, whose length it is told.
    let status =
        unsafe { libc::connect(socket.as_raw_fd(), address.as_ptr().cast(), address.len() as libc::socklen_t) };
    let failure = (status != 0).then(|| Errno::from_io_error(&std::io::Error::last_os_error()).unwrap_or(Errno::IO));
    if blocks {
        rustix::fs::fcntl_setfl(socket, flags)?;
    }
    failure.map_or(Ok(()), Err)
}

fn is_under_way(outcome: Result<(), Errno>) -> bool {
    matches!(outcome, Err(Errno::INPROGRESS | Errno::ALREADY))
}

fn has_ended(socket: &OwnedFd, patience: &Timespec) -> bool {
    poll(&mut [PollFd::new(socket, PollFlags::OUT)], Some(patience)).is_ok_and(|count| count > 0)
}

fn reply_to(outcome: Result<(), Errno>) -> Reply {
    outcome.map_or_else(Reply::Error, |()| Reply::Done)
}

impl Broker<'_> {
    /// Judges an address, and says whether it is one of the internet.
    pub(super) fn judge_address(&mut self, address: &[u8]) -> Result<bool, Reply> {
        let Some(address) = parse_address(address) else { return Ok(false) };
        self.policy.network.check_direct(address).map(|()| true).map_err(|denial| {
            self.record.report(Path::new(&address.to_string()), denial);
            Errno::ACCESS.into()
        })
    }

    pub(super) fn connect(&mut self, caller: &Caller<'_>, id: u64, descriptor: i32, address: Vec<u8>) -> Outcome {
        if !self.judge_address(&address)? {
            return Ok(Reply::Continue);
        }
        let socket = take_descriptor(caller.process()?, descriptor)?;
        let offered = self.offer(caller, &socket, &address)?;
        let mut connection = Connection { socket, address };
        if offered.is_none()
            && let Some(reply) = connection.begin()
        {
            return Ok(reply);
        }
        let (listener, status) = (self.listener.clone(), caller.open_status()?);
        std::thread::Builder::new().spawn(move || {
            let reply = offered.and_then(|supervisor| connection.begin_where_told(supervisor));
            reply
                .or_else(|| connection.wait(&status, || listener.is_waiting(id)))
                .into_iter()
                .for_each(|reply| listener.reply(id, reply));
        })?;
        Ok(Reply::Later)
    }

    /// Offers the supervisor a TCP connection that may need a credential.
    fn offer(&self, caller: &Caller<'_>, socket: &OwnedFd, address: &[u8]) -> Result<Option<Channel>, Reply> {
        let is_new = || socket_type(socket) == Ok(SocketType::STREAM) && rustix::net::getpeername(socket).is_err();
        let Some(to) = parse_address(address).filter(|_| self.policy.diverted != Diverted::Nothing && is_new()) else {
            return Ok(None);
        };
        let client = Client::of_command_line(&caller.command_line()?);
        let is_wanted = self.policy.diverted == Diverted::Everything || client != Client::Other;
        Ok(is_wanted.then(|| self.record.offer(to, client)).transpose()?)
    }
}

/// A command's socket, and where it is to go.
struct Connection {
    socket: OwnedFd,
    address: Vec<u8>,
}

impl Connection {
    /// Starts to connect. It gives the reply, unless the caller has to wait for that.
    fn begin(&self) -> Option<Reply> {
        let outcome = attempt(&self.socket, &self.address);
        let blocks = || rustix::fs::fcntl_getfl(&self.socket).is_ok_and(|flags| !flags.contains(OFlags::NONBLOCK));
        if !is_under_way(outcome) || !blocks() {
            return Some(reply_to(outcome));
        }
        has_ended(&self.socket, &Timespec::default()).then(|| reply_to(attempt(&self.socket, &self.address)))
    }

    /// Begins, at the supervisor's address if it names one.
    fn begin_where_told(&mut self, mut supervisor: Channel) -> Option<Reply> {
        let Ok((instead, _)) = supervisor.receive::<SocketAddr>() else { return self.begin() };
        let is_ipv6 = parse_address(&self.address).is_some_and(|asked| asked.is_ipv6());
        self.address = address_bytes(match instead {
            SocketAddr::V4(instead) if is_ipv6 => (instead.ip().to_ipv6_mapped(), instead.port()).into(),
            _ => instead,
        });
        let reply = self.begin();
        let from = rustix::net::getsockname(&self.socket).ok().and_then(|from| SocketAddr::try_from(from).ok());
        // If this fails, the supervisor closes the connection.
        let _ = from.map(|from| supervisor.send(&from, &[]));
        reply
    }

    /// Waits as a blocking `connect` would. `status` is the caller's file of that name.
    fn wait(&self, status: &File, is_waiting: impl Fn() -> bool) -> Option<Reply> {
        let (began, limit) = (Instant::now(), socket_timeout(&self.socket, Timeout::Send).ok().flatten());
        while is_waiting() {
            if has_ended(&self.socket, &LOOK_INTERVAL) {
                return Some(reply_to(attempt(&self.socket, &self.address)));
            } else if has_signal_pending(status) {
                return Some(Errno::from_raw_os_error(RESTART).into());
            } else if limit.is_some_and(|limit| began.elapsed() > limit) {
                return Some(Errno::INPROGRESS.into());
            }
        }
        None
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
