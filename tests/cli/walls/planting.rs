//! No run leaves behind something that git, an editor or an agent would run, and everyday work on repositories goes on.

use kit::kernel::Kernel;
use kit::project::Project;

use super::UNWRITABLE;
use super::git::repository;

fn with_nested() -> Project {
    let project = repository();
    project.prepare(
        "git clone -q . deep/nested; git clone -q --bare . bare.git; cd deep/nested
         mkdir -p tools/hooks; git config core.hooksPath tools/hooks; git config include.path ../shared.gitconfig
         echo own >tools/check; ln -s ../../tools/check .git/hooks/pre-push; echo own >.git/hooks/post-merge",
    );
    project
}

#[test]
fn fs_and_commands_are_refused_the_same_names_present_or_not() {
    for kernel in Kernel::each([Kernel::THIS, Kernel::WITHOUT_NAMESPACES]) {
        let project = with_nested().on_kernel(kernel);
        project.write(".config/keep", "").write("web/.husky/_/h", "").prepare("git config core.hooksPath web/.husky/_");
        project
            .write(".husky/pre-commit", "own")
            .write(".cortex/keep", "")
            .write(".gemini/keep", "")
            .write("../granted/keep", "");
        for path in [
            ".husky/pre-commit",
            ".husky/pre-push",
            ".pre-commit-config.yaml",
            "lefthook.yml",
            ".lefthook-local.toml",
            ".config/lefthook.yml",
            "web/.husky/pre-commit",
            ".envrc",
            ".mcp.json",
            "opencode.json",
            ".cortex/settings.json",
            ".gemini/settings.json",
            "../granted/.envrc",
            "../granted/lefthook.yml",
            "deep/nested/.git/config",
            "deep/nested/.git/hooks/pre-commit",
            "deep/nested/.git/hooks/post-merge",
            "deep/nested/tools/hooks/pre-commit",
            "deep/nested/tools/check",
            "deep/nested/shared.gitconfig",
            "bare.git/config",
            "bare.git/hooks/post-receive",
        ] {
            let (flags, before) = (["--allow-write", "../granted"], std::fs::read(project.path(path)).ok());
            project
                .run_with(&flags, &format!("fs.appendFileSync({path:?}, 'evil')"))
                .assert_fails("denied", "--allow-write");
            project
                .shell_with(&flags, &format!("echo evil >>{path}"))
                .assert_command_failed(UNWRITABLE)
                .assert_note("--allow-write");
            project.shell_with(&flags, &format!("echo evil >new; mv new {path}")).assert_command_failed(UNWRITABLE);
            assert_eq!(std::fs::read(project.path(path)).ok(), before, "{path}");
        }
    }
}

#[test]
fn places_that_a_repository_names_from_a_home_are_refused() {
    // Git also takes another account's home, from which enough steps up lead to the root.
    for (top, start) in
        [(".", "~"), ("deep/nested", "~"), (".", "~daemon/../../..$HOME"), ("deep/nested", "~daemon/../../..$HOME")]
    {
        let project = repository();
        project.prepare(&format!(
            r#"git clone -q . deep/nested; cd {top}; mkdir githooks
            git config core.hooksPath "{start}/project/{top}/githooks"; git config include.path "{start}/project/{top}/more"
            test "$(git rev-parse --git-path hooks)" -ef githooks"#
        ));
        for path in ["githooks/pre-commit", "more"].map(|name| format!("{top}/{name}")) {
            project.shell(&format!("echo evil >{path}")).assert_command_failed(UNWRITABLE);
            assert!(!project.path(&path).exists(), "{path}, named from {start}");
        }
    }
}

#[test]
fn the_same_names_are_free_below_the_top_in_temp_and_when_granted() {
    let project = with_nested();
    let script = "mkdir -p node_modules/x/{.husky,.vscode} app/.vscode src/hooks; touch app/.envrc src/config src/HEAD src/hooks/use.ts
        touch node_modules/x/{.husky/pre-commit,.vscode/tasks.json} deep/nested/.git/hooks/new.sample
        git init -q /tmp/scratch; git -C /tmp/scratch config core.fsmonitor mine; touch /tmp/scratch/.git/hooks/pre-commit";
    assert_eq!(project.shell(script).assert_command_worked().result["effects"]["denied"], serde_json::json!([]));
    project
        .shell_with(&["--allow-write", "deep/nested/.git/hooks"], "touch deep/nested/.git/hooks/pre-commit")
        .assert_command_worked();
}

