use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::Image;
use crate::worker::Engine;

#[derive(Debug, Serialize)]
pub struct RunResult {
    /// Names the run in the history, if it changed files.
    pub id: String,
    pub engine: Engine,
    pub ok: bool,
    /// Present when the result is JSON.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<Box<RawValue>>,
    pub logs: Vec<Log>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<RunError>,
    /// What the runtime withheld, ignored or stopped, and the remedy.
    pub notes: Vec<String>,
    /// All of the above, as a model is shown it.
    pub text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
    pub effects: Effects,
    /// The ids in the history of the jobs that the run has started.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub jobs: Vec<String>,
    pub usage: Usage,
    /// The result as `text` shows it, but never cut.
    #[serde(skip)]
    pub shown: Option<String>,
    /// What `text` says the run has removed, changed and created, if it says so.
    #[serde(skip)]
    pub changes: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Log,
    Info,
    Debug,
    Warn,
    Error,
}

impl Level {
    pub fn is_stderr(self) -> bool {
        matches!(self, Self::Warn | Self::Error)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Log {
    pub level: Level,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ErrorKind {
    Syntax,
    Runtime,
    Denied,
    Cpu,
    Memory,
    Timeout,
    Cancelled,
    Exit,
    Config,
    Backend,
    Internal,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RunError {
    pub kind: ErrorKind,
    pub message: String,
    /// From 1, in the snippet as written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub column: Option<u32>,
    /// The offending line, with a caret under the column.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub excerpt: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stack: Option<String>,
    /// The snippet's own status, when `kind` is `exit`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<u8>,
}

impl RunError {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), line: None, column: None, excerpt: None, stack: None, exit_code: None }
    }
}

/// The receipt: what the run did outside itself.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Effects {
    pub written: Vec<String>,
    pub removed: Vec<String>,
    pub commands: Vec<CommandEffect>,
    pub hosts: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub credentials: Vec<CredentialEffect>,
    pub denied: Vec<String>,
    /// Whether a list had more entries than it keeps.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CommandEffect {
    pub command: String,
    /// Absent if a signal ended the command, or the end of the run did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signal: Option<i32>,
}

/// A use of a secret that the run did not see.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct CredentialEffect {
    pub name: String,
    /// `HOST:PORT`, `ssh://HOST`, or `commits`.
    pub host: String,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    pub wall_ms: f64,
    /// The worker's, which is what the CPU limit bounds.
    pub cpu_ms: f64,
    pub command_cpu_ms: f64,
    /// The growth of the worker's resident memory, garbage included, plus the most that the commands had at once.
    pub peak_memory_mb: u64,
}
