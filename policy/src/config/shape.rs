//! The keys of a config file. Files are checked against this table, and the JSON Schema is made from it.

use serde_json::{Map, Value, json};

use super::backend::{check_docker_name, check_remote_directory, check_sprite_name};
use super::packages;
use crate::network::Pattern;
use crate::variables;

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
const PATHS: Shape = Shape::List(&Shape::Text(check_path));
const HOSTS: Shape = Shape::List(&Shape::Text(|entry| Pattern::parse(entry).map(drop)));
const VARIABLES: Shape = Shape::List(&Shape::Text(variables::check_entry));
const MILLISECONDS: Shape = Shape::Integer { least: 1, most: MAX_MILLISECONDS };
const VERSION: Shape = Shape::Text(packages::check_version);
const BACKEND_KIND: Shape = Shape::Word(&["local", "docker", "sprite"], "there is no other back end");
const DOCKER_NAME: Shape = Shape::Text(check_docker_name);

const BACKEND: &[Key] = &[
    key("kind", BACKEND_KIND, "The kind of back end. An image, Dockerfile, container or Sprite implies it."),
    key("image", DOCKER_NAME, "The image of the project's container. It is pulled if it is missing."),
    key("dockerfile", Shape::Text(check_path), "A Dockerfile to build that image from."),
    key("container", DOCKER_NAME, "A container that exists already, used as it is."),
    key("sprite", Shape::Text(check_sprite_name), "The Sprite. The default is that of sprites.json."),
    key("network", DOCKER_NAME, "Docker's network mode, such as none, host or bridge."),
    key("cwd", Shape::Text(check_remote_directory), "Where runs start in an existing container or a Sprite."),
    key("writableRoot", Shape::Boolean, "Lets commands change the image's files, until the container stops."),
    key("memoryMb", Shape::Integer { least: 16, most: MAX_MEMORY_MB }, "The container's memory. The default is 4096."),
    key("processes", Shape::Integer { least: 32, most: 1 << 22 }, "The container's processes. The default is 1024."),
    key("idleSeconds", Shape::Integer { least: 1, most: 1 << 22 }, "When it stops by itself. The default is 600."),
];

const ALLOW: &[Key] = &[
    key("read", PATHS, "Files and directories that may be read. Relative paths start from the project."),
    key("write", PATHS, "Files and directories that may be read and written."),
    key("net", HOSTS, "Hosts that may be reached. Under workspace, any entry restricts the network to these."),
    key("env", VARIABLES, "Variables to pass on: a name, or a prefix and *."),
    key("shell", Shape::Boolean, "Lets the none profile run commands."),
    key("tools", Shape::List(&TEXT), "Pi's tools that a snippet may call. They run outside the jail."),
];

const DENY: &[Key] = &[
    key("read", PATHS, "Files and directories that can be neither read nor written."),
    key("write", PATHS, "Files and directories that cannot be written."),
    key("net", HOSTS, "Hosts that cannot be reached."),
    key("env", VARIABLES, "Variables to withhold: a name, or a prefix and *."),
];

const LIMITS: &[Key] = &[
    key("memoryMb", Shape::Integer { least: 1, most: MAX_MEMORY_MB }, "The snippet's memory, in megabytes."),
    key("cpuMs", MILLISECONDS, "The snippet's CPU time, in milliseconds."),
    key("timeoutMs", MILLISECONDS, "The whole run's time, in milliseconds."),
];

const PACKAGE: &[Key] = &[
    key("version", VERSION, "A version, range or tag, as npm takes it. The default is *."),
    key("as", Shape::Text(packages::check_variable), "The global's name. The default is the name, camel-cased."),
    key("description", TEXT, "What the model is told about the package."),
    key("scripts", Shape::Boolean, "Runs the package's install scripts, outside the jail."),
];

pub const CONFIG: Shape = Shape::Object(&[
    key("$schema", TEXT, "Where an editor finds this schema."),
    key("version", Shape::Integer { least: 1, most: 1 }, "The format of this file."),
    key(
        "profile",
        Shape::Word(&["none", "read-only", "workspace", "host"], "there is no other profile"),
        "The rights to start from. The default is workspace.",
    ),
    key("allow", Shape::Object(ALLOW), "Adds to the profile."),
    key("deny", Shape::Object(DENY), "Wins over the profile and over allow."),
    key("limits", Shape::Object(LIMITS), "What one run may use."),
    key("requireJail", Shape::Boolean, "Refuses to run where the kernel cannot enforce the whole policy."),
    key(
        "packages",
        Shape::Map(packages::check_name, &Shape::TextOr(&VERSION, &Shape::Object(PACKAGE))),
        "npm packages that snippets get as globals.",
    ),
    key(
        "backend",
        Shape::TextOr(&BACKEND_KIND, &Shape::Object(BACKEND)),
        "Where commands run, and where the files are.",
    ),
]);

/// The JSON Schema of `pi-run-code.json`.
pub fn json_schema() -> Value {
    let head = json!({ "$schema": "http://json-schema.org/draft-07/schema#", "title": "pi-run-code.json" });
    joined(head, CONFIG.schema())
}

fn joined(mut head: Value, tail: Value) -> Value {
    if let (Value::Object(head), Value::Object(tail)) = (&mut head, tail) {
        head.extend(tail);
    }
    head
}

impl Shape {
    fn schema(&self) -> Value {
        match self {
            Self::Boolean => json!({ "type": "boolean" }),
            Self::Integer { least, most } => json!({ "type": "integer", "minimum": least, "maximum": most }),
            Self::Text(_) => json!({ "type": "string" }),
            Self::Word(words, _) => json!({ "enum": words }),
            Self::List(item) => json!({ "type": "array", "items": item.schema() }),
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
