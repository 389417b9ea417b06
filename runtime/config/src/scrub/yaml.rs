//! YAML, as conda, Yarn and RubyGems have it.
//!
//! They differ on what `yes` or `:name` means, so a plain scalar is written back as it was. The library's own writer
//! would quote those.

use std::collections::HashMap;

use run_code_policy::variables::is_secret_name;
use yaml_rust2::parser::{Event, Parser};
use yaml_rust2::scanner::TScalarStyle;

use super::judge::Judge;

const MAX_DEPTH: usize = 32;
/// Aliases can make a small text stand for a huge one.
const MAX_BYTES: usize = 1 << 20;
/// The keys of these maps are names that the user chose, and not settings.
const MAPS_OF_NAMES: [&str; 4] = ["npmScopes", "npmRegistries", "packageExtensions", "custom_channels"];

#[derive(Clone)]
struct Scalar {
    text: String,
    is_plain: bool,
    /// The number of the anchor that it lies under, or 0.
    anchor: usize,
}

#[derive(Clone)]
enum Node {
    Scalar(Scalar),
    List(Vec<Node>),
    Map(Vec<(Scalar, Node)>),
}

pub fn yaml(text: &str) -> String {
    let Some(root) = read(text.trim_start_matches('\u{feff}')) else { return String::new() };
    let mut scrubber = Scrubber::default();
    scrubber.judge.hash_comments(text);
    scrubber.find_secret_anchors(&root, false);
    let mut written = String::new();
    if let Some(kept) = scrubber.node(&root, "") {
        write(&kept, 0, &mut written);
    }
    scrubber.judge.choose(text, written.trim_start().to_owned() + "\n")
}

/// Reads a text that has at most one document.
fn read(text: &str) -> Option<Node> {
    let mut reader = Reader { parser: Parser::new_from_str(text), anchors: HashMap::new(), bytes: 0 };
    let mut root = None;
    loop {
        match reader.next()? {
            Event::StreamEnd => return root.or(Some(Node::Map(Vec::new()))),
            Event::StreamStart | Event::DocumentStart | Event::DocumentEnd => {}
            event if root.is_none() => root = Some(reader.node(event, 0, 0)?),
            _ => return None,
        }
    }
}

struct Reader<'t> {
    parser: Parser<std::str::Chars<'t>>,
    /// Each anchored node, with its size.
    anchors: HashMap<usize, (Node, usize)>,
    bytes: usize,
}

impl Reader<'_> {
    fn next(&mut self) -> Option<Event> {
        self.parser.next_token().ok().map(|(event, _)| event)
    }

    fn node(&mut self, event: Event, depth: usize, outer_anchor: usize) -> Option<Node> {
        let before = self.bytes;
        self.bytes += size_of::<Node>();
        if depth > MAX_DEPTH || self.bytes > MAX_BYTES {
            return None;
        }
        let (node, anchor) = match event {
            Event::Alias(anchor) => {
                let (node, size) = self.anchors.get(&anchor)?;
                self.bytes += size;
                return Some(node.clone());
            }
            Event::Scalar(text, style, anchor, _) => {
                self.bytes += text.len();
                let is_plain = style == TScalarStyle::Plain && !text.contains('\n');
                (Node::Scalar(Scalar { text, is_plain, anchor: anchor.max(outer_anchor) }), anchor)
            }
            Event::SequenceStart(anchor, _) => (Node::List(self.children(depth, anchor.max(outer_anchor))?), anchor),
            Event::MappingStart(anchor, _) => {
                let mut children = self.children(depth, anchor.max(outer_anchor))?.into_iter();
                let mut entries = Vec::new();
                while let Some(key) = children.next() {
                    let Node::Scalar(key) = key else { return None };
                    entries.push((key, children.next()?));
                }
                (Node::Map(entries), anchor)
            }
            _ => return None,
        };
        if anchor != 0 {
            self.anchors.insert(anchor, (node.clone(), self.bytes - before));
        }
        Some(node)
    }

    fn children(&mut self, depth: usize, anchor: usize) -> Option<Vec<Node>> {
        let mut children = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd | Event::MappingEnd => return Some(children),
                event => children.push(self.node(event, depth + 1, anchor)?),
            }
        }
    }
}

#[derive(Default)]
struct Scrubber {
    judge: Judge,
    /// Anchored values that are used under a secret's name. They may be defined under any other.
    secrets: Vec<String>,
}

impl Scrubber {
    fn find_secret_anchors(&mut self, node: &Node, is_secret: bool) {
        match node {
            Node::Scalar(scalar) => self.secrets.extend((is_secret && scalar.anchor != 0).then(|| scalar.text.clone())),
            Node::List(items) => items.iter().for_each(|item| self.find_secret_anchors(item, is_secret)),
            Node::Map(entries) => {
                entries.iter().for_each(|(key, value)| self.find_secret_anchors(value, is_secret_name(&key.text)));
            }
        }
    }

    fn node(&mut self, node: &Node, name: &str) -> Option<Node> {
        match node {
            Node::Scalar(scalar) if scalar.anchor != 0 && self.secrets.contains(&scalar.text) => {
                self.judge.has_found = true;
                None
            }
            Node::Scalar(scalar) => {
                Some(Node::Scalar(Scalar { text: self.judge.value(name, &scalar.text)?, ..*scalar }))
            }
            _ if self.judge.drops_group(name) => None,
            Node::List(items) => Some(Node::List(items.iter().filter_map(|item| self.node(item, name)).collect())),
            Node::Map(entries) => {
                // Yarn would refuse to ask a registry at all, once its token is gone.
                let wanted = entries.iter().filter(|(key, _)| key.text != "npmAlwaysAuth");
                let kept = wanted.filter_map(|(key, value)| {
                    let is_login = key.text.contains("://") && matches!(value, Node::Scalar(_));
                    let meaning = if MAPS_OF_NAMES.contains(&name) { "" } else { &key.text };
                    // RubyGems keeps `user:password` under the URL of a source.
                    let value = self.node(value, if is_login { "password" } else { meaning })?;
                    Some((Scalar { text: self.judge.label(&key.text)?, ..*key }, value))
                });
                Some(Node::Map(kept.collect()))
            }
        }
    }
}

fn write(node: &Node, depth: usize, out: &mut String) {
    let spelled = |scalar: &Scalar| match scalar.is_plain {
        true => scalar.text.clone(),
        false => serde_json::Value::from(scalar.text.as_str()).to_string(),
    };
    let line = format!("\n{}", "  ".repeat(depth));
    match node {
        Node::Scalar(scalar) => *out += &format!(" {}", spelled(scalar)),
        Node::List(items) if items.is_empty() => *out += " []",
        Node::Map(entries) if entries.is_empty() => *out += " {}",
        Node::List(items) => items.iter().for_each(|item| {
            *out += &format!("{line}-");
            write(item, depth + 1, out);
        }),
        Node::Map(entries) => entries.iter().for_each(|(key, value)| {
            *out += &format!("{line}{}:", spelled(key));
            write(value, depth + 1, out);
        }),
    }
}
