//! What `run` and `serve` share: a runtime made from the flags, and the signals that end it.

use std::io;
use std::path::{Path, PathBuf};

use run_code_supervisor::{Launcher, Limits, Options, Policy, Runtime};
use tokio::signal::unix::{SignalKind, signal};

use crate::Fatal;
use crate::arguments::Settings;

pub struct Session {
    pub runtime: Runtime,
    pub cwd: PathBuf,
}

fn directory(flag: &str, path: &Path) -> Result<PathBuf, Fatal> {
    path.join(".")
        .canonicalize()
        .map_err(|error| Fatal::Usage(format!("{flag} {}: {error}; give an existing directory", path.display())))
}

impl Session {
    pub fn start(settings: Settings, launcher: Launcher, spares: usize) -> Result<Self, Fatal> {
        let cwd = directory("--cwd", settings.cwd.as_deref().unwrap_or(Path::new(".")))?;
        settings.project.map(|project| directory("--project", &project)).transpose()?;
        let limits = Limits {
            memory_mb: settings.memory_mb.unwrap_or(Limits::DEFAULT.memory_mb),
            cpu_ms: settings.cpu_ms.unwrap_or(Limits::DEFAULT.cpu_ms),
            timeout_ms: settings.timeout_ms.unwrap_or(Limits::DEFAULT.timeout_ms),
        };
        let home = std::env::home_dir().unwrap_or_else(std::env::temp_dir);
        let saved_output = home.join(".local/state/pi-run-code/output");
        let options = Options { launcher, policy: Policy::unconfined(), limits, spares, saved_output };
        Ok(Self { runtime: Runtime::start(options)?, cwd })
    }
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
