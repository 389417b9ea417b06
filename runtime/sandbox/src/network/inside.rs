//! The loopback inside the jail. Once the network is restricted, commands have a network of their
//! own, and their servers listen there. Only the init can make a socket in it.

use std::net::{IpAddr, SocketAddr};
use std::sync::Mutex;

use hyper::header::{self, HeaderValue};
use hyper_util::rt::TokioIo;
use reqwest::{Body, Request, Response};
use run_code_policy::{Policy, Reach};
use run_code_protocol::init::ToInit;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpSocket, TcpStream};

use tokio_rustls::TlsConnector;

use super::tls::{self, Trust};
use crate::init::InitHandle;
use crate::lock;

type Failure = Box<dyn std::error::Error + Send + Sync>;

pub struct Inside {
    may_exist: bool,
    init: InitHandle,
    /// Where we ourselves listen in it, in place of a server outside.
    stand_ins: Mutex<Vec<SocketAddr>>,
}

impl Inside {
    pub fn new(policy: &Policy, init: InitHandle) -> Self {
        Self {
            may_exist: policy.commands && policy.network.reach() == Reach::Filtered,
            init,
            stand_ins: Mutex::default(),
        }
    }

    pub fn may_exist(&self) -> bool {
        self.may_exist
    }

    pub async fn socket_for(&self, address: IpAddr) -> Option<TcpSocket> {
        let order = self.may_exist.then_some(ToInit::MakeSocket { ipv6: address.is_ipv6() })?;
        Some(TcpSocket::from_std_stream(self.init.ask(order).await.ok()?.1.pop()?.into()))
    }

    pub fn stand_in_at(&self, address: SocketAddr) {
        lock(&self.stand_ins).push(address);
    }

    pub fn remove_stand_in(&self, address: SocketAddr) {
        lock(&self.stand_ins).retain(|own| *own != address);
    }

    pub fn is_stand_in(&self, address: SocketAddr) -> bool {
        lock(&self.stand_ins).contains(&address)
    }

    pub async fn connect(&self, to: SocketAddr) -> Option<TcpStream> {
        (!self.is_stand_in(to)).then_some(())?;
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
    let connector = TlsConnector::from(std::sync::Arc::new(tls::client_config(trust, "")?));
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
