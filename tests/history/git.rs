//! The disasters that git makes easy, and the two ways in which undo spares a repository.

use kit::project::Project;

use crate::support::{Undoable, lived_in};

fn repository() -> Project {
    let project = lived_in();
    project
        .write("../.gitconfig", "[user]\nname = A\nemail = a@example.com\n[maintenance]\nauto = false\n")
        .write(".gitignore", ".env\n");
    project.outside(
        "git init -q; git add .; git commit -qm first; echo edited >>notes.txt; echo new >untracked; sleep 0.05",
    );
    project
}

#[test]
fn a_removed_repository_comes_back() {
    let project = repository();
    let run = project.assert_reversible(|project| project.shell("rm -rf .git"));
    assert!(run.text().contains("(.git). To take that back"), "{}", run.text());
    project.outside("git fsck --strict");
}

#[test]
fn so_does_the_main_repository_of_a_linked_worktree() {
    let project = repository();
    project.outside("mv ~/project ~/main; cd ~/main; git worktree add -q ~/project");
    let before = kit::tree::Tree::of(&project.path("../main"));
    project.shell("rm -rf ../main/.git");
    assert_eq!(project.outside("find ../main/.git/objects -type f 2>/dev/null || true"), "");
    project.assert_undoes(&[]);
    before.assert_same(&kit::tree::Tree::of(&project.path("../main")), "");
}

#[test]
fn edits_untracked_and_ignored_files_come_back_after_reset_and_clean() {
    let project = repository();
    let run = project.shell("git reset -q --hard; git clean -qfdx");
    let removed = [".env", "untracked"].map(|name| project.path(name));
    removed.iter().for_each(|path| {
        assert!(run.result["effects"]["removed"].as_array().unwrap().contains(&path.to_str().into()), "{}", run.result)
    });
    // An editor looks at the repository meanwhile.
    project.outside("sleep 0.05; git status; git update-index -q --really-refresh");
    project.assert_undoes(&[]);
    assert_eq!(project.outside("git status --short; cat .env"), " M notes.txt\n?? untracked\nKEY=fake\n");
}

#[test]
fn looking_at_a_repository_is_no_change() {
    let project = repository();
    project.outside("touch src/main.ts");
    let run = project.shell("git status; git diff; git log");
    assert!(!run.assert_command_worked().text().contains("undo(") && project.history().is_empty(), "{}", run.text());
}

#[test]
fn staging_since_the_run_is_a_conflict() {
    let project = repository();
    project.shell("git add notes.txt").assert_command_worked();
    project.outside("git add untracked");
    assert!(project.undo(&[]).stderr.contains(".git/index"));
}

#[test]
fn an_undone_commit_keeps_its_objects_for_whatever_needs_them_since() {
    let project = repository();
    let first = project.outside("git rev-parse HEAD");
    project.shell("git commit -qam second; git gc -q").assert_command_worked();
    project.outside("git tag later");
    project.assert_undoes(&[]);
    assert_eq!(project.outside("git rev-parse HEAD"), first);
    assert_eq!(project.outside("git fsck --strict; git show later:notes.txt"), "one\ntwo\nedited\n");
}

#[test]
fn a_repository_that_the_run_made_goes_whole() {
    repository().assert_reversible(|project| project.shell("git clone -q . copy")).assert_command_worked();
}
