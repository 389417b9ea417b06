//! The secrets that one run may use. The run holds placeholders, and the supervisor puts the secrets in their place.
//!
//! A named credential is the user's own choice, and any program can use it. A login is one that we have found. It serves
//! only the programs that it is for, and only once the user has agreed.

mod agent;
mod authority;
mod directory;
mod environment;
mod git;
mod headers;
mod scrub;
mod ssh;
mod vault;

use std::collections::HashMap;
use std::io;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex, OnceLock};

use run_code_config::credentials::{Registry, Secret, Source};
use run_code_config::{Grant, Wanted};
use run_code_policy::credentials::{Client, LoginRight};
use run_code_policy::{List, Note, Pattern, Remedy};
use tokio::sync::{OnceCell, watch};

pub use self::authority::Authority;
use self::directory::RunDirectory;
pub use self::environment::Helpers;
pub use self::headers::{carries, put_secret, set_secret};
pub use self::scrub::Scrubber;
pub use self::vault::{Vault, random_word};
use crate::asking::{Answer, User};
use crate::{Receipt, Spec, lock};

/// A run names the hosts that it is asked about, so their number is bounded.
const MAX_QUESTIONS: usize = 100;

/// A placeholder, with the secret that it stands for and the hosts that get that.
pub struct Binding {
    /// As the receipt calls it.
    pub name: String,
    hosts: Vec<Pattern>,
    pub source: Source,
    pub placeholder: String,
    /// A named credential has none.
    pub login: Option<Login>,
}

pub struct Login {
    pub right: LoginRight,
    pub client: Client,
    /// For a registry, the path of its URL.
    pub path: String,
}

pub struct Credentials {
    spec: Arc<Spec>,
    user: User,
    pub receipt: Receipt,
    bindings: Mutex<Vec<Arc<Binding>>>,
    /// By the entry of `allow.login`.
    answers: Mutex<HashMap<String, Arc<OnceCell<bool>>>>,
    /// The hosts whose login the user has allowed. Git's connections are opened for these alone.
    allowed_hosts: watch::Sender<Vec<Pattern>>,
    servers: Mutex<Vec<ssh::Server>>,
    programs_run: AtomicUsize,
    directory: OnceLock<RunDirectory>,
}

fn covers(hosts: &[Pattern], host: &str, port: u16) -> bool {
    hosts.iter().any(|pattern| pattern.matches(host, port))
}

/// Names a registry's binding. Its placeholder is kept under that name.
fn registry_name(registry: &Registry) -> String {
    format!("your login for {}", registry.url)
}

fn gh_name(host: &str) -> String {
    format!("gh's login for {host}")
}

/// A login's shape is not looked at before the user has agreed.
const LOGIN_SHAPE: &str = "ffffffffffffffffffffffffffffffffffffffff";

impl Credentials {
    pub fn new(spec: &Arc<Spec>, user: &User, receipt: &Receipt) -> Option<Arc<Self>> {
        let config = Some(&spec.config.credentials).filter(|config| !config.is_empty())?;
        let allowed = config
            .allowed
            .iter()
            .filter_map(|right| if let LoginRight::Https(host) = right { Some(host.clone()) } else { None });
        let credentials = Self {
            spec: spec.clone(),
            user: user.clone(),
            receipt: receipt.clone(),
            bindings: Mutex::default(),
            answers: Mutex::default(),
            allowed_hosts: watch::Sender::new(allowed.collect()),
            servers: Mutex::default(),
            programs_run: AtomicUsize::new(0),
            directory: OnceLock::new(),
        };
        for named in &config.named {
            // One whose source has failed has no placeholder yet, and git's has none until git asks.
            if let Some(placeholder) = spec.vault.placeholder_of(&named.name) {
                let (name, hosts, source) = (named.name.clone(), named.hosts.clone(), named.source.clone());
                lock(&credentials.bindings).push(Arc::new(Binding { name, hosts, source, placeholder, login: None }));
            }
        }
        for gh in &config.logins.gh {
            let login = |host: &Pattern| Login {
                right: LoginRight::Https(host.clone()),
                client: Client::Gh,
                path: String::new(),
            };
            credentials.bind(gh_name(&gh.name), gh.hosts.clone(), gh.source.clone(), gh.hosts.first().map(login));
        }
        for registry @ Registry { url, secret, .. } in &config.logins.registries {
            let port = url.port().unwrap_or(443);
            if let Some(right @ LoginRight::Https(host)) =
                &url.host_str().and_then(|host| LoginRight::https(host, port))
            {
                let login = Login { right: right.clone(), client: Client::Installer, path: url.path().to_owned() };
                let hosts = vec![Pattern { port: Some(port), ..host.clone() }];
                credentials.bind(registry_name(registry), hosts, Source::Known(secret.clone()), Some(login));
            }
        }
        Some(Arc::new(credentials))
    }

