//! Asks the supervisor for sockets and lookups, which it checks and carries out.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;

use deno_core::{OpState, op2};
use run_code_protocol::command::Refusal;
use run_code_protocol::socket::{SocketRequest, errno_of};
use run_code_protocol::worker::SyncRequest;
use rustix::net::SocketFlags;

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

fn id_or_errno(state: &mut OpState, socket: Result<OwnedFd, i32>) -> f64 {
    socket.map_or_else(|errno| f64::from(-errno), |socket| state.borrow_mut::<Pipes>().insert(socket).into())
}

/// Gives a socket that listens, or with a negative backlog one that is connected. A failure is a negative errno.
#[op2(fast)]
fn op_unix_socket(state: &mut OpState, #[string] name: String, backlog: i32) -> f64 {
    let socket = state.borrow::<Arc<Link>>().unix_socket(name.into_bytes(), (backlog >= 0).then_some(backlog));
    id_or_errno(state, socket)
}

#[op2(fast)]
fn op_unix_accept(state: &mut OpState, listener: u32) -> f64 {
    let accept = |listener| rustix::net::accept_with(listener, SocketFlags::CLOEXEC | SocketFlags::NONBLOCK);
    let socket = state.borrow::<Pipes>().get(listener).and_then(accept);
    id_or_errno(state, socket.map_err(|errno| errno.raw_os_error()))
}

deno_core::extension!(socket, ops = [op_socket, op_socket_make_nonblocking, op_unix_socket, op_unix_accept]);
