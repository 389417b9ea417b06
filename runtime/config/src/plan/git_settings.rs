//! Reads git's config files, shows the user's own, and takes the credentials out of all.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use run_code_policy::git::syntax::{self, Content, Entry, quoted};
use run_code_policy::{Reason, git, holds};

use super::Planner;
use crate::{ConfigError, scrub, state};

/// Git's own bound on nested includes. It serves for nested submodules too.
pub(super) const MAX_DEPTH: usize = 10;
/// The user's files may include each other many times over, which must not hold up a load.
const MAX_RELOCATED: usize = 10_000;
/// Lists the configs of the project's submodules that have held credentials. Each path ends in a zero byte.
const REDACTED_BEFORE: &str = "redacted-git-v1";

/// What reading the config files has turned up.
#[derive(Default)]
pub(super) struct GitConfig {
    files: Vec<PathBuf>,
    /// Those that are the user's or the machine's own, and are shown.
    shown: Vec<PathBuf>,
    pub templates: Vec<PathBuf>,
}

/// Whose word a config file is, with all that it includes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    /// The user's config, or that of the project's own repository. A run can make only harmless changes there.
    Guarded,
    /// A repository that a run may have prepared, or named in `.gitmodules`.
    Named,
}

/// The settings of one repository, or the user's, in their order.
pub(super) struct Reading {
    pub settings: Vec<Entry>,
    origin: Origin,
    /// Each file with all that decides what comes of it. Files may include each other many times over.
    done: HashSet<(PathBuf, PathBuf, bool, usize)>,
}

impl Reading {
    pub fn new(origin: Origin) -> Self {
        Self { settings: Vec::new(), origin, done: HashSet::new() }
    }
}

pub(super) struct GitSetting {
    pub setting: Entry,
    /// The real path of its file.
    pub file: PathBuf,
    /// Whether that is the user's or the machine's own, which no run can have written.
    pub is_users: bool,
    pub origin: Origin,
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
    pub(super) fn add_user_git_config(&mut self, config: &mut GitConfig) -> Result<Vec<Entry>, ConfigError> {
        let (directory, shown) = (self.config_home().join("git"), self.uses_host_tools());
        if shown {
            ["ignore", "attributes"].iter().for_each(|name| self.show(&directory.join(name), Reason::Toolchain));
        }
        self.hide(&directory.join("credentials"), Reason::Credentials);
        let mut reading = Reading::new(Origin::Guarded);
        for (variable, usual) in self.shared_git_files() {
            for file in usual.iter().map(PathBuf::as_path).chain(self.machine.path(variable)) {
                self.protect(file, Reason::GitControl);
                self.read_git_config(file, shown, 0, &mut reading, config)?;
            }
        }
        if let Some(templates) = self.machine.path("GIT_TEMPLATE_DIR").filter(|_| shown) {
            self.add_templates(templates, config);
        }
        Ok(reading.settings)
    }

    /// Reads a config file, and protects those that it includes. With `shown`, they and the files that they name are
    /// made readable too.
    pub(super) fn read_git_config(
        &mut self,
        file: &Path,
        shown: bool,
        depth: usize,
        reading: &mut Reading,
        config: &mut GitConfig,
    ) -> Result<(), ConfigError> {
        let (resolved, base) = (self.survey.resolve(file), file.parent().unwrap_or(file));
        if resolved.kind.is_none() {
            return Ok(());
        }
        config.files.push(file.to_owned());
        let shown = shown && self.planted_link(&resolved).is_none();
        if shown {
            self.show(file, Reason::Toolchain);
            config.shown.push(file.to_owned());
        }
        let believed = shown && !self.is_writable_here(&resolved.real);
        if !reading.done.insert((resolved.real.clone(), self.survey.resolve(base).real, believed, depth)) {
            return Ok(());
        }
        let bytes = match self.survey.read(&resolved.real) {
            // Git would read it, and what it names would go unprotected. One that a run has made must not stop the next.
            Err(error) if error.kind() == io::ErrorKind::FileTooLarge && reading.origin == Origin::Guarded => {
                return Err(ConfigError::unreadable(file, error));
            }
            read => read.ok().flatten().unwrap_or_default(),
        };
        for setting in git::entries(&String::from_utf8_lossy(&bytes)).unwrap_or_default() {
            reading.settings.push(setting.clone());
            self.git_settings.push(GitSetting {
                setting: setting.clone(),
                file: resolved.real.clone(),
                is_users: believed,
                origin: reading.origin,
            });
            for value in setting.paths() {
                match (&*setting.section.name, &*setting.key) {
                    _ if setting.is_include() && depth < MAX_DEPTH => {
                        let included = self.locate_git_path(value, base);
                        self.protect(&included, Reason::GitControl);
                        self.read_git_config(&included, believed, depth + 1, reading, config)?;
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
        Ok(())
    }

    fn add_templates(&mut self, directory: &Path, config: &mut GitConfig) {
        self.show(directory, Reason::Toolchain);
        config.templates.push(self.protect(directory, Reason::GitControl).real);
    }

    /// Redacts the files, and each submodule's config that an earlier plan has redacted, since a run can take a submodule
    /// off every list.
    fn redact_git_files(&mut self, files: &[PathBuf]) -> Result<(), ConfigError> {
        let (list, project) = (self.project.state.config.join(REDACTED_BEFORE), self.project.path());
        let is_nested = |real: &PathBuf| {
            let is_in_repository = real.ancestors().any(|above| above.ends_with(".git") && holds(project, above));
            is_in_repository && real.ends_with("config") && *real != project.join(".git/config")
        };
        let stored = std::fs::read(&list).unwrap_or_default();
        let earlier = stored.split(|&byte| byte == 0).filter(|path| !path.is_empty());
        let earlier = Vec::from_iter(earlier.map(|path| PathBuf::from(OsStr::from_bytes(path))));
        let mut nested = BTreeSet::new();
        for file in files.iter().chain(&earlier) {
            nested.extend(self.redact_any(file, scrub::git).map(|redacted| redacted.real.clone()).filter(is_nested));
        }
        // With this, harmless changes are merged, as they are in the project's own config.
        nested.iter().for_each(|config| _ = self.protect(config, Reason::GitControl));
        // What is denied, or lies in a directory that a run has closed, may still have its token.
        let is_closed =
            |path: &Path| path.metadata().is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied);
        nested.extend(earlier.into_iter().filter(|path| self.is_denied(path) || is_closed(path)));
        let now = Vec::from_iter(nested.iter().flat_map(|path| path.as_os_str().as_bytes().iter().copied().chain([0])));
        if now == stored { Ok(()) } else { state::store(&list, &now) }
    }

    pub(super) fn redact_git_config(&mut self, config: &GitConfig) -> Result<(), ConfigError> {
        self.redact_git_files(&config.files)?;
        // With neither mounts nor a broker a redacted file is hidden, and git would stop at it.
        if self.can_replace_files() || !config.shown.iter().any(|file| self.copy_of(file).is_some()) {
            return Ok(());
        }
        for (variable, usual) in self.shared_git_files() {
            let (mut text, mut budget) = (String::new(), MAX_RELOCATED);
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
