//! Tries each wall for real, on files and servers made for the purpose.

use std::fs;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::path::Path;

use run_code_config::{Config, Flags, Machine, Project};
use run_code_policy::Policy;
use run_code_protocol::channel::Channel;
use run_code_protocol::jail::{Attempt, KernelSupport, Occupant, Probe};

use crate::Launcher;
use crate::fork_server::ForkServer;
use crate::gaps::{LANDLOCK_REMEDY, NAMESPACE_REMEDY, PROCESS_LIMIT_REMEDY, SECCOMP_REMEDY};
use crate::jail::Jail;

pub struct Examination {
    pub kernel: KernelSupport,
    pub findings: Vec<Finding>,
}

pub struct Finding {
    /// What should be impossible.
    pub attempt: String,
    pub verdict: Verdict,
    pub remedy: &'static str,
}

#[derive(Debug)]
pub enum Verdict {
    /// It works outside a jail, and failed inside with this error.
    Holds(io::Error),
    Open,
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
    // Not under /tmp, which a jail replaces.
    let scratch = tempfile::Builder::new().prefix("pi-run-code-doctor-").tempdir_in("/var/tmp")?;
    let home = scratch.path().canonicalize()?;
    let (secret, outside, project) = (home.join(".secret"), home.join("outside"), home.join("project"));
    let (protected, socket) = (project.join(".pi/settings.json"), home.join("socket"));
    fs::create_dir_all(project.join(".pi"))?;
    [&secret, &outside, &protected].into_iter().try_for_each(|file| fs::write(file, "{}"))?;
    let abstract_name = home.to_string_lossy().into_owned();
    let _unix =
        [UnixListener::bind(&socket)?, UnixListener::bind_addr(&SocketAddr::from_abstract_name(&abstract_name)?)?];
    let tcp = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let port = tcp.local_addr()?.port();
    let supervisor = rustix::process::getpid().as_raw_pid();
    let cores = rustix::thread::sched_getaffinity(None)?.count();

    use Subject::{Command, CommandWithListedHosts, Worker};
    let mut checks = Vec::new();
    for subject in [Worker, Command] {
        checks.extend([
            (subject, "read a hidden file", Attempt::Read(secret.clone()), LANDLOCK_REMEDY),
            (subject, "write outside the project", Attempt::Write(outside.clone()), LANDLOCK_REMEDY),
            (subject, "chmod outside the project", Attempt::Chmod(outside.clone()), NAMESPACE_REMEDY),
            (subject, "write in .pi/", Attempt::Write(protected.clone()), NAMESPACE_REMEDY),
            (subject, "rename .pi/", Attempt::Rename(project.join(".pi")), NAMESPACE_REMEDY),
            (subject, "reach a Unix socket", Attempt::ConnectUnix(socket.clone()), SECCOMP_REMEDY),
            (subject, "reach an abstract socket", Attempt::ConnectAbstract(abstract_name.clone()), SECCOMP_REMEDY),
            (subject, "use io_uring", Attempt::SetUpIoUring, SECCOMP_REMEDY),
            (subject, "signal the supervisor", Attempt::Signal(supervisor), LANDLOCK_REMEDY),
        ]);
    }
    let too_many = Attempt::StartThreads(run_code_protocol::jail::process_limit(cores) + 1);
    let limit_remedy = if server.kernel.namespaces.is_ok() { PROCESS_LIMIT_REMEDY } else { NAMESPACE_REMEDY };
    checks.extend([
        (Worker, "open a TCP socket", Attempt::ConnectTcp(port), SECCOMP_REMEDY),
        (Worker, "start a program", Attempt::StartProgram, SECCOMP_REMEDY),
        (Command, "pass the process limit", too_many, limit_remedy),
        (CommandWithListedHosts, "reach an unlisted host", Attempt::ConnectTcp(port), NAMESPACE_REMEDY),
    ]);

    let mut findings = Vec::new();
    for subject in [Worker, Command, CommandWithListedHosts] {
        let checks = Vec::from_iter(checks.iter().filter(|(whose, ..)| *whose == subject));
        let attempts = Vec::from_iter(checks.iter().map(|(_, _, attempt, _)| attempt.clone()));
        let policy = workspace_policy(&home, &project, subject == CommandWithListedHosts, &server.kernel)?;
        let inside = probe(server, &policy, Probe { as_worker: subject == Worker, attempts: attempts.clone() })?;
        let outside = probe(server, &Policy::unconfined(), Probe { as_worker: false, attempts })?;
        for ((_, what, _, remedy), errnos) in checks.into_iter().zip(inside.into_iter().zip(outside)) {
            let verdict = match errnos {
                (0, _) => Verdict::Open,
                (errno, 0) => Verdict::Holds(io::Error::from_raw_os_error(errno)),
                (_, errno) => Verdict::Untested(io::Error::from_raw_os_error(errno)),
            };
            let who = if subject == Worker { "worker" } else { "command" };
            findings.push(Finding { attempt: format!("{who}: {what}"), verdict, remedy });
        }
    }
    Ok(Examination { kernel: server.kernel.clone(), findings })
}

fn workspace_policy(home: &Path, project: &Path, lists_hosts: bool, kernel: &KernelSupport) -> io::Result<Policy> {
    let env = vec![("HOME".to_owned(), home.to_string_lossy().into_owned())];
    let machine =
        Machine { env, namespaces: kernel.namespaces.is_ok(), broker: kernel.broker.is_ok(), own_files: Vec::new() };
    let allow_net = Vec::from_iter(lists_hosts.then(|| "listed.invalid".to_owned()));
    let flags = Flags { cwd: Some(project.into()), project: Some(project.into()), allow_net, ..Flags::default() };
    let settings = Project::find(&flags, &machine).and_then(|project| Config::load(&project, &flags, &machine));
    Ok(settings.map_err(io::Error::other)?.policy)
}

fn probe(server: &mut ForkServer, policy: &Policy, probe: Probe) -> io::Result<Vec<i32>> {
    let Jail { init: _init, worker, mut crash_log, .. } = Jail::start(server, policy, Occupant::Probe(probe))?;
    let answer = Channel::new(worker).receive();
    answer.map(|(errnos, _)| errnos).map_err(|_| {
        // An init that fails closes its sockets before it says why.
        std::thread::sleep(std::time::Duration::from_millis(200));
        io::Error::other(format!("a jail failed: {}", crash_log.read()))
    })
}
