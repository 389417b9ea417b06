//! The ops that Node.js may call. Those that the isolate has too take the same arguments here.

use std::collections::VecDeque;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use run_code_files::LocalFiles;
use run_code_policy::{Access, Denial, Front, Note, Policy, normalize};
use run_code_protocol::command::{ExitStatus, Signal};
use run_code_protocol::worker::{Context, Event, FromWorker, Meter, Outcome, SyncRequest};
use run_code_protocol::{ImageTally, Level};
use run_code_resolver::{Request, Resolver};
use run_code_transpiler::Position;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Printed;
use super::limits::Watch;
use super::process::VariableChanges;
use crate::engine::Job;
use crate::fatal::while_parsing;
use crate::link::Link;
use crate::ops::modules::{LineAndColumn, Resolution, Scope, Script, SourceMaps, transpile_module};
use crate::ops::run::{LEVELS, checked_outcome, send_call, send_output};
use crate::snippet::{PARAMETERS, SCRIPT_NAME, SnippetText};
use crate::tsconfig;

/// `{"note": ["text"]}` calls `op_note("text")`. Bytes are base64.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Op {
    Begin { pid: i32 },
    Output { level: usize, bytes: String },
    HasPrinted {},
    Note { text: String },
    Call { id: u32, name: String, args: String },
    NextEvent {},
    Image { bytes: String },
    SnippetText {},
    Signal { pid: i32, signal: i32, tree: bool },
    Written { path: String },
    Removed { path: String },
    Contacted { host: String },
    CommandStarted { id: i32, label: String },
    CommandExited { id: i32, status: ExitStatus },
    OriginalPosition { name: String, line: u32, column: u32 },
    TranspileModule { script: Script },
    ResolveModule { request: Request },
    PackageScope { file: PathBuf },
    FileDenial { path: PathBuf, writes: bool },
    HostDenial { host: String, port: u16 },
    WordDenial { denial: Denial },
    Finish { outcome: Outcome, used: Meter },
}

pub struct Session {
    link: Arc<Link>,
    policy: Arc<Policy>,
    front: Front,
    context: Context,
    text: SnippetText,
    /// Until Node.js has taken it.
    code: Option<String>,
    maps: SourceMaps,
    resolver: Resolver,
    events: VecDeque<Event>,
    images: ImageTally,
    has_printed: bool,
    has_filled_heap: bool,
    printed: Printed,
    watch: Option<Watch>,
    pub variables: VariableChanges,
}

impl Session {
    /// Ends the run if the snippet cannot be transpiled.
    pub fn new(Job { link, policy, front, code, context, printed, .. }: Job) -> io::Result<Self> {
        let text = SnippetText(code);
        let mut resolver =
            Resolver::new(Arc::new(LocalFiles::new(policy.clone(), Box::new(drop), Default::default())?));
        let transpile = |options| {
            while_parsing(|| run_code_transpiler::snippet(&text.0, &options))
                .unwrap_or_else(|error| link.finish(text.refusal(error)))
        };
        let usual = transpile(Default::default());
        let transpiled = tsconfig::for_snippet(&usual.traits, &mut resolver, &context.cwd).map_or(usual, transpile);
        let mut maps = SourceMaps::default();
        maps.insert(SCRIPT_NAME.to_owned(), transpiled.map);
        Ok(Self {
            code: Some(transpiled.code),
            events: VecDeque::new(),
            images: ImageTally::default(),
            has_printed: false,
            has_filled_heap: false,
            watch: None,
            variables: Vec::new(),
            link,
            policy,
            front,
            context,
            text,
            maps,
            resolver,
            printed,
        })
    }

    pub fn watch(&self) -> Option<&Watch> {
        self.watch.as_ref()
    }

    pub fn has_filled_heap(&self) -> bool {
        self.has_filled_heap
    }

    pub fn has_begun(&self) -> bool {
        self.code.is_none()
    }

    pub fn queue(&mut self, event: Event) {
        self.events.push_back(event);
    }

    pub fn output(&mut self, level: Level, bytes: &[u8]) {
        self.has_printed |= !bytes.is_empty();
        self.has_filled_heap |= level == Level::Error && memchr::memmem::find(bytes, b"heap out of memory").is_some();
        self.printed.pass_new(level, bytes, |bytes| send_output(&self.link, level, bytes));
    }

