//! What runs leave in the state directory is bounded, and `clean` removes it.

use std::path::PathBuf;

use kit::project::{Project, eventually};
use kit::server::Server;
use serde_json::json;

const STATE: &str = "../.local/state/pi-run-code/v1";
const LEAVE: &str = "await $`echo temp >/tmp/left; mkdir -p ~/.cache/tool/locked; echo >~/.cache/tool/locked/left; chmod 500 ~/.cache/tool/locked`";

/// Makes another project, whose run leaves files, and gives its part of the state.
fn other_project(project: &Project, name: &str) -> PathBuf {
    project.write(format!("../{name}/.pi/keep"), "").run_with(&["--cwd", &format!("../{name}")], LEAVE).assert_ok();
    let mut all = std::fs::read_dir(project.path(STATE).join("projects")).unwrap().map(|entry| entry.unwrap().path());
    all.find(|own| std::fs::read_to_string(own.join("path")).unwrap().ends_with(name)).unwrap()
}

fn count_left(project: &Project, own: &std::path::Path) -> usize {
    // A server removes the directories of a jail some time after its result.
    project.prepare(&format!("find {} -name runs -prune -o -name left -print", own.display())).lines().count()
}

#[test]
fn saved_output_is_bounded_over_all_projects() {
    let project = Project::new();
    let output = other_project(&project, "other").join("output");
    project.prepare(&format!(
        "cd {}; for n in 1 2 3 4 5; do truncate -s 60M $n; touch -d \"$n min ago\" $n; done",
        output.display()
    ));
    let run = project.run("console.log('x'.repeat(20 << 20))");
    let saved = run.text().split_once("the whole output is in ").unwrap().1.split_once(']').unwrap().0;
    eventually("the oldest are gone", || !output.join("4").exists() && !output.join("5").exists());
    assert!(output.join("3").exists() && std::path::Path::new(saved).exists());
}

#[test]
fn a_sweep_takes_what_is_old_or_has_no_project_and_spares_what_is_in_use() {
    let project = Project::new();
    let [deleted, old, busy, recent] = ["deleted", "old", "busy", "recent"].map(|name| other_project(&project, name));
    let mut server = Server::start(&project, &["--cwd", "../busy"]);
    server.run("await jobs.start('idle', 'sleep 600')").assert_ok();
    let (old_at, busy_at, recent_at) = (old.display(), busy.display(), recent.display());
    project.prepare(&format!(
        "rm -r ../deleted; touch -d '40 days ago' {old_at}/used {busy_at}/used {recent_at}/output/stale {STATE}/swept"
    ));
    project.run("1").assert_ok();
    let is_gone = |own: &PathBuf| !own.join("tmp").exists() && !own.join("cache").exists();
    let is_emptied =
        || std::fs::read_dir(project.path(STATE).join("trash")).is_ok_and(|mut trash| trash.next().is_none());
    eventually("the sweep has ended", || is_gone(&deleted) && is_gone(&old) && is_emptied());
    assert_eq!([&deleted, &old, &busy, &recent].map(|own| count_left(&project, own)), [0, 0, 2, 2]);
    assert!(!recent.join("output/stale").exists());
    project.run_with(&["--cwd", "../old"], LEAVE).assert_ok();
}

#[test]
fn clean_shows_sizes_first_keeps_the_history_and_leaves_a_server_working() {
    let project = Project::new();
    let mut server = Server::start(project.write("draft", "mine"), &[]);
    server
        .run(&format!("{LEAVE}; fs.rmSync('draft'); await $`head -c 3M /dev/zero >/tmp/large; ln -s $PWD /tmp/link`"))
        .assert_ok();
    project.write("kept", "");
    let shown = project.cli(&["clean"]).stdout;
    assert!(shown.contains("3.0 MB  temp files") && shown.contains("Nothing was removed"), "{shown}");
    assert_eq!(count_left(&project, &project.path(STATE)), 2);
    let cleaned = project.cli(&["clean", "--yes"]);
    assert!(cleaned.status == Some(0) && cleaned.stdout.contains("Removed 3."), "{cleaned:?}");
    assert_eq!(count_left(&project, &project.path(STATE)), 0);
    assert_eq!(server.run("fs.readdirSync('/tmp').includes('large')").value(), json!(false));
    server.run(LEAVE).assert_ok();
    assert_eq!(count_left(&project, &project.path(STATE)), 2);
    project.cli(&["undo"]);
    assert_eq!([project.read("draft"), project.read("kept")], ["mine", ""]);
}

#[test]
fn clean_removes_a_tree_of_any_depth() {
    let project = Project::new();
    project.shell("deep=/tmp/$(printf 'd/%.0s' {1..450}); mkdir -p $deep; touch $deep/left").assert_command_worked();
    assert_eq!(count_left(&project, &project.path(STATE)), 1);
    let cleaned = project.cli(&["clean", "--yes"]);
    assert_eq!((cleaned.status, count_left(&project, &project.path(STATE))), (Some(0), 0), "{cleaned:?}");
}
