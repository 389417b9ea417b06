//! Lets git work, and protects whatever would make it run code later, outside a jail.
//!
//! A run may have written any pointer read here. Each is followed to protect, but a place is
//! granted only on the word of files that lie outside the run's reach.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use run_code_policy::claims::Rank;
use run_code_policy::{Kind, Profile, Reason, Right};

use super::Planner;
use super::git_config::{self, Setting};
use crate::project::expand;

/// Git's own bound on nested includes. It serves for nested submodules too.
const MAX_DEPTH: usize = 10;

/// One pass over the repositories.
#[derive(Default)]
struct Visit {
    /// Each `core.hooksPath` that applies to all repositories.
    shared_hooks: Vec<String>,
    seen: HashSet<PathBuf>,
    ahead: Vec<Step>,
}

enum Step {
    /// A directory that may hold a `.git`.
    Worktree(PathBuf),
    /// A git directory, with its work tree if that is known.
    Repository(PathBuf, Option<PathBuf>),
}

fn values<'s>(settings: &'s [Setting], section: &'s str, key: &'s str) -> impl Iterator<Item = &'s str> {
    let matching = settings.iter().filter(move |setting| setting.section == section && setting.key == key);
    matching.map(|setting| setting.value.as_str()).filter(|value| !value.is_empty())
}

