//! Bundler's config. It keeps a login under the name of its host, as in `BUNDLE_GEMS__EXAMPLE__COM: "user:password"`.

use super::judge::Judge;

/// These settings are followed by the name of a gem or a source.
const FAMILIES: &[&str] = &["BUILD", "GEM", "LOCAL", "MIRROR", "PATH"];
/// The values of these are lists that have colons in them.
const LISTS: &[&str] = &["ONLY", "WITH", "WITHOUT"];

pub fn bundler(text: &str) -> String {
    let (mut judge, mut kept) = (Judge::default(), String::from("---\n"));
    for line in text.trim_start_matches('\u{feff}').lines().filter(|line| !matches!(line.trim(), "" | "---")) {
        match setting(&mut judge, line) {
            Some(clean) => kept += &clean,
            None => judge.has_found = true,
        }
    }
    judge.hash_comments(text);
    judge.choose(text, kept)
}

fn setting(judge: &mut Judge, line: &str) -> Option<String> {
    let (name, value) = line.strip_prefix("BUNDLE_")?.split_once(": ")?;
    let value = value.split(" #").next()?.trim().trim_matches(['"', '\'']);
    let is_login = match name.split_once("__") {
        Some((family, _)) => !FAMILIES.contains(&family),
        None => name.contains(':') || (value.contains(':') && !value.contains("://") && !LISTS.contains(&name)),
    };
    let (name, value) = (judge.label(name).filter(|_| !is_login)?, judge.value(name.split("__").next()?, value)?);
    Some(format!("BUNDLE_{name}: \"{value}\"\n"))
}
