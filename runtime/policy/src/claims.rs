//! Folds all that was said about paths, in any order, into one table of rules.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{FileRule, Reason, Right, Source, holds};

/// How far a grant reaches into what is hidden. Beneath a hidden place all but `Weak` apply; at
/// the very place, only one of that place's rank or above.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    /// Reached through a link that the project controls.
    Weak,
    Implied,
    Project,
    /// Named by the user.
    Named,
}

/// The most that may be done at and beneath a path, whatever is granted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ceiling {
    #[serde(with = "crate::path_bytes")]
    pub path: PathBuf,
    pub right: Right,
    pub reason: Reason,
}

impl Ceiling {
    pub fn is_deny(&self) -> bool {
        matches!(self.reason, Reason::Denied(_) | Reason::Barred)
    }
}

/// Hides the dot-entries of home, those that appear later included.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HomeGuard {
    pub path: PathBuf,
    /// The dot-entries that are granted, and so may have no rule.
    pub shown: Vec<OsString>,
    /// The dot-entries that exist, with whether each is a directory. The jail marks them, so that they do not look absent.
    pub present: Vec<(OsString, bool)>,
}

impl HomeGuard {
    fn dot_entry<'p>(&self, path: &'p Path) -> Option<&'p [u8]> {
        let rest = holds(&self.path, path).then(|| &path.as_os_str().as_bytes()[self.path.as_os_str().len()..])?;
        rest.split(|&byte| byte == b'/').find(|name| !name.is_empty()).filter(|name| name.starts_with(b"."))
    }

    pub fn hides(&self, path: &Path) -> bool {
        self.dot_entry(path).is_some_and(|name| !self.shown.iter().any(|shown| shown.as_bytes() == name))
    }
}

/// What a run sees at a path.
#[derive(Clone, Debug)]
struct View {
    right: Right,
    source: Source,
    reason: Reason,
}

impl View {
    fn hidden(reason: Reason) -> Self {
        Self { right: Right::Hidden, source: Source::Host, reason }
    }
}

/// All that was said about one path.
#[derive(Debug, Default)]
struct Claim {
    hidden: Option<(Rank, Reason)>,
    /// Shown in place of what is hidden.
    substitute: Option<View>,
    /// Shown if nothing else is.
    private: Option<View>,
    /// Takes the changes, if the host's directory is shown read-only.
    layer: Option<Source>,
    grants: Vec<(Rank, Right, Reason)>,
    protected: Option<Reason>,
    denied: Option<(Right, Reason)>,
    /// The file holds credentials. With a path, that copy is shown wherever the file would be.
    redacted: Option<Option<PathBuf>>,
    pinned: bool,
    /// Something of the host's lies beneath, so a run must not be able to move or replace this. It is hidden for this reason.
    leads_to_host: Option<Reason>,
}

/// What a path hands down.
#[derive(Clone)]
struct Inherited {
    granted: View,
    layer: Option<Source>,
    protected: Option<Reason>,
    denied: Option<(Right, Reason)>,
}

/// Sorts a directory right before all that it holds, and compares faster than a `Path`.
fn order(path: &Path) -> Vec<u8> {
    path.as_os_str().as_bytes().iter().map(|&byte| if byte == b'/' { 0 } else { byte }).collect()
}

/// Every path is real.
#[derive(Debug, Default)]
pub struct Claims(BTreeMap<Vec<u8>, (PathBuf, Claim)>);

impl Claims {
    fn at(&mut self, path: &Path) -> &mut Claim {
        &mut self.0.entry(order(path)).or_insert_with(|| (path.to_owned(), Claim::default())).1
    }

    pub fn grant(&mut self, path: &Path, rank: Rank, right: Right, reason: Reason) {
        self.at(path).grants.push((rank, right, reason));
    }

    /// Hides a path. `rank` is the least that a grant of this very path needs.
    pub fn hide(&mut self, path: &Path, rank: Rank, reason: Reason) {
        let hidden = &mut self.at(path).hidden;
        if hidden.as_ref().is_none_or(|(earlier, _)| *earlier < rank) {
            *hidden = Some((rank, reason));
        }
    }

    /// Shows something else at a path that is hidden too.
    pub fn substitute(&mut self, path: &Path, right: Right, source: Source, reason: Reason) {
        self.at(path).substitute = Some(View { right, source, reason });
    }

    /// Shows a private directory at a path that would be hidden.
    pub fn make_private(&mut self, path: &Path, private: PathBuf, reason: Reason) {
        self.at(path).private = Some(View { right: Right::Write, source: Source::Replaced(private), reason });
    }

    /// Puts a private layer over a directory that would be read-only. The last fallback that is given holds.
    pub fn layer(&mut self, path: &Path, fallback: Option<PathBuf>) {
        self.at(path).layer = Some(Source::Layered { fallback });
    }

