//! All that a worker may do. It cannot open a socket, start a program, or signal another process.

use libc::*;

use super::Argument::{Is, Masked};
use super::{Match, SOCKET_TYPE_MASK};

/// The same number on every architecture; libc does not name it for all.
const FCHMODAT2: c_long = 452;

#[rustfmt::skip]
const ALWAYS: &[c_long] = &[
    // Memory, for V8 and the allocator.
    SYS_brk, SYS_mmap, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise, SYS_membarrier,
    SYS_pkey_alloc, SYS_pkey_free, SYS_pkey_mprotect,
    // Threads.
    SYS_futex, SYS_set_robust_list, SYS_rseq, SYS_sched_yield, SYS_sched_getaffinity, SYS_getcpu, SYS_gettid,
    SYS_exit, SYS_exit_group, SYS_restart_syscall,
    SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_sigaltstack,
    // Time, and the event loop.
    SYS_clock_gettime, SYS_clock_getres, SYS_clock_nanosleep, SYS_nanosleep, SYS_gettimeofday,
    SYS_epoll_create1, SYS_epoll_ctl, SYS_epoll_pwait, SYS_epoll_pwait2, SYS_ppoll, SYS_eventfd2,
    SYS_timerfd_create, SYS_timerfd_settime,
    // Descriptors that it has.
    SYS_read, SYS_readv, SYS_pread64, SYS_preadv, SYS_write, SYS_writev, SYS_pwrite64, SYS_pwritev, SYS_lseek,
    SYS_close, SYS_dup, SYS_dup3, SYS_pipe2, SYS_recvmsg, SYS_recvfrom, SYS_shutdown, SYS_accept4,
    SYS_fstat, SYS_fstatfs, SYS_ftruncate, SYS_fsync, SYS_fdatasync, SYS_getdents64, SYS_copy_file_range, SYS_sendfile,
    // Files, which the mounts and Landlock judge.
    SYS_openat, SYS_openat2, SYS_newfstatat, SYS_statx, SYS_statfs, SYS_faccessat, SYS_faccessat2, SYS_readlinkat,
    SYS_mkdirat, SYS_unlinkat, SYS_renameat2, SYS_linkat, SYS_symlinkat, SYS_fchown, SYS_fchownat, SYS_utimensat,
    SYS_getcwd, SYS_umask, SYS_inotify_init1, SYS_inotify_add_watch, SYS_inotify_rm_watch,
    // `process`, `os` and `crypto`.
    SYS_getpid, SYS_getppid, SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid, SYS_getgroups,
    SYS_getrusage, SYS_getpriority, SYS_uname, SYS_sysinfo, SYS_getrandom,
];

/// Older forms of the same, which libc and rustix use where they exist.
#[cfg(target_arch = "x86_64")]
#[rustfmt::skip]
const OLDER_FORMS: &[c_long] = &[
    SYS_open, SYS_stat, SYS_lstat, SYS_access, SYS_readlink, SYS_renameat, SYS_poll, SYS_epoll_wait, SYS_dup2, SYS_time,
];
#[cfg(not(target_arch = "x86_64"))]
const OLDER_FORMS: &[c_long] = &[SYS_renameat];

pub fn allowed() -> Vec<Match> {
    let lacks = |index, flags| vec![Masked { index, mask: flags, value: 0 }];
    let each = |call, index, values: &[i32]| Vec::from_iter(values.iter().map(|value| (call, vec![Is(index, *value)])));
    let own_id = rustix::process::getpid().as_raw_pid();
    let mut allowed = Vec::from_iter(ALWAYS.iter().chain(OLDER_FORMS).map(|call| (*call, Vec::new())));
    allowed.extend([
        (SYS_clone, vec![Masked { index: 0, mask: CLONE_THREAD, value: CLONE_THREAD }]),
        // `abort`.
        (SYS_tgkill, vec![Is(0, own_id)]),
        (SYS_prlimit64, vec![Is(0, 0)]),
        (SYS_setpriority, vec![Is(0, PRIO_PROCESS as i32), Is(1, 0)]),
        // A connected stream can reach nothing but its other end.
        (SYS_socketpair, vec![Is(0, AF_UNIX), Masked { index: 1, mask: SOCKET_TYPE_MASK, value: SOCK_STREAM }]),
        (SYS_sendmsg, lacks(2, MSG_FASTOPEN)),
        (SYS_sendto, lacks(3, MSG_FASTOPEN)),
        // No mount covers the way through /proc/self/exe to our own binary.
        (SYS_fchmod, lacks(1, S_ISUID as i32)),
        (SYS_fchmodat, lacks(2, S_ISUID as i32)),
        (FCHMODAT2, lacks(2, S_ISUID as i32)),
    ]);
    // Not `F_SETOWN`, which sends signals.
    allowed.extend(each(SYS_fcntl, 1, &[F_GETFD, F_SETFD, F_GETFL, F_SETFL, F_DUPFD_CLOEXEC]));
    allowed.extend(each(SYS_ioctl, 1, &[FIONBIO as i32, FIONREAD as i32, FICLONE as i32]));
    allowed.extend(each(SYS_prctl, 0, &[PR_SET_NAME, PR_GET_NAME, PR_SET_VMA]));
    allowed
}
