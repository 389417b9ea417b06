//! The supervisor's end of a channel, in halves that can be used at the same time.

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use run_code_protocol::channel::{Inbox, Outgoing};
use rustix::net::RecvFlags;
use serde::{Deserialize, Serialize};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

type Socket = Arc<AsyncFd<UnixStream>>;

#[derive(Clone)]
pub struct Sender(Socket);

pub struct Receiver {
    socket: Socket,
    inbox: Inbox,
}

pub fn split(socket: UnixStream) -> io::Result<(Sender, Receiver)> {
    socket.set_nonblocking(true)?;
    // SAFETY: the socket is owned, and is never replaced or closed while it is registered.
    let socket = Arc::new(unsafe { AsyncFd::register(socket) }?);
    Ok((Sender(socket.clone()), Receiver { socket, inbox: Inbox::default() }))
}

/// Tries before it waits, which saves a turn of the reactor when the socket is new.
async fn when_ready(
    socket: &Socket,
    interest: Interest,
    mut attempt: impl FnMut() -> io::Result<()>,
) -> io::Result<()> {
    match attempt() {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => socket.async_io(interest, |_| attempt()).await,
        done => done,
    }
}

impl Sender {
    /// Sends a message. If this is cancelled, the channel may be left in the middle of a message.
    pub async fn send(&self, message: &impl Serialize, descriptors: &[BorrowedFd<'_>]) -> io::Result<()> {
        let mut outgoing = Outgoing::new(message, descriptors)?;
        when_ready(&self.0, Interest::WRITABLE, || outgoing.send(self.0.get_ref())).await
    }

    /// Says whether the other end has sent something that has not been read.
    pub fn has_unread_input(&self) -> bool {
        rustix::io::ioctl_fionread(self.0.get_ref()).is_ok_and(|count| count > 0)
    }

    pub fn close(&self) {
        // Fails only if the other end is gone already.
        let _ = self.0.get_ref().shutdown(std::net::Shutdown::Write);
    }
}

impl Receiver {
    /// Receives a message. Nothing is lost if this is cancelled.
    pub async fn receive<'a, T: Deserialize<'a>>(&'a mut self) -> io::Result<(T, Vec<OwnedFd>)> {
        // A worker that floods the channel must not starve its watchdog, or other runs.
        tokio::task::coop::consume_budget().await;
        while !self.inbox.has_message()? {
            let socket = self.socket.get_ref();
            when_ready(&self.socket, Interest::READABLE, || self.inbox.fill(socket, RecvFlags::DONTWAIT)).await?;
        }
        self.inbox.take()
    }
}
