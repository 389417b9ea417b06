//! What a caller asks of a run, and what it is told while the run lasts.

use std::fs::File;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::Arc;

use run_code_config::{Allow, Config};
use run_code_policy::Profile;
use run_code_protocol::worker::{self, EngineChoice};
use run_code_protocol::{Level, MAX_SNIPPET_BYTES, MAX_VALUE_BYTES, MB};
use run_code_sandbox::asking::{Question, Reply};
use serde_json::value::RawValue;
use tokio::sync::mpsc;

#[derive(Debug, Default)]
#[non_exhaustive]
pub struct RunRequest {
    pub code: String,
    /// If relative, it starts from the directory in the runtime's flags. It never changes the run's rights.
    pub cwd: PathBuf,
    /// Replaces the runtime's wall limit.
    pub timeout_ms: Option<u64>,
    /// Replaces the memory limit: up to 2,048, or to the limit that the user has set.
    pub memory_mb: Option<u32>,
    /// Replaces the CPU limit: up to 300,000, or to the limit that the user has set.
    pub cpu_ms: Option<u64>,
    pub engine: EngineChoice,
    /// What follows the script's name in `process.argv`.
    pub args: Vec<String>,
    /// Async globals that the caller answers; see [`Event::Call`]. `tools.read` makes an object `tools`.
    pub functions: Vec<String>,
    /// The names of the agent's other tools, which run outside the sandbox. With this the snippet gets an object
    /// `tools`, which holds those that `allow.tools` grants. A use of one is an [`Event::Call`] of `tools.NAME`.
    pub tools: Option<Vec<String>>,
    /// A JSON object. With it the snippet gets `load(key)`, which reads from it, and `store(key, value)`.
    /// Each write is an [`Event::Call`] of `store` with `[key, value]`, or `[key]` to delete. Nothing awaits its answer.
    pub store: Option<String>,
    /// Rights for this run, beyond the config's. They lift no `deny`, and never open our own state, config or binary.
    pub allow: Allow,
    /// Why the run needs `allow`, for the user to read.
    pub reason: String,
    /// With this, `allow` and each host that the config does not list are put to the user as an [`Event::Ask`].
    /// Without it, the caller has asked already: `allow` applies at once, and the run asks nothing.
    pub ask: bool,
    /// Without one, the snippet's standard input is empty.
    pub stdin: Option<OwnedFd>,
    pub output: OutputMode,
    pub(crate) program: Option<Arc<File>>,
}

impl RunRequest {
    pub fn new(code: impl Into<String>) -> Self {
        Self { code: code.into(), ..Self::default() }
    }

    /// Runs the WASI program in `file` with the request's `args` and `stdin`. Its output is the run's, and so is its
    /// exit status. The run needs no right to read the file.
    pub fn for_program(name: &str, file: File) -> Self {
        let name = serde_json::Value::from(name);
        let code = format!("void require('node:wasi')[Symbol.for('pi-run-code.runGivenProgram')]({name})");
        Self { program: Some(Arc::new(file)), ..Self::new(code) }
    }

    pub fn is_program(&self) -> bool {
        self.program.is_some()
    }

    /// From the bytes of a file: UTF-8, or UTF-16 with a byte order mark.
    ///
    /// # Errors
    ///
    /// With the number of the first line that is neither.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, usize> {
        if bytes.len() > MAX_SNIPPET_BYTES {
            // The run refuses it, and it may have been cut short.
            return Ok(Self::new(String::from_utf8_lossy(bytes)));
        }
        match encoding_rs::UTF_8.decode(bytes) {
            (code, _, false) => Ok(Self::new(code)),
            (code, _, true) => Err(code.lines().take_while(|line| !line.contains('\u{fffd}')).count() + 1),
        }
    }

    /// Adds the tools that the config grants to the functions.
    pub(crate) fn grant_tools(&mut self, config: &Config) {
        let Some(tools) = self.tools.take() else { return };
        let granted = tools.iter().filter(|name| grants_all_tools(config) || config.tools.contains(name));
        // A name that ends with its dot makes the object, even if it stays empty.
        self.functions.extend([""].into_iter().chain(granted.map(String::as_str)).map(|name| format!("tools.{name}")));
    }

    pub(crate) fn offers(&self, function: &str) -> bool {
        self.functions.iter().any(|name| name == function) || (function == "store" && self.store.is_some())
    }
}

/// Says whether a snippet may call each of the agent's tools, whatever `allow.tools` lists.
pub(crate) fn grants_all_tools(config: &Config) -> bool {
    config.policy.profile == Profile::Host
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OutputMode {
    /// Sent as [`Event::Log`], and kept for the result, up to a limit.
    #[default]
    Kept,
    /// Sent as [`Event::Bytes`] only, without limit.
    Streamed,
}

#[derive(Debug)]
#[non_exhaustive]
pub enum Event {
    /// `text` has no final newline. It is `partial` if the snippet wrote none.
    Log {
        level: Level,
        text: String,
        partial: bool,
    },
    Bytes {
        level: Level,
        bytes: Vec<u8>,
    },
    /// A line about the install of the configured packages, or about the compilation of a WASI program.
    Progress {
        text: String,
    },
    /// The snippet called one of the request's `functions`. `args` is an array.
    Call {
        name: String,
        args: Box<RawValue>,
        answer: Answer,
    },
    /// The run waits for the user, with its clock stopped. A runtime has one question open at a time.
    Ask {
        question: Question,
        reply: Reply,
    },
}

/// Settles a snippet's call. If it is dropped unused, the call fails.
#[derive(Debug)]
pub struct Answer {
    id: u32,
    worker: Option<mpsc::UnboundedSender<worker::Event>>,
}

impl Answer {
    pub(crate) fn new(id: u32, worker: mpsc::UnboundedSender<worker::Event>) -> Self {
        Self { id, worker: Some(worker) }
    }

    /// An `Err` is the message of the error that the call throws.
    pub fn send(mut self, result: Result<&RawValue, &str>) {
        self.settle(match result.map(RawValue::get) {
            Ok(text) | Err(text) if text.len() > MAX_VALUE_BYTES => {
                Err(format!("the function's answer is larger than {} MB", MAX_VALUE_BYTES / MB))
            }
            result => result.map(str::to_owned).map_err(str::to_owned),
        });
    }

    /// Whether the run is over, so that nobody waits for this any more.
    pub fn is_abandoned(&self) -> bool {
        self.worker.as_ref().is_none_or(mpsc::UnboundedSender::is_closed)
    }

    fn settle(&mut self, result: Result<String, String>) {
        if let Some(worker) = self.worker.take() {
            // The run may be over.
            let _ = worker.send(worker::Event::Answered { id: self.id, result });
        }
    }
}

impl Drop for Answer {
    fn drop(&mut self) {
        self.settle(Err("the client did not answer this call".to_owned()));
    }
}
