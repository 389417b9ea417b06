//! Tells `ssh` in the jail what the user's own settings say about one host, and learns that host's keys on the way.
//!
//! A run has to name the host, so it gets no list of the hosts that the user knows.

use std::path::{Path, PathBuf};

use run_code_policy::credentials::LoginRight;
use run_code_policy::quote;
use ssh_agent_lib::ssh_key::public::KeyData;
use ssh_agent_lib::ssh_key::{HashAlg, PublicKey};

use super::{Credentials, random_word, unavailable};
use crate::lock;

/// These say where to connect and as whom. None names a program or a file.
const PASSED_ON: [&str; 6] =
    ["hostname", "port", "user", "hostkeyalias", "stricthostkeychecking", "serveraliveinterval"];

/// What is known of the server that has a key.
#[derive(Clone)]
pub struct Server {
    key: KeyData,
    pub right: LoginRight,
    /// The user's keys to offer first.
    pub identities: Vec<KeyData>,
    pub offers_no_others: bool,
    /// The agent that the user's settings name for it.
    pub agent: Option<PathBuf>,
}

impl Server {
    fn new(key: KeyData, right: LoginRight) -> Self {
        Self { key, right, identities: Vec::new(), offers_no_others: false, agent: None }
    }
}

/// A name that passes cannot be taken for an option, or act on the shell of a `Match exec`.
fn is_plain_name(name: &str) -> bool {
    name.len() <= 255
        && name.starts_with(|first: char| first != '-')
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-:".contains(&byte))
}

/// Gives the names and the key on a line of `known_hosts`. A line that starts with a marker vouches for no key.
fn known_host(line: &str) -> Option<(&str, KeyData)> {
    let (names, key) = line.trim().split_once([' ', '\t']).filter(|_| !line.starts_with(['@', '#']))?;
    Some((names, PublicKey::from_openssh(key.trim()).ok()?.key_data().clone()))
}

impl Credentials {
    fn in_home(&self, path: &str) -> PathBuf {
        run_code_policy::expand(path.as_ref(), "".as_ref(), self.spec.vault.project.home())
    }

    /// Takes `HOST PORT`, and gives the path of a config file for that host.
    pub async fn describe_ssh_host(&self, request: &str) -> Option<String> {
        let (name, port) =
            request.split_once(' ').filter(|(name, port)| is_plain_name(name) && port.parse::<u16>().is_ok())?;
        let (directory, own) = (
            self.directory.get().filter(|_| self.wants_agent() && self.may_run_program())?,
            self.in_home("~/.ssh/config"),
        );
        let file = [own.as_path(), Path::new("/etc/ssh/ssh_config")].into_iter().find(|file| file.exists());
        let checked = file.map_or(Ok(()), |file| self.spec.vault.outside(&self.spec.policy).check_ssh_config(file));
        checked.inspect_err(|why| self.receipt.warn(unavailable("The user's ssh config", why))).ok()?;
        // The usual port is most likely `ssh`'s default, which must not win over the user's setting.
        let port = ["-p", port].into_iter().filter(|_| port != "22");
        let words = ["ssh", "-G", "-F", file.and_then(Path::to_str).unwrap_or("none")]
            .into_iter()
            .chain(port)
            .chain(["--", name]);
        let printed =
            self.spec.vault.output(&Vec::from_iter(words.map(String::from)), "", &self.spec.policy).await.ok()?;
        let values =
            |key: &'static str| printed.lines().filter_map(move |line| line.strip_prefix(key)?.strip_prefix(' '));

        let (host, port) = (values("hostname").next()?, values("port").next()?.parse().ok()?);
        let listed_as = match values("hostkeyalias").next() {
            Some(alias) => alias.to_owned(),
            None if port == 22 => host.to_owned(),
            None => format!("[{host}]:{port}"),
        };
        let files = values("userknownhostsfile").chain(values("globalknownhostsfile")).flat_map(str::split_whitespace);
        let keys = self
            .keys_of(&listed_as, files.chain(["~/.ssh/known_hosts"]).map(|file| self.in_home(file)).collect())
            .await;
        let public_key = |file: &str| {
            PublicKey::read_openssh_file(&self.in_home(&format!("{}.pub", file.trim_end_matches(".pub")))).ok()
        };
        let right = LoginRight::ssh(host, port)?;
        for key in &keys {
            let server = Server {
                identities: values("identityfile").filter_map(public_key).map(|key| key.key_data().clone()).collect(),
                offers_no_others: values("identitiesonly").any(|value| value == "yes"),
                agent: values("identityagent").map(|agent| self.in_home(agent)).find(|agent| agent.is_absolute()),
                ..Server::new(key.clone(), right.clone())
            };
            lock(&self.servers).push(server);
        }

        let stem = format!("ssh/{}", random_word());
        let lines = keys
            .into_iter()
            .filter_map(|key| Some(format!("{listed_as} {}\n", PublicKey::from(key).to_openssh().ok()?)));
        let known_hosts = directory.write(&format!("{stem}.hosts"), &String::from_iter(lines)).ok()?;
        let passed = PASSED_ON
            .into_iter()
            .flat_map(|key| values(key).map(move |value| format!("{key} {}\n", quote::json(value))));
        let own = format!("GlobalKnownHostsFile {}\nUserKnownHostsFile /dev/null\n", quote::json(&known_hosts));
        Some(directory.write(&stem, &String::from_iter(passed.chain([own]))).ok()? + "\n")
    }

    /// Finds a host's keys. `ssh-keygen` knows the patterns and the hashed names of `known_hosts`.
    async fn keys_of(&self, listed_as: &str, mut files: Vec<PathBuf>) -> Vec<KeyData> {
        let (mut keys, mut revoked) = (Vec::new(), Vec::new());
        files.sort();
        files.dedup();
        for file in files.iter().filter(|file| file.is_file()) {
            let words = ["ssh-keygen", "-F", listed_as, "-f", &file.to_string_lossy()].map(String::from);
            // It fails if the file does not list the host.
            let found = self.spec.vault.output(&words, "", &self.spec.policy).await.unwrap_or_default();
            keys.extend(found.lines().filter_map(known_host).map(|(_, key)| key));
            revoked.extend(
                found.lines().filter_map(|line| known_host(line.strip_prefix("@revoked ")?)).map(|(_, key)| key),
            );
        }
        keys.retain(|key| !revoked.contains(key));
        keys
    }

    /// Names the server that has proved to hold a key. Only the user's own files can tie a name to a key.
    pub(super) fn server_with(&self, key: &KeyData) -> Server {
        let described = lock(&self.servers).iter().rfind(|server| server.key == *key).cloned();
        described.unwrap_or_else(|| {
            let text = std::fs::read_to_string(self.in_home("~/.ssh/known_hosts")).unwrap_or_default();
            let right_of = |name: &str| match name.strip_prefix('[').and_then(|rest| rest.split_once("]:")) {
                Some((host, port)) => LoginRight::ssh(host, port.parse().ok()?),
                None => LoginRight::ssh(name, 22),
            };
            let mut names = text
                .lines()
                .filter_map(known_host)
                .filter(|(_, known)| known == key)
                .flat_map(|(names, _)| names.split(','));
            let unknown = || LoginRight::SshServer(key.fingerprint(HashAlg::Sha256).to_string());
            Server::new(key.clone(), names.find_map(right_of).unwrap_or_else(unknown))
        })
    }
}
