//! The loopback of a container or a Sprite, as sockets of this machine.

use std::io;
use std::net::Ipv4Addr;
use std::sync::Mutex;

use run_code_backends::Remote;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use super::{Loss, lock};

/// Dropping it ends its connections.
pub struct Loopback {
    remote: Remote,
    loss: Loss,
    relays: Mutex<JoinSet<()>>,
}

async fn tcp_pair() -> io::Result<(TcpStream, TcpStream)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let near = TcpStream::connect(listener.local_addr()?).await?;
    loop {
        // Another program may have been first.
        let (far, from) = listener.accept().await?;
        if from == near.local_addr()? {
            near.set_nodelay(true).and(far.set_nodelay(true))?;
            return Ok((near, far));
        }
    }
}

impl Loopback {
    pub(super) fn new(remote: Remote, loss: Loss) -> Self {
        Self { remote, loss, relays: Mutex::default() }
    }

    pub async fn connect(&self, port: u16) -> io::Result<TcpStream> {
        let connection = self.loss.or_halt(self.remote.connect(port).await).await;
        let mut connection = connection.ok_or(rustix::io::Errno::CONNREFUSED)?;
        let (near, mut far) = tcp_pair().await?;
        let mut relays = lock(&self.relays);
        while relays.try_join_next().is_some() {}
        relays.spawn(async move {
            if tokio::io::copy_bidirectional(&mut far, &mut connection).await.is_err() {
                // A reset, so that what was cut short does not pass for the whole.
                let _ = rustix::net::sockopt::set_socket_linger(&far, Some(std::time::Duration::ZERO));
            }
        });
        Ok(near)
    }
}
