use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::process::Command;

use super::{UNREADABLE, UNWRITABLE, populated};
use kit::project::Project;

#[test]
fn the_kernel_alone_refuses_all_that_doctor_tries() {
    let doctor = Project::new().cli(&["doctor"]);
    assert_eq!(doctor.status, Some(0), "{doctor:?}");
    for attempt in [
        "worker: read a hidden file",
        "worker: write outside the project",
        "worker: chmod outside the project",
        "worker: open a TCP socket",
        "worker: reach a Unix socket",
        "worker: use io_uring",
        "worker: start a program",
        "worker: signal the supervisor",
        "command: pass the process limit",
        "command: reach an unlisted host",
    ] {
        let row = doctor.stdout.lines().find(|row| row.starts_with(attempt));
        assert!(row.is_some_and(|row| row.contains(" holds ")), "{attempt}: {}", doctor.stdout);
    }
}

#[test]
fn signals_reach_only_the_runs_own_processes() {
    let project = Project::new();
    let mut outsider = Command::new("sleep").arg("600").spawn().unwrap();
    let pid = outsider.id();
    for profile in ["workspace", "host"] {
        project.run_with(&["--profile", profile], &format!("process.kill({pid})")).assert_fails("runtime", "ESRCH");
    }
    project.shell(&format!("kill {pid}")).assert_command_failed(&["No such process"]);
    assert!(outsider.try_wait().unwrap().is_none());
    outsider.kill().unwrap();
    outsider.wait().unwrap();
    let own =
        "const sleeper = $`exec sleep 600`.nothrow(); process.kill(sleeper.pid, 'SIGINT'); (await sleeper).signal";
    assert_eq!(project.run(own).value(), "SIGINT");
}

#[test]
fn with_namespaces_a_command_sees_neither_the_hosts_processes_nor_its_devices() {
    let project = Project::new();
    assert_eq!(project.shell("cd /proc; exec sort [0-9]*/comm").value(), "prc-init\nprc-worker\nsort");
    assert_eq!(
        project.shell("ls /dev | xargs").value(),
        "fd full null ptmx pts random shm stderr stdin stdout tty urandom zero"
    );
    project
        .shell("worker=$(grep -l prc-worker /proc/*/comm); readlink -v /proc/1/fd/0 || ls ${worker%comm}root/")
        .assert_command_failed(UNREADABLE);
}

#[test]
fn runs_do_not_start_from_the_same_process_id() {
    let project = Project::new();
    let ids =
        std::collections::HashSet::<String>::from_iter((0..4).map(|_| project.shell("echo $$").value().to_string()));
    assert!(ids.len() > 2, "{ids:?}");
}

#[test]
fn at_a_cancel_traps_run_and_git_leaves_no_lock() {
    let project = super::git::repository();
    let code = "$`trap 'echo done >cleaned' EXIT; sleep 600`; $`trap '' TERM; sleep 600`;
        await $`echo x >>own.txt; GIT_EDITOR='touch editing; sleep 600; :' git commit -a`";
    let mut server = kit::server::Server::start(&project, &[]);
    server.request("run", "run", serde_json::json!({ "code": code }));
    kit::project::eventually("git waited for its editor", || project.path("editing").exists());
    assert!(project.path(".git/index.lock").exists());
    server.send_line(r#"{"jsonrpc":"2.0","method":"cancel","params":{"id":"run"}}"#);
    server.result().assert_fails("cancelled", "");
    assert!(!project.path(".git/index.lock").exists());
    assert_eq!(project.read("cleaned"), "done\n");
}

#[test]
fn a_command_has_no_privileges() {
    let project = Project::new();
    assert_eq!(
        project.shell("grep -E '^(CapEff|CapPrm|NoNewPrivs)' /proc/self/status | cut -f2 | xargs").value(),
        "0000000000000000 0000000000000000 1"
    );
    project.shell("cat /etc/shadow").assert_command_failed(UNREADABLE);
    project.shell(": </dev/tty").assert_command_failed(&["No such device"]);
    project.shell("chmod 666 /dev/null").assert_command_failed(&["Read-only", "not permitted", "Permission denied"]);
    project.shell("unshare --user true").assert_command_failed(&["not permitted"]);
}

const UNIX_CLIENT: &str =
    "python3 -c 'import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1].replace(\"@\", \"\\0\"))'";

#[test]
fn the_hosts_unix_sockets_are_out_of_reach() {
    let project = Project::new();
    let name = project.dir().display().to_string();
    let _listeners = [
        UnixListener::bind(project.path("inside.sock")).unwrap(),
        UnixListener::bind(project.path("../outside.sock")).unwrap(),
        UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap(),
    ];
    for address in ["inside.sock", "../outside.sock", &format!("@{name}")] {
        let connect = format!("{UNIX_CLIENT} {address}");
        project.shell_with(&["--allow-read", "~"], &connect).assert_command_failed(&["PermissionError"]);
        project.shell_with(&["--profile", "host"], &connect).assert_command_worked();
    }
}

#[test]
fn the_number_of_processes_is_bounded_and_all_end_with_the_run() {
    let script = "import os, time
count = 0
try:
    while count < 5000:
        os.posix_spawn('/bin/sleep', ['sleep', '600'], {}, file_actions=[(os.POSIX_SPAWN_CLOSE, 1), (os.POSIX_SPAWN_CLOSE, 2)])
        count += 1
except BlockingIOError:
    print(count)";
    let project = Project::new();
    let run = project.write("many.py", script).run("Number(await $`python3 many.py`)");
    assert!((500..5000).contains(&run.assert_note("processes were still running").value().as_u64().unwrap()));
}

#[test]
fn our_own_binary_and_state_are_read_only_even_beneath_a_grant() {
    let project = populated();
    let directory = std::path::Path::new(kit::binary()).parent().unwrap().to_str().unwrap();
    // Should it work, this changes nothing.
    let touch = format!("touch -c -r {0} {0}", kit::binary());
    project.shell_with(&["--allow-write", directory], &touch).assert_command_failed(UNWRITABLE);
    let plant = "mkdir -p ~/.local/state/pi-run-code/planted";
    project.shell_with(&["--allow-write", "~/.local"], plant).assert_command_failed(UNWRITABLE);
    project.shell_with(&["--allow-write", "~/.local"], "mkdir ~/.local/other").assert_command_worked();
}
