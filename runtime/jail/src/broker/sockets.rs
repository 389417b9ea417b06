//! Takes hold of a command's socket, and connects it as the command's own call would.

use std::fs::File;
use std::net::SocketAddr;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::OFlags;
use rustix::io::Errno;
use rustix::net::sockopt::{Timeout, socket_timeout};
use rustix::net::{AddressFamily, SocketFlags, SocketType};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags};

use super::caller::{Caller, has_signal_pending};
use super::listener::{Listener, Reply};
use super::{Broker, Outcome};

/// How often a caller that waits for its connection is checked for signals.
const LOOK_INTERVAL: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };
/// How often a Unix socket is tried again while its server's backlog is full.
const RETRY_INTERVAL: Duration = Duration::from_millis(1);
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
pub fn address_bytes(address: SocketAddr) -> Vec<u8> {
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

/// Calls `connect` or `bind` with an address as the command wrote it.
pub fn with_address(
    call: unsafe extern "C" fn(i32, *const libc::sockaddr, libc::socklen_t) -> i32,
    socket: &OwnedFd,
    address: &[u8],
) -> Result<(), Errno> {
    // SAFETY: either call only reads the address, whose length it is told.
    match unsafe { call(socket.as_raw_fd(), address.as_ptr().cast(), address.len() as libc::socklen_t) } {
        0 => Ok(()),
        _ => Err(Errno::from_io_error(&std::io::Error::last_os_error()).unwrap_or(Errno::IO)),
    }
}

fn reply_to(outcome: Result<(), Errno>) -> Reply {
    outcome.map_or_else(Reply::Error, |()| Reply::Done)
}

impl Broker<'_> {
    /// Gives a copy of a command's socket. Docker's filter refuses that, and then the command's stream socket is replaced
    /// by a new one of ours, which lacks the options that it had set.
    pub(super) fn socket_of(
        &self,
        caller: &Caller<'_>,
        id: u64,
        descriptor: i32,
        family: AddressFamily,
    ) -> Result<OwnedFd, Reply> {
        if self.plan.takes_sockets {
            return Ok(take_descriptor(caller.process()?, descriptor)?);
        }
        let flags = caller.flags_of(descriptor)?;
        let waiting = if flags.contains(OFlags::NONBLOCK) { SocketFlags::NONBLOCK } else { SocketFlags::empty() };
        let socket = rustix::net::socket_with(family, SocketType::STREAM, waiting | SocketFlags::CLOEXEC, None)?;
        // Most programs have asked for this, and a Unix socket does without.
        let _ = rustix::net::sockopt::set_tcp_nodelay(&socket, true);
        self.listener.replace(id, descriptor, &socket, flags.contains(OFlags::CLOEXEC))?;
        Ok(socket)
    }
}

/// A command's socket, and where it is to go.
pub struct Connection {
    pub socket: OwnedFd,
    pub address: Vec<u8>,
    /// The file of a Unix socket, if the address names it through `/proc/self/fd`.
    pub _server: Option<OwnedFd>,
}

impl Connection {
    /// Connects without waiting. Calling it again tells how the attempt has ended. It also says whether the caller waits.
    fn attempt(&self) -> (Result<(), Errno>, bool) {
        let Ok(flags) = rustix::fs::fcntl_getfl(&self.socket) else { return (Err(Errno::BADF), false) };
        if flags.contains(OFlags::NONBLOCK) {
            return (with_address(libc::connect, &self.socket, &self.address), false);
        }
        let outcome = rustix::fs::fcntl_setfl(&self.socket, flags | OFlags::NONBLOCK)
            .and_then(|()| with_address(libc::connect, &self.socket, &self.address));
        (rustix::fs::fcntl_setfl(&self.socket, flags).and(outcome), true)
    }

    fn has_ended(&self, patience: &Timespec) -> bool {
        poll(&mut [PollFd::new(&self.socket, PollFlags::OUT)], Some(patience)).is_ok_and(|count| count > 0)
    }

    /// Starts to connect, or goes on. It gives the reply, unless the caller has to wait for that.
    pub fn advance(&self) -> Option<Reply> {
        match self.attempt() {
            (Err(Errno::INPROGRESS | Errno::ALREADY), true) => {
                self.has_ended(&Timespec::default()).then(|| reply_to(self.attempt().0))
            }
            (Err(Errno::AGAIN), true) => None,
            (outcome, _) => Some(reply_to(outcome)),
        }
    }

    /// Connects. If the caller has to wait, another thread replies.
    pub fn make(self, listener: &Arc<Listener>, caller: &Caller<'_>, id: u64) -> Outcome {
        self.advance().map_or_else(|| self.make_later(listener, caller, id, |_| None), Ok)
    }

    /// Connects on another thread, which starts with `begin`.
    pub fn make_later(
        mut self,
        listener: &Arc<Listener>,
        caller: &Caller<'_>,
        id: u64,
        begin: impl FnOnce(&mut Self) -> Option<Reply> + Send + 'static,
    ) -> Outcome {
        let (listener, status) = (listener.clone(), caller.open_status()?);
        std::thread::Builder::new().spawn(move || {
            let reply = begin(&mut self).or_else(|| self.wait(&status, || listener.is_waiting(id)));
            // The command may close its socket at once, and the server must then see that.
            drop(self);
            reply.into_iter().for_each(|reply| listener.reply(id, reply));
        })?;
        Ok(Reply::Later)
    }

    /// Waits as a blocking `connect` would. `status` is the caller's file of that name.
    fn wait(&self, status: &File, is_waiting: impl Fn() -> bool) -> Option<Reply> {
        let (began, limit) = (Instant::now(), socket_timeout(&self.socket, Timeout::Send).ok().flatten());
        while is_waiting() {
            if self.has_ended(&LOOK_INTERVAL) {
                match self.advance() {
                    None => std::thread::sleep(RETRY_INTERVAL),
                    reply => return reply,
                }
            }
            if has_signal_pending(status) {
                return Some(Errno::from_raw_os_error(RESTART).into());
            } else if limit.is_some_and(|limit| began.elapsed() > limit) {
                return Some(Errno::INPROGRESS.into());
            }
        }
        None
    }
}
