//! A run's first process. It starts the worker and every local command, and all end with it.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use run_code_policy::{Access, END_OF_RUN, Note, Policy, Profile, RunId, SETTLE};
use run_code_protocol::channel::Channel;
use run_code_protocol::command::{Command, Signal, open_pty};
use run_code_protocol::init::{FromInit, Overrun, ToInit};
use run_code_protocol::jail::{Occupant, Probe};
use run_code_protocol::process::raise_descriptor_limit;
use run_code_protocol::worker::Meter;
use rustix::io::Errno;
use rustix::process::{Pid, Resource, Rlimit, getpid};

use crate::bounds::{Bounds, Membership};
use crate::broker::{self, Record};
use crate::process::{self, ChildWatch};
use crate::process_tree::{ProcessTable, end_descendants, stop_descendants};
use crate::protected::Protected;
use crate::walls::{Namespaces, Walls};
use crate::{WorkerMain, command, probe, process_limit, unix_socket};

/// Commands run at this niceness, or at the supervisor's if that is higher.
const NICENESS: i32 = 5;

struct Init<'a> {
    policy: &'a Policy,
    /// Only where there is no broker, which would refuse to create them.
    protected: Option<Protected<'a>>,
    record: Arc<Mutex<Record>>,
    supervisor: Channel,
    children: ChildWatch,
    /// The files of the sockets that listen for the snippet or the supervisor, with their inodes.
    sockets: Vec<(PathBuf, u64)>,
    watch: Option<process_limit::Watch>,
    bounds: Bounds<'a>,
    /// The CPU time of a worker that has been reaped, which is not the commands'.
    worker_cpu: Duration,
    /// Whether a command has ended since the supervisor last spoke, so that the worker may be waiting to hear of that.
    has_unheard_exit: bool,
    is_worker_frozen: bool,
    has_own_network: bool,
    /// Until it has been reaped.
    worker: Option<Pid>,
    commands: HashSet<Pid>,
    /// Opened ahead, so that no command waits for the broker.
    null: Result<OwnedFd, Errno>,
    started_commands: bool,
    is_bounded: bool,
}

pub fn run(
    [socket, worker_socket, crash_log, host]: [OwnedFd; 4],
    id: RunId,
    walls: Walls<'_>,
    namespaces: Option<Namespaces>,
    group: Option<Membership>,
    occupant: &Occupant,
    worker_main: WorkerMain,
) -> io::Result<()> {
    rustix::stdio::dup2_stderr(crash_log)?;
    let record = Arc::new(Mutex::new(Record::new(id, host, Channel::new(socket.try_clone()?))));
    let supervisor = Channel::new(socket);
    raise_descriptor_limit()?;
    // Before the broker's thread starts, since that must not take the signal for a child's end either.
    let children = ChildWatch::new()?;
    let listener = walls.raise(id, namespaces, &record)?;
    tracing::debug!(namespaces = namespaces.is_some(), rules = walls.policy.files.len(), "the walls are up");
    supervisor.send(&FromInit::Ready, listener.as_ref().map(AsFd::as_fd).as_slice())?;
    drop(listener);

    let protected = (!walls.policy.brokered).then(|| Protected::new(walls.policy, id, namespaces.is_some()));
    let policy = walls.policy;
    let worker = start_occupant(occupant, worker_main, walls, worker_socket)?;
    walls.raise_for_commands()?;
    let has_own_network = namespaces.is_some_and(Namespaces::has_own_network);
    let mut init = Init {
        policy,
        protected,
        record,
        supervisor,
        children,
        sockets: Vec::new(),
        watch: (policy.needs_jail() && !walls.support.process_limit).then(process_limit::Watch::new),
        bounds: Bounds::new(policy, group),
        worker_cpu: Duration::ZERO,
        has_unheard_exit: false,
        is_worker_frozen: false,
        has_own_network,
        worker,
        commands: HashSet::new(),
        null: if policy.commands { command::open_null() } else { Err(Errno::ACCESS) },
        started_commands: false,
        is_bounded: false,
    };
    // However the conversation ends, the run is over.
    let _ = init.serve();
    init.stop()
}

/// Forks the worker, or the probe that takes its place.
fn start_occupant(occupant: &Occupant, main: WorkerMain, walls: Walls<'_>, socket: OwnedFd) -> io::Result<Option<Pid>> {
    let probe = match occupant {
        Occupant::Nobody => return Ok(None),
        Occupant::Worker => None,
        Occupant::Probe(probe) => Some(probe),
    };
    let run = |[socket]: [OwnedFd; 1]| {
        rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))?;
        // A crash is an everyday ending here, and must not leave a core file.
        rustix::process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
        if walls.policy.brokered || matches!(probe, Some(Probe { as_worker: false, .. })) {
            // The broker has to read its paths. Commands are kept from tracing it by a Landlock domain of their own.
            rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::Dumpable)?;
        }
        match probe {
            Some(Probe { as_worker: false, .. }) => process_limit::bound_from_now(walls.policy)?,
            _ => walls.raise_for_worker()?,
        }
        match probe {
            None => main(socket),
            Some(probe) => probe::run(&probe.attempts, socket),
        }
    };
    // SAFETY: the broker has had no call yet, and so holds no lock. The worker uses only its socket.
    unsafe { process::fork(c"prc-worker", 0, [socket], run) }.map(Some)
}

