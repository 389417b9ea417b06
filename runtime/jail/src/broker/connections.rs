//! Connects commands' sockets while they have the host's own network, so that the policy holds for them too.
//!
//! Landlock refuses commands every TCP connection. The broker takes a copy of the socket, and connects that to the
//! address that it has judged.

use std::net::SocketAddr;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::OFlags;
use rustix::io::Errno;
use rustix::net::sockopt::{Timeout, socket_timeout};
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
        let outcome = attempt(&socket, &address);
        if !is_under_way(outcome) || rustix::fs::fcntl_getfl(&socket)?.contains(OFlags::NONBLOCK) {
            return Ok(reply_to(outcome));
        }
        if has_ended(&socket, &Timespec::default()) {
            return Ok(reply_to(attempt(&socket, &address)));
        }
        let (listener, status, began) = (self.listener.clone(), caller.open_status()?, Instant::now());
        let limit = socket_timeout(&socket, Timeout::Send)?.unwrap_or(Duration::MAX);
        std::thread::Builder::new().spawn(move || {
            while listener.is_waiting(id) {
                let reply = if has_ended(&socket, &LOOK_INTERVAL) {
                    reply_to(attempt(&socket, &address))
                } else if has_signal_pending(&status) {
                    Errno::from_raw_os_error(RESTART).into()
                } else if began.elapsed() > limit {
                    Errno::INPROGRESS.into()
                } else {
                    continue;
                };
                return listener.reply(id, reply);
            }
        })?;
        Ok(Reply::Later)
    }
}

#[cfg(test)]
mod tests {
    use run_code_policy::{NetworkPolicy, Profile};

    use super::*;

    fn bytes(address: &str) -> Vec<u8> {
        let address: SocketAddr = address.parse().unwrap();
        let (family, rest) = match address {
            SocketAddr::V4(address) => (libc::AF_INET, [&address.ip().octets()[..], &[0; 8]].concat()),
            SocketAddr::V6(address) => (libc::AF_INET6, [&[0; 4], &address.ip().octets()[..], &[0; 4]].concat()),
        };
        [&(family as u16).to_ne_bytes()[..], &address.port().to_be_bytes(), &rest].concat()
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
