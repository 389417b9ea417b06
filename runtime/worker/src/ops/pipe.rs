//! Non-blocking pipes and sockets. An op that fails gives a negative errno.

use std::collections::HashMap;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;

use deno_core::{OpState, op2};
use rustix::io::Errno;
use rustix::net::{AddressFamily, Shutdown, SocketFlags, SocketType};
use rustix::pipe::{PipeFlags, pipe_with};

use super::poll::Poller;
use super::walls::{CommandOutputs, look_for_complaints};
use crate::link::Link;

/// The shims know a pipe by a number that is never used twice, so they cannot name another descriptor.
#[derive(Default)]
pub struct Pipes {
    open: HashMap<u32, OwnedFd>,
    last_id: u32,
}

impl Pipes {
    pub fn insert(&mut self, descriptor: OwnedFd) -> u32 {
        self.last_id += 1;
        self.open.insert(self.last_id, descriptor);
        self.last_id
    }

    pub fn take(&mut self, id: u32) -> Option<OwnedFd> {
        self.open.remove(&id)
    }

    pub fn get(&self, id: u32) -> Result<BorrowedFd<'_>, Errno> {
        self.open.get(&id).map(AsFd::as_fd).ok_or(Errno::BADF)
    }
}

fn count_or_errno(result: Result<usize, Errno>) -> f64 {
    result.map_or_else(|errno| f64::from(-errno.raw_os_error()), |count| count as f64)
}

/// Commands get real pipes, since a socket cannot be opened again as `/dev/stdout`.
fn pair(kind: &str) -> Result<(OwnedFd, OwnedFd), Errno> {
    let (ours, theirs) = match kind {
        "read" => pipe_with(PipeFlags::CLOEXEC)?,
        "write" => pipe_with(PipeFlags::CLOEXEC).map(|(read, write)| (write, read))?,
        _ => rustix::net::socketpair(AddressFamily::UNIX, SocketType::STREAM, SocketFlags::CLOEXEC, None)?,
    };
    rustix::io::ioctl_fionbio(&ours, true)?;
    Ok((ours, theirs))
}

#[op2(fast)]
fn op_pipe_pair(state: &mut OpState, #[string] kind: &str, #[buffer] ids: &mut [u32]) -> f64 {
    let pipes = state.borrow_mut::<Pipes>();
    count_or_errno(pair(kind).map(|(ours, theirs)| {
        for (id, descriptor) in ids.iter_mut().zip([ours, theirs]) {
            *id = pipes.insert(descriptor);
        }
        0
    }))
}

/// The description is shared with whoever started us, so it stays blocking: read only when it is ready.
#[op2(fast)]
fn op_pipe_stdin(state: &mut OpState) -> f64 {
    let copy = rustix::io::fcntl_dupfd_cloexec(rustix::stdio::stdin(), 3);
    count_or_errno(copy.map(|stdin| state.borrow_mut::<Pipes>().insert(stdin) as usize))
}

#[op2(fast)]
fn op_pipe_read(state: &mut OpState, id: u32, #[buffer] into: &mut [u8]) -> f64 {
    let read = state.borrow::<Pipes>().get(id).and_then(|pipe| rustix::io::read(pipe, &mut *into));
    // This may be the run's standard input. Any other pipe has come of an effect.
    if read.is_ok_and(|count| count > 0) && !state.borrow::<Arc<Link>>().is_mute() {
        crate::engine::note_effect();
    }
    count_or_errno(read.inspect(|count| look_for_complaints(state, id, &into[..*count])))
}

#[op2(fast)]
fn op_pipe_write(state: &mut OpState, id: u32, #[buffer] bytes: &[u8]) -> f64 {
    count_or_errno(state.borrow::<Pipes>().get(id).and_then(|pipe| rustix::io::write(pipe, bytes)))
}

#[op2(fast)]
fn op_pipe_make_blocking(state: &mut OpState, id: u32) {
    // If it is closed, handing it over says so.
    let _ = state.borrow::<Pipes>().get(id).and_then(|pipe| rustix::io::ioctl_fionbio(pipe, false));
}

#[op2(fast)]
fn op_pipe_shutdown(state: &mut OpState, id: u32) {
    // If the other end is gone, reading says so.
    let _ = state.borrow::<Pipes>().get(id).and_then(|pipe| rustix::net::shutdown(pipe, Shutdown::Write));
}

#[op2(fast)]
fn op_pipe_close(state: &mut OpState, id: u32) {
    if let Some(pipe) = state.borrow_mut::<Pipes>().take(id) {
        state.borrow::<Poller>().forget(pipe.as_fd());
        state.borrow_mut::<CommandOutputs>().forget(id);
    }
}

deno_core::extension!(
    pipe,
    ops = [
        op_pipe_pair,
        op_pipe_stdin,
        op_pipe_read,
        op_pipe_write,
        op_pipe_make_blocking,
        op_pipe_shutdown,
        op_pipe_close
    ],
    state = |state| state.put(Pipes::default()),
);
