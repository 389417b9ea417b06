//! The seccomp filter that sends to the broker every call that can change a file, and those that another wall is missing for.

use std::io;
use std::os::fd::{FromRawFd, OwnedFd};

use libc::*;
use run_code_policy::{Policy, READ_ONLY_OPEN};
use run_code_protocol::sockets::{Internet, SocketWalls};

/// These have the same numbers on every architecture, and libc does not name them for all.
pub const FCHMODAT2: c_long = 452;
/// `setxattrat`, `removexattrat` and `file_setattr`. Programs fall back on the older calls, which the broker makes.
const UNSUPPORTED: [c_long; 3] = [463, 466, 469];
/// The last call of Linux 7.0, up to which the lists here were checked. A newer one could change a file unseen.
const NEWEST_CALL: u32 = 471;

const WRITING: c_int = O_WRONLY | O_RDWR | O_CREAT | O_TRUNC;

#[rustfmt::skip]
const CHANGING: &[c_long] = &[
    SYS_mkdirat, SYS_mknodat, SYS_symlinkat, SYS_linkat, SYS_unlinkat, SYS_renameat, SYS_renameat2, SYS_bind,
    SYS_truncate, SYS_ftruncate, SYS_fchmod, SYS_fchmodat, FCHMODAT2, SYS_fchown, SYS_fchownat, SYS_utimensat,
    SYS_setxattr, SYS_lsetxattr, SYS_fsetxattr, SYS_removexattr, SYS_lremovexattr, SYS_fremovexattr,
];

/// Older forms of the same.
#[cfg(target_arch = "x86_64")]
#[rustfmt::skip]
const OLDER_FORMS: &[c_long] = &[
    SYS_creat, SYS_mkdir, SYS_mknod, SYS_symlink, SYS_link, SYS_unlink, SYS_rmdir, SYS_rename, SYS_chmod, SYS_chown,
    SYS_lchown, SYS_utime, SYS_utimes, SYS_futimesat,
];
#[cfg(not(target_arch = "x86_64"))]
const OLDER_FORMS: &[c_long] = &[];

/// These look at a path. `execveat` is left out, since the init starts commands with it while the broker cannot answer.
#[rustfmt::skip]
const LOOKING: &[c_long] = &[
    SYS_chdir, SYS_execve, SYS_getcwd, SYS_statfs, SYS_inotify_add_watch, SYS_getxattr, SYS_lgetxattr, SYS_listxattr,
    SYS_llistxattr,
    #[cfg(target_arch = "x86_64")] SYS_stat,
    #[cfg(target_arch = "x86_64")] SYS_lstat,
    #[cfg(target_arch = "x86_64")] SYS_access,
    #[cfg(target_arch = "x86_64")] SYS_readlink,
];
/// These do so from a directory. One that is open has been redirected already.
const LOOKING_AT: [c_long; 5] = [SYS_newfstatat, SYS_statx, SYS_faccessat, SYS_faccessat2, SYS_readlinkat];

/// These act on the process or thread that their first argument names.
#[rustfmt::skip]
pub const ON_ONE_PROCESS: [c_long; 9] = [
    SYS_tkill, SYS_tgkill, SYS_rt_sigqueueinfo, SYS_rt_tgsigqueueinfo, SYS_prlimit64, SYS_sched_setaffinity,
    SYS_sched_setattr, SYS_sched_setparam, SYS_sched_setscheduler,
];
/// `F_SETOWN_EX`, `FIOSETOWN` and `SIOCSPGRP`.
const SET_OWNER_EXTENDED: u32 = 15;
const OWNER_IOCTLS: [u32; 2] = [0x8901, 0x8902];

/// Requests that change a file through a descriptor that can only read, which Landlock does not judge.
const CHANGING_IOCTLS: [u32; 12] = [
    // `chattr`: flags, generation and project.
    0x4008_6602,
    0x4008_7602,
    0x4008_6604,
    0x401c_5820,
    // Verity, and encryption.
    0x4080_6685,
    0x800c_6613,
    // Making and removing a btrfs subvolume or snapshot, in both versions.
    0x5000_9401,
    0x5000_940e,
    0x5000_940f,
    0x5000_9417,
    0x5000_9418,
    0x5000_943f,
];

const fn load(offset: u32) -> sock_filter {
    sock_filter { code: (BPF_LD | BPF_W | BPF_ABS) as u16, jt: 0, jf: 0, k: offset }
}

/// Loads the low half of an argument.
const fn argument(index: u32) -> sock_filter {
    load(16 + 8 * index)
}

const fn give(action: u32) -> sock_filter {
    sock_filter { code: (BPF_RET | BPF_K) as u16, jt: 0, jf: 0, k: action }
}

