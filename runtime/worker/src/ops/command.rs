//! Asks the supervisor to start and signal commands.

use std::os::fd::BorrowedFd;
use std::sync::Arc;

use deno_core::{OpState, op2};
use run_code_protocol::command::{Command, Refusal, Signal};
use run_code_protocol::worker::{SyncAnswer, SyncRequest};
use rustix::io::Errno;
use serde::Deserialize;

use super::fs::OpenFiles;
use super::pipe::Pipes;
use crate::link::Link;

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Source {
    Pipe(u32),
    File(i32),
}

fn ask(state: &OpState, request: SyncRequest, descriptors: &[BorrowedFd<'_>]) -> SyncAnswer {
    let failed = |error| Refusal::Errno(Errno::from_io_error(&error).unwrap_or(Errno::IO).raw_os_error());
    state.borrow::<Arc<Link>>().ask(request, descriptors).map_err(failed)?
}

fn spawn(state: &OpState, mut command: Command, sources: Vec<Source>, label: String) -> SyncAnswer {
    let (files, mut descriptors) = (state.borrow::<OpenFiles>(), Vec::new());
    let numbered = command.stdio.iter_mut().enumerate().filter(|(_, is_sent)| **is_sent);
    for ((number, is_sent), source) in numbered.zip(sources) {
        let descriptor = match source {
            Source::Pipe(id) => state.borrow::<Pipes>().get(id).ok(),
            Source::File(fd) if let Some(path) = files.remote_path(fd) => {
                *is_sent = false;
                command.remote_files.push((number, path.to_string_lossy().into_owned()));
                continue;
            }
            Source::File(fd) => files.host_fd(fd),
        };
        descriptors.push(descriptor.ok_or(Refusal::Errno(Errno::BADF.raw_os_error()))?);
    }
    ask(state, SyncRequest::Spawn { command, label }, &descriptors)
}

/// Keeps deno_core from taking a refusal for an exception to throw.
#[derive(serde::Serialize)]
pub struct JsAnswer(pub SyncAnswer);

#[op2]
#[serde]
fn op_spawn(
    state: &mut OpState,
    #[serde] command: Command,
    #[serde] sources: Vec<Source>,
    #[string] label: String,
) -> JsAnswer {
    JsAnswer(spawn(state, command, sources, label))
}

#[op2]
#[serde]
fn op_signal(state: &mut OpState, pid: i32, signal: i32, tree: bool) -> JsAnswer {
    JsAnswer(ask(state, SyncRequest::Signal(Signal { pid, signal, tree }), &[]))
}

deno_core::extension!(command, ops = [op_spawn, op_signal]);
