//! The one-line files that send git to another directory for its config and its hooks.

use std::path::{Component, Path, PathBuf};

use super::RepositoryRules;
use crate::normalize;

/// Says whether a path, taken from a git directory, stays among those of its submodules and linked work trees.
fn is_inner(path: &Path) -> bool {
    (path.starts_with("modules") || path.starts_with("worktrees"))
        && path.components().all(|part| matches!(part, Component::Normal(_)))
}

impl RepositoryRules {
    /// Says whether this text, in the file `.git` of `worktree`, can lead only to a directory that the broker guards.
    pub fn is_harmless_gitfile(&self, worktree: &Path, text: &str) -> bool {
        let Some(target) = text.strip_prefix("gitdir: ") else { return text.is_empty() };
        let target = target.strip_suffix('\n').unwrap_or(target);
        if target.contains(char::is_control) {
            return false;
        }
        let target = Path::new(target);
        let rest = PathBuf::from_iter(target.components().skip_while(|part| *part == Component::ParentDir));
        // The way up has no link on it wherever the work tree is moved, and `.git` is guarded by its name.
        let is_above = rest.strip_prefix(".git").is_ok_and(is_inner);
        let whole = worktree.join(target);
        let is_own = || self.own.iter().any(|own| normalize(&whole).strip_prefix(own).is_ok_and(is_inner));
        is_above || (!rest.components().any(|part| part == Component::ParentDir) && is_own())
    }

    /// Respells a gitfile that names, by its absolute path, a git directory above `worktree`. Git writes such a one at
    /// first for a submodule. The relative spelling means the same, and is harmless.
    pub fn relative_gitfile(&self, worktree: &Path, text: &str) -> Option<String> {
        let target = Path::new(text.strip_prefix("gitdir: ")?.strip_suffix('\n')?);
        let (ups, above) =
            worktree.ancestors().enumerate().find(|(_, above)| target.starts_with(above.join(".git")))?;
        let relative = format!("gitdir: {}{}\n", "../".repeat(ups), target.strip_prefix(above).ok()?.to_str()?);
        (!self.is_harmless_gitfile(worktree, text) && self.is_harmless_gitfile(worktree, &relative)).then_some(relative)
    }

    /// Says whether this text, in the file `commondir` of `directory`, is what `git worktree add` writes.
    pub fn is_harmless_commondir(&self, directory: &Path, text: &str) -> bool {
        text.trim_end() == "../.." && directory.parent().is_some_and(|parent| parent.ends_with("worktrees"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gitfile_may_lead_only_into_a_guarded_directory() {
        let rules = RepositoryRules { own: vec!["/p/.git".into()], ..RepositoryRules::default() };
        for (target, is_harmless) in [
            ("../../.git/modules/a/b", true),
            ("/p/.git/worktrees/w", true),
            ("../../../p/.git/worktrees/w/modules/a", true),
            ("../store", false),
            ("/tmp/x/.git/modules/a", false),
            ("../link/.git/modules/a", false),
            ("../.git/modules/../../link", false),
            ("/p/link/../.git/modules/a", false),
        ] {
            assert_eq!(
                rules.is_harmless_gitfile(Path::new("/p/a/b"), &format!("gitdir: {target}\n")),
                is_harmless,
                "{target}"
            );
        }
    }
}
