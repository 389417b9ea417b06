//! The HTTP proxy that is all the network a run's commands have, once the network is restricted.

use std::convert::Infallible;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hyper::body::{Body as _, Incoming};
use hyper::header::{self, HeaderMap};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::upgrade::OnUpgrade;
use hyper::{Method, Request, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use reqwest::{Body, Url};
use run_code_policy::{Denial, Note};
use run_code_protocol::fetch::FetchEvent;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;
use tokio::task::JoinSet;

use super::egress::{Caller, Unreachable};
use super::failure::Peer;
use super::route::{CONNECT_TIMEOUT, upstream_proxy};
use super::tls::Trust;
use super::{Network, Shared, lock, spawn, tunnel};

/// Further clients wait in the listener's backlog.
const MAX_CLIENTS: usize = 256;
const MAX_HEAD_BYTES: usize = 64 * 1024;
/// Also ends a kept-alive connection that has gone idle.
const HEAD_TIMEOUT: Duration = Duration::from_secs(30);
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);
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

type Response = hyper::Response<Body>;

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// What becomes of a connection after a CONNECT: the client's end, and the server's.
type Tunnel = Mutex<Option<(OnUpgrade, Box<dyn Stream>)>>;

enum Failure {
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

impl Network {
    /// Serves the proxy once the init has sent its socket, if it does.
    pub(crate) fn start_proxy(&self, listener: oneshot::Receiver<std::net::TcpListener>) {
        let shared = self.shared.clone();
        spawn(&self.tasks, async move {
            let Ok(listener) = listener.await else { return };
            let Err(error) = shared.serve_proxy(listener).await;
            let fact = format!("the proxy for commands has failed, and they have no network: {error}");
            shared.egress.receipt.note(Note::run(fact));
        });
    }
}

impl Shared {
    /// Serves until it is dropped, which ends every client. Fails only if the listener is unusable.
    async fn serve_proxy(self: &Arc<Self>, listener: std::net::TcpListener) -> io::Result<Infallible> {
        listener.set_nonblocking(true)?;
        let listener = TcpListener::from_std(listener)?;
        let mut clients = JoinSet::new();
        loop {
            while clients.try_join_next().is_some() {}
            if clients.len() >= MAX_CLIENTS {
                clients.join_next().await;
            }
            let room = self.descriptors.clone().acquire_many_owned(2).await;
            let Ok((client, _)) = listener.accept().await else {
                tokio::time::sleep(ACCEPT_PAUSE).await;
                continue;
            };
            let network = self.clone();
            clients.spawn(async move {
                // A client that goes away, or speaks no HTTP, concerns nobody else.
                let _ = serve_client(&network, client).await;
                drop(room);
            });
        }
    }
}

async fn serve_client(network: &Arc<Shared>, client: TcpStream) -> io::Result<()> {
    client.set_nodelay(true)?;
    let tunnel = Arc::new(Tunnel::default());
    let service = service_fn(|request| {
        let (network, tunnel) = (network.clone(), tunnel.clone());
        async move { Ok::<_, Infallible>(answer(&network, request, &tunnel).await) }
    });
    let mut server = http1::Builder::new();
    server.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).max_buf_size(MAX_HEAD_BYTES);
    server.half_close(true).auto_date_header(false);
    server.serve_connection(TokioIo::new(client), service).with_upgrades().await.map_err(io::Error::other)?;

    let Some((client, mut server)) = lock(&tunnel).take() else { return Ok(()) };
    let mut client = TokioIo::new(client.await.map_err(io::Error::other)?);
    tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
}

async fn answer(network: &Shared, request: Request<Incoming>, tunnel: &Tunnel) -> Response {
    let outcome = match *request.method() {
        Method::CONNECT => open_tunnel(network, request, tunnel).await,
        _ => forward(network, request).await,
    };
    outcome.unwrap_or_else(|failure| {
        let (status, words) = match failure {
            Failure::Denied(denial) => {
                // Most programs show only the status.
                let receipt = &network.egress.receipt;
                receipt.note(Note::of_denial("a command was refused", (*denial).clone()));
                (StatusCode::FORBIDDEN, receipt.words(&denial))
            }
            Failure::Malformed => (StatusCode::BAD_REQUEST, "this is a proxy: send CONNECT or a whole URL".into()),
            Failure::Unreachable(why) => (StatusCode::BAD_GATEWAY, format!("the server could not be reached: {why}")),
        };
        let mut response = Response::new(format!("pi-run-code: {words}\n").into());
        *response.status_mut() = status;
        response
    })
}

/// By way of a URL, which gives each spelling of an address its usual form.
fn parse(url: &str) -> Result<(Url, Peer), Failure> {
    let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or(Failure::Malformed)?;
    let (host, port) = url.host_str().zip(url.port_or_known_default()).ok_or(Failure::Malformed)?;
    let server = Peer { host: host.to_owned(), port, is_proxy: false };
    Ok((url, server))
}

async fn open_tunnel(network: &Shared, request: Request<Incoming>, tunnel: &Tunnel) -> Result<Response, Failure> {
    let authority = request.uri().authority().ok_or(Failure::Malformed)?;
    let (_, Peer { host, port, .. }) = parse(&format!("https://{authority}"))?;
    let inside = tokio::time::timeout(CONNECT_TIMEOUT, network.egress.connect_inside(&host, port));
    let inside = inside.await.map_err(io::Error::from)?;
    if inside.is_none() {
        network.egress.ask_about(&host, port, Caller::Command).await;
    }
    let connecting = async {
        Ok::<Box<dyn Stream>, Failure>(match upstream_proxy("https", &host, port) {
            Some(proxy) => {
                network.egress.admit_through_proxy(&host, port).await.map_err(Failure::Denied)?;
                Box::new(TokioIo::new(tunnel::connect_through(&proxy, &format!("{host}:{port}")).await?))
            }
            None => Box::new(match inside {
                Some(stream) => stream?,
                None => tunnel::connect_to_any(network.egress.resolve(&host, port).await?).await?,
            }),
        })
    };
    let server = tokio::time::timeout(CONNECT_TIMEOUT, connecting).await.map_err(io::Error::from)??;
    *lock(tunnel) = Some((hyper::upgrade::on(request), server));
    Ok(Response::default())
}

async fn forward(network: &Shared, request: Request<Incoming>) -> Result<Response, Failure> {
    let (head, body) = request.into_parts();
    let (url, server) = parse(&head.uri.to_string())?;
    let route = network.routes.choose(&network.egress, &url, &server, Trust::Roots, Caller::Command).await?;

    let mut request = reqwest::Request::new(head.method, url);
    *request.headers_mut() = head.headers;
    remove_hop_headers(request.headers_mut());
    // It follows from the URL that was checked.
    request.headers_mut().remove(header::HOST);
    *request.body_mut() = (!body.is_end_stream()).then(|| Body::wrap(body));

    let mut response = Response::from(route.send(request).await?);
    remove_hop_headers(response.headers_mut());
    Ok(response)
}

fn remove_hop_headers(headers: &mut HeaderMap) {
    let listed = headers.get_all(header::CONNECTION).iter().filter_map(|value| value.to_str().ok());
    let listed = Vec::from_iter(listed.flat_map(|names| names.split(',')).map(|name| name.trim().to_owned()));
    for name in listed.iter().map(String::as_str).chain(HOP_HEADERS) {
        headers.remove(name);
    }
}
