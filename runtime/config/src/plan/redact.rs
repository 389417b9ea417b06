//! Shows tools' settings without their credentials, by putting a copy in place of each file that has any.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use run_code_policy::claims::Rank;
use run_code_policy::{Kind, Profile, Reason, Right};

use super::Planner;
use crate::{ConfigError, state};

/// Takes the credentials out of a file's text.
pub(super) type Scrub = fn(&str) -> String;

impl Planner<'_> {
    /// Gives a file's real path, its text, and that text without credentials. It gives nothing for a denied file.
    pub(super) fn scrubbed(&mut self, file: &Path, scrub: Scrub) -> Option<(PathBuf, String, String)> {
        let resolved = self.survey.resolve(file);
        if resolved.kind != Some(Kind::File) || self.is_denied(&resolved.real) {
            return None;
        }
        // Nothing can be said of a text that is too long to read, or is in another encoding.
        let text = self.survey.text(&resolved.real).unwrap_or_else(|| "\0".into());
        let scrubbed = if text.contains('\0') { String::new() } else { scrub(&text) };
        Some((resolved.real, text, scrubbed))
    }

    /// Redacts a file if it holds credentials. That shows nothing which would otherwise be hidden.
    pub(super) fn redact(&mut self, file: &Path, scrub: Scrub) -> Result<(), ConfigError> {
        let Some((real, _, scrubbed)) = self.scrubbed(file, scrub).filter(|(_, text, scrubbed)| text != scrubbed)
        else {
            return Ok(());
        };
        self.pin_way_to(file);
        let copy = self.store_copy(&state::sha256(real.as_os_str().as_bytes())[..20], &scrubbed)?;
        let can_replace = self.can_replace_files() || self.backend.mounts_project();
        self.claims.redact(&real, (can_replace && self.settings.profile != Profile::None).then(|| copy.clone()));
        self.redacted.push((real, copy));
        Ok(())
    }

    /// Keeps a text in our state, and gives its path.
    pub(super) fn store_copy(&mut self, name: &str, text: &str) -> Result<PathBuf, ConfigError> {
        let copy = self.project.state.config.join(name);
        state::store(&copy, text.as_bytes())?;
        Ok(copy)
    }

    /// Lets a run read such a copy at its own path.
    pub(super) fn show_copy(&mut self, copy: &Path) {
        self.claims.grant(copy, Rank::Implied, Right::Read, Reason::Toolchain);
    }

    /// Gives the copy that stands for a file, if there is one.
    pub(super) fn copy_of(&mut self, file: &Path) -> Option<PathBuf> {
        let real = self.survey.resolve(file).real;
        let is_named = self.named_grants().iter().any(|(path, _)| self.survey.resolve(path).real == real);
        self.redacted.iter().find(|(original, _)| *original == real && !is_named).map(|(_, copy)| copy.clone())
    }
}
