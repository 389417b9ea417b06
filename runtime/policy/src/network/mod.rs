//! Which hosts a run may reach, and where it may listen.

mod pattern;

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use serde::{Deserialize, Serialize};

pub use self::pattern::Pattern;
use self::pattern::{Host, Hosts, carried, destination};
use crate::denial::with_port;
use crate::{Cause, Denial, Entry, List, Profile, Refused, Remedy};

/// How much of the network commands get.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    None,
    /// Only through a proxy that asks the policy.
    Filtered,
    /// The host's own network.
    Open,
}

/// The default reaches nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct NetworkPolicy {
    profile: Profile,
    allowed: Vec<Pattern>,
    denied: Vec<(Pattern, Entry)>,
    /// The machine's name servers. On many clouds, one has a link-local address.
    pub resolvers: Vec<IpAddr>,
}

const EVERYWHERE: Pattern = Pattern { hosts: Hosts::Any, port: None };
const DNS_PORT: u16 = 53;
const LOOPBACK: [IpAddr; 2] = [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];

impl NetworkPolicy {
    pub fn new(profile: Profile, listed: Vec<Pattern>, denied: Vec<(Pattern, Entry)>) -> Self {
        let open = profile == Profile::Host || (profile == Profile::Workspace && listed.is_empty());
        Self { profile, allowed: if open { vec![EVERYWHERE] } else { listed }, denied, resolvers: Vec::new() }
    }

    /// Allows more hosts. Unlike an entry of `allow.net`, this never restricts a network that is open.
    pub fn add(&mut self, pattern: Pattern) {
        if !self.lists(&pattern) {
            self.allowed.push(pattern);
        }
    }

    /// Says whether all of a pattern's hosts are allowed, but for what is denied.
    pub fn lists(&self, pattern: &Pattern) -> bool {
        self.allowed.iter().any(|allowed| allowed.includes(pattern))
    }

    /// Says whether these rules refuse any host that the earlier ones allowed.
    pub fn is_narrower_than(&self, earlier: &Self) -> bool {
        let was_denied = |pattern: &Pattern| earlier.denied.iter().any(|(denied, _)| denied.includes(pattern));
        !earlier.allowed.iter().all(|pattern| self.lists(pattern))
            || !self.denied.iter().all(|(pattern, _)| was_denied(pattern))
    }

    pub fn reach(&self) -> Reach {
        if self.allowed.is_empty() {
            Reach::None
        } else if self.denied.is_empty() && self.allowed.contains(&EVERYWHERE) {
            Reach::Open
        } else {
            Reach::Filtered
        }
    }

    /// Lists the hosts that the network is restricted to. The list is empty if it is not restricted.
    pub fn listed_hosts(&self) -> Vec<String> {
        let is_restricted = !self.allowed.contains(&EVERYWHERE);
        self.allowed.iter().filter(|_| is_restricted).map(Pattern::to_string).collect()
    }

    pub fn denied_hosts(&self) -> Vec<String> {
        self.denied.iter().map(|(pattern, _)| pattern.to_string()).collect()
    }

    /// Judges a host before any lookup. A name that passes may still fail [`Self::check_address`].
    pub fn check_host(&self, host: &str, port: u16) -> Result<(), Box<Denial>> {
        self.judge(host, None, port)
    }

    /// Judges a lookup of `host`. It is allowed if any port of it is allowed.
    pub fn check_lookup(&self, host: &str) -> Result<(), Box<Denial>> {
        let mut ports = self.allowed.iter().filter_map(|pattern| pattern.port).chain([80]);
        if ports.any(|port| self.check_host(host, port).is_ok()) { Ok(()) } else { self.check_host(host, 443) }
    }

    /// Judges an address that `host` resolves to, before connecting to that very address.
    pub fn check_address(&self, host: &str, address: IpAddr, port: u16) -> Result<(), Box<Denial>> {
        self.judge(host, Some(destination(address)), port)
    }

    /// Judges an address that a command gives to the kernel, where commands have the host's own network.
    pub fn check_direct(&self, address: SocketAddr) -> Result<(), Box<Denial>> {
        self.check_address(&address.ip().to_string(), address.ip(), address.port())
    }

    pub fn check_listen(&self, address: IpAddr) -> Result<(), Box<Denial>> {
        let (cause, remedy) = if self.profile != Profile::Host && !address.to_canonical().is_loopback() {
            (Cause::NotLoopback, Remedy::UseHostProfile)
        } else if self.allowed.is_empty() {
            (Cause::NoNetwork(self.profile), Remedy::Grant(List::Net, address.to_string()))
        } else {
            return Ok(());
        };
        Err(Denial::new(Refused::Listen { address: address.to_string() }, cause, remedy))
    }

    fn judge(&self, spelled: &str, resolved: Option<IpAddr>, port: u16) -> Result<(), Box<Denial>> {
        let refuse = |cause, remedy| Err(Denial::new(Refused::Host { host: spelled.to_owned(), port }, cause, remedy));
        let host = match Host::parse(spelled) {
            Some(host) => host,
            // The lookup will fail, and say so in Node's words.
            None if self.reach() == Reach::Open => Host::Name(String::new()),
            None => return refuse(Cause::InvalidHost, Remedy::Advice("Correct its spelling".into())),
        };
        let identities = Vec::from_iter([host.clone()].into_iter().chain(resolved.map(Host::Address)));
        for alias in identities.iter().flat_map(aliases) {
            if let Some((_, entry)) = self.denied.iter().find(|(pattern, _)| pattern.covers(&alias, port)) {
                return refuse(
                    Cause::Denied(List::Net, alias.to_string()),
                    Remedy::RemoveDeny(List::Net, entry.clone()),
                );
            }
            let is_resolver = port == DNS_PORT && self.resolvers.iter().any(|&known| Host::Address(known) == alias);
            if self.profile != Profile::Host && is_link_local(&alias) && !is_resolver {
                return refuse(Cause::LinkLocal(alias.to_string()), Remedy::UseHostProfile);
            }
        }
        // A lookup carries the name out, so a listed address admits no name but this one.
        let addresses = match &host {
            Host::Name(name) if name == "localhost" => resolved.map_or(LOOPBACK.to_vec(), |address| vec![address]),
            _ => Vec::new(),
        };
        let admits = |pattern: &Pattern| {
            pattern.covers(&host, port)
                || addresses.iter().any(|&address| pattern.covers(&Host::Address(address), port))
        };
        if self.allowed.iter().any(admits) {
            return Ok(());
        }
        let cause = if self.allowed.is_empty() { Cause::NoNetwork(self.profile) } else { Cause::UnlistedHost };
        refuse(cause, Remedy::Grant(List::Net, with_port(&host.to_string(), port)))
    }
}

/// Lists the spellings under which a `deny` may cover a host.
fn aliases(host: &Host) -> impl Iterator<Item = Host> {
    let other = match *host {
        Host::Address(address) if address.is_loopback() => Some(Host::Name("localhost".into())),
        Host::Address(address) => carried(address).map(Host::Address),
        Host::Name(_) => None,
    };
    [host.clone()].into_iter().chain(other)
}

fn is_link_local(host: &Host) -> bool {
    match host {
        Host::Address(IpAddr::V4(address)) => address.is_link_local(),
        // EC2 serves over IPv6, from a private range, what it has on a link-local address in IPv4.
        Host::Address(IpAddr::V6(address)) => {
            address.is_unicast_link_local() || address.segments().starts_with(&[0xfd00, 0xec2, 0, 0])
        }
        Host::Name(_) => false,
    }
}