impl Planner<'_> {
    pub(super) fn add_git(&mut self) {
        let mut visit = Visit { shared_hooks: self.add_global_git_config(), ..Visit::default() };
        visit.ahead.extend(self.project.path().ancestors().map(|directory| Step::Worktree(directory.to_owned())));
        while let Some(step) = visit.ahead.pop() {
            match step {
                Step::Worktree(directory) => self.protect_worktree(&directory, &mut visit),
                Step::Repository(directory, worktree) => self.protect_repository(&directory, worktree, &mut visit),
            }
        }
        self.add_outside_git_directory();
    }

    pub(super) fn add_outside_git_directory(&mut self) {
        if self.settings.profile != Profile::None
            && let Some(directory) = self.outside_git_directory()
        {
            let right = if self.settings.profile >= Profile::Workspace { Right::Write } else { Right::Read };
            self.claims.grant(&directory, Rank::Implied, right, Reason::GitDirectory);
        }
    }

    /// Gives each `core.hooksPath` in it.
    fn add_global_git_config(&mut self) -> Vec<String> {
        let (machine, home) = (self.machine, &self.project.home);
        let directory =
            machine.path("XDG_CONFIG_HOME").map_or_else(|| home.join(".config"), Path::to_owned).join("git");
        let shown = self.reads_host();
        if shown {
            self.show(&directory, Reason::Toolchain);
        }
        self.hide(&directory.join("credentials"), Reason::Credentials);
        let named = ["GIT_CONFIG_SYSTEM", "GIT_CONFIG_GLOBAL"].into_iter().filter_map(|name| machine.path(name));
        let usual = ["/etc/gitconfig".into(), directory.join("config"), home.join(".gitconfig")];
        let mut settings = Vec::new();
        for file in usual.iter().map(PathBuf::as_path).chain(named) {
            self.read_git_config(file, shown, 0, &mut settings);
        }
        values(&settings, "core", "hookspath").map(str::to_owned).collect()
    }

    /// Protects a config file and those that it includes. With `shown`, they and the files that
    /// they name are made readable too.
    fn read_git_config(&mut self, file: &Path, shown: bool, depth: usize, settings: &mut Vec<Setting>) {
        let resolved = self.protect(file, Reason::GitControl);
        let Some(text) = resolved.kind.and_then(|_| self.survey.text(&resolved.real)) else { return };
        if shown {
            self.show(file, Reason::Toolchain);
        }
        let believed = shown && self.planted_link(&resolved).is_none() && !self.is_writable_here(&resolved.real);
        for setting in git_config::parse(&text) {
            let path = || expand(Path::new(&setting.value), file.parent().unwrap_or(file), &self.project.home);
            match (setting.section.as_str(), setting.key.as_str()) {
                _ if setting.value.is_empty() => {}
                // Files that include each other many times over must not hold up a load.
                ("include" | "includeif", "path") if depth < MAX_DEPTH && settings.len() < 10_000 => {
                    let included = path();
                    settings.push(setting);
                    self.read_git_config(&included, believed, depth + 1, settings);
                    continue;
                }
                ("core", "excludesfile" | "attributesfile" | "hookspath")
                | ("commit", "template")
                | ("init", "templatedir")
                    if believed && setting.value.starts_with(['/', '~']) =>
                {
                    self.show(&path(), Reason::Toolchain);
                }
                _ => {}
            }
            settings.push(setting);
        }
    }

    /// The real path that a file of one line names, after `prefix`.
    fn pointer(&mut self, file: &Path, prefix: &str) -> Option<PathBuf> {
        let text = self.survey.text(file)?;
        let target = text.strip_prefix(prefix)?.trim_end_matches(['\n', '\r']);
        (!target.is_empty()).then(|| self.pin_way_to(&file.with_file_name("").join(target)).real)
    }

    fn git_directory_of(&mut self, worktree: &Path) -> Option<PathBuf> {
        let marker = worktree.join(".git");
        let resolved = self.pin_way_to(&marker);
        if resolved.kind? == Kind::Directory {
            return Some(resolved.real);
        }
        self.protect(&marker, Reason::GitControl);
        self.pointer(&marker, "gitdir: ")
    }

    fn protect_worktree(&mut self, worktree: &Path, visit: &mut Visit) {
        let worktree = self.survey.resolve(worktree).real;
        if !visit.seen.insert(worktree.clone()) {
            return;
        }
        let Some(directory) = self.git_directory_of(&worktree) else { return };
        visit.ahead.push(Step::Repository(directory, Some(worktree.clone())));
        let modules = git_config::parse(&self.survey.text(&worktree.join(".gitmodules")).unwrap_or_default());
        visit.ahead.extend(values(&modules, "submodule", "path").map(|path| Step::Worktree(worktree.join(path))));
    }

    fn protect_repository(&mut self, directory: &Path, worktree: Option<PathBuf>, visit: &mut Visit) {
        let mut settings = Vec::new();
        self.protect(&directory.join("commondir"), Reason::GitControl);
        let common = self.pointer(&directory.join("commondir"), "").unwrap_or_else(|| directory.to_owned());
        for file in [common.join("config"), directory.join("config.worktree")] {
            self.read_git_config(&file, false, 0, &mut settings);
        }
        // Hooks run at the top of the work tree, and that is where a relative path starts.
        let named = values(&settings, "core", "hookspath").chain(visit.shared_hooks.iter().map(String::as_str));
        let base = worktree.as_deref().unwrap_or(directory);
        let hooks = Vec::from_iter(named.map(|path| expand(Path::new(path), base, &self.project.home)));
        hooks.iter().chain([&common.join("hooks")]).for_each(|hooks| self.protect_hooks(hooks));
        if let Some(worktree) = &worktree {
            // A submodule is named after its path, and a run can edit `.gitmodules` but not this.
            let modules =
                settings.iter().filter(|setting| setting.section == "submodule" && !setting.subsection.is_empty());
            visit.ahead.extend(modules.map(|setting| Step::Worktree(worktree.join(&setting.subsection))));
        }
        if !visit.seen.insert(directory.join("HEAD")) {
            return;
        }
        visit.ahead.extend(values(&settings, "core", "worktree").map(|path| Step::Worktree(directory.join(path))));
        self.find_submodules(&directory.join("modules"), 0, visit);
        if common != directory {
            let main = common.parent().filter(|_| common.ends_with(".git")).map(Path::to_owned);
            visit.ahead.push(Step::Repository(common, main));
            return;
        }
        let linked = self.survey.resolve(&directory.join("worktrees")).real;
        for (name, _) in self.survey.list(&linked).iter() {
            let own = self.survey.resolve(&linked.join(name));
            if own.kind != Some(Kind::Directory) {
                continue;
            }
            self.protect(&own.real.join("gitdir"), Reason::GitControl);
            let marker = self.pointer(&own.real.join("gitdir"), "");
            visit.ahead.extend(marker.and_then(|marker| Some(Step::Worktree(marker.parent()?.to_owned()))));
            visit.ahead.push(Step::Repository(own.real, None));
        }
    }

    /// A hook is often a link to a script in the project.
    fn protect_hooks(&mut self, hooks: &Path) {
        let real = self.protect(hooks, Reason::GitControl).real;
        for (name, _) in
            self.survey.list(&real).iter().filter(|(name, _)| !name.as_encoded_bytes().ends_with(b".sample"))
        {
            if self.survey.kind(&real.join(name)) == Some(Kind::Link) {
                self.protect(&real.join(name), Reason::GitControl);
            }
        }
    }

    /// A submodule's name may have slashes in it, so its git directory may lie at any depth.
    fn find_submodules(&mut self, directory: &Path, depth: usize, visit: &mut Visit) {
        if self.survey.kind(directory) != Some(Kind::Directory) {
            return;
        }
        if depth > 0 && self.survey.kind(&directory.join("config")) == Some(Kind::File) {
            visit.ahead.push(Step::Repository(directory.to_owned(), None));
        } else if depth < MAX_DEPTH {
            for (name, _) in self.survey.list(directory).iter() {
                self.find_submodules(&directory.join(name), depth + 1, visit);
            }
        }
    }

    /// The project's git directory, if it lies elsewhere and points back at the project. For a
    /// linked worktree that is the main one, which holds the objects and the branches.
    fn outside_git_directory(&mut self) -> Option<PathBuf> {
        let project = self.project.path();
        let own = self.git_directory_of(project).filter(|own| !self.is_writable_here(own))?;
        let granted = if let Some(back) = self.pointer(&own.join("gitdir"), "") {
            // By its place, and never by what `commondir` says.
            let common = own.parent().filter(|parent| parent.ends_with("worktrees"))?.parent()?;
            (back == project.join(".git")).then(|| common.to_owned())?
        } else {
            let settings = git_config::parse(&self.survey.text(&own.join("config"))?);
            let back = self.survey.resolve(&own.join(values(&settings, "core", "worktree").last()?));
            (back.real == project && back.links.iter().all(|link| !self.is_writable_here(link))).then_some(own)?
        };
        let is_repository = self.survey.kind(&granted.join("objects")).is_some();
        (is_repository && !self.project.is_home_or_above(&granted)).then_some(granted)
    }
}
