//! Sets a run's commands up to trust the session's authority, and to ask the supervisor for what they lack.

use std::io;

use run_code_config::credentials::{Logins, Registry};
use run_code_policy::credentials::Client;
use run_code_policy::{Note, Reach, quote};

use super::directory::RunDirectory;
use super::{Credentials, gh_name, registry_name};
use crate::network::ProxyAddress;

const BUNDLE: &str = "bundle.pem";
const HELPER: &str = include_str!("helper.bash");

/// Each variable that names trusted certificates, with the clients for whose logins it is set. With a named credential
/// all are set. Without one they are not, since some win over what a program's own code asks for.
const TRUST_VARIABLES: &[(&str, &[Client])] = &[
    ("SSL_CERT_FILE", &[Client::Gh, Client::Installer]),
    ("NODE_EXTRA_CA_CERTS", &[Client::Installer]),
    ("PIP_CERT", &[Client::Installer]),
    ("AWS_CA_BUNDLE", &[]),
    ("CARGO_HTTP_CAINFO", &[]),
    ("CURL_CA_BUNDLE", &[]),
    ("DENO_CERT", &[]),
    ("GIT_SSL_CAINFO", &[]),
    ("HTTPLIB2_CA_CERTS", &[]),
    ("NIX_SSL_CERT_FILE", &[]),
    ("REQUESTS_CA_BUNDLE", &[]),
];

/// What each of a run's commands is given.
#[derive(Default)]
pub struct Helpers {
    /// Each is set unless the command has a value of its own, which is one that differs from the run's.
    variables: Vec<(&'static str, String)>,
    git_settings: Vec<(String, String)>,
    /// Goes first on the `PATH`.
    programs: Option<String>,
}

impl Helpers {
    /// `inherited` are the variables that the run itself was given.
    pub fn apply(&self, env: &mut Vec<(String, String)>, inherited: &[(String, String)]) {
        for (name, value) in &self.variables {
            let is_named = |(other, _): &(String, String)| {
                other == name || (name.starts_with("npm_") && other.eq_ignore_ascii_case(name))
            };
            if env.iter().filter(|variable| is_named(variable)).all(|variable| inherited.contains(variable)) {
                env.retain(|variable| !is_named(variable));
                env.push((name.to_string(), value.clone()));
            }
        }
        if !self.git_settings.is_empty() {
            let count = env.extract_if(.., |(name, _)| name == "GIT_CONFIG_COUNT").last();
            let first = count.and_then(|(_, count)| count.parse::<u16>().ok()).map_or(0, usize::from);
            for (number, (key, value)) in (first..).zip(&self.git_settings) {
                env.extend([
                    (format!("GIT_CONFIG_KEY_{number}"), key.clone()),
                    (format!("GIT_CONFIG_VALUE_{number}"), value.clone()),
                ]);
            }
            env.push(("GIT_CONFIG_COUNT".into(), (first + self.git_settings.len()).to_string()));
        }
        if let Some((programs, (_, path))) = self.programs.as_ref().zip(env.iter_mut().find(|(name, _)| name == "PATH"))
        {
            *path = format!("{programs}:{path}");
        }
    }
}

impl Credentials {
    pub fn wants_agent(&self) -> bool {
        self.config().logins.ssh_agent.is_some()
    }

    /// Writes the run's files, before its first command. `agent` is where the filtered agent listens.
    pub fn set_up(&self, proxy: Option<&ProxyAddress>, agent: Option<String>) -> io::Result<Helpers> {
        let directory = RunDirectory::create(&self.config().directory)?;
        let directory = self.directory.get_or_init(|| directory);
        let (logins, mut helpers) = (&self.config().logins, Helpers::default());
        if self.has_named() || logins.are_for_https() {
            self.add_trust(directory, &mut helpers)?;
        }
        self.add_tools_logins(logins, directory, &mut helpers)?;
        if let Some(proxy) = proxy {
            self.add_helper(proxy, agent.is_some(), directory, &mut helpers)?;
        }
        helpers.variables.extend(agent.map(|socket| ("SSH_AUTH_SOCK", socket)));
        Ok(helpers)
    }

    /// Removes the run's files.
    pub fn clean_up(&self) {
        self.directory.get().into_iter().for_each(RunDirectory::remove);
    }

    fn bundle(&self) -> io::Result<String> {
        Ok(self.root_certificate()?.pem() + &self.trusted_roots())
    }

    /// Writes the bundle again, once the authority has to vouch for another host.
    pub(super) fn write_certificates(&self) {
        if let Some(Err(error)) = self.directory.get().map(|directory| directory.write(BUNDLE, &self.bundle()?)) {
            self.receipt.warn(Note::login(format!("the certificates for commands could not be written: {error}.")));
        }
    }

