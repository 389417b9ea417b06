//! Rights that the user gives when a run asks: for one call, for a session, or for good. They only add to the config.

mod examine;
mod own;
mod stored;
mod warnings;

use std::path::Path;

use run_code_policy::{Entry, List, NetworkPolicy, Note, Pattern, holds, quote};
use serde::{Deserialize, Serialize};

pub use self::examine::{Examiner, GrantError, Wanted};
use self::own::OwnPlaces;
pub use self::stored::{change_stored_grants, stored_grants};
use crate::settings::{Listed, Settings};
use crate::survey::Survey;
use crate::{Backend, Machine, Project};

/// The rights that a call asks for, as it spelled them. Each list takes what its namesake in the config does.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an `allow` of {read?, write?, net?, env?}, each a list of strings")]
pub struct Allow {
    pub read: Vec<String>,
    pub write: Vec<String>,
    pub net: Vec<String>,
    pub env: Vec<String>,
}

impl Allow {
    pub fn is_empty(&self) -> bool {
        self.entries().next().is_none()
    }

    fn entries(&self) -> impl Iterator<Item = (List, &String)> {
        [(List::Read, &self.read), (List::Write, &self.write), (List::Net, &self.net), (List::Env, &self.env)]
            .into_iter()
            .flat_map(|(list, entries)| entries.iter().map(move |entry| (list, entry)))
    }
}

/// One right in its one spelling: a real path, a pattern of hosts, the name of a variable, or a use of a login.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Grant {
    pub list: List,
    pub entry: String,
}

impl Grant {
    /// Says whether asking for this is also asking for `other`.
    pub fn includes(&self, other: &Self) -> bool {
        match (self.list, other.list) {
            (List::Read | List::Write, List::Read) | (List::Write, List::Write) => holds(self.path(), other.path()),
            (List::Net, List::Net) => {
                self.pattern().zip(other.pattern()).is_some_and(|(own, other)| own.includes(&other))
            }
            _ => self == other,
        }
    }

    fn path(&self) -> &Path {
        Path::new(&self.entry)
    }

    fn pattern(&self) -> Option<Pattern> {
        Pattern::parse(&self.entry).ok().filter(|_| self.list == List::Net)
    }

    /// Adds this to a network's rules, if it is about hosts.
    pub fn widen(&self, network: &mut NetworkPolicy) {
        self.pattern().into_iter().for_each(|pattern| network.add(pattern));
    }
}

/// The grants that one loading of the config takes in.
pub(crate) struct Granted {
    grants: Vec<Grant>,
    pub notes: Vec<Note>,
}

impl Granted {
    /// Adds the stored grants to those that were given. They were stored for this machine, and hold nowhere else.
    pub fn load(given: &[Grant], project: &Project, backend: &Backend, survey: &mut Survey) -> Self {
        let mut granted = Self { grants: given.to_vec(), notes: Vec::new() };
        if *backend == Backend::Local {
            match stored::read(project, survey) {
                Ok(stored) => granted.grants.extend(stored),
                Err(error) => granted.notes.push(Note::config(format!("The stored grants are ignored: {error}."))),
            }
        }
        granted
    }

    /// Adds the files and variables to the settings.
    pub fn add_to(&mut self, settings: &mut Settings, project: &Project, machine: &Machine, survey: &mut Survey) {
        let mut own = None;
        for grant @ Grant { list, entry } in &self.grants {
            let listed = match list {
                List::Read => &mut settings.allow.read.entries,
                List::Write => &mut settings.allow.write.entries,
                List::Env => {
                    settings.allow.env.entries.push(entry.clone());
                    continue;
                }
                List::Login => {
                    settings.allow.login.entries.push(entry.clone());
                    continue;
                }
                List::Unconfined => {
                    settings.allow.unconfined.entries.push(entry.clone());
                    continue;
                }
                List::Net => continue,
            };
            let own = own.get_or_insert_with(|| OwnPlaces::find(project, machine, survey));
            // The user saw this very path. A link that has been put on the way since then leads somewhere else.
            if survey.resolve(grant.path()).real == grant.path() && own.over(grant, survey).is_none() {
                listed.push(Listed { path: entry.into(), entry: Entry { text: entry.clone(), file: None } });
            } else {
                let shown = quote::plain(entry);
                let fact = format!("The grant of {shown} is ignored, because it no longer leads where it did.");
                self.notes.push(Note::config(fact));
            }
        }
    }

    pub fn widen(&self, network: &mut NetworkPolicy) {
        self.grants.iter().for_each(|grant| grant.widen(network));
    }
}