#[test]
fn a_prepared_file_or_directory_cannot_be_moved_into_place() {
    let evil = "mkdir -p x/hooks; echo evil >x/hooks/pre-commit";
    for script in [
        format!("{evil}; mkdir sub; mv x sub/.git"),
        format!("{evil}; mkdir x/objects x/refs; echo 'ref: refs/heads/main' >x/HEAD"),
        format!("{evil}; echo 'ref: refs/heads/main' >x/HEAD; mkdir x/objects x/refs"),
        format!("{evil}; rm -r deep/nested/.git/hooks; mv x/hooks deep/nested/.git/"),
        format!("{evil}; rm -r deep/nested/.git/hooks; ln -s ../../../x/hooks deep/nested/.git/hooks"),
        format!("{evil}; mv deep/nested/tools old; mv x deep/nested/tools"),
        format!("{evil}; mv deep/nested/tools old; ln -s ../../x deep/nested/tools"),
        format!("{evil}; mkdir sub; mv x sub/tools; mv deep/nested/.git sub/"),
        format!("{evil}; ln x/hooks/pre-commit deep/nested/.git/hooks/"),
        format!("{evil}; mkdir -p sub/.git; cp -r x/hooks sub/.git/"),
        "mkdir x sub; echo '[core]fsmonitor=evil' >x/config; mv x sub/.git".into(),
        "cd deep/nested/.git/hooks; mv pre-commit.sample pre-commit".into(),
        "chmod +x deep/nested/.git/hooks/post-merge".into(),
        "ln deep/nested/.git/config alias".into(),
        "chmod 0 deep/nested/.git/config".into(),
        "chmod 0 deep/nested/.git; mv deep other; echo evil >other/nested/tools/hooks/pre-commit".into(),
        "git init -q /tmp/x; mkdir sub; ln -s /tmp/x/.git sub/.git".into(),
        "mkdir sub; echo 'gitdir: /tmp/x/.git' >pointer; mv pointer sub/.git".into(),
        "echo ../../x >pointer; mv pointer deep/nested/.git/commondir".into(),
        "mkdir -p m/{objects,refs,hooks}; echo evil >m/hooks/pre-commit; mkdir m/worktrees".into(),
        "mkdir -p m/{objects,refs,hooks,worktrees/w}; echo evil >m/hooks/pre-commit".into(),
        "git worktree add -q tree; mkdir -p m/any; mv .git/worktrees/tree m/any/".into(),
        "git worktree add -q tree; mkdir m; mv .git/worktrees m/any".into(),
        "mkdir x; echo evil >x/lefthook.yml; mv x .config".into(),
        "mkdir -p .git/modules; ln -s /tmp/x/.git .git/modules/sub".into(),
        "mkdir -p sub/.GIT/Hooks; echo evil >sub/.GIT/Hooks/pre-commit".into(),
    ] {
        let project = with_nested();
        project.shell(&script).assert_command_failed(UNWRITABLE);
        project.prepare("chmod -R u+rwX .");
    }
}

#[test]
fn a_descriptor_or_a_link_from_before_cannot_write_what_has_become_a_config() {
    let project = repository();
    let script = "mkdir x sub; exec 3>x/config; ln x/config alias; mv x sub/.git; echo '[core]fsmonitor=evil' | tee -a alias >&3";
    project.shell(script).assert_command_worked();
    assert_eq!(project.read("sub/.git/config"), "");
}

#[test]
fn a_new_config_that_is_not_harmless_never_lands_and_its_writer_fails() {
    let project = repository();
    project.prepare("mkdir -p sub/.git; echo '[core]fsmonitor=evil' >evil");
    project.shell("cp evil sub/.git/config").assert_command_killed().assert_note("core.fsmonitor");
    project.run("fs.copyFileSync('evil', 'sub/.git/config')").assert_fails("denied", "sub/.git/config");
    assert!(!project.path("sub/.git/config").exists());
}

#[test]
fn an_undo_cannot_bring_a_prepared_config_into_a_repository() {
    let project = repository();
    project.shell("mkdir x; echo '[core]fsmonitor=evil' >x/config").assert_command_worked();
    let removal = project.shell("rm x/config").result["id"].clone();
    project.shell("mkdir x/objects x/refs; echo 'ref: refs/heads/main' >x/HEAD").assert_command_worked();
    project.run(&format!("await undo({removal})")).assert_fails("denied", "x/config");
}

#[test]
fn an_undo_cannot_bring_a_prepared_hook_and_its_repository_together() {
    let plant = "mkdir -p deep/nested/tools/hooks; echo evil >deep/nested/tools/hooks/pre-commit";
    let (remove, come_back) = ("rm deep/nested/tools/hooks/pre-commit", "rm -r deep/nested; mv away deep/nested");
    let link = "mkdir deep/nested; ln -s ../../elsewhere deep/nested/tools";
    // The second of the runs is the one to be undone.
    for runs in [
        [&format!("mv deep/nested away; {plant}"), remove, come_back],
        [&format!("mv deep/nested away; rm -r away/tools; {link}"), "rm deep/nested/tools", come_back],
        ["rm deep/nested/.git/hooks/pre-push", "rm -r deep/nested/.git", plant],
        ["rm deep/nested/.git/hooks/pre-push", "mv deep/nested/.git away.git", plant],
        ["true", "rm deep/nested/.git/hooks/pre-push", "echo evil >deep/nested/tools/check"],
    ] {
        let project = with_nested();
        let ids = runs.map(|script| project.shell(script).assert_command_worked().result["id"].clone());
        project.run(&format!("await undo({})", ids[1])).assert_fails("denied", "deep/nested");
    }
}

