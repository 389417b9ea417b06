//! Git's config files. What stays keeps its very bytes.

use run_code_policy::git::syntax::{self, Content, Entry, Section, quoted};

use super::judge::Judge;

/// The keys of these sections are names of commands, formats and parts of the screen.
const SECTIONS_OF_NAMES: [&str; 5] = ["alias", "pretty", "color", "pager", "delta"];
/// These sections hold names of refs, paths and people, which may look random.
const SECTIONS_OF_LABELS: [&str; 6] = ["branch", "include", "includeif", "safe", "extensions", "maintenance"];
/// These keys hold no secret, whatever their name says or their value looks like.
#[rustfmt::skip]
const PLAIN_KEYS: [&str; 15] = [
    "url", "pushurl", "fetch", "push", "path", "worktree", "name", "email", "signingkey", "defaultkeycommand",
    "pinnedpubkey", "proactiveauth", "emptyauth", "smtpauth", "singlekey",
];

pub fn git(text: &str) -> String {
    let Ok(items) = syntax::parse(text) else { return String::new() };
    let mut judge = Judge::default();
    let (mut kept, mut from, mut is_section_dropped) = (String::new(), 0, false);
    for item in items {
        let written = &text[item.span.clone()];
        let replacement = match &item.content {
            Content::Comment => {
                judge.comment(written);
                None
            }
            Content::Heading(section) => {
                let heading = heading(&mut judge, section, written);
                is_section_dropped = heading.is_none();
                heading
            }
            Content::Entry(_) if is_section_dropped => None,
            Content::Entry(setting) => entry(&mut judge, setting, written),
        };
        // The end of the line stays, since a backslash on the line before may rest on it.
        let gap = &text[from..item.span.start];
        kept += &replacement.map_or_else(|| gap.trim_end_matches([' ', '\t']).to_owned(), |new| format!("{gap}{new}"));
        from = item.span.end;
    }
    judge.choose(text, kept + &text[from..])
}

fn heading(judge: &mut Judge, section: &Section, written: &str) -> Option<String> {
    let Some(subsection) = &section.subsection else { return Some(written.to_owned()) };
    let clean = judge.label(subsection)?;
    let is_same = clean == *subsection;
    Some(if is_same { written.to_owned() } else { Section { subsection: Some(clean), ..section.clone() }.to_string() })
}

fn entry(judge: &mut Judge, Entry { section, key, value }: &Entry, written: &str) -> Option<String> {
    let Some(value) = value else { return judge.label(written) };
    // Its case tells the words of a key apart.
    let (spelled, section) = (written.get(..key.len())?, section.name.as_str());
    let clean = if PLAIN_KEYS.contains(&key.as_str()) || SECTIONS_OF_LABELS.contains(&section) {
        judge.label(value)
    } else if SECTIONS_OF_NAMES.contains(&section) {
        judge.value("", value)
    } else if section == "credential" {
        judge.value(spelled, value)
    } else {
        judge.value(&format!("{section}.{spelled}"), value)
    }?;
    Some(if clean == *value { written.to_owned() } else { format!("{spelled} = {}", quoted(&clean)) })
}