impl Init<'_> {
    fn serve(&mut self) -> io::Result<()> {
        loop {
            self.report_endings()?;
            let mut made = Vec::new();
            let answer = match self.supervisor.try_receive()? {
                Some((ToInit::Spawn(command), stdio)) => self.spawn(command, stdio),
                Some((ToInit::Signal(signal), _)) => self.signal(signal).map(|()| signal.pid),
                Some((ToInit::MakeSocket { ipv6 }, _)) => {
                    self.make_socket(ipv6).map(|socket| made.push(socket)).map(|()| 0)
                }
                Some((ToInit::OpenSocketTables, _)) => {
                    // A kernel may have no IPv6.
                    let tables = ["/proc/self/net/tcp", "/proc/self/net/tcp6"].map(std::fs::File::open);
                    made.extend(tables.into_iter().flatten().filter(|_| self.has_own_network).map(OwnedFd::from));
                    Ok(0)
                }
                Some((ToInit::OpenUnixSocket { name, backlog }, _)) => {
                    self.open_unix_socket(&name, backlog).map(|socket| made.push(socket)).map(|()| 0)
                }
                Some((ToInit::OpenTerminal, _)) => open_pty().map(|ends| made.extend(ends)).map(|()| 0),
                Some((ToInit::ExpectChanges, _)) => {
                    self.started_commands = true;
                    Ok(0)
                }
                Some((ToInit::Watch(backstop), _)) => {
                    self.bounds.set(backstop);
                    self.has_unheard_exit = false;
                    self.freeze_worker(false);
                    Ok(0)
                }
                None => {
                    if let Some(overrun) = self.bounds.look(self.worker, &self.commands, self.is_bounded) {
                        self.stop_for(overrun)?;
                    }
                    let at_most = self.watch_processes()?.into_iter().chain(self.bounds.until_next_look()).min();
                    self.children.wait_with(self.supervisor.as_fd(), at_most)?;
                    continue;
                }
            };
            let made = Vec::from_iter(made.iter().map(AsFd::as_fd));
            self.supervisor.send(&FromInit::Answer(answer.map_err(Errno::raw_os_error)), &made)?;
        }
    }

    /// Makes a socket in the jail's own network. It is never one of the host's: the supervisor connects it with no check.
    fn make_socket(&self, ipv6: bool) -> Result<OwnedFd, Errno> {
        use rustix::net::{AddressFamily, SocketFlags, SocketType, socket_with};
        if !self.has_own_network {
            return Err(Errno::NETUNREACH);
        }
        let family = if ipv6 { AddressFamily::INET6 } else { AddressFamily::INET };
        socket_with(family, SocketType::STREAM, SocketFlags::CLOEXEC | SocketFlags::NONBLOCK, None)
    }

    fn open_unix_socket(&mut self, name: &[u8], backlog: Option<i32>) -> Result<OwnedFd, Errno> {
        let socket = unix_socket::open(name, backlog)?;
        let path = Path::new(OsStr::from_bytes(name));
        if let Some(made) = path.symlink_metadata().ok().filter(|_| backlog.is_some()) {
            self.sockets.push((path.to_owned(), made.ino()));
        }
        Ok(socket)
    }

    fn freeze_worker(&mut self, is_frozen: bool) {
        let signal = if is_frozen { rustix::process::Signal::STOP } else { rustix::process::Signal::CONT };
        if std::mem::replace(&mut self.is_worker_frozen, is_frozen) != is_frozen {
            self.worker.into_iter().for_each(|worker| _ = rustix::process::kill_process(worker, signal));
        }
    }

    fn stop_for(&mut self, overrun: Overrun) -> io::Result<()> {
        // Its commands were in time, and only the suspended supervisor has kept it from going on.
        if matches!(overrun, Overrun::Time) && self.has_unheard_exit && self.commands.is_empty() {
            self.freeze_worker(true);
            return Ok(());
        }
        self.bounds.end();
        // It is stopped and not yet killed, since the supervisor is to hear the reason first, and that may have to wait.
        self.freeze_worker(true);
        stop_descendants(self.worker.as_slice());
        self.supervisor.send(&FromInit::Overrun(overrun), &[])?;
        self.worker
            .into_iter()
            .for_each(|worker| _ = rustix::process::kill_process(worker, rustix::process::Signal::KILL));
        Ok(())
    }

    /// Stops all commands once they have too many processes, where the kernel would not refuse them more.
    fn watch_processes(&mut self) -> io::Result<Option<Duration>> {
        let Some(watch) = self.watch.as_mut().filter(|_| self.started_commands) else { return Ok(None) };
        if watch.enforce(self.worker.as_slice()) {
            let fact = format!(
                "the commands were killed, because they had more than {} processes and threads.",
                process_limit::limit()
            );
            self.supervisor.send(&FromInit::Warning(Note::run(fact)), &[])?;
        }
        Ok(Some(process_limit::WATCH_INTERVAL))
    }

    fn spawn(&mut self, mut command: Command, stdio: Vec<OwnedFd>) -> Result<i32, Errno> {
        // Under `none`, the directory that the run starts in is not in the jail at all.
        let cwd = Path::new(&command.cwd);
        if self.policy.profile == Profile::None && !self.policy.allows(Access::Inspect, cwd) {
            command.cwd = "/".to_owned();
        }
        // Not before, since a spare may have waited for hours.
        if !std::mem::replace(&mut self.is_bounded, true) {
            process_limit::bound_from_now(self.policy).or(Err(Errno::PERM))?;
            // This sets the calling thread's, which commands inherit and the broker does not. It cannot lower it.
            let niceness = rustix::process::getpriority_process(None).unwrap_or(0).max(NICENESS);
            let _ = rustix::process::setpriority_process(None, niceness);
        }
        self.bounds.begin();
        let pid = command::spawn(command, stdio, &self.null, self.policy)?;
        tracing::debug!(%pid, "started a command");
        self.started_commands = true;
        self.commands.insert(pid);
        Ok(pid.as_raw_pid())
    }

    fn report_endings(&mut self) -> io::Result<()> {
        for (pid, status, used) in self.children.reap() {
            if self.worker.take_if(|worker| *worker == pid).is_some() {
                self.worker_cpu = used.cpu;
                self.supervisor.send(&FromInit::WorkerExited(status), &[])?;
                continue;
            }
            // A command may have come and gone between two looks.
            self.bounds.peak_bytes = self.bounds.peak_bytes.max(used.peak_resident_bytes);
            if self.commands.remove(&pid) {
                self.has_unheard_exit = true;
                self.bounds.killed_by_kernel(Some(pid)).map_or(Ok(()), |overrun| self.stop_for(overrun))?;
                // What it has staged lands before anybody hears of its end.
                broker::settle(SETTLE);
                self.supervisor.send(&FromInit::CommandExited { pid: pid.as_raw_pid(), status }, &[])?;
            }
        }
        Ok(())
    }

    /// Sends a signal. It reaches only the run's own commands and what they started.
    fn signal(&self, Signal { pid, signal, tree }: Signal) -> Result<(), Errno> {
        let table = ProcessTable::read();
        let mut targets =
            HashSet::<Pid>::from_iter(self.commands.iter().copied().filter(|own| own.as_raw_pid() == pid));
        let all = table.descendants(getpid(), self.worker.as_slice());
        for process in &all {
            let is_named = process.pid.as_raw_pid() == pid;
            if is_named || Some(process.group) == pid.checked_neg() || (tree && process.group == pid) {
                targets.insert(process.pid);
            }
            if is_named && tree {
                targets.extend(table.descendants(process.pid, &[]).iter().map(|descendant| descendant.pid));
            }
        }
        // Parents go first, or a shell might see its children die and exit as if by itself.
        let mut ordered = Vec::from_iter(all.iter().filter_map(|process| targets.take(&process.pid)));
        ordered.extend(targets);
        let sent = ordered.into_iter().map(Pid::as_raw_pid).map(|target| {
            // SAFETY: `kill` touches no memory. rustix has no name for signal 0 or the real-time ones.
            match unsafe { libc::kill(target, signal) } {
                0 => Ok(()),
                _ => Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::SRCH)),
            }
        });
        sent.fold(Err(Errno::SRCH), Result::or)
    }

    /// Ends every process. The supervisor may be gone by now, so nothing here depends on reaching it.
    fn stop(self) -> io::Result<()> {
        if let Some(worker) = self.worker {
            rustix::process::kill_process(worker, rustix::process::Signal::KILL)?;
        }
        let (processes, created) = match self.started_commands {
            true => (
                end_descendants(self.worker.as_slice(), self.commands.is_empty()),
                self.protected.iter().flat_map(Protected::find_created).collect(),
            ),
            false => (0, Vec::new()),
        };
        // One that stayed would keep the next run from listening there.
        let is_unchanged =
            |(path, inode): &&(PathBuf, u64)| path.symlink_metadata().is_ok_and(|now| now.ino() == *inode);
        self.sockets.iter().filter(is_unchanged).for_each(|(path, _)| _ = std::fs::remove_file(path));
        broker::settle(END_OF_RUN);
        Record::end(&self.record);
        let cpu = process::cpu_of_children().saturating_sub(self.worker_cpu);
        let used = Meter { cpu, peak_resident_bytes: self.bounds.peak_bytes };
        let _ = self.supervisor.send(&FromInit::Stopped { processes, created, used }, &[]);
        if let Some(worker) = self.worker {
            let _ = self.supervisor.send(&FromInit::WorkerExited(process::wait_for(worker)?), &[]);
        }
        Ok(())
    }
}
