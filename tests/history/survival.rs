//! The record outlives whatever ends a run.

use std::process::Stdio;

use kit::project::{Finished, Project, eventually};
use kit::server::{Server, descendants, signal};
use rustix::process::Signal;
use serde_json::json;

use crate::support::{Undoable, lived_in, snippet_of};

const DAMAGE: &str = "rm -r src; echo new >notes.txt; touch done; sleep 600";

#[test]
fn a_run_that_meets_a_limit_says_what_it_changed() {
    for (flags, end, kind) in [
        (["--memory-mb", "64"], "for (const a = []; ; ) a.push(new Array(1e6).fill(1))", "memory"),
        (["--cpu-ms", "500"], "for (;;);", "cpu"),
    ] {
        let project = lived_in();
        let run = project
            .assert_reversible(|project| project.run_with(&flags, &format!("fs.writeFileSync('made', ''); {end}")));
        assert!(run.kind().starts_with(kind) && run.text().contains("Files: created 1 (made)"), "{}", run.text());
    }
}

#[test]
fn so_does_one_that_is_cancelled() {
    let run = lived_in().assert_reversible(|project| {
        let mut server = Server::start(project, &[]);
        server.request(1, "run", json!({ "code": snippet_of(DAMAGE) }));
        eventually("the damage is done", || project.path("done").exists());
        server.send_line(json!({ "jsonrpc": "2.0", "method": "cancel", "params": { "id": 1 } }).to_string());
        server.result()
    });
    assert!(run.kind() != "ok" && run.text().contains("removed 1, changed 1, created 1"), "{}", run.text());
}

#[test]
fn any_of_our_processes_can_be_killed() {
    // The supervisor, the fork server, the init and the worker.
    for victim in 0..4 {
        let project = lived_in();
        let before = project.tree();
        let mut command = project.command();
        let mut child = command
            .args(["run", "-e", &snippet_of(DAMAGE)])
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        eventually("the damage is done", || project.path("done").exists());
        let all = descendants(child.id());
        let ours = Vec::from_iter(
            [child.id()]
                .into_iter()
                .chain(all.iter().filter(|each| each.name.starts_with("prc-")).map(|each| each.pid)),
        );
        signal(ours[victim], Signal::KILL);
        // A run does not need the fork server any more.
        if victim == 1 {
            signal(child.id(), Signal::TERM);
        }
        child.wait().unwrap();
        eventually("the run's processes have ended", || !all.iter().any(|process| process.is_alive()));
        project.assert_undoes(&[]);
        before.assert_same(&project.tree(), &format!("{victim} of {all:?}"));
    }
}

#[test]
fn an_edit_after_a_run_was_killed_is_not_taken_for_the_runs() {
    let project = lived_in();
    let mut child = project.command().args(["run", "-e", &snippet_of(DAMAGE)]).spawn().unwrap();
    eventually("the damage is done", || project.path("done").exists());
    descendants(child.id())
        .iter()
        .filter(|each| each.name.starts_with("prc-"))
        .map(|each| each.pid)
        .chain([child.id()])
        .rev()
        .for_each(|pid| {
            // The first to die takes others with it.
            let _ = rustix::process::kill_process(rustix::process::Pid::from_raw(pid as i32).unwrap(), Signal::KILL);
        });
    child.wait().unwrap();
    project.outside("sleep 0.5; echo mine >notes.txt");
    assert!(project.undo(&[]).stderr.contains("notes.txt"));
    assert_eq!(project.read("notes.txt"), "mine\n");
}

#[test]
fn an_undo_that_is_killed_finishes_when_it_is_repeated() {
    let project = lived_in();
    project.outside("for d in gone edited moved; do mkdir $d; for f in {1..700}; do echo $d $f >$d/$f; done; done");
    let before = project.tree().without_times();
    project
        .shell("rm -r gone; for f in edited/*; do echo new >$f; done; mv moved there; cp -r there made")
        .assert_command_worked();
    let stages: [&dyn Fn() -> bool; 3] =
        [&|| !project.path("there/99").exists(), &|| project.read("edited/2") != "new\n", &|| {
            project.path("gone/2").exists()
        }];
    let mut kills = 0;
    for has_reached in stages {
        let mut undo = project.command().arg("undo").stdout(Stdio::null()).spawn().unwrap();
        while !has_reached() && undo.try_wait().unwrap().is_none() {}
        undo.kill().unwrap();
        kills += usize::from(undo.wait().unwrap().code().is_none());
    }
    assert!(kills > 0, "no undo was cut short");
    let last = project.undo(&[]);
    before.assert_same(&project.tree().without_times(), &format!("{last:?}"));
}

/// Runs a script with our state on a file system of its own, of that size. `$prc` is the binary.
fn with_small_state(project: &Project, size: &str, script: &str) -> Finished {
    let script = format!("mkdir -p ~/.local/state; mount -t tmpfs -o size={size} none ~/.local/state; {script}");
    let mut shell = project.command_for("unshare");
    shell.args(["--map-root-user", "--mount", "bash", "-euc", &script]);
    Finished::from(shell.env("prc", kit::binary()).output().unwrap())
}

#[test]
fn the_store_may_be_on_another_file_system() {
    let project = lived_in();
    let before = project.tree();
    let script = "$prc exec -- sh -c 'rm -r src; mv .env moved; echo new >notes.txt'; test ! -e src; $prc undo";
    let finished = with_small_state(&project, "64m", script);
    assert_eq!(finished.status, Some(0), "{finished:?}");
    before.assert_same(&project.tree(), "");
}

#[test]
fn on_a_full_disk_what_cannot_be_saved_is_not_changed() {
    let project = lived_in();
    project.write("large", vec![b'x'; 3 << 20]);
    let before = project.tree();
    let script = "$prc exec -- sh -c 'rm notes.txt; rm large; echo new >large' || echo refused
                  cat /dev/zero >~/.local/state/filler || true
                  $prc run -e 'fs.rmSync(\".env\")' || echo refused
                  rm ~/.local/state/filler; $prc undo";
    let finished = with_small_state(&project, "2m", script);
    assert_eq!((finished.status, finished.stdout.matches("refused").count()), (Some(0), 2), "{finished:?}");
    assert!(
        finished.stderr.contains("large was not changed, because it could not be saved for undo: No space"),
        "{finished:?}"
    );
    before.assert_same(&project.tree(), "");
}
