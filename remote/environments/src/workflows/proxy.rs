//! A port of the environment, on this machine's loopback.

use std::net::Ipv4Addr;
use std::time::Duration;

use run_code_backends::Remote;
use tokio::net::TcpListener;
use tokio::task::{JoinHandle, JoinSet};

use crate::open_environment::OpenEnvironment;
use crate::{Error, Executor, Report, Result};

/// Each may cost a process in the environment. More wait their turn.
const MAX_CONNECTIONS: usize = 256;

/// Dropping it closes the port and its connections.
pub struct Proxy(JoinHandle<()>);

impl Drop for Proxy {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Executor {
    pub(crate) async fn open_proxy(
        &self,
        target: &OpenEnvironment,
        remote_port: u16,
        local_port: u16,
    ) -> Result<Report> {
        if remote_port == 0 {
            return Err(Error::Usage("the remote port must be from 1 to 65535".into()));
        }
        let unavailable = |error| {
            Error::Failed(format!(
                "cannot listen on 127.0.0.1:{local_port}: {error}; give another local port, or 0 for any"
            ))
        };
        if target.remote.connect(remote_port).await?.is_none() {
            self.note(format!("nothing listens on port {remote_port} there yet"));
        }
        // A proxy would take the server's port, and lead to itself.
        if local_port == remote_port && target.environment.shares_loopback().await? {
            let text = format!(
                "127.0.0.1:{local_port} is that port already, since {} has the host's network. If the engine runs in \
                 a virtual machine, give another local port.",
                target.description
            );
            return Ok(Report::new(text).with("localPort", local_port).with("remotePort", remote_port));
        }
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, local_port)).await.map_err(unavailable)?;
        let local_port = listener.local_addr().map_err(unavailable)?.port();
        let (remote, progress) = (target.remote.clone(), self.progress.clone());
        let relaying = relay(listener, remote, remote_port, move |line| progress(&line));
        self.proxy.replace(Some(Proxy(tokio::spawn(relaying))));
        let text = format!("127.0.0.1:{local_port} leads to port {remote_port} of {}.", target.description);
        Ok(Report::new(text).with("localPort", local_port).with("remotePort", remote_port))
    }
}

async fn relay(listener: TcpListener, remote: Remote, port: u16, complain: impl Fn(String)) {
    let mut connections = JoinSet::new();
    let mut last_complaint = None;
    loop {
        tokio::select! {
            accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => {
                let Ok((mut near, _)) = accepted else {
                    // Most likely there is no descriptor to be had just now.
                    tokio::time::sleep(Duration::from_millis(100)).await;
                    continue;
                };
                let remote = remote.clone();
                connections.spawn(async move {
                    let far = remote.connect(port).await.map_err(|error| error.0)?;
                    let mut far = far.ok_or_else(|| format!("Nothing listens on port {port} of {}.", remote.describe()))?;
                    _ = near.set_nodelay(true);
                    _ = tokio::io::copy_bidirectional(&mut near, &mut far).await;
                    Ok::<(), String>(())
                });
            }
            Some(Ok(ended)) = connections.join_next() => {
                let complaint = ended.err();
                if complaint != last_complaint {
                    complaint.clone().into_iter().for_each(&complain);
                    last_complaint = complaint;
                }
            }
            else => {}
        }
    }
}
