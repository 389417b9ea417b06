//! Hands an HTTP exchange to the supervisor, which checks it and carries it out.

use std::os::fd::AsFd;
use std::sync::Arc;

use deno_core::{OpState, op2};
use deno_error::JsErrorBox;
use run_code_protocol::fetch::FetchRequest;
use run_code_protocol::worker::FromWorker;

use crate::link::Link;
use crate::ops::pipe::Pipes;

/// Gives away the pipe `socket`, on which both bodies travel.
#[op2]
fn op_fetch(state: &mut OpState, id: u32, #[serde] request: FetchRequest, socket: u32) -> Result<(), JsErrorBox> {
    let socket = state.borrow_mut::<Pipes>().take(socket).ok_or_else(|| JsErrorBox::type_error("no such pipe"))?;
    state.borrow::<Arc<Link>>().send(&FromWorker::Fetch { id, request }, &[socket.as_fd()]);
    Ok(())
}

deno_core::extension!(fetch, ops = [op_fetch]);
