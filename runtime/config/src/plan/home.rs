//! Hides home, and its dot-entries even from a grant of it.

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
        if !self.is_granted_by_name(&home) {
            self.hide_homes();
        } else if self.uses_host_tools() {
            // Beneath the host's /tmp or /run, it has to be shown apart.
            self.show(&self.project.home, Reason::Profile);
        }
        let mut present = Vec::new();
        for (name, _) in self.survey.list(&home).iter().filter(|(name, _)| name.as_bytes().starts_with(b".")) {
            let entry = home.join(name);
            self.claims.hide(&entry, Rank::Implied, Reason::DotEntry);
            present.push((name.clone(), self.survey.resolve(&entry).kind == Some(Kind::Directory)));
            if self.survey.kind(&entry) == Some(Kind::Link) {
                let target = self.pin_way_to(&entry);
                if target.kind.is_some() && !self.must_stay_visible(&target.real) {
                    self.claims.hide(&target.real, Rank::Implied, Reason::DotEntry);
                }
            }
        }
        HomeGuard {
            present: if self.uses_host_tools() { present } else { Vec::new() },
            ..self.claims.guard_home(&home)
        }
    }

    /// Hides this user's home and the others, for they may lie in a place that is shown, or be mounted there.
    fn hide_homes(&mut self) {
        let own = self.home.clone();
        let others = own.parent().filter(|parent| parent.ends_with("home"));
        for place in [&own, Path::new("/home"), Path::new("/root")].into_iter().chain(others) {
            let real = self.survey.resolve(place).real;
            let is_system = SYSTEM.iter().chain(PROGRAMS).any(|system| holds(&real, Path::new(system)));
            if !is_system && !holds(self.project.path(), &real) && !self.is_granted_by_name(&real) {
                self.claims.hide(&real, Rank::Weak, Reason::Profile);
            }
        }
    }

    /// A grant at or beneath `real` needs no exception: it wins by itself.
    fn must_stay_visible(&self, real: &Path) -> bool {
        holds(real, self.project.path())
            || holds(real, &self.home)
            || SYSTEM.iter().chain(PROGRAMS).any(|system| holds(real, Path::new(system)))
            || KERNEL.iter().chain(&["/usr"]).any(|system| holds(Path::new(system), real))
    }
}
