//! `history.maxMb`, `history.days`, and files that are too large to copy.

use std::os::unix::fs::{FileExt, MetadataExt};

use kit::project::Project;
use serde_json::{Value, json};

use crate::support::{Undoable, id, lived_in};

const MB: usize = 1 << 20;

fn stored_mb(project: &Project) -> usize {
    project.outside(&format!("du -sm {} | cut -f1", project.store().display())).trim().parse().unwrap()
}

/// Makes every record so many days older, and the last sweep with them.
fn age(project: &Project, days: i64) {
    for index in project
        .store()
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path().join("index"))
        .filter(|index| index.exists())
    {
        let older = |line: &str| {
            let mut summary: Value = serde_json::from_str(line).unwrap();
            ["began", "ended"]
                .iter()
                .for_each(|key| summary[key] = (summary[key].as_i64().unwrap() - days * 86_400_000_000_000).into());
            format!("\n{summary}")
        };
        std::fs::write(&index, String::from_iter(std::fs::read_to_string(&index).unwrap().lines().skip(1).map(older)))
            .unwrap();
    }
    std::fs::remove_file(project.store().join("usage")).unwrap();
}

#[test]
fn what_can_be_rebuilt_goes_first_then_the_oldest_over_all_projects() {
    let project = lived_in();
    project.configure(json!({ "history": { "maxMb": 10 } }));
    for name in ["../other/old", "node_modules/a/large", "second", "third", "fourth"] {
        project.write(name, vec![b'x'; 4 * MB]);
    }
    let other = ["--cwd", "../other"];
    project.shell_with(&other, "echo >old").assert_command_worked();
    age(&project, 2);
    let dependencies = project.shell("rm -r node_modules notes.txt");
    let count_of_other = || project.cli(&["history", "--cwd", "../other"]).stdout.matches("echo >old").count();

    project.shell("echo >second").assert_command_worked();
    assert_eq!(count_of_other(), 1);
    let undone = project.undo(&[id(&dependencies)]);
    assert!(undone.stdout.contains("not saved node_modules") && project.path("notes.txt").exists(), "{undone:?}");

    project.shell("echo >third").assert_command_worked();
    assert_eq!(count_of_other(), 0);

    // Both records are of today, so there is no more to drop.
    project.shell("echo >fourth").assert_command_failed(&["quota"]).assert_note("raise history.maxMb");
    assert_eq!(project.read("fourth").len(), 4 * MB);
    assert!(stored_mb(&project) <= 10);
    (0..2).for_each(|_| project.assert_undoes(&[]));
    assert_eq!(project.read("second").len() + project.read("third").len(), 8 * MB);
}

#[test]
fn records_expire() {
    let project = lived_in();
    project.configure(json!({ "history": { "days": 3 } }));
    let old = project.write("large", vec![b'x'; 4 * MB]).shell("rm large");
    age(&project, 2);
    assert_eq!(project.history().len(), 1);
    age(&project, 2);
    project.shell("rm notes.txt");
    assert!(stored_mb(&project) <= 1 && project.undo(&[id(&old)]).stderr.contains("expired"));
}

#[test]
fn an_undo_keeps_records_for_as_long_as_the_config_says() {
    for (days, age_in_days, is_kept) in [(30, 10, true), (3, 5, false)] {
        let project = lived_in();
        project.configure(json!({ "history": { "days": days } }));
        let first = project.write("first", "1").shell("rm first");
        project.write("second", "2").shell("rm second");
        age(&project, age_in_days);
        project.assert_undoes(&[]);
        assert_eq!(project.read("second"), "2");
        let undone = project.undo(&[id(&first)]);
        assert_eq!(project.path("first").exists(), is_kept, "{undone:?}");
    }
}

#[test]
fn a_project_cannot_turn_the_history_off_without_trust_but_the_user_can() {
    let (project, off) = (lived_in(), json!({ "history": { "maxMb": 0 } }));
    project.write(".pi/pi-run-code.json", off.to_string()).assert_reversible(|project| project.shell("rm notes.txt"));
    project.configure(off);
    let run = project.shell("rm notes.txt");
    assert!(!run.assert_command_worked().text().contains("undo("), "{}", run.text());
}

#[test]
fn an_own_file_is_not_dropped_for_having_been_in_node_modules() {
    for (preparation, script) in [
        ("", "mv src node_modules; rm -r node_modules"),
        ("ln src/main.ts node_modules/main.ts", "rm -r node_modules src"),
    ] {
        let project = lived_in();
        project.configure(json!({ "history": { "maxMb": 2 } }));
        project.write("node_modules/large", vec![b'x'; 4 * MB]).outside(preparation);
        project.shell(script).assert_command_worked();
        assert!(project.undo(&[]).stdout.contains("not saved node_modules"));
        assert_eq!(project.read("src/main.ts"), "main\n", "{script}");
    }
}

/// A sparse file of 300 MB.
fn with_database() -> Project {
    let project = lived_in();
    let database = std::fs::File::create(project.path("database")).unwrap();
    database.write_all_at(b"first", 0).and(database.write_all_at(b"last", 300 * MB as u64)).unwrap();
    project
}

#[test]
fn a_very_large_file_is_written_in_place_and_named() {
    let project = with_database();
    project
        .shell("printf FIRST 1<>database; rm notes.txt")
        .assert_command_worked()
        .assert_note("database was changed in place");
    assert!(project.undo(&[]).stdout.contains("not saved database"));
    assert_eq!(project.outside("head -c5 database; cat notes.txt"), "FIRSTone\ntwo\n");
    assert_eq!(project.shell("exec 7<>database").notes(), "", "opening it is no change");
}

#[test]
fn it_is_named_too_if_it_is_then_removed_or_given_its_old_time() {
    for then in ["rm database", "touch -r /tmp/time database"] {
        let project = with_database();
        let script = format!("touch -r database /tmp/time; sleep 0.05; printf FIRST 1<>database; {then}");
        project.shell(&script).assert_command_worked().assert_note("database was changed in place");
        assert!(project.undo(&[]).stdout.contains("not saved database"), "{then}");
        assert_eq!(project.outside("head -c5 database"), "FIRST", "{then}");
    }
    let touched = "fs.utimesSync('notes.txt', 1, 1); fs.rmSync('notes.txt')";
    assert_eq!(lived_in().run(touched).assert_ok().notes(), "", "a small file is never written unsaved");
}

#[test]
fn removing_truncating_or_replacing_it_can_be_undone() {
    for script in
        ["rm database", ": >database", "truncate -s 1 database", "mv notes.txt database", "cp notes.txt database"]
    {
        let project = with_database();
        assert_eq!(project.shell(script).assert_command_worked().notes(), "");
        project.assert_undoes(&[]);
        assert_eq!(project.outside("head -c5 database; tail -c4 database"), "firstlast", "{script}");
        assert!(
            project.path("database").metadata().is_ok_and(|file| file.len() > 300 * MB as u64 && file.blocks() < 1000)
        );
    }
}
