//! A run's first process. It starts the worker and every local command, and all end with it.

use std::collections::HashSet;
use std::io;
use std::net::SocketAddr;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

use run_code_policy::{Access, Policy, Profile};
use run_code_protocol::channel::Channel;
use run_code_protocol::command::{Command, Signal};
use run_code_protocol::init::{FromInit, ToInit};
use run_code_protocol::jail::Probe;
use rustix::io::Errno;
use rustix::process::{Pid, Resource, Rlimit, getpid};

use crate::process::{self, ChildWatch};
use crate::process_tree::{ProcessTable, kill_descendants};
use crate::protected::Protected;
use crate::walls::{Namespaces, Walls};
use crate::{WorkerMain, command, probe};

/// What runs in the worker's place.
#[derive(Clone, Copy)]
pub enum Tenant<'a> {
    Worker(WorkerMain),
    Probe(&'a Probe),
}

struct Init<'a> {
    policy: &'a Policy,
    protected: Protected<'a>,
    supervisor: Channel,
    children: ChildWatch,
    proxy: Option<SocketAddr>,
    has_own_network: bool,
    /// Until it has been reaped.
    worker: Option<Pid>,
    commands: HashSet<Pid>,
    started_commands: bool,
}

pub fn run(
    [socket, worker_socket, crash_log]: [OwnedFd; 3],
    walls: Walls<'_>,
    namespaces: Option<Namespaces>,
    tenant: Tenant<'_>,
) -> io::Result<()> {
    rustix::stdio::dup2_stderr(crash_log)?;
    let supervisor = Channel::new(socket);
    let open_files = rustix::process::getrlimit(Resource::Nofile).maximum;
    rustix::process::setrlimit(Resource::Nofile, Rlimit { current: open_files, maximum: open_files })?;
    let proxy = match walls.raise(namespaces)? {
        Some(listener) => {
            supervisor.send(&FromInit::Proxy, &[listener.as_fd()]).and(listener.local_addr().map(Some))?
        }
        None => None,
    };

    let protected = Protected::new(walls.policy, namespaces.is_some());
    let children = ChildWatch::new()?;
    // SAFETY: an init has one thread, and the worker uses only its socket.
    let worker =
        unsafe { process::fork(c"prc-worker", 0, [worker_socket], |[socket]| move_in(tenant, walls, socket)) }?;
    let (policy, worker) = (walls.policy, Some(worker));
    let has_own_network = namespaces.is_some_and(Namespaces::has_own_network);
    let mut init = Init {
        policy,
        protected,
        supervisor,
        children,
        proxy,
        has_own_network,
        worker,
        commands: HashSet::new(),
        started_commands: false,
    };
    // However the conversation ends, the run is over.
    let _ = init.serve();
    init.stop()
}

fn move_in(tenant: Tenant<'_>, walls: Walls<'_>, socket: OwnedFd) -> io::Result<()> {
    rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))?;
    // A crash is an everyday ending here, and must not leave a core file.
    rustix::process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
    if !matches!(tenant, Tenant::Probe(Probe { as_worker: false, .. })) {
        walls.raise_for_worker()?;
    }
    match tenant {
        Tenant::Worker(main) => main(socket),
        Tenant::Probe(probe) => probe::run(&probe.attempts, socket),
    }
}

impl Init<'_> {
    fn serve(&mut self) -> io::Result<()> {
        loop {
            self.report_endings()?;
            let answer = match self.supervisor.try_receive()? {
                Some((ToInit::Spawn(command), stdio)) => self.spawn(command, stdio),
                Some((ToInit::Signal(signal), _)) => self.signal(signal).map(|()| signal.pid),
                Some((ToInit::MakeSocket { ipv6 }, _)) => match self.make_socket(ipv6) {
                    Ok(socket) => {
                        self.supervisor.send(&FromInit::Answer(Ok(0)), &[socket.as_fd()])?;
                        continue;
                    }
                    Err(errno) => Err(errno),
                },
                Some((ToInit::ExpectChanges, _)) => {
                    self.started_commands = true;
                    continue;
                }
                None => {
                    self.children.wait_with(self.supervisor.as_fd())?;
                    continue;
                }
            };
            self.supervisor.send(&FromInit::Answer(answer.map_err(Errno::raw_os_error)), &[])?;
        }
    }

    /// Never one of the host's network: the supervisor connects it with no check.
    fn make_socket(&self, ipv6: bool) -> Result<OwnedFd, Errno> {
        use rustix::net::{AddressFamily, SocketFlags, SocketType, socket_with};
        if !self.has_own_network {
            return Err(Errno::NETUNREACH);
        }
        let family = if ipv6 { AddressFamily::INET6 } else { AddressFamily::INET };
        socket_with(family, SocketType::STREAM, SocketFlags::CLOEXEC | SocketFlags::NONBLOCK, None)
    }

    fn spawn(&mut self, mut command: Command, stdio: Vec<OwnedFd>) -> Result<i32, Errno> {
        // Under `none`, the directory that the run starts in is not in the jail at all.
        let cwd = Path::new(&command.cwd);
        if self.policy.profile == Profile::None && self.policy.check_file(Access::Inspect, cwd).is_err() {
            command.cwd = "/".to_owned();
        }
        let pid = command::spawn(command, stdio, self.proxy)?;
        self.started_commands = true;
        self.commands.insert(pid);
        Ok(pid.as_raw_pid())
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
        let mut targets =
            HashSet::<Pid>::from_iter(self.commands.iter().copied().filter(|own| own.as_raw_pid() == pid));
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
        let (processes, created) = match self.started_commands {
            true => (kill_descendants(self.worker.as_slice()), self.protected.find_created()),
            false => (0, Vec::new()),
        };
        let _ = self.supervisor.send(&FromInit::Stopped { processes, created }, &[]);
        if let Some(worker) = self.worker {
            let _ = self.supervisor.send(&FromInit::WorkerExited(process::wait_for(worker)?), &[]);
        }
        Ok(())
    }
}