    /// Makes a path read-only, unless the user grants this very path.
    pub fn protect(&mut self, path: &Path, reason: Reason) {
        self.at(path).protected.get_or_insert(reason);
    }

    pub fn deny(&mut self, path: &Path, most: Right, reason: Reason) {
        let denied = &mut self.at(path).denied;
        if denied.as_ref().is_none_or(|(earlier, _)| *earlier > most) {
            *denied = Some((most, reason));
        }
    }

    /// Shows `copy`, or else nothing, in place of a file, unless the user grants this very path.
    pub fn redact(&mut self, path: &Path, copy: Option<PathBuf>) {
        self.at(path).redacted = Some(copy);
    }

    /// Restricts each of the `aliases` of a path as the path itself is. The flag says that an alias shows only a part.
    pub fn restrict_aliases(&mut self, aliases: impl Fn(&Path) -> Vec<(PathBuf, bool)>) {
        let mut found = Vec::new();
        for (path, claim) in self.0.values() {
            let hidden = claim.hidden.clone().or_else(|| claim.redaction().map(|_| (Rank::Named, Reason::Credentials)));
            if hidden.is_some() || claim.denied.is_some() || claim.protection().is_some() {
                let limits = (hidden, claim.denied.clone(), claim.protection().cloned());
                found.extend(aliases(path).into_iter().map(|alias| (alias, limits.clone())));
            }
        }
        for ((alias, is_part), (hidden, denied, protected)) in found {
            // What is mounted from beneath one of these was put there to be used, as a container's resolv.conf is.
            let is_broad =
                |reason: &Reason| matches!(reason, Reason::Profile | Reason::HostServices | Reason::HostTemp);
            if let Some((rank, reason)) = hidden.filter(|(_, reason)| !(is_part && is_broad(reason))) {
                self.hide(&alias, rank, reason);
            }
            denied.into_iter().for_each(|(most, reason)| self.deny(&alias, most, reason));
            protected.into_iter().for_each(|reason| self.protect(&alias, reason));
        }
    }

    pub fn pin(&mut self, path: &Path) {
        self.at(path).pinned = true;
    }

    /// Hides each dot-entry of `home` that anything was said about, whether it exists or not.
    pub fn guard_home(&mut self, home: &Path) -> HomeGuard {
        let mut guard = HomeGuard { path: home.to_owned(), shown: Vec::new(), present: Vec::new() };
        let mut entries = Vec::new();
        for (path, claim) in self.0.values() {
            let Some(name) = guard.dot_entry(path).map(std::ffi::OsStr::from_bytes) else { continue };
            let entry = home.join(name);
            let is_granted = claim.grants.iter().any(|(rank, ..)| *rank > Rank::Weak);
            if is_granted && entry == *path {
                guard.shown.push(name.to_owned());
            }
            entries.push(entry);
        }
        entries.iter().for_each(|entry| self.hide(entry, Rank::Implied, Reason::DotEntry));
        guard
    }

    /// Makes the way to a place of the host's beneath a private `temp` an empty directory that cannot
    /// be changed, so that no run can put a link there for the next jail to follow.
    pub fn fence(&mut self, temp: &Path, reason: &Reason) {
        let needs_fence =
            |claim: &Claim| claim.denied.is_some() || claim.grants.iter().any(|(rank, ..)| *rank > Rank::Weak);
        let beneath = self.0.values().filter(|(path, claim)| holds(temp, path) && needs_fence(claim));
        let tops = Vec::from_iter(
            beneath.filter_map(|(path, _)| Some(temp.join(path.strip_prefix(temp).ok()?.iter().next()?))),
        );
        tops.iter().for_each(|top| self.at(top).leads_to_host = Some(reason.clone()));
    }

    pub fn ceilings(&self) -> Vec<Ceiling> {
        let mut ceilings = Vec::new();
        for (path, claim) in self.0.values() {
            let protected = claim.protection().map(|reason| (Right::Read, reason.clone()));
            let both = claim.denied.clone().into_iter().chain(protected);
            ceilings.extend(both.map(|(right, reason)| Ceiling { path: path.clone(), right, reason }));
        }
        ceilings
    }

    /// Gives the rules, with `found` still to be filled in.
    pub fn fold(mut self) -> Vec<FileRule> {
        self.at(Path::new("/"));
        let rules = self.rules();
        for rule in rules.iter().filter(|rule| rule.right < Right::Write || rule.reason == Reason::Pinned) {
            rule.path.ancestors().skip(1).for_each(|ancestor| self.pin(ancestor));
        }
        self.rules()
    }

