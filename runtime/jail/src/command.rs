//! Starts a local command with `posix_spawn`, which does not copy the init's memory as `fork` would.

use std::ffi::{CString, OsStr};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

use run_code_policy::Policy;
use run_code_protocol::command::Command;
use rustix::fs::{Access, Mode, OFlags};
use rustix::io::Errno;
use rustix::process::Pid;

use crate::broker::lock_spawning;

const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

struct Start<'s> {
    program: &'s CString,
    argv: &'s [CString],
    env: &'s [CString],
    cwd: &'s CString,
    stdio: &'s [OwnedFd],
}

/// Opens what stands in for a stream that is not sent. The broker could not answer for that while a command is starting.
pub fn open_null() -> Result<OwnedFd, Errno> {
    rustix::fs::open("/dev/null", OFlags::RDWR | OFlags::CLOEXEC, Mode::empty())
}

pub fn spawn(
    command: Command,
    sent: Vec<OwnedFd>,
    null: &Result<OwnedFd, Errno>,
    policy: &Policy,
) -> Result<Pid, Errno> {
    // Moved above the numbers that they are to have, so that placing one cannot overwrite another.
    let lowest_free = i32::try_from(command.stdio.len()).map_err(|_| Errno::TOOBIG)?;
    let mut streams = sent.iter();
    let mut next =
        |is_sent| if is_sent { streams.next().ok_or(Errno::BADF) } else { null.as_ref().map_err(|errno| *errno) };
    let stdio = command.stdio.iter().map(|&is_sent| rustix::io::fcntl_dupfd_cloexec(next(is_sent)?, lowest_free));
    let stdio: Vec<OwnedFd> = stdio.collect::<Result<_, _>>()?;
    drop(sent);

    let program = c_string(locate(&command)?.into_os_string().into_vec())?;
    if policy.redirects_temp() {
        // By this call the broker makes the way to a program in `/tmp`, which it cannot do while that is starting.
        let _ =
            rustix::fs::listxattr(Path::new(&command.cwd).join(OsStr::from_bytes(program.as_bytes())), &mut [0_u8; 0]);
    }
    let argv: Vec<CString> = command.argv.iter().cloned().map(c_string).collect::<Result<_, _>>()?;
    let env = command.env.iter().map(|(name, value)| c_string(format!("{name}={value}")));
    let env: Vec<CString> = env.collect::<Result<_, _>>()?;
    let cwd = c_string(command.cwd.clone())?;

    // Once a snippet has set a mask, all its later commands name one, so this is never undone.
    if let Some(mask) = command.umask {
        let _spawning = lock_spawning();
        rustix::process::umask(Mode::from_bits_truncate(mask));
    }
    let start = |program: &CString, argv: &[CString]| {
        let start = Start { program, argv, env: &env, cwd: &cwd, stdio: &stdio };
        if command.terminal.is_some() || policy.redirects_temp() {
            fork(start, command.terminal)
        } else {
            posix_spawn(start)
        }
    };
    match start(&program, &argv) {
        // A script with no `#!` line is the shell's, as `execvp` has it.
        Err(Errno::NOEXEC) => {
            let shell = c"/bin/sh".to_owned();
            start(&shell, &Vec::from_iter([shell.clone(), program].into_iter().chain(argv.into_iter().skip(1))))
        }
        spawned => spawned,
    }
}

