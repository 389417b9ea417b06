//! Lets git work, and protects whatever would make it run code later, outside a jail.
//!
//! A run may have written any pointer read here. Each is followed to protect, but a place is
//! granted only on the word of files that lie outside the run's reach.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use run_code_policy::claims::Rank;
use run_code_policy::git::syntax::Entry;
use run_code_policy::git::{self, RepositoryRules};
use run_code_policy::{Kind, List, Note, Profile, Reason, Remedy, Right, holds, quote};

use super::Planner;
use super::git_settings::{GitConfig, MAX_DEPTH, Origin, Reading};
use crate::ConfigError;

/// What a git directory holds that is no submodule, or is visited by another way.
const GIT_DIRECTORIES: [&str; 8] = ["hooks", "info", "lfs", "logs", "modules", "objects", "refs", "worktrees"];

/// One pass over the repositories.
#[derive(Default)]
struct Visit {
    /// What has been read of the user's own config, and then of each repository's.
    config: GitConfig,
    /// Each `core.hooksPath` that applies to all repositories.
    shared_hooks: Vec<String>,
    /// Whether a broker guards git's files by their names, so that a submodule needs no rules that keep it in place.
    has_broker: bool,
    /// The git directories of the project and of the work trees around it.
    own: Vec<PathBuf>,
    /// The linked work trees that lie in a writable place, and their git directories.
    removable: HashSet<PathBuf>,
    seen: HashSet<PathBuf>,
    ahead: Vec<Step>,
}

enum Step {
    /// A directory that may hold a `.git`.
    Worktree(PathBuf),
    /// A git directory, with its work tree if that is known.
    Repository(PathBuf, Option<PathBuf>),
}

fn entries(text: Option<String>) -> Vec<Entry> {
    git::entries(&text.unwrap_or_default()).unwrap_or_default()
}

