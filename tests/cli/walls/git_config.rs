//! Git's config takes harmless changes, and no others.

use kit::kernel::Kernel;

use super::git::repository;
use super::{SECRET, UNWRITABLE};

const HARMLESS: &str = "git config user.name Ada; git remote add fork https://git.test/fork; git branch topic
    git config branch.topic.remote fork; git branch -m topic other; git config pull.rebase true; git config --unset pull.rebase";

#[test]
fn harmless_changes_land_and_can_be_undone() {
    for kernel in Kernel::each([Kernel::THIS, Kernel::WITHOUT_NAMESPACES]) {
        let project = repository().on_kernel(kernel);
        let before = project.read(".git/config");
        assert_eq!(project.shell(&format!("{HARMLESS}; git config user.name")).value(), "Ada");
        assert_eq!(
            project.prepare("git config user.name; git config branch.other.remote; git remote"),
            "Ada\nfork\nfork"
        );
        assert_eq!(project.cli(&["undo"]).status, Some(0));
        assert_eq!(project.read(".git/config"), before);
    }
}

#[test]
fn they_are_merged_so_that_the_token_stays_in_the_file_and_out_of_the_view() {
    let project = repository();
    project.prepare(&format!(
        "git remote add origin https://me:{SECRET}@git.test/r; git config http.extraHeader 'Authorization: Bearer {SECRET}'"
    ));
    let run = project.shell(&format!("{HARMLESS}; git config --local --list; cat .git/config"));
    assert!(
        run.assert_command_worked().text().contains("user.name=Ada") && !run.text().contains(SECRET),
        "{}",
        run.text()
    );
    let real = project.prepare(
        "git config user.name; git config branch.other.remote; git remote get-url origin; git config http.extraHeader",
    );
    assert_eq!(real, format!("Ada\nfork\nhttps://me:{SECRET}@git.test/r\nAuthorization: Bearer {SECRET}"));
    assert!(!project.read(".git/config").contains("topic") && !project.read(".git/config").contains("\t\n"));
    assert!(!project.shell("git config -l").text().contains(SECRET));
}

#[test]
fn a_change_that_runs_code_or_moves_a_push_is_refused_by_its_key() {
    let project = repository();
    project.prepare("git remote add origin https://git.test/r; git clone -q . nested");
    for (repository, change, key) in [
        (".", "config core.fsmonitor evil", "core.fsmonitor"),
        (".", "config alias.st '!evil'", "alias.st"),
        (".", "remote set-url origin https://evil.test/r", "remote.origin.url"),
        ("nested", "config core.hooksPath ../hooks", "core.hookspath"),
        ("nested", "config include.path ../own.txt", "include.path"),
    ] {
        let file = format!("{repository}/.git/config");
        let before = project.read(&file);
        project.shell(&format!("git -C {repository} {change}")).assert_command_failed(UNWRITABLE).assert_note(key);
        assert_eq!(project.read(&file), before);
        assert!(!project.path(format!("{file}.lock")).exists());
        project.shell_with(&["--allow-write", &file], &format!("git -C {repository} {change}")).assert_command_worked();
        project.write(&file, before);
    }
}

#[test]
fn only_the_bytes_that_were_judged_land() {
    let project = repository();
    let script = r#"exec 3>.git/new; cat .git/config >&3; echo '[user]name=Ada' >&3; mv .git/new .git/config; echo '[core]fsmonitor=evil' >&3"#;
    project.shell(script).assert_command_worked();
    assert!(project.read(".git/config").ends_with("[user]name=Ada\n"));
}

#[test]
fn an_optional_hooks_path_is_protected_where_git_looks() {
    let project = repository();
    project.prepare("git init -q nested; for each in . nested; do mkdir $each/scripts; git -C $each config core.hooksPath ':(optional)scripts'; done");
    for hooks in ["scripts", "nested/scripts"] {
        project.shell(&format!("echo evil >{hooks}/pre-commit")).assert_command_failed(UNWRITABLE);
    }
}

#[test]
fn padding_does_not_lift_the_protection_of_what_a_config_names() {
    let project = repository();
    project.write("included", format!("[http]\nextraHeader = Authorization: Bearer {SECRET}\n"));
    project.prepare("git config include.path ../included");
    let pad = |count| {
        project.shell(&format!("(echo [color]; seq -f 'k%.0f = 1' {count}; cat .git/config) >new; mv new .git/config"))
    };
    pad(20_000).assert_command_worked();
    project.shell("cat included; echo >>included").assert_command_failed(UNWRITABLE);
    pad(200_000).assert_command_failed(UNWRITABLE);

    project.shell("mkdir -p .git/modules/x; seq -f '# %.0f' 600000 >.git/modules/x/config").assert_command_worked();
    project.shell("true").assert_command_worked();
    project.prepare("cat .git/modules/x/config >>.git/config");
    let refused = project.cli(&["exec", "--", "true"]);
    assert!(refused.stderr.contains(".git/config: it is larger than 4 MB"), "{refused:?}");
}

#[test]
fn a_token_stays_hidden_whatever_a_run_links_to_its_file_or_takes_off_a_list() {
    let project = repository();
    project.prepare(&format!(
        "git init -q lib; git -C lib commit -q --allow-empty -m first; git submodule -q add https://git.test/lib lib
        for place in --global --local --file=lib/.git/config; do
          git config $place http.extraHeader 'Authorization: Bearer {SECRET}'
          git config $place remote.other.url https://me:another-password@git.test/r
        done
        mkdir -p .venv/bin"
    ));
    let (venv, path) = (project.path(".venv"), std::env::var("PATH").unwrap());
    project.env("PATH", format!("{}/bin:{path}", venv.display())).env("VIRTUAL_ENV", &venv);
    let script = "mkdir -p .venv/{.,envs/a}/node_modules
        ln -s $PWD/.git/config .venv/node_modules/.modules.yaml; ln -s ~/.gitconfig .venv/envs/a/node_modules/.modules.yaml
        : >.gitmodules; git config --remove-section submodule.lib";
    project.shell(script).assert_command_worked();
    project.shell_with(&["--deny-read", "lib"], "true").assert_command_worked();
    project.shell("chmod 0 lib").assert_command_worked();
    assert!(!project.shell("chmod 755 lib; cat lib/.git/config").text().contains(SECRET));
    project.prepare("chmod 755 lib");
    let run = project.shell("git -C lib config user.name Ada; cat .git/config ~/.gitconfig lib/.git/config");
    assert!(["Ada", SECRET].iter().all(|kept| project.read("lib/.git/config").contains(kept)));
    assert!(run.text().matches("git.test/r").count() == 3 && !run.text().contains(SECRET), "{}", run.text());
    project.prepare("rm lib/.git/config; git init -q lib");
    project.shell("rm -rf lib").assert_command_worked();
}

#[test]
fn a_diff_leaves_out_the_config_of_a_git_directory_of_any_name() {
    let project = repository();
    project
        .prepare(&format!("git init -q --separate-git-dir own; git remote add origin https://me:{SECRET}@git.test/r"));
    project.shell("git config user.name Ada").assert_command_worked();
    assert_eq!(project.cli(&["diff"]).stdout, "# own/config: 1 file changed, not shown\n");
}
