//! Lets everyday tools work: their programs are shown, their credentials are not, and their caches
//! are private.

use std::path::{Path, PathBuf};

use run_code_policy::claims::Rank;
use run_code_policy::{Kind, Policy, Profile, Reason, Right, Source, holds};

use super::Planner;
use crate::ConfigError;
use crate::scrub;
use crate::state::{self, CARGO_CONFIG, NPM_CONFIG};

/// Beneath home.
const TOOLCHAINS: &[&str] = &[
    ".asdf",
    ".bun/bin",
    ".bun/install/global",
    ".cabal/bin",
    ".conda/envs",
    ".deno/bin",
    ".dotnet",
    ".fnm",
    ".ghcup",
    ".goenv",
    ".gradle/jdks",
    ".gradle/wrapper",
    ".jdks",
    ".linuxbrew",
    ".local/bin",
    ".local/lib",
    ".local/pipx/venvs",
    ".local/share/fnm",
    ".local/share/mise",
    ".local/share/pipx/venvs",
    ".local/share/pnpm",
    ".local/share/uv/python",
    ".local/share/uv/tools",
    ".local/share/virtualenvs",
    ".config/mise/config.toml",
    ".m2/repository",
    ".m2/wrapper",
    ".nix-profile",
    ".node-version",
    ".nodenv",
    ".npm-global/bin",
    ".npm-global/lib",
    ".nvm",
    ".nvmrc",
    ".opam",
    ".pyenv",
    ".python-version",
    ".rbenv",
    ".ruby-version",
    ".rustup",
    ".rvm",
    ".sdkman",
    ".tool-versions",
    ".virtualenvs",
    ".volta",
];

/// Beneath home. They stay hidden when their directory is shown or granted.
const CREDENTIALS: &[&str] = &[
    ".dotnet/corefx/cryptography",
    ".gradle/gradle.properties",
    ".m2/settings-security.xml",
    ".m2/settings.xml",
    ".nvm/.npmrc",
];

/// Variables that name a toolchain or a file of trusted certificates.
const NAMED_BY_VARIABLES: &[&str] = &[
    "CONDA_PREFIX",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "GOROOT",
    "JAVA_HOME",
    "NODE_EXTRA_CA_CERTS",
    "NVM_DIR",
    "PIP_CERT",
    "PYENV_ROOT",
    "REQUESTS_CA_BUNDLE",
    "RUSTUP_HOME",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "VIRTUAL_ENV",
];

/// Each variable, with its directory in the project's cache.
const CACHES: &[(&str, &str)] = &[
    ("XDG_CACHE_HOME", "xdg"),
    ("BUN_INSTALL_CACHE_DIR", "bun"),
    ("CARGO_HOME", "cargo"),
    ("CCACHE_DIR", "ccache"),
    ("COREPACK_HOME", "corepack"),
    ("DENO_DIR", "deno"),
    ("GOCACHE", "go-build"),
    ("GOMODCACHE", "go/pkg/mod"),
    ("GOPATH", "go"),
    ("GRADLE_USER_HOME", "gradle"),
    ("npm_config_cache", "npm"),
    ("PIP_CACHE_DIR", "pip"),
    ("pnpm_config_store_dir", "pnpm"),
    ("UV_CACHE_DIR", "uv"),
    ("YARN_CACHE_FOLDER", "yarn"),
    ("YARN_GLOBAL_FOLDER", "yarn-berry"),
];

