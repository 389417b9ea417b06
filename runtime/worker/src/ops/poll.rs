//! Readiness of pipes, and the clock, for the shims' event loop.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use deno_core::{OpState, op2};
use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use rustix::time::{ClockId, Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags};

use super::pipe::Pipes;
use crate::link::Link;

/// Among the pipes' numbers, this one stands for the channel to the supervisor.
const CHANNEL: u32 = 0;
/// No pipe has this number, so the shims pass over it.
const TIMER: u64 = u32::MAX as u64;
const READABLE: u32 = 1;
const WRITABLE: u32 = 2;

pub struct Poller {
    epoll: OwnedFd,
    /// Finer than tokio's timers, which round up to whole milliseconds.
    timer: OwnedFd,
}

impl Poller {
    pub fn new() -> io::Result<Self> {
        let epoll = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        let timer = rustix::time::timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)?;
        epoll::add(&epoll, &timer, EventData::new_u64(TIMER), EventFlags::IN | EventFlags::ET)?;
        Ok(Self { epoll, timer })
    }

    /// Readable when a watched pipe is ready or the timer is due.
    pub fn descriptor(&self) -> io::Result<OwnedFd> {
        self.epoll.try_clone()
    }

    pub fn wake_after(&self, wait: Option<Duration>) -> io::Result<()> {
        let it_value = wait.and_then(|wait| wait.try_into().ok()).unwrap_or_default();
        let setting = Itimerspec { it_value, it_interval: Timespec::default() };
        rustix::time::timerfd_settime(&self.timer, TimerfdTimerFlags::empty(), &setting)?;
        Ok(())
    }

    /// Closing is not enough, if a command holds a copy of the descriptor.
    pub fn forget(&self, descriptor: BorrowedFd<'_>) {
        // It may never have been watched.
        let _ = epoll::delete(&self.epoll, descriptor);
    }
}

fn descriptor(state: &OpState, id: u32) -> Result<BorrowedFd<'_>, Errno> {
    match id {
        CHANNEL => Ok(state.borrow::<Arc<Link>>().as_fd()),
        _ => state.borrow::<Pipes>().get(id),
    }
}

#[op2(fast)]
fn op_clock() -> f64 {
    let now = rustix::time::clock_gettime(ClockId::Monotonic);
    now.tv_sec as f64 * 1e3 + now.tv_nsec as f64 / 1e6
}

/// Asks for one report. False for what cannot be watched.
#[op2(fast)]
fn op_watch(state: &mut OpState, id: u32, readable: bool, writable: bool) -> bool {
    let mut flags = EventFlags::ONESHOT;
    flags.set(EventFlags::IN, readable);
    flags.set(EventFlags::OUT, writable);
    let (epoll, data) = (&state.borrow::<Poller>().epoll, EventData::new_u64(id.into()));
    descriptor(state, id).is_ok_and(|source| {
        epoll::modify(epoll, source, data, flags).or_else(|_| epoll::add(epoll, source, data, flags)).is_ok()
    })
}

/// Fills `into` with pairs of a pipe's number and its ready directions, and counts them. Never waits.
#[op2(fast)]
fn op_ready(state: &mut OpState, #[buffer] into: &mut [u32]) -> u32 {
    let mut events = Vec::with_capacity(into.len() / 2);
    let space = rustix::buffer::spare_capacity(&mut events);
    // Interrupted or not, whatever is ready is still there for the next turn.
    let _ = epoll::wait(&state.borrow::<Poller>().epoll, space, Some(&Timespec::default()));
    for (pair, &epoll::Event { flags, data, .. }) in into.chunks_exact_mut(2).zip(&events) {
        let ready = |wanted| flags.intersects(wanted | EventFlags::HUP | EventFlags::ERR);
        pair[0] = data.u64() as u32;
        pair[1] = u32::from(ready(EventFlags::IN)) * READABLE + u32::from(ready(EventFlags::OUT)) * WRITABLE;
    }
    events.len() as u32
}

/// Blocks, for a synchronous call, until one of the pipes is ready or the time is up.
#[op2(fast)]
fn op_block_until_ready(state: &mut OpState, #[buffer] to_read: &[u32], #[buffer] to_write: &[u32], timeout_ms: f64) {
    let wanted = to_read.iter().map(|id| (id, PollFlags::IN)).chain(to_write.iter().map(|id| (id, PollFlags::OUT)));
    let watch = |(id, flags): (&u32, _)| Some(PollFd::from_borrowed_fd(descriptor(state, *id).ok()?, flags));
    let timeout = Duration::try_from_secs_f64(timeout_ms.max(0.0) / 1e3).ok().and_then(|wait| wait.try_into().ok());
    // The caller looks at everything again, whatever woke it.
    let _ = rustix::event::poll(&mut Vec::from_iter(wanted.filter_map(watch)), timeout.as_ref());
}

deno_core::extension!(poll, ops = [op_clock, op_watch, op_ready, op_block_until_ready]);
