//! Carries a run's connection that may be for a host with a secret. If its TLS greeting shows that it is, the TLS ends
//! here and each request goes through the gateway. Any other connection passes unopened.

use std::convert::Infallible;
use std::future::pending;
use std::io::{self, Cursor};
use std::pin::pin;
use std::sync::{Arc, Mutex};

use futures_util::future::maybe_done;
use hyper::body::Incoming;
use hyper::header::{self, HeaderValue};
use hyper::service::service_fn;
use hyper::upgrade::OnUpgrade;
use hyper::{Request, StatusCode};
use hyper_util::rt::TokioIo;
use run_code_policy::credentials::Client;
use run_code_policy::{Note, quote};
use rustls::server::Acceptor;
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional_with_sizes};
use tokio_rustls::TlsAcceptor;

use super::egress::Caller;
use super::failure::Peer;
use super::gateway::Gateway;
use super::http::{self, Failure, Response, Stream, refusal};
use super::lock;
use super::worker_socket::CHUNK_BYTES;
use crate::credentials::Scrubber;

const TLS_HANDSHAKE: u8 = 22;

/// Where a connection is going, and whose it is.
pub struct Target {
    /// A name or an address.
    pub host: String,
    pub port: u16,
    /// Whether the client has named the host. If not, only its greeting can.
    pub is_named: bool,
    pub client: Client,
    pub caller: Caller,
}

struct Greeting {
    name: Option<String>,
    speaks_http_1: bool,
}

/// Both ends of a connection that has switched protocols.
type Switched = Mutex<Option<(OnUpgrade, OnUpgrade, Option<Arc<Scrubber>>)>>;

/// Reads a TLS greeting, if that is what comes. All that it reads is kept in `read`.
async fn read_greeting(client: &mut impl Stream, read: &mut Vec<u8>) -> Option<Greeting> {
    let mut acceptor = Acceptor::default();
    loop {
        let from = read.len();
        read.reserve(4096);
        client.read_buf(read).await.ok().filter(|count| *count > 0 && read[0] == TLS_HANDSHAKE)?;
        let mut new = &read[from..];
        while !new.is_empty() {
            acceptor.read_tls(&mut new).ok().filter(|count| *count > 0)?;
        }
        if let Some(accepted) = acceptor.accept().ok()? {
            let hello = accepted.client_hello();
            let speaks_http_1 =
                hello.alpn().is_none_or(|mut protocols| protocols.any(|protocol| protocol == b"http/1.1"));
            return Some(Greeting { name: hello.server_name().map(str::to_owned), speaks_http_1 });
        }
    }
}

/// Gives a stream that starts again with what has been read from it.
fn rewound(read: Vec<u8>, stream: impl Stream) -> impl Stream {
    let (reading, writing) = tokio::io::split(stream);
    tokio::io::join(Cursor::new(read).chain(reading), writing)
}

impl Gateway {
    fn note(&self, Target { host, port, .. }: &Target, what: &str) {
        self.credentials
            .receipt
            .warn(Note::login(format!("No credential was sent to {}:{port}: {what}.", quote::plain(host))));
    }

    /// `server` is the connection that the client asked for, which is used unless the TLS ends here.
    pub async fn carry(
        &self,
        mut client: impl Stream,
        mut target: Target,
        server: impl Future<Output = io::Result<Box<dyn Stream>>>,
    ) -> io::Result<()> {
        let (mut server, mut from_client, mut from_server) = (Box::pin(maybe_done(server)), Vec::new(), Vec::new());
        // In some protocols, such as SSH, the server speaks first.
        let server_speaks = async {
            server.as_mut().await;
            match server.as_mut().output_mut() {
                Some(Ok(server)) => drop(server.read_buf(&mut from_server).await),
                // The gateway may reach the host at another address.
                _ if target.is_named => pending().await,
                _ => {}
            }
        };
        let greeting = tokio::select! {
            biased;
            greeting = read_greeting(&mut client, &mut from_client) => greeting,
            () = server_speaks => None,
        };
        let mut client = rewound(from_client, client);
        if let Some(Greeting { name, speaks_http_1 }) = greeting {
            let agrees = !target.is_named
                || name.as_ref().is_none_or(|name| name.eq_ignore_ascii_case(target.host.trim_end_matches('.')));
            target.host = name.filter(|_| !target.is_named).unwrap_or(target.host);
            match self.credentials.opens(&target.host, target.port, target.client) {
                true if !agrees => self.note(&target, "the name in the TLS greeting was another host's"),
                true if !speaks_http_1 => self.note(&target, "the program does not speak HTTP/1.1"),
                true => {
                    drop(server);
                    return self.end_tls(client, target).await;
                }
                false => {}
            }
        }
        server.as_mut().await;
        let mut server = rewound(from_server, server.as_mut().take_output().ok_or(io::ErrorKind::NotConnected)??);
        // Git learns that it needs a login on this connection, and would send the placeholder on it too.
        let is_cut = target.client == Client::Git && !self.credentials.opens(&target.host, target.port, target.client);
        tokio::select! {
            biased;
            () = self.credentials.until_opened_for_git(&target.host, target.port), if is_cut => Ok(()),
            copied = copy_bidirectional_with_sizes(&mut client, &mut server, CHUNK_BYTES, CHUNK_BYTES) => copied.map(drop),
        }
    }

