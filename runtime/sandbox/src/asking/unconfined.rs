//! Asks the user whether commands may run on a kernel that has no wall for them.

use run_code_config::{Grant, Wanted};
use run_code_policy::{Cause, Denial, List, Refused, Remedy};
use tokio::sync::OnceCell;

use super::{Answer, User};
use crate::{Receipt, Spec};

const TITLE: &str = "Run commands without the sandbox?";

/// `answer` keeps the answer for the rest of the run.
pub async fn ask(
    spec: &Spec,
    user: &User,
    receipt: &Receipt,
    program: &str,
    answer: &OnceCell<bool>,
) -> Result<(), Box<Denial>> {
    let grant = Grant { list: List::Unconfined, entry: "commands".into() };
    let wanted = [Wanted {
        grant: grant.clone(),
        words: "This kernel has neither user namespaces nor Landlock. `pi-run-code doctor` says how to get them."
            .into(),
        warnings: vec!["Commands could read and change all that you can, and take your secrets."],
    }];
    let asking = || async {
        matches!(spec.permissions.ask(user, (TITLE, ""), &wanted, spec.policy.location, receipt).await, Answer::Yes(_))
    };
    if spec.config.allows_unconfined || *answer.get_or_init(asking).await {
        return Ok(());
    }
    Err(Denial::new(
        Refused::Command { program: program.to_owned() },
        Cause::Unconfined,
        Remedy::Configure(vec![(grant.list, grant.entry)]),
    ))
}
