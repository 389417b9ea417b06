//! What the proxy and the gateway share, as servers that pass a run's requests on.

use std::io;
use std::time::Duration;

use hyper::body::{Body as _, Incoming};
use hyper::header::{self, HeaderMap};
use hyper::server::conn::http1;
use hyper::{Request, StatusCode};
use hyper_util::rt::TokioTimer;
use reqwest::{Body, Url};
use run_code_policy::{Denial, Note};
use run_code_protocol::fetch::FetchEvent;
use tokio::io::{AsyncRead, AsyncWrite};

use super::egress::Unreachable;
use super::failure::Peer;
use crate::Receipt;

const MAX_HEAD_BYTES: usize = 64 * 1024;
/// Also ends a kept-alive connection that has gone idle.
const HEAD_TIMEOUT: Duration = Duration::from_secs(30);
/// These are about one connection, and are not passed on to the next.
const HOP_HEADERS: [&str; 8] = [
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "transfer-encoding",
    "upgrade",
];

pub type Response = hyper::Response<Body>;

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin + 'static {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin + 'static> Stream for T {}

pub enum Failure {
    Denied(Box<Denial>),
    Malformed,
    Unreachable(String),
}

impl From<FetchEvent> for Failure {
    fn from(event: FetchEvent) -> Self {
        match event {
            FetchEvent::Denied(denial) => Self::Denied(denial),
            FetchEvent::Failed(failure) => {
                let cause = failure.errno.map(|errno| io::Error::from_raw_os_error(errno).to_string());
                Self::Unreachable(cause.unwrap_or_default() + &failure.message)
            }
            FetchEvent::Head { .. } | FetchEvent::Complete => Self::Malformed,
        }
    }
}

impl From<Unreachable> for Failure {
    fn from(failure: Unreachable) -> Self {
        match failure {
            Unreachable::Denied(denial) => Self::Denied(denial),
            Unreachable::Unknown(_) => Self::Unreachable(failure.to_string()),
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Unreachable(error.to_string())
    }
}

impl Failure {
    pub fn into_response(self, receipt: &Receipt) -> Response {
        match self {
            Self::Denied(denial) => {
                // Most programs show only the status.
                receipt.note(Note::of_denial("a command was refused", (*denial).clone()));
                refusal(StatusCode::FORBIDDEN, &receipt.words(&denial))
            }
            Self::Malformed => refusal(StatusCode::BAD_REQUEST, "this is a proxy: send CONNECT or a whole URL"),
            Self::Unreachable(why) => {
                refusal(StatusCode::BAD_GATEWAY, &format!("the server could not be reached: {why}"))
            }
        }
    }
}

/// Makes a reply of our own.
pub fn refusal(status: StatusCode, words: &str) -> Response {
    let mut response = Response::new(format!("pi-run-code: {words}\n").into());
    *response.status_mut() = status;
    response
}

pub fn server() -> http1::Builder {
    let mut server = http1::Builder::new();
    server.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).max_buf_size(MAX_HEAD_BYTES);
    server.half_close(true).auto_date_header(false);
    server
}

/// By way of a URL, which gives each spelling of an address its usual form.
pub fn parse(url: &str) -> Result<(Url, Peer), Failure> {
    let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or(Failure::Malformed)?;
    let (host, port) = url.host_str().zip(url.port_or_known_default()).ok_or(Failure::Malformed)?;
    let server = Peer { host: host.to_owned(), port, is_proxy: false };
    Ok((url, server))
}

/// Makes the request that goes on to `url`.
pub fn onward(request: Request<Incoming>, url: Url) -> reqwest::Request {
    let (head, body) = request.into_parts();
    let mut request = reqwest::Request::new(head.method, url);
    *request.headers_mut() = head.headers;
    remove_hop_headers(request.headers_mut());
    // It follows from the URL that was checked.
    request.headers_mut().remove(header::HOST);
    // We tell the client to go on as soon as its body is read.
    request.headers_mut().remove(header::EXPECT);
    *request.body_mut() = (!body.is_end_stream()).then(|| Body::wrap(body));
    request
}

pub fn remove_hop_headers(headers: &mut HeaderMap) {
    let listed = headers.get_all(header::CONNECTION).iter().filter_map(|value| value.to_str().ok());
    let listed = Vec::from_iter(listed.flat_map(|names| names.split(',')).map(|name| name.trim().to_owned()));
    for name in listed.iter().map(String::as_str).chain(HOP_HEADERS) {
        headers.remove(name);
    }
}