    fn rules(&self) -> Vec<FileRule> {
        let nothing = Inherited { granted: View::hidden(Reason::Profile), layer: None, protected: None, denied: None };
        let mut rules = Vec::new();
        let mut above: Vec<(&Path, Inherited, View)> = Vec::new();
        for (path, claim) in self.0.values() {
            while above.pop_if(|(ancestor, ..)| !holds(ancestor, path)).is_some() {}
            let parent = above.last();
            let mut inherited = claim.applied_to(parent.map_or(&nothing, |(_, inherited, _)| inherited));
            let mut view = inherited.view();
            if let Some(copy) = claim.redaction().filter(|_| view.right > Right::Hidden && view.source.shows_host()) {
                // The reason for a protection is kept, since it decides who may lift that.
                let reason = if view.reason.can_be_asked_for() { view.reason } else { Reason::Credentials };
                view = match copy {
                    Some(copy) => View { right: Right::Read, source: Source::Replaced(copy.clone()), reason },
                    None => View::hidden(Reason::Credentials),
                };
            }
            let differs = parent.is_none_or(|(.., outer)| (outer.right, &outer.source) != (view.right, &view.source));
            let continues_substitute =
                parent.is_some_and(|(.., outer)| outer.source == view.source) && view.source != Source::Host;
            if differs && continues_substitute {
                // Part of a substitute cannot be mounted apart from the rest.
                view = View::hidden(view.reason);
                inherited.granted = view.clone();
            }
            let reason = if claim.protection() == Some(&Reason::PiDirectory) && view.reason == Reason::DotEntry {
                Reason::PiDirectory
            } else if differs {
                view.reason.clone()
            } else {
                Reason::Pinned
            };
            let was_hidden =
                parent.is_some_and(|(.., outer)| outer.right == Right::Hidden) && view.right == Right::Hidden;
            if (differs && !was_hidden) || (claim.pinned && view.right == Right::Write && view.source == Source::Host) {
                rules.push(FileRule {
                    path: path.clone(),
                    right: view.right,
                    source: view.source.clone(),
                    found: None,
                    reason,
                });
            }
            above.push((path, inherited, view));
        }
        rules
    }
}

impl Claim {
    fn protection(&self) -> Option<&Reason> {
        let lifted = self.grants.iter().any(|&(rank, right, _)| rank == Rank::Named && right == Right::Write);
        self.protected.as_ref().filter(|_| !lifted)
    }

    fn redaction(&self) -> Option<&Option<PathBuf>> {
        self.redacted.as_ref().filter(|_| !self.grants.iter().any(|&(rank, ..)| rank == Rank::Named))
    }

    fn applied_to(&self, outer: &Inherited) -> Inherited {
        let mut inner = outer.clone();
        let shows_host = outer.granted.source == Source::Host;
        if let Some(reason) = self.leads_to_host.as_ref().filter(|_| !shows_host) {
            inner.granted = View::hidden(reason.clone());
        }
        // Beneath a substitute, the host's files are out of sight already. But a tool is to be refused its credentials,
        // which gets a note, and not to take them for absent.
        let applies = |reason: &Reason| {
            shows_host || (outer.granted.reason == Reason::ToolHome && *reason == Reason::Credentials)
        };
        if let Some((_, reason)) = self.hidden.as_ref().filter(|(_, reason)| applies(reason)) {
            inner.granted = self.substitute.clone().unwrap_or_else(|| View::hidden(reason.clone()));
            inner.layer = None;
        }
        let needed = self.hidden.as_ref().map_or(Rank::Weak, |(rank, _)| *rank);
        for (rank, right, reason) in &self.grants {
            let reaches = *rank >= needed && (*rank > Rank::Weak || inner.granted.reason == Reason::Profile);
            if reaches && (inner.granted.source != Source::Host || *right > inner.granted.right) {
                inner.granted = View { right: *right, source: Source::Host, reason: reason.clone() };
            }
            // Temp and caches lie in our own state, which is otherwise read-only.
            if reason.is_private() {
                inner.protected = None;
            }
        }
        match inner.granted.right {
            Right::Hidden => self.private.iter().for_each(|private| inner.granted = private.clone()),
            Right::Read => inner.layer = self.layer.clone().or(inner.layer),
            Right::Write => {}
        }
        inner.protected = inner.protected.or_else(|| self.protection().cloned());
        if let Some(denied) = &self.denied
            && inner.denied.as_ref().is_none_or(|(earlier, _)| *earlier > denied.0)
        {
            inner.denied = Some(denied.clone());
        }
        inner
    }
}

impl Inherited {
    fn view(&self) -> View {
        let mut view = self.granted.clone();
        if let Some(layer) = &self.layer
            && (view.right, &view.source, &self.denied, &self.protected) == (Right::Read, &Source::Host, &None, &None)
        {
            return View { right: Right::Write, source: layer.clone(), reason: Reason::ToolHome };
        }
        if let Some((most, reason)) = self.denied.clone().filter(|(most, _)| *most < view.right) {
            view = if most == Right::Hidden { View::hidden(reason) } else { View { right: most, reason, ..view } };
        }
        if let Some(reason) =
            self.protected.clone().filter(|_| view.right == Right::Write && view.source == Source::Host)
        {
            view = View { right: Right::Read, reason, ..view };
        }
        view
    }
}
