//! Decides for all fronts what only a person may do, what needs a confirmation, and what is worth a checkpoint first.

mod commands;
mod policies;

use run_code_config::CheckpointMode;
use run_code_policy::Front;
use serde_json::Value;

pub use self::policies::{Memory, Policies, Privileges, Rule};
use crate::hint::Hint;
use crate::{Error, Result};

/// Records whether a person has said yes to an operation.
#[derive(Clone, Copy, Debug, Default)]
pub struct Confirmation {
    pub is_given: bool,
}

impl Confirmation {
    /// Fails with the question unless the answer has been given. Workflows call this before their first change.
    pub fn require(self, question: String, detail: impl Into<String>) -> Result<()> {
        if self.is_given { Ok(()) } else { Err(Error::NeedsConfirmation { question, detail: detail.into() }) }
    }
}

/// Refuses what no tool does, confirmed or not, and names the command that a person has for it.
pub fn refuse_to_models(tool: &str, action: &str) -> Result<()> {
    let command = match (tool, action) {
        ("sprite_manage", "destroy" | "delete") => "destroy NAME",
        ("sprite_checkpoint", "restore" | "undo") => "restore NAME ID",
        ("sprite_checkpoint", "delete") => "checkpoints NAME delete ID",
        ("sprite_service", "delete") => "service NAME delete SERVICE",
        ("sprite_policy", "unrestricted") => "policy NAME unrestricted",
        ("sprite_rpc_host", "remove") => "rpc NAME remove",
        _ => return Ok(()),
    };
    Err(Error::Refused(format!("only a person may {action}. Ask the user to run: pi-run-code env {command}")))
}

/// Decides whether a model may move its tools from an environment that the user chose to this machine.
///
/// If nothing would confine its runs here, a yes is not enough: the profile was chosen with another wall in mind.
pub fn check_leaving(is_confined_here: bool, confirmation: Confirmation, front: Front) -> Result<()> {
    if !is_confined_here {
        let fact = "under the host profile nothing would confine a run on this machine";
        return Err(Error::Refused(format!("{fact}. {}", Hint::LeaveEnvironment.words(front))));
    }
    let detail = "Its tools would act on this machine, and no longer in the environment that you chose.";
    confirmation.require("Let the model leave the environment?".into(), detail)
}

/// Says whether a model's call of any tool, ours or not, must wait for a checkpoint.
pub fn is_checkpoint_due(mode: CheckpointMode, tool: &str, parameters: &Value) -> bool {
    match mode {
        CheckpointMode::Off => false,
        CheckpointMode::Turn => true,
        CheckpointMode::Risky => !spares_selected(tool, parameters),
    }
}

/// Says whether the call is known to leave the selected environment as it is.
fn spares_selected(tool: &str, parameters: &Value) -> bool {
    let text = |name: &str| parameters[name].as_str();
    match (tool, text("action").unwrap_or_default()) {
        ("read" | "grep" | "find" | "ls", _) => true,
        ("bash", _) => text("command").is_some_and(commands::only_reads),
        ("sprite_manage", "status" | "list" | "create" | "select" | "local" | "sessions")
        | ("sprite_checkpoint", "create" | "list" | "get" | "diff")
        | ("sprite_transfer", "pull" | "pull_task")
        | ("sprite_service", "list" | "get" | "logs")
        | ("sprite_policy", "get")
        | ("sprite_rpc_host", "status" | "proxy")
        | ("sprite_job", "poll" | "list" | "cancel") => true,
        // These have environments of their own.
        ("sprite_ci" | "sprite_workers", _) => true,
        _ => false,
    }
}
