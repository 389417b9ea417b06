//! Refusals, worded for the model that has to act on them.

use serde::{Deserialize, Serialize};

use crate::{Entry, quote};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{refused} is not allowed: {why}. {remedy}")]
pub struct Denial {
    pub refused: Refused,
    pub why: String,
    /// A sentence with the flag and the config line that allow it, or the `deny` entry to remove.
    pub remedy: String,
}

/// What was attempted. It displays as a short phrase, fit for a receipt.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Refused {
    #[error("reading {}", quote::plain(path))]
    Read { path: String },
    #[error("writing {}", quote::plain(path))]
    Write { path: String },
    #[error("removing or replacing {}", quote::plain(path))]
    Remove { path: String },
    #[error("running {}", quote::plain(program))]
    Command { program: String },
    #[error("connecting to {}", quote::plain(&with_port(host, *port)))]
    Host { host: String, port: u16 },
    #[error("listening on {address}")]
    Listen { address: String },
}

pub(crate) fn with_port(host: &str, port: u16) -> String {
    if host.contains(':') && !host.starts_with('[') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

const OPENING: &str = "To allow it, the user can";

fn either(flag: &str, line: &str) -> String {
    format!("{OPENING} pass {flag} or put {line} in .pi/pi-run-code.json")
}

/// `list` is `read`, `write`, `net` or `env`.
pub(crate) fn by_granting(list: &str, value: &str) -> String {
    let flag = format!("--allow-{list} {}", quote::shell(value));
    either(&flag, &format!(r#""allow": {{"{list}": [{}]}}"#, quote::json(value)))
}

/// The kernel cannot grant what is absent.
pub(crate) fn by_creating_and_granting(directory: &str) -> String {
    let opening = format!("{OPENING} create the directory {}, and then", quote::plain(directory));
    by_granting("write", directory).replacen(OPENING, &opening, 1)
}

pub(crate) fn by_allowing_shell() -> String {
    either("--allow-shell", r#""allow": {"shell": true}"#)
}

pub(crate) fn by_host_profile() -> String {
    either("--profile host", r#""profile": "host""#)
}

pub(crate) fn by_removing(list: &str, entry: &Entry) -> String {
    match &entry.file {
        None => format!("{OPENING} drop --deny-{list} {}", quote::shell(&entry.text)),
        Some(file) => {
            let (text, file) = (quote::json(&entry.text), quote::path(file));
            format!("{OPENING} remove {text} from deny.{list} in {file}")
        }
    }
}
