//! `pi-run-code grants`.

use std::io;
use std::path::Path;

use clap::Args;
use run_code_config::{Flags, Grant, Machine, Project, change_stored_grants, stored_grants};
use run_code_policy::quote;
use serde_json::{Value, json};

use crate::Fatal;
use crate::arguments::Place;
use crate::history::print;

#[derive(Args)]
pub struct GrantsArguments {
    #[command(flatten)]
    place: Place,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
    /// Take back the grants of this path, host or variable, as the list spells it
    #[arg(long, value_name = "ENTRY", conflicts_with = "json")]
    revoke: Option<String>,
    /// Take back all of them
    #[arg(long, conflicts_with_all = ["json", "revoke"])]
    revoke_all: bool,
}

fn lines(opening: &str, grants: &[Grant]) -> String {
    let line = |Grant { list, entry }: &Grant| format!("{opening}{:<6}{}\n", list.to_string(), quote::plain(entry));
    grants.iter().map(line).collect()
}

pub fn grants(GrantsArguments { place, json, revoke, revoke_all }: GrantsArguments) -> Result<u8, Fatal> {
    let project = Project::find(&Flags::from(place), &Machine::of_this_process())?;
    let none = format!("Nothing is granted for good in {}.\n", quote::path(project.path()));
    if revoke.is_none() && !revoke_all {
        let grants = stored_grants(&project)?;
        let object = |Grant { list, entry }: &Grant| json!({ "list": list.to_string(), "entry": entry });
        return print(&match json {
            true => format!("{}\n", Value::from_iter(grants.iter().map(object))),
            false if grants.is_empty() => none,
            false => lines("", &grants),
        });
    }
    // As paths, so that a slash which the shell has added makes no difference.
    let is_named = |grant: &mut Grant| revoke.as_ref().is_none_or(|entry| Path::new(entry) == Path::new(&grant.entry));
    let revoked = change_stored_grants(&project, |grants| Vec::from_iter(grants.extract_if(.., is_named)))?;
    match (revoke, revoked.is_empty()) {
        (Some(entry), true) => {
            Err(io::Error::other(format!("{} is not granted; see `pi-run-code grants`", quote::json(&entry))).into())
        }
        (None, true) => print(&none),
        (_, false) => print(&lines("Revoked: ", &revoked)),
    }
}
