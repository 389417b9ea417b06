//! The servers of a run's commands, where those listen on the host's own loopback though the network is restricted.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use super::job_servers::listener_in;
use crate::lock;

/// Beyond this many, the oldest can no longer be reached.
const MAX_SERVERS: usize = 1024;

/// Each address with its socket's inode, since the host may take a port once the run has closed it.
#[derive(Clone, Default)]
pub struct CommandServers(Arc<Mutex<Vec<(SocketAddr, u64)>>>);

impl CommandServers {
    pub fn add(&self, at: SocketAddr, inode: u64) {
        let mut servers = lock(&self.0);
        let excess = servers.len().saturating_sub(MAX_SERVERS - 1);
        servers.splice(..excess, []);
        servers.push((at, inode));
    }

    pub fn is_empty(&self) -> bool {
        lock(&self.0).is_empty()
    }

    /// Says whether a command listens at an address, and nobody else can answer there. With `SO_REUSEPORT`, a command
    /// can share the port of another program of the user's.
    pub fn has(&self, at: SocketAddr) -> bool {
        let servers = lock(&self.0).clone();
        if !servers.iter().any(|(own, _)| *own == at) {
            return false;
        }
        let may_answer = |listener: &SocketAddr| {
            let is_wide = listener.ip().is_unspecified() && (listener.is_ipv6() || at.is_ipv4());
            listener.port() == at.port() && (is_wide || listener.ip() == at.ip())
        };
        let is_own = |row: &str| {
            let inode = row.split_whitespace().nth(9).and_then(|inode| inode.parse::<u64>().ok());
            inode.is_some_and(|inode| servers.iter().any(|&(own, known)| known == inode && own.port() == at.port()))
        };
        // A kernel may have no IPv6.
        let tables =
            ["/proc/net/tcp", "/proc/net/tcp6"].map(|table| std::fs::read_to_string(table).unwrap_or_default());
        let rows = tables.iter().flat_map(|table| table.lines());
        let rivals = Vec::from_iter(rows.filter(|row| listener_in(row).is_some_and(|listener| may_answer(&listener))));
        !rivals.is_empty() && rivals.into_iter().all(is_own)
    }
}
