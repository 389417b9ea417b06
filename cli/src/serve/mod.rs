//! `pi-run-code serve`.

mod asking;
mod exec;
mod heap;
mod history;
mod jobs;
pub mod rpc;
pub mod stdio;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::PathBuf;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use run_code_supervisor::{
    Allow, Answer, ConfigError, Event, Flags, Front, Launcher, Level, RunRequest, Runtime, Scope,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio::task::{JoinSet, LocalSet};

use crate::Fatal;
use crate::arguments::ServeArguments;
use crate::session::{block_on, interruption, start_runtime};

use rpc::{Fault, Incoming};

pub const SPARES: usize = 2;
pub const QUEUED_EVENTS: usize = 64;
/// How long the last results may wait for a client that has stopped reading.
pub const FAREWELL: Duration = Duration::from_secs(3);

#[derive(Deserialize)]
#[serde(
    rename_all = "camelCase",
    deny_unknown_fields,
    expecting = "{code, cwd?, timeoutMs?, memoryMb?, cpuMs?, engine?, functions?, tools?, store?, allow?, reason?, ask?}"
)]
struct RunParams {
    code: String,
    cwd: Option<PathBuf>,
    timeout_ms: Option<f64>,
    memory_mb: Option<u32>,
    cpu_ms: Option<u64>,
    engine: Option<run_code_supervisor::EngineChoice>,
    functions: Option<Vec<String>>,
    tools: Option<Vec<String>>,
    store: Option<Box<RawValue>>,
    allow: Option<Allow>,
    reason: Option<String>,
    ask: Option<bool>,
}

#[derive(Deserialize)]
#[serde(expecting = "{list, entry}")]
struct RevokeParams {
    list: String,
    entry: String,
}

#[derive(Deserialize)]
#[serde(expecting = "{digest}")]
struct TrustParams {
    digest: String,
}

#[derive(Deserialize)]
#[serde(expecting = "{id}")]
struct CancelParams {
    id: Value,
}

#[derive(Serialize)]
struct LogParams<'a> {
    id: &'a Value,
    level: Level,
    text: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    partial: bool,
}

#[derive(Serialize)]
struct CallParams<'a> {
    id: &'a Value,
    name: String,
    args: Box<RawValue>,
}

struct Server {
    runtime: Runtime,
    client: mpsc::Sender<Vec<u8>>,
    /// Taking a run's sender cancels it.
    runs: RefCell<HashMap<Value, Option<oneshot::Sender<()>>>>,
    inputs: RefCell<HashMap<Value, exec::Input>>,
    calls: RefCell<HashMap<Value, Answer>>,
    asks: RefCell<HashMap<Value, oneshot::Sender<Option<Scope>>>>,
    requests_made: Cell<u64>,
    /// A client that knows nothing of jobs gets no message about them.
    follows_jobs: Cell<bool>,
}

pub fn serve(ServeArguments { for_pi, flags }: ServeArguments, launcher: Launcher) -> Result<u8, Fatal> {
    let flags = Flags { front: if for_pi { Front::Pi } else { flags.front }, ..flags };
    let runtime = start_runtime(flags, launcher, SPARES)?;
    runtime.check_config()?;
    block_on(LocalSet::new().run_until(async {
        let (client, written) = stdio::write_lines();
        let server = Rc::new(Server {
            runtime,
            client,
            runs: RefCell::default(),
            inputs: RefCell::default(),
            calls: RefCell::default(),
            asks: RefCell::default(),
            requests_made: Cell::new(0),
            follows_jobs: Cell::new(for_pi),
        });
        let status = server.answer_client().await?;
        server.runtime.stop_jobs().await;
        if let Some(Server { runtime, .. }) = Rc::into_inner(server) {
            runtime.shut_down();
        }
        let _ = tokio::time::timeout(FAREWELL, written).await;
        Ok(status)
    }))
}

fn params<T: DeserializeOwned>(params: &RawValue) -> Result<T, Fault> {
    serde_json::from_str(params.get())
        .map_err(|error| Fault::new(rpc::INVALID_PARAMS, format!("invalid params: {error}")))
}

fn wall_limit(timeout_ms: Option<f64>) -> Result<Option<u64>, Fault> {
    if timeout_ms.is_some_and(|milliseconds| milliseconds <= 0.0) {
        return Err(Fault::new(rpc::INVALID_PARAMS, "invalid params: \"timeoutMs\" must be more than 0"));
    }
    Ok(timeout_ms.map(|milliseconds| milliseconds.ceil() as u64))
}