    fn add_trust(&self, directory: &RunDirectory, helpers: &mut Helpers) -> io::Result<()> {
        let (bundle, logins) = (directory.write(BUNDLE, &self.bundle()?)?, &self.config().logins);
        let has_login =
            |client: &Client| if *client == Client::Gh { !logins.gh.is_empty() } else { !logins.registries.is_empty() };
        let is_inherited = |name: &str| self.spec.config.environment.iter().any(|(other, _)| other == name);
        for (name, clients) in TRUST_VARIABLES {
            if self.has_named() || clients.iter().any(has_login) || is_inherited(name) {
                helpers.variables.push((name, bundle.clone()));
            }
        }
        if self.config().npm_has_own_roots {
            helpers.variables.push(("npm_config_cafile", bundle.clone()));
        }
        let keys = self.config().git_certificate_keys.iter().map(String::as_str).chain(["http.sslCAInfo"]);
        helpers.git_settings.extend(keys.map(|key| (key.to_owned(), bundle.clone())));
        if logins.are_for_git() && !self.config().git_has_certificate_directory {
            // With a directory of certificates, curl reads the bundle for each connection, and so learns of a new host.
            let system =
                openssl_probe::candidate_cert_dirs().next().map(|system| system.to_string_lossy().into_owned());
            helpers.git_settings.push(("http.sslCAPath".into(), system.unwrap_or_else(|| directory.path(""))));
        }
        Ok(())
    }

    /// Gives `gh` and npm settings with placeholders, since without a token neither would try.
    fn add_tools_logins(&self, logins: &Logins, directory: &RunDirectory, helpers: &mut Helpers) -> io::Result<()> {
        let mut hosts = String::new();
        for (gh, token) in logins.gh.iter().filter_map(|gh| Some((gh, self.placeholder_of(&gh_name(&gh.name))?))) {
            hosts += &format!("{}:\n", quote::json(&gh.name));
            for (key, value) in [("oauth_token", &Some(token)), ("user", &gh.user), ("git_protocol", &gh.git_protocol)]
            {
                hosts.extend(value.iter().map(|value| format!("  {key}: {}\n", quote::json(value))));
            }
        }
        if !hosts.is_empty() {
            // Without a version, `gh` would try to migrate these files.
            let has_version = logins.gh_settings.lines().any(|line| line.starts_with("version:"));
            directory.write(
                "gh/config.yml",
                &format!("{}\n{}", logins.gh_settings, if has_version { "" } else { "version: \"1\"\n" }),
            )?;
            directory.write("gh/hosts.yml", &hosts)?;
            helpers.variables.push(("GH_CONFIG_DIR", directory.path("gh")));
        }
        let line = |registry: &Registry| {
            Some(format!(
                "{}:_authToken={}\n",
                registry.npm_key.as_ref()?,
                self.placeholder_of(&registry_name(registry))?
            ))
        };
        let tokens = String::from_iter(logins.registries.iter().filter_map(line));
        if !tokens.is_empty() {
            helpers.variables.push((
                "npm_config_userconfig",
                directory.write("npmrc", &format!("{}\n{tokens}", logins.npm_settings))?,
            ));
        }
        Ok(())
    }

    fn add_helper(
        &self,
        proxy: &ProxyAddress,
        has_agent: bool,
        directory: &RunDirectory,
        helpers: &mut Helpers,
    ) -> io::Result<()> {
        let logins = &self.config().logins;
        let (first_line, rest) = HELPER.split_once('\n').unwrap_or_default();
        let settings = format!(
            "port={} authorization={} gpg={} restricted={}",
            proxy.address.port(),
            quote::shell(&proxy.authorization()),
            quote::shell(logins.gpg.as_deref().unwrap_or_default()),
            self.spec.policy.network.reach() != Reach::Open,
        );
        let script = format!("{first_line}\n{settings}\n{rest}");
        if logins.are_for_git() || self.has_named() {
            let helper = format!("!{}", quote::shell(&directory.write("git-credential", &script)?));
            // An empty value clears the user's own helpers, which would store the placeholder or erase the real login.
            let values = (!logins.git.helpers_work_inside).then(String::new).into_iter().chain([helper]);
            helpers.git_settings.extend(values.map(|value| ("credential.helper".into(), value)));
        }
        if logins.gpg.is_some() {
            helpers.git_settings.push(("gpg.program".into(), directory.write("gpg", &script)?));
        }
        if has_agent {
            ["bin/ssh", "bin/ssh-keygen"].into_iter().try_for_each(|name| directory.write(name, &script).map(drop))?;
            helpers.programs = Some(directory.path("bin"));
        }
        Ok(())
    }
}
