//! Kernels that lack a wall.

use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::process::Command;

use super::commands::UNIX_CLIENT;
use super::everyday::POOL;
use super::{UNREADABLE, UNWRITABLE, populated};
use kit::kernel::Kernel;
use kit::project::Project;
use kit::server::Server;

fn on_kernel(namespaces: bool, landlock_abi: u8) -> Project {
    let project = populated().on_kernel(Kernel { namespaces, landlock: Some(landlock_abi), listener: true });
    project.write(".pi/settings.json", "{}");
    project
}

fn assert_files_and_sockets_are_held(project: &Project) {
    let _listener = UnixListener::bind(project.path("../host.sock")).unwrap();
    project.shell("cat ~/.ssh/key").assert_command_failed(UNREADABLE);
    project.shell("echo x >~/notes.txt").assert_command_failed(UNWRITABLE);
    project
        .shell_with(&["--allow-read", "~"], &format!("{UNIX_CLIENT} ../host.sock"))
        .assert_command_failed(&["PermissionError"]);
    project.run("fs.writeFileSync('.pi/settings.json', '')").assert_fails("denied", "");
    let work = "cat own.txt >$(mktemp) 2>/dev/null; mkdir a; echo x >a/b; mv a/b c; python3 pool.py";
    assert_eq!(project.write("pool.py", POOL).shell(work).value(), "[1, 2]");
}

#[test]
fn without_namespaces_landlock_holds_and_the_first_result_says_what_does_not() {
    let project = on_kernel(false, 6);
    assert_files_and_sockets_are_held(&project);
    let mut server = Server::start(&project, &[]);
    server.run("1").assert_note("User namespaces are not available").assert_note("can read hidden places");
    assert_eq!(server.run("1").notes(), "");
    server.run("await $`(setsid sleep 600 >/dev/null 2>&1 &)`").assert_note("1 process was still running");

    let doctor = project.cli(&["doctor"]);
    assert_eq!(doctor.status, Some(1));
    for attempt in ["command: read a hidden file", "command: write in .pi/"] {
        assert!(doctor.stdout.lines().any(|row| row.starts_with(attempt) && row.contains("holds")), "{doctor:?}");
    }
}

#[test]
fn without_a_listener_too_the_doctor_finds_what_is_open() {
    let doctor = populated().on_kernel(Kernel { namespaces: false, ..Kernel::WITHOUT_LISTENER }).cli(&["doctor"]);
    assert!(
        doctor.stdout.lines().any(|row| row.starts_with("command: write in .pi/") && row.contains("OPEN")),
        "{doctor:?}"
    );
}

#[test]
fn without_namespaces_commands_still_keep_to_the_network_policy() {
    let project = on_kernel(false, 6);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = format!(": >/dev/tcp/127.0.0.1/{}", listener.local_addr().unwrap().port());
    project.shell(&connect).assert_command_worked();
    for flags in [["--profile", "read-only"], ["--allow-net", "listed.invalid"]] {
        project.shell_with(&flags, &connect).assert_command_failed(&["not permitted", "Permission denied"]);
        project.shell_with(&flags, &connect.replace("tcp", "udp")).assert_command_failed(&["not permitted"]);
    }
}

#[test]
fn with_namespaces_an_old_landlock_loses_nothing() {
    let project = on_kernel(true, 3);
    assert_files_and_sockets_are_held(&project);
    assert_eq!(project.run("1").notes(), "");
    assert_eq!(project.cli(&["doctor"]).status, Some(0));
}

#[test]
fn without_landlock_the_mounts_hold() {
    let project = on_kernel(true, 0);
    assert_files_and_sockets_are_held(&project);
    project.run("1").assert_note("Landlock is not available");
}

#[test]
fn without_close_range_no_descriptor_is_passed_down() {
    let project = on_kernel(false, 0);
    let script = "exec 7<~/.token; exec \"$0\" run -e 'await $`test -e /dev/fd/7 && echo open || echo closed`'";
    let mut shell = Command::new("sh");
    shell.args(["-c", script, kit::binary()]).current_dir(project.dir());
    shell.env_clear().envs(project.command().get_envs().filter_map(|(name, value)| Some((name, value?))));
    assert_eq!(shell.output().unwrap().stdout, b"closed\n");
}

#[test]
fn with_neither_the_policy_check_holds_and_require_jail_refuses() {
    let project = on_kernel(false, 0);
    project
        .run("fs.readFileSync('../.token')")
        .assert_fails("denied", "")
        .assert_note("commands can read and write all");
    let strict = r#"{ "requireJail": true }"#;
    let refused = project.write(".pi/pi-run-code.json", strict).run("fs.writeFileSync('ran', '')");
    assert_eq!(refused.assert_fails("config", "requireJail").status, Some(2));
    assert!(!project.path("ran").exists());
    populated().write(".pi/pi-run-code.json", strict).run("1").assert_ok();
}
