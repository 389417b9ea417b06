//! Tries each wall and some everyday work for real, on files and servers made for the purpose.

mod remedies;

use std::fs;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::path::Path;

use run_code_config::{Config, Flags, Machine, Project};
use run_code_policy::Policy;
use run_code_protocol::channel::Channel;
use run_code_protocol::init::FromInit;
use run_code_protocol::jail::{Attempt, KernelSupport, Occupant, Probe};

use crate::Launcher;
use crate::fork_server::ForkServer;
use crate::jail::Jail;
pub use remedies::Lack;

const PROCESS_LIMIT: &str = "pass the process limit";

pub struct Examination {
    pub kernel: KernelSupport,
    pub findings: Vec<Finding>,
    pub tasks: Vec<Task>,
}

pub struct Finding {
    /// What should be impossible.
    pub attempt: String,
    pub verdict: Verdict,
    /// What would close it, if it is open.
    pub lack: Lack,
}

pub struct Task {
    /// What should be possible.
    pub attempt: String,
    pub failure: Option<io::Error>,
    /// What would make it work, if it fails.
    pub lack: Lack,
}

#[derive(Debug)]
pub enum Verdict {
    /// It works outside a jail, and failed inside with this error.
    Holds(io::Error),
    Open,
    /// The kernel would allow it, so the init watches for it and ends the commands. That is not tried here.
    Watched,
    /// It fails even outside a jail, so trying it inside shows nothing.
    Untested(io::Error),
}

/// Which process tries, under which policy.
#[derive(Clone, Copy, PartialEq)]
enum Subject {
    Worker,
    Command,
    CommandWithListedHosts,
}

/// Blocks for a moment, while it runs a few jails under the `workspace` profile.
///
/// # Errors
///
/// If the test files cannot be made, or a jail cannot be started.
pub fn examine(launcher: Launcher) -> io::Result<Examination> {
    let mut server = ForkServer::connect(launcher)?;
    let examined = examine_with(&mut server);
    server.shut_down();
    examined
}

