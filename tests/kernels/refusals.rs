//! What a kernel cannot enforce is refused.

use kit::kernel::Kernel;
use kit::server::Server;
use serde_json::json;

use crate::lived_in;

const LANDLOCK_ALONE: Kernel = Kernel { namespaces: false, ..Kernel::WITHOUT_LISTENER };

#[test]
fn with_neither_wall_a_snippet_runs_and_commands_wait_for_the_user() {
    let project = lived_in(Kernel::WITH_NEITHER);
    project.run("fs.readFileSync('../.ssh/key')").assert_fails("denied", "");
    assert_eq!(project.run("fs.readFileSync('own.txt', 'utf8')").value(), "own");
    project.run("await $`touch ran`").assert_fails("denied", "unconfined");
    assert_ne!(project.cli(&["exec", "--", "touch", "ran"]).status, Some(0));
    // A project cannot say it for the user.
    project.write(".pi/pi-run-code.json", r#"{ "allow": { "unconfined": ["commands"] } }"#).run("await $`touch ran`");
    assert!(!project.path("ran").exists());
    project
        .write(".pi/pi-run-code.json", "{}")
        .write("../.pi/agent/pi-run-code.json", r#"{ "allow": { "unconfined": ["commands"] } }"#);
    assert_eq!(project.run("await $`echo ran`").value(), "ran");
}

#[test]
fn with_neither_wall_the_user_is_asked_once() {
    let project = lived_in(Kernel::WITH_NEITHER);
    let mut server = Server::start(&project, &[]);
    server.request(1, "run", json!({ "code": "await $`true`; await $`echo ran`", "ask": true }));
    let question = server.message();
    assert!(question.to_string().contains("Run commands without the sandbox?"), "{question}");
    server.send_line(json!({ "jsonrpc": "2.0", "id": question["id"], "result": { "scope": "always" } }).to_string());
    assert_eq!(server.result().value(), "ran");
    assert_eq!(project.run("await $`echo again`").value(), "again");
}

#[test]
fn a_rule_that_cannot_be_enforced_stops_the_run() {
    for (kernel, flags) in [
        (Kernel::WITH_NEITHER, ["--deny-read", "~/notes.txt"]),
        (Kernel::WITH_NEITHER, ["--deny-env", "TOKEN"]),
        (Kernel::WITH_NEITHER, ["--profile", "read-only"]),
        (LANDLOCK_ALONE, ["--deny-read", "own.txt"]),
        (LANDLOCK_ALONE, ["--deny-write", "own.txt"]),
    ] {
        let project = lived_in(kernel);
        let run = project
            .run_with(&[&flags[..], &["--allow-unconfined", "commands"]].concat(), "fs.writeFileSync('ran', '')");
        run.assert_fails("config", "cannot be enforced").assert_fails("config", flags[1]);
        assert!(!project.path("ran").exists());
    }
    lived_in(LANDLOCK_ALONE).run_with(&["--deny-read", "~/notes.txt"], "await $`true`").assert_ok();
}

#[test]
fn require_jail_refuses_a_kernel_that_lacks_a_wall() {
    let strict = r#"{ "requireJail": true }"#;
    let project = lived_in(Kernel::WITH_NEITHER);
    let refused = project.write(".pi/pi-run-code.json", strict).run("fs.writeFileSync('ran', '')");
    assert_eq!(refused.assert_fails("config", "requireJail").status, Some(2));
    assert!(!project.path("ran").exists());
    lived_in(Kernel::THIS).write(".pi/pi-run-code.json", strict).run("1").assert_ok();
}

#[test]
fn the_doctor_finds_what_is_open_and_names_the_remedies() {
    let doctor = lived_in(LANDLOCK_ALONE).cli(&["doctor"]);
    assert_eq!(doctor.status, Some(1));
    assert!(
        doctor.stdout.lines().any(|row| row.starts_with("command: write in .pi/") && row.contains("OPEN")),
        "{doctor:?}"
    );
    for remedy in [
        &format!("profile pi-run-code \"{}\"", kit::binary()),
        "seccomp=unconfined",
        "apparmor=unconfined",
        "systempaths=unconfined",
    ] {
        assert!(doctor.stdout.contains(remedy), "{remedy}: {}", doctor.stdout);
    }
}

#[test]
fn without_close_range_no_descriptor_is_passed_down() {
    let project = lived_in(Kernel::WITH_NEITHER);
    let script = "exec 7<~/.ssh/key; exec \"$0\" run --allow-unconfined commands -e 'await $`test -e /dev/fd/7 && echo open || echo closed`'";
    let mut shell = project.command_for("sh");
    shell.args(["-c", script, kit::binary()]);
    assert_eq!(shell.output().unwrap().stdout, b"closed\n");
}
