//! The servers of a session's jobs, which all its runs may reach though the network is restricted.

use std::fs::File;
use std::io::{Read, Seek};
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use tokio::net::TcpStream;

use super::egress::{Egress, LOOPBACK};
use crate::lock;

/// Each costs the supervisor a descriptor for every run.
const MAX_ADDRESSES_OF_A_JOB: usize = 32;
/// For this long, a job that listens nowhere is taken to be starting its server.
const STARTING_AT_MOST: Duration = Duration::from_secs(30);
const LISTENING: &str = "0A";

pub struct JobServer {
    egress: Arc<Egress>,
    /// The kernel's tables of the job's own network. There are none where it has the host's.
    tables: Mutex<Vec<File>>,
    began: Instant,
}

#[derive(Default)]
pub struct JobServers(Mutex<Vec<Weak<JobServer>>>);

/// Reads the address of a row in `/proc/net/tcp` or `tcp6`, if it is a listener's.
pub fn listener_in(row: &str) -> Option<SocketAddr> {
    let [_, local, _, LISTENING] = Vec::from_iter(row.split_whitespace().take(4))[..] else { return None };
    let (words, port) = local.split_once(':')?;
    let word = |start: usize| Some(u32::from_str_radix(words.get(start..start + 8)?, 16).ok()?.to_ne_bytes());
    let address = match words.len() {
        8 => IpAddr::from(word(0)?),
        _ => IpAddr::from(<[u8; 16]>::try_from([word(0)?, word(8)?, word(16)?, word(24)?].concat()).ok()?),
    };
    Some((address.to_canonical(), u16::from_str_radix(port, 16).ok()?).into())
}

/// Lists the usual loopback addresses at which a listener answers.
fn reached_at(listener: SocketAddr) -> impl Iterator<Item = SocketAddr> {
    let answers = move |address: &IpAddr| {
        *address == listener.ip() || (listener.ip().is_unspecified() && (listener.is_ipv6() || address.is_ipv4()))
    };
    LOOPBACK.into_iter().filter(answers).map(move |address| (address, listener.port()).into())
}

impl JobServer {
    /// Lists where the job listens in its own network.
    pub fn addresses(&self) -> Vec<SocketAddr> {
        let mut rows = String::new();
        for table in lock(&self.tables).iter_mut() {
            // The job may have ended.
            let _ = table.rewind().and_then(|()| table.read_to_string(&mut rows));
        }
        let all = rows.lines().filter_map(listener_in).flat_map(reached_at);
        all.filter(|at| !self.egress.inside.is_stand_in(*at)).take(MAX_ADDRESSES_OF_A_JOB).collect()
    }
}

impl JobServers {
    /// The job is listed for as long as the result lives.
    pub fn add(&self, egress: Arc<Egress>, tables: Vec<File>) -> Arc<JobServer> {
        let server = Arc::new(JobServer { egress, tables: tables.into(), began: Instant::now() });
        let mut all = lock(&self.0);
        all.retain(|server| server.strong_count() > 0);
        all.push(Arc::downgrade(&server));
        server
    }

    fn others_than(&self, egress: &Egress) -> Vec<Arc<JobServer>> {
        lock(&self.0).iter().filter_map(Weak::upgrade).filter(|job| !std::ptr::eq(&*job.egress, egress)).collect()
    }

    pub fn addresses_for(&self, asker: &Egress) -> Vec<SocketAddr> {
        self.others_than(asker).iter().flat_map(|job| job.addresses()).collect()
    }

    /// Says whether a job listens at this address of the host's own loopback.
    pub fn have_on_host(&self, at: SocketAddr, asker: &Egress) -> bool {
        self.others_than(asker).iter().any(|job| job.egress.command_servers.has(at))
    }

    pub fn is_any_starting(&self, asker: &Egress) -> bool {
        self.others_than(asker).iter().any(|job| {
            job.began.elapsed() < STARTING_AT_MOST
                && job.egress.command_servers.is_empty()
                && job.addresses().is_empty()
        })
    }

    pub async fn connect(&self, to: SocketAddr, asker: &Egress) -> Option<TcpStream> {
        for job in self.others_than(asker) {
            if let Some(stream) = job.egress.inside.connect(to).await {
                return Some(stream);
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_a_listener_at_the_loopback_addresses_where_it_answers() {
        for (local, state, expected) in [
            ("0100007F:0BB8", "0A", "127.0.0.1:3000"),
            ("0100007F:0BB8", "01", ""),
            ("00000000:0050", "0A", "127.0.0.1:80"),
            ("3500007F:0035", "0A", ""),
            ("00000000000000000000000000000000:0050", "0A", "127.0.0.1:80 [::1]:80"),
            ("00000000000000000000000001000000:0050", "0A", "[::1]:80"),
            ("0000000000000000FFFF00000100007F:0050", "0A", "127.0.0.1:80"),
            ("local_address", "st", ""),
        ] {
            let found = listener_in(&format!("   0: {local} 00000000:0000 {state} 0")).into_iter().flat_map(reached_at);
            assert_eq!(Vec::from_iter(found.map(|at| at.to_string())).join(" "), expected, "{local}");
        }
    }
}
