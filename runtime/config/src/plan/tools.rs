//! Lets everyday tools work: their settings are shown, their credentials are not, and their caches are private.

use std::path::{Path, PathBuf};

use run_code_policy::tools::{ProgramSettings, program_of};
use run_code_policy::{Kind, Policy, Reason, Right, expand};

use super::Planner;
use super::redact::Scrub;
use super::tool_homes::value_of;
use super::tool_list::TOOLS;
use crate::state::CARGO_CONFIG;
use crate::{ConfigError, scrub};

/// Beneath home. They stay hidden when their directory is shown or granted.
const CREDENTIALS: &[&str] = &[".dotnet/corefx/cryptography", ".m2/settings-security.xml", ".nvm/.npmrc"];

/// The machine's settings that may hold a token, or a proxy's password.
const SYSTEM_SETTINGS: &[(&str, Scrub)] = &[
    ("/etc/conda/.condarc", scrub::yaml),
    ("/etc/conda/condarc", scrub::yaml),
    ("/etc/environment", scrub::lines),
    ("/etc/gemrc", scrub::yaml),
    ("/etc/maven/settings.xml", scrub::maven),
    ("/etc/mise/config.toml", scrub::toml),
    ("/etc/npmrc", scrub::npm),
    ("/etc/pip.conf", scrub::ini),
    ("/etc/uv/uv.toml", scrub::toml),
    ("/etc/xdg/pip/pip.conf", scrub::ini),
];

/// Variables that name a file of settings. A tool that does not find it would go on with its defaults.
const SETTINGS_VARIABLES: &[(&str, Scrub)] = &[
    ("BUNDLE_USER_CONFIG", scrub::bundler),
    ("CONDARC", scrub::yaml),
    ("GEMRC", scrub::yaml),
    ("GOENV", scrub::lines),
    ("MAMBARC", scrub::yaml),
    ("MISE_GLOBAL_CONFIG_FILE", scrub::toml),
    ("NPM_CONFIG_GLOBALCONFIG", scrub::npm),
    ("PIP_CONFIG_FILE", scrub::ini),
    ("UV_CONFIG_FILE", scrub::toml),
    ("npm_config_globalconfig", scrub::npm),
];

/// A variable whose name ends in one of these, in either case, names trusted certificates.
#[rustfmt::skip]
const CERTIFICATE_ENDINGS: &[&str] = &[
    "CAFILE", "CAINFO", "CAPATH", "CA_BUNDLE", "CA_CERT", "CA_CERTS", "CA_FILE", "CA_FILE_PATH", "CONDA_SSL_VERIFY",
    "DENO_CERT", "PIP_CERT", "SSL_CERT_DIR", "SSL_CERT_FILE", "SSL_ROOTS_FILE_PATH",
];

