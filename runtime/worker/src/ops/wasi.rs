//! Starts WASI programs, and collects what they leave.

use std::collections::HashMap;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;

use deno_core::{JsBuffer, JsRuntime, OpState, ToJsBuffer, op2, v8};
use deno_error::JsErrorBox;
use run_code_files::FileSystem;
use run_code_policy::Policy;
use run_code_wasi::Output;
use serde::{Deserialize, Serialize};

use super::pipe::Pipes;
use crate::link::Link;
use crate::memory;
use crate::wasi::{Ending, Job, Running, Services, Source, start};

/// By the number of the pipe that was their bell.
#[derive(Default)]
struct Programs(HashMap<u32, Running>);

/// With neither a path nor bytes, the program is the one that came with the run.
#[derive(Deserialize)]
struct Inputs {
    path: Option<PathBuf>,
    bytes: Option<JsBuffer>,
    stdin: Option<JsBuffer>,
}

#[derive(Serialize)]
struct Remains {
    ending: Ending,
    /// Whether each piece went to stderr.
    output: Vec<(bool, ToJsBuffer)>,
}

/// Gives away the pipe `bell`, whose other end is closed when the program has ended.
#[op2]
fn op_wasi_start(state: &mut OpState, #[serde] job: Job, #[serde] inputs: Inputs, bell: u32) -> Result<(), JsErrorBox> {
    let socket = state.borrow_mut::<Pipes>().take(bell).ok_or_else(|| JsErrorBox::type_error("no such pipe"))?;
    let Inputs { path, bytes, stdin } = inputs;
    let source = path.map(Source::Path).or(bytes.map(|bytes| Source::Bytes(bytes.to_vec()))).unwrap_or(Source::Given);
    let services = Services {
        link: state.borrow::<Arc<Link>>().clone(),
        files: state.borrow::<Arc<dyn FileSystem>>().clone(),
        policy: state.borrow::<Arc<Policy>>().clone(),
    };
    let running = start(job, source, stdin.map(|bytes| bytes.to_vec()), UnixStream::from(socket), services)
        .map_err(|error| JsErrorBox::generic(format!("cannot start a WASI program: {error}; run fewer at once")))?;
    state.borrow_mut::<Programs>().0.insert(bell, running);
    Ok(())
}

#[op2]
#[serde]
fn op_wasi_collect(scope: &mut v8::PinScope<'_, '_>, bell: u32) -> Result<Remains, JsErrorBox> {
    let running = JsRuntime::op_state_from(scope).borrow_mut().borrow_mut::<Programs>().0.remove(&bell);
    let Running { host, thread } = running.ok_or_else(|| JsErrorBox::type_error("no such program"))?;
    let ending = thread.join().unwrap_or_else(|_| Ending::Failed("met a fault in the runtime".into()));
    // Its memory still counts, so a program cannot outrun the verdict.
    memory::check(scope);
    let piece = |(output, bytes): (Output, Vec<u8>)| (output == Output::Stderr, bytes.into());
    Ok(Remains { ending, output: host.take_output().into_iter().map(piece).collect() })
}

deno_core::extension!(wasi, ops = [op_wasi_start, op_wasi_collect], state = |state| state.put(Programs::default()));
