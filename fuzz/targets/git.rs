//! Gives the broker's judges of git's files any text. The input is the file before and after a change, around a NUL.
#![no_main]

use std::path::{Component, Path};

use run_code_policy::git::syntax::{self, Entry, quoted};
use run_code_policy::git::{self, RepositoryRules};
use run_code_policy::normalize;

const UNSEEN: &str = "[unseen]\n\ttoken = secret\n";

fn with_key_of<'e>(entries: &'e [Entry], like: &Entry) -> Vec<&'e Entry> {
    entries.iter().filter(|entry| entry.key == like.key && entry.section == like.section).collect()
}

/// Only white space lies between items, and an entry that is written out is read back as it was.
fn check_syntax(text: &str) {
    let Ok(items) = syntax::parse(text) else { return };
    let mut end = 0;
    for item in items {
        assert!(text[end..item.span.start].trim_start_matches('\u{feff}').trim_ascii().is_empty());
        end = item.span.end;
    }
    for entry in git::entries(text).unwrap().into_iter().filter(|entry| !entry.section.name.is_empty()) {
        let value = entry.value.as_ref().map(|value| format!(" = {}", quoted(value))).unwrap_or_default();
        assert_eq!(git::entries(&format!("{}\n{}{value}\n", entry.section, entry.key)), Ok(vec![entry]));
    }
}

/// A change that passes leaves alone the keys that start a program or send a push elsewhere.
fn check_verdict(old: &[Entry], new: &[Entry]) {
    let directory = Path::new("/p/.git/modules/lib");
    assert_eq!(git::risky_change(old, old, directory), None);
    let is_risky = |entry: &&Entry| {
        let keys = [("core", "fsmonitor"), ("core", "hookspath"), ("core", "sshcommand"), ("remote", "pushurl")];
        entry.is_include() || entry.section.name == "alias" || keys.iter().any(|(section, key)| entry.is(section, key))
    };
    if git::risky_change(old, new, directory).is_none() {
        assert!(old.iter().filter(is_risky).eq(new.iter().filter(is_risky)));
    }
}

/// What lands in the real file is what was judged, and what the run never saw stays.
fn check_merge(seen: &str, old: &[Entry], new: &[Entry]) {
    let real = format!("{seen}\n\n{UNSEEN}");
    let unseen = git::entries(UNSEEN).unwrap();
    if old.iter().chain(new).any(|entry| entry.section == unseen[0].section) {
        return;
    }
    let Ok(merged) = git::merge(&real, old, new) else { return };
    let (got, wanted) = (git::entries(&merged).unwrap(), [new, &unseen].concat());
    for entry in got.iter().chain(&wanted) {
        assert_eq!(with_key_of(&got, entry), with_key_of(&wanted, entry), "{merged:?}");
    }
}

/// A pointer that passes leads beneath a directory named `.git`.
fn check_pointers(text: &str) {
    let rules = RepositoryRules { own: vec!["/p/.git".into()], ..RepositoryRules::default() };
    let worktree = Path::new("/p/a/b");
    let respelled = rules.relative_gitfile(worktree, text);
    let text = respelled.as_deref().unwrap_or(text);
    if rules.is_harmless_gitfile(worktree, text) && !text.is_empty() {
        let whole = worktree.join(text["gitdir: ".len()..].trim_end_matches('\n'));
        let target = normalize(&whole);
        assert!(target.components().any(|part| part == Component::Normal(".git".as_ref())), "{target:?}");
    }
    rules.is_harmless_commondir(Path::new("/p/.git/worktrees/w"), text);
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let text = String::from_utf8_lossy(input);
    let (before, after) = text.split_once('\0').unwrap_or(("", &text));
    check_syntax(after);
    check_pointers(after);
    if let (Ok(old), Ok(new)) = (git::entries(before), git::entries(after)) {
        check_verdict(&old, &new);
        check_merge(before, &old, &new);
    }
});
