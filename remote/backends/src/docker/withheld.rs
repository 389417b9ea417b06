//! The files that a build does not get as they are, since a run could read them in the image.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use run_code_policy::{Policy, Reason, Right, quote};

/// Has real paths. One in `deny.read` is left out, and a config with credentials has a copy without them.
#[derive(Clone, Default)]
pub struct Withheld(BTreeMap<PathBuf, Option<PathBuf>>);

impl Withheld {
    pub fn by(policy: &Policy) -> Self {
        let copy_of = |path: &PathBuf| Some((path.clone(), Some(policy.copy_shown_at(path)?.to_owned())));
        let redacted = policy.files.iter().filter_map(|rule| copy_of(&rule.path));
        let hidden = policy.ceilings.iter().filter(|ceiling| ceiling.right == Right::Hidden);
        let denied = hidden.filter(|ceiling| matches!(ceiling.reason, Reason::Denied(_)));
        Self(redacted.chain(denied.map(|ceiling| (ceiling.path.clone(), None))).collect())
    }

    /// Keeps those that lie in one of these sources, or hold one.
    pub fn among(&self, sources: &[PathBuf]) -> Self {
        let mut kept = self.clone();
        kept.0.retain(|path, _| sources.iter().any(|source| path.starts_with(source) || source.starts_with(path)));
        kept
    }

    /// Gives the file to send for a path, if any.
    pub fn to_send<'p>(&'p self, path: &'p Path) -> Option<&'p Path> {
        path.ancestors().find_map(|part| self.0.get(part)).map_or(Some(path), Option::as_deref)
    }

    /// Gives bytes that differ whenever the withheld files do, and none if there are none.
    pub fn key(&self) -> Vec<u8> {
        let part = |(path, copy): (&PathBuf, &Option<PathBuf>)| {
            [&[0, u8::from(copy.is_some())], path.as_os_str().as_encoded_bytes()].concat()
        };
        self.0.iter().flat_map(part).collect()
    }

    /// Gives a remark to follow a message about the build, which is empty if nothing is withheld.
    pub fn remark(&self) -> String {
        let remark = |(path, copy): (&PathBuf, &Option<PathBuf>)| match copy {
            Some(_) => format!(" (the build gets {} without its credentials)", quote::path(path)),
            None => format!(" (deny.read keeps {} out of the build)", quote::path(path)),
        };
        self.0.iter().map(remark).collect()
    }
}
