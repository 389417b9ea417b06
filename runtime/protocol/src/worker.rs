//! Between the supervisor and a worker. Events flow both ways on one socket; a second, the
//! synchronous lane, carries the requests that the worker waits for.

use std::path::PathBuf;
use std::time::Duration;

use run_code_policy::{ChosenLimits, Denial, Front, Note, Policy};
use serde::{Deserialize, Serialize};

use crate::code::{Bytes, Digest, SourceText};
use crate::command::{Command, ExitStatus, Refusal, Signal};
use crate::fetch::{FetchEvent, FetchRequest};
use crate::socket::{SocketEvent, SocketRequest};
use crate::{ErrorKind, Level, PackageGlobal};

/// The worker's exit status once it finds itself past its memory limit.
pub const EXIT_OUT_OF_MEMORY: i32 = 90;
/// The function behind the global `undo`, which the supervisor answers itself.
pub const UNDO_FUNCTION: &str = "pi-run-code.undo";
/// The same for the methods of `jobs`.
pub const JOBS_FUNCTION: &str = "pi-run-code.jobs";

/// The worker's exit status when the parser runs out of stack.
pub const EXIT_PARSER_OVERFLOW: i32 = 91;
/// The worker's exit status once Node.js is past the CPU limit.
pub const EXIT_OUT_OF_CPU: i32 = 92;

#[derive(Debug, Serialize, Deserialize)]
pub enum ToWorker {
    Prepare(Box<Preparation>),
    /// May follow `Prepare`, for a worker with no isolate: Node.js has been started with these variables. Comes with the
    /// worker's ends of [`crate::node::Channels`].
    NodeStarted {
        env: Vec<(String, String)>,
    },
    /// The snippet, to be compiled while the supervisor checks that this worker is still fit to run it.
    Compile(String),
    /// Follows `Compile`. Comes with the snippet's standard input, if it has one.
    Run(Box<Context>),
    /// In place of a snippet, this makes the worker a builder.
    Build(SourceText),
    /// In place of `Prepare`, this makes the worker a builder of WASI programs. Comes with a socket: see [`crate::wasi`].
    BuildProgram,
    Event(Event),
}

/// The first message: all that is fixed when a jail starts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Preparation {
    pub policy: Policy,
    pub process: ProcessInfo,
    pub memory_bytes: usize,
    pub locale: Vec<(String, String)>,
    /// Whether the worker starts V8. One that does can still run its snippet on Node.js.
    pub has_isolate: bool,
    /// Whom the errors that a snippet catches are worded for.
    pub front: Front,
}

/// What runs a snippet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Engine {
    /// V8 in the worker, with our shims.
    Isolate,
    /// The user's Node.js, as a command of the sandbox.
    Node,
}

/// Which engine a run is to have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EngineChoice {
    /// The isolate, unless the snippet needs what only Node.js has.
    #[default]
    Auto,
    Isolate,
    Node,
}

/// What a worker needs in order to choose its engine, and to run Node.js.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EngineContext {
    pub choice: EngineChoice,
    /// Whether the run may start Node.js at all.
    pub may_use_node: bool,
    /// The packages that have needed Node.js before.
    pub node_packages: Vec<String>,
    /// Node.js has only the limits that the user has set, or a call's lower ones.
    pub node_limits: ChosenLimits,
}

/// The directory and the variables of `process`, which the shims are told ahead of a run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProcessInfo {
    /// Where the run will start, unless it says otherwise.
    pub cwd: String,
    /// `PWD`, if it is there, is to follow the run's directory.
    pub env: Vec<(String, String)>,
    /// The names of the host's variables that the policy keeps back.
    pub withheld: Vec<String>,
}

/// What the shims are told about a run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Context {
    pub cwd: String,
    /// The variables of the named credentials.
    pub placeholders: Vec<(String, String)>,
    pub args: Vec<String>,
    pub functions: Vec<String>,
    pub packages: Vec<PackageGlobal>,
    /// What `load` reads, as a JSON object.
    pub store: Option<String>,
    pub remote: Option<RemoteContext>,
    pub engine: EngineContext,
}

