//! Asks the user for rights, and remembers what they have granted and refused.

use std::sync::Mutex;

use run_code_config::{ConfigError, Grant, Project, Wanted, change_stored_grants, stored_grants};
use run_code_policy::{Location, Note, quote};
use serde::Serialize;

use super::{Answer, Question, Scope, User};
use crate::{Receipt, lock};

const MAX_REASON_CHARACTERS: usize = 300;

/// Where a right stands with the user.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Standing {
    Always,
    Session,
    /// It is not asked for again in this session.
    Refused,
}

#[derive(Clone, Debug, Serialize)]
pub struct Remembered {
    /// `read`, `write`, `net` or `env`.
    pub list: String,
    pub entry: String,
    pub standing: Standing,
}

pub struct Permissions {
    project: Project,
    session: Mutex<Vec<Grant>>,
    /// Each is what one question asked for. A part of it may still get a yes.
    refused: Mutex<Vec<Vec<Grant>>>,
}

/// Words a question. The reason comes last and on one line, so that it cannot pass for our own words.
fn question(title: &str, wanted: &[Wanted], reason: &str, location: Location) -> Question {
    let mut lines = Vec::new();
    for Wanted { words, warnings, .. } in wanted {
        lines.push(words.clone());
        lines.extend(warnings.iter().map(|warning| format!("  ! {warning}")));
    }
    let reason = Vec::from_iter(reason.split_whitespace().take(MAX_REASON_CHARACTERS)).join(" ");
    if !reason.is_empty() {
        let more = reason.chars().nth(MAX_REASON_CHARACTERS).map(|_| '…');
        let shown = String::from_iter(reason.chars().take(MAX_REASON_CHARACTERS).chain(more));
        lines.push(format!("\nThe model's reason, in its own words: {}", quote::json(&shown)));
    }
    // Stored grants hold on this machine only.
    let always = (location == Location::Local).then_some(Scope::Always);
    let scopes = [Scope::Once, Scope::Session].into_iter().chain(always).collect();
    Question { title: title.to_owned(), body: lines.join("\n"), diff: None, scopes }
}

impl Permissions {
    pub(crate) fn new(project: Project) -> Self {
        Self { project, session: Mutex::default(), refused: Mutex::default() }
    }

    pub(crate) fn of_session(&self) -> Vec<Grant> {
        lock(&self.session).clone()
    }

    /// Asks for these rights, unless the user has decided on them already, and keeps the answer for its scope.
    pub async fn ask(
        &self,
        user: &User,
        (title, reason): (&str, &str),
        wanted: &[Wanted],
        location: Location,
        receipt: &Receipt,
    ) -> Answer {
        let grants = Vec::from_iter(wanted.iter().map(|each| each.grant.clone()));
        let (recall, keep) = (|| self.recall(&grants, location), |answer| self.keep(&grants, answer, receipt));
        user.ask_unless(question(title, wanted, reason, location), recall, keep).await
    }

    fn recall(&self, grants: &[Grant], location: Location) -> Option<Answer> {
        let mut held = self.of_session();
        if location == Location::Local {
            held.extend(stored_grants(&self.project).unwrap_or_default());
        }
        if grants.iter().all(|grant| held.contains(grant)) {
            return Some(Answer::Yes(Scope::Session));
        }
        // Asking for more than was refused is asking for that again.
        let is_asked = |refused: &Grant| grants.iter().any(|grant| grant.includes(refused));
        lock(&self.refused).iter().any(|refused| refused.iter().all(is_asked)).then_some(Answer::No)
    }

    fn keep(&self, grants: &[Grant], answer: Answer, receipt: &Receipt) {
        match answer {
            Answer::Yes(Scope::Once) | Answer::Nobody => {}
            Answer::No => lock(&self.refused).push(grants.to_vec()),
            Answer::Yes(Scope::Session) => {
                let mut session = lock(&self.session);
                session.extend_from_slice(grants);
                session.sort();
                session.dedup();
            }
            Answer::Yes(Scope::Always) => {
                if let Err(error) = change_stored_grants(&self.project, |stored| stored.extend_from_slice(grants)) {
                    receipt.warn(Note::run(format!("the grant holds for this session only: {error}")));
                    self.keep(grants, Answer::Yes(Scope::Session), receipt);
                }
            }
        }
    }

    /// Lists what is stored for the project, and what this session has been granted and refused.
    pub fn list(&self) -> Result<Vec<Remembered>, ConfigError> {
        let mut refused = lock(&self.refused).concat();
        refused.sort();
        refused.dedup();
        let standings = [
            (Standing::Always, stored_grants(&self.project)?),
            (Standing::Session, self.of_session()),
            (Standing::Refused, refused),
        ];
        let remembered = |standing, Grant { list, entry }| Remembered { list: list.to_string(), entry, standing };
        let each = |(standing, grants): (Standing, Vec<Grant>)| {
            grants.into_iter().map(move |grant| remembered(standing, grant))
        };
        Ok(standings.into_iter().flat_map(each).collect())
    }

    /// Forgets every yes and no to an entry, and says whether there was any. Runs in progress keep what they have.
    pub fn revoke(&self, list: &str, entry: &str) -> Result<bool, ConfigError> {
        let is_named = |grant: &Grant| grant.list.to_string() == list && grant.entry == entry;
        let remove = |grants: &mut Vec<Grant>| grants.extract_if(.., |grant| is_named(grant)).count();
        let refusals = lock(&self.refused).extract_if(.., |refused| refused.iter().any(is_named)).count();
        let of_session = remove(&mut lock(&self.session));
        Ok(refusals + of_session + change_stored_grants(&self.project, remove)? > 0)
    }
}
