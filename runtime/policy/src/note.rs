//! What the runtime withheld, ignored or stopped.

use serde::{Deserialize, Serialize};

use crate::{Denial, Front, Remedy};

/// A fact for the user or the model, with what they can do about it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Note {
    pub topic: Topic,
    /// It names no flag, so that every front can show it.
    pub fact: String,
    pub remedy: Option<Remedy>,
}

/// What a note is about. A front that runs no jail leaves out those about the jail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Topic {
    /// A project's file is not trusted.
    Trust,
    /// A setting does not do what its author expects.
    Config,
    /// Something happened during a run.
    Run,
    /// A run could not use a secret.
    Login,
}

impl Note {
    pub fn new(topic: Topic, fact: impl Into<String>) -> Self {
        Self { topic, fact: fact.into(), remedy: None }
    }

    pub fn config(fact: impl Into<String>) -> Self {
        Self::new(Topic::Config, fact)
    }

    pub fn run(fact: impl Into<String>) -> Self {
        Self::new(Topic::Run, fact)
    }

    pub fn login(fact: impl Into<String>) -> Self {
        Self::new(Topic::Login, fact)
    }

    /// Tells of a refusal that the snippet did not get as an error of its own. `opening` says who met it.
    pub fn of_denial(opening: &str, denial: Denial) -> Self {
        Self::run(format!("{opening}: {}", denial.fact())).with(denial.usable_remedy())
    }

    pub fn with(self, remedy: Remedy) -> Self {
        Self { remedy: Some(remedy), ..self }
    }

    pub fn words(&self, front: Front) -> String {
        match &self.remedy {
            Some(remedy) => format!("{} {}", self.fact, remedy.words(front)),
            None => self.fact.clone(),
        }
    }
}
