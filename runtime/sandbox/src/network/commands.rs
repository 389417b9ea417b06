//! Starts, before a run's first local command, what commands connect to, and tells each command where that is.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use run_code_policy::credentials::Diverted;
use run_code_policy::{Note, Reach};
use run_code_protocol::init::ToInit;
use run_code_protocol::sockets::Internet;
use tokio::net::{TcpListener, UnixListener};
use tokio::task::JoinSet;

use super::forwards::Forwards;
use super::proxy::{self, ProxyAddress};
use super::route::user_proxy;
use super::{Network, Shared, lock, spawn};
use crate::credentials::{Credentials, Helpers, random_word};

/// Further clients wait in the listener's backlog.
pub const MAX_CLIENTS: usize = 256;
pub const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// Tools differ in which of these they read.
const HTTPS_PROXY_VARIABLES: [&str; 3] = ["HTTPS_PROXY", "https_proxy", "npm_config_https_proxy"];
const OTHER_PROXY_VARIABLES: [&str; 5] = ["HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy", "npm_config_proxy"];

/// What a run's commands are told.
pub struct ForCommands {
    /// The proxy, if commands are to use it, and whether for more than HTTPS.
    proxy: Option<(String, bool)>,
    helpers: Helpers,
    to_jobs: Option<Arc<Forwards>>,
}

/// Not `GOPROXY`, which names a registry, nor an application's `TRUST_PROXY`.
fn chooses_proxy(name: &str, endings: &[&str]) -> bool {
    let name = name.to_ascii_lowercase();
    endings.iter().any(|end| name.strip_suffix(end).is_some_and(|start| start.is_empty() || start.ends_with('_')))
}

/// The user's own proxy settings are for the supervisor, which stands behind ours.
fn point_at_proxy(env: &mut Vec<(String, String)>, url: &str, is_for_all: bool) {
    const OTHERS: [&str; 5] = ["http_proxy", "all_proxy", "no_proxy", "config_proxy", "config_noproxy"];
    env.retain(|(name, _)| {
        !(chooses_proxy(name, &["https_proxy", "pip_proxy"]) || (is_for_all && chooses_proxy(name, &OTHERS)))
    });
    let names = HTTPS_PROXY_VARIABLES.into_iter().chain(OTHER_PROXY_VARIABLES.into_iter().filter(|_| is_for_all));
    env.extend(names.map(|name| (name.to_owned(), url.to_owned())));
}

impl Shared {
    /// Serves each client in a task of its own, until it is dropped, which ends them all.
    pub(super) async fn serve<T, F: Future<Output = io::Result<()>> + Send + 'static>(
        self: Arc<Self>,
        most_at_once: usize,
        mut accept: impl FnMut(&mut Context<'_>) -> Poll<io::Result<T>>,
        serve_client: impl Fn(Arc<Self>, T) -> F,
    ) {
        let mut clients = JoinSet::new();
        loop {
            while clients.try_join_next().is_some() {}
            if clients.len() >= most_at_once {
                clients.join_next().await;
            }
            let room = self.descriptors.clone().acquire_many_owned(2).await;
            let Ok(serving) = std::future::poll_fn(&mut accept).await.map(|client| serve_client(self.clone(), client))
            else {
                tokio::time::sleep(ACCEPT_PAUSE).await;
                continue;
            };
            // A client that goes away, or talks nonsense, concerns nobody else.
            clients.spawn(async move { drop((serving.await, room)) });
        }
    }
}

impl Network {
    /// Starts what local commands need, unless that has been done.
    pub(crate) async fn for_commands(&self) -> io::Result<&ForCommands> {
        self.for_commands.get_or_try_init(|| self.start_for_commands()).await.inspect_err(|error| {
            let fact = format!("the network for commands could not be set up: {error}.");
            self.shared.egress.receipt.warn(Note::run(fact));
        })
    }

    /// Gives a local command the variables that lead to the proxy and to the run's credentials.
    pub(crate) async fn prepare_command(&self, env: &mut Vec<(String, String)>, is_engine: bool) -> io::Result<()> {
        let ForCommands { proxy, helpers, to_jobs } = self.for_commands().await?;
        if let Some((url, is_for_all)) = proxy {
            point_at_proxy(env, url, *is_for_all);
            // The engine leads all its sockets through the proxy by itself, in `shims/node-engine/tunnel.ts`.
            env.retain(|(name, _)| name != "NODE_USE_ENV_PROXY");
            env.push((if is_engine { "PI_RUN_CODE_TUNNEL" } else { "NODE_USE_ENV_PROXY" }.to_owned(), "1".to_owned()));
        }
        helpers.apply(env, &self.spec.config.environment);
        if let Some(to_jobs) = to_jobs {
            to_jobs.update().await;
        }
        Ok(())
    }

