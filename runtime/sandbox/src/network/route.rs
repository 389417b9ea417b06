//! Chooses between a server in the jail, a direct connection and the proxy that the environment names.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use hyper::Uri;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Client, ClientBuilder, Request, Response, Url, redirect};
use run_code_protocol::fetch::{FetchEvent, FetchFailure};
use tokio::net::TcpStream;

use super::egress::{Caller, Egress};
use super::failure::{self, Peer, coded};
use super::names::{is_localhost, literal};
use super::request::MAX_HEADERS;
use super::tls::{self, Trust};
use super::{inside, lock};

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Less than the five seconds after which many servers close an idle connection.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);
const MAX_IDLE_PER_HOST: usize = 32;
/// Past this many, the clients are made anew, which closes their idle connections.
const MAX_CLIENTS: usize = 16;

/// One run's HTTP clients. No connection outlives the run, or serves another.
#[derive(Default)]
pub struct Routes {
    /// By the server's port, which reqwest does not tell a resolver. With none, the client that uses the proxy.
    clients: Mutex<HashMap<(Option<u16>, Trust), Client>>,
    /// Gives further trusted certificates, in PEM.
    more_roots: Option<Box<dyn Fn() -> Arc<str> + Send + Sync>>,
}

pub enum Route {
    /// With the server, or its proxy.
    Outside(Client, Peer),
    Inside(TcpStream, Trust),
}

impl Route {
    pub async fn send(self, request: Request) -> Result<Response, FetchEvent> {
        match self {
            Self::Outside(client, peer) => {
                client.execute(request).await.map_err(|error| failure::last_event(&error, &peer))
            }
            Self::Inside(stream, trust) => {
                let response = inside::exchange(stream, request, trust).await;
                response.map_err(|error| FetchEvent::Failed(failure::describe_inside(&*error)))
            }
        }
    }
}

impl Routes {
    pub fn trusting(more_roots: impl Fn() -> Arc<str> + Send + Sync + 'static) -> Self {
        Self { more_roots: Some(Box::new(more_roots)), ..Self::default() }
    }

    /// The policy has passed the server by then, or will be asked before the client connects.
    pub async fn choose(
        &self,
        egress: &Arc<Egress>,
        url: &Url,
        server: &Peer,
        trust: Trust,
        caller: Caller,
    ) -> Result<Route, FetchEvent> {
        if let Some(stream) = egress.connect_inside(&server.host, server.port).await {
            let stream = stream.map_err(|error| FetchEvent::Failed(failure::describe_connecting(&error, server)))?;
            return Ok(Route::Inside(stream, trust));
        }
        self.choose_outside(egress, url, server, trust, caller).await
    }

    /// Does as [`Self::choose`] does, but never takes a server in the jail.
    pub async fn choose_outside(
        &self,
        egress: &Arc<Egress>,
        url: &Url,
        server @ Peer { host, port, .. }: &Peer,
        trust: Trust,
        caller: Caller,
    ) -> Result<Route, FetchEvent> {
        egress.ask_about(host, *port, caller).await;
        let proxy = upstream_proxy(url.scheme(), host, *port);
        let passed = match proxy {
            Some(_) => egress.admit_through_proxy(host, *port).await,
            None => egress.admit(host, *port),
        };
        passed.map_err(FetchEvent::Denied)?;
        if url.scheme() == "https" {
            tls::start_loading_roots();
        }
        let client = self.client(egress, proxy.is_none().then_some(*port), trust).map_err(FetchEvent::Failed)?;
        Ok(Route::Outside(client, proxy.as_ref().map_or_else(|| server.clone(), peer_of)))
    }

    fn client(&self, egress: &Arc<Egress>, port: Option<u16>, trust: Trust) -> Result<Client, FetchFailure> {
        let mut clients = lock(&self.clients);
        if let Some(client) = clients.get(&(port, trust)) {
            return Ok(client.clone());
        }
        let client = build(
            trust,
            &self.more_roots.as_ref().map(|roots| roots()).unwrap_or_default(),
            match port {
                Some(port) => {
                    Client::builder().no_proxy().dns_resolver(CheckedResolver { egress: egress.clone(), port })
                }
                None => Client::builder(),
            },
        )?;
        if clients.len() == MAX_CLIENTS {
            clients.clear();
        }
        clients.insert((port, trust), client.clone());
        Ok(client)
    }
}

/// Not asked about a host that is already an address.
struct CheckedResolver {
    egress: Arc<Egress>,
    port: u16,
}

impl Resolve for CheckedResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let (egress, port) = (self.egress.clone(), self.port);
        Box::pin(async move { Ok(Box::new(egress.resolve(name.as_str(), port).await?.into_iter()) as Addrs) })
    }
}

pub fn upstream_proxy(scheme: &str, host: &str, port: u16) -> Option<Intercept> {
    static PROXIES: LazyLock<Matcher> = LazyLock::new(Matcher::from_env);
    if is_this_machine(host) {
        return None;
    }
    PROXIES.intercept(&format!("{scheme}://{host}:{port}/").parse::<Uri>().ok()?)
}

/// Gives the user's proxy for HTTPS, whatever hosts are exempt from it.
pub fn user_proxy() -> Option<Intercept> {
    upstream_proxy("https", "invalid", 443)
}

pub fn peer_of(proxy: &Intercept) -> Peer {
    let usual_port = if proxy.uri().scheme_str() == Some("https") { 443 } else { 80 };
    let port = proxy.uri().port_u16().unwrap_or(usual_port);
    Peer { host: proxy.uri().host().unwrap_or_default().to_owned(), port, is_proxy: true }
}

fn is_this_machine(host: &str) -> bool {
    match literal(host) {
        Some(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
        None => is_localhost(host),
    }
}

fn build(trust: Trust, more_roots: &str, builder: ClientBuilder) -> Result<Client, FetchFailure> {
    let failed = |error: &dyn std::error::Error| coded("UND_ERR", format!("the HTTP client could not start: {error}"));
    // By default, an upload fails once the server has paused its reading for half a minute.
    #[cfg(target_os = "linux")]
    let builder = builder.tcp_user_timeout(None);
    builder
        .tls_backend_preconfigured(tls::client_config(trust, more_roots).map_err(|error| failed(&error))?)
        .redirect(redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .pool_idle_timeout(IDLE_TIMEOUT)
        .pool_max_idle_per_host(MAX_IDLE_PER_HOST)
        .http1_max_headers(MAX_HEADERS)
        .build()
        .map_err(|error| failed(&error))
}

#[cfg(test)]
mod tests {
    use super::is_this_machine;

    #[test]
    fn loopback_is_known_in_each_spelling() {
        for host in ["localhost", "localhost.", "app.localhost", "127.8.0.1", "[::1]", "[::ffff:7f00:1]", "0.0.0.0"] {
            assert!(is_this_machine(host), "{host}");
        }
        for host in ["localhost.test", "notlocalhost", "192.0.2.1", "[2001:db8::1]"] {
            assert!(!is_this_machine(host), "{host}");
        }
    }
}
