//! Keeps what runs leave in our state directory within bounds, over all projects.
//!
//! A sweep is a process of its own, so no call waits for it and a short-lived command can still start one.

mod projects;
mod sweep;

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant, SystemTime};

use run_code_protocol::SWEEP_ARGUMENT;

pub use self::projects::Area;
pub use self::sweep::{Sizes, StateDirectory};
use crate::{Host, lock};

const SWEPT_EVERY: Duration = Duration::from_secs(3600);
/// Its time is when the last sweep began, and its lock is held by the one in progress.
const SWEPT: &str = "swept";
/// In a project's directory. Its time is when the last run began, and each run in progress has a shared lock on it.
const USED: &str = "used";

/// No sweep takes away the project's temp files or caches while this is held.
pub struct InUse {
    _lock: Option<File>,
}

fn open_marker(path: &Path) -> std::io::Result<File> {
    File::options().write(true).create(true).truncate(false).open(path)
}

/// A time in the future counts as long ago, so that a clock which was wrong cannot put off every sweep.
fn age(time: SystemTime) -> Duration {
    time.elapsed().unwrap_or_else(|ahead| if ahead.duration() > SWEPT_EVERY { Duration::MAX } else { Duration::ZERO })
}

fn is_due(marker: &File) -> bool {
    marker.metadata().and_then(|found| found.modified()).is_ok_and(|time| age(time) > SWEPT_EVERY)
}

impl Host {
    /// Marks the project as in use, and starts a sweep if one is due. A run does this before it checks the config,
    /// which then shows whether a sweep has come first.
    pub fn use_state(&self) -> InUse {
        let marker = open_marker(&self.project.own_state().join(USED));
        let held =
            marker.and_then(|marker| marker.lock_shared().and(marker.set_modified(SystemTime::now())).map(|()| marker));
        let mut next_look = lock(&self.next_look_at_state);
        if *next_look <= Instant::now() {
            *next_look = Instant::now() + SWEPT_EVERY / 6;
            if open_marker(&self.project.state_dir().join(SWEPT)).is_ok_and(|marker| is_due(&marker)) {
                self.sweep_state();
            }
        }
        InUse { _lock: held.ok() }
    }

    /// Starts a sweep. Unless one is due, that sees only to the saved output.
    pub fn sweep_state(&self) {
        let Some(binary) = self.binary() else { return };
        let mut command = Command::new(binary);
        command.arg(SWEEP_ARGUMENT).arg(self.project.state_dir()).current_dir("/").process_group(0);
        command.env_clear().envs(std::env::var_os("LD_LIBRARY_PATH").map(|path| ("LD_LIBRARY_PATH", path)));
        match command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn() {
            Ok(mut child) => _ = std::thread::Builder::new().spawn(move || child.wait()),
            Err(error) => tracing::warn!(%error, "the state directory could not be swept"),
        }
    }
}
