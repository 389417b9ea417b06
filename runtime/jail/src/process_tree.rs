//! Finds and ends the processes that descend from this one.

use std::time::{Duration, Instant};

use run_code_protocol::process::Process;
use rustix::io::Errno;
use rustix::process::{Pid, getpid, kill_process};

use crate::process::wait_for;

const GRACE: Duration = Duration::from_millis(100);
/// How long a process has to clean up after `SIGTERM`.
const CLEANING_UP: Duration = Duration::from_millis(500);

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
