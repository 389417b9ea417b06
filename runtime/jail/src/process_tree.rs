//! Finds and ends the processes that descend from this one.

use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::process::{Pid, getpid, kill_process};

use crate::process::wait_for;

const GRACE: Duration = Duration::from_millis(100);
/// How long a process has to clean up after `SIGTERM`.
const CLEANING_UP: Duration = Duration::from_millis(500);

#[derive(Clone, Copy)]
pub struct Process {
    pub pid: Pid,
    pub parent: i32,
    pub group: i32,
    threads: u32,
    /// Its own, and that of the children which it has reaped.
    pub cpu: Duration,
    pub resident_bytes: u64,
    /// Whether it is still a copy of its parent, and has started no program of its own.
    pub is_fork: bool,
    /// From before it closes its descriptors, so whoever saw its output end does not find it running.
    is_exiting: bool,
}

/// Asks libc, because before Linux 6.4 rustix would read `/proc/self/auxv`, which an init may not.
fn system_value(name: libc::c_int) -> u64 {
    // SAFETY: the call touches none of our memory.
    unsafe { libc::sysconf(name) }.unsigned_abs().max(1)
}

impl Process {
    pub fn read(pid: Pid) -> Option<Self> {
        let stat = std::fs::read(format!("/proc/{}/stat", pid.as_raw_pid())).ok()?;
        // The name before these fields may hold anything, parentheses too.
        let fields = str::from_utf8(stat.rsplit(|byte| *byte == b')').next()?).ok()?;
        let mut fields = fields.split_ascii_whitespace();
        let (parent, group) = (fields.nth(1)?.parse().ok()?, fields.next()?.parse().ok()?);
        let flags: u32 = fields.nth(3)?.parse().ok()?;
        let is_fork = flags & libc::PF_FORKNOEXEC.cast_unsigned() != 0;
        let ticks: u64 = fields.by_ref().skip(4).take(4).filter_map(|ticks| ticks.parse::<u64>().ok()).sum();
        let cpu = Duration::from_millis(ticks.saturating_mul(1000) / system_value(libc::_SC_CLK_TCK));
        let threads = fields.nth(2)?.parse().ok()?;
        let resident_bytes = fields.nth(3)?.parse::<u64>().ok()?.saturating_mul(system_value(libc::_SC_PAGESIZE));
        Some(Self {
            pid,
            parent,
            group,
            threads,
            cpu,
            resident_bytes,
            is_fork,
            is_exiting: flags & libc::PF_EXITING.cast_unsigned() != 0,
        })
    }
}

pub fn parent_of(id: i32) -> Option<i32> {
    Process::read(Pid::from_raw(id.max(0))?).map(|process| process.parent)
}

/// Says whether a process or a thread descends from this process.
pub fn is_descendant(id: i32) -> bool {
    /// A reused id could make a cycle.
    const MAX_DEPTH: usize = 4096;
    let read = |id: i32| Process::read(Pid::from_raw(id.max(0))?);
    std::iter::successors(read(id), |process| read(process.parent))
        .take(MAX_DEPTH)
        .any(|process| process.parent == getpid().as_raw_pid())
}

/// Counts the threads of all descendants but the `spared`.
pub fn count_threads(spared: &[Pid]) -> u32 {
    ProcessTable::read().descendants(getpid(), spared).iter().map(|process| process.threads).sum()
}

/// Kills every descendant but the `spared`, and leaves them to be reaped.
pub fn stop_descendants(spared: &[Pid]) {
    let kill =
        |process: &&Process| !process.is_exiting && kill_process(process.pid, rustix::process::Signal::KILL).is_ok();
    while ProcessTable::read().descendants(getpid(), spared).iter().filter(kill).count() > 0 {}
}

/// All processes, sorted by their parents.
pub struct ProcessTable(Vec<Process>);

impl ProcessTable {
    /// Empty if `/proc` is another namespace's, as when the host's is granted: its ids mean nothing here.
    pub fn read() -> Self {
        if !std::fs::read_link("/proc/self").is_ok_and(|own| own.as_os_str() == getpid().to_string().as_str()) {
            return Self(Vec::new());
        }
        let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        let pids = entries.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?));
        let mut processes = Vec::from_iter(pids.filter_map(Process::read));
        processes.sort_by_key(|process| process.parent);
        Self(processes)
    }

    /// Parents come before their children. The trees of the `spared` are left out.
    pub fn descendants(&self, root: Pid, spared: &[Pid]) -> Vec<Process> {
        let children = |parent: Pid| {
            let first = self.0.partition_point(|process| process.parent < parent.as_raw_pid());
            let of_parent = self.0[first..].iter().take_while(move |process| process.parent == parent.as_raw_pid());
            of_parent.filter(|process| !spared.contains(&process.pid)).copied()
        };
        let mut found: Vec<Process> = children(root).collect();
        let mut next = 0;
        // The table is not read in one instant, so a reused id could make a cycle.
        while next < found.len() && found.len() <= self.0.len() {
            found.extend(children(found[next].pid));
            next += 1;
        }
        found
    }
}

/// Waits for the descendants to end, and gives those that are still running after that long.
fn running_after(patience: Duration, spared: &[Pid]) -> Vec<Process> {
    let deadline = Instant::now() + patience;
    loop {
        let mut running = ProcessTable::read().descendants(getpid(), spared);
        running.retain(|process| !process.is_exiting);
        if running.is_empty() || Instant::now() >= deadline {
            return running;
        }
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// Ends and reaps every descendant but the `spared`, and counts those that were running. With `waits`, they first get a
/// moment to end by themselves, as git's maintenance does after a commit.
pub fn end_descendants(spared: &[Pid], waits: bool) -> usize {
    let running = running_after(if waits { GRACE } else { Duration::ZERO }, spared);
    if !running.is_empty() {
        // This lets traps run, and git remove its locks.
        running.iter().for_each(|process| _ = kill_process(process.pid, rustix::process::Signal::TERM));
        running_after(CLEANING_UP, spared);
    }
    kill_descendants(spared);
    running.len()
}

/// Kills and reaps every descendant but the `spared`. The caller is a subreaper, so whatever is forked meanwhile turns up
/// in the next round.
pub fn kill_descendants(spared: &[Pid]) {
    let mut spared = spared.to_vec();
    loop {
        let doomed = ProcessTable::read().descendants(getpid(), &spared);
        if getpid() == Pid::INIT {
            // In a namespace of our own this reaches all at once, even if /proc is denied.
            // SAFETY: `kill` touches no memory.
            unsafe { libc::kill(-1, libc::SIGKILL) };
        }
        if doomed.is_empty() {
            return;
        }
        for process in &doomed {
            // One that became another user's, through sudo, is out of reach; waiting would never end.
            if kill_process(process.pid, rustix::process::Signal::KILL) == Err(Errno::PERM) {
                spared.push(process.pid);
            }
        }
        for process in doomed.iter().filter(|process| !spared.contains(&process.pid)) {
            // Fails for one that its own parent reaped first.
            let _ = wait_for(process.pid);
        }
    }
}