/// What the shims are told about a container or a Sprite.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RemoteContext {
    /// The host's variables that pass are laid over these.
    pub env: Vec<(String, String)>,
    pub bash: Option<String>,
    pub hostname: String,
    pub username: String,
    pub homedir: String,
    pub uid: u32,
    pub gid: u32,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Event {
    Exited {
        pid: i32,
        status: ExitStatus,
    },
    /// A client function's JSON result, or its error message.
    Answered {
        id: u32,
        result: Result<String, String>,
    },
    Fetch {
        id: u32,
        event: FetchEvent,
    },
    Socket {
        id: u32,
        event: SocketEvent,
    },
    /// The worker has a moment to say how far its commands have come.
    TimeUp {},
}

#[derive(Debug, Serialize, Deserialize)]
pub enum FromWorker<'a> {
    /// Comes with the synchronous lane.
    Ready(Meter),
    Output {
        level: Level,
        #[serde(with = "serde_bytes")]
        bytes: &'a [u8],
    },
    Image(#[serde(with = "serde_bytes")] &'a [u8]),
    Note(Note),
    Written(String),
    Removed(String),
    Denied(Box<Denial>),
    /// This and the next two are from Node.js, which opens its own sockets and starts its own commands.
    Contacted(String),
    CommandStarted {
        id: i32,
        label: String,
    },
    CommandExited {
        id: i32,
        status: ExitStatus,
    },
    /// Calls a client function; `args` is a JSON array.
    Call {
        id: u32,
        name: String,
        args: String,
    },
    Fetch {
        id: u32,
        request: FetchRequest,
    },
    /// These packages have met something that the isolate lacks.
    NeedNode(Vec<String>),
    /// A module that the cache lacked.
    Uncached(SourceText),
    /// A builder's answer.
    Built(Bytes),
    /// Asks for a WASI program's code. Comes with a socket: see [`crate::wasi`].
    Program,
    Finished(Outcome, Meter),
}

/// What a worker has used since it was forked.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Meter {
    pub cpu: Duration,
    pub peak_resident_bytes: u64,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    Nothing,
    Value { shown: String, json: Option<String> },
    Exit(u8),
    Failed(Failure),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Failure {
    pub kind: ErrorKind,
    pub message: String,
    /// Line and column in the snippet as written.
    pub position: Option<(u32, u32)>,
    pub excerpt: Option<String>,
    pub stack: Option<String>,
}

/// Sent on the synchronous lane.
#[derive(Debug, Serialize, Deserialize)]
pub enum LaneRequest {
    /// Answered with a `SyncAnswer`.
    Request(SyncRequest),
    /// Says that the next command is Node.js, and that the snippet runs there. Answered with `()`.
    UseNode,
    /// Asks to use the Node.js that was started ahead in place of this command. Answered with an [`AdoptedNode`].
    AdoptNode(Command),
    /// Answered with an `Option<Bytes>`.
    CachedCode(Digest),
    /// Goes to the init as it is. It is answered with a `Result<(), i32>`, and the socket comes with that.
    UnixSocket { name: Vec<u8>, backlog: Option<i32> },
    /// A shell script about the files of a remote back end. Answered with a `ScriptAnswer`.
    RemoteScript(Bytes),
    /// Asks whether the host has something at a path that the jail does not show. Answered with a `bool`.
    HostHas(#[serde(with = "run_code_policy::path_bytes")] PathBuf),
    /// Where there is no broker, asks for this real path to be saved. Answered with a `Result<(), i32>`.
    BeforeChange {
        #[serde(with = "run_code_policy::path_bytes")]
        path: PathBuf,
        /// Whether the change reaches all that lies beneath it.
        is_whole: bool,
    },
}

/// The process's id, and the variables that the command would have got. With none, the worker starts its own.
pub type AdoptedNode = Option<(i32, Vec<(String, String)>)>;

/// A script's output if it succeeded, and otherwise its standard error.
pub type ScriptAnswer = Result<Bytes, Bytes>;

#[derive(Debug, Serialize, Deserialize)]
pub enum SyncRequest {
    /// `label` is the command as the receipt shows it.
    Spawn {
        command: Command,
        label: String,
    },
    Signal(Signal),
    Socket {
        id: u32,
        request: SocketRequest,
    },
}

/// The id of the process that was started or signalled, or the port of a listener.
pub type SyncAnswer = Result<i32, Refusal>;
