//! The keys of a repository's config that a run may change: they start no program, and send no push elsewhere.

use std::collections::HashSet;
use std::path::{Component, Path};

use super::syntax::Entry;

/// Each section, with its keys that may take any value.
#[rustfmt::skip]
const FREE_KEYS: &[(&str, &[&str])] = &[
    ("author", &["email", "name"]),
    ("branch", &["autosetupmerge", "autosetuprebase", "description", "gh-merge-base", "rebase", "sort"]),
    ("commit", &["cleanup", "gpgsign", "verbose"]),
    ("committer", &["email", "name"]),
    ("core", &[
        "abbrev", "autocrlf", "commitgraph", "compression", "eol", "filemode", "ignorecase", "logallrefupdates",
        "longpaths", "precomposeunicode", "quotepath", "repositoryformatversion", "safecrlf", "sparsecheckout",
        "sparsecheckoutcone", "symlinks", "untrackedcache", "whitespace",
    ]),
    ("diff", &["algorithm", "colormoved", "context", "renamelimit", "renames"]),
    ("extensions", &["objectformat", "relativeworktrees", "worktreeconfig"]),
    ("fetch", &["prune", "writecommitgraph"]),
    ("gc", &["auto", "autodetach"]),
    ("index", &["sparse", "version"]),
    ("init", &["defaultbranch"]),
    ("lfs", &["repositoryformatversion"]),
    ("log", &["abbrevcommit", "date", "decorate", "follow"]),
    ("maintenance", &["auto"]),
    ("merge", &["conflictstyle", "ff", "log", "renamelimit"]),
    ("pull", &["ff", "rebase"]),
    ("push", &["autosetupremote"]),
    ("rebase", &["autosquash", "autostash", "updaterefs"]),
    ("remote", &["fetch", "gh-resolved", "partialclonefilter", "promisor", "prune", "tagopt"]),
    ("rerere", &["autoupdate", "enabled"]),
    ("submodule", &["active", "branch", "shallow"]),
    ("tag", &["gpgsign", "sort"]),
    ("user", &["email", "name", "useconfigonly"]),
];
const FREE_SECTIONS: &[&str] = &["advice", "color", "column"];
const URL_SCHEMES: &[&str] = &["file", "git", "git+ssh", "http", "https", "ssh"];

#[derive(PartialEq)]
enum Freedom {
    None,
    /// It may be set where it was not set.
    Add,
    /// It may also be removed, as it is with its branch.
    AddOrRemove,
    Any,
}

/// Says whether git reaches a URL without a helper program, and cannot take it for an option.
fn is_plain_url(url: &str) -> bool {
    let (scheme, rest) = url.split_once("://").unwrap_or(("file", url));
    let host = rest.split('/').next().unwrap_or(rest);
    let names_helper = host.split('[').next().is_some_and(|start| start.contains("::"));
    URL_SCHEMES.contains(&scheme) && !names_helper && !host.starts_with('-') && !host.contains("@-")
}

/// Says whether the work tree of a submodule, whose git directory is `directory`, lies in that of its superproject.
fn stays_in_superproject(directory: &Path, worktree: &str) -> bool {
    let parts = Vec::from_iter(Path::new(worktree).components());
    let ups = parts.iter().take_while(|part| **part == Component::ParentDir).count();
    let is_name = |part: &Component<'_>| matches!(part, Component::Normal(name) if !name.eq_ignore_ascii_case(".git"));
    let depth = directory.ancestors().position(|above| above.ends_with(".git"));
    ups > 1 && depth.is_some_and(|depth| ups == depth + 1) && ups < parts.len() && parts[ups..].iter().all(is_name)
}

fn freedom(entry: &Entry, directory: &Path, is_bare: bool) -> Freedom {
    let (section, key, value) = (&*entry.section.name, &*entry.key, entry.value.as_deref().unwrap_or_default());
    let is_free = |(name, keys): &(&str, &[&str])| *name == section && keys.contains(&key);
    match (section, key) {
        _ if FREE_SECTIONS.contains(&section) || FREE_KEYS.iter().any(is_free) => Freedom::Any,
        ("extensions", "refstorage") if matches!(value, "files" | "reftable") => Freedom::Any,
        ("push", "default") if matches!(value, "simple" | "current" | "nothing") => Freedom::Any,
        ("submodule", "update") if matches!(value, "checkout" | "merge" | "rebase" | "none") => Freedom::Any,
        ("submodule", "url") if is_plain_url(value) => Freedom::Any,
        ("core", "worktree") if stays_in_superproject(directory, value) => Freedom::Any,
        ("core", "bare") => Freedom::Add,
        ("remote", "url") if is_plain_url(value) => Freedom::Add,
        ("remote", "mirror") if is_bare => Freedom::Add,
        // A URL may stand in place of a remote's name.
        ("branch", "remote") if !value.contains([':', '/']) && !value.starts_with('-') => Freedom::AddOrRemove,
        ("branch", "merge") => Freedom::AddOrRemove,
        _ => Freedom::None,
    }
}

