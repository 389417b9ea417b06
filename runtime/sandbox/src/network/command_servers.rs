//! The servers of a run's commands, where those listen on the host's own loopback though the network is restricted.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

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

    pub fn has(&self, at: SocketAddr) -> bool {
        const LISTENING: &str = "0A";
        let inodes =
            Vec::from_iter(lock(&self.0).iter().filter(|(own, _)| *own == at).map(|(_, inode)| inode.to_string()));
        let is_open = |row: &str| {
            let mut fields = row.split_whitespace();
            fields.nth(3) == Some(LISTENING) && fields.nth(5).is_some_and(|inode| inodes.iter().any(|own| own == inode))
        };
        let lists_it = |table| std::fs::read_to_string(table).is_ok_and(|text| text.lines().any(is_open));
        !inodes.is_empty() && ["/proc/net/tcp", "/proc/net/tcp6"].into_iter().any(lists_it)
    }
}
