//! Tools get their settings, without the credentials in them.

use kit::kernel::Kernel;
use kit::project::{Project, eventually};
use kit::server::Server;

use super::SECRET;
use super::git::repository;

#[test]
fn gits_own_config_is_shown_without_tokens() {
    for kernel in Kernel::each([Kernel::THIS, Kernel::WITHOUT_NAMESPACES]) {
        let project = repository().on_kernel(kernel);
        project.prepare(&format!(
            "git config --global 'url.https://me:{SECRET}@git.test/.insteadOf' https://git.test/
             git config --global include.path conf/work.gitconfig; mkdir -p ~/conf ~/.config/git
             git config -f ~/conf/work.gitconfig http.extraHeader 'Authorization: Bearer {SECRET}'
             echo {SECRET} >~/.config/git/credentials-work; git config -f ~/conf/work.gitconfig pull.ff only; git config -f ~/.config/git/config github.token {SECRET}"
        ));
        let run = project.shell("git config --list; cat ~/.gitconfig ~/conf/* ~/.config/git/* || true");
        assert!(run.text().contains("pull.ff=only") && run.text().contains("user.name=Test"), "{}", run.text());
        assert!(!run.text().contains(SECRET), "{}", run.text());
    }
}

#[test]
fn a_repositorys_config_is_shown_without_tokens_unless_it_is_granted() {
    Kernel::each([Kernel::THIS, Kernel::DEBIAN_12, Kernel::WITHOUT_NAMESPACES])
        .for_each(assert_repositorys_config_is_redacted);
}

fn assert_repositorys_config_is_redacted(kernel: Kernel) {
    let project = repository().on_kernel(kernel);
    project.prepare(&format!(
        "git clone -q . ../library; git submodule add -q ../library library; git worktree add -q ../linked
         for repository in . library; do git -C $repository remote add work https://me:{SECRET}@git.test/r; done"
    ));
    for (cwd, script) in
        [(".", "git remote -v; cat .git/config"), (".", "git -C library remote -v"), ("../linked", "git config -l")]
    {
        let run = project.shell_with(&["--cwd", cwd], script);
        assert!(run.text().contains("https://git.test/r") && !run.text().contains(SECRET), "{}", run.text());
    }
    assert!(!project.run("return fs.readFileSync('.git/config', 'utf8')").assert_ok().text().contains(SECRET));
    assert!(
        !project
            .shell_with(&["--profile", "read-only"], "git remote -v")
            .assert_command_worked()
            .text()
            .contains(SECRET)
    );
    assert_eq!(project.shell("git config user.name Ada; git config user.name").value(), "Ada");
    assert!(project.shell_with(&["--allow-read", ".git/config"], "git remote -v").text().contains(SECRET));
}

#[test]
fn a_run_cannot_hide_a_submodule_from_the_next_runs_redaction() {
    let project = repository();
    project.prepare(&format!(
        "git clone -q . ../library; git submodule add -q ../library libs/one
         git -C libs/one remote set-url origin https://me:{SECRET}@git.test/r"
    ));
    let hide = "rm -r libs .gitmodules; git config --remove-section submodule.libs/one; touch .git/modules/libs/config";
    project.shell(hide).assert_command_worked();
    assert!(!project.shell("cat .git/modules/libs/one/config").assert_command_worked().text().contains(SECRET));
}

#[test]
fn it_stays_redacted_when_the_users_own_git_replaces_it_during_a_run() {
    let project = repository();
    project.prepare(&format!("git remote add work https://me:{SECRET}@git.test/r"));
    let mut server = Server::start(&project, &[]);
    let code =
        "const seen = await $`touch started; until test -e go; do sleep 0.01; done; git remote -v; cat .git/config`
        return seen + fs.readFileSync('.git/config', 'utf8')";
    server.request(1, "run", serde_json::json!({ "code": code }));
    eventually("the run started", || project.path("started").exists());
    project.prepare("git config pull.ff only; touch go");
    let run = server.result();
    assert!(run.assert_ok().text().contains("git.test") && !run.text().contains(SECRET), "{}", run.text());
}

#[test]
fn a_toolchains_settings_are_shown_without_tokens() {
    let project = Project::new();
    let (npm, pip) = (
        format!("registry=https://kept.test/\n//kept.test/:_authToken={SECRET}\n"),
        format!("[global]\nindex-url = https://me:{SECRET}@kept.test/simple\n"),
    );
    let mise = format!("[env]\nAPI_TOKEN = \"{SECRET}\"\nSITE = \"kept.test\"\n");
    let exports = format!("export API_TOKEN='{SECRET}'\nexport SITE=kept.test\n");
    let conda = format!(r#"{{"env_vars": {{"API_TOKEN": "{SECRET}", "SITE": "kept.test"}}}}"#);
    let files = [
        (".virtualenvs/work/bin/postactivate", &exports),
        ("miniconda3/envs/work/conda-meta/state", &conda),
        (".nvm/versions/node/v22.1.0/etc/npmrc", &npm),
        ("tools/node/etc/npmrc", &npm),
        ("venv/pip.conf", &pip),
        (".virtualenvs/work/pip.conf", &pip),
        (".config/mise/config.toml", &mise),
    ];
    files.iter().for_each(|(path, text)| _ = project.write(project.home().join(path), text));
    project.prepare("mkdir -p ~/tools/node/{bin,include/node}");
    project.env("VIRTUAL_ENV", project.home().join("venv"));
    project.env("PATH", format!("{}/tools/node/bin:{}", project.home().display(), std::env::var("PATH").unwrap()));
    for (path, _) in files {
        let run = project.run(&format!("return fs.readFileSync('../{path}', 'utf8') + await $`cat ~/{path}`"));
        assert!(run.text().matches("kept.test").count() == 2 && !run.text().contains(SECRET), "{path}: {}", run.text());
    }
}
