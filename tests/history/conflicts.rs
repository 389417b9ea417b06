//! What `undo` does when the files have moved on, and when runs overlap.

use kit::project::eventually;
use kit::server::Server;
use serde_json::json;

use crate::support::{Undoable, id, lived_in, snippet_of, wait_for};

#[test]
fn repeated_it_goes_further_back_until_nothing_is_left() {
    let project = lived_in();
    assert_eq!(project.undo(&[]).status, Some(1));
    let states = ["echo 1 >notes.txt", "mv notes.txt src", "rm -r src"].map(|script| {
        let before = project.tree();
        project.shell(script).assert_command_worked();
        project.shell("cat .env; touch $TMPDIR/file").assert_command_worked();
        before
    });
    assert_eq!(project.history().len(), 3, "a run that changes nothing is not listed");
    for state in states.iter().rev() {
        project.assert_undoes(&[]);
        state.assert_same(&project.tree(), "");
    }
    let finished = project.undo(&[]);
    assert!(finished.status == Some(1) && finished.stderr.contains("nothing to undo"), "{finished:?}");
}

#[test]
fn a_later_change_stops_it_and_force_saves_that_first() {
    for (later, named) in [
        ("echo mine >>notes.txt", "notes.txt"),
        ("touch -r notes.txt ../time; echo NEW >notes.txt; touch -r ../time notes.txt", "notes.txt"),
        ("chmod 600 notes.txt", "notes.txt"),
        ("echo mine >.env", ".env"),
        ("rm -r src", "src"),
        ("rm made/file; ln -s ../../outside.txt made/file", "made/file"),
    ] {
        let project = lived_in();
        let before = project.tree().without_times();
        project.shell("echo new >notes.txt; rm .env src/main.ts; mkdir made; touch made/file").assert_command_worked();
        project.outside(later);
        let present = project.tree();
        let refused = project.undo(&[]);
        assert!(
            refused.status == Some(1) && refused.stderr.contains(named) && refused.stderr.contains("--force"),
            "{later}: {refused:?}"
        );
        present.assert_same(&project.tree(), later);

        project.assert_undoes(&["--force"]);
        before.assert_same(&project.tree().without_times(), later);
        project.assert_undoes(&[project.history()[0]["id"].as_str().unwrap()]);
        present.without_times().assert_same(&project.tree().without_times(), later);
        assert_eq!(project.read("../outside.txt"), "outside\n");
    }
}

#[test]
fn the_users_own_work_elsewhere_is_left_alone() {
    let project = lived_in();
    project.shell("mkdir made; touch made/file; rm notes.txt");
    project.write("src/main.ts", "mine").write("src/new.ts", "mine").write("made/mine", "mine");
    assert!(project.undo(&[]).stderr.contains("made/mine"));
    project.assert_undoes(&["--force"]);
    assert_eq!(project.outside("cat src/* made/* notes.txt"), "mine".repeat(3) + "one\ntwo\n");
}

#[test]
fn paths_take_a_part_and_the_rest_can_follow() {
    let project = lived_in();
    let before = project.tree().without_times();
    project.write("src/other.ts", "").shell("rm -r src notes.txt");
    project.assert_undoes(&["--", "src/main.ts"]);
    assert_eq!(project.outside("ls . src"), ".:\nsrc\n\nsrc:\nmain.ts\n");
    assert_eq!(project.undo(&["--", ".env"]).status, Some(1));
    project.assert_undoes(&[]);
    project.outside("rm src/other.ts");
    before.assert_same(&project.tree().without_times(), "");
}

#[test]
fn it_follows_no_symlink_that_a_run_made() {
    let project = lived_in();
    project.write("../elsewhere/main.ts", "not ours");
    let first = project.shell("echo new >src/main.ts; touch src/made");
    project.write("../elsewhere/made", "not ours").shell("rm -r src; ln -s ../elsewhere src").assert_command_worked();
    assert_eq!(project.undo(&[id(&first)]).status, Some(1));
    project.assert_undoes(&[id(&first), "--force"]);
    assert_eq!(project.outside("cat ../elsewhere/* src/main.ts"), "not oursnot oursmain\n");
}

