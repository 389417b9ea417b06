//! Reads git's config files, shows the user's own, and takes the credentials out of all.

use std::path::{Path, PathBuf};

use run_code_policy::git::syntax::{self, Content, Entry, quoted};
use run_code_policy::{Reason, git};

use super::Planner;
use crate::{ConfigError, scrub, state};

/// Git's own bound on nested includes. It serves for nested submodules too.
pub(super) const MAX_DEPTH: usize = 10;
/// Files that include each other many times over must not hold up a load.
const MAX_SETTINGS: usize = 10_000;

/// What reading the config files has turned up.
#[derive(Default)]
pub(super) struct GitConfig {
    files: Vec<PathBuf>,
    /// Those that are the user's or the machine's own, and are shown.
    shown: Vec<PathBuf>,
    pub templates: Vec<PathBuf>,
}

pub(super) struct GitSetting {
    pub setting: Entry,
    /// The real path of its file.
    pub file: PathBuf,
    /// Whether that is the user's or the machine's own, which no run can have written.
    pub is_users: bool,
}

impl Planner<'_> {
    pub(super) fn locate_git_path(&mut self, path: &str, base: &Path) -> PathBuf {
        git::locate(path, base, &self.project.home, |accounts| self.survey.text(accounts))
    }

    /// Gives the files that git reads for all repositories, with the variable that names others in their place.
    fn shared_git_files(&self) -> [(&'static str, Vec<PathBuf>); 2] {
        let own = vec![self.config_home().join("git/config"), self.project.home.join(".gitconfig")];
        [("GIT_CONFIG_SYSTEM", vec!["/etc/gitconfig".into()]), ("GIT_CONFIG_GLOBAL", own)]
    }

    /// Gives the settings that apply to all repositories.
    pub(super) fn add_user_git_config(&mut self, config: &mut GitConfig) -> Vec<Entry> {
        let (directory, shown) = (self.config_home().join("git"), self.uses_host_tools());
        if shown {
            ["ignore", "attributes"].iter().for_each(|name| self.show(&directory.join(name), Reason::Toolchain));
        }
        self.hide(&directory.join("credentials"), Reason::Credentials);
        let mut settings = Vec::new();
        for (variable, usual) in self.shared_git_files() {
            for file in usual.iter().map(PathBuf::as_path).chain(self.machine.path(variable)) {
                self.protect(file, Reason::GitControl);
                self.read_git_config(file, shown, 0, &mut settings, config);
            }
        }
        if let Some(templates) = self.machine.path("GIT_TEMPLATE_DIR").filter(|_| shown) {
            self.add_templates(templates, config);
        }
        settings
    }

    /// Reads a config file, and protects those that it includes. With `shown`, they and the files that they name are
    /// made readable too.
    pub(super) fn read_git_config(
        &mut self,
        file: &Path,
        shown: bool,
        depth: usize,
        settings: &mut Vec<Entry>,
        config: &mut GitConfig,
    ) {
        let resolved = self.survey.resolve(file);
        if resolved.kind.is_none() {
            return;
        }
        config.files.push(file.to_owned());
        let shown = shown && self.planted_link(&resolved).is_none();
        if shown {
            self.show(file, Reason::Toolchain);
            config.shown.push(file.to_owned());
        }
        let believed = shown && !self.is_writable_here(&resolved.real);
        for setting in git::entries(&self.survey.text(&resolved.real).unwrap_or_default()).unwrap_or_default() {
            settings.push(setting.clone());
            self.git_settings.push(GitSetting {
                setting: setting.clone(),
                file: resolved.real.clone(),
                is_users: believed,
            });
            for value in setting.paths() {
                let base = file.parent().unwrap_or(file);
                match (&*setting.section.name, &*setting.key) {
                    _ if setting.is_include() && depth < MAX_DEPTH && settings.len() < MAX_SETTINGS => {
                        let included = self.locate_git_path(value, base);
                        self.protect(&included, Reason::GitControl);
                        self.read_git_config(&included, believed, depth + 1, settings, config);
                    }
                    _ if !believed || !value.starts_with(['/', '~']) => {}
                    ("core", "excludesfile" | "attributesfile" | "hookspath")
                    | ("commit", "template")
                    | ("gpg", "allowedsignersfile") => {
                        let path = self.locate_git_path(value, base);
                        self.show(&path, Reason::Toolchain);
                    }
                    ("init", "templatedir") => {
                        let path = self.locate_git_path(value, base);
                        self.add_templates(&path, config);
                    }
                    ("http", "sslcainfo" | "sslcapath") => {
                        let path = self.locate_git_path(value, base);
                        self.show_certificates(&path);
                    }
                    _ => {}
                }
            }
        }
    }

    fn add_templates(&mut self, directory: &Path, config: &mut GitConfig) {
        self.show(directory, Reason::Toolchain);
        config.templates.push(self.protect(directory, Reason::GitControl).real);
    }

    pub(super) fn redact_git_config(&mut self, config: &GitConfig) -> Result<(), ConfigError> {
        config.files.iter().try_for_each(|file| self.redact(file, scrub::git))?;
        // With neither mounts nor a broker a redacted file is hidden, and git would stop at it.
        if self.can_replace_files() || !config.shown.iter().any(|file| self.copy_of(file).is_some()) {
            return Ok(());
        }
        for (variable, usual) in self.shared_git_files() {
            let (mut text, mut budget) = (String::new(), MAX_SETTINGS);
            for file in self.machine.path(variable).map_or(usual, |named| vec![named.to_owned()]) {
                text += &format!("[include]\n\tpath = {}\n", self.relocate(&file, 0, &mut budget, config)?);
            }
            let top = self.store_copy(variable, &text)?;
            self.show_copy(&top);
            self.settings_variables.push((variable, top));
        }
        Ok(())
    }

    /// Copies a file without its credentials, and those that it includes. Gives the value that includes the copy.
    fn relocate(
        &mut self,
        file: &Path,
        depth: usize,
        budget: &mut usize,
        config: &GitConfig,
    ) -> Result<String, ConfigError> {
        *budget = budget.saturating_sub(1);
        let is_wanted = depth < MAX_DEPTH && *budget > 0 && config.shown.iter().any(|shown| shown == file);
        let mut text = self.scrubbed(file, scrub::git).filter(|_| is_wanted).map(|(.., text)| text).unwrap_or_default();
        for item in syntax::parse(&text).unwrap_or_default().into_iter().rev() {
            if let Content::Entry(setting) = item.content
                && let Some(value) = setting.paths().next().filter(|_| setting.is_include())
            {
                let included = self.locate_git_path(value, file.parent().unwrap_or(file));
                text.replace_range(
                    item.span,
                    &format!("path = {}", self.relocate(&included, depth + 1, budget, config)?),
                );
            }
        }
        let copy = self.store_copy(&state::sha256(text.as_bytes())[..20], &text)?;
        self.show_copy(&copy);
        Ok(quoted(&copy.to_string_lossy()))
    }
}