    async fn start_for_commands(&self) -> io::Result<ForCommands> {
        let credentials = self.shared.gateway.as_ref().map(|gateway| &gateway.credentials);
        let policy = &self.spec.policy;
        let is_open = policy.network.reach() == Reach::Open;
        let open_proxy = async {
            let of_init = lock(&self.proxy_of_init).take();
            let listener = match of_init {
                _ if is_open => {
                    credentials.map(|_| std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))).transpose()?
                }
                Some(sent) => sent.await.ok(),
                None => None,
            };
            let is_shared = credentials.is_some() && (is_open || !policy.namespaces);
            listener.map(|listener| self.start_proxy(listener, is_shared.then(random_word))).transpose()
        };
        let proxy = self.shared.proxy.get_or_try_init(|| open_proxy).await?.as_ref();
        let mut helpers = Helpers::default();
        if let Some(credentials) = credentials {
            self.listen_inside().await;
            helpers = credentials.set_up(proxy, self.start_agent(credentials).await)?;
        }
        let is_used = !is_open || (policy.diverted != Diverted::Nothing && self.needs_proxy_for_credentials());
        let proxy = proxy.filter(|_| is_used).map(|proxy| (proxy.url(), !is_open));
        Ok(ForCommands { proxy, helpers, to_jobs: self.forward_from_jail() })
    }

    /// Says whether commands with the host's own network would otherwise connect where the broker does not divert them.
    fn needs_proxy_for_credentials(&self) -> bool {
        match user_proxy() {
            Some(proxy) if proxy.uri().scheme_str() != Some("http") => {
                let fact =
                    "commands get no credentials behind the user's proxy, because HTTPS_PROXY is no http:// URL.";
                self.shared.egress.receipt.note(Note::run(fact));
                false
            }
            proxy => proxy.is_some() || self.spec.sockets.internet != Internet::Judged,
        }
    }

    fn start_proxy(&self, listener: std::net::TcpListener, password: Option<String>) -> io::Result<ProxyAddress> {
        listener.set_nonblocking(true)?;
        let (proxy, listener) =
            (ProxyAddress { address: listener.local_addr()?, password }, TcpListener::from_std(listener)?);
        let own = proxy.clone();
        let serve_client =
            move |network, (client, _): (_, SocketAddr)| proxy::serve_client(network, own.clone(), client);
        spawn(
            &self.tasks,
            self.shared.clone().serve(MAX_CLIENTS, move |context| listener.poll_accept(context), serve_client),
        );
        Ok(proxy)
    }

    /// Gives the path of the filtered agent's socket. The init makes that, since commands can reach only the jail's own.
    async fn start_agent(&self, credentials: &Arc<Credentials>) -> Option<String> {
        let temp =
            self.spec.config.environment.iter().find(|(name, _)| name == "TMPDIR").map(|(_, path)| path.as_str());
        // Without namespaces, other users share `/dev/shm`.
        let directory = if self.spec.policy.namespaces { "/dev/shm" } else { temp? };
        let path = credentials.wants_agent().then(|| format!("{directory}/.agent-{}", &random_word()[..8]))?;
        for (name, is_signer) in [(path.clone(), false), (format!("{path}.sign"), true)] {
            let order = ToInit::OpenUnixSocket { name: name.into(), backlog: Some(MAX_CLIENTS as i32) };
            let socket = self.init.ask(order).await.ok()?.1.pop()?;
            let (listener, credentials) = (UnixListener::from_std(socket.into()).ok()?, credentials.clone());
            let serve_client = move |_, (client, _)| {
                let credentials = credentials.clone();
                async move { credentials.serve_agent(client, is_signer).await }
            };
            let accept = move |context: &mut Context<'_>| listener.poll_accept(context);
            spawn(&self.tasks, self.shared.clone().serve(MAX_CLIENTS, accept, serve_client));
        }
        Some(path)
    }
}
