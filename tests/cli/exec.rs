//! `pi-run-code exec`: its streams, its status and its terminal. `walls/exec.rs` has its walls.

use std::process::Stdio;

use kit::project::{Project, eventually};
use kit::server::{descendants, signal};
use kit::terminal::Terminal;
use rustix::process::Signal;
use rustix::termios::tcgetattr;

fn in_terminal(project: &Project, words: &[&str]) -> Terminal {
    let mut command = project.command();
    command.args(["exec", "--"]).args(words);
    Terminal::start(command)
}

#[test]
fn the_program_has_the_callers_streams_and_arguments_as_they_are() {
    let script = r#"cat; printf '[%s]' "$@"; echo complaint >&2; exit 7"#;
    let finished =
        Project::new().cli_with_input(&["exec", "--", "sh", "-c", script, "sh", "a b", "", "--help", "$x"], b"input\n");
    assert_eq!(
        (&*finished.stdout, &*finished.stderr, finished.status),
        ("input\n[a b][][--help][$x]", "complaint\n", Some(7))
    );
}

#[test]
fn the_status_says_how_it_ended() {
    let project = Project::new();
    project.write("plain", "");
    for (words, status, message) in [
        (&["--", "no-such-program"][..], 127, "no such program"),
        (&["--", "./plain"], 126, "Permission denied"),
        (&["--profile", "none", "--", "true"], 126, "--allow-shell"),
        (&["--", "sh", "-c", "kill -TERM $$"], 143, ""),
        (&["--timeout-ms", "200", "--", "sleep", "600"], 124, "wall-clock limit"),
        (&["--allow-net", "http://x", "--", "true"], 2, "this is a URL"),
        (&[], 2, "PROGRAM"),
    ] {
        let finished = project.cli(&[&["exec"], words].concat());
        assert!(finished.status == Some(status) && finished.stderr.contains(message), "{words:?}: {finished:?}");
    }
}

#[test]
fn the_wall_limit_of_snippets_does_not_apply() {
    let project = Project::new();
    project.write(".pi/pi-run-code.json", r#"{ "limits": { "timeoutMs": 1 } }"#);
    assert_eq!(project.cli(&["exec", "sleep", "0.1"]).status, Some(0));
}

#[test]
fn it_starts_no_worker_and_passes_a_signal_on_and_leaves_nothing_running() {
    let project = Project::new();
    let script = "trap 'exit 9' TERM; setsid sleep 600 & touch ready; wait";
    let mut child = project.command().args(["exec", "--", "sh", "-c", script]).stderr(Stdio::null()).spawn().unwrap();
    eventually("it is ready", || project.path("ready").exists());
    let processes = descendants(child.id());
    assert!(processes.iter().any(|process| process.name == "prc-init"), "{processes:?}");
    assert!(processes.iter().all(|process| process.name != "prc-worker"), "{processes:?}");
    signal(child.id(), Signal::TERM);
    assert_eq!(child.wait().unwrap().code(), Some(9));
    eventually("all have ended", || !processes.iter().any(|process| process.is_alive()));
}

#[test]
fn in_a_terminal_a_shell_has_job_control_a_size_and_ctrl_c() {
    let project = Project::new();
    let mut terminal = in_terminal(project.env("PS1", "ready>"), &["bash", "--norc"]);
    terminal.expect("ready>").press("stty size </dev/tty\r").expect("30 100");
    terminal
        .resize(40, 120)
        .press("until [ \"$(stty size)\" = '40 120' ]; do sleep 0.01; done; echo re''sized\r")
        .expect("resized");
    terminal.press("sh -c 'echo sle\"\"eping; exec sleep 600'\r").expect("sleeping").press("\x03").expect("^C");
    terminal.press("echo status $?\r").expect("status 130").press("exit 5\r");
    assert_eq!(terminal.status(), Some(5));
    assert!(!terminal.screen().contains("job control"), "{}", terminal.screen());
    let modes = tcgetattr(&terminal.slave).unwrap().local_modes;
    assert!(
        modes.contains(rustix::termios::LocalModes::ECHO | rustix::termios::LocalModes::ICANON),
        "the modes were not restored"
    );
}

#[test]
fn in_a_terminal_a_redirected_stream_stays_what_it_is_and_all_output_arrives() {
    let project = Project::new();
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", r#"echo piped | "$0" exec -- sh -c 'cat; test -t 2 && seq 20000 >&2' >out"#, kit::binary()]);
    shell.current_dir(project.dir()).env_clear().env("HOME", project.home()).env("PATH", "/usr/bin:/bin");
    let mut terminal = Terminal::start(shell);
    assert_eq!(terminal.expect("\r\n19999\r\n20000\r\n").status(), Some(0));
    assert_eq!(project.read("out"), "piped\n");
}

#[test]
fn in_a_terminal_the_first_lines_are_exact_however_late_it_becomes_raw() {
    let project = Project::new();
    let mut slowed = project.command_for("strace");
    slowed.args(["-o", "/dev/null", "-e", "inject=ioctl:delay_enter=50000", kit::binary(), "exec", "seq", "2"]);
    let mut terminal = Terminal::start(slowed);
    assert_eq!(terminal.expect("\r\n2\r\n").status(), Some(0));
    assert_eq!(terminal.screen(), "1\r\n2\r\n");
}
