//! What a run is told where a wall would otherwise look like some other fault.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use serde_json::json;

use super::{SECRET, UNREADABLE, UNWRITABLE, populated};
use kit::project::Finished;

#[test]
fn glob_passes_over_a_hidden_directory_and_says_so() {
    let project = populated();
    project.write("secrets/old.txt", "");
    let flags = ["--deny-read", "secrets"];
    for call in ["await glob('**/*.txt')", "glob.sync('**/*.txt')", "await require('zx').globby('**/*.txt')"] {
        assert_eq!(project.run_with(&flags, call).assert_note("--deny-read secrets").value(), json!(["own.txt"]));
        assert_eq!(project.run(call).value(), json!(["own.txt", "secrets/old.txt"]));
    }
    project.run_with(&flags, "await glob('secrets/*')").assert_fails("denied", "--deny-read secrets");
    assert_eq!(project.run_with(&["--cwd", "~"], "await glob('**/notes.txt')").value(), json!(["notes.txt"]));
}

#[test]
fn with_namespaces_a_command_that_cannot_start_in_a_hidden_directory_says_why() {
    let project = populated();
    for code in ["await $`true`", "$.sync`true`"] {
        project.run_with(&["--deny-read", "~"], code).assert_note("drop --deny-read");
    }
    project.run("await $({ cwd: 'absent' })`true`").assert_note("absent does not exist");
}

#[test]
fn the_remedy_for_an_absent_directory_works() {
    let project = populated();
    let (code, directory) = ("fs.writeFileSync('../out/file', '')", project.home().join("out"));
    let remedy = format!("create the directory {0}, and then pass --allow-write {0} ", directory.display());
    project.run(code).assert_fails("denied", &remedy);
    std::fs::create_dir(&directory).unwrap();
    project.run(code).assert_fails("denied", "the user can pass --allow-write");
    project.run_with(&["--allow-write", directory.to_str().unwrap()], code).assert_ok();
}

#[test]
fn an_entry_for_a_process_of_the_run_is_ignored_with_a_note() {
    for flags in [["--allow-write", "/dev/stdout"], ["--deny-read", "/proc/self/environ"]] {
        let run = populated().shell_with(&flags, "echo works");
        assert_eq!(run.assert_note("each process of a run has its own").value(), "works");
    }
}

#[test]
fn without_a_broker_a_name_that_is_not_utf8_stops_no_run() {
    let project = populated();
    project.write(OsStr::from_bytes(b"../.caf\xe9"), SECRET).write(OsStr::from_bytes(b"caf\xe9/file"), "");
    project.shell("cat ~/.caf*").assert_command_failed(UNREADABLE);
    let create = r"touch ~/.new$'\xff'";
    project.shell_with(&["--allow-write", "~"], create).assert_command_failed(UNWRITABLE).assert_note("writing");
    let project = project.on_kernel(kit::kernel::Kernel::WITHOUT_LISTENER);
    project.shell_with(&["--allow-write", "~"], create).assert_note("a command created");

    let inside = project.path(OsStr::from_bytes(b"caf\xe9"));
    let refused = Finished::from(project.command().current_dir(inside).args(["run", "-e", "1"]).output().unwrap());
    assert!(refused.status == Some(2) && refused.stderr.contains("not UTF-8"), "{refused:?}");
}

#[test]
fn a_complaint_that_comes_in_pieces_gets_its_note() {
    let command = r#"printf "tool: $HOME/.ssh/key" >&2; sleep 0.1; echo ": Permission denied" >&2"#;
    populated().run(&format!("await $`{command}`")).assert_note("--allow-read");
}

#[test]
fn moving_a_file_into_a_directory_that_cannot_be_replaced_is_no_refusal() {
    let run = populated().shell("touch a b; mv a /tmp/; mkdir sub; mv b sub; mv sub/b $PWD");
    assert_eq!(run.assert_command_worked().result["effects"]["denied"], json!([]));
}
