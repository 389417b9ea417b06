//! Which hosts a run may reach, and where it may listen.

mod pattern;

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use serde::{Deserialize, Serialize};

pub(crate) use self::pattern::Pattern;
use self::pattern::{Host, Hosts, carried, destination};
use crate::denial::{by_granting, by_host_profile, by_removing, with_port};
use crate::{Denial, Entry, Profile, Refused};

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
}

const EVERYWHERE: Pattern = Pattern { hosts: Hosts::Any, port: None };
const LOOPBACK: [IpAddr; 2] = [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];

impl NetworkPolicy {
    pub(crate) fn new(profile: Profile, listed: Vec<Pattern>, denied: Vec<(Pattern, Entry)>) -> Self {
        let open = profile == Profile::Host || (profile == Profile::Workspace && listed.is_empty());
        Self { profile, allowed: if open { vec![EVERYWHERE] } else { listed }, denied }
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

    /// The hosts that the network is restricted to. None if it is not.
    pub fn listed_hosts(&self) -> Vec<String> {
        let is_restricted = !self.allowed.contains(&EVERYWHERE);
        self.allowed.iter().filter(|_| is_restricted).map(Pattern::to_string).collect()
    }

    pub fn denied_hosts(&self) -> Vec<String> {
        self.denied.iter().map(|(pattern, _)| pattern.to_string()).collect()
    }

    /// Asked before any lookup. A name that passes may still fail [`Self::check_address`].
    pub fn check_host(&self, host: &str, port: u16) -> Result<(), Denial> {
        self.judge(host, None, port)
    }

    /// Whether `host` may be looked up: it may if any port of it is allowed.
    pub fn check_lookup(&self, host: &str) -> Result<(), Denial> {
        let mut ports = self.allowed.iter().filter_map(|pattern| pattern.port).chain([80]);
        if ports.any(|port| self.check_host(host, port).is_ok()) { Ok(()) } else { self.check_host(host, 443) }
    }

    /// Asked for each address that `host` resolves to, before connecting to that very address.
    pub fn check_address(&self, host: &str, address: IpAddr, port: u16) -> Result<(), Denial> {
        self.judge(host, Some(destination(address)), port)
    }

    pub fn check_listen(&self, address: IpAddr) -> Result<(), Denial> {
        let (why, remedy) = if self.profile != Profile::Host && !address.to_canonical().is_loopback() {
            ("a run listens on loopback only, such as 127.0.0.1".into(), by_host_profile())
        } else if self.allowed.is_empty() {
            (self.has_no_network(), by_granting("net", &address.to_string()))
        } else {
            return Ok(());
        };
        Err(Denial { refused: Refused::Listen { address: address.to_string() }, why, remedy })
    }

    fn has_no_network(&self) -> String {
        format!("the {} profile has no network", self.profile)
    }

    fn judge(&self, spelled: &str, resolved: Option<IpAddr>, port: u16) -> Result<(), Denial> {
        let refuse = |why: String, remedy: String| {
            Err(Denial { refused: Refused::Host { host: spelled.to_owned(), port }, why, remedy })
        };
        let host = match Host::parse(spelled) {
            Some(host) => host,
            // The lookup will fail, and say so in Node's words.
            None if self.reach() == Reach::Open => Host::Name(String::new()),
            None => return refuse("that is no host name or address".into(), "Correct its spelling".into()),
        };
        let identities = Vec::from_iter([host.clone()].into_iter().chain(resolved.map(Host::Address)));
        for alias in identities.iter().flat_map(aliases) {
            if let Some((_, entry)) = self.denied.iter().find(|(pattern, _)| pattern.covers(&alias, port)) {
                return refuse(format!("deny.net covers {alias}"), by_removing("net", entry));
            }
            if self.profile != Profile::Host && is_link_local(&alias) {
                return refuse(format!("{alias} is a link-local address"), by_host_profile());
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
        let why = if self.allowed.is_empty() { self.has_no_network() } else { "allow.net does not list it".into() };
        refuse(why, by_granting("net", &with_port(&host.to_string(), port)))
    }
}

/// All that a refusal may know a host as.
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
