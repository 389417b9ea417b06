//! Forks an init for each run. Forking spares every worker the loading of the binary and its libraries.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

use run_code_protocol::VERSION;
use run_code_protocol::channel::Channel;
use run_code_protocol::command::ExitStatus;
use run_code_protocol::init::NewJail;
use rustix::process::Pid;

use crate::process::{self, ChildWatch};
use crate::process_tree::kill_descendants;
use crate::{WorkerMain, init};

/// Makes a fork server out of a copy of this process, and gives its id and the socket to it.
///
/// # Safety
///
/// Call it first thing in `main`: there must be no other thread. Nor should a secret have been
/// copied out of the environment yet, since every jail descends from this copy.
pub unsafe fn fork_from_here(worker: WorkerMain) -> io::Result<(Pid, UnixStream)> {
    let (ours, theirs) = UnixStream::pair()?;
    // SAFETY: the caller vouches for the threads, and `serve` opens its own descriptors.
    let pid = unsafe { process::fork(c"prc-fork-server", [theirs.into()], |[socket]| serve(socket, worker)) }?;
    Ok((pid, ours))
}

/// Serves the program that started this one with a socket as its standard input.
///
/// # Safety
///
/// There must be no other thread.
pub unsafe fn serve_standard_input(worker: WorkerMain) -> io::Result<()> {
    // SAFETY: the caller vouches for the threads.
    unsafe { serve(io::stdin().as_fd().try_clone_to_owned()?, worker) }
}

/// # Safety
///
/// There must be no other thread.
unsafe fn serve(socket: OwnedFd, worker: WorkerMain) -> io::Result<()> {
    // SAFETY: the caller vouches for the threads.
    unsafe { process::wipe_environment() };
    // A signal for the supervisor's whole group, such as Ctrl-C, must not kill those who clean up.
    rustix::process::setsid()?;
    process::silence_standard_streams()?;
    rustix::process::chdir("/")?;
    let children = ChildWatch::new()?;
    let mut supervisor = Channel::new(socket);
    supervisor.send(&VERSION, &[])?;

    let mut inits = Vec::new();
    loop {
        for (pid, status) in children.reap() {
            note_ending(&mut inits, pid, status);
        }
        match supervisor.try_receive::<NewJail>() {
            Ok(None) => children.wait_with(supervisor.as_fd())?,
            Ok(Some((NewJail, descriptors))) => {
                let Ok(descriptors) = descriptors.try_into() else { continue };
                // SAFETY: there is one thread, and the init uses only what it is given.
                // If this fails, the supervisor learns it from the sockets that close.
                inits.extend(unsafe { process::fork(c"prc-init", descriptors, |given| init::run(given, worker)) });
            }
            Err(_) => break,
        }
    }
    while let Some(&pid) = inits.last() {
        note_ending(&mut inits, pid, process::wait_for(pid)?);
    }
    Ok(())
}

fn note_ending(inits: &mut Vec<Pid>, pid: Pid, status: ExitStatus) {
    let Some(index) = inits.iter().position(|init| *init == pid) else { return };
    inits.swap_remove(index);
    // An init that was killed has left its processes to us.
    if status != ExitStatus::Code(0) {
        kill_descendants(inits);
    }
}
