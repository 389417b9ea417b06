//! Words a failed exchange as Node does.

use std::error::Error;
use std::{io, iter};

use run_code_certificates::Rejection;
use run_code_protocol::fetch::{FetchEvent, FetchFailure};

use super::egress::Unreachable;
use super::route::CONNECT_TIMEOUT;

/// The other end of a connection.
#[derive(Clone)]
pub struct Peer {
    pub host: String,
    pub port: u16,
    pub is_proxy: bool,
}

pub fn coded(code: &str, message: impl Into<String>) -> FetchFailure {
    FetchFailure { code: Some(code.to_owned()), message: message.into(), ..FetchFailure::default() }
}

pub fn abandoned(error: io::Error) -> FetchFailure {
    coded("UND_ERR_ABORTED", format!("the request was abandoned: {error}"))
}

pub fn last_event(error: &reqwest::Error, peer: &Peer) -> FetchEvent {
    match find(error) {
        // The policy has refused each address of the server.
        Some(Unreachable::Denied(denial)) => FetchEvent::Denied(denial.clone()),
        _ => FetchEvent::Failed(describe(error, peer)),
    }
}

fn describe(error: &reqwest::Error, peer: &Peer) -> FetchFailure {
    let mut failure = classify(error, peer);
    if peer.is_proxy && error.is_connect() {
        let Peer { host, port, .. } = peer;
        failure.message += &format!(" (through the proxy {host}:{port}; NO_PROXY lists the hosts to reach directly)");
    }
    failure
}

/// For an exchange with a server in the jail.
pub fn describe_inside(error: &(dyn Error + 'static)) -> FetchFailure {
    find(error).map_or_else(|| coded("UND_ERR_SOCKET", error.to_string()), describe_tls)
}

/// For a server in a container or a Sprite.
pub fn describe_connecting(error: &io::Error, Peer { host, port, .. }: &Peer) -> FetchFailure {
    FetchFailure {
        message: error.to_string(),
        code: None,
        errno: error.raw_os_error(),
        syscall: Some("connect".to_owned()),
        peer: Some((host.trim_matches(['[', ']']).to_owned(), *port)),
    }
}

fn classify(error: &reqwest::Error, peer: &Peer) -> FetchFailure {
    let Peer { host, port, .. } = peer;
    let naming_peer = |syscall: &str, failure| FetchFailure {
        syscall: Some(syscall.to_owned()),
        peer: Some((host.trim_matches(['[', ']']).to_owned(), *port)),
        ..failure
    };
    let system = causes(error).filter_map(|cause| cause.downcast_ref::<io::Error>()).last();
    let http = find::<hyper::Error>(error);
    let deepest = causes(error).last().map(ToString::to_string).unwrap_or_default();

    if error.is_dns() {
        let code = if let Some(Unreachable::Unknown(code)) = find(error) { code } else { "ENOTFOUND" };
        naming_peer("getaddrinfo", coded(code, format!("getaddrinfo {code} {host}")))
    } else if let Some(error) = find::<rustls::Error>(error) {
        describe_tls(error)
    } else if error.is_connect() && error.is_timeout() {
        let details = format!("attempted address: {host}:{port}, timeout: {}ms", CONNECT_TIMEOUT.as_millis());
        coded("UND_ERR_CONNECT_TIMEOUT", format!("Connect Timeout Error ({details})"))
    } else if let Some(errno) = system.and_then(io::Error::raw_os_error) {
        let failure = FetchFailure { errno: Some(errno), ..FetchFailure::default() };
        match errno {
            libc::EPIPE => FetchFailure { syscall: Some("write".into()), ..failure },
            _ if error.is_connect() && errno != libc::ECONNRESET => naming_peer("connect", failure),
            _ => FetchFailure { syscall: Some("read".into()), ..failure },
        }
    } else if http.is_some_and(|error| error.is_incomplete_message() || error.is_canceled())
        || system.is_some_and(|error| error.kind() == io::ErrorKind::UnexpectedEof)
    {
        coded("UND_ERR_SOCKET", "other side closed")
    } else if http.is_some_and(hyper::Error::is_parse) {
        FetchFailure { message: format!("Response does not match the HTTP/1.1 protocol ({deepest})"), ..<_>::default() }
    } else {
        coded("UND_ERR_SOCKET", deepest)
    }
}

fn describe_tls(error: &rustls::Error) -> FetchFailure {
    const REMEDY: &str = "to trust its issuer, start pi-run-code with NODE_EXTRA_CA_CERTS naming that certificate";
    if let Some(Rejection { code, message }) = Rejection::behind(error) {
        let lacks_issuer = code.contains("SELF_SIGNED") || code.starts_with("UNABLE_TO_");
        return coded(code, if lacks_issuer { format!("{message}; {REMEDY}") } else { message.clone() });
    }
    match error {
        rustls::Error::InvalidCertificate(_) => coded("CERT_REJECTED", error.to_string()),
        rustls::Error::InvalidMessage(_) => {
            coded("ERR_SSL_WRONG_VERSION_NUMBER", format!("{error}; the server may speak plain HTTP"))
        }
        _ => coded("EPROTO", error.to_string()),
    }
}

fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>() {
        // Its `source` would skip the error that it wraps.
        Some(error) => error.get_ref().map(|inner| inner as &(dyn Error + 'static)),
        None => error.source(),
    })
}

fn find<'a, Cause: Error + 'static>(error: &'a (dyn Error + 'static)) -> Option<&'a Cause> {
    causes(error).find_map(|cause| cause.downcast_ref())
}
