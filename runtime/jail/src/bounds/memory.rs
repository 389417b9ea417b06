//! Adds up the memory of a run's commands. Mapped files do not count, since the kernel can drop them.

use std::collections::{HashMap, HashSet};

use run_code_protocol::process::Process;
use rustix::process::Pid;

pub struct Held {
    pub bytes: u64,
    /// The command that holds the most, with all that it has started.
    pub largest: Option<Pid>,
}

/// Adds up these lines of one of a process's files, if it has the first.
fn kilobytes(pid: Pid, file: &str, names: [&str; 3]) -> Option<u64> {
    let text = std::fs::read(format!("/proc/{}/{file}", pid.as_raw_pid())).ok()?;
    let text = String::from_utf8_lossy(&text);
    let value = |name: &str| {
        text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse::<u64>().ok())
    };
    Some(value(names[0])? + names[1..].iter().filter_map(|name| value(name)).sum::<u64>())
}

/// Counts a page once for each process that has it.
fn roughly(pid: Pid) -> u64 {
    kilobytes(pid, "status", ["RssAnon:", "RssShmem:", "VmSwap:"]).unwrap_or(0) << 10
}

/// Shares each page out among the processes that have it, for which the kernel has to walk them all.
fn exactly(pid: Pid) -> u64 {
    kilobytes(pid, "smaps_rollup", ["Pss_Anon:", "Pss_Shmem:", "SwapPss:"])
        .map_or_else(|| roughly(pid), |exact| exact << 10)
}

/// Says whether a process has its parent's very memory, as between `vfork` and `exec`.
fn borrows_memory(process: &Process) -> bool {
    const KCMP_VM: i32 = 1;
    // SAFETY: with this kind, the call touches no memory.
    let compare = || unsafe { libc::syscall(libc::SYS_kcmp, process.pid.as_raw_pid(), process.parent, KCMP_VM, 0, 0) };
    // A container may refuse the call. Such a process then shows by having had no time to do anything.
    process.is_fork && matches!((compare(), process.cpu.is_zero()), (0, _) | (-1, true))
}

/// Parents must come before their children. The sum is exact only where it would otherwise pass `limit`.
pub fn measure(processes: &[Process], commands: &HashSet<Pid>, limit: u64) -> Held {
    let own = |process: &Process, size: fn(Pid) -> u64| if borrows_memory(process) { 0 } else { size(process.pid) };
    let sizes = |size| Vec::from_iter(processes.iter().map(|process| own(process, size)));
    let mut all = sizes(roughly);
    if all.iter().sum::<u64>() > limit {
        all = sizes(exactly);
    }
    let (mut owners, mut totals) = (HashMap::new(), HashMap::<Pid, u64>::new());
    for (process, size) in processes.iter().zip(&all) {
        // An orphan is still in the group that its command began.
        let by_group = Pid::from_raw(process.group.max(0)).filter(|group| commands.contains(group));
        let owner = owners.get(&process.parent).copied().or(by_group).unwrap_or(process.pid);
        owners.insert(process.pid.as_raw_pid(), owner);
        *totals.entry(owner).or_default() += size;
    }
    Held {
        bytes: all.iter().sum(),
        largest: totals.into_iter().max_by_key(|(_, total)| *total).map(|(owner, _)| owner),
    }
}
