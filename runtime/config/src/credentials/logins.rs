//! The logins that the user has for git, `gh`, npm and pip, as their settings show them.

use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use run_code_policy::Pattern;
use run_code_policy::credentials::one_host;
use run_code_policy::git::syntax::Entry;
use run_code_policy::variables::without_url_users;
use url::Url;
use yaml_rust2::YamlLoader;

use super::{Secret, Source};

/// A run uses one of these only once the user has agreed.
#[derive(Clone, Debug, Default)]
pub struct Logins {
    pub git: GitLogins,
    pub gh: Vec<GhLogin>,
    /// `gh`'s `config.yml`, without credentials.
    pub gh_settings: String,
    pub registries: Vec<Registry>,
    /// The user's `.npmrc`, without credentials.
    pub npm_settings: String,
    pub ssh_agent: Option<PathBuf>,
    /// The program that signs commits with OpenPGP, if git is set up to do that.
    pub gpg: Option<String>,
}

impl Logins {
    /// Says whether any of them goes into HTTPS requests.
    pub fn are_for_https(&self) -> bool {
        self.are_for_git() || !self.registries.is_empty()
    }

    pub fn are_for_git(&self) -> bool {
        !self.git.helpers.is_empty() || !self.git.in_settings.is_empty() || !self.gh.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        !self.are_for_https() && self.ssh_agent.is_none() && self.gpg.is_none()
    }
}

#[derive(Clone, Debug, Default)]
pub struct GitLogins {
    /// The credential helpers of the user's own config.
    pub helpers: Vec<String>,
    /// Whether the user has granted what a helper reads, so that it works in the jail.
    pub helpers_work_inside: bool,
    /// Those that were taken out of git's config, or are in `.netrc`, each with its URL.
    pub in_settings: Vec<(Url, Secret)>,
}

#[derive(Clone, Debug)]
pub struct GhLogin {
    /// As `gh` spells it.
    pub name: String,
    /// That host first, and then those of its API.
    pub hosts: Vec<Pattern>,
    pub source: Source,
    pub user: Option<String>,
    pub git_protocol: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Registry {
    /// With no login in it.
    pub url: Url,
    pub secret: Secret,
    /// What precedes `:_authToken` in an `.npmrc`, if that is where it is from.
    pub npm_key: Option<String>,
}

/// Finds the HTTPS URLs that have a login in them, and gives each without it.
pub fn url_logins(text: &str) -> Vec<(Url, Secret)> {
    let is_comment = |line: &&str| line.trim_start().starts_with(['#', ';']);
    let words = text.lines().filter(|line| !is_comment(line)).flat_map(|line| line.split([' ', '\t', '"', '\'']));
    let login = |word: &str| {
        let written = &word[word.find("https://")?..];
        let bare = Some(without_url_users(written)).filter(|bare| bare != written)?;
        Some((Url::parse(&bare).ok()?, Secret::of_url(&Url::parse(written).ok()?)?))
    };
    words.filter_map(login).collect()
}

/// Finds the logins in remotes' URLs, in `insteadOf` and in `extraHeader`.
pub fn git_logins(settings: &[Entry]) -> Vec<(Url, Secret)> {
    let mut logins = Vec::new();
    for setting in settings {
        let (subsection, value) = (setting.section.subsection.as_deref(), setting.value.as_deref().unwrap_or_default());
        logins.extend(subsection.into_iter().chain([value]).flat_map(url_logins));
        if let [name, scheme, encoded] = value.split_whitespace().collect::<Vec<_>>()[..]
            && setting.is("http", "extraheader")
            && name.eq_ignore_ascii_case("authorization:")
            && scheme.eq_ignore_ascii_case("basic")
        {
            logins.extend(subsection.and_then(|url| Url::parse(url).ok()).zip(Secret::of_basic(encoded)));
        }
    }
    logins
}

/// Finds the logins in a `.netrc`, which git and pip both read.
pub fn netrc_logins(text: &str) -> Vec<(Url, Secret)> {
    let lines = text.trim_start_matches('\u{feff}').lines().filter(|line| !line.trim_start().starts_with('#'));
    let words = Vec::from_iter(lines.flat_map(str::split_whitespace).map(|word| word.trim_matches('"')));
    let login = |entry: &[&str]| {
        // The login for all other hosts comes last.
        let (host, fields) = entry.split(|word| *word == "default").next()?.split_first()?;
        let field = |name| fields.chunks_exact(2).find(|pair| pair[0] == name).map(|pair| pair[1]);
        Some((Url::parse(&format!("https://{host}/")).ok()?, Secret::login(field("login")?, field("password")?)))
    };
    words.split(|word| *word == "machine").skip(1).filter_map(login).collect()
}

/// Finds the logins in an `.npmrc`. `variable` gives what `${NAME}` stands for.
pub fn npm_registries<'v>(text: &str, variable: impl Fn(&str) -> Option<&'v str>) -> Vec<Registry> {
    let setting = |line: &str| {
        let (key, value) = line.trim_start_matches('\u{feff}').split_once('=')?;
        let (registry, name) =
            key.trim().trim_matches('"').rsplit_once(':').filter(|(key, _)| key.starts_with("//"))?;
        let value = value.split([' ', '\t']).find(|word| !word.is_empty())?.trim_matches(['"', '\'']);
        let named = value.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
        let value = named.map_or(Some(value), |name| variable(name.trim_end_matches('?')))?;
        Some((registry.to_owned(), name.to_owned(), value.to_owned()))
    };
    let settings = Vec::from_iter(text.split(['\r', '\n']).filter_map(setting));
    let registry = |(key, name, value): &(String, String, String)| {
        let secret = match name.as_str() {
            "_authToken" => Secret::token(value),
            "_auth" => Secret::of_basic(value)?,
            "_password" => {
                let (.., user) = settings.iter().find(|(other, name, _)| other == key && name == "username")?;
                Secret::login(user, str::from_utf8(&BASE64_STANDARD.decode(value).ok()?).ok()?)
            }
            _ => return None,
        };
        Some(Registry { url: Url::parse(&format!("https:{key}")).ok()?, secret, npm_key: Some(key.clone()) })
    };
    settings.iter().filter_map(registry).collect()
}

