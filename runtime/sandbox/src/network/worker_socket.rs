//! Our end of a socket pair that a worker made, for the bodies of a fetch or the bytes of a connection.

use std::io;
use std::os::fd::OwnedFd;

use reqwest::Body;
use rustix::buffer::spare_capacity;
use rustix::io::Errno;
use rustix::net::{RecvFlags, SendFlags, Shutdown, recv, send, shutdown};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::sync::mpsc;

pub const CHUNK_BYTES: usize = 64 * 1024;

/// Every call says `DONTWAIT`, since the worker may hold this end too and could make it blocking.
pub struct WorkerSocket(AsyncFd<OwnedFd>);

impl WorkerSocket {
    pub fn new(socket: OwnedFd) -> io::Result<Self> {
        // SAFETY: the `AsyncFd` owns the descriptor, which therefore stays open and the same.
        unsafe { AsyncFd::register(socket) }.map(Self).map_err(Into::into)
    }

    /// The request's body, and the future that feeds it. If that is dropped, or the worker goes
    /// away, the body fails instead of ending, so that the server cannot take it for whole.
    pub fn upload(&self) -> (Body, impl Future<Output = ()>) {
        let (sender, mut receiver) = mpsc::channel::<Vec<u8>>(1);
        let chunks = futures_util::stream::poll_fn(move |context| {
            receiver.poll_recv(context).map(|chunk| match chunk {
                Some(chunk) if chunk.is_empty() => None,
                Some(chunk) => Some(Ok(chunk)),
                None => Some(Err(io::Error::other("the request's body was cut short"))),
            })
        });
        let feed = async move {
            while let Ok(chunk) = self.read().await {
                let is_last = chunk.is_empty();
                if sender.send(chunk).await.is_err() || is_last {
                    break;
                }
            }
        };
        (Body::wrap_stream(chunks), feed)
    }

    /// Empty once the worker has shut down its writing, and an error if it has closed the socket.
    pub async fn read(&self) -> io::Result<Vec<u8>> {
        let receive = |socket: &OwnedFd| {
            let mut chunk = Vec::with_capacity(CHUNK_BYTES);
            recv(socket, spare_capacity(&mut chunk), RecvFlags::DONTWAIT)?;
            Ok(chunk)
        };
        let chunk = self.0.async_io(Interest::READABLE, receive).await?;
        if chunk.is_empty() {
            // Reading cannot tell the two apart, but only a closed socket refuses a write.
            self.send(&[])?;
        }
        Ok(chunk)
    }

    fn send(&self, bytes: &[u8]) -> Result<usize, Errno> {
        send(&self.0, bytes, SendFlags::DONTWAIT | SendFlags::NOSIGNAL)
    }

    pub async fn write_all(&self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            // Tried first, because `unless_abandoned` uses up the news that there is room.
            match self.send(bytes) {
                Ok(count) => bytes = &bytes[count..],
                Err(Errno::AGAIN) => self.next_write_event().await?,
                Err(errno) => return Err(errno.into()),
            }
        }
        Ok(())
    }

    pub fn end_writing(&self) -> io::Result<()> {
        Ok(shutdown(&self.0, Shutdown::Write)?)
    }

    /// Gives up on `work` when the worker closes its end. Not for use during a write.
    pub async fn unless_abandoned<T>(&self, work: impl Future<Output = T>) -> io::Result<T> {
        let abandoned = async {
            loop {
                if let Err(failure) = self.next_write_event().await {
                    return failure;
                }
            }
        };
        tokio::select! {
            biased;
            result = work => Ok(result),
            failure = abandoned => Err(failure),
        }
    }

    async fn next_write_event(&self) -> io::Result<()> {
        let mut event = self.0.writable().await?;
        if event.ready().is_write_closed() {
            return Err(Errno::PIPE.into());
        }
        event.clear_ready();
        Ok(())
    }
}
