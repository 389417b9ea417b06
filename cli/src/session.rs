//! What `run` and `serve` share: an executor, and the signals that end them.

use std::io;

use tokio::signal::unix::{SignalKind, signal};

use crate::Fatal;

pub fn block_on<T>(work: impl Future<Output = Result<T, Fatal>>) -> Result<T, Fatal> {
    let executor = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let done = executor.block_on(work);
    // A name lookup may still be blocking one of its threads.
    executor.shutdown_background();
    done
}

/// Completes at Ctrl-C, SIGTERM or SIGHUP, with the status that a shell would give.
pub fn interruption() -> io::Result<impl Future<Output = u8>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => 130,
            _ = terminate.recv() => 143,
            _ = hangup.recv() => 129,
        }
    })
}
