//! The dot-entries of home.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use run_code_policy::claims::{HomeGuard, Rank};
use run_code_policy::{Kind, Reason, holds};

use super::Planner;
use super::system::PROGRAMS;

/// Hiding one of these, because a dot-entry is a link to it, would break every command.
const SYSTEM: &[&str] = &["/etc", "/opt", "/var", "/var/tmp", "/tmp", "/run"];
const KERNEL: &[&str] = &["/dev", "/proc", "/sys"];

impl Planner<'_> {
    /// Comes last, to see all that was granted beneath home.
    pub(super) fn add_home(&mut self) -> HomeGuard {
        let home = self.home.clone();
        // Beneath the host's /tmp or /run, it has to be shown apart.
        if self.reads_host() {
            self.show(&self.project.home, Reason::Profile);
        }
        for (name, _) in self.survey.list(&home).iter().filter(|(name, _)| name.as_bytes().starts_with(b".")) {
            let entry = home.join(name);
            self.claims.hide(&entry, Rank::Implied, Reason::DotEntry);
            if self.survey.kind(&entry) == Some(Kind::Link) {
                let target = self.pin_way_to(&entry);
                if target.kind.is_some() && !self.must_stay_visible(&target.real) {
                    self.claims.hide(&target.real, Rank::Implied, Reason::DotEntry);
                }
            }
        }
        self.claims.guard_home(&home)
    }

    /// A grant at or beneath `real` needs no exception: it wins by itself.
    fn must_stay_visible(&self, real: &Path) -> bool {
        holds(real, self.project.path())
            || holds(real, &self.home)
            || SYSTEM.iter().chain(PROGRAMS).any(|system| holds(real, Path::new(system)))
            || KERNEL.iter().chain(&["/usr"]).any(|system| holds(Path::new(system), real))
    }
}
