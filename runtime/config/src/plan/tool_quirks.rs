//! What pnpm, Yarn and conda need besides their entries in the list of tools.

use std::path::{Path, PathBuf};

use run_code_policy::claims::Rank;
use run_code_policy::{Kind, Reason};

use super::Planner;
use super::tool_homes::value_of;
use super::tool_list::PNPM_STORE;
use super::toolchains::matches;
use crate::scrub;

impl Planner<'_> {
    /// Names pnpm's store where pnpm would choose another than it does on the host. It tries whether it can make a hard
    /// link from the project into its home, and otherwise takes `.pnpm-store` at the top of the project's file system.
    pub(super) fn add_pnpm_store(&mut self) {
        let (project, settings) = (self.project.path(), self.settings_of("pnpm"));
        let Some(home) = ["$PNPM_HOME", "~/.local/share/pnpm"].iter().find_map(|place| self.locate(place, "")) else {
            return;
        };
        if !self.uses_host_tools() || PNPM_STORE.places.iter().any(|place| self.locate(place, &settings).is_some()) {
            return;
        }
        let home = self.survey.resolve(&home).real;
        let mut device =
            |path: &Path| path.ancestors().find_map(|step| self.survey.identity(step)).map(|found| found.found.device);
        let is_apart = device(project) != device(&home);
        let beside = project.ancestors().filter(|_| is_apart).map(|directory| directory.join(".pnpm-store"));
        let store = match beside.filter(|store| self.survey.kind(store) == Some(Kind::Directory)).last() {
            Some(store) => {
                self.add_tool_home(&PNPM_STORE, Some(store.clone()));
                store
            }
            // Only the broker makes such a link across mounts. npm warns of the variable, so other projects are spared it.
            None if self.machine.namespaces && !self.has_broker && self.has_in_project("pnpm-lock.yaml") => {
                home.join("store")
            }
            None => return,
        };
        self.settings_variables
            .extend(["npm_config_store_dir", "pnpm_config_store_dir"].map(|name| (name, store.clone())));
    }

    /// Has Yarn keep a Plug'n'Play project's packages in the project. Its loader names them by path, and the host would
    /// lack those that a run had put in Yarn's home.
    pub(super) fn keep_yarns_packages_in_project(&mut self) {
        if !self.uses_host_tools() || !(self.has_in_project("yarn.lock") || self.has_in_project(".yarnrc.yml")) {
            return;
        }
        let own = self.survey.text(&self.project.path().join(".yarnrc.yml")).unwrap_or_default();
        if value_of(&(self.settings_of("yarn") + "\n" + &own), "nodeLinker").is_none_or(|linker| linker == "pnp") {
            self.settings_variables.push(("YARN_ENABLE_GLOBAL_CACHE", PathBuf::from("false")));
        }
    }

    /// Keeps a channel's login out of sight. conda writes each package's whole URL in its cache and in its environments.
    pub(super) fn redact_conda(&mut self, toolchains: &[PathBuf]) {
        let mut caches =
            Vec::from_iter(toolchains.iter().flat_map(|toolchain| matches(self.survey, toolchain, "pkgs")));
        let own =
            Vec::from_iter(["$CONDA_PKGS_DIRS", "~/.conda/pkgs"].iter().filter_map(|place| self.locate(place, "")));
        caches.extend(own.iter().map(|cache| self.survey.resolve(cache).real));
        caches.retain(|cache| self.survey.text(&cache.join("urls.txt")).is_some_and(|urls| scrub::urls(&urls) != urls));
        for cache in &caches {
            self.claims.hide(cache, Rank::Named, Reason::Credentials);
            if let Some(private) =
                self.project.state.private_home("conda").filter(|_| self.machine.namespaces && self.uses_host_tools())
            {
                self.claims.make_private(cache, private, Reason::ToolHome);
            }
        }
        for toolchain in toolchains.iter().filter(|_| !caches.is_empty()) {
            let own = if toolchain.ends_with("envs") { "*/conda-meta/*" } else { "conda-meta/*" };
            for record in [own, "envs/*/conda-meta/*"].map(|pattern| matches(self.survey, toolchain, pattern)).concat()
            {
                self.redact(&record, scrub::urls);
            }
        }
    }

    fn has_in_project(&mut self, name: &str) -> bool {
        self.survey.kind(&self.project.path().join(name)).is_some()
    }
}
