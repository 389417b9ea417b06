//! The entries of `allow.login`: what the user lets a run do in their name.

use std::fmt;

use super::one_host;
use crate::Pattern;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LoginRight {
    /// The login that git, `gh` or an installer has for this host.
    Https(Pattern),
    /// The agent's keys, at a host whose key the user's `known_hosts` lists.
    Ssh(Pattern),
    /// The agent's keys, at the server whose key has this fingerprint.
    SshServer(String),
    /// Signing commits and tags.
    Commits,
}

fn site(host: &str, port: u16, usual_port: u16) -> Option<Pattern> {
    Some(Pattern { port: (port != usual_port).then_some(port), ..one_host(host).ok()? })
}

impl LoginRight {
    pub fn https(host: &str, port: u16) -> Option<Self> {
        site(host, port, 443).map(Self::Https)
    }

    pub fn ssh(host: &str, port: u16) -> Option<Self> {
        site(host, port, 22).map(Self::Ssh)
    }

    pub fn parse(entry: &str) -> Result<Self, String> {
        let is_digest =
            |text: &str| text.len() == 43 && text.chars().all(|c| c.is_ascii_alphanumeric() || "+/".contains(c));
        let parsed = match entry.strip_prefix("ssh://") {
            Some(key) if key.strip_prefix("SHA256:").is_some_and(is_digest) => Ok(Self::SshServer(key.to_owned())),
            Some(host) => one_host(host).map(Self::Ssh),
            None if entry == "commits" => Ok(Self::Commits),
            None => one_host(entry).map(Self::Https),
        };
        parsed.map_err(|_| "write one host as github.com or ssh://github.com, or write commits".into())
    }

    /// Says whether this allows all that `other` does. A host with no port stands for each of its ports.
    pub fn includes(&self, other: &Self) -> bool {
        let within = |own: &Pattern, other: &Pattern, usual| {
            own.includes(&Pattern { port: other.port.or(Some(usual)), ..other.clone() })
        };
        match (self, other) {
            (Self::Https(own), Self::Https(other)) => within(own, other, 443),
            (Self::Ssh(own), Self::Ssh(other)) => within(own, other, 22),
            _ => self == other,
        }
    }

    /// Says what a run would do with it, to follow "Let this run".
    pub fn words(&self) -> String {
        match self {
            Self::Https(host) => format!("use your login for {host}"),
            Self::Ssh(host) => format!("use your SSH keys for {host}"),
            Self::SshServer(key) => format!("use your SSH keys for an unknown server, whose key is {key}"),
            Self::Commits => "sign commits and tags as you".into(),
        }
    }
}

impl fmt::Display for LoginRight {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Https(host) => host.fmt(out),
            Self::Ssh(host) => write!(out, "ssh://{host}"),
            Self::SshServer(key) => write!(out, "ssh://{key}"),
            Self::Commits => out.write_str("commits"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::LoginRight;

    #[test]
    fn an_entry_allows_one_kind_of_use_at_one_host() {
        let includes = |own, other| LoginRight::parse(own).unwrap().includes(&LoginRight::parse(other).unwrap());
        assert!(includes("Example.com", "example.com:8443") && includes("example.com:443", "example.com"));
        assert!(includes("ssh://example.com:22", "ssh://example.com"));
        for other in ["ssh://example.com", "a.example.com", "commits"] {
            assert!(!includes("example.com", other), "{other}");
        }
        assert!(!includes("example.com:8443", "example.com"));
        for entry in ["*", "*.example.com", "10.0.0.0/8", "https://example.com", "ssh://SHA256:short", ""] {
            assert!(LoginRight::parse(entry).is_err(), "{entry}");
        }
    }
}
