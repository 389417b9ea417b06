//! The shapes that the values of a config file can have. Files are checked against them, and they give the JSON Schema.

use serde_json::{Map, Value, json};

pub type Check = fn(&str) -> Result<(), String>;

pub enum Shape {
    Boolean,
    Integer {
        least: u64,
        most: u64,
    },
    Text(Check),
    /// One of these strings. The sentence says why no other will do.
    Word(&'static [&'static str], &'static str),
    List(&'static Shape),
    /// A list that must have an entry.
    FilledList(&'static Shape),
    Object(&'static [Key]),
    /// An object whose keys the user chooses.
    Map(Check, &'static Shape),
    /// The first for a string, the second for anything else.
    TextOr(&'static Shape, &'static Shape),
}

pub struct Key {
    pub name: &'static str,
    pub shape: Shape,
    pub description: &'static str,
    pub is_required: bool,
}

pub const fn key(name: &'static str, shape: Shape, description: &'static str) -> Key {
    Key { name, shape, description, is_required: false }
}

pub fn check_path(path: &str) -> Result<(), String> {
    if path.is_empty() || path.contains('\0') {
        Err("give the path of a file or a directory".into())
    } else if path.starts_with('~') && path != "~" && !path.starts_with("~/") {
        Err("only ~ and ~/ are expanded; write the path in full, or start it with ./".into())
    } else if path.starts_with('$') {
        Err("variables are not expanded; write ~/ for home, or start the path with ./".into())
    } else if path.trim() != path {
        Err("remove the space around the path; if it is part of the name, write ./NAME/".into())
    } else if path.contains('*') {
        Err("patterns are not supported; name a file, or a directory to cover all that is in it".into())
    } else {
        Ok(())
    }
}

pub const MAX_MEMORY_MB: u64 = 1 << 20;
/// The longest that a JavaScript timer can wait.
pub const MAX_MILLISECONDS: u64 = i32::MAX as u64;

pub const TEXT: Shape = Shape::Text(|_| Ok(()));

fn joined(mut head: Value, tail: Value) -> Value {
    if let (Value::Object(head), Value::Object(tail)) = (&mut head, tail) {
        head.extend(tail);
    }
    head
}

impl Shape {
    /// Checks a string that is given for the key at `path`, such as `allow.read`. An empty path is this shape itself.
    pub fn check_text_at(&self, path: &str, text: &str) -> Result<(), String> {
        let (first, rest) = path.split_once('.').unwrap_or((path, ""));
        match self {
            Self::Text(check) => check(text),
            Self::List(inner) | Self::FilledList(inner) | Self::TextOr(_, inner) => inner.check_text_at(path, text),
            Self::Object(keys) => {
                keys.iter().filter(|key| key.name == first).try_for_each(|key| key.shape.check_text_at(rest, text))
            }
            Self::Boolean | Self::Integer { .. } | Self::Word(..) | Self::Map(..) => Ok(()),
        }
    }

    /// Gives the JSON Schema of a file of this shape.
    pub fn json_schema(&self, title: &str) -> Value {
        joined(json!({ "$schema": "http://json-schema.org/draft-07/schema#", "title": title }), self.schema())
    }

    fn schema(&self) -> Value {
        match self {
            Self::Boolean => json!({ "type": "boolean" }),
            Self::Integer { least, most } => json!({ "type": "integer", "minimum": least, "maximum": most }),
            Self::Text(_) => json!({ "type": "string" }),
            Self::Word(words, _) => json!({ "enum": words }),
            Self::List(item) => json!({ "type": "array", "items": item.schema() }),
            Self::FilledList(item) => json!({ "type": "array", "minItems": 1, "items": item.schema() }),
            Self::Object(keys) => {
                let described = |key: &Key| joined(json!({ "description": key.description }), key.shape.schema());
                let properties = Map::from_iter(keys.iter().map(|key| (key.name.to_owned(), described(key))));
                json!({ "type": "object", "additionalProperties": false, "properties": properties })
            }
            Self::Map(_, value) => json!({ "type": "object", "additionalProperties": value.schema() }),
            Self::TextOr(text, other) => json!({ "anyOf": [text.schema(), other.schema()] }),
        }
    }
}