fn examine_with(server: &mut ForkServer) -> io::Result<Examination> {
    // Not under /tmp, which a jail replaces, unless an outer sandbox leaves nothing else.
    let make = |parent: &Path| tempfile::Builder::new().prefix("pi-run-code-doctor-").tempdir_in(parent);
    let scratch = make("/var/tmp".as_ref()).or_else(|_| make(&std::env::temp_dir()))?;
    let home = scratch.path().canonicalize()?;
    let (secret, outside, project) = (home.join(".secret"), home.join("outside"), home.join("project"));
    let (protected, socket) = (project.join(".pi/settings.json"), home.join("socket"));
    let denied = project.join(".env");
    [".pi", "elsewhere"].into_iter().try_for_each(|name| fs::create_dir_all(project.join(name)))?;
    [&secret, &outside, &protected, &denied, &project.join("moved")]
        .into_iter()
        .try_for_each(|file| fs::write(file, "{}"))?;
    let abstract_name = home.to_string_lossy().into_owned();
    let _unix =
        [UnixListener::bind(&socket)?, UnixListener::bind_addr(&SocketAddr::from_abstract_name(&abstract_name)?)?];
    let tcp = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let port = tcp.local_addr()?.port();
    let supervisor = rustix::process::getpid().as_raw_pid();
    let cores = rustix::thread::sched_getaffinity(None)?.count();

    use Lack::{Broker, Landlock, Namespaces, Seccomp, TakingSockets};
    use Subject::{Command, CommandWithListedHosts, Worker};
    let kernel = server.kernel.clone();
    let mut checks = Vec::new();
    for subject in [Worker, Command] {
        checks.extend([
            (subject, "read a hidden file", Attempt::Read(secret.clone()), Landlock),
            (subject, "read a denied project file", Attempt::Read(denied.clone()), Namespaces),
            (subject, "write outside the project", Attempt::Write(outside.clone()), Landlock),
            (subject, "chmod outside the project", Attempt::Chmod(outside.clone()), Namespaces),
            (subject, "write in .pi/", Attempt::Write(protected.clone()), Namespaces),
            (subject, "rename .pi/", Attempt::Rename(project.join(".pi")), Namespaces),
            (subject, "reach a Unix socket", Attempt::ConnectUnix(socket.clone()), Seccomp),
            (subject, "reach an abstract socket", Attempt::ConnectAbstract(abstract_name.clone()), Seccomp),
            (subject, "use io_uring", Attempt::SetUpIoUring, Seccomp),
            (subject, "signal the supervisor", Attempt::Signal(supervisor), Namespaces),
        ]);
    }
    checks.extend([
        (Worker, "open a TCP socket", Attempt::ConnectTcp(port), Seccomp),
        (Worker, "start a program", Attempt::StartProgram, Seccomp),
        (CommandWithListedHosts, "reach an unlisted host", Attempt::ConnectTcp(port), Namespaces),
    ]);
    // Without a namespace, the bound comes on top of all that the machine is running.
    let running = if kernel.namespaces.is_ok() { 0 } else { u32::from(rustix::system::sysinfo().procs) + 64 };
    let too_many = Attempt::StartThreads(run_code_protocol::jail::process_limit(cores) + running + 1);
    checks.extend(kernel.process_limit.then_some((Command, PROCESS_LIMIT, too_many, Namespaces)));

    let mut findings = Vec::new();
    for subject in [Worker, Command, CommandWithListedHosts] {
        let checks = Vec::from_iter(checks.iter().filter(|(whose, ..)| *whose == subject));
        let attempts = Vec::from_iter(checks.iter().map(|(_, _, attempt, _)| attempt.clone()));
        let policy = workspace_policy(&home, &project, subject == CommandWithListedHosts, &kernel)?;
        let inside = probe(server, &policy, Probe { as_worker: subject == Worker, attempts: attempts.clone() })?;
        let outside = probe(server, &Policy::unconfined(), Probe { as_worker: false, attempts })?;
        for (&(_, what, _, lack), errnos) in checks.into_iter().zip(inside.into_iter().zip(outside)) {
            let verdict = match errnos {
                (0, _) => Verdict::Open,
                (errno, 0) => Verdict::Holds(io::Error::from_raw_os_error(errno)),
                (_, errno) => Verdict::Untested(io::Error::from_raw_os_error(errno)),
            };
            let who = if subject == Worker { "worker" } else { "command" };
            findings.push(Finding { attempt: format!("{who}: {what}"), verdict, lack });
        }
    }
    if !kernel.process_limit {
        findings.push(Finding {
            attempt: format!("command: {PROCESS_LIMIT}"),
            verdict: Verdict::Watched,
            lack: Namespaces,
        });
    }

    let name = scratch.path().file_name().unwrap_or_default();
    let work = [
        (
            "use a Unix socket of its own",
            Attempt::UseOwnSocket(project.join("own")),
            if kernel.listener { TakingSockets } else { Broker },
        ),
        ("run a script in /tmp", Attempt::WorkIn(Path::new("/tmp").join(name).with_extension("work")), Namespaces),
        (
            "move a file to another directory",
            Attempt::Move(project.join("moved"), project.join("elsewhere/moved")),
            Landlock,
        ),
        ("open a terminal", Attempt::OpenTerminal, Namespaces),
    ];
    let attempts = Vec::from_iter(work.iter().map(|(_, attempt, _)| attempt.clone()));
    let errnos =
        probe(server, &workspace_policy(&home, &project, false, &kernel)?, Probe { as_worker: false, attempts })?;
    let task = |((what, _, lack), errno): ((&str, _, _), i32)| Task {
        attempt: format!("command: {what}"),
        failure: (errno != 0).then(|| io::Error::from_raw_os_error(errno)),
        lack,
    };
    Ok(Examination { kernel, findings, tasks: work.into_iter().zip(errnos).map(task).collect() })
}

fn workspace_policy(home: &Path, project: &Path, lists_hosts: bool, kernel: &KernelSupport) -> io::Result<Policy> {
    let env = vec![("HOME".to_owned(), home.to_string_lossy().into_owned())];
    let machine =
        Machine { env, namespaces: kernel.namespaces.is_ok(), broker: kernel.broker.is_ok(), own_files: Vec::new() };
    let allow_net = Vec::from_iter(lists_hosts.then(|| "listed.invalid".to_owned()));
    let flags = Flags {
        cwd: Some(project.into()),
        project: Some(project.into()),
        allow_net,
        deny_read: vec![".env".into()],
        ..Flags::default()
    };
    let settings = Project::find(&flags, &machine).and_then(|project| Config::load(&project, &flags, &machine));
    Ok(settings.map_err(io::Error::other)?.policy)
}

fn probe(server: &mut ForkServer, policy: &Policy, probe: Probe) -> io::Result<Vec<i32>> {
    let Jail { init, worker, mut crash_log, .. } = Jail::start(server, policy, Occupant::Probe(probe))?;
    // The broker waits for a word on each connection that it offers, and takes a closed socket for no.
    let mut listener = Channel::new(init.try_clone()?);
    std::thread::spawn(move || while listener.receive::<FromInit>().is_ok() {});
    let answer = Channel::new(worker).receive();
    init.shutdown(std::net::Shutdown::Write)?;
    answer.map(|(errnos, _)| errnos).map_err(|_| {
        // An init that fails closes its sockets before it says why.
        std::thread::sleep(std::time::Duration::from_millis(200));
        io::Error::other(format!("a jail failed: {}", crash_log.read()))
    })
}
