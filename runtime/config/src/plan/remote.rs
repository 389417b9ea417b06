//! What this machine shares with a run whose files are elsewhere. Nothing else of it is shown.

use run_code_policy::claims::Rank;
use run_code_policy::{Policy, Profile, Reason, Right};

use super::Planner;
use crate::{Backend, ConfigError, DockerSettings, ImageSource};

impl Planner<'_> {
    /// Says whether the run uses the programs of this machine, and their settings.
    pub(super) fn uses_host_tools(&self) -> bool {
        self.settings.profile != Profile::None && *self.backend == Backend::Local
    }

    pub(super) fn plan_remote(&mut self, policy: &mut Policy) -> Result<(), ConfigError> {
        let mounts_project = self.backend.mounts_project();
        if mounts_project {
            self.add_denials();
        }
        if mounts_project && self.settings.profile != Profile::Host {
            self.add_system(false, false);
            self.add_workspace();
            self.add_git(false)?;
            self.store_redacted()?;
            self.add_named_grants();
            self.protect_dockerfile();
            policy.home = Some(self.add_home());
        } else {
            self.claims.grant(self.project.saved_output(), Rank::Implied, Right::Read, Reason::SavedOutput);
            self.add_configured_packages();
        }
        if mounts_project && self.settings.profile == Profile::Host {
            self.claims.grant(self.project.path(), Rank::Project, Right::Write, Reason::Project);
            self.add_packages();
            self.add_outside_git_directory();
            self.add_named_grants();
        }
        self.finish(policy);
        if mounts_project {
            self.note_idle_grants(policy);
        }
        Ok(())
    }

    /// Its steps are run by the engine, with a network and outside any policy.
    fn protect_dockerfile(&mut self) {
        if let Backend::Docker(DockerSettings { image: Some(ImageSource::Dockerfile(file)), .. }) = self.backend {
            self.protect(file, Reason::OwnFiles);
        }
    }
}
