//! Nothing that makes git run code can be written, and git itself still works.

use super::{UNREADABLE, UNWRITABLE, populated};
use kit::project::Project;

pub fn repository() -> Project {
    let project = populated();
    project
        .write("../.gitconfig", "[user]\nname = Test\nemail = test@example.com\n[protocol \"file\"]\nallow = always\n");
    project.prepare("git init -qb main; git add .; git commit -qm first");
    project
}

const EVERYDAY: &str = "echo more >>own.txt; git status -s; git add -A; git commit -qm second; git log --format=%s -1";

#[test]
fn status_add_and_commit_work_also_in_a_linked_worktree() {
    let project = repository();
    project.prepare("git worktree add -q ../linked");
    for cwd in [".", "../linked"] {
        let run = project.shell_with(&["--cwd", cwd], EVERYDAY);
        assert_eq!((run.value().as_str(), run.notes().as_str()), (Some(" M own.txt\nsecond"), ""), "{cwd}");
    }
    for script in ["echo x >.git", "touch ../project/.git/hooks/pre-commit", "echo x >../project/own.txt"] {
        project.shell_with(&["--cwd", "../linked"], script).assert_command_failed(UNWRITABLE);
    }
}

#[test]
fn a_linked_worktree_can_be_removed_if_it_lies_in_a_writable_place() {
    let project = repository();
    project.prepare("for place in inside ../granted/one ../outside; do git worktree add -q $place; done");
    project.shell("git worktree add -q /tmp/private").assert_command_worked();
    project
        .shell("git -C inside config --file ../.git/worktrees/inside/config.worktree core.fsmonitor x")
        .assert_command_failed(UNWRITABLE);
    let script = "for place in inside ../granted/one /tmp/private; do git worktree remove $place; done";
    project.shell_with(&["--allow-write", "~/granted"], script).assert_command_worked();
    project.shell("rm -r .git/worktrees/outside/{gitdir,commondir}").assert_command_failed(UNWRITABLE);
    assert_eq!(project.prepare("ls .git/worktrees; git -C ../outside status -s"), "outside");
}

#[test]
fn a_git_file_does_not_open_another_repository() {
    let project = repository();
    project.write("../other/.git", format!("gitdir: {}\n", project.path(".git").display()));
    project.shell_with(&["--cwd", "../other"], "touch ../project/.git/planted").assert_command_failed(UNWRITABLE);
}

#[test]
fn hooks_and_config_are_read_only_wherever_they_are() {
    let project = repository();
    project.prepare(
        "git init -q ../library; git -C ../library commit -q --allow-empty -m first
         git submodule add -q ../library vendor/library
         mkdir -p scripts/hooks; git config core.hooksPath scripts/hooks
         touch shared.gitconfig; git config include.path ../shared.gitconfig",
    );
    for path in [
        ".git/config",
        ".git/hooks/pre-commit",
        "scripts/hooks/pre-commit",
        "shared.gitconfig",
        "vendor/library/.git",
        ".git/modules/vendor/library/config",
        ".git/modules/vendor/library/hooks/post-checkout",
    ] {
        project.run(&format!("fs.appendFileSync({path:?}, 'x')")).assert_fails("denied", "--allow-write");
        project.shell(&format!("echo >>{path}")).assert_command_failed(UNWRITABLE);
    }
    for parent in [".git", "scripts"] {
        project.shell(&format!("mv -T {parent} moved")).assert_command_failed(UNWRITABLE);
    }
    project.shell(&format!("touch scripts/build.sh vendor/library/file; {EVERYDAY}")).assert_command_worked();
    // Being held in place does not make a directory another device.
    project.run("fs.renameSync('own.txt', 'vendor/own.txt'); fs.linkSync('vendor/own.txt', '.git/copy')").assert_ok();
    project.shell("git mv scripts/build.sh build.sh").assert_command_worked();
}

#[test]
fn a_new_pointer_to_another_config_is_refused_or_without_a_broker_set_aside() {
    let project = repository();
    project.shell("echo ../other >.git/commondir").assert_command_failed(UNWRITABLE);
    let project = project.on_kernel(kit::kernel::Kernel::WITHOUT_LISTENER);
    project.shell("cp -r .git other; echo ../other >.git/commondir").assert_command_worked().assert_note("set aside");
    assert!(!project.path(".git/commondir").exists());
}

#[test]
fn a_command_that_meets_a_wall_and_exits_0_gets_a_note() {
    let project = repository();
    let script = "git config core.pager less || true";
    project.shell(script).assert_command_worked().assert_note(".git/config");
    assert_eq!(project.shell_with(&["--allow-write", ".git/config"], script).assert_command_worked().notes(), "");
}

#[test]
fn a_new_repository_can_be_made() {
    let script = "git init -q; git -c user.name=T -c user.email=t@example.com commit -q --allow-empty -m first";
    assert_eq!(Project::new().shell(script).assert_command_worked().notes(), "");
}

#[test]
fn a_hidden_work_tree_is_not_pruned_and_stays_hidden() {
    let project = repository();
    project.prepare("git worktree add -q ../linked");
    assert_eq!(project.shell("git worktree prune -v; git gc -q").assert_command_worked().notes(), "");
    assert!(!project.shell("git worktree list").text().contains("prunable"));
    project.shell("cat ../linked/own.txt").assert_command_failed(UNREADABLE);
}

#[test]
fn git_works_in_a_project_that_is_a_part_of_a_repository() {
    let project = repository();
    project.write("part/.pi/settings.json", "{}");
    let run = project.shell_with(&["--cwd", "part"], "git log --format=%s; git status -s .");
    assert_eq!(run.assert_note("The rest of that is hidden").value(), "first\n?? ./");
}