impl Planner<'_> {
    /// Gives the real path of npm's config, if a copy without credentials was made of it.
    pub(super) fn add_tools(&mut self) -> Result<Option<PathBuf>, ConfigError> {
        let (machine, home) = (self.machine, self.home.clone());
        let cargo = machine.path("CARGO_HOME").map_or_else(|| home.join(".cargo"), Path::to_owned);
        let on_path = machine.variable("PATH").unwrap_or_default().split(':').map(Path::new);
        let named = on_path
            .filter(|path| path.is_absolute())
            .chain(NAMED_BY_VARIABLES.iter().filter_map(|name| machine.path(name)));
        let listed = TOOLCHAINS
            .iter()
            .map(|name| home.join(name))
            .chain(["bin", "env", "registry"].map(|name| cargo.join(name)));
        if self.settings.profile != Profile::None {
            listed.chain(named.map(Path::to_owned)).for_each(|path| self.show(&path, Reason::Toolchain));
        }
        // Under `none` too, or a project that chose it would uncover these beneath the user's grants.
        let credentials = CREDENTIALS.iter().map(|name| home.join(name));
        for path in credentials.chain(["credentials", "credentials.toml"].map(|name| cargo.join(name))) {
            self.hide(&path, Reason::Credentials);
        }
        // Cargo prefers the name without an extension.
        let [old, new] = ["config", "config.toml"].map(|name| cargo.join(name));
        if self.survey.resolve(&old).kind.is_some() {
            self.hide(&new, Reason::Credentials);
            self.show_scrubbed(&old, CARGO_CONFIG, scrub::cargo)?;
        } else {
            self.show_scrubbed(&new, CARGO_CONFIG, scrub::cargo)?;
        }
        let npm = machine.path("npm_config_userconfig").or(machine.path("NPM_CONFIG_USERCONFIG"));
        self.show_scrubbed(&npm.map_or_else(|| home.join(".npmrc"), Path::to_owned), NPM_CONFIG, scrub::npm)
    }

    fn show_scrubbed(
        &mut self,
        file: &Path,
        name: &str,
        scrub: fn(&str) -> String,
    ) -> Result<Option<PathBuf>, ConfigError> {
        let copy = self.project.state.config.join(name);
        let resolved = self.follow(file).filter(|resolved| resolved.kind == Some(Kind::File));
        // Nothing can be said of a text in another encoding.
        let scrub = |text: &str| if text.contains('\0') { String::new() } else { scrub(text) };
        if self.settings.profile == Profile::None {
            let has_credentials = |real: &PathBuf| self.survey.text(real).is_some_and(|text| scrub(&text) != text);
            if let Some(real) = resolved.map(|resolved| resolved.real).filter(has_credentials) {
                self.claims.hide(&real, Rank::Named, Reason::Credentials);
            }
            return Ok(None);
        }
        let Some((text, resolved)) = resolved.and_then(|resolved| Some((self.survey.text(&resolved.real)?, resolved)))
        else {
            // The private cargo home has a link to it in any case.
            state::store(&copy, b"")?;
            self.claims.grant(&copy, Rank::Implied, Right::Read, Reason::Toolchain);
            return Ok(None);
        };
        if self.denied.iter().any(|(path, most, _)| *most == Right::Hidden && holds(path, &resolved.real)) {
            return Ok(None);
        }
        let scrubbed = scrub(&text);
        state::store(&copy, scrubbed.as_bytes())?;
        self.claims.grant(&copy, Rank::Implied, Right::Read, Reason::Toolchain);
        if scrubbed == text {
            self.grant(&resolved, Rank::Implied, Right::Read, Reason::Toolchain);
            return Ok(Some(resolved.real));
        }
        self.claims.hide(&resolved.real, Rank::Named, Reason::Credentials);
        if self.machine.namespaces {
            self.claims.substitute(&resolved.real, Right::Read, Source::Replaced(copy), Reason::Credentials);
            self.show_links(&resolved, Rank::Implied);
        }
        Ok(Some(resolved.real))
    }

    pub(super) fn variables(
        &self,
        policy: &Policy,
        temp: &Path,
        npm_config: Option<PathBuf>,
    ) -> Vec<(&'static str, PathBuf)> {
        let state = &self.project.state;
        let temp = if policy.right_at(temp) == Right::Write { Path::new("/tmp") } else { &state.temp };
        let set_too = ["TMP", "TEMP"].into_iter().filter(|name| self.machine.variable(name).is_some());
        let mut variables = Vec::from_iter(["TMPDIR"].into_iter().chain(set_too).map(|name| (name, temp.to_owned())));
        variables.extend(CACHES.iter().map(|&(name, directory)| (name, state.cache.join(directory))));
        // Where the file itself can be read, it holds no credentials or the user has granted them.
        if npm_config.is_some_and(|file| policy.right_at(&file) == Right::Hidden || policy.host_path(&file) != file) {
            variables.push(("npm_config_userconfig", state.config.join(NPM_CONFIG)));
        }
        variables
    }
}
