//! What `run`, `exec`, `serve` and `mcp` share: a runtime, an executor, and the signals that end them.

use std::io;

use run_code_supervisor::{Flags, Launcher, Options, Runtime};
use tokio::signal::unix::{SignalKind, signal};

use crate::Fatal;

pub fn is_unsandboxed() -> bool {
    let value = std::env::var("PI_RUN_CODE_UNSANDBOXED").unwrap_or_default();
    ["1", "true", "yes"].iter().any(|yes| value.trim().eq_ignore_ascii_case(yes))
}

/// Adds `PI_RUN_CODE_UNSANDBOXED` to the flags, and warns if it is set.
pub fn with_environment(flags: Flags) -> Flags {
    let unsandboxed = is_unsandboxed();
    if unsandboxed {
        eprintln!(
            "pi-run-code: warning: PI_RUN_CODE_UNSANDBOXED is set. Snippets run on Node.js with no sandbox and all \
             your rights; profiles, deny rules and the CPU and memory limits do not apply."
        );
    }
    Flags { unsandboxed, ..flags }
}

pub fn start_runtime(flags: Flags, launcher: Launcher, spares: usize) -> Result<Runtime, Fatal> {
    Ok(Runtime::start(Options { launcher, flags: with_environment(flags), spares })?)
}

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