    fn config(&self) -> &run_code_config::credentials::Credentials {
        &self.spec.config.credentials
    }

    pub fn has_named(&self) -> bool {
        !self.config().named.is_empty()
    }

    /// Gives the binding's placeholder.
    fn bind(&self, name: String, hosts: Vec<Pattern>, source: Source, login: Option<Login>) -> String {
        let mut bindings = lock(&self.bindings);
        let same_name = Vec::from_iter(bindings.iter().filter(|known| known.name == name));
        if let Some(known) = same_name.iter().find(|known| known.source == source) {
            return known.placeholder.clone();
        }
        // Git may have several logins for one host.
        let placeholder = self.spec.vault.placeholder(&format!("{name} {}", same_name.len()), LOGIN_SHAPE);
        bindings.push(Arc::new(Binding { name, hosts, source, placeholder: placeholder.clone(), login }));
        placeholder
    }

    fn placeholder_of(&self, name: &str) -> Option<String> {
        lock(&self.bindings).iter().find(|binding| binding.name == name).map(|binding| binding.placeholder.clone())
    }

    pub fn bindings_for(&self, host: &str, port: u16) -> Vec<Arc<Binding>> {
        lock(&self.bindings).iter().filter(|binding| covers(&binding.hosts, host, port)).cloned().collect()
    }

    /// Lists the hosts whose TLS is ended for this client.
    pub fn opened_hosts(&self, client: Client) -> Vec<Pattern> {
        let mut hosts = Vec::from_iter(self.config().named.iter().flat_map(|named| named.hosts.clone()));
        let is_its_own = |binding: &&Arc<Binding>| binding.login.as_ref().is_some_and(|login| login.client == client);
        hosts.extend(lock(&self.bindings).iter().filter(is_its_own).flat_map(|binding| binding.hosts.clone()));
        if client == Client::Git && self.config().logins.are_for_git() {
            hosts.extend(self.allowed_hosts.borrow().iter().cloned());
        }
        hosts
    }

    pub fn opens(&self, host: &str, port: u16, client: Client) -> bool {
        covers(&self.opened_hosts(client), host, port)
    }

    /// Says whether any host may come to be opened for this client, since git names its host only when it needs a login.
    pub fn may_open_any(&self, client: Client) -> bool {
        client == Client::Git && self.config().logins.are_for_git()
    }

    /// Completes when a host that was not opened for git has come to be.
    pub async fn until_opened_for_git(&self, host: &str, port: u16) {
        // The sender is ours, so this does not fail.
        let _ = self.allowed_hosts.subscribe().wait_for(|hosts| covers(hosts, host, port)).await;
    }

    pub fn authority(&self) -> io::Result<&Authority> {
        self.spec.vault.authority()
    }

    /// Gives the authority's certificate, which vouches for the hosts of this run's secrets and for no others.
    pub fn root_certificate(&self) -> io::Result<rcgen::Certificate> {
        let clients = [Client::Git, Client::Gh, Client::Installer];
        self.authority()?.certificate(clients.into_iter().flat_map(|client| self.opened_hosts(client)))
    }

    /// Gives the system's and the user's own trusted certificates, in PEM.
    pub fn trusted_roots(&self) -> Arc<str> {
        self.spec.trusted_roots.get_or_init(|| authority::read_roots(&self.config().trusted_files).into()).clone()
    }

