//! What the supervisor, the init and the worker each need from the kernel about a process.

use std::fs::File;
use std::io::{self, Read};
use std::time::Duration;

use rustix::process::{Pid, Resource, Rlimit};

/// One process, as `/proc/PID/stat` describes it.
#[derive(Clone, Copy)]
pub struct Process {
    pub pid: Pid,
    pub parent: i32,
    pub group: i32,
    pub threads: u32,
    pub own_cpu: Duration,
    /// Its own, and that of the children which it has reaped.
    pub cpu: Duration,
    pub resident_bytes: u64,
    /// Whether it is still a copy of its parent, and has started no program of its own.
    pub is_fork: bool,
    /// From before it closes its descriptors, so whoever saw its output end does not find it running.
    pub is_exiting: bool,
}

/// Asks libc, because before Linux 6.4 rustix would read `/proc/self/auxv`, which an init may not.
fn system_value(name: libc::c_int) -> u64 {
    // SAFETY: the call touches none of our memory.
    unsafe { libc::sysconf(name) }.unsigned_abs().max(1)
}

impl Process {
    pub fn read(pid: Pid) -> Option<Self> {
        // The kernel gives the whole line to one read, and the fields that we need come first.
        let mut stat = [0; 1024];
        let length = File::open(format!("/proc/{}/stat", pid.as_raw_pid())).ok()?.read(&mut stat).ok()?;
        // The name before these fields may hold anything, parentheses too.
        let fields = str::from_utf8(stat[..length].rsplit(|byte| *byte == b')').next()?).ok()?;
        let fields = Vec::from_iter(fields.split_ascii_whitespace());
        // The numbers are those of proc_pid_stat(5), where the name is the second.
        let field = |number: usize| fields.get(number - 3)?.parse::<i64>().ok();
        let time = |ticks: i64| Duration::from_millis(ticks.unsigned_abs() * 1000 / system_value(libc::_SC_CLK_TCK));
        let (flags, own_cpu) = (field(9)?, time(field(14)? + field(15)?));
        Some(Self {
            pid,
            parent: field(4)?.try_into().ok()?,
            group: field(5)?.try_into().ok()?,
            threads: field(20)?.try_into().ok()?,
            own_cpu,
            cpu: own_cpu + time(field(16)? + field(17)?),
            resident_bytes: field(24)?.unsigned_abs().saturating_mul(system_value(libc::_SC_PAGESIZE)),
            is_fork: flags & i64::from(libc::PF_FORKNOEXEC) != 0,
            is_exiting: flags & i64::from(libc::PF_EXITING) != 0,
        })
    }
}

/// Lets this process open as many descriptors as it may ask for. The usual soft limit is 1,024.
pub fn raise_descriptor_limit() -> io::Result<()> {
    let maximum = rustix::process::getrlimit(Resource::Nofile).maximum;
    Ok(rustix::process::setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?)
}
