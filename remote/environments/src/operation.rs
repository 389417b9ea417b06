//! All that a front can ask for.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::transfer::Address;
use crate::{Asker, ServiceDefinition};

/// This name stands for the environment that the flags or the config select.
pub const SELECTED: &str = ".";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Operation {
    Status,
    List {
        prefix: String,
    },
    Create {
        name: String,
    },
    Get {
        name: String,
    },
    Destroy {
        name: String,
    },
    /// Stops a container, which may be a project's.
    Stop {
        name: String,
    },
    Smoke {
        name: Option<String>,
        cleanup: bool,
    },
    /// Takes a checkpoint of the selected environment if this call of a model's tool needs one.
    AutoCheckpoint {
        tool: String,
        parameters: Value,
    },
    /// With `local`, this and the next two take the working tree in place of the pushed branch.
    Bootstrap {
        name: Option<String>,
        local: Option<Asker>,
    },
    Ci {
        name: Option<String>,
        command: Option<String>,
        local: Option<Asker>,
    },
    Workers {
        is_agent: bool,
        tasks: Vec<String>,
        count: Option<u8>,
        local: Option<Asker>,
    },
    WorkersStatus,
    PullTask {
        id: String,
        branch: Option<String>,
        asker: Asker,
    },
    Copy {
        source: String,
        destination: String,
        asker: Asker,
    },
    On {
        name: String,
        action: Action,
    },
}

/// Acts on an environment that exists.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Action {
    Exec {
        command: Vec<String>,
    },
    Sessions,
    KillSession {
        id: String,
    },
    Checkpoint {
        comment: String,
    },
    Checkpoints {
        id: Option<String>,
    },
    /// Without `to`, it compares with the files as they are now.
    CompareCheckpoints {
        from: String,
        to: Option<String>,
    },
    DeleteCheckpoint {
        id: String,
    },
    Restore {
        id: String,
    },
    Push(Asker),
    Pull(Asker),
    Service(ServiceAction),
    Proxy {
        remote_port: u16,
        local_port: Option<u16>,
    },
    Policy(PolicyAction),
    Rpc(RpcAction),
    Job(JobAction),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ServiceAction {
    List,
    Get {
        service: String,
    },
    /// `watch` is a duration such as `5s`, as in the config.
    Create {
        definition: ServiceDefinition,
        watch: Option<String>,
    },
    Start {
        service: String,
        watch: Option<String>,
    },
    Restart {
        service: String,
        watch: Option<String>,
    },
    Stop {
        service: String,
    },
    Logs {
        service: String,
        lines: Option<u32>,
    },
    Delete {
        service: String,
    },
    Reconcile,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum PolicyAction {
    Show,
    Allow { domain: String },
    Deny { domain: String },
    Defaults,
    Apply,
    Unrestricted,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum RpcAction {
    Status,
    Install,
    Proxy { local_port: Option<u16> },
    Remove,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum JobAction {
    List,
    Start { command: String },
    Poll { id: String, seconds: u64 },
    Cancel { id: String },
}

impl Operation {
    /// Gives the environment that it names, if that is to exist already.
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Get { name } | Self::Destroy { name } | Self::Stop { name } | Self::On { name, .. } => Some(name),
            Self::Bootstrap { name, .. } | Self::Ci { name, .. } => name.as_deref(),
            Self::Copy { source, destination, .. } => {
                Address::parse(source).environment.or(Address::parse(destination).environment)
            }
            _ => None,
        }
    }

    /// Says whether it may take longer than a call can wait.
    pub fn is_long(&self) -> bool {
        matches!(
            self,
            Self::Bootstrap { .. }
                | Self::Ci { .. }
                | Self::Workers { .. }
                | Self::On { action: Action::Rpc(RpcAction::Install) | Action::Service(ServiceAction::Reconcile), .. }
        )
    }
}
