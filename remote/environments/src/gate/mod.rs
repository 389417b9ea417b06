//! The one gate of all fronts: what only a person may do, what needs a confirmation, and what is
//! worth a checkpoint first.

mod commands;
mod policies;

use run_code_config::CheckpointMode;
use serde_json::Value;

pub use self::policies::{Memory, Policies, Privileges, Rule};
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, Default)]
pub struct Gate {
    /// A person has said yes to this operation.
    pub is_confirmed: bool,
}

impl Gate {
    /// Workflows call this before their first change.
    pub fn confirm(self, question: String, detail: impl Into<String>) -> Result<()> {
        if self.is_confirmed { Ok(()) } else { Err(Error::NeedsConfirmation { question, detail: detail.into() }) }
    }
}

/// What no tool does, confirmed or not, with the command that a person has for it.
pub fn refuse_to_models(tool: &str, action: &str) -> Result<()> {
    let command = match (tool, action) {
        ("sprite_manage", "destroy" | "delete") => "destroy NAME",
        ("sprite_checkpoint", "restore" | "undo") => "restore NAME ID",
        ("sprite_service", "delete") => "service NAME delete SERVICE",
        ("sprite_policy", "unrestricted") => "policy NAME unrestricted",
        ("sprite_rpc_host", "remove") => "rpc NAME remove",
        _ => return Ok(()),
    };
    Err(Error::Refused(format!("only a person may {action}. Ask the user to run: pi-run-code env {command}")))
}

/// Whether a model's call of any tool, ours or not, must wait for a checkpoint.
pub fn is_checkpoint_due(mode: CheckpointMode, tool: &str, parameters: &Value) -> bool {
    match mode {
        CheckpointMode::Off => false,
        CheckpointMode::Turn => true,
        CheckpointMode::Risky => !spares_selected(tool, parameters),
    }
}

/// Whether the call is known to leave the selected environment as it is.
fn spares_selected(tool: &str, parameters: &Value) -> bool {
    let text = |name: &str| parameters[name].as_str();
    match (tool, text("action").unwrap_or_default()) {
        ("read" | "grep" | "find" | "ls", _) => true,
        ("bash", _) => text("command").is_some_and(commands::only_reads),
        ("sprite_manage", "status" | "list" | "create" | "select" | "local" | "sessions")
        | ("sprite_checkpoint", "create" | "list" | "get")
        | ("sprite_service", "list" | "get" | "logs")
        | ("sprite_policy", "get")
        | ("sprite_rpc_host", "status" | "proxy")
        | ("sprite_job", "poll" | "list" | "cancel") => true,
        // These have environments of their own.
        ("sprite_ci" | "sprite_workers", _) => true,
        _ => false,
    }
}
