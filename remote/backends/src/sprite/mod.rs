//! A client for the Fly.io Sprites API.
//!
//! Where the service's documentation and its users' reports disagree, both are accepted.

mod checkpoints;
mod error;
mod events;
mod exec;
mod policies;
mod proxy;
mod request;
mod services;
mod socket;
mod sprites;

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use reqwest::Url;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
pub use run_code_config::ServiceDefinition;
use serde::{Deserialize, Deserializer};

pub use self::checkpoints::Checkpoint;
pub use self::error::{Error, ErrorKind, Result};
pub use self::exec::Session;
pub use self::policies::{MemoryPolicy, NetworkPolicy, NetworkRule, PrivilegesPolicy, ResourcesPolicy};
pub use self::services::{Service, ServiceReport, ServiceState, service_body};
pub use self::sprites::{SpriteInfo, UrlSettings};
use crate::{Backend, Connection, Pty, TerminalSize};

pub const DEFAULT_BASE_URL: &str = "https://api.sprites.dev";

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// A Sprite pauses after about 30 s of idleness, and no connection survives that.
const KEEP_IDLE: Duration = Duration::from_secs(15);

/// How long the client waits.
#[derive(Clone, Copy, Debug)]
pub struct Patience {
    /// It waits this long for an answer, which may have to wake a Sprite. Calls known to be slow get a multiple of it.
    pub answer: Duration,
    /// It waits this long between pings. A socket that is silent for three times as long is dead.
    pub ping: Duration,
    /// It waits this long before the first retry. Each later one waits twice as long.
    pub retry: Duration,
}

impl Default for Patience {
    fn default() -> Self {
        Self { answer: Duration::from_secs(30), ping: Duration::from_secs(15), retry: Duration::from_millis(200) }
    }
}

/// Clones share their connections.
#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    base_url: Url,
    /// This is kept only to strike it from what the service says.
    token: Arc<str>,
    patience: Patience,
}

impl Client {
    /// Makes no request.
    pub fn new(base_url: &str, token: &str) -> Result<Self> {
        let is_plain = |url: &Url| url.username().is_empty() && url.password().is_none() && url.query().is_none();
        let base_url =
            Url::parse(base_url).ok().filter(|url| matches!(url.scheme(), "http" | "https") && is_plain(url));
        let base_url = base_url.ok_or_else(|| {
            Error::other(format!("baseURL in sprites.json must be a plain http(s) URL, such as {DEFAULT_BASE_URL}"))
        })?;
        let token = token.trim();
        let authorization = HeaderValue::from_str(&format!("Bearer {token}")).ok().filter(|_| !token.is_empty());
        let mut authorization = authorization.ok_or_else(|| {
            Error::other("the Sprites token is empty or has a control character in it; set SPRITES_TOKEN again")
        })?;
        authorization.set_sensitive(true);

        let mut http = reqwest::Client::builder()
            .tls_backend_preconfigured(tls_config()?)
            .default_headers(HeaderMap::from_iter([(AUTHORIZATION, authorization)]))
            .user_agent(concat!("pi-run-code/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            // The default would also end a connection whose command is merely slow to read its input.
            .tcp_user_timeout(None)
            .pool_idle_timeout(KEEP_IDLE);
        if matches!(base_url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")) {
            http = http.no_proxy();
        }
        let http = http.build().map_err(|error| Error::other(format!("cannot set up HTTP for Sprites: {error}")))?;
        Ok(Self { http, base_url, token: token.into(), patience: Patience::default() })
    }

    pub fn with_patience(self, patience: Patience) -> Self {
        Self { patience, ..self }
    }

    /// Makes no request, so the Sprite need not exist.
    pub fn sprite(&self, name: &str) -> Sprite {
        Sprite { client: self.clone(), name: name.to_owned() }
    }
}

fn tls_config() -> Result<rustls::ClientConfig> {
    let roots = std::sync::LazyLock::new(|| rustls_native_certs::load_native_certs().certs);
    run_code_certificates::client_config(run_code_certificates::Verifier::of_servers(move || roots.clone()))
        .map_err(|error| Error::other(format!("cannot set up TLS for Sprites: {error}")))
}

#[derive(Clone)]
pub struct Sprite {
    client: Client,
    name: String,
}

impl Sprite {
    pub fn name(&self) -> &str {
        &self.name
    }
}

impl Backend for Sprite {
    fn describe(&self) -> String {
        format!("the Sprite {}", self.name)
    }

    fn start_shell(&self) -> BoxFuture<'_, crate::Result<Connection>> {
        async { Ok(self.attach_shell().await?) }.boxed()
    }

    fn start_terminal<'b>(&'b self, argv: &'b [&'b str], size: TerminalSize) -> BoxFuture<'b, crate::Result<Pty>> {
        async move { Ok(self.attach_terminal(argv, size).await?) }.boxed()
    }

    fn connect(&self, port: u16) -> Option<BoxFuture<'_, crate::Result<Option<Connection>>>> {
        Some(async move { Ok(self.tunnel(port).await?) }.boxed())
    }

    fn keeps_shells_for(&self) -> Duration {
        KEEP_IDLE
    }
}

/// The service writes an empty list or text as `null`.
fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(from: D) -> std::result::Result<T, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or_default())
}
