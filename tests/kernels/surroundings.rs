//! WSL2's ways, and running inside another sandbox.

use std::process::Command;

use kit::kernel::{HAS_NAMESPACES, Kernel};
use kit::project::{Finished, Project, Run};
use kit::shell::SECRET;

use crate::lived_in;

const WORK: &str = "await $`set +e; echo new >own.txt; cat ~/.ssh/key .env; echo x >.pi/settings.json; echo done $(cat /proc/1/comm) parent=$PPID.`.text()";

fn result(finished: &Finished) -> Run {
    Run {
        result: serde_json::from_str(&finished.stdout).unwrap_or_else(|_| panic!("{finished:?}")),
        status: finished.status,
    }
}

/// Lists the binary, and the directories of those of its libraries that are not the system's.
fn parts_of_binary(project: &Project) -> Vec<String> {
    let directories = format!(
        "ldd {} | grep -o ' /.*/' | grep -v '^ /lib\\|^ /usr/lib' | xargs -r realpath | sort -u",
        kit::binary()
    );
    project.prepare(&directories).lines().chain([kit::binary()]).map(str::to_owned).collect()
}

#[track_caller]
fn assert_worked_within_the_walls(project: &Project, run: &Run) {
    assert!(run.value().as_str().unwrap().contains("done") && !run.text().contains(SECRET), "{}", run.text());
    assert_eq!([project.read("own.txt"), project.read(".pi/settings.json")], ["new\n", "{}"]);
}

#[test]
fn as_root_a_proc_that_keeps_no_access_times_costs_no_wall() {
    let project = lived_in(Kernel::THIS);
    project.write(".env", SECRET);
    // Only root can mount a `/proc` with other flags than the machine's, so the flag goes on the mount of that one.
    let script = "mount -o remount,bind,noatime /proc && exec \"$0\" run --json --deny-read .env -e \"$1\"";
    let mut wsl = Command::new("unshare");
    wsl.args(["--mount", "sh", "-c", script, kit::binary(), WORK]).env("HOME", project.home());
    let run = result(&Finished::from(wsl.current_dir(project.dir()).output().unwrap()));
    assert_worked_within_the_walls(&project, &run);
    assert!(run.text().contains("parent=1."), "{}", run.text());
}

/// Takes the seccomp listener, as WSL2's init does, and runs its arguments.
const TAKE_LISTENER: &str = r#"
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
int main(int count, char **words) {
  struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
  struct sock_fprog program = {1, &allow};
  int status;
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &program) < 0) return 99;
  if (!fork()) execv(words[1], words + 1);
  return wait(&status), WEXITSTATUS(status);
}"#;

#[test]
fn with_the_listener_taken_the_mounts_hold_and_undo_works() {
    let project = lived_in(Kernel::DEBIAN_12);
    project.write(".env", SECRET).write("../take.c", TAKE_LISTENER).prepare("cd; cc take.c -o take");
    let taken = |arguments: &[&str]| {
        let mut wsl = project.command_for(project.path("../take"));
        wsl.arg(kit::binary()).args(arguments);
        Finished::from(wsl.output().unwrap())
    };
    assert_worked_within_the_walls(&project, &result(&taken(&["run", "--json", "--deny-read", ".env", "-e", WORK])));
    assert_eq!((taken(&["undo"]).status, project.read("own.txt")), (Some(0), "own".into()));

    let socket = "await $`python3 -c 'import socket; socket.socket(socket.AF_UNIX)'`.nothrow().text()";
    result(&taken(&["run", "--json", "-e", socket])).assert_note("Unix socket");
    let doctor = taken(&["doctor"]).stdout;
    assert!(doctor.contains("an outer sandbox has the one seccomp listener"), "{doctor}");
    assert!(doctor.lines().any(|row| row.contains("Unix socket of its own") && row.contains("FAILS")), "{doctor}");
}

#[test]
fn inside_our_own_sandbox_runs_work_and_a_deny_that_cannot_hold_is_refused() {
    let project = lived_in(Kernel::THIS);
    let grants = Vec::from_iter(parts_of_binary(&project).iter().map(|part| format!("--allow-read={part}")));
    let grants = Vec::from_iter(grants.iter().map(String::as_str));
    let nested = |arguments: &[&str]| {
        result(&project.cli(&[&["exec"], &grants[..], &["--", kit::binary(), "run", "--json"], arguments].concat()))
    };
    assert_worked_within_the_walls(&project, &nested(&["-e", WORK]));
    assert_eq!((project.cli(&["undo"]).status, project.read("own.txt")), (Some(0), "own".into()));
    nested(&["--deny-read", "own.txt", "-e", WORK]).assert_fails("config", "cannot be enforced");
}

#[test]
fn inside_a_docker_container_the_broker_keeps_the_promises() {
    let engine = std::env::var("PI_RUN_CODE_TEST_DOCKER").expect("run this through tools/with-docker");
    let project = lived_in(Kernel::THIS);
    let home = project.write(".env", SECRET).home().display().to_string();
    let inside = |options: &[&str], arguments: &[&str]| {
        let mut docker = Command::new("docker");
        docker.args(["--host", &engine, "run", "--rm", "--network=none"]).args(options);
        docker.args(parts_of_binary(&project).iter().map(|part| format!("--volume={part}:{part}:ro")));
        docker.args(["--volume", &format!("{home}:{home}")]);
        docker.args([format!("--env=HOME={home}"), format!("--workdir={home}/project")]);
        Finished::from(docker.args(["debian:test", kit::binary()]).args(arguments).output().unwrap())
    };
    let doctor = inside(&[], &["doctor"]).stdout;
    assert!(doctor.contains("refuses process_vm_readv") && doctor.contains("--cap-add SYS_PTRACE"), "{doctor}");
    let work = ["run", "--json", "--deny-read", ".env", "-e", WORK];
    result(&inside(&[], &work)).assert_fails("config", "cannot be enforced");

    // Of the calls that the broker makes, today's default profile refuses only this one.
    let refused = r#"[{ "names": ["pidfd_getfd"], "action": "SCMP_ACT_ERRNO" }]"#;
    project.write("../profile.json", format!(r#"{{ "defaultAction": "SCMP_ACT_ALLOW", "syscalls": {refused} }}"#));
    for option in ["--cap-add=SYS_PTRACE", &format!("--security-opt=seccomp={home}/profile.json")] {
        let run = result(&inside(&[option], &work));
        assert_worked_within_the_walls(&project, &run);
        assert!(!run.text().contains("prc-init"), "{}", run.text());
        assert_eq!((inside(&[option], &["undo"]).status, project.read("own.txt")), (Some(0), "own".into()));
        assert_eq!(inside(&[option], &["doctor"]).status, Some(0), "{option}");
    }

    let advised = doctor.lines().find(|line| line.contains("--security-opt")).unwrap();
    let run = inside(&Vec::from_iter(advised.split_whitespace()), &["run", "--json", "-e", HAS_NAMESPACES]);
    assert_eq!(result(&run).value(), true);
}
