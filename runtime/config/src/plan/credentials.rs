//! Finds the user's logins among what the plan has hidden, and guards what a credential rests on.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use run_code_policy::credentials::LoginRight;
use run_code_policy::{Kind, Policy, Profile, Reach, Reason, expand, git, holds};

use super::Planner;
use super::git_settings::{GitSetting, Origin};
use crate::credentials::{
    Credential, Credentials, GitLogins, Registry, Source, gh_logins, git_logins, netrc_logins, npm_registries,
    url_logins, words_of,
};
use crate::scrub;
use crate::survey::is_program;

/// Variables that name a package index, and may have its login in them.
pub(crate) const INDEX_VARIABLES: &[&str] =
    &["PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "UV_DEFAULT_INDEX", "UV_EXTRA_INDEX_URL", "UV_INDEX", "UV_INDEX_URL"];

/// The supervisor's own TLS takes roots from these, and a relative path from its working directory.
const ROOT_VARIABLES: [&str; 3] = ["NODE_EXTRA_CA_CERTS", "SSL_CERT_DIR", "SSL_CERT_FILE"];

/// Says whether a path is a file and no program. A file that was copied from another system often has an execute bit.
fn is_data(path: &Path) -> bool {
    let is_code = || {
        let mut start = [0; 4];
        File::open(path).and_then(|mut file| file.read(&mut start)).is_err()
            || start.starts_with(b"#!")
            || start == *b"\x7fELF"
    };
    path.is_file() && !(is_program(path) && is_code())
}

impl Planner<'_> {
    /// Comes after git's and the tools' settings have been read.
    pub(super) fn add_credentials(&mut self, policy: &Policy, named: Vec<Credential>) -> Credentials {
        let mut credentials = Credentials {
            sources: named.iter().flat_map(|credential| self.files_behind(&credential.source)).collect(),
            allowed: self.settings.allow.login.entries.iter().flat_map(|entry| LoginRight::parse(entry)).collect(),
            directory: self.project.state.runs.clone(),
            named,
            ..Credentials::default()
        };
        credentials.sources.iter().for_each(|source| self.hide(source, Reason::Credentials));
        if self.uses_host_tools() {
            credentials.logins.ssh_agent = self.ssh_agent(policy);
        }
        if self.uses_host_tools() && policy.network.reach() != Reach::None {
            // What a run can see needs no login of ours.
            let machine = self.machine;
            let hidden = |name: &str| {
                let is_free = policy.variables.is_left_to_logins(name);
                machine
                    .variable(name)
                    .filter(|value| is_free && !policy.variables.passes(Profile::Workspace, name, value))
            };
            let logins = &mut credentials.logins;
            (logins.git, logins.gpg) = (self.git_logins(policy), self.gpg_program());
            (logins.npm_settings, logins.registries) = self.registries(hidden);
            let netrc = self.home.join(".netrc");
            let text = self.is_left_to_logins(&netrc).then(|| self.survey.text(&netrc)).flatten();
            for (url, secret) in netrc_logins(&text.unwrap_or_default()) {
                logins.git.in_settings.insert(0, (url.clone(), secret.clone()));
                logins.registries.push(Registry { url, secret, npm_key: None });
            }
            let directory = self.gh_directory();
            if self.is_left_to_logins(&directory.join("hosts.yml")) {
                let mut text = |name| self.survey.text(&directory.join(name)).unwrap_or_default();
                logins.gh = gh_logins(&text("hosts.yml"), |name| {
                    if name == "GH_HOST" { machine.variable(name) } else { hidden(name) }
                });
                logins.gh_settings =
                    if logins.gh.is_empty() { String::new() } else { scrub::yaml(&text("config.yml")) };
            }
        }
        if !credentials.named.is_empty() || credentials.logins.are_for_https() {
            self.add_authorities(&mut credentials);
        }
        if policy.commands && !credentials.is_empty() {
            self.show_copy(&credentials.directory);
        }
        credentials
    }

    /// Finds the certificates that the user trusts, and protects them. A run that added its own could pose as a host.
    fn add_authorities(&mut self, credentials: &mut Credentials) {
        let (mut places, mut named) = (std::mem::take(&mut self.certificates), Vec::new());
        for GitSetting { setting, origin, .. } in &self.git_settings {
            credentials.git_has_certificate_directory |= setting.is("http", "sslcapath");
            if setting.is("http", "sslcainfo") {
                named.extend(setting.paths().filter(|_| *origin == Origin::Guarded).map(str::to_owned));
                credentials
                    .git_certificate_keys
                    .extend(setting.section.subsection.iter().map(|url| format!("http.{url}.sslCAInfo")));
            }
        }
        places.extend(named.iter().map(|path| self.locate_git_path(path, self.project.path())));
        let roots =
            ROOT_VARIABLES.iter().filter_map(|name| self.machine.variable(name)).flat_map(|value| value.split(':'));
        places.extend(roots.filter(|place| !place.starts_with('/')).flat_map(std::path::absolute));
        for place in places {
            let found = self.protect(&place, Reason::Authorities);
            credentials.trusted_files.extend((found.kind == Some(Kind::File)).then_some(found.real));
        }
        credentials.trusted_files.sort();
        credentials.trusted_files.dedup();
        credentials.npm_has_own_roots =
            self.machine.env.iter().any(|(name, _)| name.eq_ignore_ascii_case("npm_config_cafile"))
                || self
                    .survey
                    .text(&self.npmrc())
                    .is_some_and(|text| text.lines().any(|line| line.trim_start().starts_with("cafile")));
    }

    /// Says whether the user has neither granted a file with a login nor denied it.
    fn is_left_to_logins(&mut self, file: &Path) -> bool {
        let real = self.survey.resolve(file).real;
        !self.is_denied(&real) && !self.is_named_in_home(&real)
    }

    /// Says whether a grant shows a file in one of home's dot-entries, which a grant of home or above does not.
    fn is_named_in_home(&mut self, real: &Path) -> bool {
        self.named_grants().iter().any(|(path, _)| {
            let granted = self.survey.resolve(path).real;
            real.starts_with(&granted) && !self.project.is_home_or_above(&granted)
        })
    }

    fn gh_directory(&self) -> PathBuf {
        self.machine.path("GH_CONFIG_DIR").map_or_else(|| self.config_home().join("gh"), Path::to_owned)
    }

    fn git_stores(&self) -> Vec<PathBuf> {
        vec![
            self.home.join(".git-credentials"),
            self.config_home().join("git/credentials"),
            self.gh_directory().join("hosts.yml"),
        ]
    }

    /// Lists the files that a source is known to read its secret from.
    fn files_behind(&mut self, source: &Source) -> Vec<PathBuf> {
        let files = match source {
            Source::Known(_) => Vec::new(),
            Source::Git(_) => self.git_stores(),
            Source::Command(words) if words.first().is_some_and(|program| Path::new(program).ends_with("gh")) => {
                vec![self.gh_directory().join("hosts.yml")]
            }
            Source::Command(words) => {
                let arguments = words.iter().skip(1).flat_map(|word| [word.as_str()].into_iter().chain(words_of(word)));
                let paths = arguments.map(|word| expand(word.as_ref(), "".as_ref(), &self.project.home));
                paths.filter(|path| path.is_absolute() && is_data(path)).collect()
            }
        };
        files.iter().map(|file| self.survey.resolve(file).real).collect()
    }

    fn git_logins(&mut self, policy: &Policy) -> GitLogins {
        let own = self.git_settings.iter().filter(|found| found.is_users).map(|found| &found.setting);
        let helpers =
            own.filter(|setting| setting.is("credential", "helper")).filter_map(|setting| setting.value.clone());
        let helpers = Vec::from_iter(helpers.filter(|helper| !helper.is_empty()));
        let is_mentioned = |name: &String| helpers.iter().any(|helper| helper.contains(name.trim_end_matches('*')));
        let helpers_work_inside =
            policy.variables.allowed.iter().any(|name| name.starts_with("GH_") || is_mentioned(name))
                || (!self.named_grants().is_empty()
                    && self.git_stores().iter().any(|store| self.is_named_in_home(store)));
        // A run can name any repository in `.gitmodules`, and must not get the use of another project's token.
        let own = Vec::from_iter([self.project.path().to_owned()].into_iter().chain(self.outside_git_directory()));
        let gives_logins = |found: &&GitSetting| {
            (found.origin == Origin::Guarded || own.iter().any(|own| holds(own, &found.file)))
                && self.redacted.iter().any(|redacted| redacted.real == found.file)
        };
        let settings = self.git_settings.iter().filter(gives_logins).map(|found| found.setting.clone());
        GitLogins { helpers, helpers_work_inside, in_settings: git_logins(&Vec::from_iter(settings)) }
    }

    /// Gives the user's `.npmrc` without credentials, and the logins that have been taken out of installers' settings.
    fn registries<'v>(&mut self, hidden: impl Fn(&str) -> Option<&'v str>) -> (String, Vec<Registry>) {
        let (own_npmrc, mut npm_settings) = (self.survey.resolve(&self.npmrc()).real, None);
        let from_url = |(url, secret)| Registry { url, secret, npm_key: None };
        let mut registries =
            Vec::from_iter(INDEX_VARIABLES.iter().filter_map(|name| hidden(name)).flat_map(url_logins).map(from_url));
        let files = self.redacted.iter().filter(|redacted| redacted.gives_logins).map(|redacted| redacted.real.clone());
        for file in Vec::from_iter(files) {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            let is_named = |variable| {
                self.machine.path(variable).is_some_and(|named| named.canonicalize().is_ok_and(|named| named == file))
            };
            let is_npm = file == own_npmrc || name.ends_with("npmrc");
            let is_python = ["pip.conf", "uv.toml"].contains(&&*name)
                || ["PIP_CONFIG_FILE", "UV_CONFIG_FILE"].into_iter().any(is_named);
            if !(is_npm || is_python) || self.copy_of(&file).is_none() {
                continue;
            }
            let text = self.survey.text(&file).unwrap_or_default();
            // A run could have written a file that sends any variable to its own host.
            let is_users = !self.is_writable_anywhere(&file);
            registries.extend(npm_registries(&text, |name| hidden(name).filter(|_| is_users)));
            registries.extend(url_logins(&text).into_iter().map(from_url));
            npm_settings = npm_settings.or((file == own_npmrc).then(|| scrub::npm(&text)));
        }
        let is_for_npm = registries.iter().any(|registry| registry.npm_key.is_some());
        let unredacted = || is_for_npm.then(|| self.scrubbed(&own_npmrc, scrub::npm)).flatten().map(|(.., text)| text);
        (npm_settings.or_else(unredacted).unwrap_or_default(), registries)
    }

    /// Finds the user's agent, and shows the public key that git signs with.
    fn ssh_agent(&mut self, policy: &Policy) -> Option<PathBuf> {
        const NAME: &str = "SSH_AUTH_SOCK";
        let socket = self.machine.path(NAME)?;
        let is_hidden =
            policy.variables.is_left_to_logins(NAME) && !policy.variables.passes(Profile::Workspace, NAME, "/");
        if !is_hidden || self.survey.resolve(socket).kind.is_none() || !socket.metadata().ok()?.file_type().is_socket()
        {
            return None;
        }
        let settings = Vec::from_iter(self.git_settings.iter().map(|found| found.setting.clone()));
        for named in git::paths(&settings, "user", "signingkey").filter(|named| named.starts_with(['/', '~'])) {
            let public = self.locate_git_path(&format!("{}.pub", named.trim_end_matches(".pub")), self.project.path());
            // A run can set this key, so it must not be a way to name any file.
            if self
                .survey
                .text(&public)
                .is_some_and(|text| ["ssh-", "ecdsa-", "sk-"].iter().any(|kind| text.starts_with(kind)))
            {
                self.show(&public, Reason::Toolchain);
            }
        }
        Some(socket.to_owned())
    }

    fn gpg_program(&mut self) -> Option<String> {
        let last = |section, key, users_only: bool| {
            let found = self
                .git_settings
                .iter()
                .rfind(|found| found.setting.is(section, key) && (found.is_users || !users_only));
            found.map(|found| found.setting.value.clone().unwrap_or_default())
        };
        let signs = [("user", "signingkey"), ("commit", "gpgsign"), ("tag", "gpgsign")]
            .iter()
            .any(|(section, key)| last(section, key, false).is_some());
        let program = last("gpg", "program", true).unwrap_or_else(|| "gpg".into());
        let is_openpgp = last("gpg", "format", false).is_none_or(|format| format == "openpgp");
        let keys = self.machine.path("GNUPGHOME").map_or_else(|| self.home.join(".gnupg"), Path::to_owned);
        (signs && is_openpgp && self.is_left_to_logins(&keys)).then_some(program)
    }
}
