//! Copies a connection's bytes to and from the worker's socket pair.

use std::future::pending;
use std::io;
use std::pin::pin;
use std::time::Duration;

use run_code_protocol::socket::{SocketEvent, errno_of};
use rustix::net::{Shutdown, shutdown, sockopt};
use tokio::io::Interest;
use tokio::net::TcpStream;

use super::worker_socket::{CHUNK_BYTES, WorkerSocket};

/// How long a peer has to take the last bytes of a socket that the worker has closed.
const LINGER: Duration = Duration::from_secs(30);
const LINGER_BEFORE_RESET: Duration = Duration::from_millis(20);

/// Returns when the worker has closed its end, and what it wrote has been sent.
pub async fn relay(peer: &TcpStream, worker: &WorkerSocket, report: impl Fn(SocketEvent)) {
    let mut outbound = pin!(async {
        if let Err(error) = send_all(peer, worker).await {
            report(SocketEvent::WriteFailed(errno_of(&error)));
        }
    });
    let mut inbound = pin!(receive_all(peer, worker, &report));
    tokio::select! {
        biased;
        () = &mut outbound => drop(inbound.await),
        _ = &mut inbound => {
            let resets = matches!(sockopt::socket_linger(peer), Ok(Some(_)));
            let _ = tokio::time::timeout(if resets { LINGER_BEFORE_RESET } else { LINGER }, outbound).await;
        }
    }
}

async fn send_all(peer: &TcpStream, worker: &WorkerSocket) -> io::Result<()> {
    while let Ok(chunk) = worker.read().await {
        if chunk.is_empty() {
            // If the connection is gone, reading says so.
            let _ = shutdown(peer, Shutdown::Write);
            break;
        }
        let mut rest = &chunk[..];
        while !rest.is_empty() {
            let send = || Ok(rustix::net::send(peer, rest, rustix::net::SendFlags::NOSIGNAL)?);
            rest = &rest[peer.async_io(Interest::WRITABLE, send).await?..];
        }
    }
    Ok(())
}

/// Ends, with an error, only when the worker has no more use for the connection.
async fn receive_all(peer: &TcpStream, worker: &WorkerSocket, report: impl Fn(SocketEvent)) -> io::Result<()> {
    let receive = || {
        let mut chunk = Vec::with_capacity(CHUNK_BYTES);
        rustix::io::read(peer, rustix::buffer::spare_capacity(&mut chunk))?;
        Ok(chunk)
    };
    loop {
        match worker.unless_abandoned(peer.async_io(Interest::READABLE, receive)).await? {
            Ok(chunk) if chunk.is_empty() => break worker.end_writing()?,
            Ok(chunk) => worker.write_all(&chunk).await?,
            Err(error) => break report(SocketEvent::ReadFailed(errno_of(&error))),
        }
    }
    worker.unless_abandoned(pending()).await
}
