//! Shows tools' settings without their credentials, by putting a copy in place of each file that has any.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use run_code_policy::claims::Rank;
use run_code_policy::{Kind, Profile, Reason, Right};

use super::Planner;
use crate::{ConfigError, state};

/// Takes the credentials out of a file's text.
pub(super) type Scrub = fn(&str) -> String;

/// A file that holds credentials.
pub(super) struct Redacted {
    pub real: PathBuf,
    copy: PathBuf,
    /// What the copy is to hold.
    text: String,
    /// Whether it is a tool's own settings, and not only where a run's link leads.
    pub gives_logins: bool,
}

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

    /// Redacts a tool's settings if they hold credentials. That shows nothing which would otherwise be hidden.
    pub(super) fn redact(&mut self, file: &Path, scrub: Scrub) {
        let is_users_choice = self.follow(file).is_some();
        if let Some(redacted) = self.redact_any(file, scrub) {
            redacted.gives_logins |= is_users_choice;
        }
    }

    /// Redacts a file that a run may have named. It gives nothing if that has no credentials.
    pub(super) fn redact_any(&mut self, file: &Path, scrub: Scrub) -> Option<&mut Redacted> {
        let (real, _, text) = self.scrubbed(file, scrub).filter(|(_, text, scrubbed)| text != scrubbed)?;
        self.pin_way_to(file);
        let copy = self.project.state.config.join(&state::sha256(real.as_os_str().as_bytes())[..20]);
        let can_replace = self.can_replace_files() || self.backend.mounts_project();
        self.claims.redact(&real, (can_replace && self.settings.profile != Profile::None).then(|| copy.clone()));
        let Some(known) = self.redacted.iter().position(|known| known.real == real) else {
            self.redacted.push(Redacted { real, copy, text, gives_logins: false });
            return self.redacted.last_mut();
        };
        // With a link, a run can have a file taken for another tool's too. That must bring nothing back.
        let known = &mut self.redacted[known];
        known.text = scrub(&known.text);
        Some(known)
    }

    /// Writes the copies, once nothing more is to be taken out of them.
    pub(super) fn store_redacted(&self) -> Result<(), ConfigError> {
        self.redacted.iter().try_for_each(|redacted| state::store(&redacted.copy, redacted.text.as_bytes()))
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
        self.redacted.iter().find(|known| known.real == real && !is_named).map(|known| known.copy.clone())
    }
}
