//! What the broker does in place of mounts, where there are no namespaces.

use std::path::{Path, PathBuf};

use crate::{FileRule, Kind, Policy, Reason, Right, Source, holds};

/// Gives the private directory that a rule shows, if it shows one.
fn replacement(rule: &FileRule) -> Option<&Path> {
    let Source::Replaced(private) = &rule.source else { return None };
    rule.found.is_some_and(|found| found.kind == Kind::Directory).then_some(private)
}

impl Policy {
    /// Lists `/tmp` and `/var/tmp`, each with the private directory that stands for it, if no mount can put that there.
    pub fn redirected_temps(&self) -> impl Iterator<Item = (&Path, &Path)> {
        let rules = if !self.namespaces && self.brokered { &self.files[..] } else { &[] };
        rules.iter().filter_map(|rule| Some((rule.path.as_path(), replacement(rule)?)))
    }

    pub fn redirects_temp(&self) -> bool {
        self.redirected_temps().next().is_some()
    }

    /// Gives the path that the kernel has to be told for a normalized one, if that differs.
    pub fn redirect(&self, path: &Path) -> Option<PathBuf> {
        (!self.namespaces && self.brokered && replacement(self.rule_at(path)?).is_some()).then(|| self.host_path(path))
    }

    /// Says whether the broker has to open every file that is read. Landlock grants a writable place whole, so nothing
    /// else could keep a command from a hidden or redacted file in there. A mount could, but only until the user's editor
    /// replaces a denied file.
    pub fn guards_reads(&self) -> bool {
        let is_concealed = |rule: &&FileRule| {
            rule.right == Right::Hidden || (matches!(rule.source, Source::Replaced(_)) && replacement(rule).is_none())
        };
        let needs_broker = |rule: &&FileRule| !self.namespaces || matches!(rule.reason, Reason::Denied(_));
        let mut concealed = self.files.iter().filter(is_concealed).filter(needs_broker);
        self.brokered
            && ((!self.namespaces && self.writable_home().is_some())
                || concealed.any(|rule| self.is_in_writable_place(&rule.path)))
    }

    /// Says whether a path lies beneath a place of the host's that can be written.
    pub fn is_in_writable_place(&self, path: &Path) -> bool {
        self.files.iter().any(|rule| {
            rule.right == Right::Write && rule.source == Source::Host && rule.path != path && holds(&rule.path, path)
        })
    }
}
