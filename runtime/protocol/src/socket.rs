//! Sockets and name lookups. The worker never holds a network socket, since whoever holds one can
//! connect it elsewhere: it gets one end of a Unix pair, and the supervisor relays the bytes.
//!
//! Shutting down the pair's writing side is a half-close, in both directions. The supervisor never
//! closes its end first, so that the end of the stream cannot overtake the news of a reset.

use std::net::{IpAddr, SocketAddr};

use run_code_policy::Denial;
use serde::{Deserialize, Serialize};

/// The supervisor numbers accepted connections from here on, and the worker all else below it.
pub const FIRST_ACCEPTED_ID: u32 = 1 << 30;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Endpoint {
    pub address: IpAddr,
    pub port: u16,
}

impl From<SocketAddr> for Endpoint {
    fn from(address: SocketAddr) -> Self {
        Self { address: address.ip(), port: address.port() }
    }
}

impl From<Endpoint> for SocketAddr {
    fn from(Endpoint { address, port }: Endpoint) -> Self {
        Self::new(address, port)
    }
}

/// All travel on the synchronous lane, which keeps them in order. What takes time ends in an event.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum SocketRequest {
    /// Comes with an end of a pair. `name` counts only if this run's lookup of it gave the address.
    Connect {
        name: Option<String>,
        to: Endpoint,
        from: Option<Endpoint>,
    },
    /// Connects through the proxy that `HTTPS_PROXY` names, and comes with an end of a pair.
    /// Answered with 0, and nothing is done, if this host has no proxy.
    Tunnel {
        host: String,
        port: u16,
    },
    /// Answered with the port.
    Listen {
        at: Endpoint,
        backlog: i32,
        ipv6_only: bool,
        reuse_port: bool,
    },
    /// Takes up an accepted connection. Comes with an end of a pair.
    Attach,
    /// Ends a listener, or a connection that was accepted and not taken up.
    Close,
    Set(SocketOption),
    /// `port` is the one that a connection will go to, if that is known.
    Lookup {
        name: String,
        port: Option<u16>,
    },
    NameOf(Endpoint),
    Query(Query),
    ListNameServers,
    ListRootCertificates,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum SocketOption {
    NoDelay(bool),
    /// A delay of zero leaves the system's.
    KeepAlive {
        enable: bool,
        delay_seconds: u32,
    },
    TypeOfService(u8),
    ResetOnClose,
}

/// One DNS question.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Query {
    pub subject: Subject,
    pub record_type: u16,
    /// In place of the system's.
    pub servers: Option<Vec<Endpoint>>,
    pub timeout_ms: u32,
    pub tries: u32,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Subject {
    Name(String),
    Address(IpAddr),
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum SocketEvent {
    Connected {
        local: Endpoint,
        remote: Endpoint,
    },
    Accepted {
        id: u32,
        local: Endpoint,
        remote: Endpoint,
    },
    /// Nothing more will be read, beyond what is in the pair already.
    ReadFailed(i32),
    WriteFailed(i32),
    /// Addresses; a host and a service; name servers; or certificates in base64.
    Found(Vec<String>),
    /// A name server's whole message.
    Answer(Vec<u8>),
    Failed(SocketFailure),
}

#[derive(Clone, Debug, Serialize, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "camelCase")]
pub enum SocketFailure {
    Errno(i32),
    /// Node's code for a lookup that failed.
    Lookup(String),
    Denied(Box<Denial>),
    /// Why the upstream proxy gave no tunnel.
    Proxy(String),
}

impl From<std::io::Error> for SocketFailure {
    fn from(error: std::io::Error) -> Self {
        Self::Errno(errno_of(&error))
    }
}

pub fn errno_of(error: &std::io::Error) -> i32 {
    error.raw_os_error().unwrap_or(rustix::io::Errno::IO.raw_os_error())
}