impl Planner<'_> {
    pub(super) fn cargo_home(&self) -> PathBuf {
        self.machine.path("CARGO_HOME").map_or_else(|| self.home.join(".cargo"), Path::to_owned)
    }

    /// Gives the directory in which programs keep the user's settings.
    pub(super) fn config_home(&self) -> PathBuf {
        self.machine.path("XDG_CONFIG_HOME").map_or_else(|| self.project.home.join(".config"), Path::to_owned)
    }

    pub(super) fn npmrc(&self) -> PathBuf {
        let named = self.machine.path("npm_config_userconfig").or(self.machine.path("NPM_CONFIG_USERCONFIG"));
        named.map_or_else(|| self.home.join(".npmrc"), Path::to_owned)
    }

    /// What hides or redacts applies under `none` too, or a project that chose it would uncover the user's grants.
    pub(super) fn add_tool_settings(&mut self) -> Result<(), ConfigError> {
        let (machine, home, cargo) = (self.machine, self.home.clone(), self.cargo_home());
        let credentials = CREDENTIALS.iter().map(|name| home.join(name));
        for path in credentials.chain(["credentials", "credentials.toml"].map(|name| cargo.join(name))) {
            self.hide(&path, Reason::Credentials);
        }
        for (file, scrub) in SYSTEM_SETTINGS {
            self.redact(Path::new(file), *scrub);
        }
        for (name, file, scrub) in
            SETTINGS_VARIABLES.iter().filter_map(|(name, scrub)| Some((name, machine.path(name)?, scrub)))
        {
            self.show_settings(file, *scrub, Some(name));
        }
        for (name, scrub, variable) in TOOLS.iter().flat_map(|tool| tool.settings) {
            if let Some(file) = self.locate(name, "") {
                self.show_settings(&file, *scrub, *variable);
            }
        }
        let npm = self.npmrc();
        self.show_settings(&npm, scrub::npm, Some("npm_config_userconfig"));
        self.add_cargo_config(&cargo)?;

        let is_certificate =
            |name: &str| CERTIFICATE_ENDINGS.iter().any(|end| name.to_ascii_uppercase().ends_with(end));
        for (_, places) in machine.env.iter().filter(|(name, _)| is_certificate(name)) {
            places.split(':').for_each(|place| self.show_certificates(Path::new(place)));
        }
        let pip = [home.join(".pip/pip.conf"), self.config_home().join("pip/pip.conf")];
        let pip = pip.iter().map(PathBuf::as_path).chain(machine.path("PIP_CONFIG_FILE"));
        for (file, key) in pip.map(|file| (file, "cert")).chain([(npm.as_path(), "cafile")]) {
            let text = self.users_text(file);
            for named in text.lines().filter_map(|line| value_of(line, key)) {
                self.show_certificates(&expand(Path::new(named), Path::new(""), &home));
            }
        }
        Ok(())
    }

    /// Lists the settings that exist, with the programs that look for them: the known tools', and each entry of `~/.config`.
    pub(super) fn program_settings(&mut self) -> Vec<ProgramSettings> {
        let mut found = Vec::new();
        for tool in TOOLS {
            for place in tool.settings.iter().map(|(place, ..)| place).chain(tool.hidden) {
                let Some(file) = self.locate(place, "").map(|file| self.survey.resolve(&file)) else { continue };
                let is_detoured = self
                    .copy_of(&file.real)
                    .is_some_and(|copy| self.settings_variables.iter().any(|(_, own)| *own == copy));
                if file.kind.is_some() && !is_detoured {
                    found.extend(tool.programs.iter().map(|program| (program.to_string(), file.real.clone())));
                }
            }
        }
        let directory = self.survey.resolve(&self.config_home()).real;
        for (name, _) in self.survey.list(&directory).iter() {
            found.extend(name.to_str().and_then(program_of).map(|program| (program.to_owned(), directory.join(name))));
        }
        found.retain(|_| self.uses_host_tools());
        found.into_iter().map(|(program, path)| ProgramSettings { program, path }).collect()
    }

    pub(super) fn show_certificates(&mut self, place: &Path) {
        let is_narrow = place.is_absolute() && !self.project.is_home_or_above(&self.survey.resolve(place).real);
        self.certificates.extend(is_narrow.then(|| place.to_owned()));
        if is_narrow && self.uses_host_tools() {
            self.show(place, Reason::Toolchain);
        }
    }

    /// Shows a file of settings. Where its copy cannot take its place, `variable` sends the tool to the copy.
    fn show_settings(&mut self, file: &Path, scrub: Scrub, variable: Option<&'static str>) {
        self.redact(file, scrub);
        if !self.uses_host_tools() || self.follow(file).is_none_or(|found| found.kind != Some(Kind::File)) {
            return;
        }
        self.show(file, Reason::Toolchain);
        if let Some((name, copy)) = variable.zip(self.copy_of(file)).filter(|_| !self.can_replace_files()) {
            self.show_copy(&copy);
            self.settings_variables.push((name, copy));
        }
    }

    fn add_cargo_config(&mut self, cargo: &Path) -> Result<(), ConfigError> {
        // Cargo prefers the name without an extension.
        let [old, new] = ["config", "config.toml"].map(|name| cargo.join(name));
        let has_old = self.survey.resolve(&old).kind.is_some();
        if has_old {
            self.hide(&new, Reason::Credentials);
        }
        let file = if has_old { old } else { new };
        self.show_settings(&file, scrub::cargo, None);
        if self.uses_host_tools() {
            // The private cargo home has a link to this copy in any case.
            let found = self.follow(&file).and_then(|_| self.scrubbed(&file, scrub::cargo));
            let copy = self.store_copy(CARGO_CONFIG, &found.map(|(.., scrubbed)| scrubbed).unwrap_or_default())?;
            self.show_copy(&copy);
        }
        Ok(())
    }

    pub(super) fn variables(&mut self, policy: &mut Policy, temp: &Path) -> Vec<(&'static str, PathBuf)> {
        let state = &self.project.state;
        let temp = if policy.right_at(temp) == Right::Write { Path::new("/tmp") } else { &state.temp };
        let set_too = ["TMP", "TEMP"].into_iter().filter(|name| self.machine.variable(name).is_some());
        let mut variables = Vec::from_iter(["TMPDIR"].into_iter().chain(set_too).map(|name| (name, temp.to_owned())));
        variables.extend(self.add_detours(policy));
        variables.extend(self.settings_variables.iter().cloned());
        variables
    }
}
