//! A jail's own users, mounts, processes, IPC and, when it is restricted, network.

use std::fs;
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;

use rustix::net::{AddressFamily, SocketType};
use rustix::process::{Gid, Uid, getegid, geteuid};

use super::{Step, mounts};
use crate::{process, process_limit};

/// Once the kernel has given a process id above this, it gives none below.
const RESERVED_IDS: u32 = 300;

#[derive(Clone, Copy)]
pub struct Namespaces {
    own_network: bool,
    /// As they are outside. Inside, they cannot be read until they are mapped.
    user: Uid,
    group: Gid,
}

impl Namespaces {
    pub fn new(own_network: bool) -> Self {
        Self { own_network, user: geteuid(), group: getegid() }
    }

    pub fn has_own_network(self) -> bool {
        self.own_network
    }

    pub fn clone_flags(self) -> i32 {
        let network = if self.own_network { libc::CLONE_NEWNET } else { 0 };
        libc::CLONE_NEWUSER | libc::CLONE_NEWNS | libc::CLONE_NEWPID | libc::CLONE_NEWIPC | network
    }

    /// To be called by the first process in them, while it has its capabilities.
    pub fn set_up(self) -> io::Result<()> {
        let (user, group) = (self.user.as_raw(), self.group.as_raw());
        fs::write("/proc/self/setgroups", "deny").step("fix the groups")?;
        fs::write("/proc/self/uid_map", format!("{user} {user} 1")).step("map the user")?;
        fs::write("/proc/self/gid_map", format!("{group} {group} 1")).step("map the group")?;
        if self.own_network {
            raise_loopback().step("bring up loopback")?;
        }
        limit_processes().step("limit the number of processes")?;
        // A kernel that is built without this setting starts at 2.
        let _ = scatter_process_ids();
        Ok(())
    }
}

/// Goes through the steps that Docker, AppArmor or a sysctl may refuse, in a child.
///
/// # Safety
///
/// The caller must have no other thread.
pub unsafe fn try_out() -> Result<(), String> {
    let namespaces = Namespaces::new(false);
    let attempt = || {
        let (mut failure, report) = io::pipe()?;
        let rehearse = |[report]: [_; 1]| match namespaces.set_up().and_then(|()| mounts::try_out()) {
            Ok(()) => fs::File::from(report).write_all(b"ok"),
            Err(error) => fs::File::from(report).write_all(error.to_string().as_bytes()),
        };
        // SAFETY: the caller vouches for the threads, and the child uses only its pipe.
        // It is reaped with the fork server's other children.
        unsafe { process::fork(c"prc-try-out", namespaces.clone_flags(), [report.into()], rehearse) }
            .step("create namespaces")?;
        let mut words = String::new();
        failure.read_to_string(&mut words)?;
        if words == "ok" { Ok(()) } else { Err(io::Error::other(words)) }
    };
    attempt().map_err(|error| error.to_string())
}

fn kernel_is_at_least(wanted: (u32, u32)) -> bool {
    let name = rustix::system::uname();
    let release = name.release().to_string_lossy();
    let mut numbers = release.split(|c: char| !c.is_ascii_digit()).map(|number| number.parse().unwrap_or(0));
    (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0)) >= wanted
}

/// Before Linux 6.14, `pid_max` was the whole machine's, and root must not write to it.
fn has_own_pid_max() -> bool {
    kernel_is_at_least((6, 14))
}

/// `RLIMIT_NPROC` counts within a user namespace from Linux 5.14, and never binds root.
fn has_own_process_count() -> bool {
    kernel_is_at_least((5, 14))
}

pub fn can_limit_processes() -> bool {
    has_own_pid_max() || (has_own_process_count() && !geteuid().is_root())
}

fn limit_processes() -> io::Result<()> {
    let limit = process_limit::limit();
    if has_own_process_count() {
        process_limit::lower_to(limit)?;
    }
    if has_own_pid_max() && geteuid().is_root() {
        fs::write("/proc/sys/kernel/pid_max", (RESERVED_IDS + limit).to_string())?;
    }
    Ok(())
}

/// Starts the jail's process ids at a place of its own. Programs name files in `/tmp` after their id, and runs share that.
fn scatter_process_ids() -> io::Result<()> {
    /// A prime, which spreads neighbouring ids of the host far apart.
    const STRIDE: u64 = 7919;
    let number = |text: &str| text.trim().parse::<u64>().map_err(io::Error::other);
    let on_host = number(&fs::read_link("/proc/self")?.to_string_lossy())?;
    let count = number(&fs::read_to_string("/proc/sys/kernel/pid_max")?)? - u64::from(RESERVED_IDS);
    fs::write("/proc/sys/kernel/ns_last_pid", (u64::from(RESERVED_IDS) + on_host * STRIDE % count).to_string())
}

fn raise_loopback() -> io::Result<()> {
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    // SAFETY: all zeroes is a valid `ifreq`, and the call only reads it.
    let status = unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&b"lo".map(|letter| letter as libc::c_char));
        request.ifr_ifru.ifru_flags = libc::IFF_UP as libc::c_short;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS, &request)
    };
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
