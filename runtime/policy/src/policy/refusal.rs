//! Finds why a file was refused, and the grant that would really allow it.

use std::path::Path;

use super::{Access, Policy};
use crate::claims::Ceiling;
use crate::{Cause, Denial, FileRule, List, Reason, Refused, Remedy, Right, Source, holds, quote};

type Exists<'e> = &'e dyn Fn(&Path) -> bool;

impl Policy {
    pub(super) fn refusal(&self, access: Access, path: &Path, exists: Exists<'_>) -> Box<Denial> {
        let shown = path.to_string_lossy().into_owned();
        let (refused, needed) = match access {
            Access::Inspect | Access::Read => (Refused::Read { path: shown }, Right::Read),
            Access::Write => (Refused::Write { path: shown }, Right::Write),
            Access::Remove => (Refused::Remove { path: shown }, Right::Write),
        };
        let (cause, remedy) = if let Some(ceiling) = self.ceiling_over(path, needed) {
            ceiling.explain()
        } else if self.right_at(path) >= needed {
            return self.why_fixed(refused, path, exists);
        } else {
            self.why_not_granted(access, needed, path, exists)
        };
        Denial::new(refused, cause, remedy)
    }

    /// Finds what keeps a path below `needed`. A `deny` comes first, as nothing lifts it.
    fn ceiling_over(&self, path: &Path, needed: Right) -> Option<&Ceiling> {
        let lowering = self.ceilings.iter().filter(|ceiling| ceiling.right < needed && holds(&ceiling.path, path));
        let applies = |ceiling: &&Ceiling| ceiling.is_deny() || self.right_at(path) < needed;
        lowering.filter(applies).min_by_key(|ceiling| !ceiling.is_deny())
    }

    /// Explains a path that may be written, but not moved.
    fn why_fixed(&self, refused: Refused, path: &Path, exists: Exists<'_>) -> Box<Denial> {
        let Some(rule) = self.rules_within(path).find(|rule| rule.right < Right::Write) else {
            return Denial::new(refused, Cause::Pinned, Remedy::UseHostProfile);
        };
        let (cause, remedy) = match self.ceiling_over(&rule.path, Right::Write) {
            Some(ceiling) => ceiling.explain(),
            None => self.why_not_granted(Access::Write, Right::Write, &rule.path, exists),
        };
        Box::new(Denial { refused, cause, holds: Some(quote::path(&rule.path)), remedy })
    }

    fn why_not_granted(&self, access: Access, needed: Right, path: &Path, exists: Exists<'_>) -> (Cause, Remedy) {
        let rule = self.rule_at(path);
        let late = rule.is_some_and(|rule| self.is_late_dot_entry(rule, path));
        let cause = match rule {
            _ if late => Cause::Hidden(Reason::DotEntry),
            Some(FileRule { source: Source::Processes, .. }) => return (Cause::HostProcesses, Remedy::UseHostProfile),
            Some(FileRule { source: Source::Devices, .. }) => Cause::HostDevices,
            Some(FileRule { right: Right::Read, reason: Reason::Credentials, path, .. }) => {
                Cause::Protected(quote::path(path), Reason::Credentials)
            }
            Some(FileRule { right: Right::Hidden, reason, .. }) if *reason != Reason::Profile => {
                Cause::Hidden(reason.clone())
            }
            _ => Cause::NotGranted(self.profile, needed),
        };
        if needed == Right::Read {
            return (cause, Remedy::Grant(List::Read, path.to_string_lossy().into_owned()));
        }
        let is_there =
            |path: &Path| (self.right_at(path) > Right::Hidden || self.may_tell_absence(path)).then(|| exists(path));
        let (parent, home) = (path.parent().unwrap_or(path), self.home.as_ref().map(|home| home.path.as_path()));
        // An entry is made or removed in its directory. But one new entry is no reason to ask for all of home.
        let names_itself = rule.is_some_and(|rule| rule.path == path || rule.source == Source::Devices)
            || (late && home == Some(parent))
            || (access == Access::Write && is_there(path) == Some(true))
            || (is_there(path) == Some(false) && home.is_some_and(|home| holds(parent, home)));
        let place = if names_itself { path } else { parent };
        // The kernel cannot grant what is absent.
        let is_absent = is_there(place) == Some(false) && rule.is_none_or(|rule| rule.source == Source::Host);
        let entry = place.to_string_lossy().into_owned() + if is_absent && !names_itself { "/" } else { "" };
        (cause, if is_absent { Remedy::CreateAndGrant(entry) } else { Remedy::Grant(List::Write, entry) })
    }

    /// Makes the refusal of a change that the broker has found would reach `place`, which can make git run code.
    pub fn refuse_git_control(&self, access: Access, path: &Path, place: &Path) -> Box<Denial> {
        let shown = path.to_string_lossy().into_owned();
        let refused =
            if access == Access::Remove { Refused::Remove { path: shown } } else { Refused::Write { path: shown } };
        let ceiling = Ceiling { path: place.to_owned(), right: Right::Read, reason: Reason::GitControl };
        let (cause, remedy) = ceiling.explain();
        Denial::new(refused, cause, remedy)
    }
}

impl Ceiling {
    fn explain(&self) -> (Cause, Remedy) {
        let (place, path) = (quote::path(&self.path), self.path.to_string_lossy());
        match &self.reason {
            Reason::Denied(entry) => {
                let list = if self.right == Right::Hidden { List::Read } else { List::Write };
                (Cause::Denied(list, place), Remedy::RemoveDeny(list, (**entry).clone()))
            }
            Reason::Barred => {
                let advice = format!("To allow it, the user can run chmod u+rx {}", quote::shell_for_display(&path));
                (Cause::Barred(place), Remedy::Advice(advice))
            }
            reason => (Cause::Protected(place, reason.clone()), Remedy::Grant(List::Write, path.into_owned())),
        }
    }
}