    /// Gives `{"Ok": value}` or `{"Err": message}`.
    pub fn answer(&mut self, request: &[u8]) -> Value {
        let answer = serde_json::from_slice(request).map_err(io::Error::from).and_then(|op| self.perform(op));
        json!(answer.map_err(|error| error.to_string()))
    }

    fn tell(&self, message: FromWorker<'_>) -> Value {
        self.link.send(&message, &[]);
        Value::Null
    }

    /// Finds out whether the policy is why a call failed. The kernel says only that a hidden file is absent.
    fn file_denial(&self, path: &Path, writes: bool) -> Option<Box<Denial>> {
        let real = path.canonicalize().unwrap_or_else(|_| normalize(path).into_owned());
        let exists = |path: &Path| path.exists() || self.link.host_has(path);
        let denial = self.policy.check_file(if writes { Access::Write } else { Access::Read }, &real, exists).err()?;
        let is_absent = !writes && self.policy.may_tell_absence(&real) && !exists(&real);
        (!is_absent).then_some(denial).inspect(|denial| self.link.send(&FromWorker::Denied(denial.clone()), &[]))
    }

    fn perform(&mut self, op: Op) -> io::Result<Value> {
        Ok(match op {
            Op::Begin { pid } => {
                self.watch = self.watch.take().or_else(|| Watch::start(self.context.engine.node_limits, pid));
                json!({
                    "code": self.code.take(),
                    "parameters": PARAMETERS,
                    "context": self.context,
                    "variables": self.variables,
                    "mentionsStdin": self.text.mentions_stdin(),
                })
            }
            Op::FileDenial { path, writes } => json!(self.file_denial(&path, writes)),
            Op::HostDenial { host, port } => json!(self.policy.check_host(&host, port).err()),
            Op::WordDenial { denial } => denial.words(self.front).into(),
            Op::Output { level, bytes } => {
                self.output(LEVELS.get(level).copied().unwrap_or(Level::Log), &decode(&bytes)?);
                Value::Null
            }
            Op::HasPrinted {} => self.has_printed.into(),
            Op::Note { text } => self.tell(FromWorker::Note(Note::run(text))),
            Op::Call { id, name, args } => send_call(&self.link, id, name, args).into(),
            Op::NextEvent {} => json!(self.events.pop_front()),
            Op::Image { bytes } => {
                let bytes = decode(&bytes)?;
                self.images.admit(&bytes).map_err(io::Error::other)?;
                self.tell(FromWorker::Image(&bytes))
            }
            Op::SnippetText {} => self.text.0.as_str().into(),
            Op::Signal { pid, signal, tree } => {
                json!(self.link.ask(SyncRequest::Signal(Signal { pid, signal, tree }), &[])?)
            }
            Op::Written { path } => self.tell(FromWorker::Written(path)),
            Op::Removed { path } => self.tell(FromWorker::Removed(path)),
            Op::Contacted { host } => self.tell(FromWorker::Contacted(host)),
            Op::CommandStarted { id, label } => self.tell(FromWorker::CommandStarted { id, label }),
            Op::CommandExited { id, status } => self.tell(FromWorker::CommandExited { id, status }),
            Op::OriginalPosition { name, line, column } => {
                json!(self.maps.original(&name, Position { line, column }).map(LineAndColumn::from))
            }
            Op::TranspileModule { script } => json!(transpile_module(
                &mut self.maps,
                tsconfig::for_file(&mut self.resolver, &script.filename),
                script
            )),
            Op::ResolveModule { request } => {
                self.resolver.forget();
                json!(Resolution::from(self.resolver.resolve(&request)))
            }
            Op::PackageScope { file } => json!(self.resolver.package_scope(&file).map(Scope::from)),
            Op::Finish { outcome, used } => {
                self.link.send(&FromWorker::Finished(checked_outcome(outcome, &self.text), used), &[]);
                crate::fatal::exit(0)
            }
        })
    }
}

fn decode(base64: &str) -> io::Result<Vec<u8>> {
    base64_simd::STANDARD.decode_to_vec(base64).map_err(io::Error::other)
}
