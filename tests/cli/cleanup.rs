//! No worker or command outlives its run, however the run ends.

use std::io::Write;
use std::process::Stdio;
use std::time::Instant;

use rustix::process::Signal;
use serde_json::json;

use kit::project::{Project, eventually};
use kit::server::{Process, Server, descendants, signal};

/// A command, a daemon that has left its session and its parent, and a worker that never yields.
const BUSY: &str =
    "await $`(setsid sleep 600 >/dev/null 2>&1 &)`; $`trap '' TERM; sleep 600`; await sleep(1); for (;;);";

fn once_busy(supervisor: u32) -> Vec<Process> {
    let sleepers = || descendants(supervisor).iter().filter(|process| process.name == "sleep").count();
    eventually("both commands run", || sleepers() == 2);
    descendants(supervisor)
}

fn start_busy(project: &Project) -> (Server, Vec<Process>) {
    let mut server = Server::start(project, &[]);
    server.request(1, "run", json!({ "code": BUSY }));
    let processes = once_busy(server.child.id());
    (server, processes)
}

#[track_caller]
fn assert_gone<'a>(processes: impl IntoIterator<Item = &'a Process>) {
    let left = Vec::from_iter(processes.into_iter().filter(|process| process.is_alive()));
    assert!(left.is_empty(), "{left:?}");
}

#[test]
fn cancel_leaves_nothing() {
    let project = Project::new();
    let (mut server, processes) = start_busy(&project);
    server.send_line(r#"{"jsonrpc":"2.0","method":"cancel","params":{"id":1}}"#);
    server.result().assert_fails("cancelled", "");
    assert_gone(processes.iter().filter(|process| !process.name.starts_with("prc-")));
    eventually("only the spares are left", || descendants(server.child.id()).len() == 5);
}

#[test]
fn a_run_that_sees_the_hosts_processes_can_kill_its_own_and_leaves_nothing() {
    let project = Project::new();
    let mut server = Server::start(&project, &["--allow-write", "/proc"]);
    server.request(1, "run", json!({ "code": "await $({ timeout: 50, nothrow: true })`exec sleep 600`" }));
    assert_eq!(server.result().value(), "[signal SIGTERM]");
    eventually("only the spares are left", || descendants(server.child.id()).len() == 5);
}

#[test]
fn a_closed_stdin_leaves_nothing() {
    let project = Project::new();
    let (mut server, processes) = start_busy(&project);
    server.input = None;
    server.result().assert_fails("cancelled", "");
    assert!(server.child.wait().unwrap().success());
    assert_gone(&processes);
}

#[test]
fn a_closed_stdout_leaves_nothing() {
    let project = Project::new();
    let mut child = project.command().arg("serve").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let request = json!({ "jsonrpc": "2.0", "id": 1, "method": "run", "params": { "code": BUSY } });
    writeln!(child.stdin.as_ref().unwrap(), "{request}").unwrap();
    let processes = once_busy(child.id());
    let closed = Instant::now();
    child.stdout = None;
    eventually("the server has ended", || child.try_wait().unwrap().is_some());
    assert!(closed.elapsed().as_secs() < 10, "it waited for the CPU limit");
    assert_gone(&processes);
}

#[test]
fn ctrl_c_leaves_nothing() {
    let project = Project::new();
    let mut child = project.command().args(["run", "-e", BUSY]).stderr(Stdio::null()).spawn().unwrap();
    let processes = once_busy(child.id());
    signal(child.id(), Signal::INT);
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert_gone(&processes);
}

#[test]
fn a_killed_supervisor_leaves_nothing() {
    let project = Project::new();
    let (mut server, processes) = start_busy(&project);
    server.child.kill().unwrap();
    eventually("all have ended", || processes.iter().all(|process| !process.is_alive()));
}

#[test]
fn a_killed_init_leaves_nothing() {
    let project = Project::new();
    let (mut server, processes) = start_busy(&project);
    for init in processes.iter().filter(|process| process.name == "prc-init") {
        signal(init.pid, Signal::KILL);
    }
    server.result().assert_fails("internal", "the worker");
    let of_the_run = |process: &&Process| process.name != "prc-fork-server";
    eventually("all have ended", || processes.iter().filter(of_the_run).all(|process| !process.is_alive()));
}
