//! Which directory is the project, and where our state goes.

use run_code_policy::Right::{Hidden, Read, Write};

use crate::support::{Notes, World, assert_says, text};

#[test]
fn the_project_is_the_nearest_marked_directory_short_of_home() {
    let world = World::new();
    world.directory("a/b").directory("pi/.pi").directory("pi/sub").write("worktree/.git", "").write("file/.pi", "");
    world
        .directory("~/.pi")
        .directory("~/.git")
        .directory("~/../.git")
        .directory("~/bare/sub")
        .directory("~/../beside");
    world.link("~/alias", "a");
    let cases = [
        ("--cwd .", "."),
        ("--cwd a/b", "."),
        ("--cwd pi/sub", "pi"),
        ("--cwd worktree", "worktree"),
        ("--cwd file", "."),
        ("--cwd ~/alias/b", "."),
        ("--cwd ~/bare/sub", "~/bare/sub"),
        ("--cwd ~/../beside", "~/../beside"),
        ("--cwd ~", "~"),
        ("--cwd a --project b", "a/b"),
        ("--project ~/bare", "~/bare"),
    ];
    for (flags, expected) in cases {
        assert_eq!(world.find(flags).path(), world.path(expected).canonicalize().unwrap(), "{flags}");
    }
}

#[test]
fn a_home_behind_a_symlink_is_still_home() {
    let mut world = World::new();
    world.link("~/../alias", "~").directory("~/.git").directory("~/bare").write("~/.ssh/key", "");
    let alias = text(&world.home.with_file_name("alias"));
    assert_eq!(world.env("HOME", &alias).find("--cwd ~/bare").path(), world.path("~/bare"));
    world.assert_rights("--cwd ~", Hidden, &["~/.ssh/key"]).assert_rights("--cwd ~", Read, &["~/bare"]);
}

#[test]
fn a_directory_that_is_not_there_is_an_error() {
    let world = World::new();
    world.write("file", "");
    for flags in ["--cwd absent", "--cwd file", "--project absent", "--project file"] {
        assert_says(&world.error(flags), &[flags.split(' ').next().unwrap(), "give an existing directory"]);
    }
}

#[test]
fn home_and_above_are_writable_only_by_a_grant() {
    let world = World::new();
    world.write("~/.ssh/key", "");
    for flags in ["--cwd ~", "--cwd ~/..", "--project ~", "--project /"] {
        world.assert_rights(flags, Read, &["~/new", "file"]).assert_rights(flags, Hidden, &["~/.ssh/key", "~/.new"]);
        assert_says(&world.load(flags).notes_in_words(), &["cannot be written", "--allow-write"]);
    }
    world.assert_rights("--cwd ~ --allow-write .", Write, &["~/new"]);
    world.assert_rights("--cwd ~ --allow-write .", Hidden, &["~/.ssh/key", "~/.bashrc"]);
}

#[test]
fn state_is_private_versioned_and_follows_xdg() {
    use std::os::unix::fs::PermissionsExt;

    let mut world = World::new();
    assert_eq!(world.find("").state_dir(), world.path("~/.local/state/pi-run-code/v1"));
    let inside = text(&world.path("state"));
    let project = world.env("XDG_STATE_HOME", &inside).find("");
    assert_eq!(project.state_dir(), world.path("state/pi-run-code/v1"));
    assert_eq!(project.state_dir().metadata().unwrap().permissions().mode() & 0o777, 0o700);
    world.assert_rights("", Hidden, &["state/pi-run-code/v1/trust/new.json"]);
    world.assert_rights("", Read, &[&text(&project.saved_output().join("long.txt"))]);
}

#[test]
fn state_that_cannot_be_written_moves_to_temp_with_a_note() {
    let mut world = World::new();
    let temp = text(&world.write("~/.local", "").directory("~/temp").path("~/temp"));
    assert!(world.env("TMPDIR", &temp).find("").state_dir().starts_with(&temp));
    assert_says(&world.load("").notes_in_words(), &["cannot be written", "XDG_STATE_HOME"]);
}
