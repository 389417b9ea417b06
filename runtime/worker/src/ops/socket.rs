//! Asks the supervisor for sockets and lookups, which it checks and carries out.

use std::os::fd::AsFd;
use std::sync::Arc;

use deno_core::{OpState, op2};
use run_code_protocol::command::Refusal;
use run_code_protocol::socket::{SocketRequest, errno_of};
use run_code_protocol::worker::SyncRequest;

use super::command::JsAnswer;
use super::pipe::Pipes;
use crate::link::Link;

/// Gives away the pipe numbered `pair`, if there is one.
#[op2]
#[serde]
fn op_socket(state: &mut OpState, id: u32, #[serde] request: SocketRequest, pair: u32) -> JsAnswer {
    let pair = state.borrow_mut::<Pipes>().take(pair);
    let request = SyncRequest::Socket { id, request };
    let answer = state.borrow::<Arc<Link>>().ask(request, pair.as_ref().map(AsFd::as_fd).as_slice());
    JsAnswer(answer.unwrap_or_else(|error| Err(Refusal::Errno(errno_of(&error)))))
}

/// For a pair whose two ends both stay in the worker.
#[op2(fast)]
fn op_socket_make_nonblocking(state: &mut OpState, id: u32) {
    // If it is closed, using it says so.
    let _ = state.borrow::<Pipes>().get(id).and_then(|pipe| rustix::io::ioctl_fionbio(pipe, true));
}

deno_core::extension!(socket, ops = [op_socket, op_socket_make_nonblocking]);