impl Planner<'_> {
    pub(super) fn add_git(&mut self, has_broker: bool) -> Result<RepositoryRules, ConfigError> {
        let mut config = GitConfig::default();
        let shared_hooks =
            Vec::from_iter(git::paths(&self.add_user_git_config(&mut config)?, "core", "hookspath").map(String::from));
        let mut visit = Visit { config, shared_hooks, has_broker, ..Visit::default() };
        visit.ahead.extend(self.project.path().ancestors().map(|directory| Step::Worktree(directory.to_owned())));
        while let Some(step) = visit.ahead.pop() {
            match step {
                Step::Worktree(directory) => self.protect_worktree(&directory, &mut visit),
                Step::Repository(directory, worktree) => self.protect_repository(&directory, worktree, &mut visit)?,
            }
        }
        self.redact_git_config(&visit.config)?;
        self.add_outside_git_directory();
        self.show_enclosing_repository();
        let own = [self.project.path().join(".git")].into_iter().chain(self.outside_git_directory());
        let settings = self.settings;
        let grants = settings.allow.write.entries.iter().filter_map(|listed| self.follow(&listed.path));
        let in_text = |path: &PathBuf| path.to_str().is_some();
        Ok(RepositoryRules {
            granted: grants.map(|grant| grant.real).filter(in_text).collect(),
            own: own.filter(in_text).collect(),
            home: self.project.home.to_string_lossy().into_owned().into(),
            shared_hooks: visit.shared_hooks,
            without_rules: Vec::new(),
            templates: visit.config.templates.into_iter().filter(in_text).collect(),
        })
    }

    /// Shows the git directory of a project that is a part of a larger work tree.
    fn show_enclosing_repository(&mut self) {
        let project = self.project;
        if !self.uses_host_tools() || self.survey.kind(&project.path().join(".git")).is_some() {
            return;
        }
        let Some(top) = project.enclosing().find(|above| self.survey.kind(&above.join(".git")).is_some()) else {
            return;
        };
        self.show(&top.join(".git"), Reason::System);
        // What lies between is a mask, and so another file system. The git directory cannot be written.
        self.settings_variables
            .extend([("GIT_DISCOVERY_ACROSS_FILESYSTEM", "1".into()), ("GIT_OPTIONAL_LOCKS", "0".into())]);
        if !self.is_granted_by_name(top) {
            let fact = format!(
                "The project is a part of the repository at {}. The rest of that is hidden, so git takes it for deleted.",
                quote::path(top)
            );
            self.notes.push(Note::config(fact).with(Remedy::Grant(List::Read, top.to_string_lossy().into_owned())));
        }
    }

    /// Says whether the broker alone is to guard a work tree or a git directory, which a run may then move or remove.
    fn is_left_to_broker(&self, place: &Path, visit: &Visit) -> bool {
        let project = self.project.path();
        let is_own = [project.to_owned(), project.join(".git")].contains(&place.to_owned())
            || place.parent().is_some_and(|parent| parent.ends_with("worktrees"));
        let is_free = (holds(project, place) && !is_own) || visit.removable.contains(place);
        visit.has_broker && is_free && !visit.own.iter().any(|own| own == place)
    }

    pub(super) fn add_outside_git_directory(&mut self) {
        if self.settings.profile != Profile::None
            && let Some(directory) = self.outside_git_directory()
        {
            let right = if self.settings.profile >= Profile::Workspace { Right::Write } else { Right::Read };
            self.claims.grant(&directory, Rank::Implied, right, Reason::GitDirectory);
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

    /// Finds a git directory as [`Self::git_directory_of`] does, but leaves a plain `.git` file free to be removed.
    fn unguarded_git_directory_of(&mut self, worktree: &Path) -> Option<PathBuf> {
        let marker = worktree.join(".git");
        match self.survey.kind(&marker) {
            Some(Kind::File) => self.pointer(&marker, "gitdir: "),
            _ => self.git_directory_of(worktree),
        }
    }

    fn protect_worktree(&mut self, worktree: &Path, visit: &mut Visit) {
        let worktree = self.survey.resolve(worktree).real;
        if !visit.seen.insert(worktree.clone()) {
            return;
        }
        let found = match self.is_left_to_broker(&worktree, visit) {
            true => self.unguarded_git_directory_of(&worktree),
            false => self.git_directory_of(&worktree),
        };
        let Some(directory) = found else { return };
        visit.own.extend(holds(&worktree, self.project.path()).then(|| directory.clone()));
        visit.ahead.push(Step::Repository(directory, Some(worktree.clone())));
        let modules = entries(self.survey.text(&worktree.join(".gitmodules")));
        visit.ahead.extend(git::paths(&modules, "submodule", "path").map(|path| Step::Worktree(worktree.join(path))));
    }

    fn protect_repository(
        &mut self,
        directory: &Path,
        worktree: Option<PathBuf>,
        visit: &mut Visit,
    ) -> Result<(), ConfigError> {
        let common = self.pointer(&directory.join("commondir"), "").unwrap_or_else(|| directory.to_owned());
        let origin = if visit.own.iter().any(|own| own == directory) { Origin::Guarded } else { Origin::Named };
        let (files, mut reading) = ([common.join("config"), directory.join("config.worktree")], Reading::new(origin));
        for file in &files {
            self.read_git_config(file, false, 0, &mut reading, &mut visit.config)?;
        }
        let settings = reading.settings;
        // What a config names is protected only for as long as the config stays where the next plan finds it.
        let names_places = settings.iter().any(|setting| setting.is("core", "hookspath") || setting.is_include());
        let has_rules = names_places || !self.is_left_to_broker(directory, visit);
        for file in files.iter().chain([&directory.join("commondir")]) {
            self.protect_git_file(file, has_rules);
        }
        if let Some(worktree) = worktree.as_ref().filter(|_| names_places) {
            self.git_directory_of(worktree);
        }
        // Hooks run at the top of the work tree, and that is where a relative path starts.
        let named = git::paths(&settings, "core", "hookspath").chain(visit.shared_hooks.iter().map(String::as_str));
        let base = worktree.as_deref().unwrap_or(directory);
        let hooks = Vec::from_iter(named.map(|path| self.locate_git_path(path, base)));
        for hooks in &hooks {
            self.protect_hooks(hooks, true);
            self.protect_hooks(git::hooks_top(hooks), true);
        }
        self.protect_hooks(&common.join("hooks"), has_rules);
        if let Some(worktree) = &worktree {
            // A submodule is named after its path, and git keeps this when `.gitmodules` has been edited.
            let modules = settings.iter().filter(|setting| setting.section.name == "submodule");
            let names = modules.filter_map(|setting| setting.section.subsection.as_ref());
            visit.ahead.extend(names.map(|name| Step::Worktree(worktree.join(name))));
        }
        if !visit.seen.insert(directory.join("HEAD")) {
            return Ok(());
        }
        visit.ahead.extend(git::paths(&settings, "core", "worktree").map(|path| Step::Worktree(directory.join(path))));
        self.find_submodules(&directory.join("modules"), 0, visit);
        if common != directory {
            let main = common.parent().filter(|_| common.ends_with(".git")).map(Path::to_owned);
            visit.ahead.push(Step::Repository(common, main));
            return Ok(());
        }
        let linked = self.survey.resolve(&directory.join("worktrees")).real;
        for (name, _) in self.survey.list(&linked).iter() {
            let own = self.survey.resolve(&linked.join(name));
            if own.kind != Some(Kind::Directory) {
                continue;
            }
            let marker = self.pointer(&own.real.join("gitdir"), "");
            let worktree = marker.as_deref().and_then(Path::parent).map(Path::to_owned);
            if let Some(worktree) = worktree.as_ref().filter(|worktree| self.is_removable(worktree)) {
                visit.removable.extend([worktree.clone(), own.real.clone()]);
            }
            let has_rule = !self.is_left_to_broker(&own.real, visit);
            self.protect_git_file(&own.real.join("gitdir"), has_rule);
            // Git prunes a work tree whose `.git` it cannot find. A run may have named any file here, so it must point back.
            if let Some(marker) = marker.as_ref().filter(|marker| marker.ends_with(".git") && self.uses_host_tools())
                && self.pointer(marker, "gitdir: ").as_ref() == Some(&own.real)
            {
                self.show(marker, Reason::System);
            }
            visit.ahead.extend(worktree.map(Step::Worktree));
            visit.ahead.push(Step::Repository(own.real, None));
        }
        Ok(())
    }

    /// Says whether a linked work tree is a run's to remove. One in `/tmp` that the host lacks is in the private one.
    fn is_removable(&mut self, worktree: &Path) -> bool {
        let is_private = worktree.starts_with("/tmp") && self.survey.kind(worktree).is_none();
        is_private || (self.is_writable_here(worktree) && !holds(worktree, self.project.path()))
    }

    /// Protects an entry of a git directory, unless the broker does so by its name. What a link leads to has any name.
    fn protect_git_file(&mut self, path: &Path, needs_rule: bool) -> PathBuf {
        let is_plain = !needs_rule && self.survey.kind(path) != Some(Kind::Link);
        if is_plain { path.to_owned() } else { self.protect(path, Reason::GitControl).real }
    }

    /// A hook is often a link to a script in the project.
    fn protect_hooks(&mut self, hooks: &Path, needs_rule: bool) {
        let real = self.protect_git_file(hooks, needs_rule);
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
        let is_repository = depth > 0 && self.survey.kind(&directory.join("config")) == Some(Kind::File);
        visit.ahead.extend(is_repository.then(|| Step::Repository(directory.to_owned(), None)));
        // A run could make a directory on the way look like a repository, to hide those beneath it.
        for (name, _) in self.survey.list(directory).iter().filter(|_| depth < MAX_DEPTH) {
            if !(is_repository && GIT_DIRECTORIES.iter().any(|own| name == own)) {
                self.find_submodules(&directory.join(name), depth + 1, visit);
            }
        }
    }

    /// The project's git directory, if it lies elsewhere and points back at the project. For a
    /// linked worktree that is the main one, which holds the objects and the branches.
    pub(super) fn outside_git_directory(&mut self) -> Option<PathBuf> {
        let project = self.project.path();
        let own = self.git_directory_of(project).filter(|own| !self.is_writable_here(own))?;
        let granted = if let Some(back) = self.pointer(&own.join("gitdir"), "") {
            // By its place, and never by what `commondir` says.
            let common = own.parent().filter(|parent| parent.ends_with("worktrees"))?.parent()?;
            (back == project.join(".git")).then(|| common.to_owned())?
        } else {
            let settings = entries(self.survey.text(&own.join("config")));
            let back = self.survey.resolve(&own.join(git::paths(&settings, "core", "worktree").last()?));
            (back.real == project && back.links.iter().all(|link| !self.is_writable_here(link))).then_some(own)?
        };
        let is_repository = self.survey.kind(&granted.join("objects")).is_some();
        (is_repository && !self.project.is_home_or_above(&granted)).then_some(granted)
    }
}
