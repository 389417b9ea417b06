//! The system calls that make and strip a process.

use std::ffi::CStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::time::Duration;

use run_code_protocol::command::ExitStatus;
use run_code_protocol::logging;
use run_code_protocol::worker::Meter;
use rustix::process::{Pid, WaitOptions, WaitStatus};

/// Runs `child` in a new process that has only the descriptors in `kept`, besides 0, 1, 2 and the log's,
/// and new namespaces of the kinds that the `CLONE_NEW` flags name.
///
/// # Safety
///
/// No other thread of the caller may hold a lock. `child` must use no descriptor but those.
pub unsafe fn fork<const N: usize>(
    name: &CStr,
    namespace_flags: i32,
    kept: [OwnedFd; N],
    child: impl FnOnce([OwnedFd; N]) -> io::Result<()>,
) -> io::Result<Pid> {
    // SAFETY: the caller has promised the same.
    unsafe { fork_keeping(name, namespace_flags, kept, &[], child) }
}

/// Does as [`fork`] does, and also keeps descriptors that `child` owns.
///
/// # Safety
///
/// As for [`fork`].
pub unsafe fn fork_keeping<const N: usize>(
    name: &CStr,
    namespace_flags: i32,
    kept: [OwnedFd; N],
    owned: &[i32],
    child: impl FnOnce([OwnedFd; N]) -> io::Result<()>,
) -> io::Result<Pid> {
    // SAFETY: the caller vouches that no lock is held by a thread that the child lacks.
    // The bare `clone` has `fork`'s meaning when it is given no stack.
    let pid = unsafe {
        match namespace_flags {
            0 => libc::fork(),
            flags => libc::syscall(libc::SYS_clone, flags | libc::SIGCHLD, 0usize, 0usize, 0usize, 0usize) as i32,
        }
    };
    if pid != 0 {
        return Pid::from_raw(pid.max(0)).ok_or_else(io::Error::last_os_error);
    }
    let stripped = close_all_but(
        kept.iter().map(AsRawFd::as_raw_fd).chain(owned.iter().copied()).chain(logging::descriptor()).collect(),
    );
    let run = || stripped.and_then(|()| Ok(rustix::thread::set_name(name)?)).and_then(|()| child(kept));
    // A panic must not unwind into the parent's frames, whose values stand for other jails' directories and groups.
    let status = match std::panic::catch_unwind(std::panic::AssertUnwindSafe(run)) {
        Ok(Ok(())) => 0,
        Ok(Err(error)) => {
            eprintln!("{}: {error}", name.to_string_lossy());
            1
        }
        Err(_) => 101,
    };
    // SAFETY: always sound. The parent's owners of the closed descriptors are never dropped here.
    unsafe { libc::_exit(status) }
}

fn close_all_but(mut kept: Vec<i32>) -> io::Result<()> {
    kept.sort_unstable();
    let mut first = 3;
    for next_kept in kept.iter().copied().chain([i32::MAX]) {
        // SAFETY: `fork`'s caller has promised to leave these descriptors alone.
        if first < next_kept && unsafe { libc::syscall(libc::SYS_close_range, first, next_kept - 1, 0) } != 0 {
            return close_one_by_one(&kept);
        }
        first = first.max(next_kept.saturating_add(1));
    }
    Ok(())
}

/// Linux before 5.9 lacks `close_range`, and some containers' filters refuse it.
fn close_one_by_one(kept: &[i32]) -> io::Result<()> {
    let entries = std::fs::read_dir("/proc/self/fd")?.flatten();
    let open = Vec::from_iter(entries.filter_map(|entry| entry.file_name().to_str()?.parse::<i32>().ok()));
    for fd in open.into_iter().filter(|fd| *fd > 2 && !kept.contains(fd)) {
        // SAFETY: as above. The listing's own descriptor is closed already, and has no successor.
        unsafe { libc::close(fd) };
    }
    Ok(())
}

pub fn silence_standard_streams() -> io::Result<()> {
    let null = File::options().read(true).write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdin(&null)?;
    rustix::stdio::dup2_stdout(&null)?;
    Ok(rustix::stdio::dup2_stderr(&null)?)
}