/// Finds `gh`'s logins in its `hosts.yml`. As in `gh`, a variable wins over the file.
pub fn gh_logins<'v>(hosts_file: &str, variable: impl Fn(&str) -> Option<&'v str>) -> Vec<GhLogin> {
    let documents = YamlLoader::load_from_str(hosts_file.trim_start_matches('\u{feff}')).unwrap_or_default();
    let listed = documents.first().and_then(|top| top.as_hash()).into_iter().flatten();
    let listed = Vec::from_iter(listed.filter_map(|(name, details)| Some((name.as_str()?, details))));
    let mut names =
        Vec::from_iter(listed.iter().map(|(name, _)| *name).chain(variable("GH_HOST")).chain(["github.com"]));
    names.sort_unstable();
    names.dedup();
    let login = |name: &str| {
        let is_hosted = name == "github.com" || name.ends_with(".ghe.com");
        let variables =
            if is_hosted { ["GH_TOKEN", "GITHUB_TOKEN"] } else { ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"] };
        let details = listed.iter().find(|(known, _)| *known == name).map(|(_, details)| *details);
        let detail = |key: &str| details?[key].as_str().map(str::to_owned);
        let source =
            match variables.into_iter().find_map(&variable).map(str::to_owned).or_else(|| detail("oauth_token")) {
                Some(token) => Source::Known(Secret::token(&token)),
                // It is in the desktop's keyring.
                None => details
                    .map(|_| Source::Command(["gh", "auth", "token", "--hostname", name].map(String::from).into()))?,
            };
        let prefixes = ["", "api.", "uploads."].into_iter().take(if is_hosted { 3 } else { 1 });
        let hosts = prefixes.map(|prefix| one_host(&format!("{prefix}{name}")).ok()).collect::<Option<_>>()?;
        Some(GhLogin {
            name: name.to_owned(),
            hosts,
            source,
            user: detail("user"),
            git_protocol: detail("git_protocol"),
        })
    };
    names.into_iter().filter_map(login).collect()
}
