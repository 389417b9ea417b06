//! Has the kernel bound the memory of commands, where the user has been delegated a control group, as by systemd.
//!
//! The kernel also counts memory that no process has mapped, and acts between two of our looks.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use run_code_policy::{MB, RunId};
use rustix::process::Pid;

const PREFIX: &str = "pi-run-code-";
/// A program of the user's own has 100.
const CPU_WEIGHT: &str = "25";

/// The group above our own. A group that has processes, as ours has, cannot bound groups beneath it.
pub struct Delegation(PathBuf);

/// One run's group. Dropping it removes it, once its processes have ended.
pub struct ControlGroup(PathBuf);

/// What an init needs of its group, which lies outside its walls.
pub struct Membership {
    processes: File,
    events: File,
    members: HashSet<Pid>,
}

impl Delegation {
    pub fn find() -> Option<Self> {
        let listed = fs::read_to_string("/proc/self/cgroup").ok()?;
        let own = Path::new("/sys/fs/cgroup").join(listed.lines().find_map(|line| line.strip_prefix("0::/"))?);
        let (parent, user) = (own.parent()?, rustix::process::geteuid());
        // Root owns every group, and has been delegated none by that.
        let is_ours = !user.is_root() && parent.metadata().ok()?.uid() == user.as_raw();
        let controllers = is_ours.then(|| fs::read_to_string(parent.join("cgroup.subtree_control")).ok())??;
        // Commands must not get away from a bound that the user has put on our own group.
        let is_bounded = |file: &&str| fs::read_to_string(own.join(file)).is_ok_and(|bound| !bound.starts_with("max"));
        let is_usable = controllers.split_whitespace().any(|name| name == "memory")
            && !["memory.max", "memory.high", "cpu.max"].iter().any(is_bounded);
        is_usable.then(|| Self(parent.to_owned()))
    }

    /// Removes the groups of fork servers that were killed. The kernel refuses that for one with processes.
    pub fn sweep(&self) {
        for entry in fs::read_dir(&self.0).into_iter().flatten().flatten() {
            let name = entry.file_name();
            let server =
                name.to_str().and_then(|name| name.strip_prefix(PREFIX)?.split_once('-')).map(|(server, _)| server);
            if server.is_some_and(|server| !Path::new("/proc").join(server).exists()) {
                _ = fs::remove_dir(entry.path());
            }
        }
    }

    pub fn make(&self, id: RunId, limit_mb: u32) -> io::Result<(ControlGroup, Membership)> {
        let directory = self.0.join(format!("{PREFIX}{}-{id}", std::process::id()));
        fs::create_dir(&directory)?;
        let group = ControlGroup(directory);
        let set =
            |file: &str, value: &str| File::options().write(true).open(group.0.join(file))?.write_all(value.as_bytes());
        set("memory.max", &(u64::from(limit_mb) * MB as u64).to_string()).and(set("memory.oom.group", "1"))?;
        // A kernel may have no swap, and the CPU may not be delegated.
        _ = (set("memory.swap.max", "0"), set("cpu.weight", CPU_WEIGHT));
        let (processes, events) = (
            File::options().write(true).open(group.0.join("cgroup.procs"))?,
            File::open(group.0.join("memory.events"))?,
        );
        Ok((group, Membership { processes, events, members: HashSet::new() }))
    }
}

impl Drop for ControlGroup {
    fn drop(&mut self) {
        _ = fs::remove_dir(&self.0);
    }
}

impl Membership {
    pub fn descriptors(&self) -> [RawFd; 2] {
        [self.processes.as_raw_fd(), self.events.as_raw_fd()]
    }

    /// Moves in those that were not running at the last look. What they start later is born there.
    pub fn admit(&mut self, running: impl Iterator<Item = Pid>) {
        let running = HashSet::from_iter(running);
        // It may have ended.
        running.difference(&self.members).for_each(|pid| _ = (&self.processes).write(pid.to_string().as_bytes()));
        self.members = running;
    }

    pub fn has_killed(&self) -> bool {
        let mut text = [0; 512];
        let length = self.events.read_at(&mut text, 0).unwrap_or(0);
        // `oom_kill` would also count a process that was killed because the whole machine was short of memory.
        String::from_utf8_lossy(&text[..length])
            .lines()
            .any(|line| line.strip_prefix("oom ").is_some_and(|count| count != "0"))
    }
}