/// Overwrites the variables where the kernel put them, which `/proc` and every child would keep.
///
/// # Safety
///
/// The caller must have no other thread.
pub unsafe fn wipe_environment() {
    unsafe extern "C" {
        static mut environ: *mut *mut libc::c_char;
    }
    // SAFETY: `environ` is a null-terminated list of writable C strings, and nobody else reads it.
    unsafe {
        let mut variable = environ;
        while !variable.is_null() && !(*variable).is_null() {
            libc::explicit_bzero((*variable).cast(), libc::strlen(*variable));
            variable = variable.add(1);
        }
        libc::clearenv();
    }
}

/// Readable when a child has ended. The process also adopts the orphans of its descendants.
pub struct ChildWatch(File);

impl ChildWatch {
    pub fn new() -> io::Result<Self> {
        rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
        // SAFETY: the set is initialised before use, and `signalfd` gives a descriptor that nobody owns.
        unsafe {
            let mut set = std::mem::zeroed();
            libc::sigemptyset(&mut set);
            libc::sigaddset(&mut set, libc::SIGCHLD);
            // Whoever started us may have left it ignored, and then there would be no statuses.
            libc::signal(libc::SIGCHLD, libc::SIG_DFL);
            libc::sigprocmask(libc::SIG_BLOCK, &set, std::ptr::null_mut());
            match libc::signalfd(-1, &set, libc::SFD_CLOEXEC | libc::SFD_NONBLOCK) {
                -1 => Err(io::Error::last_os_error()),
                fd => Ok(Self(File::from_raw_fd(fd))),
            }
        }
    }

    /// Blocks until a child has ended or `other` is readable, or at most for a while.
    pub fn wait_with(&self, other: BorrowedFd<'_>, at_most: Option<Duration>) -> io::Result<()> {
        use rustix::event::{PollFd, PollFlags, poll};
        let mut watched = [other, self.0.as_fd()].map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
        let at_most = at_most.and_then(|duration| duration.try_into().ok());
        rustix::io::retry_on_intr(|| poll(&mut watched, at_most.as_ref()))?;
        Ok(())
    }

    /// Gives the children that have ended, each with what it and its own reaped children have used.
    pub fn reap(&self) -> impl Iterator<Item = (Pid, ExitStatus, Meter)> + use<> {
        // Only clears the signal: several children may stand behind one, or none.
        let _ = (&self.0).read(&mut [0; size_of::<libc::signalfd_siginfo>()]);
        std::iter::from_fn(|| {
            // SAFETY: all zeroes is a valid `rusage`, and the call writes only to the two variables.
            let (pid, status, usage) = unsafe {
                let (mut status, mut usage) = (0, std::mem::zeroed());
                (libc::wait4(-1, &mut status, libc::WNOHANG, &mut usage), status, usage)
            };
            let status = match libc::WIFSIGNALED(status) {
                true => ExitStatus::Signal(libc::WTERMSIG(status)),
                false => ExitStatus::Code(libc::WEXITSTATUS(status)),
            };
            Some((Pid::from_raw(pid.max(0))?, status, meter(&usage)))
        })
    }
}

fn meter(usage: &libc::rusage) -> Meter {
    let time = |time: libc::timeval| {
        Duration::from_secs(time.tv_sec.unsigned_abs()) + Duration::from_micros(time.tv_usec.unsigned_abs())
    };
    Meter {
        cpu: time(usage.ru_utime) + time(usage.ru_stime),
        peak_resident_bytes: usage.ru_maxrss.unsigned_abs() << 10,
    }
}

/// Gives the CPU time of all children that have been reaped.
pub fn cpu_of_children() -> Duration {
    // SAFETY: all zeroes is a valid `rusage`, and the call writes only to that.
    let usage = unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    meter(&usage).cpu
}

pub fn wait_for(pid: Pid) -> io::Result<ExitStatus> {
    let waited = rustix::io::retry_on_intr(|| rustix::process::waitpid(Some(pid), WaitOptions::empty()))?;
    waited.map(|(_, status)| exit_status(status)).ok_or_else(|| io::Error::other("the child is still running"))
}

fn exit_status(status: WaitStatus) -> ExitStatus {
    match status.terminating_signal() {
        Some(signal) => ExitStatus::Signal(signal),
        None => ExitStatus::Code(status.exit_status().unwrap_or(1)),
    }
}
