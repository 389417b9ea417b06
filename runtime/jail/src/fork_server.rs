//! Forks an init for each run. Forking spares every worker the loading of the binary and its libraries.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

use run_code_layers::{Scratch, Store};
use run_code_protocol::channel::Channel;
use run_code_protocol::command::ExitStatus;
use run_code_protocol::jail::NewJail;
use run_code_protocol::{VERSION, logging};
use rustix::fs::{Mode, OFlags};
use rustix::process::Pid;

use crate::bounds::{ControlGroup, Delegation, Membership};
use crate::process::{self, ChildWatch};
use crate::process_tree::kill_descendants;
use crate::walls::{self, Namespaces, Walls};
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
    let pid = unsafe { process::fork(c"prc-fork-server", 0, [theirs.into()], |[socket]| serve(socket, worker)) }?;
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
    // SAFETY: the caller vouches for the threads.
    let support = unsafe { walls::detect_support() };
    supervisor.send(&support, &[])?;
    let (level, mut pipe) = supervisor.receive::<Option<String>>()?;
    level.zip(pipe.pop()).into_iter().for_each(|(level, pipe)| logging::start_on_pipe(&level, pipe));
    tracing::debug!(?support, "the fork server has started");

    let delegation = Delegation::find().inspect(Delegation::sweep);
    let (mut inits, mut has_swept) = (Inits::new(), false);
    loop {
        for (pid, status, _) in children.reap() {
            note_ending(&mut inits, pid, status);
        }
        match supervisor.try_receive::<NewJail>() {
            Ok(None) => children.wait_with(supervisor.as_fd(), None)?,
            Ok(Some((NewJail { id, policy, occupant }, descriptors))) => {
                let Ok([socket, worker_socket, log]) = <[OwnedFd; 3]>::try_from(descriptors) else { continue };
                // Opened here, so that it leads to the host's own mounts and not to the jail's copies.
                let host = rustix::fs::open("/", OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
                let descriptors = [socket, worker_socket, log, host];
                let mut crash_log = File::from(descriptors[2].try_clone()?);
                let walls = Walls { policy: &policy, support: &support };
                let namespaces = walls.namespaces();
                // Without it, the jail has no layers, and shows what stands in for them.
                let scratch = Store::of(&policy).and_then(|store| {
                    let _ = (!std::mem::replace(&mut has_swept, true)).then(|| store.sweep());
                    store.into_scratch(id).ok()
                });
                // Without one, the init only watches.
                let bounded = delegation.as_ref().zip(policy.command_memory_mb.filter(|_| policy.commands));
                let (group, membership) = bounded.and_then(|(parent, limit)| parent.make(id, limit).ok()).unzip();
                let owned = Vec::from_iter(membership.iter().flat_map(Membership::descriptors));
                let init = |given| init::run(given, id, walls, namespaces, membership, &occupant, worker);
                let flags = namespaces.map_or(0, Namespaces::clone_flags);
                // SAFETY: there is one thread, and the init uses only what it is given.
                match unsafe { process::fork_keeping(c"prc-init", flags, descriptors, &owned, init) } {
                    Ok(pid) => {
                        tracing::debug!(%pid, "forked an init");
                        inits.push((pid, scratch, group));
                    }
                    // The supervisor reads this once it finds the sockets closed.
                    Err(error) => drop(writeln!(crash_log, "cannot start a jail: {error}")),
                }
            }
            Err(_) => break,
        }
    }
    while let Some(&(pid, ..)) = inits.last() {
        note_ending(&mut inits, pid, process::wait_for(pid)?);
    }
    Ok(())
}

/// The inits that have not been reaped, each with the directory for its layers and its control group.
type Inits = Vec<(Pid, Option<Scratch>, Option<ControlGroup>)>;

fn note_ending(inits: &mut Inits, pid: Pid, status: ExitStatus) {
    let Some(index) = inits.iter().position(|(init, ..)| *init == pid) else { return };
    // Its directory and its group go only after its processes.
    let _ended = inits.swap_remove(index);
    tracing::debug!(%pid, ?status, "an init has ended");
    // An init that was killed has left its processes to us.
    if status != ExitStatus::Code(0) {
        kill_descendants(&Vec::from_iter(inits.iter().map(|(init, ..)| *init)));
    }
}