/// Forks, for what `posix_spawn` cannot do: to give a program a controlling terminal, or to start it with no call that
/// goes to the broker.
fn fork(Start { program, argv, env, cwd, stdio }: Start<'_>, terminal: Option<usize>) -> Result<Pid, Errno> {
    let directory = rustix::fs::open(cwd, OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
    // The library's pipe for the child's error must not get a number that the child is about to use.
    let low = std::iter::repeat_with(|| rustix::io::fcntl_dupfd_cloexec(&directory, 0)).take(stdio.len());
    let _low = low.collect::<Result<Vec<_>, _>>()?;
    let (argv, env) = (pointers(argv), pointers(env));
    // The closure has to own what it uses, and these stay valid until the child has started.
    let addresses = [program.as_ptr() as usize, argv.as_ptr() as usize, env.as_ptr() as usize];
    let (start, streams) = (directory.as_raw_fd(), Vec::from_iter(stdio.iter().map(AsRawFd::as_raw_fd)));
    let mut child = std::process::Command::new("/");
    // SAFETY: the closure makes only system calls, which are safe between `fork` and `exec`, on descriptors and strings
    // that this function holds.
    unsafe {
        child.pre_exec(move || {
            let mut none = MaybeUninit::uninit();
            libc::sigemptyset(none.as_mut_ptr());
            libc::sigprocmask(libc::SIG_SETMASK, none.as_ptr(), std::ptr::null_mut());
            (1..32).for_each(|signal| _ = libc::signal(signal, libc::SIG_DFL));
            rustix::process::setsid()?;
            rustix::process::fchdir(BorrowedFd::borrow_raw(start))?;
            (0..).zip(&streams).for_each(|(number, stream)| _ = libc::dup2(*stream, number));
            terminal
                .map_or(Ok(()), |terminal| rustix::process::ioctl_tiocsctty(BorrowedFd::borrow_raw(terminal as i32)))?;
            libc::syscall(libc::SYS_execveat, libc::AT_FDCWD, addresses[0], addresses[1], addresses[2], 0);
            Err(std::io::Error::last_os_error())
        });
    }
    let _spawning = lock_spawning();
    child
        .spawn()
        .map(|child| Pid::from_child(&child))
        .map_err(|error| Errno::from_io_error(&error).unwrap_or(Errno::IO))
}

fn pointers(strings: &[CString]) -> Vec<*mut libc::c_char> {
    strings.iter().map(|string| string.as_ptr().cast_mut()).chain([std::ptr::null_mut()]).collect()
}

fn c_string(text: impl Into<Vec<u8>>) -> Result<CString, Errno> {
    CString::new(text).map_err(|_| Errno::INVAL)
}

/// Searches the command's own `PATH`; `posix_spawnp` would search ours.
fn locate(command: &Command) -> Result<PathBuf, Errno> {
    if command.program.contains('/') {
        return Ok(PathBuf::from(&command.program));
    }
    let path = command.env.iter().find(|(name, _)| name == "PATH").map_or(DEFAULT_PATH, |(_, value)| value);
    let mut failure = Errno::NOENT;
    for directory in path.split(':') {
        let candidate = Path::new(&command.cwd).join(directory).join(&command.program);
        if candidate.is_file() {
            match rustix::fs::access(&candidate, Access::EXEC_OK) {
                Ok(()) => return Ok(candidate),
                Err(errno) => failure = errno,
            }
        }
    }
    Err(failure)
}

/// The command gets a session of its own, so it has no terminal and its group can be signalled.
fn posix_spawn(Start { program, argv, env, cwd, stdio }: Start<'_>) -> Result<Pid, Errno> {
    let _spawning = lock_spawning();
    let (argv, env) = (pointers(argv), pointers(env));
    let flags = libc::POSIX_SPAWN_SETSID as i32 | libc::POSIX_SPAWN_SETSIGMASK | libc::POSIX_SPAWN_SETSIGDEF;
    let mut pid = 0;
    // SAFETY: each structure is initialised by its own function before use and destroyed once, and
    // the strings and descriptors outlive the call.
    let errno = unsafe {
        let (mut actions, mut attributes, mut signals) =
            (MaybeUninit::uninit(), MaybeUninit::uninit(), MaybeUninit::uninit());
        let (actions, attributes, signals) = (actions.as_mut_ptr(), attributes.as_mut_ptr(), signals.as_mut_ptr());
        libc::posix_spawn_file_actions_init(actions);
        libc::posix_spawnattr_init(attributes);
        libc::posix_spawnattr_setflags(attributes, flags as libc::c_short);
        libc::sigemptyset(signals);
        libc::posix_spawnattr_setsigmask(attributes, signals);
        libc::sigfillset(signals);
        libc::posix_spawnattr_setsigdefault(attributes, signals);

        let mut errno = libc::posix_spawn_file_actions_addchdir_np(actions, cwd.as_ptr());
        for (number, fd) in (0..).zip(stdio) {
            errno = errno.max(libc::posix_spawn_file_actions_adddup2(actions, fd.as_raw_fd(), number));
        }
        if errno == 0 {
            errno = libc::posix_spawn(&mut pid, program.as_ptr(), actions, attributes, argv.as_ptr(), env.as_ptr());
        }
        libc::posix_spawn_file_actions_destroy(actions);
        libc::posix_spawnattr_destroy(attributes);
        errno
    };
    match errno {
        0 => Pid::from_raw(pid).ok_or(Errno::SRCH),
        _ => Err(Errno::from_raw_os_error(errno)),
    }
}
