//! Holds Node.js to the memory and CPU limits that the user has set.

use std::time::Duration;

use run_code_policy::{ChosenLimits, MB};
use run_code_protocol::worker::{EXIT_OUT_OF_CPU, EXIT_OUT_OF_MEMORY};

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
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    // The fields are numbered from the process id, and the name before these is the second.
    let field = |number: usize| stat.rsplit_once(") ")?.1.split(' ').nth(number - 3)?.parse::<u64>().ok();
    let cpu_ms = (field(14)? + field(15)?) * 1000 / rustix::param::clock_ticks_per_second();
    Some((cpu_ms, field(24)? * rustix::param::page_size() as u64))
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
