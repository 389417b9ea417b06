//! Chooses between a direct connection and the proxy that the environment names.

use std::net::IpAddr;
use std::sync::OnceLock;
use std::time::Duration;

use hyper::Uri;
use hyper_util::client::proxy::matcher::Matcher;
use reqwest::{Client, ClientBuilder, Url, redirect};
use run_code_protocol::fetch::FetchFailure;

use super::failure::{Peer, coded};
use super::request::MAX_HEADERS;
use super::resolver::Resolver;
use super::tls;

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Less than the five seconds after which many servers close an idle connection.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);

type LazyClient = OnceLock<Result<Client, FetchFailure>>;

#[derive(Default)]
pub struct Routes {
    proxies: OnceLock<Matcher>,
    direct: LazyClient,
    /// Resolves no name but the proxy's.
    proxied: LazyClient,
}

impl Routes {
    /// The client for this URL, and the proxy that it will use.
    pub fn choose(&self, url: &Url) -> Result<(&Client, Option<Peer>), FetchFailure> {
        let proxy = self.proxy_for(url);
        let client = match proxy {
            Some(_) => self.proxied.get_or_init(|| build(Client::builder())),
            None => self.direct.get_or_init(|| build(Client::builder().no_proxy().dns_resolver(Resolver))),
        };
        if url.scheme() == "https" {
            tls::start_loading_roots();
        }
        Ok((client.as_ref().map_err(Clone::clone)?, proxy))
    }

    fn proxy_for(&self, url: &Url) -> Option<Peer> {
        if url.host_str().is_some_and(is_this_machine) {
            return None;
        }
        let proxy = self.proxies.get_or_init(Matcher::from_env).intercept(&url.as_str().parse::<Uri>().ok()?)?;
        let usual_port = if proxy.uri().scheme_str() == Some("https") { 443 } else { 80 };
        let port = proxy.uri().port_u16().unwrap_or(usual_port);
        Some(Peer { host: proxy.uri().host()?.to_owned(), port, is_proxy: true })
    }
}

fn is_this_machine(host: &str) -> bool {
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
        Err(_) => host.trim_end_matches('.').rsplit('.').next() == Some("localhost"),
    }
}

fn build(builder: ClientBuilder) -> Result<Client, FetchFailure> {
    let failed = |error: &dyn std::error::Error| coded("UND_ERR", format!("the HTTP client could not start: {error}"));
    // By default, an upload fails once the server has paused its reading for half a minute.
    #[cfg(target_os = "linux")]
    let builder = builder.tcp_user_timeout(None);
    builder
        .tls_backend_preconfigured(tls::client_config().map_err(|error| failed(&error))?)
        .redirect(redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .pool_idle_timeout(IDLE_TIMEOUT)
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
