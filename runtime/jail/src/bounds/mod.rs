//! Holds a run to its bounds from inside the jail, which goes on while the supervisor is suspended.

mod control_group;
mod disk;
mod memory;

use std::collections::HashSet;
use std::time::{Duration, Instant};

use run_code_policy::{MB, Policy};
use run_code_protocol::init::{Backstop, Overrun};
use run_code_protocol::process::Process;
use run_code_protocol::worker::Meter;
use rustix::process::{Pid, getpid};

pub use self::control_group::{ControlGroup, Delegation, Membership};
use self::disk::Disks;
use crate::process_tree::ProcessTable;

const INTERVAL: Duration = Duration::from_millis(20);
/// A run that uses no CPU is looked at this often, so that an idle job costs next to nothing.
const IDLE_INTERVAL: Duration = Duration::from_millis(200);
/// A look is followed by a pause of this many times its length, which matters with thousands of processes.
const PAUSE_FACTOR: u32 = 10;
/// A supervisor that is awake stops the run first, and can say more about it.
const SLACK: Duration = Duration::from_secs(1);
/// Entering a control group waits for the kernel for milliseconds, which a short command is spared.
const ENTERS_GROUP_AFTER: Duration = Duration::from_millis(100);

pub struct Bounds<'b> {
    policy: &'b Policy,
    group: Option<Membership>,
    /// Set once the run is under way. A spare is not watched.
    watch: Option<Watch>,
    deadline: Option<Instant>,
    worker_limit: Option<Meter>,
    /// The command that had the most memory at the last look.
    largest: Option<Pid>,
    pub peak_bytes: u64,
}

struct Watch {
    began: Instant,
    next: Instant,
    disks: Disks,
    cpu: Duration,
}

impl<'b> Bounds<'b> {
    pub fn new(policy: &'b Policy, group: Option<Membership>) -> Self {
        Self { policy, group, watch: None, deadline: None, worker_limit: None, largest: None, peak_bytes: 0 }
    }

    pub fn begin(&mut self) {
        let (now, policy) = (Instant::now(), self.policy);
        let watch = self.watch.get_or_insert_with(|| Watch {
            began: now,
            next: now + INTERVAL,
            disks: Disks::of(policy),
            cpu: Duration::ZERO,
        });
        watch.next = watch.next.min(now + INTERVAL);
    }

    pub fn set(&mut self, Backstop { time_left, worker }: Backstop) {
        self.begin();
        self.deadline = time_left.and_then(|left| Instant::now().checked_add(left.saturating_add(SLACK)));
        self.worker_limit = worker;
    }

    pub fn end(&mut self) {
        self.watch = None;
    }

    pub fn until_next_look(&self) -> Option<Duration> {
        self.watch.as_ref().map(|watch| watch.next.saturating_duration_since(Instant::now()))
    }

    /// Says whether the kernel has killed the commands. `ended` is one that has just been reaped.
    pub fn killed_by_kernel(&self, ended: Option<Pid>) -> Option<Overrun> {
        let has_killed = self.watch.is_some() && self.group.as_ref().is_some_and(Membership::has_killed);
        has_killed.then(|| Overrun::CommandMemory { pid: self.largest.or(ended).map(Pid::as_raw_pid) })
    }

    /// Looks at the run if that is due, and gives the bound that it has passed.
    pub fn look(&mut self, worker: Option<Pid>, commands: &HashSet<Pid>, has_had_commands: bool) -> Option<Overrun> {
        let now = Instant::now();
        self.watch.as_ref().filter(|watch| watch.next <= now)?;
        let processes = match has_had_commands {
            true => ProcessTable::read().descendants(getpid(), worker.as_slice()),
            false => Vec::new(),
        };
        let worker = worker.and_then(Process::read);
        let overrun = self.of_commands(&processes, commands).or_else(|| self.of_worker(worker.as_ref()?));
        let (watch, is_running) = (self.watch.as_mut()?, worker.is_some() || !commands.is_empty());
        let is_late = is_running && self.deadline.is_some_and(|deadline| deadline <= now);
        let overrun = overrun.or_else(|| watch.disks.overrun()).or(is_late.then_some(Overrun::Time));
        if let Some(group) = self.group.as_mut().filter(|_| watch.began.elapsed() > ENTERS_GROUP_AFTER) {
            group.admit(processes.iter().map(|process| process.pid));
        }
        let cpu = processes.iter().chain(&worker).map(|process| process.cpu).sum();
        let interval = if std::mem::replace(&mut watch.cpu, cpu) == cpu && watch.began.elapsed() > SLACK {
            IDLE_INTERVAL
        } else {
            INTERVAL
        };
        watch.next = Instant::now() + interval.max(now.elapsed() * PAUSE_FACTOR).min(SLACK);
        overrun
    }

    fn of_commands(&mut self, processes: &[Process], commands: &HashSet<Pid>) -> Option<Overrun> {
        if let Some(overrun) = self.killed_by_kernel(None) {
            return Some(overrun);
        }
        let limit = self.policy.command_memory_mb.map_or(u64::MAX, |limit| u64::from(limit) * MB as u64);
        let held = memory::measure(processes, commands, limit);
        (self.largest, self.peak_bytes) = (held.largest, self.peak_bytes.max(held.bytes));
        (held.bytes > limit).then(|| Overrun::CommandMemory { pid: held.largest.map(Pid::as_raw_pid) })
    }

    fn of_worker(&self, worker: &Process) -> Option<Overrun> {
        let limit = self.worker_limit?;
        if worker.cpu > limit.cpu.saturating_add(SLACK) {
            return Some(Overrun::WorkerCpu);
        }
        (worker.resident_bytes > limit.peak_resident_bytes).then_some(Overrun::WorkerMemory)
    }
}
