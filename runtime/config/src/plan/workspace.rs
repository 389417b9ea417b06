//! The project, its packages, and what no run may change.

use std::path::Path;

use run_code_policy::claims::Rank;
use run_code_policy::{Kind, List, Note, Profile, Reason, Remedy, Right, holds, quote};

use super::Planner;
use crate::file::FILE_NAME;
use crate::packages;
use crate::project::{Choice, MARKERS};

const EDITOR_CONFIG: &[&str] = &[
    ".agents",
    ".claude",
    ".codex",
    ".cortex",
    ".cursor",
    ".envrc",
    ".gemini",
    ".mcp.json",
    ".opencode",
    ".vscode",
    "opencode.json",
    "opencode.jsonc",
];
const HOOK_MANAGER_FILES: &[&str] =
    &[".husky", ".lefthook", ".lefthook-local", ".pre-commit-config.yaml", ".pre-commit-config.yml"];
/// Lefthook takes its config from each of these with each of the extensions.
const LEFTHOOK_STEMS: &[&str] =
    &["lefthook", ".lefthook", ".config/lefthook", "lefthook-local", ".lefthook-local", ".config/lefthook-local"];
const LEFTHOOK_EXTENSIONS: &[&str] = &["yml", "yaml", "toml", "json", "jsonc"];

impl Planner<'_> {
    pub(super) fn add_workspace(&mut self) {
        let project = self.project;
        if self.settings.profile != Profile::None {
            self.add_project();
            self.claims.grant(project.saved_output(), Rank::Implied, Right::Read, Reason::SavedOutput);
        }
        // The names that the user knows the project by go on working.
        for spelled in &project.spellings {
            let resolved = self.survey.resolve(spelled);
            if resolved.real == project.cwd() || resolved.real == project.path() {
                self.show_links(&resolved, Rank::Implied);
            }
        }
        self.add_packages();
        self.protect_top(project.path());
        if project.choice == Choice::Cwd {
            for marker in project.enclosing().flat_map(|directory| MARKERS.map(|name| directory.join(name))) {
                if self.is_writable_here(&marker) {
                    self.protect(
                        &marker,
                        if marker.ends_with(".pi") { Reason::PiDirectory } else { Reason::ProjectMarker },
                    );
                }
            }
        }
        self.protect_own_files();
    }

    fn add_project(&mut self) {
        let path = self.project.path();
        let too_wide = self.project.is_home_or_above(path);
        let wanted = self.settings.profile == Profile::Workspace;
        let right = if wanted && !too_wide { Right::Write } else { Right::Read };
        self.claims.grant(path, Rank::Project, right, Reason::Project);
        if wanted && too_wide && !self.write_grants.iter().any(|grant| holds(grant, path)) {
            let fact =
                format!("The project, {}, is or holds the home directory, so it cannot be written.", quote::path(path));
            self.notes.push(Note::config(fact).with(Remedy::Grant(List::Write, path.to_string_lossy().into_owned())));
        }
    }

    pub(super) fn add_configured_packages(&mut self) {
        for set in &self.settings.packages.0 {
            if let Some(resolved) = self.follow(&set.directory) {
                self.grant(&resolved, Rank::Implied, Right::Read, Reason::Packages);
            }
        }
    }

    pub(super) fn add_packages(&mut self) {
        self.add_configured_packages();
        let project = self.project;
        let deepest = if holds(project.path(), project.cwd()) { project.cwd() } else { project.path() };
        for modules in deepest.ancestors().map(|directory| directory.join("node_modules")) {
            let resolved = self.survey.resolve(&modules);
            if resolved.kind != Some(Kind::Directory) {
                continue;
            }
            if resolved.links.is_empty() {
                self.grant(&resolved, Rank::Implied, Right::Read, Reason::Packages);
            } else if resolved.real.ends_with("node_modules")
                && !resolved.links.iter().any(|link| self.write_grants.iter().any(|grant| holds(grant, link)))
            {
                self.claims.grant(&modules, Rank::Implied, Right::Read, Reason::Link);
                self.grant(&resolved, Rank::Weak, Right::Read, Reason::Packages);
            }
        }
    }

    /// For the project and each directory that is granted for writing.
    pub(super) fn protect_top(&mut self, directory: &Path) {
        let pi = self.protect(&directory.join(".pi"), Reason::PiDirectory);
        // Any of its entries may be a link to a place that can be written.
        for (name, _) in self.survey.list(&pi.real).iter() {
            let entry = pi.real.join(name);
            if self.survey.kind(&entry) == Some(Kind::Link) {
                self.protect(&entry, Reason::PiDirectory);
            }
        }
        for name in EDITOR_CONFIG {
            self.protect(&directory.join(name), Reason::EditorConfig);
        }
        let lefthook =
            LEFTHOOK_STEMS.iter().flat_map(|stem| LEFTHOOK_EXTENSIONS.iter().map(move |end| format!("{stem}.{end}")));
        for name in HOOK_MANAGER_FILES.iter().map(ToString::to_string).chain(lefthook) {
            let (path, resolved) = (directory.join(&name), self.survey.resolve(&directory.join(&name)));
            // A rule would keep `.config` from being removed, though it holds no such file.
            let needs_no_rule =
                name.contains('/') && resolved.kind.is_none() && resolved.links.is_empty() && path.to_str().is_some();
            match self.left_to_broker.as_mut().filter(|_| needs_no_rule) {
                Some(places) => places.push(path),
                None => _ = self.protect(&path, Reason::GitControl),
            }
        }
    }

    fn protect_own_files(&mut self) {
        let agent = self.project.agent_dir();
        let real_agent = self.pin_way_to(agent).real;
        self.claims.hide(&real_agent, Rank::Named, Reason::AgentDirectory);
        for name in [FILE_NAME, packages::DIRECTORY] {
            self.protect(&agent.join(name), Reason::OwnFiles);
        }
        for root in &self.project.state.roots {
            self.hide(root, Reason::OwnFiles);
            self.protect(root, Reason::OwnFiles);
        }
        for file in &self.machine.own_files {
            self.protect(file, Reason::OwnFiles);
        }
    }
}
