//! Holds Node.js to the memory and CPU limits that the user has set.

use std::time::Duration;

use run_code_policy::{ChosenLimits, MB};
use run_code_protocol::process::Process;
use run_code_protocol::worker::{EXIT_OUT_OF_CPU, EXIT_OUT_OF_MEMORY};
use rustix::process::Pid;

use crate::fatal;

const INTERVAL: Duration = Duration::from_millis(10);
/// Room for garbage and the young generation, as the isolate has.
const RESIDENT_SLACK_BYTES: u64 = 128 * MB as u64;

/// Watches a Node.js that has begun its snippet.
pub struct Watch {
    limits: ChosenLimits,
    pid: i32,
    /// CPU milliseconds and resident bytes, when the snippet began.
    idle: (u64, u64),
}

fn measure(pid: i32) -> Option<(u64, u64)> {
    let process = Process::read(Pid::from_raw(pid)?)?;
    Some((process.own_cpu.as_millis() as u64, process.resident_bytes))
}

impl Watch {
    pub fn start(limits: ChosenLimits, pid: i32) -> Option<Self> {
        (limits != ChosenLimits::default()).then(|| Self { limits, pid, idle: measure(pid).unwrap_or_default() })
    }

    /// Ends the run if Node.js is past a limit. Otherwise it gives the time until the next look.
    pub fn enforce(&self) -> Duration {
        // Once it has ended there is nothing to measure.
        let (cpu_ms, resident) = measure(self.pid).unwrap_or_default();
        let most_resident = |limit| self.idle.1 + 2 * u64::from(limit) * MB as u64 + RESIDENT_SLACK_BYTES;
        if self.limits.memory_mb.is_some_and(|limit| resident > most_resident(limit)) {
            fatal::exit(EXIT_OUT_OF_MEMORY);
        }
        if self.limits.cpu_ms.is_some_and(|limit| cpu_ms.saturating_sub(self.idle.0) > limit) {
            fatal::exit(EXIT_OUT_OF_CPU);
        }
        INTERVAL
    }
}
