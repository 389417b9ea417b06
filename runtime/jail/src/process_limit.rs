//! Bounds the number of a run's processes where no namespace does.

use std::io;
use std::time::{Duration, Instant};

use run_code_policy::Policy;
use run_code_protocol::jail::process_limit;
use rustix::process::{Pid, Resource, Rlimit};

use crate::process_tree::{count_threads, stop_descendants};

pub const WATCH_INTERVAL: Duration = Duration::from_millis(20);

pub fn limit() -> u32 {
    process_limit(rustix::thread::sched_getaffinity(None).map_or(1, |cores| cores.count()))
}

/// Counts the threads of the whole machine, with those of other users and containers.
fn on_machine() -> u32 {
    rustix::system::sysinfo().procs.into()
}

/// Lowers the user's bound on processes, for this process and all that it starts.
pub fn lower_to(limit: u32) -> io::Result<()> {
    let lowered = rustix::process::getrlimit(Resource::Nproc).maximum.map_or(limit.into(), |now| now.min(limit.into()));
    Ok(rustix::process::setrlimit(Resource::Nproc, Rlimit { current: Some(lowered), maximum: Some(lowered) })?)
}

/// Bounds the processes that a jail without namespaces can start from now on. The kernel then counts all of the user's, of
/// which a container shows us only some.
pub fn bound_from_now(policy: &Policy) -> io::Result<()> {
    if policy.needs_jail() && !policy.namespaces { lower_to(on_machine() + limit()) } else { Ok(()) }
}

/// Counts root's processes, which the kernel does not bound.
pub struct Watch {
    /// How many of the machine's threads were not the run's, at the least.
    others: u32,
    looked: Instant,
}

impl Watch {
    pub fn new() -> Self {
        Self { others: on_machine(), looked: Instant::now() }
    }

    /// Kills all commands if they have passed the limit, and says whether it did.
    pub fn enforce(&mut self, spared: &[Pid]) -> bool {
        let now = on_machine();
        self.others = self.others.min(now);
        // Counting our own reads all of `/proc`, so it waits until there is cause.
        if now - self.others < limit() / 2 || self.looked.elapsed() < WATCH_INTERVAL {
            return false;
        }
        let own = count_threads(spared);
        (self.others, self.looked) = (now.saturating_sub(own), Instant::now());
        (own > limit()).then(|| stop_descendants(spared)).is_some()
    }
}
