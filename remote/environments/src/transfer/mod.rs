//! Carries work into an environment and out again: push, pull, cp, and the results of tasks.

mod archive;
mod base;
mod commits;
mod copy;
mod listing;
mod manifest;
mod meter;
mod plan;
mod side;
mod sync;
mod tasks;

use run_code_policy::{Front, RunId, quote};
use serde::{Deserialize, Serialize};

pub use self::copy::Address;
use self::manifest::Names;
use self::meter::counted;
pub use self::side::Here;
pub use self::sync::Direction;
use self::sync::{Synced, named};
pub use self::tasks::{TaskChanges, Workplace};
use crate::hint::Hint;
use crate::open_environment::OpenEnvironment;
use crate::workflows::Changes;
use crate::{Error, Executor, Report, Result};

/// Who wants files to cross between this machine and an environment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Asker {
    Person,
    Model,
}

impl Asker {
    /// A person has said yes by typing the command. A model needs a confirmation.
    fn pass_gate(self, executor: &Executor, question: String, detail: &str) -> Result<()> {
        if self == Self::Person { Ok(()) } else { executor.confirmation.require(question, detail) }
    }
}

pub const WHAT_IS_SENT: &str = "Your commits and uncommitted changes go there. Ignored and denied files do not.";

/// Adds what was refused, and how to undo the rest.
fn finish_report(mut text: String, refused: &[String], run: Option<RunId>, front: Front) -> Report {
    if !refused.is_empty() {
        text += &format!("\nLeft out:{}", named(refused.iter().cloned()));
    }
    if let Some(id) = run {
        text += &format!("\nTo take that back: {} {id}", Hint::Undo.words(front));
    }
    Report::new(text).ok_if(refused.is_empty()).with("id", run)
}

impl Synced {
    fn is_empty(&self) -> bool {
        self.written.is_empty() && self.removed.is_empty() && self.commits.is_none()
    }

    fn counts(&self) -> String {
        format!("wrote {} and removed {}", counted(self.written.len(), "file"), self.removed.len())
    }

    fn report(self, opening: String, nothing: String, front: Front) -> Report {
        let lines = [("written", &self.written), ("removed", &self.removed)];
        let lines = lines
            .iter()
            .flat_map(|(verb, names)| names.iter().map(move |name| format!("{verb}  {}", quote::path(name))));
        let mut text = format!("{opening}: {}.{}", self.counts(), named(Vec::from_iter(lines).into_iter()));
        text.extend(self.commits.iter().map(|sentence| format!("\n{sentence}")));
        let text = if self.is_empty() && self.refused.is_empty() { nothing } else { text };
        let count = Names::len;
        let report =
            finish_report(text, &self.refused, self.run, front).with("commit", self.head).with("branch", self.branch);
        report.with("written", count(&self.written)).with("removed", count(&self.removed))
    }
}

impl Executor {
    pub(crate) async fn push(&self, target: &OpenEnvironment, asker: Asker) -> Result<Report> {
        let place = &target.description;
        asker.pass_gate(self, format!("Let the model send your working tree to {place}?"), WHAT_IS_SENT)?;
        self.send_identity(target).await?;
        let synced = self.sync(&self.here(|_| {})?, target, Direction::Push(Changes::Keep)).await?;
        Ok(synced.report(
            format!("Pushed to {} in {place}", target.cwd),
            format!("Nothing to push to {place}."),
            self.front,
        ))
    }

    pub(crate) async fn pull(&self, target: &OpenEnvironment, asker: Asker) -> Result<Report> {
        let (place, detail) = (&target.description, "They obey the policy, and an undo takes them back.");
        asker.pass_gate(self, format!("Let the model bring the changes of {place} into your project?"), detail)?;
        let synced = self.sync(&self.here(|_| {})?, target, Direction::Pull).await?;
        Ok(synced.report(format!("Pulled from {place}"), format!("Nothing to pull from {place}."), self.front))
    }

    /// Pushes as a step of a workflow, which must not go on with a part. Gives a sentence, and the commit.
    pub(crate) async fn push_whole(
        &self,
        sandbox: &Here,
        target: &OpenEnvironment,
        changes: Changes,
    ) -> Result<(String, Option<String>)> {
        let synced = self.sync(sandbox, target, Direction::Push(changes)).await?;
        if !synced.refused.is_empty() {
            return Err(Error::Failed(format!(
                "not all could be pushed to {}:{}",
                target.name,
                named(synced.refused.into_iter())
            )));
        }
        Ok((format!("Pushed the working tree: {}.", synced.counts()), synced.head))
    }
}
