//! Hosts, and the entries of `allow.net` and `deny.net`, each reduced to one spelling.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Host {
    /// Lower-case ASCII, without a final dot.
    Name(String),
    Address(IpAddr),
}

/// The longest name of a network interface.
const MAX_ZONE_BYTES: usize = 15;

impl Host {
    pub fn parse(text: &str) -> Option<Self> {
        let bare = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
        if bare.contains(':') {
            let (address, zone) = bare.split_once('%').unwrap_or((bare, ""));
            // A name server is given the whole text, and would take a zone with dots for a domain.
            let is_interface = zone.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
            let address = address.parse::<Ipv6Addr>().ok().filter(|_| is_interface && zone.len() <= MAX_ZONE_BYTES)?;
            return Some(Self::Address(destination(address.into())));
        }
        match url::Host::parse(text.trim_end_matches('.')).ok()? {
            url::Host::Domain(name) => Some(Self::Name(name.trim_end_matches('.').to_owned())),
            url::Host::Ipv4(address) => Some(Self::Address(destination(address.into()))),
            url::Host::Ipv6(address) => Some(Self::Address(destination(address.into()))),
        }
    }
}

impl fmt::Display for Host {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => name.fmt(formatter),
            Self::Address(address) => address.fmt(formatter),
        }
    }
}

/// Where a connection to `address` arrives.
pub fn destination(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
        other => other,
    }
}

/// The IPv4 address to which a gateway would pass this one on: NAT64, 6to4 and their like.
pub fn carried(address: IpAddr) -> Option<IpAddr> {
    let IpAddr::V6(address) = address else { return None };
    match address.segments() {
        [0, 0, 0, 0, 0, 0, 0, _] => None,
        [0, 0, 0, 0, 0 | 0xffff, 0, high, low]
        | [0x64, 0xff9b, 0 | 1, _, _, _, high, low]
        | [0x2002, high, low, ..] => Some(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into()),
        _ => None,
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Hosts {
    Any,
    Name(String),
    /// The names that end in this, which starts with a dot.
    Beneath(String),
    Range {
        start: IpAddr,
        prefix: u8,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pattern {
    pub hosts: Hosts,
    pub port: Option<u16>,
}

const FORMS: &str = "write a host as example.com, *.example.com, 10.0.0.0/8 or [::1], with :PORT if you like";

impl Pattern {
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.contains("://") {
            return Err(format!("this is a URL; {FORMS}"));
        }
        // The URL standard would take 8080 for the address 0.0.31.144.
        if text.strip_prefix(':').unwrap_or(text).parse::<u16>().is_ok_and(|port| port != 0) {
            let port = text.trim_start_matches(':');
            return Err(format!("this is only a port; write localhost:{port}, or *:{port} for any host"));
        }
        let (hosts, port) = match text.rsplit_once(':') {
            Some((hosts, port)) if !hosts.contains(':') || hosts.ends_with(']') || hosts.contains('/') => {
                let port = port.parse().ok().filter(|&port| port != 0).ok_or("a port is a number from 1 to 65535")?;
                (hosts, Some(port))
            }
            _ => (text, None),
        };
        Ok(Self { hosts: Hosts::parse(hosts).ok_or(FORMS)?, port })
    }

    /// Says whether this covers all that `other` does.
    pub fn includes(&self, other: &Self) -> bool {
        let range = |start, prefix| IpNet::new(start, prefix).ok();
        self.port.is_none_or(|port| other.port == Some(port))
            && match (&self.hosts, &other.hosts) {
                (Hosts::Any, _) => true,
                (Hosts::Beneath(end), Hosts::Name(name) | Hosts::Beneath(name)) => name.ends_with(end),
                (&Hosts::Range { start, prefix }, &Hosts::Range { start: inner, prefix: longer }) => {
                    range(start, prefix).zip(range(inner, longer)).is_some_and(|(own, other)| own.contains(&other))
                }
                (own, other) => own == other,
            }
    }

    /// Gives the host, if the pattern names exactly one.
    pub fn only_host(&self) -> Option<String> {
        match &self.hosts {
            Hosts::Name(name) => Some(name.clone()),
            &Hosts::Range { start, prefix } if prefix == IpNet::from(start).prefix_len() => Some(start.to_string()),
            _ => None,
        }
    }

    /// Says whether this covers a host, however that is spelled.
    pub fn matches(&self, host: &str, port: u16) -> bool {
        Host::parse(host).is_some_and(|host| self.covers(&host, port))
    }

    pub fn covers(&self, host: &Host, port: u16) -> bool {
        self.port.is_none_or(|own| own == port)
            && match (&self.hosts, host) {
                (Hosts::Any, _) => true,
                (Hosts::Name(own), Host::Name(name)) => own == name,
                (Hosts::Beneath(end), Host::Name(name)) => name.ends_with(end),
                (&Hosts::Range { start, prefix }, Host::Address(address)) => {
                    IpNet::new(start, prefix).is_ok_and(|range| range.contains(address))
                }
                _ => false,
            }
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.hosts {
            Hosts::Any => formatter.write_str("*"),
            Hosts::Name(name) => name.fmt(formatter),
            Hosts::Beneath(end) => write!(formatter, "*{end}"),
            Hosts::Range { start: IpAddr::V4(address), prefix: 32 } => address.fmt(formatter),
            Hosts::Range { start: IpAddr::V6(address), prefix: 128 } => write!(formatter, "[{address}]"),
            Hosts::Range { start, prefix } => write!(formatter, "{start}/{prefix}"),
        }?;
        self.port.map_or(Ok(()), |port| write!(formatter, ":{port}"))
    }
}

impl Hosts {
    fn parse(text: &str) -> Option<Self> {
        if text == "*" {
            return Some(Self::Any);
        }
        if text.contains('/') {
            let range = text.replace(['[', ']'], "").parse::<IpNet>().ok()?.trunc();
            let (start, prefix) = (range.addr().to_canonical(), range.prefix_len());
            let mapped = start != range.addr();
            return Some(Self::Range { start, prefix: if mapped { prefix.checked_sub(96)? } else { prefix } });
        }
        let parent = text.strip_prefix("*.");
        let is_label = |label: &str| {
            !label.is_empty() && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        };
        match (Host::parse(parent.unwrap_or(text))?, parent) {
            (Host::Name(name), _) if !name.split('.').all(is_label) => None,
            (Host::Name(name), None) => Some(Self::Name(name)),
            (Host::Name(name), Some(_)) => Some(Self::Beneath(format!(".{name}"))),
            (Host::Address(start), None) => Some(Self::Range { start, prefix: IpNet::from(start).prefix_len() }),
            (Host::Address(_), Some(_)) => None,
        }
    }
}
