//! What in a git repository can run code, and which changes of it are harmless.

mod keys;
mod merge;
mod pointers;
pub mod syntax;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use self::keys::risky_change;
pub use self::merge::merge;
use self::syntax::{Content, Entry, Malformed};
use crate::{accounts, expand};

/// What the broker needs in order to guard the repositories that have no rules of their own.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RepositoryRules {
    /// The project's git directories, which no run can replace with a link.
    pub own: Vec<PathBuf>,
    /// What `~` means in a config.
    pub home: PathBuf,
    /// Each `core.hooksPath` of the user's config, which applies to all repositories.
    pub shared_hooks: Vec<String>,
    /// The user's own templates, from which git copies hooks into each new repository.
    pub templates: Vec<PathBuf>,
    /// Absent files that are protected with no rule, which would keep their directory from being removed.
    pub without_rules: Vec<PathBuf>,
    /// The places that the user has granted for writing. A grant of a guarded place lifts the guard.
    pub granted: Vec<PathBuf>,
}

/// Lists the settings of a config file.
pub fn entries(text: &str) -> Result<Vec<Entry>, Malformed> {
    let entry = |content| if let Content::Entry(entry) = content { Some(entry) } else { None };
    Ok(syntax::parse(text)?.into_iter().filter_map(|item| entry(item.content)).collect())
}

impl Entry {
    pub fn is(&self, section: &str, key: &str) -> bool {
        self.section.name == section && self.key == key
    }

    pub fn is_include(&self) -> bool {
        self.is("include", "path") || self.is("includeif", "path")
    }

    /// Gives the paths that the value may mean. Git has taken `:(optional)` for a prefix only since version 2.52.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        let value = self.value.as_deref().unwrap_or_default();
        value.strip_prefix(":(optional)").into_iter().chain([value]).filter(|path| !path.is_empty())
    }
}

/// Lists the paths that one key names.
pub fn paths<'e>(entries: &'e [Entry], section: &'e str, key: &'e str) -> impl Iterator<Item = &'e str> {
    entries.iter().filter(move |entry| entry.is(section, key)).flat_map(Entry::paths)
}

/// Makes a setting's path absolute as git does, which also takes `~NAME` for that account's home.
///
/// `read` gives the text of a file. An account that a directory service keeps is taken to live beside the user.
pub fn locate(path: &str, base: &Path, home: &Path, read: impl FnOnce(&Path) -> Option<String>) -> PathBuf {
    let (first, rest) = path.split_once('/').unwrap_or((path, ""));
    let Some(name) = first.strip_prefix('~').filter(|name| !name.is_empty()) else {
        return expand(path.as_ref(), base, home);
    };
    let text = read(accounts::FILE.as_ref()).unwrap_or_default();
    let listed = accounts::listed(&text).find(|account| account.name == name);
    listed.map_or_else(|| home.with_file_name(name), |account| account.home.into()).join(rest.trim_start_matches('/'))
}

/// Gives the directory to protect for a `core.hooksPath`. Husky's hooks in `_` only start the scripts beside that.
pub fn hooks_top(hooks: &Path) -> &Path {
    hooks.parent().filter(|_| hooks.ends_with("_")).unwrap_or(hooks)
}

/// Gives the part of a guarded path that a grant has to name: its directory of hooks, or else the path itself.
pub fn guarded_part(path: &Path) -> &Path {
    path.ancestors().find(|part| part.ends_with("hooks")).unwrap_or(path)
}