const fn fail(errno: c_int) -> sock_filter {
    give(SECCOMP_RET_ERRNO | errno as u32)
}

const TRAP: sock_filter = give(SECCOMP_RET_USER_NOTIF);
const ALLOW: sock_filter = give(SECCOMP_RET_ALLOW);

/// Runs `then`, which must end in a verdict, if the loaded word passes the test.
fn when(test: u32, k: u32, then: &[sock_filter]) -> Vec<sock_filter> {
    [&[sock_filter { code: (BPF_JMP | test | BPF_K) as u16, jt: 0, jf: then.len() as u8, k }], then].concat()
}

/// Gives `verdict` for a call if one of its arguments passes a test, and `otherwise` if not.
fn by_argument(
    call: c_long,
    index: u32,
    tests: &[(u32, u32)],
    verdict: sock_filter,
    otherwise: sock_filter,
) -> Vec<sock_filter> {
    let tests = tests.iter().flat_map(|&(test, k)| when(test, k, &[verdict]));
    when(BPF_JEQ, call as u32, &Vec::from_iter([argument(index)].into_iter().chain(tests).chain([otherwise])))
}

/// What goes to the broker.
#[derive(Clone, Copy)]
pub struct Traps {
    changes: bool,
    reads: Reads,
    /// Whether the calls come that namespaces would have seen to: those that look at a path, or act on a process.
    has_no_namespaces: bool,
    redirects_temp: bool,
    sockets: SocketWalls,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Reads {
    None,
    /// Not those of a file in an open directory, by which programs walk a tree.
    ByPath,
    All,
}

impl Traps {
    pub fn new(policy: &Policy, sockets: SocketWalls) -> Self {
        let reads = match policy.namespaces {
            true if policy.traps_reads() => Reads::All,
            true => Reads::None,
            false if policy.guards_reads() => Reads::All,
            false => Reads::ByPath,
        };
        Self {
            changes: policy.brokered,
            reads,
            has_no_namespaces: !policy.namespaces,
            redirects_temp: policy.redirects_temp(),
            sockets,
        }
    }
}

fn trap_all(calls: impl IntoIterator<Item = c_long>) -> Vec<sock_filter> {
    calls.into_iter().flat_map(|call| when(BPF_JEQ, call as u32, &[TRAP])).collect()
}

fn for_changes(reads: Reads) -> Vec<sock_filter> {
    let (mut program, read) = (Vec::new(), if reads == Reads::None { ALLOW } else { TRAP });
    let of_openat = match reads {
        Reads::ByPath => {
            let by_path = [&[argument(0)][..], &when(BPF_JEQ, AT_FDCWD as u32, &[TRAP]), &[ALLOW]].concat();
            [&[argument(2)][..], &when(BPF_JSET, (WRITING | O_DIRECTORY) as u32, &[TRAP]), &by_path].concat()
        }
        _ => [&[argument(2)][..], &when(BPF_JSET, WRITING as u32, &[TRAP]), &[read]].concat(),
    };
    program.extend(when(BPF_JEQ, SYS_openat as u32, &of_openat));
    #[cfg(target_arch = "x86_64")]
    program.extend(by_argument(SYS_open, 1, &[(BPF_JSET, WRITING as u32)], TRAP, read));
    program.extend(by_argument(SYS_openat2, 4, &[(BPF_JEQ, READ_ONLY_OPEN)], ALLOW, TRAP));
    program.extend(CHANGING_IOCTLS.iter().flat_map(|&request| refuse_request(SYS_ioctl, request, EOPNOTSUPP)));
    // A child that the init has failed to start exits with another status, while the init holds a lock of the broker's.
    program.extend(by_argument(SYS_exit_group, 0, &[(BPF_JEQ, 0)], TRAP, ALLOW));
    program.extend(trap_all(CHANGING.iter().chain(OLDER_FORMS).copied()));
    program.extend(UNSUPPORTED.iter().flat_map(|&call| when(BPF_JEQ, call as u32, &[fail(ENOSYS)])));
    program
}

/// Refuses a call by its second argument, and goes on to the next test otherwise.
fn refuse_request(call: c_long, request: u32, errno: c_int) -> Vec<sock_filter> {
    when(BPF_JEQ, call as u32, &[&[argument(1)][..], &when(BPF_JEQ, request, &[fail(errno)]), &[load(0)]].concat())
}

fn for_processes() -> Vec<sock_filter> {
    // These name their target in memory or by a descriptor, either of which could change after we have looked.
    let mut program = when(BPF_JEQ, SYS_pidfd_send_signal as u32, &[fail(ENOSYS)]);
    program.extend(refuse_request(SYS_fcntl, SET_OWNER_EXTENDED, EPERM));
    program.extend(OWNER_IOCTLS.iter().flat_map(|&request| refuse_request(SYS_ioctl, request, EPERM)));
    program.extend(by_argument(SYS_fcntl, 1, &[(BPF_JEQ, F_SETOWN as u32)], TRAP, ALLOW));
    program.extend(ON_ONE_PROCESS.iter().flat_map(|&call| by_argument(call, 0, &[(BPF_JEQ, 0)], ALLOW, TRAP)));
    [program, trap_all([SYS_kill, SYS_setpriority, SYS_ioprio_set])].concat()
}

fn program(Traps { changes, reads, has_no_namespaces, redirects_temp, sockets }: Traps) -> Vec<sock_filter> {
    let mut program = vec![load(0)];
    if changes {
        program.extend(for_changes(reads));
    }
    if has_no_namespaces {
        program.extend(for_processes());
    }
    if redirects_temp {
        program.extend(
            LOOKING_AT.iter().flat_map(|&call| by_argument(call, 0, &[(BPF_JEQ, AT_FDCWD as u32)], TRAP, ALLOW)),
        );
        program.extend(trap_all(LOOKING.iter().copied()));
    }
    // The broker cannot read the paths of a process that has made itself undumpable, so that only seems to work.
    let stays_dumpable = [&[argument(1)][..], &when(BPF_JEQ, 0, &[fail(0)]), &[ALLOW]].concat();
    let prctl = [&[argument(0)][..], &when(BPF_JEQ, PR_SET_DUMPABLE as u32, &stays_dumpable), &[ALLOW]].concat();
    program.extend(when(BPF_JEQ, SYS_prctl as u32, &prctl));
    program.extend(trap_all([SYS_bind, SYS_connect].into_iter().filter(|_| sockets.needs_broker())));
    match sockets.internet {
        Internet::Judged => program.extend(by_argument(SYS_sendto, 5, &[(BPF_JEQ, 0)], ALLOW, TRAP)),
        Internet::Restricted => program.extend(trap_all([SYS_listen])),
        Internet::Unwatched | Internet::Refused => {}
    }
    program.extend(when(BPF_JGT, NEWEST_CALL, &[fail(ENOSYS)]));
    program.push(ALLOW);
    program
}

fn apply(program: &[sock_filter], flags: c_ulong) -> io::Result<c_int> {
    let program = sock_fprog { len: program.len() as u16, filter: program.as_ptr().cast_mut() };
    // SAFETY: the kernel only reads the program, which outlives the call.
    match unsafe { syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program) } {
        -1 => Err(io::Error::last_os_error()),
        result => Ok(result as c_int),
    }
}

