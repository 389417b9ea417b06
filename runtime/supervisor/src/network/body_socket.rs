//! The socket on which a worker sends a request's body and receives the response's.

use std::io;
use std::os::fd::OwnedFd;

use reqwest::Body;
use run_code_protocol::fetch::FetchFailure;
use rustix::buffer::spare_capacity;
use rustix::io::Errno;
use rustix::net::{RecvFlags, SendFlags, recv, send};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::sync::mpsc;

use super::failure::coded;

const CHUNK_BYTES: usize = 64 * 1024;

fn broken(error: io::Error) -> FetchFailure {
    coded("UND_ERR_ABORTED", format!("the request was abandoned: {error}"))
}

/// Every call says `DONTWAIT`, since the worker may hold this end too and could make it blocking.
pub struct BodySocket(AsyncFd<OwnedFd>);

impl BodySocket {
    pub fn new(socket: OwnedFd) -> Result<Self, FetchFailure> {
        // SAFETY: the `AsyncFd` owns the descriptor, which therefore stays open and the same.
        unsafe { AsyncFd::register(socket) }.map(Self).map_err(|error| broken(error.into()))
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
    async fn read(&self) -> io::Result<Vec<u8>> {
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

    pub async fn write_all(&self, mut bytes: &[u8]) -> Result<(), FetchFailure> {
        while !bytes.is_empty() {
            // Tried first, because `unless_abandoned` uses up the news that there is room.
            match self.send(bytes) {
                Ok(count) => bytes = &bytes[count..],
                Err(Errno::AGAIN) => self.next_write_event().await?,
                Err(errno) => return Err(broken(errno.into())),
            }
        }
        Ok(())
    }

    /// Gives up on `work` when the worker closes its end. Not for use during a write.
    pub async fn unless_abandoned<T>(&self, work: impl Future<Output = T>) -> Result<T, FetchFailure> {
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

    async fn next_write_event(&self) -> Result<(), FetchFailure> {
        let mut event = self.0.writable().await.map_err(broken)?;
        if event.ready().is_write_closed() {
            return Err(broken(io::ErrorKind::BrokenPipe.into()));
        }
        event.clear_ready();
        Ok(())
    }
}