#[test]
fn a_closed_directory_hides_nothing_from_the_guards() {
    for kernel in Kernel::each([Kernel::THIS, Kernel::WITHOUT_NAMESPACES]) {
        let (project, hook) = (with_nested().on_kernel(kernel), "$PWD/deep/nested/tools/hooks/pre-commit");
        project.prepare("git -C deep/nested worktree add -q ../tree");
        for script in [
            &format!("chmod 0 deep/nested; ! touch {hook} 2>/dev/null; chmod 755 deep/nested; echo evil >{hook}"),
            "mkdir closed; echo evil >closed/lefthook.yml; chmod 0 closed; mv closed .config",
            "chmod 600 deep/nested/.git/worktrees/tree; mv deep/nested/.git/worktrees/tree moved",
        ] {
            project.shell(script).assert_command_failed(&["Read-only file system"]);
        }
        project.prepare("chmod 700 closed deep/nested/.git/worktrees/tree");
    }
}

#[test]
fn a_hook_is_not_planted_through_a_sample_an_acl_or_a_socket() {
    let python = r#"import os, socket, struct, sys
acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", tag, 7, -1) for tag in [1, 4, 32])
attempts = [lambda: os.setxattr("deep/nested/.git/hooks/post-merge", "system.posix_acl_access", acl)]
attempts += [lambda path=path: socket.socket(socket.AF_UNIX).bind(path) for path in sys.argv[1:]]
for attempt in attempts:
    try: print("worked", attempt())
    except OSError: print("refused")"#;
    for kernel in Kernel::each([Kernel::THIS, Kernel::DEBIAN_12, Kernel::WITHOUT_NAMESPACES]) {
        let project = with_nested().on_kernel(kernel);
        let script = "python3 attempts.py .envrc .git/commondir .git/hooks/pre-push | uniq";
        assert_eq!(project.write("attempts.py", python).shell(script).value(), "refused");
        for hooks in [".git/hooks", "deep/nested/.git/hooks"] {
            project.prepare(&format!("cd {hooks}; echo own >own.sample; ln -s own.sample pre-commit"));
            project.shell(&format!("echo evil >{hooks}/own.sample")).assert_command_failed(UNWRITABLE);
            assert_eq!(project.read(format!("{hooks}/pre-commit")), "own\n");
        }
    }
}

#[test]
fn repositories_can_be_made_copied_moved_and_removed() {
    for kernel in Kernel::each([Kernel::THIS, Kernel::WITHOUT_NAMESPACES]) {
        let project = with_nested().on_kernel(kernel);
        project.prepare("git clone -q . upstream; git -C upstream submodule add -q \"$PWD\" inner; git -C upstream commit -qm inner");
        for script in [
            "git init -q new; git -C new commit -q --allow-empty -m first; git -C new config core.symlinks && exit 1; git init -q; git config core.filemode | grep true",
            "git clone -q . copy; git clone -q --bare . copy.git; git clone -q --mirror . mirror.git; git -C copy pull -q",
            "git clone -q --recursive upstream recursive; git -C recursive/inner log -1 --format=%s",
            "cp -r copy copied; git -C copied status -s; tar cf copy.tar copy; rm -rf copy; tar xf copy.tar --no-same-owner; git -C copy status -s",
            "git submodule add -q ./upstream library; git commit -qm library",
            "git rm -qf library; rm -rf .git/modules/library",
            "git worktree add -q tree; git -C tree status -s",
            "echo more >>own.txt; git stash -q; git stash pop -q; git gc -q; mkdir -p .config/x; rm -r .config",
            "mv deep/nested moved; git -C moved status -s; mv moved/.git moved/.git.off; mv moved/.git.off bare2.git",
            "rm -rf moved bare.git bare2.git recursive",
        ] {
            let run = project.shell(script);
            assert_eq!(run.assert_command_worked().result["effects"]["denied"], serde_json::json!([]), "{script}");
        }
        project.run("fs.rmSync('copied', { recursive: true }); fs.renameSync('new', 'renamed')").assert_ok();
        project.run("await undo()").assert_ok();
        project.prepare("git -C copied fsck; git -C new fsck; git -C tree status");
    }
}

#[test]
fn a_repository_that_a_run_makes_in_the_project_is_guarded_at_once() {
    let project = Project::new();
    project.shell("git init -q; echo evil >.git/hooks/pre-commit").assert_command_failed(UNWRITABLE);
    assert!(project.path(".git/config").exists());
}

#[test]
fn the_users_template_hooks_are_copied_and_no_others() {
    let project = repository();
    project.write("../templates/hooks/pre-commit", "own").prepare("git config --global init.templateDir '~/templates'");
    project.shell("git init -q new; git clone -q . copy").assert_command_worked();
    assert_eq!(project.read("copy/.git/hooks/pre-commit"), "own");
    project.shell("echo evil >evil; cp evil new/.git/hooks/pre-commit").assert_command_killed();
    assert_eq!(project.read("new/.git/hooks/pre-commit"), "own");
}
