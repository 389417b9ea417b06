//! Why a file was refused, and the grant that would really allow it.

use std::path::Path;

use super::{Access, Policy, holds};
use crate::denial::{by_creating_and_granting, by_granting, by_host_profile, by_removing};
use crate::files::Ceiling;
use crate::{Denial, FileRule, Reason, Refused, Right, Source, quote};

impl Policy {
    pub(super) fn refusal(&self, access: Access, path: &Path) -> Denial {
        let shown = path.to_string_lossy().into_owned();
        let (refused, needed) = match access {
            Access::Inspect | Access::Read => (Refused::Read { path: shown }, Right::Read),
            Access::Write => (Refused::Write { path: shown }, Right::Write),
            Access::Remove => (Refused::Remove { path: shown }, Right::Write),
        };
        let (why, remedy) = if let Some(ceiling) = self.ceiling_over(path, needed) {
            ceiling.wording()
        } else if self.right_at(path) >= needed {
            self.why_fixed(path)
        } else {
            self.why_not_granted(access, needed, path)
        };
        Denial { refused, why, remedy }
    }

    /// A `deny` comes first, as nothing lifts it.
    fn ceiling_over(&self, path: &Path, needed: Right) -> Option<&Ceiling> {
        let lowering = self.ceilings.iter().filter(|ceiling| ceiling.right < needed && holds(&ceiling.path, path));
        let applies = |ceiling: &&Ceiling| ceiling.is_deny() || self.right_at(path) < needed;
        lowering.filter(applies).min_by_key(|ceiling| !ceiling.is_deny())
    }

    /// For a path that may be written, but not moved.
    fn why_fixed(&self, path: &Path) -> (String, String) {
        let Some(rule) = self.rules_within(path).find(|rule| rule.right < Right::Write) else {
            let why = "the sandbox keeps it in place, though what it holds can change";
            return (why.into(), by_host_profile());
        };
        let (why, remedy) = match self.ceiling_over(&rule.path, Right::Write) {
            Some(ceiling) => ceiling.wording(),
            None => self.why_not_granted(Access::Write, Right::Write, &rule.path),
        };
        (format!("it holds {}, and {why}", quote::path(&rule.path)), remedy)
    }

    fn why_not_granted(&self, access: Access, needed: Right, path: &Path) -> (String, String) {
        let rule = self.rule_at(path);
        let late = rule.is_some_and(|rule| self.is_late_dot_entry(rule, path));
        let (list, done) = if needed == Right::Read { ("read", "read") } else { ("write", "written") };
        let outside = || format!("under the {} profile it is outside what can be {done}", self.profile);
        let why = match rule {
            _ if late => describe(&Reason::DotEntry).into(),
            Some(FileRule { source: Source::Processes, .. }) => {
                return ("the host's processes and kernel settings are out of reach".into(), by_host_profile());
            }
            Some(FileRule { source: Source::Devices, .. }) => "the host's devices are hidden".into(),
            Some(FileRule { right: Right::Hidden, reason, .. }) if *reason != Reason::Profile => {
                describe(reason).into()
            }
            _ => outside(),
        };
        // An entry is made or removed in its directory, and the kernel cannot grant what is absent.
        // Looking at a hidden path would tell whether it exists.
        let names_itself = needed == Right::Read
            || rule.is_some_and(|rule| rule.path == path || rule.source == Source::Devices)
            || (late && self.home.as_ref().is_some_and(|home| path.parent() == Some(&home.path)))
            || (access == Access::Write && self.right_at(path) == Right::Read && path.exists());
        let place = if names_itself { path } else { path.parent().unwrap_or(path) };
        let is_absent = !names_itself && self.right_at(place) == Right::Read && !place.exists();
        let place = place.to_string_lossy();
        (why, if is_absent { by_creating_and_granting(&place) } else { by_granting(list, &place) })
    }
}

impl Ceiling {
    fn wording(&self) -> (String, String) {
        let place = quote::path(&self.path);
        match &self.reason {
            Reason::Denied(entry) => {
                let list = if self.right == Right::Hidden { "read" } else { "write" };
                (format!("deny.{list} covers {place}"), by_removing(list, entry))
            }
            Reason::Barred => (
                format!("{place} is hidden because its mode keeps the sandbox from examining it"),
                format!("To allow it, the user can run chmod u+rx {}", quote::shell(&self.path.to_string_lossy())),
            ),
            reason => (
                format!("{place} is read-only because {}", describe(reason)),
                by_granting("write", &self.path.to_string_lossy()),
            ),
        }
    }
}

fn describe(reason: &Reason) -> &'static str {
    match reason {
        Reason::DotEntry => "the dot-entries of the home directory are hidden",
        Reason::Credentials => "files that hold credentials are hidden",
        Reason::AgentDirectory => "Pi's agent directory is hidden",
        Reason::HostServices => "the host's services, processes and devices are hidden",
        Reason::HostTemp => "the host's temp directory is hidden (os.tmpdir() gives the run's own)",
        Reason::OwnFiles => "it belongs to pi-run-code itself",
        Reason::PiDirectory => "it sets what Pi and later runs may do",
        Reason::EditorConfig => "it can make another agent or an editor run code",
        Reason::GitControl => "it can make git run code",
        Reason::ProjectMarker => "it would widen the project of the next run",
        _ => "the policy hides it",
    }
}
