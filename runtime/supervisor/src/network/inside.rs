//! The loopback inside the jail. Once the network is restricted, commands have a network of their
//! own, and their servers listen there. Only the init can make a socket in it.

use std::net::{IpAddr, SocketAddr};
use std::os::fd::OwnedFd;

use hyper::header::{self, HeaderValue};
use hyper_util::rt::TokioIo;
use reqwest::{Body, Request, Response};
use run_code_policy::{Policy, Reach};
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpSocket, TcpStream};
use tokio::sync::{Mutex, mpsc, oneshot};
use tokio_rustls::TlsConnector;

use super::tls::{self, Trust};

type Failure = Box<dyn std::error::Error + Send + Sync>;

/// Dropped if the init has no such socket to give.
pub struct SocketOrder {
    pub ipv6: bool,
    pub deliver: oneshot::Sender<OwnedFd>,
}

pub struct Inside {
    may_exist: bool,
    orders: mpsc::UnboundedSender<SocketOrder>,
    waiting: Mutex<mpsc::UnboundedReceiver<SocketOrder>>,
}

impl Inside {
    pub fn new(policy: &Policy) -> Self {
        let (orders, waiting) = mpsc::unbounded_channel();
        Self {
            may_exist: policy.commands && policy.network.reach() == Reach::Filtered,
            orders,
            waiting: waiting.into(),
        }
    }

    pub fn may_exist(&self) -> bool {
        self.may_exist
    }

    pub async fn next_order(&self) -> Option<SocketOrder> {
        self.waiting.lock().await.recv().await
    }

    pub async fn socket_for(&self, address: IpAddr) -> Option<TcpSocket> {
        let (deliver, delivery) = self.may_exist.then(oneshot::channel)?;
        self.orders.send(SocketOrder { ipv6: address.is_ipv6(), deliver }).ok()?;
        Some(TcpSocket::from_std_stream(delivery.await.ok()?.into()))
    }

    pub async fn connect(&self, to: SocketAddr) -> Option<TcpStream> {
        let stream = self.socket_for(to.ip()).await?.connect(to).await.ok()?;
        stream.set_nodelay(true).ok().map(|()| stream)
    }
}

/// One exchange on a connection that is open already, which reqwest cannot be given.
pub async fn exchange(stream: TcpStream, request: Request, trust: Trust) -> Result<Response, Failure> {
    let url = request.url().clone();
    let mut request = hyper::Request::<Body>::try_from(request)?;
    let path = request.uri().path_and_query().map_or("/", |path| path.as_str()).parse()?;
    *request.uri_mut() = path;
    request.headers_mut().insert(header::HOST, HeaderValue::from_str(url.authority())?);
    if url.scheme() == "http" {
        return send(stream, request).await;
    }
    let name = ServerName::try_from(url.host_str().unwrap_or_default().trim_matches(['[', ']']).to_owned())?;
    let connector = TlsConnector::from(std::sync::Arc::new(tls::client_config(trust)?));
    send(connector.connect(name, stream).await?, request).await
}

async fn send(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    request: hyper::Request<Body>,
) -> Result<Response, Failure> {
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    // It ends with the response, or else with the jail.
    tokio::spawn(connection);
    Ok(sender.send_request(request).await?.map(Body::wrap).into())
}