    /// Says whether a use of a login is allowed, if that is known without asking.
    pub fn decision(&self, right: &LoginRight) -> Option<bool> {
        let is_listed = self.config().allowed.iter().any(|allowed| allowed.includes(right));
        is_listed.then_some(true).or_else(|| lock(&self.answers).get(&right.to_string())?.get().copied())
    }

    /// Asks the user, unless they have had their say. `who` is the program that wants it.
    pub async fn allow(&self, right: &LoginRight, who: &str) -> bool {
        if let Some(decided) = self.decision(right) {
            return decided;
        }
        let answer = {
            let mut answers = lock(&self.answers);
            if answers.len() >= MAX_QUESTIONS {
                return false;
            }
            answers.entry(right.to_string()).or_default().clone()
        };
        *answer.get_or_init(|| self.ask(right, who)).await
    }

    async fn ask(&self, right: &LoginRight, who: &str) -> bool {
        let (grant, use_) = (Grant { list: List::Login, entry: right.to_string() }, right.words());
        let warning = match right {
            LoginRight::Commits => "The run never sees your key, but it can sign any commit or tag with it.",
            _ => "The run never sees the secret, but it can do there all that you can.",
        };
        let wanted =
            [Wanted { grant: grant.clone(), words: format!("{who} wants to {use_}"), warnings: vec![warning] }];
        let (title, Spec { permissions, policy, .. }) = (format!("Let this session {use_}?"), &*self.spec);
        let why = match permissions.ask(&self.user, (&title, ""), &wanted, policy.location, &self.receipt).await {
            Answer::Yes(_) => {
                if let LoginRight::Https(host) = right {
                    self.allowed_hosts.send_modify(|hosts| hosts.push(host.clone()));
                    self.write_certificates();
                }
                return true;
            }
            Answer::No => "the user has said no",
            Answer::Nobody => "there is nobody to ask",
        };
        let fact = format!(
            "{who} wanted to {}, and {why}.",
            use_.replace("your", "the user's").replace("as you", "as the user")
        );
        self.receipt.warn(Note::login(fact).with(Remedy::Configure(vec![(grant.list, grant.entry)])));
        false
    }

    /// Gives a binding's secret, if the run may use it. If not, a note says why.
    pub async fn secret_of(&self, binding: &Binding) -> Option<Secret> {
        if let Some(Login { right, client, .. }) = &binding.login {
            let who = match client {
                Client::Git => "git",
                Client::Gh => "gh",
                Client::Installer | Client::Other => "A package installer",
            };
            self.allow(right, who).await.then_some(())?;
        }
        let secret = self.spec.vault.secret(&binding.source, &self.spec).await;
        secret.inspect_err(|why| self.receipt.warn(unavailable(&binding.name, why))).ok()
    }

    /// Gives a secret that may have been sent already, without running anything or asking anybody.
    pub fn known_secret_of(&self, binding: &Binding) -> Option<Secret> {
        let is_allowed = binding.login.as_ref().is_none_or(|login| self.decision(&login.right) == Some(true));
        self.spec.vault.last_secret(&binding.source).filter(|_| is_allowed)
    }

    /// Has the source asked again next time, since a server has refused its secret.
    pub fn expire(&self, binding: &Binding) {
        self.spec.vault.expire(&binding.source);
    }
}

fn unavailable(name: &str, why: &str) -> Note {
    Note::login(format!("{name} cannot be used: {why}."))
}

impl Spec {
    /// Gives each named credential's variable, with its placeholder. That has the secret's shape, so this may run commands.
    pub async fn placeholders(&self, receipt: &Receipt) -> Vec<(String, String)> {
        let mut variables = Vec::new();
        for named in self.config.credentials.named.iter().filter(|named| !matches!(named.source, Source::Git(_))) {
            match self.vault.secret(&named.source, self).await {
                Ok(secret) => variables.push((named.name.clone(), self.vault.placeholder(&named.name, &secret.token))),
                Err(why) => receipt.warn(unavailable(&format!("The credential {}", named.name), &why)),
            }
        }
        variables
    }
}
