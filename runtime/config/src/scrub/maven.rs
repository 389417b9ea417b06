//! Maven's `settings.xml`.

use roxmltree::{Document, Node};

use super::judge::Judge;

/// Maven refuses an empty file.
const NO_SETTINGS: &str = "<settings/>\n";

pub fn maven(text: &str) -> String {
    let Ok(document) = Document::parse(text) else { return NO_SETTINGS.into() };
    let mut judge = Judge::default();
    let (mut kept, mut from) = (String::new(), 0);
    for node in document.descendants() {
        let span = node.range();
        if span.start < from {
            continue;
        }
        let Some(replacement) = replacement(&mut judge, node, text) else { continue };
        if node == document.root_element() {
            return NO_SETTINGS.into();
        }
        kept = kept + &text[from..span.start] + &replacement;
        from = span.end;
    }
    judge.choose(text, kept + &text[from..])
}

/// Gives what takes a node's place, or `None` if it stays.
fn replacement(judge: &mut Judge, node: Node<'_, '_>, text: &str) -> Option<String> {
    if node.is_comment() || node.is_pi() {
        judge.comment(&text[node.range()]);
        return Some(String::new());
    } else if !node.is_element() {
        return None;
    }
    let tag = node.tag_name().name();
    // A property may be written as a `<name>` beside a `<value>`.
    let sibling = || node.parent()?.children().take(8).find(|other| other.has_tag_name("name"))?.text();
    let name = if tag == "value" { sibling().unwrap_or(tag) } else { tag };
    let is_group = node.children().any(|child| child.is_element());
    let is_changed = |judge: &mut Judge, name: &str, value: &str| judge.value(name, value).as_deref() != Some(value);
    if node.attributes().any(|each| is_changed(judge, each.name(), each.value()))
        || (is_group && judge.drops_group(name))
    {
        return Some(String::new());
    }
    let content = String::from_iter(node.children().filter(Node::is_text).filter_map(|child| child.text()));
    match judge.value(name, content.trim()) {
        Some(clean) if clean == content.trim() => None,
        Some(clean) if !is_group => {
            Some(format!("<{tag}>{}</{tag}>", clean.replace('&', "&amp;").replace('<', "&lt;")))
        }
        _ => Some(String::new()),
    }
}
