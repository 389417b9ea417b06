//! The methods `exec` and `input`.

use std::collections::BTreeMap;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::rc::Rc;

use base64::prelude::{BASE64_STANDARD, Engine};
use run_code_supervisor::{Allow, ExecRequest, Needs, Program};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe;
use tokio::sync::Mutex;
use tokio::task::JoinSet;

use super::rpc::{self, Fault};
use super::{Server, params, wall_limit};

/// The lock keeps the chunks in their order. The pipe is gone once the client has closed it.
pub type Input = Rc<Mutex<Option<pipe::Sender>>>;

#[derive(Deserialize)]
#[serde(
    rename_all = "camelCase",
    deny_unknown_fields,
    expecting = "{argv, cwd?, env?, stdin?, mergeOutput?, timeoutMs?, label?, needs?, allow?, reason?, ask?}"
)]
struct ExecParams {
    argv: Vec<String>,
    cwd: Option<PathBuf>,
    env: Option<BTreeMap<String, String>>,
    stdin: Option<bool>,
    merge_output: Option<bool>,
    timeout_ms: Option<f64>,
    label: Option<String>,
    needs: Option<Needs>,
    allow: Option<Allow>,
    reason: Option<String>,
    ask: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "{id, base64?}")]
struct InputParams {
    id: Value,
    base64: Option<String>,
}

fn input_pipe() -> std::io::Result<(OwnedFd, pipe::Sender)> {
    let (reader, writer) = std::io::pipe()?;
    Ok((reader.into(), pipe::Sender::from_owned_fd(writer.into())?))
}

fn not_taken(why: impl std::fmt::Display) -> Fault {
    Fault::new(rpc::NOT_RUNNING, format!("the input was not taken: {why}"))
}

impl Server {
    pub(super) fn start_exec(
        self: &Rc<Self>,
        id: Value,
        given: &RawValue,
        tasks: &mut JoinSet<()>,
    ) -> Result<(), Fault> {
        let ExecParams { argv, cwd, env, stdin, merge_output, timeout_ms, label, needs, allow, reason, ask } =
            params(given)?;
        let mut request = ExecRequest::default();
        request.needs = needs.unwrap_or_default();
        if argv.is_empty() || request.needs.read.iter().chain(&request.needs.write).any(|path| path.is_relative()) {
            let why = "invalid params: \"argv\" must name a program, and the paths in \"needs\" must be absolute";
            return Err(Fault::new(rpc::INVALID_PARAMS, why));
        }
        let (stdin, input) = (stdin == Some(true)).then(input_pipe).transpose().map_err(not_taken)?.unzip();
        let (env, merges_output) = (Vec::from_iter(env.unwrap_or_default()), merge_output == Some(true));
        request.program = Program { argv, label, env, stdin, merges_output };
        (request.cwd, request.timeout_ms) = (cwd.unwrap_or_default(), wall_limit(timeout_ms)?);
        (request.allow, request.reason, request.ask) =
            (allow.unwrap_or_default(), reason.unwrap_or_default(), ask == Some(true));
        let (server, cancel) = (self.clone(), self.begin(&id)?);
        self.inputs.borrow_mut().insert(id.clone(), Rc::new(input.into()));
        tasks.spawn_local(async move {
            server.attend(&id, |events| server.runtime.exec(request, events, cancel)).await;
        });
        Ok(())
    }

    /// Gives the work of writing a chunk, which waits for the program to read.
    pub(super) fn take_input(
        &self,
        given: &RawValue,
    ) -> Result<impl Future<Output = Result<Value, Fault>> + use<>, Fault> {
        let InputParams { id, base64 } = params(given)?;
        let invalid = |error| Fault::new(rpc::INVALID_PARAMS, format!("invalid params: \"base64\": {error}"));
        let bytes = base64.map(|text| BASE64_STANDARD.decode(text)).transpose().map_err(invalid)?;
        let input = self.inputs.borrow().get(&id).cloned().ok_or_else(|| not_taken("no such exec is in progress"))?;
        Ok(async move {
            let mut input = input.lock().await;
            match (bytes, &mut *input) {
                (None, pipe) => *pipe = None,
                (Some(bytes), Some(pipe)) => pipe.write_all(&bytes).await.map_err(not_taken)?,
                (Some(_), None) => return Err(not_taken("the program has no open standard input")),
            }
            Ok(json!({}))
        })
    }
}