#[test]
fn a_snippet_undoes_only_what_it_may_write_now() {
    let project = lived_in();
    project
        .shell_with(&["--allow-write", "../outside.txt"], "echo new >../outside.txt; rm notes.txt")
        .assert_command_worked();
    project.run("await undo()").assert_fails("denied", "outside.txt");
    project.run_with(&["--profile", "read-only"], "await undo()").assert_fails("denied", "");
    assert!(!project.path("notes.txt").exists());
    project.run_with(&["--allow-write", "../outside.txt"], "await undo()").assert_ok();
    assert_eq!(project.outside("cat ../outside.txt notes.txt"), "outside\none\ntwo\n");
}

#[test]
fn overlapping_runs_of_two_servers_each_keep_their_own_changes() {
    let project = lived_in();
    project.write("../signals/none", "");
    let (before, mut server) =
        (project.tree().without_times(), Server::start(&project, &["--allow-read", "../signals"]));
    let script = format!("echo first >notes.txt; touch src/first; {}; rm .env", wait_for("../signals/go"));
    server.request(1, "run", json!({ "code": snippet_of(&script) }));
    eventually("the first run began", || project.path("src/first").exists());
    let second = project.shell("echo second >notes.txt; touch src/second");
    project.write("../signals/go", "");
    let first = server.result();
    assert!(!first.assert_ok().text().contains("second") && !second.text().contains("first"), "{}", first.text());

    assert!(project.undo(&[id(&first)]).stderr.contains("notes.txt"));
    project.assert_undoes(&[id(&second)]);
    assert_eq!(project.outside("cat notes.txt; ls src"), "first\nfirst\nmain.ts\n");
    project.assert_undoes(&[id(&first)]);
    before.assert_same(&project.tree().without_times(), "");
}

#[test]
fn many_runs_at_once_can_each_be_undone() {
    let project = lived_in();
    (0..12).for_each(|number| _ = project.write(format!("src/{number}"), "old"));
    let (before, mut servers) = (project.tree().without_times(), [(); 2].map(|()| Server::start(&project, &[])));
    for number in 0..12 {
        servers[number % 2].request(
            number,
            "run",
            json!({ "code": snippet_of(&format!("echo new >src/{number}; mkdir src/{number}.d")) }),
        );
    }
    (0..12)
        .for_each(|number| assert!(servers[number % 2].result().assert_ok().text().contains("changed 1, created 1")));
    (0..12).for_each(|_| project.assert_undoes(&[]));
    before.assert_same(&project.tree().without_times(), "");
}

#[test]
fn a_snippets_undo_follows_no_link_that_a_command_swaps_in_meanwhile() {
    // The file is cut short and filled again, and then gets its attributes back.
    let swap = "import ctypes, os, time
os.symlink('../outside.txt', 'link')
file, end = os.open('large', os.O_RDONLY), time.time() + 10
size = os.fstat(file).st_size
open('ready', 'w').close()
while os.fstat(file).st_size == size and time.time() < end: pass
ctypes.CDLL(None).renameat2(-100, b'link', -100, b'large', 2)";
    let project = lived_in();
    project.write("swap.py", swap).write("large", vec![b'x'; 64 << 20]);
    project.outside("chmod 600 ../outside.txt; python3 -c 'import os; os.setxattr(\"large\", \"user.a\", b\"1\")'");
    let run = project.shell("echo >>large");
    let code = format!(
        "const swapping = $`python3 swap.py`.run(); await $`bash -c '{}'`; await undo('{}').catch(() => {{}}); await swapping",
        wait_for("ready"),
        id(&run)
    );
    project.run(&code).assert_ok();
    assert_eq!(project.outside("stat -c %a ../outside.txt; readlink large"), "600\n../outside.txt\n");
}