fn config_fault(error: ConfigError) -> Fault {
    Fault::new(rpc::INVALID_CONFIG, error.to_string())
}

impl Server {
    async fn answer_client(self: &Rc<Self>) -> Result<u8, Fatal> {
        let mut interruption = pin!(interruption()?);
        let mut lines = stdio::read_lines();
        let (mut tasks, mut jobs) = (JoinSet::new(), self.runtime.watch_jobs());
        let status = loop {
            let waiting = tasks.len();
            let line = tokio::select! {
                status = &mut interruption => break status,
                () = self.client.closed() => break 0,
                Some(_) = tasks.join_next() => continue,
                Ok(()) = jobs.changed(), if self.follows_jobs.get() => {
                    let (server, line) = (self.clone(), rpc::request(None, "jobs", json!({ "jobs": self.runtime.jobs() })));
                    tasks.spawn_local(async move { server.send(line).await });
                    continue;
                }
                line = stdio::next_line(&mut lines, &self.client, waiting) => line,
            };
            let reply = match line {
                None => break 0,
                Some(Ok(line)) => self.handle(&line, &mut tasks),
                Some(Err(too_long)) => {
                    Some(rpc::failure(&Value::Null, Fault::new(rpc::INVALID_REQUEST, too_long.to_string())))
                }
            };
            if let Some(reply) = reply {
                // In a task, so that a client which is not reading can still cancel, or leave.
                let server = self.clone();
                tasks.spawn_local(async move { server.send(reply).await });
            }
        };
        self.runs.borrow_mut().clear();
        let _ = tokio::time::timeout(FAREWELL, async { while tasks.join_next().await.is_some() {} }).await;
        tasks.shutdown().await;
        Ok(status)
    }

    async fn send(&self, line: Vec<u8>) {
        // If the client has gone, the main loop sees it.
        let _ = self.client.send(line).await;
    }

    /// Names a request of the server's.
    fn next_id(&self, kind: &str) -> Value {
        self.requests_made.update(|count| count + 1);
        format!("{kind}-{}", self.requests_made.get()).into()
    }

    /// Gives the reply that is due at once, if one is.
    fn handle(self: &Rc<Self>, line: &[u8], tasks: &mut JoinSet<()>) -> Option<Vec<u8>> {
        if line.trim_ascii().is_empty() {
            return None;
        }
        let (id, method, given) = match rpc::parse(line) {
            Err((id, fault)) => {
                // Otherwise the snippet would wait for this answer until its wall limit.
                if let Some(answer) = self.calls.borrow_mut().remove(&id) {
                    answer.send(Err(&format!("the client's answer is invalid: {}", fault.message)));
                }
                self.settle_ask(&id, None);
                return Some(rpc::failure(&id, fault));
            }
            Ok(Incoming::Response { id, result }) => {
                self.settle_ask(&id, result.as_ref().ok().copied());
                self.calls.borrow_mut().remove(&id)?.send(result.as_ref().copied().map_err(String::as_str));
                return None;
            }
            Ok(Incoming::Request { id, method, params }) => (id, method, params),
        };
        let answer = match method.as_str() {
            "run" => Err(self.start_run(id.clone()?, given, tasks).err()?),
            "exec" => Err(self.start_exec(id.clone()?, given, tasks).err()?),
            "input" => {
                let id = id.clone()?;
                Err(self.take_input(given).map(|writing| self.reply_later(id, writing, tasks)).err()?)
            }
            "cancel" => params(given).map(|CancelParams { id }| {
                let cancelled = self.runs.borrow_mut().get_mut(&id).and_then(Option::take).is_some();
                json!({ "cancelled": cancelled })
            }),
            "history" | "diff" | "undo" => {
                let (server, given) = (self.clone(), given.to_owned());
                self.reply_later(id?, async move { history::answer(&server.runtime, &method, &given).await }, tasks);
                return None;
            }
            "jobLogs" | "stopJob" => {
                let (server, given) = (self.clone(), given.to_owned());
                self.reply_later(id?, async move { jobs::answer(&server.runtime, &method, &given).await }, tasks);
                return None;
            }
            "jobs" => {
                self.follows_jobs.set(true);
                Ok(json!(self.runtime.jobs()))
            }
            "status" => self.runtime.status().map(|status| json!(status)).map_err(config_fault),
            "trust" => params(given).and_then(|TrustParams { digest }| {
                Ok(json!({ "trusted": self.runtime.trust(&digest).map_err(config_fault)? }))
            }),
            "grants" => self.runtime.grants().map(|grants| json!(grants)).map_err(config_fault),
            "revoke" => params(given).and_then(|RevokeParams { list, entry }| {
                Ok(json!({ "revoked": self.runtime.revoke(&list, &entry).map_err(config_fault)? }))
            }),
            _ => {
                let methods = "run, exec, input, cancel, status, trust, grants, revoke, history, diff, undo, jobs, jobLogs and stopJob";
                let why = format!("no method {method:?}; there are {methods}");
                Err(Fault::new(rpc::METHOD_NOT_FOUND, why))
            }
        };
        Some(rpc::reply(&id?, answer))
    }