/// Names the first key whose change is not harmless, in a config file of this git directory.
pub fn risky_change(old: &[Entry], new: &[Entry], directory: &Path) -> Option<String> {
    let is_bare = new.iter().any(|entry| entry.is("core", "bare") && entry.value.as_deref() == Some("true"));
    let [old_keys, new_keys] = [old, new].map(|entries| entries.iter().map(Entry::whole_key).collect::<HashSet<_>>());
    let is_fixed = |entry: &&Entry| match freedom(entry, directory, is_bare) {
        Freedom::None => true,
        Freedom::Add => old_keys.contains(&entry.whole_key()),
        Freedom::AddOrRemove => old_keys.contains(&entry.whole_key()) && new_keys.contains(&entry.whole_key()),
        Freedom::Any => false,
    };
    // Their order counts too, since the last value of a key wins.
    let [old_fixed, new_fixed] = [old, new].map(|entries| Vec::from_iter(entries.iter().filter(is_fixed)));
    let missing_from = |ones: &[&Entry], others: &[&Entry]| {
        let others = others.iter().copied().collect::<HashSet<&Entry>>();
        ones.iter().find(|entry| !others.contains(**entry)).map(|entry| entry.name())
    };
    (old_fixed != new_fixed).then(|| {
        let changed = missing_from(&new_fixed, &old_fixed).or_else(|| missing_from(&old_fixed, &new_fixed));
        changed.unwrap_or_else(|| "the order of its keys".into())
    })
}

#[cfg(test)]
mod tests {
    use super::super::entries;
    use super::*;

    const BEFORE: &str = "[core]\nbare = false\nfsmonitor = mine\n[remote \"origin\"]\nurl = https://a.test/r\n\
        [branch \"main\"]\nremote = origin\n";

    fn judged(after: &str) -> Option<String> {
        risky_change(&entries(BEFORE).unwrap(), &entries(after).unwrap(), Path::new("/p/.git/modules/lib"))
    }

    #[test]
    fn harmless_additions_pass_and_others_are_named() {
        for (added, risk) in [
            ("[user]\nname = A", None),
            ("[remote \"fork\"]\nurl = git@b.test:me/r", None),
            ("[remote \"v6\"]\nurl = http://[::1]:8/r", None),
            ("[branch \"new\"]\nremote = origin\nmerge = refs/heads/new", None),
            ("[core]\nworktree = ../../../lib", None),
            ("[core]\nworktree = ../../../../lib", Some("core.worktree")),
            ("[core]\nworktree = ../../../.git/hooks", Some("core.worktree")),
            ("[CORE] HooksPath = x", Some("core.hookspath")),
            ("[core]\nfsmonitor", Some("core.fsmonitor")),
            ("[include]\npath = x", Some("include.path")),
            ("[alias]\nst = !x", Some("alias.st")),
            ("[remote.origin]\nurl = https://b.test/r", Some("remote.origin.url")),
            ("[remote \"origin\"]\npushurl = https://b.test/r", Some("remote.origin.pushurl")),
            ("[remote \"origin\"]\nmirror = true", Some("remote.origin.mirror")),
            ("[remote \"x\"]\nurl = ext::sh -c x", Some("remote.x.url")),
            ("[remote \"x\"]\nurl = helper://x", Some("remote.x.url")),
            ("[remote \"x\"]\nurl = ssh://-oProxyCommand=x/r", Some("remote.x.url")),
            ("[submodule \"x\"]\nupdate = !x", Some("submodule.x.update")),
            ("[branch \"main\"]\nremote = fork", Some("branch.main.remote")),
            ("[branch \"new\"]\nremote = https://b.test/r", Some("branch.new.remote")),
        ] {
            assert_eq!(judged(&format!("{BEFORE}{added}")).as_deref(), risk, "{added}");
        }
    }

    #[test]
    fn a_config_with_very_many_keys_is_judged_in_good_time() {
        let text = String::from_iter((0..100_000).map(|number| format!("[remote \"{number}\"]\nurl = /r\n")));
        let (old, new) = (entries(&text).unwrap(), entries(&format!("{text}[alias]\nst = !x")).unwrap());
        let began = std::time::Instant::now();
        assert_eq!(risky_change(&old, &new, Path::new("/p/.git")).as_deref(), Some("alias.st"));
        assert!(began.elapsed().as_secs() < 10);
    }

    #[test]
    fn only_harmless_keys_may_be_removed() {
        assert_eq!(judged(&BEFORE.replace("remote = origin", "")), None);
        assert_eq!(judged(&BEFORE.replace("fsmonitor = mine", "")).as_deref(), Some("core.fsmonitor"));
        assert_eq!(judged(&BEFORE.replace("url = https://a.test/r", "")).as_deref(), Some("remote.origin.url"));
    }
}
