//! Git is never half done: if it is refused a file of the work tree, its changes are put back.

use kit::kernel::Kernel;
use kit::project::Project;
use kit::server::Server;
use serde_json::{Value, json};

use super::git::repository;
use super::staging::attended;

/// Each touches a protected file, among others on both sides of it.
const COMMANDS: [&str; 5] = [
    "git switch -q other",
    "git merge -q other",
    "git reset -q --hard other",
    "git cherry-pick other",
    "git stash -qu",
];

fn with_branches(kernel: Kernel) -> Project {
    let project = repository().on_kernel(kernel);
    project.prepare(
        "mkdir .vscode gone; for file in .a .vscode/settings.json gone/file z; do echo one >$file; done; ln -s z link
        git add .; git commit -qm one; git switch -qc other
        git rm -qr gone link; mkdir new; for file in .a .vscode/settings.json new/file z; do echo two >$file; done
        chmod +x z; git add .; git commit -qm two; git switch -q main
        mkdir -p .claude/deep; echo own | tee .claude/deep/file untracked >own.txt",
    );
    project
}

/// Prints all that git and the user can see of the repository.
fn state(project: &Project) -> String {
    project.prepare(
        "git status -sb; git log --format=%s; git for-each-ref --format='%(refname)'; git reflog --format=%gs; find .git -name '*.lock'
        find . -name .git -prune -o ! -type d -printf '%p %m %l\n' -exec cat {} ';' | sort",
    )
}

#[test]
fn with_nobody_to_ask_git_fails_and_has_changed_nothing() {
    for kernel in Kernel::each([Kernel::THIS, Kernel::UBUNTU_24]) {
        let project = with_branches(kernel);
        let before = state(&project);
        for command in COMMANDS {
            let run = project.run(&format!("await $`{command}`"));
            assert_ne!(run.kind(), "ok", "{command}");
            run.assert_note("All that it had changed was put back").assert_note("--allow-write");
            assert_eq!(state(&project), before, "{command}");
        }
    }
}

#[test]
fn after_a_no_git_has_changed_nothing_and_after_a_yes_it_is_done() {
    for command in COMMANDS {
        let (project, outside) = (with_branches(Kernel::THIS), with_branches(Kernel::THIS));
        let (before, code) = (state(&project), format!("await $`{command}`"));
        let (run, questions) = attended(&mut Server::start(&project, &[]), &code, Value::Null);
        assert!(run.kind() != "ok" && questions.len() == 1, "{command}: {}", run.text());
        assert_eq!(state(&project), before, "{command}");

        attended(&mut Server::start(&project, &[]), &code, json!("once")).0.assert_ok();
        outside.prepare(command);
        assert_eq!(state(&project), state(&outside), "{command}");
    }
}

#[test]
fn only_the_refused_gits_changes_are_put_back() {
    let project = with_branches(Kernel::THIS);
    let script = "echo kept >by-shell; git commit -qam kept; git switch -q other || echo failed";
    assert!(project.shell_with(&["--allow-write", ".vscode", "--deny-write", "z"], script).text().contains("failed"));
    assert_eq!(
        project.prepare("git log -1 --format=%s%d; git status -suno; cat by-shell .a"),
        "kept (HEAD -> main)\nkept\none"
    );
    assert_eq!(project.cli(&["undo"]).status, Some(0));
    assert_eq!(project.prepare("git log -1 --format=%s; git status -suno"), "one\n M own.txt");
}

#[test]
fn a_refused_config_rolls_nothing_back() {
    let project = with_branches(Kernel::THIS);
    let run = project.shell("git config core.fsmonitor x");
    assert!(run.text().contains("core.fsmonitor") && !run.text().contains("put back"), "{}", run.text());
}

#[test]
fn what_git_could_not_see_is_not_taken_for_its_work() {
    let script = r#"cp $(command -v bash) git
        ./git -c 'chmod 0 $PWD; : >$PWD/.claude/deep/file; chmod 755 $PWD; : >.mcp.json' || true"#;
    for kernel in Kernel::each([Kernel::THIS, Kernel::UBUNTU_24]) {
        let project = with_branches(kernel);
        project.shell(script).assert_note("git was stopped");
        assert_eq!(project.read(".claude/deep/file"), "own\n");
    }
}
