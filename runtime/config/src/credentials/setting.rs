//! The `credentials` key, and the flag `--credential`.

use std::collections::BTreeMap;
use std::path::Path;

use run_code_policy::credentials::one_host;
use run_code_policy::variables::VariablePolicy;
use run_code_policy::{Entry, Note, expand, quote};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Credential, Secret, Source};
use crate::Machine;
use crate::settings::{Change, Origin, Setting};
use crate::shape::{Key, Shape, TEXT, key};

const HOSTS: Shape = Shape::FilledList(&Shape::Text(|entry| one_host(entry).map(drop)));
const FROM_GIT: Shape = Shape::Word(&["git"], "write a command as a list of its words");

const CREDENTIAL: &[Key] = &[
    Key { is_required: true, ..key("hosts", HOSTS, "The hosts that get the secret, each with a port if you like.") },
    key(
        "from",
        Shape::TextOr(&FROM_GIT, &Shape::FilledList(&TEXT)),
        "A command that prints the secret, or git for your credential helper. The default is the variable of this name.",
    ),
];

pub const SHAPE: Shape = Shape::Map(check_name, &Shape::Object(CREDENTIAL));

fn check_name(name: &str) -> Result<(), String> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let is_name = is_plain && name.starts_with(|first: char| !first.is_ascii_digit());
    is_name.then_some(()).ok_or_else(|| "name it as a variable is named, with letters, digits and _".into())
}

/// Turns `NAME=HOST,HOST` into a name and its hosts.
pub fn parse_flag(text: &str) -> Result<(&str, Vec<Value>), String> {
    let (name, hosts) =
        text.split_once('=').ok_or("write NAME=HOST, where NAME is the variable that has the secret")?;
    check_name(name)?;
    let hosts = hosts.split(',').map(str::trim).map(|host| one_host(host).map(|_| json!(host)));
    Ok((name, hosts.collect::<Result<_, _>>()?))
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Written {
    hosts: Vec<String>,
    from: Option<From>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(untagged)]
enum From {
    Command(Vec<String>),
    Git(serde::de::IgnoredAny),
}

/// A later layer replaces a credential of the same name whole.
#[derive(Clone, Debug, Default)]
pub struct NamedCredentials(BTreeMap<String, Written>);

impl Setting for NamedCredentials {
    type Written = BTreeMap<String, Written>;

    fn apply(&mut self, written: &Self::Written, _: Origin<'_>) {
        self.0.extend(written.clone());
    }

    fn restrict(&mut self, _: &Self::Written, _: Origin<'_>) {}

    fn loosened_by(&self, _: &str, written: &Self::Written) -> Vec<Change> {
        let change = |(name, Written { hosts, from }): (&String, &Written)| {
            let source = match from {
                None => format!("your variable {name}"),
                Some(From::Git(_)) => "your git login".into(),
                Some(From::Command(words)) => {
                    let command = Vec::from_iter(words.iter().map(|word| quote::shell_for_display(word))).join(" ");
                    format!("the output of `{command}`, run outside the jail,")
                }
            };
            Change::Credential { name: name.clone(), source, hosts: quote::plain(&hosts.join(", ")) }
        };
        written.iter().map(change).collect()
    }
}

impl NamedCredentials {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// Drops those that `deny.env` covers.
    pub fn deny(&mut self, denied: &[Entry]) {
        let policy = VariablePolicy { denied: denied.to_vec(), ..VariablePolicy::default() };
        self.0.retain(|name, _| policy.denial_of(name).is_none());
    }

    /// Gives each with its source. One whose variable cannot be used is left out, with a note.
    pub fn resolve(
        &self,
        variables: &VariablePolicy,
        machine: &Machine,
        home: &Path,
        notes: &mut Vec<Note>,
    ) -> Vec<Credential> {
        let mut credential = |(name, Written { hosts, from }): (&String, &Written)| {
            let in_home = |word: &String| match word.starts_with("~/") {
                true => expand(Path::new(word), home, home).to_string_lossy().into_owned(),
                false => word.clone(),
            };
            let source = match (from, machine.variable(name)) {
                (Some(From::Command(words)), _) => Source::Command(words.iter().map(in_home).collect()),
                (Some(From::Git(_)), _) => Source::Git(String::new()),
                (None, Some(value)) if !variables.holds_token(name) => Source::Known(Secret::token(value.trim())),
                (None, value) => {
                    let why = value.map_or("is not set where pi-run-code was started", |_| "holds the Sprites token");
                    notes
                        .push(Note::config(format!("The credential {name} is left out, because that variable {why}.")));
                    return None;
                }
            };
            Some(Credential {
                name: name.clone(),
                hosts: hosts.iter().flat_map(|host| one_host(host)).collect(),
                source,
            })
        };
        self.0.iter().filter_map(&mut credential).collect()
    }
}
