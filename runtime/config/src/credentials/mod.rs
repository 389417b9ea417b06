//! The secrets that the supervisor adds to a run's requests: the `credentials` key, and the logins that the user has.

mod logins;
mod outside;
mod setting;
mod ssh_config;

use std::fmt;
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use run_code_policy::credentials::{Diverted, LoginRight};
use run_code_policy::{Note, Pattern, Profile, quote};

pub use self::logins::{GhLogin, GitLogins, Logins, Registry};
pub(crate) use self::logins::{gh_logins, git_logins, netrc_logins, npm_registries, url_logins};
pub(crate) use self::outside::words_of;
pub use self::outside::{Outside, runs_can_write};
pub(crate) use self::setting::{NamedCredentials, SHAPE, parse_flag};
use crate::{Backend, Machine};

/// It has no `Display`, and its `Debug` shows nothing.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Secret {
    pub token: String,
    /// `user:password`, for a login that has both. The token is one of them.
    pub basic: Option<String>,
}

impl fmt::Debug for Secret {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Secret")
    }
}

impl Secret {
    pub fn token(token: &str) -> Self {
        Self { token: token.to_owned(), basic: None }
    }

    pub fn login(user: &str, password: &str) -> Self {
        // GitHub takes a token in place of the user's name.
        let token = if matches!(password, "" | "x-oauth-basic") { user } else { password };
        Self { token: token.to_owned(), basic: Some(format!("{user}:{password}")) }
    }

    /// Says whether it is long enough that a text which has it does not have it by chance.
    pub fn is_distinctive(&self) -> bool {
        self.token.len() >= 8
    }

    pub fn is_in(&self, text: &str) -> bool {
        self.is_distinctive() && text.contains(&self.token)
    }

    fn of_url(url: &url::Url) -> Option<Self> {
        let [user, password] = [url.username(), url.password().unwrap_or_default()];
        let [user, password] = [user, password].map(|part| percent_decode_str(part).decode_utf8_lossy());
        Some(Self::login(&user, &password)).filter(|secret| !secret.token.is_empty())
    }

    fn of_basic(encoded: &str) -> Option<Self> {
        let decoded = String::from_utf8(BASE64_STANDARD.decode(encoded.trim()).ok()?).ok()?;
        decoded.split_once(':').map(|(user, password)| Self::login(user, password))
    }
}

/// Where a secret comes from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// A variable or a file of settings has it.
    Known(Secret),
    /// A program prints it.
    Command(Vec<String>),
    /// The user's git credential helper gives it for this request. In the config, the request is still empty.
    Git(String),
}

/// An entry of `credentials`.
#[derive(Clone, Debug)]
pub struct Credential {
    pub name: String,
    pub hosts: Vec<Pattern>,
    pub source: Source,
}

/// All that a run may use without seeing it.
#[derive(Clone, Debug, Default)]
pub struct Credentials {
    pub named: Vec<Credential>,
    pub logins: Logins,
    /// The uses of logins that need no question.
    pub allowed: Vec<LoginRight>,
    /// Real paths that hold a named credential, which no call can be granted.
    pub sources: Vec<PathBuf>,
    /// The files of certificates that the user's variables and settings name. No run can change them.
    pub trusted_files: Vec<PathBuf>,
    /// The keys of git's config that name such a file for some URLs.
    pub git_certificate_keys: Vec<String>,
    pub git_has_certificate_directory: bool,
    /// Whether npm's settings name such a file, which takes the place of Node's own roots.
    pub npm_has_own_roots: bool,
    /// Where each run gets a directory of files that its commands can read.
    pub directory: PathBuf,
}

impl Credentials {
    pub fn is_empty(&self) -> bool {
        self.named.is_empty() && self.logins.is_empty()
    }

    pub(crate) fn diverted(&self) -> Diverted {
        match (self.named.is_empty(), self.logins.are_for_https()) {
            (false, _) => Diverted::Everything,
            (true, true) => Diverted::KnownClients,
            (true, false) => Diverted::Nothing,
        }
    }
}

/// Lists the variables that no run gets as they are: each credential's own, and any other that has its secret in it.
pub(crate) fn variables(written: &NamedCredentials, named: &[Credential], machine: &Machine) -> Vec<String> {
    let is_in = |value: &str, credential: &Credential| matches!(&credential.source, Source::Known(secret) if secret.is_in(value));
    let copies = machine.env.iter().filter(|(_, value)| named.iter().any(|credential| is_in(value, credential)));
    written.names().map(str::to_owned).chain(copies.map(|(name, _)| name.clone())).collect()
}

/// Says that the named credentials cannot be hidden `place`, if there are any.
pub fn cannot_hide<'n>(mut names: impl Iterator<Item = &'n str>, place: &str) -> Option<Note> {
    let name = quote::plain(names.next()?);
    Some(Note::config(format!(
        "the credential {name} cannot be kept from a run {place}. The user can remove it, or switch it off with deny.env"
    )))
}

/// Finds why the named credentials cannot be had under this profile, on this back end.
pub(crate) fn refusal(named: &NamedCredentials, profile: Profile, backend: &Backend) -> Option<Note> {
    let place = match backend {
        Backend::Local if profile != Profile::Host => return None,
        Backend::Local => "that has all the user's rights, as under the host profile".into(),
        _ => format!("in {}: only the local back end can add it to requests", backend.describe()),
    };
    cannot_hide(named.names(), &place)
}
