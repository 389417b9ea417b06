//! The seccomp filter that sends to the broker every call that can change a file.

use std::io;
use std::os::fd::{FromRawFd, OwnedFd};

use libc::*;
use run_code_policy::READ_ONLY_OPEN;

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

/// What goes to the broker besides changes.
#[derive(Clone, Copy)]
pub struct Traps {
    pub connections: bool,
    pub reads: bool,
}

fn program(traps: Traps) -> Vec<sock_filter> {
    let (mut program, read) = (vec![load(0)], if traps.reads { TRAP } else { ALLOW });
    program.extend(by_argument(SYS_openat, 2, &[(BPF_JSET, WRITING as u32)], TRAP, read));
    #[cfg(target_arch = "x86_64")]
    program.extend(by_argument(SYS_open, 1, &[(BPF_JSET, WRITING as u32)], TRAP, read));
    program.extend(by_argument(SYS_openat2, 4, &[(BPF_JEQ, READ_ONLY_OPEN)], ALLOW, TRAP));
    program.extend(by_argument(
        SYS_ioctl,
        1,
        &CHANGING_IOCTLS.map(|request| (BPF_JEQ, request)),
        fail(EOPNOTSUPP),
        ALLOW,
    ));
    // The broker cannot read the paths of a process that has made itself undumpable, so that only seems to work.
    let stays_dumpable = [&[argument(1)][..], &when(BPF_JEQ, 0, &[fail(0)]), &[ALLOW]].concat();
    let prctl = [&[argument(0)][..], &when(BPF_JEQ, PR_SET_DUMPABLE as u32, &stays_dumpable), &[ALLOW]].concat();
    program.extend(when(BPF_JEQ, SYS_prctl as u32, &prctl));
    // A child that the init has failed to start exits with another status, while the init holds a lock of the broker's.
    program.extend(by_argument(SYS_exit_group, 0, &[(BPF_JEQ, 0)], TRAP, ALLOW));
    if traps.connections {
        program.extend(when(BPF_JEQ, SYS_connect as u32, &[TRAP]));
        program.extend(by_argument(SYS_sendto, 5, &[(BPF_JEQ, 0)], ALLOW, TRAP));
    }
    program.extend(CHANGING.iter().chain(OLDER_FORMS).flat_map(|&call| when(BPF_JEQ, call as u32, &[TRAP])));
    program.extend(UNSUPPORTED.iter().flat_map(|&call| when(BPF_JEQ, call as u32, &[fail(ENOSYS)])));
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
    let attempt = || {
        super::caller::read_memory(rustix::process::getpid().as_raw_pid(), scope.as_ptr() as u64, &mut [])?;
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
