//! The one place where the policy is asked about the network, and where names become addresses.
//! A connection goes only to an address that was passed here.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use run_code_policy::{Cause, Denial, Policy, Reach, Refused, Remedy};
use run_code_protocol::socket::SocketFailure;
use tokio::net::TcpStream;
use tokio::sync::Semaphore;

use super::command_servers::CommandServers;
use super::inside::Inside;
use super::job_servers::JobServers;
use super::lock;
use super::names::{self, is_localhost, literal};
use super::unlisted::Unlisted;
use crate::Spec;
use crate::init::InitHandle;
use crate::receipt::Receipt;
use crate::remote::Loopback;

pub const LOOPBACK: [IpAddr; 2] = [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];
/// Each takes a thread.
const MAX_LOOKUPS_AT_ONCE: usize = 16;
const MAX_REMEMBERED_NAMES: usize = 4096;
const MAX_NAME_BYTES: usize = 255;
/// Behind a proxy, this machine may have no name server that answers.
const PROXIED_LOOKUP_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
pub enum Unreachable {
    #[error("{}", .0.fact())]
    Denied(Box<Denial>),
    /// Node's code for the lookup's failure.
    #[error("the name could not be resolved ({0})")]
    Unknown(&'static str),
}

impl From<Unreachable> for SocketFailure {
    fn from(failure: Unreachable) -> Self {
        match failure {
            Unreachable::Denied(denial) => Self::Denied(denial),
            Unreachable::Unknown(code) => Self::Lookup(code.to_owned()),
        }
    }
}

/// Who wants a connection.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    Snippet,
    Command,
}

/// A run's way out. Each denial that a public method gives has been put in the receipt.
pub struct Egress {
    policy: Arc<Policy>,
    unlisted: Arc<Unlisted>,
    pub receipt: Receipt,
    /// Where the run itself listens. It may always connect there.
    own: Mutex<Vec<SocketAddr>>,
    pub command_servers: CommandServers,
    pub jobs: Arc<JobServers>,
    /// What the worker's lookups gave.
    remembered: Mutex<HashMap<String, Vec<IpAddr>>>,
    pub lookup_turns: Semaphore,
    pub inside: Inside,
    remote: Option<Loopback>,
}

/// Finds where a connection to this address arrives: the wildcard stands for loopback.
fn destination(to: SocketAddr) -> SocketAddr {
    let address = to.ip().to_canonical();
    SocketAddr::new(
        if address.is_unspecified() { LOOPBACK[usize::from(address.is_ipv6())] } else { address },
        to.port(),
    )
}

/// Lists what a host stands for without a lookup.
pub fn known_addresses(host: &str, port: u16) -> impl Iterator<Item = SocketAddr> {
    let addresses = if is_localhost(host) { LOOPBACK.to_vec() } else { Vec::from_iter(literal(host)) };
    addresses.into_iter().map(move |address| SocketAddr::new(address, port))
}

impl Egress {
    pub fn new(
        spec: &Spec,
        unlisted: Arc<Unlisted>,
        remote: Option<Loopback>,
        init: InitHandle,
        command_servers: CommandServers,
        receipt: Receipt,
    ) -> Self {
        let lookup_turns = Semaphore::new(MAX_LOOKUPS_AT_ONCE);
        let inside = Inside::new(&spec.policy, init);
        Self {
            policy: spec.policy.clone(),
            jobs: spec.job_servers.clone(),
            unlisted,
            receipt,
            own: Mutex::default(),
            command_servers,
            remembered: Mutex::default(),
            lookup_turns,
            inside,
            remote,
        }
    }

    fn refuse(&self, mut denial: Box<Denial>) -> Box<Denial> {
        self.unlisted.amend(&mut denial);
        self.receipt.denied(&denial);
        denial
    }

    fn record_contact(&self, host: &str, port: u16) {
        self.receipt.contacted(match literal(host) {
            Some(address) => SocketAddr::new(address, port).to_string(),
            None => format!("{host}:{port}"),
        });
    }

    pub fn is_restricted(&self) -> bool {
        self.policy.network.reach() != Reach::Open
    }

    /// Gives the address that the kernel is to be told. For the wildcard it would take the socket's own address, which the
    /// run chooses, while the rules have judged loopback.
    pub fn as_judged(&self, to: SocketAddr) -> SocketAddr {
        match destination(to).ip() {
            _ if !self.is_restricted() || !to.ip().to_canonical().is_unspecified() => to,
            IpAddr::V4(address) if to.is_ipv6() => (address.to_ipv6_mapped(), to.port()).into(),
            address => (address, to.port()).into(),
        }
    }

    /// Says whether the rules allow a host as they stand. It asks nobody, and notes nothing.
    pub fn allows(&self, host: &str, port: u16) -> bool {
        self.unlisted.rules().check_host(host, port).is_ok()
    }

