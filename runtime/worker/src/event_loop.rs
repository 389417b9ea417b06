//! Drives the shims' event loop (`shims/runtime/loop.ts`) beside deno_core's, which serves
//! deno_web's few asynchronous ops and V8's own tasks.

use std::future::poll_fn;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use deno_core::{JsRuntime, PollEventLoopOptions, v8};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use crate::link::Link;
use crate::memory;
use crate::ops::poll::Poller;
use crate::shims::Shims;

pub struct EventLoop {
    poller: AsyncFd<OwnedFd>,
}

impl EventLoop {
    pub fn new(runtime: &JsRuntime, link: Arc<Link>) -> io::Result<Self> {
        let poller = Poller::new()?;
        // SAFETY: the descriptor is owned, and is never replaced or closed while it is registered.
        let registered = unsafe { AsyncFd::register_with_interest(poller.descriptor()?, Interest::READABLE) }?;
        let state = runtime.op_state();
        state.borrow_mut().put(poller);
        state.borrow_mut().put(link);
        Ok(Self { poller: registered })
    }

    /// The shims end the process when the run is over, so this returns only a fault of ours.
    pub async fn run(&self, runtime: &mut JsRuntime, shims: &Shims) -> io::Error {
        poll_fn(|context| match self.turn(context, runtime, shims) {
            Ok(()) => Poll::Pending,
            Err(error) => Poll::Ready(error),
        })
        .await
    }

    fn turn(&self, context: &mut Context<'_>, runtime: &mut JsRuntime, shims: &Shims) -> io::Result<()> {
        // Cleared before the shims look, so that whatever becomes ready after that wakes us.
        while let Poll::Ready(ready) = self.poller.poll_read_ready(context) {
            ready?.clear_ready();
        }
        {
            deno_core::scope!(scope, runtime);
            shims.turn.call(scope, &[])?;
        }
        // A large string is made without a collection, so nothing else may have looked.
        memory::check(runtime.v8_isolate());
        let deno_is_idle = match runtime.poll_event_loop(context, PollEventLoopOptions::default()) {
            Poll::Ready(Err(error)) => return Err(io::Error::other(error.to_string())),
            polled => polled.is_ready(),
        };
        let state = runtime.op_state();
        deno_core::scope!(scope, runtime);
        let deno_is_idle = v8::Boolean::new(scope, deno_is_idle).into();
        let wait_ms = shims.time_to_wait.call(scope, &[deno_is_idle])?.number_value(scope).unwrap_or(0.0);
        match Duration::try_from_secs_f64(wait_ms / 1000.0) {
            Ok(Duration::ZERO) => context.waker().wake_by_ref(),
            wait => state.borrow().borrow::<Poller>().wake_after(wait.ok())?,
        }
        Ok(())
    }
}
