//! A run's first process. It starts the worker and every local command, and all end with it.

use std::collections::HashSet;
use std::io;
use std::os::fd::{AsFd, OwnedFd};

use run_code_protocol::channel::Channel;
use run_code_protocol::command::Signal;
use run_code_protocol::init::{FromInit, ToInit};
use rustix::io::Errno;
use rustix::process::{Pid, Resource, Rlimit, getpid};

use crate::process::{self, ChildWatch};
use crate::process_tree::{ProcessTable, kill_descendants};
use crate::{WorkerMain, command};

struct Init {
    supervisor: Channel,
    children: ChildWatch,
    /// Until it has been reaped.
    worker: Option<Pid>,
    commands: HashSet<Pid>,
    started_commands: bool,
}

pub fn run([socket, worker_socket, crash_log]: [OwnedFd; 3], worker_main: WorkerMain) -> io::Result<()> {
    rustix::stdio::dup2_stderr(crash_log)?;
    let children = ChildWatch::new()?;
    let open_files = rustix::process::getrlimit(Resource::Nofile).maximum;
    rustix::process::setrlimit(Resource::Nofile, Rlimit { current: open_files, maximum: open_files })?;
    let become_worker = |[socket]: [OwnedFd; 1]| {
        rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))?;
        // A crash is an everyday ending here, and must not leave a core file.
        rustix::process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
        worker_main(socket)
    };
    // SAFETY: an init has one thread, and the worker uses only its socket.
    let worker = unsafe { process::fork(c"prc-worker", [worker_socket], become_worker) }?;

    let supervisor = Channel::new(socket);
    let mut init =
        Init { supervisor, children, worker: Some(worker), commands: HashSet::new(), started_commands: false };
    // However the conversation ends, the run is over.
    let _ = init.serve();
    init.stop()
}

impl Init {
    fn serve(&mut self) -> io::Result<()> {
        loop {
            self.report_endings()?;
            let answer = match self.supervisor.try_receive()? {
                Some((ToInit::Spawn(command), stdio)) => command::spawn(&command, stdio).map(|pid| {
                    self.started_commands = true;
                    self.commands.insert(pid);
                    pid.as_raw_pid()
                }),
                Some((ToInit::Signal(signal), _)) => self.signal(signal).map(|()| signal.pid),
                None => {
                    self.children.wait_with(self.supervisor.as_fd())?;
                    continue;
                }
            };
            self.supervisor.send(&FromInit::Answer(answer.map_err(Errno::raw_os_error)), &[])?;
        }
    }

    fn report_endings(&mut self) -> io::Result<()> {
        for (pid, status) in self.children.reap() {
            if self.worker.take_if(|worker| *worker == pid).is_some() {
                self.supervisor.send(&FromInit::WorkerExited(status), &[])?;
            } else if self.commands.remove(&pid) {
                self.supervisor.send(&FromInit::CommandExited { pid: pid.as_raw_pid(), status }, &[])?;
            }
        }
        Ok(())
    }

    /// Reaches only the run's own commands and what they started.
    fn signal(&self, Signal { pid, signal, tree }: Signal) -> Result<(), Errno> {
        let table = ProcessTable::read();
        let mut targets = HashSet::new();
        for process in table.descendants(getpid(), self.worker.as_slice()) {
            let is_named = process.pid.as_raw_pid() == pid;
            if is_named || Some(process.group) == pid.checked_neg() || (tree && process.group == pid) {
                targets.insert(process.pid);
            }
            if is_named && tree {
                targets.extend(table.descendants(process.pid, &[]).iter().map(|descendant| descendant.pid));
            }
        }
        // The named process goes first, or it might see its children die and exit as if by itself.
        let mut targets = Vec::from_iter(targets.into_iter().map(Pid::as_raw_pid));
        targets.sort_by_key(|target| *target != pid);
        let sent = targets.into_iter().map(|target| {
            // SAFETY: `kill` touches no memory. rustix has no name for signal 0 or the real-time ones.
            match unsafe { libc::kill(target, signal) } {
                0 => Ok(()),
                _ => Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::SRCH)),
            }
        });
        sent.fold(Err(Errno::SRCH), Result::or)
    }

    /// The supervisor may be gone by now, so nothing here depends on reaching it.
    fn stop(self) -> io::Result<()> {
        if let Some(worker) = self.worker {
            rustix::process::kill_process(worker, rustix::process::Signal::KILL)?;
        }
        let processes = if self.started_commands { kill_descendants(self.worker.as_slice()) } else { 0 };
        let _ = self.supervisor.send(&FromInit::Stopped { processes }, &[]);
        if let Some(worker) = self.worker {
            let _ = self.supervisor.send(&FromInit::WorkerExited(process::wait_for(worker)?), &[]);
        }
        Ok(())
    }
}
