//! The HTTP proxy that is all the network a run's commands have, once the network is restricted. Where the run has
//! credentials, its helpers in the jail put their questions here too.

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::future::ready;
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::header::{self, HeaderValue};
use hyper::service::service_fn;
use hyper::upgrade::OnUpgrade;
use hyper::{Method, Request, StatusCode};
use hyper_util::rt::TokioIo;
use run_code_policy::credentials::Client;
use tokio::net::TcpStream;

use super::egress::Caller;
use super::failure::Peer;
use super::http::{self, Failure, Response, Stream, refusal};
use super::intercept::Target;
use super::route::{CONNECT_TIMEOUT, upstream_proxy};
use super::tls::Trust;
use super::{Shared, lock, tunnel};

/// The longest is a commit that is to be signed.
const MAX_QUESTION_BYTES: usize = 1024 * 1024;

/// What becomes of a connection after a CONNECT: the client's end, the server's, and where that is.
type Tunnel = Mutex<Option<(OnUpgrade, Box<dyn Stream>, Target)>>;

#[derive(Clone)]
pub struct ProxyAddress {
    pub address: SocketAddr,
    /// Where others on this machine can connect too, it keeps them from using the run's credentials.
    pub password: Option<String>,
}

impl ProxyAddress {
    pub fn url(&self) -> String {
        let login = self.password.as_ref().map(|password| format!("run:{password}@")).unwrap_or_default();
        format!("http://{login}{}", self.address)
    }

    /// Gives the value of `Proxy-Authorization`.
    pub fn authorization(&self) -> String {
        format!("Basic {}", BASE64_STANDARD.encode(format!("run:{}", self.password.as_deref().unwrap_or_default())))
    }

    fn admits(&self, request: &Request<Incoming>) -> bool {
        // Hashes are compared in constant time.
        let is_right =
            |given: &HeaderValue| blake3::hash(given.as_bytes()) == blake3::hash(self.authorization().as_bytes());
        self.password.is_none() || request.headers().get(header::PROXY_AUTHORIZATION).is_some_and(is_right)
    }
}

pub async fn serve_client(network: Arc<Shared>, proxy: ProxyAddress, client: TcpStream) -> io::Result<()> {
    client.set_nodelay(true)?;
    let tunnel = Tunnel::default();
    let service = service_fn(|request| async { Ok::<_, Infallible>(answer(&network, &proxy, request, &tunnel).await) });
    http::server().serve_connection(TokioIo::new(client), service).with_upgrades().await.map_err(io::Error::other)?;

    let Some((client, mut server, target)) = lock(&tunnel).take() else { return Ok(()) };
    let mut client = TokioIo::new(client.await.map_err(io::Error::other)?);
    match network.gateway.as_ref().filter(|gateway| {
        gateway.credentials.may_open_any(target.client)
            || gateway.credentials.opens(&target.host, target.port, target.client)
    }) {
        Some(gateway) => gateway.carry(client, target, ready(Ok(server))).await,
        None => tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop),
    }
}

async fn answer(network: &Shared, proxy: &ProxyAddress, request: Request<Incoming>, tunnel: &Tunnel) -> Response {
    if !proxy.admits(&request) {
        let mut response = refusal(StatusCode::PROXY_AUTHENTICATION_REQUIRED, "use the login in HTTPS_PROXY");
        response
            .headers_mut()
            .insert(header::PROXY_AUTHENTICATE, HeaderValue::from_static("Basic realm=\"pi-run-code\""));
        return response;
    }
    let outcome = match *request.method() {
        Method::CONNECT => open_tunnel(network, request, tunnel).await,
        Method::POST if request.uri().authority().is_none() => answer_helper(network, request).await,
        _ => forward(network, request).await,
    };
    outcome.unwrap_or_else(|failure| failure.into_response(&network.egress.receipt))
}

async fn open_tunnel(network: &Shared, request: Request<Incoming>, tunnel: &Tunnel) -> Result<Response, Failure> {
    let authority = request.uri().authority().ok_or(Failure::Malformed)?;
    let (_, Peer { host, port, .. }) = http::parse(&format!("https://{authority}"))?;
    let inside = tokio::time::timeout(CONNECT_TIMEOUT, network.egress.connect_inside(&host, port));
    let server: Box<dyn Stream> = match inside.await.map_err(io::Error::from)? {
        Some(stream) => Box::new(stream?),
        None => connect_outside(network, &host, port).await?,
    };
    let client = Client::of_user_agent(request.headers().get(header::USER_AGENT).and_then(|agent| agent.to_str().ok()));
    let target = Target { host, port, is_named: true, client, caller: Caller::Command };
    *lock(tunnel) = Some((hyper::upgrade::on(request), server, target));
    Ok(Response::default())
}

/// Connects for a command, if the policy or the user allows it.
pub async fn connect_outside(
    Shared { egress, .. }: &Shared,
    host: &str,
    port: u16,
) -> Result<Box<dyn Stream>, Failure> {
    egress.ask_about(host, port, Caller::Command).await;
    let connecting = async {
        Ok::<Box<dyn Stream>, Failure>(match upstream_proxy("https", host, port) {
            Some(proxy) => {
                egress.admit_through_proxy(host, port).await.map_err(Failure::Denied)?;
                Box::new(TokioIo::new(tunnel::connect_through(&proxy, &format!("{host}:{port}")).await?))
            }
            None => Box::new(tunnel::connect_to_any(egress.resolve(host, port).await?).await?),
        })
    };
    tokio::time::timeout(CONNECT_TIMEOUT, connecting).await.map_err(io::Error::from)?
}

async fn forward(network: &Shared, request: Request<Incoming>) -> Result<Response, Failure> {
    let (url, server) = http::parse(&request.uri().to_string())?;
    let mut response = match network.gateway_for(&url, &server) {
        Some(gateway) => gateway.send(http::onward(request, url), &server, Client::Other, Caller::Command).await?,
        None => {
            let route = network.routes.choose(&network.egress, &url, &server, Trust::Roots, Caller::Command).await?;
            route.send(http::onward(request, url)).await?.into()
        }
    };
    http::remove_hop_headers(response.headers_mut());
    Ok(response)
}

/// Answers `credentials/helper.bash`.
async fn answer_helper(network: &Shared, request: Request<Incoming>) -> Result<Response, Failure> {
    let (credentials, (head, body)) =
        (&network.gateway.as_ref().ok_or(Failure::Malformed)?.credentials, request.into_parts());
    let body = Limited::new(body, MAX_QUESTION_BYTES).collect().await.map_err(|_| Failure::Malformed)?.to_bytes();
    let question = str::from_utf8(&body).map_err(|_| Failure::Malformed)?;
    let answer = match head.uri.path() {
        "/git-credential" => credentials
            .answer_git(question, |host, port| network.egress.allows(host, port))
            .await
            .ok_or_else(String::new),
        "/gpg-signature" => credentials.sign_with_gpg(question).await,
        "/ssh-settings" => credentials.describe_ssh_host(question).await.ok_or_else(String::new),
        _ => return Err(Failure::Malformed),
    };
    Ok(answer.map_or_else(|why| refusal(StatusCode::FORBIDDEN, &why), |text| Response::new(text.into())))
}
