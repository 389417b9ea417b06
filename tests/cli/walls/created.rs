//! Protected paths that do not exist yet, and so have no mount to guard them. Without a broker, they are found afterwards.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::{SECRET, populated};
use kit::kernel::Kernel;
use kit::project::{Project, eventually};
use kit::server::Server;

#[test]
fn the_broker_refuses_to_create_one() {
    for kernel in Kernel::each([Kernel::THIS, Kernel::WITHOUT_NAMESPACES]) {
        let project = populated().on_kernel(kernel);
        for (script, name) in
            [("mkdir .pi", ".pi"), ("echo >.envrc", ".envrc"), ("touch ~/.bash_profile", "../.bash_profile")]
        {
            let run = project.shell_with(&["--allow-write", "~"], script);
            run.assert_command_failed(super::UNWRITABLE).assert_note(name.trim_start_matches("../"));
            assert!(!run.notes().contains("--allow-read"), "{}", run.text());
            assert!(!project.path(name).exists());
        }
    }
}

#[test]
fn without_a_broker_a_new_pi_directory_is_set_aside_even_if_a_deny_names_it() {
    for flag in ["--deny-write", "--deny-read"] {
        let project = Project::new().on_kernel(Kernel::WITHOUT_LISTENER);
        project.shell_with(&[flag, ".pi"], "mkdir .pi").assert_note("set aside");
        assert!(!project.path(".pi").exists());

        project.write(".pi/settings.json", "{}");
        assert_eq!(project.shell_with(&[flag, ".pi"], "true").notes(), "");
    }
}

#[test]
fn without_a_broker_an_overlapping_run_cannot_pass_a_new_pi_directory_off_as_an_old_one() {
    for make in ["mkdir .pi", "ln -s elsewhere .pi"] {
        let project = Project::new().on_kernel(Kernel::WITHOUT_LISTENER);
        let mut server = Server::start(&project, &[]);
        let wait = |file| format!("until test -e {file}; do sleep 0.01; done");
        let first = format!("await $`{make}; touch made; {}; rm -r .pi; touch removed`", wait("started"));
        server.request(1, "run", json!({ "code": first }));
        eventually("the first run made it", || project.path("made").exists());
        project.shell(&format!("touch started; {}; {make}", wait("removed"))).assert_command_worked();
        server.result().assert_ok();
        assert!(project.path(".pi").symlink_metadata().is_err(), "{make}");
    }
}

#[test]
fn without_a_broker_a_command_cannot_starve_the_init_that_cleans_up_after_it() {
    let project = Project::new().on_kernel(Kernel::WITHOUT_LISTENER);
    let run = project.shell("mkdir .pi; prlimit --nofile=64 true; prlimit --pid 1 --nofile=0");
    run.assert_command_failed(&["not permitted"]).assert_note("set aside");
}

#[test]
fn without_a_broker_a_new_dot_entry_in_a_granted_home_is_reported() {
    let (project, flags) = (populated().on_kernel(Kernel::WITHOUT_LISTENER), ["--allow-write", "~"]);
    assert_eq!(project.shell_with(&flags, "touch ~/plain").assert_command_worked().notes(), "");
    project.shell_with(&flags, "touch ~/.bash_profile").assert_note(".bash_profile, which runs may not write");
}

/// Only an ordinary user is stopped by a mode, so as root this shows nothing.
#[test]
fn closing_a_directory_does_not_make_what_it_holds_pass_for_absent() {
    let cases = [(["--deny-read", "keys/key"], "keys", "keys/key"), (["--allow-write", "~"], "~", "~/.token")];
    for (flags, directory, secret) in cases {
        let project = populated();
        project.write("keys/key", SECRET);
        let mode = if directory == "~" { "300" } else { "600" };
        project.shell_with(&flags, &format!("chmod {mode} {directory}")).assert_command_worked();
        let run = project.shell_with(&flags, &format!("chmod 700 {directory} || true; cat {secret}"));
        for opened in [project.home(), project.path("keys")] {
            std::fs::set_permissions(opened, Permissions::from_mode(0o700)).unwrap();
        }
        assert!(!run.result.to_string().contains(SECRET), "{}", run.text());
        assert!(rustix::process::geteuid().is_root() || run.notes().contains("chmod u+rx"), "{}", run.text());
        project.shell_with(&flags, &format!("touch {directory}/new")).assert_command_worked();
    }
}

#[test]
fn without_a_broker_what_is_set_aside_is_in_the_history_and_the_owners_new_denies_stay() {
    let project = Project::new().on_kernel(Kernel::WITHOUT_LISTENER);
    let run = project.shell(r#"echo planted >.envrc; echo work >work.txt; mkdir .pi; echo '{"deny": {"read": ["work.txt"]}}' >.pi/pi-run-code.json"#);
    assert_eq!(project.prepare("ls -A"), ".pi\nwork.txt");
    project.run("fs.readFileSync('work.txt')").assert_fails("denied", "deny.read");
    let notes = run.notes();
    let (id, rest) = notes.split_once("`pi-run-code undo ").unwrap().1.split_once("` brings it back as ").unwrap();
    assert_eq!(project.cli(&["undo", id]).status, Some(0));
    assert_eq!(project.read(rest.lines().next().unwrap().trim_end_matches('.')), "planted\n");
}

#[test]
fn a_pi_directory_that_the_owner_makes_during_a_run_stays() {
    let project = Project::new();
    let mut server = Server::start(&project, &[]);
    server.request(1, "run", json!({ "code": "await $`touch started; until test -e .pi; do sleep 0.01; done`" }));
    eventually("the run started", || project.path("started").exists());
    project.write(".pi/settings.json", "{}");
    assert_eq!(server.result().assert_ok().notes(), "");
    assert!(project.path(".pi/settings.json").exists());
}