    fn start_run(self: &Rc<Self>, id: Value, given: &RawValue, tasks: &mut JoinSet<()>) -> Result<(), Fault> {
        let RunParams { code, cwd, timeout_ms, memory_mb, cpu_ms, engine, functions, tools, store, allow, reason, ask } =
            params(given)?;
        if store.as_ref().is_some_and(|store| !store.get().starts_with('{')) {
            return Err(Fault::new(rpc::INVALID_PARAMS, "invalid params: \"store\" must be an object"));
        }
        let mut request = RunRequest::new(code);
        request.cwd = cwd.unwrap_or_default();
        request.timeout_ms = wall_limit(timeout_ms)?;
        (request.memory_mb, request.cpu_ms, request.engine) = (memory_mb, cpu_ms, engine.unwrap_or_default());
        request.functions = functions.unwrap_or_default();
        request.tools = tools;
        request.store = store.map(|store| store.get().to_owned());
        request.allow = allow.unwrap_or_default();
        request.reason = reason.unwrap_or_default();
        request.ask = ask.unwrap_or_default();
        let (server, cancel) = (self.clone(), self.begin(&id)?);
        tasks
            .spawn_local(async move { server.attend(&id, |events| server.runtime.run(request, events, cancel)).await });
        Ok(())
    }

    /// Takes an id for a run or a program, and gives the future that completes when that is cancelled.
    fn begin(&self, id: &Value) -> Result<impl Future<Output = ()> + use<>, Fault> {
        if self.runs.borrow().contains_key(id) {
            return Err(Fault::new(rpc::INVALID_REQUEST, format!("a run with id {id} is in progress; use another id")));
        }
        let (keep_running, cancelled) = oneshot::channel();
        self.runs.borrow_mut().insert(id.clone(), Some(keep_running));
        Ok(async { drop(cancelled.await) })
    }

    /// Passes on the events of a run or a program, and then its result.
    async fn attend<Work: Future<Output: Serialize>>(
        self: &Rc<Self>,
        id: &Value,
        work: impl FnOnce(mpsc::Sender<Event>) -> Work,
    ) {
        let (sender, mut events) = mpsc::channel(QUEUED_EVENTS);
        let forwarding = async {
            while let Some(event) = events.recv().await {
                self.forward(id, event).await;
            }
        };
        let (result, ()) = tokio::join!(work(sender), forwarding);
        self.runs.borrow_mut().remove(id);
        self.inputs.borrow_mut().remove(id);
        self.calls.borrow_mut().retain(|_, answer| !answer.is_abandoned());
        self.send(rpc::response(id, result)).await;
    }

    /// Replies once the answer is there.
    fn reply_later(
        self: &Rc<Self>,
        id: Value,
        answer: impl Future<Output = Result<Value, Fault>> + 'static,
        tasks: &mut JoinSet<()>,
    ) {
        let server = self.clone();
        tasks.spawn_local(async move { server.send(rpc::reply(&id, answer.await)).await });
    }

    async fn forward(self: &Rc<Self>, id: &Value, event: Event) {
        let line = match event {
            Event::Log { level, text, partial } => rpc::request(None, "log", LogParams { id, level, text, partial }),
            Event::Bytes { level, bytes } => {
                let stream = if level.is_stderr() { "stderr" } else { "stdout" };
                rpc::request(
                    None,
                    "output",
                    json!({ "id": id, "stream": stream, "base64": BASE64_STANDARD.encode(bytes) }),
                )
            }
            Event::Progress { text } => rpc::request(None, "progress", json!({ "id": id, "text": text })),
            Event::Call { name, args, answer } => {
                let call_id = self.next_id("call");
                self.calls.borrow_mut().insert(call_id.clone(), answer);
                rpc::request(Some(&call_id), "call", CallParams { id, name, args })
            }
            Event::Ask { question, reply } => return self.ask(id, question, reply).await,
            _ => return,
        };
        self.send(line).await;
    }
}