    pub fn may_listen(&self, address: IpAddr) -> bool {
        self.policy.check_listen(address).is_ok()
    }

    pub fn check_listen(&self, address: IpAddr) -> Result<(), Box<Denial>> {
        self.policy.check_listen(address).map_err(|denial| self.refuse(denial))
    }

    pub fn add_own(&self, address: SocketAddr) {
        lock(&self.own).push(destination(address));
    }

    pub fn remove_own(&self, address: SocketAddr) {
        let mut own = lock(&self.own);
        if let Some(index) = own.iter().position(|own| *own == destination(address)) {
            own.swap_remove(index);
        }
    }

    pub fn is_own(&self, to: SocketAddr) -> bool {
        let to = destination(to);
        lock(&self.own).contains(&to) || self.command_servers.has(to) || self.jobs.have_on_host(to, self)
    }

    /// Lists the run's own listeners that this host and port stand for, with no lookup.
    fn own_at(&self, host: &str, port: u16) -> Vec<SocketAddr> {
        known_addresses(host, port).filter(|to| self.is_own(*to)).collect()
    }

    /// Connects to a server of the run's commands or of a job, if this host and port stand for one. It
    /// needs no check, since nothing else is in their networks. On a remote back end, loopback is always there.
    pub async fn connect_inside(&self, host: &str, port: u16) -> Option<io::Result<TcpStream>> {
        if !self.own_at(host, port).is_empty() {
            return None;
        }
        let on_loopback =
            Vec::from_iter(known_addresses(host, port).map(destination).filter(|to| to.ip().is_loopback()));
        // The run is then most likely waiting for that job's server, and is neither refused nor asked about. This look
        // comes first, since the server may begin to listen just after our attempt.
        let is_early = !on_loopback.is_empty() && !self.allows(host, port) && self.jobs.is_any_starting(self);
        for to in on_loopback {
            let connected = match &self.remote {
                Some(_) if !self.inside.may_exist() && self.unlisted.rules().check_host(host, port).is_err() => None,
                Some(remote) => Some(remote.connect(port).await),
                None => match self.inside.connect(to).await {
                    None if self.inside.may_exist() => self.jobs.connect(to, self).await.map(Ok),
                    own => own.map(Ok),
                },
            };
            if connected.is_some() {
                self.record_contact(host, port);
                return connected;
            }
        }
        is_early.then(|| Err(rustix::io::Errno::CONNREFUSED.into()))
    }

    /// Gives the user a say about a host that is not listed. It comes before the checks, and outside any timeout.
    pub async fn ask_about(&self, host: &str, port: u16, caller: Caller) {
        let is_loopback = known_addresses(host, port).any(|to| destination(to).ip().is_loopback());
        // The snippet is then most likely waiting for a server that its command is starting.
        let may_be_inside =
            || caller == Caller::Snippet && self.inside.may_exist() && self.receipt.has_running_command();
        if !is_loopback || (self.remote.is_none() && self.own_at(host, port).is_empty() && !may_be_inside()) {
            self.unlisted.ask(host, port).await;
        }
    }

    fn judge(&self, host: &str, to: SocketAddr) -> Result<(), Box<Denial>> {
        if self.is_own(to) {
            return Ok(());
        }
        self.unlisted.rules().check_host(host, to.port())?;
        if self.remote.is_some() && destination(to).ip().is_loopback() {
            let refused = Refused::Host { host: host.to_owned(), port: to.port() };
            return Err(Denial::new(
                refused,
                Cause::HostLoopback,
                Remedy::Advice("Connect to localhost instead".into()),
            ));
        }
        self.unlisted.rules().check_address(host, to.ip(), to.port())
    }

    /// Checks all that can be checked without a lookup, which for an address is everything.
    pub fn admit(&self, host: &str, port: u16) -> Result<(), Box<Denial>> {
        let verdict = match literal(host) {
            Some(address) => self.judge(host, (address, port).into()).inspect(|()| self.record_contact(host, port)),
            None if self.own_at(host, port).is_empty() => self.unlisted.rules().check_host(host, port),
            None => Ok(()),
        };
        verdict.map_err(|denial| self.refuse(denial))
    }

