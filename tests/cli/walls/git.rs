//! Nothing that makes git run code can be written, and git itself still works.

use std::process::Command;

use super::{UNWRITABLE, populated};
use kit::project::Project;

/// Outside any jail.
fn prepare(project: &Project, script: &str) {
    let mut shell = Command::new("bash");
    shell.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", project.home());
    let output = shell.args(["-euc", script]).current_dir(project.dir()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

fn repository() -> Project {
    let project = populated();
    project
        .write("../.gitconfig", "[user]\nname = Test\nemail = test@example.com\n[protocol \"file\"]\nallow = always\n");
    prepare(&project, "git init -qb main; git add .; git commit -qm first");
    project
}

const EVERYDAY: &str = "echo more >>own.txt; git status -s; git add -A; git commit -qm second; git log --format=%s -1";

#[test]
fn status_add_and_commit_work_also_in_a_linked_worktree() {
    let project = repository();
    prepare(&project, "git worktree add -q ../linked");
    for cwd in [".", "../linked"] {
        let run = project.shell_with(&["--cwd", cwd], EVERYDAY);
        assert_eq!((run.value().as_str(), run.notes().as_str()), (Some(" M own.txt\nsecond"), ""), "{cwd}");
    }
    for script in ["echo x >.git", "touch ../project/.git/hooks/pre-commit", "echo x >../project/own.txt"] {
        project.shell_with(&["--cwd", "../linked"], script).assert_command_failed(UNWRITABLE);
    }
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
    prepare(
        &project,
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
        project.run(&format!("fs.appendFileSync({path:?}, '')")).assert_fails("denied", "--allow-write");
        project.shell(&format!("echo >>{path}")).assert_command_failed(UNWRITABLE);
    }
    for parent in [".git", "scripts", "vendor", ".git/modules"] {
        project.shell(&format!("mv -T {parent} moved")).assert_command_failed(UNWRITABLE);
    }
    project.shell(&format!("touch scripts/build.sh vendor/library/file; {EVERYDAY}")).assert_command_worked();
    // Being held in place does not make a directory another device.
    project.run("fs.renameSync('own.txt', 'vendor/own.txt'); fs.linkSync('vendor/own.txt', '.git/copy')").assert_ok();
    project.shell("git mv scripts/build.sh build.sh").assert_command_worked();
}

#[test]
fn a_new_pointer_to_another_config_is_refused_or_without_a_broker_renamed_aside() {
    let project = repository();
    project.shell("echo ../other >.git/commondir").assert_command_failed(UNWRITABLE);
    let project = project.on_kernel(kit::kernel::Kernel::WITHOUT_LISTENER);
    project.shell("cp -r .git other; echo ../other >.git/commondir").assert_command_worked().assert_note("renamed to");
    assert!(!project.path(".git/commondir").exists());
}

#[test]
fn a_command_that_meets_a_wall_and_exits_0_gets_a_note() {
    let project = repository();
    let switch = |name| format!("git switch -c {name} --track main");
    project.shell(&format!("{} || true", switch("one"))).assert_command_worked().assert_note(".git/config");
    assert_eq!(
        project.shell_with(&["--allow-write", ".git/config"], &switch("two")).assert_command_worked().notes(),
        ""
    );
}

#[test]
fn a_new_repository_can_be_made() {
    let script = "git init -q; git -c user.name=T -c user.email=t@example.com commit -q --allow-empty -m first";
    assert_eq!(Project::new().shell(script).assert_command_worked().notes(), "");
}
