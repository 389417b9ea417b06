//! Finds what a sandbox that has been running for a while has, and a new one would not get.

use std::path::Path;

use run_code_policy::{FileRule, Policy, Reason, Right, Source, quote};

use crate::Config;

/// A protected file that appears is no loss, since the broker judges those by name.
fn lost_path<'p>(earlier: &'p Policy, now: &'p Policy) -> Option<&'p Path> {
    let is_narrower = |rule: &&FileRule| now.right_at(&rule.path) < earlier.right_at(&rule.path);
    let granted = earlier.files.iter().filter(|rule| rule.reason == Reason::Granted);
    let denied = now.files.iter().filter(|rule| matches!(rule.reason, Reason::Denied(_)));
    // A wall within a place that is shown rests on the very file. It lacks one that has appeared or been replaced.
    let is_exposed = |rule: &&FileRule| {
        let shows = |path: &Path| {
            earlier.rule_at(path).is_some_and(|rule| rule.source.shows_host()) && earlier.right_at(path) > Right::Hidden
        };
        let is_same_file = || earlier.rule_at(&rule.path).is_some_and(|own| own.found == rule.found);
        rule.found.is_some()
            && match rule.source {
                Source::Replaced(_) => shows(&rule.path),
                _ if rule.right > Right::Hidden => false,
                _ if rule.reason == Reason::DotEntry && earlier.writable_home().is_none() => false,
                _ => shows(&rule.path) || (rule.path.parent().is_some_and(shows) && !is_same_file()),
            }
    };
    let by_rule = granted.chain(denied).find(is_narrower).or_else(|| now.files.iter().find(is_exposed));
    // A grant that lifts a protection leaves no rule, since it gives what the project around it has.
    let by_name = || earlier.repositories.granted.iter().find(|path| !now.repositories.granted.contains(path));
    by_rule.map(|rule| &rule.path).or_else(by_name).map(|path| &**path)
}

impl Config {
    /// Words a right that `earlier` gave and this config does not.
    pub fn lost_since(&self, earlier: &Self) -> Option<String> {
        let (old, new) = (&earlier.policy, &self.policy);
        let has_variable = |name: &String| self.environment.iter().any(|(own, _)| own == name);
        let was_passed = |name: &&String| earlier.environment.iter().any(|(own, _)| own == *name);
        let has_credentials = earlier.credentials.allowed.iter().all(|login| self.credentials.allowed.contains(login))
            && earlier.credentials.named.iter().all(|old| {
                let mut named = self.credentials.named.iter();
                named.any(|new| new.name == old.name && old.hosts.iter().all(|host| new.hosts.contains(host)))
            });
        Some(if self.backend != earlier.backend {
            "its back end".to_owned()
        } else if new.profile < old.profile {
            format!("the {} profile", old.profile)
        } else if (old.commands && !new.commands) || (earlier.allows_unconfined && !self.allows_unconfined) {
            "the right to run commands".to_owned()
        } else if new.network.is_narrower_than(&old.network) {
            "a part of its network".to_owned()
        } else if !has_credentials {
            "a credential".to_owned()
        } else if let Some(name) = self.withheld.iter().filter(was_passed).find(|name| !has_variable(name)) {
            format!("the variable {}", quote::plain(name))
        } else {
            format!("its access to {}", quote::path(lost_path(old, new)?))
        })
    }
}
