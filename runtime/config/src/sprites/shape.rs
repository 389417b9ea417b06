//! The keys of `sprites.json`, as the Pi package `pi-sprites` has them.

use crate::settings::{check_remote_directory, check_sprite_name};
use crate::shape::{Key, Shape, TEXT, key};

const fn optional(name: &'static str, shape: Shape) -> Key {
    key(name, shape, "")
}

const fn required(name: &'static str, shape: Shape) -> Key {
    Key { is_required: true, ..optional(name, shape) }
}

const fn one_of(words: &'static [&'static str]) -> Shape {
    Shape::Word(words, "there is no other")
}

fn check_url(text: &str) -> Result<(), String> {
    match url::Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(()),
        _ => Err("give a URL that starts with https:// or http://".into()),
    }
}

const TEXTS: Shape = Shape::List(&TEXT);
const PORT: Shape = Shape::Integer { least: 1, most: 65535 };
const CLEANUP: Shape = one_of(&["never", "on-success", "always"]);

const SERVICE: Shape = Shape::Object(&[
    required("name", TEXT),
    required("cmd", TEXT),
    optional("args", TEXTS),
    optional("env", Shape::Map(|_| Ok(()), &TEXT)),
    optional("dir", TEXT),
    optional("needs", TEXTS),
    optional("httpPort", PORT),
    optional("duration", TEXT),
]);

const BOOTSTRAP: &[Key] = &[
    optional("repository", TEXT),
    optional("branch", TEXT),
    optional("commands", TEXTS),
    optional("checkpoint", Shape::Boolean),
    optional("services", Shape::List(&SERVICE)),
];

const RULE: Shape = Shape::Object(&[
    optional("domain", TEXT),
    optional("action", one_of(&["allow", "deny"])),
    optional("include", TEXT),
]);

const PRIVILEGES: &[Key] = &[
    optional("profile", one_of(&["", "minimal", "standard", "privileged"])),
    optional("devices", TEXTS),
    optional("noNewPrivileges", Shape::Boolean),
];

const MEMORY: &[Key] =
    &[required("limitMB", Shape::Integer { least: 1, most: u32::MAX as u64 }), optional("autoscale", Shape::Boolean)];

const POLICY: &[Key] = &[
    optional("network", Shape::Object(&[required("rules", Shape::List(&RULE))])),
    optional("privileges", Shape::Object(PRIVILEGES)),
    optional("resources", Shape::Object(&[optional("memory", Shape::Object(MEMORY))])),
];

const CI: &[Key] = &[optional("command", TEXT), optional("namePrefix", TEXT), optional("cleanup", CLEANUP)];

const WORKERS: &[Key] = &[
    optional("count", Shape::Integer { least: 1, most: 16 }),
    optional("namePrefix", TEXT),
    optional("agentCommand", TEXT),
    optional("cleanup", CLEANUP),
];

const RPC_HOST: &[Key] = &[
    optional("port", PORT),
    optional("localPort", Shape::Integer { least: 0, most: 65535 }),
    optional("httpPort", PORT),
    optional("piCommand", TEXT),
    optional("secretEnv", TEXT),
];

pub const SPRITES: Shape = Shape::Object(&[
    optional("$schema", TEXT),
    optional("mode", one_of(&["auto", "local", "remote"])),
    optional("sprite", Shape::Text(check_sprite_name)),
    optional("baseURL", Shape::Text(check_url)),
    optional("remoteCwd", Shape::Text(check_remote_directory)),
    optional("tokenEnv", TEXT),
    optional("toolActivation", one_of(&["auto", "always", "off"])),
    optional("checkpoint", Shape::Object(&[optional("mode", one_of(&["off", "risky", "turn"]))])),
    optional("bootstrap", Shape::Object(BOOTSTRAP)),
    optional("policy", Shape::Object(POLICY)),
    optional("ci", Shape::Object(CI)),
    optional("workers", Shape::Object(WORKERS)),
    optional("rpcHost", Shape::Object(RPC_HOST)),
]);
