//! Decides, for each path, whether the source's version replaces the destination's. It touches no disk.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::manifest::{Entry, Manifest, Names, Version, parents};

pub type Versions = BTreeMap<PathBuf, Version>;

/// What git says of a commit that both sides have.
#[derive(Default)]
pub struct Common {
    pub committed: Names,
    pub changed_at_source: Names,
    pub changed_at_destination: Names,
}

pub struct Comparison<'c> {
    pub source: &'c Manifest,
    pub destination: &'c Manifest,
    /// What both sides had after the last transfer, if that is known.
    pub base: Option<&'c Versions>,
    /// This is given if there is no base, or if git has moved the two sides on since.
    pub common: Option<&'c Common>,
    /// Whether the destination's own changes give way.
    pub replaces_changes: bool,
}

#[derive(Debug, Default)]
pub struct Plan {
    pub writes: Names,
    pub removals: Names,
    /// Both sides have changed these.
    pub conflicts: Names,
    /// Only the destination has changed these, or else its changes are replaced.
    pub own_changes: Names,
    /// The base as it is before anything is written.
    pub base: Versions,
}

impl Common {
    fn is_clean(&self, changed: &Names, name: &Path, version: Option<&Version>) -> bool {
        if self.committed.contains(name) { !changed.contains(name) } else { version.is_none() }
    }
}

impl Comparison<'_> {
    /// Gives the version that both sides began with, or nothing if all that is known is that neither still has it.
    fn ancestor(&self, name: &Path) -> Option<Option<&Version>> {
        let (source, destination) = (self.source.version(name), self.destination.version(name));
        match (self.common, self.base) {
            (Some(common), _) if common.is_clean(&common.changed_at_destination, name, destination) => {
                Some(destination)
            }
            (Some(common), _) if common.is_clean(&common.changed_at_source, name, source) && self.base.is_none() => {
                Some(source)
            }
            (_, Some(base)) => Some(base.get(name)),
            (Some(_), None) => None,
            (None, None) => Some(None),
        }
    }

    pub fn plan(&self, names: &Names) -> Plan {
        let mut plan = Plan::default();
        for name in names {
            let (source, destination) = (self.source.version(name), self.destination.version(name));
            let ancestor = if source == destination { Some(source) } else { self.ancestor(name) };
            plan.base.extend(ancestor.flatten().map(|version| (name.clone(), version.clone())));
            let is_own_change = ancestor != Some(destination);
            let list = match source {
                _ if source == destination => continue,
                _ if is_own_change && !self.replaces_changes && ancestor == Some(source) => &mut plan.own_changes,
                _ if is_own_change && !self.replaces_changes => &mut plan.conflicts,
                Some(_) => &mut plan.writes,
                None => &mut plan.removals,
            };
            list.insert(name.clone());
            plan.own_changes.extend((is_own_change && self.replaces_changes).then(|| name.clone()));
        }
        // A file that stays cannot become a directory, and a link that stays must not be written through.
        let stays = |parent: &&Path| {
            self.destination.0.get(*parent).is_some_and(|entry| *entry != Entry::Directory)
                && !plan.removals.contains(*parent)
        };
        let blocked =
            Vec::from_iter(plan.writes.iter().flat_map(|name| parents(name).filter(stays)).map(Path::to_owned));
        plan.conflicts.extend(blocked);
        plan
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random_tree(random: &mut fastrand::Rng) -> Manifest {
        let mut tree = Manifest::default();
        for name in ["a", "b", "a/x", "a/y"].map(PathBuf::from) {
            let is_reachable = parents(&name).all(|parent| tree.0.get(parent) == Some(&Entry::Directory));
            let entry = match random.u8(..5) {
                0 => continue,
                1 | 2 if name == Path::new("a") => Entry::Directory,
                number => Entry::Versioned { version: Version::Link(number.to_string().into()), mode: 0 },
            };
            tree.0.extend(is_reachable.then_some((name, entry)));
        }
        tree
    }

    #[test]
    fn no_change_is_lost_on_either_side() {
        let (mut random, names) =
            (fastrand::Rng::with_seed(9), Names::from(["a", "b", "a/x", "a/y"].map(PathBuf::from)));
        for _ in 0..20_000 {
            let [before, source, destination] = [(); 3].map(|()| random_tree(&mut random));
            let base = Versions::from_iter(
                names.iter().filter_map(|name| Some((name.clone(), before.version(name)?.clone()))),
            );
            let (source, destination) = (&source, &destination);
            let plan = Comparison { source, destination, base: Some(&base), common: None, replaces_changes: false }
                .plan(&names);
            for name in &names {
                let [was, sent, is] = [&before, source, destination].map(|tree| tree.version(name));
                let is_replaced = plan.writes.contains(name) || plan.removals.contains(name);
                assert_eq!(is_replaced, sent != was && is == was, "{name:?}");
                assert!(plan.conflicts.contains(name) || sent == was || is == was || sent == is, "{name:?}");
            }
            for parent in plan.writes.iter().flat_map(|name| parents(name)).filter(|_| plan.conflicts.is_empty()) {
                assert!(destination.version(parent).is_none() || plan.removals.contains(parent));
            }
        }
    }
}