    async fn end_tls(&self, client: impl Stream, target: Target) -> io::Result<()> {
        let acceptor = TlsAcceptor::from(self.credentials.authority()?.server_for(&target.host)?);
        let client = acceptor.accept(client).await.inspect_err(|error| {
            // A client that merely goes away, as the loser of two attempts does, has refused nothing.
            if error.kind() == io::ErrorKind::InvalidData {
                self.note(&target, "the program refused the sandbox's certificate. It has to trust those in SSL_CERT_FILE, and pin none");
            }
        })?;
        let switched = Switched::default();
        let service =
            service_fn(|request| async { Ok::<_, Infallible>(self.answer(request, &target, &switched).await) });
        http::server()
            .serve_connection(TokioIo::new(client), service)
            .with_upgrades()
            .await
            .map_err(io::Error::other)?;
        let Some((client, server, scrubber)) = lock(&switched).take() else { return Ok(()) };
        let (client, server) = tokio::try_join!(client, server).map_err(io::Error::other)?;
        relay_frames(TokioIo::new(client), TokioIo::new(server), scrubber.unwrap_or_default()).await
    }

    async fn answer(&self, mut request: Request<Incoming>, target: &Target, switched: &Switched) -> Response {
        let names_it = |authority: &str| {
            http::parse(&format!("https://{authority}/")).is_ok_and(|(url, server)| {
                url.username().is_empty() && server.port == target.port && same_host(&server, target)
            })
        };
        let hosts = request.headers().get_all(header::HOST).iter().map(|value| value.to_str().unwrap_or_default());
        if !hosts.chain(request.uri().authority().map(|authority| authority.as_str())).all(names_it) {
            self.note(target, "the request's Host header named another host");
            return refusal(
                StatusCode::MISDIRECTED_REQUEST,
                "the Host header must name the host that was connected to",
            );
        }
        let is_websocket = request
            .headers()
            .get(header::UPGRADE)
            .is_some_and(|name| name.as_bytes().eq_ignore_ascii_case(b"websocket"));
        let client = is_websocket.then(|| hyper::upgrade::on(&mut request));
        let sending = async {
            let path = request.uri().path_and_query().map(|path| path.as_str()).filter(|path| path.starts_with('/'));
            let (url, server) =
                http::parse(&format!("https://{}:{}{}", target.host, target.port, path.ok_or(Failure::Malformed)?))?;
            let mut request = http::onward(request, url);
            if is_websocket {
                request.headers_mut().extend(
                    [(header::CONNECTION, "upgrade"), (header::UPGRADE, "websocket")]
                        .map(|(name, value)| (name, HeaderValue::from_static(value))),
                );
            }
            Ok::<_, Failure>(self.send(request, &server, target.client, target.caller).await?)
        };
        let mut response = sending.await.unwrap_or_else(|failure| {
            if let Failure::Unreachable(why) = &failure {
                self.note(target, &quote::plain(why));
            }
            failure.into_response(&self.credentials.receipt)
        });
        match client.filter(|_| response.status() == StatusCode::SWITCHING_PROTOCOLS) {
            Some(client) => {
                *lock(switched) = Some((client, hyper::upgrade::on(&mut response), response.extensions_mut().remove()))
            }
            None => http::remove_hop_headers(response.headers_mut()),
        }
        response
    }
}

fn same_host(server: &Peer, target: &Target) -> bool {
    server.host.trim_end_matches('.').eq_ignore_ascii_case(target.host.trim_end_matches('.'))
}

/// A frame's end must not be held back, so each read is scrubbed by itself.
async fn relay_frames(client: impl Stream, server: impl Stream, scrubber: Arc<Scrubber>) -> io::Result<()> {
    let ((mut from_client, mut to_client), (mut from_server, mut to_server)) =
        (tokio::io::split(client), tokio::io::split(server));
    let outward =
        pin!(async { tokio::io::copy(&mut from_client, &mut to_server).await.and(to_server.shutdown().await) });
    let inward = async {
        let mut chunk = Vec::with_capacity(CHUNK_BYTES);
        while from_server.read_buf(&mut chunk).await? > 0 {
            scrubber.scrub(&mut chunk);
            to_client.write_all(&chunk).await?;
            to_client.flush().await?;
            chunk.clear();
        }
        to_client.shutdown().await
    };
    tokio::try_join!(outward, inward).map(drop)
}