fn listen(program: &[sock_filter]) -> io::Result<OwnedFd> {
    // Without the killable wait, a signal would restart a call that the broker has made already.
    let listener = apply(program, SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)?;
    // SAFETY: with that flag the result is a new descriptor, which nobody else owns.
    Ok(unsafe { OwnedFd::from_raw_fd(listener) })
}

/// Filters this thread, and gives the listener.
pub fn install(traps: Traps) -> io::Result<OwnedFd> {
    listen(&program(traps))
}

/// Takes the worker's way round the broker from this thread. That is needed where Landlock would let a read truncate.
pub fn refuse_marked_opens() -> io::Result<()> {
    let marked = by_argument(SYS_openat2, 4, &[(BPF_JEQ, READ_ONLY_OPEN)], fail(ENOSYS), ALLOW);
    apply(&[&[load(0)], &marked[..], &[ALLOW]].concat(), 0).map(drop)
}

/// Finds out whether a broker can work here, on a thread that ends with its filter.
pub fn try_out() -> Result<(), String> {
    let scope = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    if matches!(scope.trim(), "2" | "3") {
        return Err("kernel.yama.ptrace_scope keeps it from reading a command's paths".into());
    }
    super::caller::read_memory(rustix::process::getpid().as_raw_pid(), scope.as_ptr() as u64, &mut [])
        .or(Err("an outer sandbox refuses process_vm_readv, with which it reads a command's paths"))?;
    let attempt = || {
        rustix::thread::set_no_new_privs(true)?;
        listen(&[ALLOW]).map(drop)
    };
    let tried = std::thread::scope(|threads| {
        std::thread::Builder::new().spawn_scoped(threads, attempt).map(|thread| thread.join())
    });
    match tried.and_then(|joined| joined.unwrap_or(Err(io::ErrorKind::Other.into()))) {
        Ok(()) => Ok(()),
        Err(error) if error.raw_os_error() == Some(EBUSY) => {
            Err("an outer sandbox has the one seccomp listener".into())
        }
        Err(error) => Err(format!("there is no seccomp listener: {error}")),
    }
}
