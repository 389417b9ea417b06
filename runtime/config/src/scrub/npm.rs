//! `.npmrc`, and the `etc/npmrc` of a Node.js installation.

use super::judge::Judge;

/// These are of no use without the credential that they go with.
const LOGIN_KEYS: [&str; 4] = ["username", "keyfile", "certfile", "always-auth"];

/// Comments always go.
pub fn npm(text: &str) -> String {
    // A carriage return ends a line for npm, with or without a line feed.
    text.split_inclusive(['\r', '\n']).filter_map(scrub_line).collect()
}

fn scrub_line(line: &str) -> Option<String> {
    let mut judge = Judge::default();
    let setting = without_comment(line.trim_end_matches(['\r', '\n']));
    let ending = &line[line.trim_end_matches(['\r', '\n']).len()..];
    if setting.trim_start_matches('\u{feff}').trim().is_empty() {
        return (setting.len() + ending.len() == line.len()).then(|| line.to_owned());
    }
    let (key, written) = setting.split_at(setting.find('=').map_or(setting.len(), |index| index + 1));
    // What precedes a colon is a registry or a scope.
    let name = key.rsplit(':').next()?.trim_matches(['\u{feff}', ' ', '\t', '=', '"', '\'']);
    if LOGIN_KEYS.contains(&name) {
        return None;
    }
    let value = written.trim().trim_matches(['"', '\'']);
    let written = written.replacen(value, &judge.value(name, value)?, 1);
    Some(format!("{}{written}{ending}", judge.label(key)?))
}

fn without_comment(line: &str) -> &str {
    let is_start = |&(index, _): &(usize, &str)| {
        let before = line[..index].trim_start_matches('\u{feff}');
        before.is_empty() || before.ends_with([' ', '\t'])
    };
    let start = line.match_indices(['#', ';']).filter(is_start).map(|(index, _)| index);
    // A sign between quotes starts no comment.
    let closing = line.split_once('=').and_then(|(key, value)| {
        let quote = value.trim_start().chars().next().filter(|first| ['"', '\''].contains(first))?;
        Some(key.len() + 1 + value.rfind(quote)?).filter(|_| !key.contains(['#', ';']))
    });
    start.into_iter().find(|&index| closing.is_none_or(|closing| index > closing)).map_or(line, |index| &line[..index])
}