    /// Gives the addresses of this host that the run may connect to, of which there is at least one.
    pub async fn resolve(&self, host: &str, port: u16) -> Result<Vec<SocketAddr>, Unreachable> {
        self.admit(host, port).map_err(Unreachable::Denied)?;
        if let Some(address) = literal(host) {
            return Ok(vec![(address, port).into()]);
        }
        let (mut passed, mut refusal) = (Vec::new(), None);
        if self.unlisted.rules().check_host(host, port).is_err() {
            passed = self.own_at(host, port);
        } else {
            for address in self.ask_system(host).await? {
                match self.judge(host, (address, port).into()) {
                    Ok(()) => passed.push((address, port).into()),
                    Err(denial) => refusal = refusal.or(Some(denial)),
                }
            }
        }
        if passed.is_empty() {
            return Err(
                refusal.map_or(Unreachable::Unknown("ENOTFOUND"), |denial| Unreachable::Denied(self.refuse(denial)))
            );
        }
        self.record_contact(host, port);
        Ok(passed)
    }

    /// Checks a host that an upstream proxy is to reach. That picks the address itself, so all those that are known here must pass.
    pub async fn admit_through_proxy(&self, host: &str, port: u16) -> Result<(), Box<Denial>> {
        self.admit(host, port)?;
        if self.is_restricted() && literal(host).is_none() {
            let known = tokio::time::timeout(PROXIED_LOOKUP_PATIENCE, self.ask_system(host)).await;
            for address in known.into_iter().flatten().flatten() {
                self.judge(host, (address, port).into()).map_err(|denial| self.refuse(denial))?;
            }
        }
        self.record_contact(host, port);
        Ok(())
    }

    /// Checks that this name may be put to a name server.
    pub fn check_name(&self, name: &str) -> Result<(), Box<Denial>> {
        self.judge_name(name, None).map_err(|denial| self.refuse(denial))
    }

    fn judge_name(&self, name: &str, port: Option<u16>) -> Result<(), Box<Denial>> {
        port.map_or_else(
            || self.unlisted.rules().check_lookup(name),
            |port| self.unlisted.rules().check_host(name, port),
        )
    }

    /// Looks a name up for the worker, which chooses among the addresses and comes back to `admit_chosen`.
    pub async fn look_up(&self, name: &str, port: Option<u16>) -> Result<Vec<IpAddr>, Unreachable> {
        // A command's server may be at localhost, which shows only when the worker connects.
        if let Some(port) = port.filter(|_| !(is_localhost(name) && self.inside.may_exist())) {
            self.ask_about(name, port, Caller::Snippet).await;
        }
        let addresses = match self.judge_name(name, port) {
            Ok(()) => self.ask_system(name).await?,
            // Known without asking anybody, and needed for the run's own servers.
            Err(denial) if is_localhost(name) && name.len() <= MAX_NAME_BYTES => {
                match port.map(|port| self.own_at(name, port)) {
                    Some(own) if !own.is_empty() => own.iter().map(SocketAddr::ip).collect(),
                    Some(_) if !self.inside.may_exist() => return Err(Unreachable::Denied(self.refuse(denial))),
                    _ => LOOPBACK.to_vec(),
                }
            }
            Err(denial) => return Err(Unreachable::Denied(self.refuse(denial))),
        };
        let mut remembered = lock(&self.remembered);
        if remembered.len() == MAX_REMEMBERED_NAMES {
            remembered.clear();
        }
        // Earlier answers stay, since a connection that was given one may not have begun yet.
        let known = remembered.entry(name.to_owned()).or_default();
        known.retain(|address| !addresses.contains(address));
        known.truncate(64);
        known.splice(..0, addresses.iter().copied());
        Ok(addresses)
    }

    /// Gives the host that an address which the worker chose is judged as. The name lends its rights to the address only
    /// if our own lookup tied the two.
    pub fn host_of(&self, name: Option<String>, to: SocketAddr) -> String {
        let gave_address =
            |name: &String| lock(&self.remembered).get(name).is_some_and(|known| known.contains(&to.ip()));
        name.filter(gave_address).unwrap_or_else(|| to.ip().to_string())
    }

    /// Checks an address that the worker chose.
    pub fn admit_chosen(&self, name: Option<String>, to: SocketAddr) -> Result<(), Box<Denial>> {
        let host = self.host_of(name, to);
        self.judge(&host, to).map_err(|denial| self.refuse(denial))?;
        self.record_contact(&host, to.port());
        Ok(())
    }

    /// Checks an address that a command has given to the kernel.
    pub fn admit_direct(&self, to: SocketAddr) -> Result<(), Box<Denial>> {
        let is_listed_by_name = LOOPBACK.contains(&destination(to).ip()) && self.judge("localhost", to).is_ok();
        if is_listed_by_name { self.admit("localhost", to.port()) } else { self.admit_chosen(None, to) }
    }

    async fn ask_system(&self, name: &str) -> Result<Vec<IpAddr>, Unreachable> {
        if name.len() > MAX_NAME_BYTES {
            return Err(Unreachable::Unknown("EINVAL"));
        }
        let _turn = self.lookup_turns.acquire().await;
        names::addresses_of(name).await.map_err(Unreachable::Unknown)
    }
}
