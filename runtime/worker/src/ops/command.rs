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

fn spawn(state: &OpState, command: Command, sources: Vec<Source>, label: String) -> SyncAnswer {
    let descriptor = |source| match source {
        Source::Pipe(id) => state.borrow::<Pipes>().get(id).ok(),
        Source::File(fd) => state.borrow::<OpenFiles>().host_fd(fd),
    };
    let descriptors: Option<Vec<_>> = sources.into_iter().map(descriptor).collect();
    let descriptors = descriptors.ok_or(Refusal::Errno(Errno::BADF.raw_os_error()))?;
    ask(state, SyncRequest::Spawn { command, label }, &descriptors)
}

#[derive(serde::Serialize)]
struct Answer(SyncAnswer);

#[op2]
#[serde]
fn op_spawn(
    state: &mut OpState,
    #[serde] command: Command,
    #[serde] sources: Vec<Source>,
    #[string] label: String,
) -> Answer {
    Answer(spawn(state, command, sources, label))
}

#[op2]
#[serde]
fn op_signal(state: &mut OpState, pid: i32, signal: i32, tree: bool) -> Answer {
    Answer(ask(state, SyncRequest::Signal(Signal { pid, signal, tree }), &[]))
}

deno_core::extension!(command, ops = [op_spawn, op_signal]);
