//! Questions for the user, which a run waits for with its clock stopped.
//!
//! [`User::ask`] is all that a new kind of question needs. [`Permissions`] builds on it to ask for rights.

mod change;
mod clock;
mod permissions;
pub(crate) mod unconfined;
mod user;

use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

pub(crate) use change::answer_broker;
pub use clock::Clock;
pub use permissions::{Permissions, Remembered, Standing};
pub use user::{Dialogs, User};

/// For how long a yes holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    /// For this run.
    Once,
    /// Until the server or the runtime ends.
    Session,
    /// In this project, until it is revoked.
    Always,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Question {
    /// One line. This and the body are safe to print.
    pub title: String,
    pub body: String,
    /// A unified diff, which may hold any character.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    /// The answers on offer besides no.
    pub scopes: Vec<Scope>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    Yes(Scope),
    No,
    /// There was nobody to ask. It counts as no, and is not remembered.
    Nobody,
}

/// Takes the user's answer to a question. Dropping it unused says that there is nobody to ask.
#[derive(Debug)]
pub struct Reply(oneshot::Sender<Option<Scope>>);

impl Reply {
    /// `None` is no, and so is a scope that the question does not offer.
    pub fn send(self, scope: Option<Scope>) {
        // The question may have been withdrawn.
        let _ = self.0.send(scope);
    }

    /// Completes when nobody waits for the answer any more, so that its dialog can be closed.
    pub async fn until_withdrawn(&mut self) {
        self.0.closed().await;
    }
}
