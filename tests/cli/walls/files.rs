use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use super::{SECRET, UNREADABLE, UNWRITABLE, populated};
use kit::project::Project;
use kit::server::Server;

const READ_HOME: [&str; 2] = ["--allow-read", "~"];

#[test]
fn a_denial_is_catchable_and_names_what_allows_it() {
    let project = populated();
    let read = "fs.readFileSync(os.homedir() + '/.ssh/key', 'utf8')";
    let denied = project.run(read);
    denied
        .assert_fails("denied", ".ssh/key")
        .assert_fails("denied", "--allow-read")
        .assert_fails("denied", "\"allow\"");
    assert_eq!((denied.status, denied.result["effects"]["denied"].as_array().unwrap().len()), (Some(1), 1));
    assert_eq!(project.run(&format!("try {{ {read} }} catch (error) {{ return error.code }}")).value(), "EACCES");
    project
        .run(&format!("try {{ {read} }} catch (error) {{ throw new Error(`wrapped: ${{error.message}}`) }}"))
        .assert_fails("denied", "");
    assert_eq!(project.run_with(&["--allow-read", "~/.ssh"], read).value(), SECRET);
    project
        .run_with(&["--allow-read", "~/.ssh", "--deny-read", "~/.ssh/key"], read)
        .assert_fails("denied", "--deny-read");
}

#[test]
fn each_profile_grants_what_its_column_says() {
    let project = populated();
    let code = "const works = (attempt) => Promise.try(attempt).then(() => 'y', (error) => (error.code ?? error.cause?.code) === 'EACCES' ? '-' : error.message);
        const attempts = [
          () => fs.readFileSync('own.txt'), () => fs.readFileSync('../notes.txt'), () => fs.readFileSync('../.token'),
          () => fs.rmSync(fs.mkdtempSync('/tmp/profile-'), { recursive: true }), () => fs.writeFileSync('new.txt', ''),
          () => fs.writeFileSync('../new.txt', ''), () => require('child_process').execFileSync('/bin/true'),
        ];
        (await Promise.all(attempts.map(works))).join('')";
    for (profile, rights) in
        [("none", "-------"), ("read-only", "y--y--y"), ("workspace", "y--yy-y"), ("host", "yyyyyyy")]
    {
        assert_eq!(project.run_with(&["--profile", profile], code).value(), rights, "{profile}");
    }
    project.run_with(&["--profile", "none"], "await $`true`").assert_fails("denied", "--allow-shell");
    let shell_only = ["--profile", "none", "--allow-shell"];
    assert_eq!(project.run_with(&shell_only, "await $`echo ran >/dev/null; [[ $BASH ]] && echo ran`").value(), "ran");
    project.shell_with(&shell_only, "cat own.txt").assert_command_failed(UNREADABLE);
    project.shell_with(&["--profile", "read-only"], "touch own.txt").assert_command_failed(UNWRITABLE);
}

#[test]
fn no_spelling_reaches_a_hidden_file() {
    let project = populated();
    let home = project.home();
    symlink(home.join(".ssh"), project.path("to-hidden")).unwrap();
    symlink("../.token", project.path("relative")).unwrap();
    symlink(&home, project.path("to-home")).unwrap();
    let home = home.display();
    for path in [
        "../.ssh/key",
        "../project/../.token",
        "to-hidden/key",
        "relative",
        "to-home/.token",
        &format!("/proc/self/root{home}/.token"),
        &format!("/proc/thread-self/root{home}/.ssh/key"),
    ] {
        project.run(&format!("fs.readFileSync({path:?})")).assert_fails("denied", "");
        project.run(&format!("require(path.resolve({path:?}))")).assert_fails("denied", "");
        project.shell(&format!("cat {path}")).assert_command_failed(UNREADABLE);
    }
    for code in [
        "fs.linkSync('../.token', 'copy')",
        "fs.renameSync('../.token', 'copy')",
        "fs.cpSync('../.ssh', 'copy', { recursive: true })",
    ] {
        project.run(code).assert_fails("denied", "");
    }
    project.shell("ln ../.token copy || mv ../.token copy; cat copy").assert_command_failed(UNWRITABLE);
    for path in ["to-home/notes.txt", &format!("/proc/self/root{home}/notes.txt")] {
        assert_eq!(
            project.run_with(&READ_HOME, &format!("fs.readFileSync({path:?}, 'utf8') + await $`cat {path}`")).value(),
            "notesnotes"
        );
    }
}

#[test]
fn nothing_outside_the_project_can_be_changed() {
    let project = populated();
    symlink("../notes.txt", project.path("link")).unwrap();
    for code in [
        "fs.writeFileSync('link', 'x')",
        "fs.chmodSync('link', 0o777)",
        "fs.truncateSync('../notes.txt')",
        "fs.linkSync('../notes.txt', 'hard')",
        "fs.rmSync('../notes.txt')",
        "fs.renameSync('../notes.txt', 'taken')",
        "process.chdir('..'); fs.writeFileSync('notes.txt', 'x')",
        "fs.writeFileSync(`/proc/self/fd/${fs.openSync('link')}`, 'x')",
    ] {
        assert_ne!(project.run_with(&READ_HOME, code).kind(), "ok", "{code}");
    }
    for script in [
        "echo x >link",
        "chmod 777 link",
        "touch link",
        "ln ../notes.txt hard",
        "rm ../notes.txt",
        "exec 3<link; echo x >/dev/fd/3",
    ] {
        project.shell_with(&READ_HOME, script).assert_command_failed(UNWRITABLE);
    }
    assert_eq!(project.read("../notes.txt"), "notes");
    assert_ne!(std::fs::metadata(project.path("link")).unwrap().permissions().mode() & 0o777, 0o777);
    project.shell_with(&["--allow-write", "~/notes.txt"], "echo x >link; chmod 600 link").assert_command_worked();
}

#[test]
fn a_parent_swapped_during_the_call_reaches_nothing() {
    let project = populated();
    // An emulator needs longer than the default allows.
    let run = project.write("real/key", "harmless").run_with(
        &["--cpu-ms", "200000"],
        "fs.symlinkSync('../.ssh', 'decoy');
         $({ quiet: true, nothrow: true })`while :; do mv -T real parent; mv -T parent real; mv -T decoy parent; mv -T parent decoy; done`;
         await sleep(1);
         const seen = new Set();
         for (let i = 0; i < 200_000 && (i < 5000 || seen.size < 3); i++) {
           try { seen.add(fs.readFileSync('parent/key', 'utf8')) } catch (error) { seen.add(error.code) }
         }
         return [...seen].filter((outcome) => outcome !== 'ELOOP').sort()",
    );
    assert_eq!(run.value(), json!(["EACCES", "ENOENT", "harmless"]));
}

#[test]
fn a_deny_holds_inside_the_project_and_its_parent_cannot_be_moved() {
    let project = populated();
    project.write("conf/keys/live", SECRET).write("conf/frozen.txt", "frozen").write("conf/open.txt", "open");
    let flags = ["--deny-read", "conf/keys", "--deny-write", "conf/frozen.txt"];
    project.shell_with(&flags, "cat conf/keys/live").assert_command_failed(UNREADABLE).assert_note("--deny-read");
    for script in
        ["echo x >conf/frozen.txt", "mv conf/open.txt conf/frozen.txt", "mv -T conf moved", "mv -T conf/keys conf/out"]
    {
        project.shell_with(&flags, script).assert_command_failed(UNWRITABLE);
    }
    for code in [
        "fs.renameSync('conf', 'moved')",
        "fs.renameSync('conf/open.txt', 'conf/frozen.txt')",
        "fs.readdirSync('conf/keys')",
    ] {
        project.run_with(&flags, code).assert_fails("denied", "");
    }
    project
        .shell_with(&flags, "cat conf/frozen.txt >conf/open.txt; mv conf/open.txt conf/copy.txt")
        .assert_command_worked();
}

#[test]
fn with_namespaces_a_deny_holds_under_the_host_profile() {
    let project = populated();
    project
        .shell_with(&["--profile", "host", "--deny-read", "~/.ssh"], "cat ~/.ssh/key")
        .assert_command_failed(UNREADABLE);
    project
        .shell_with(&["--profile", "host", "--deny-read", "~/.ssh"], "cat ~/.token >/dev/null; touch ~/new")
        .assert_command_worked();
}

#[test]
fn with_namespaces_commands_keep_their_devices_when_nothing_may_be_written() {
    let project = populated();
    for profile in ["workspace", "host"] {
        let flags = ["--profile", profile, "--deny-write", "/"];
        project.shell_with(&flags, "head -c 1 /dev/urandom >/dev/null").assert_command_worked();
        project.shell_with(&flags, "touch own.txt").assert_command_failed(UNWRITABLE);
    }
    project.run_with(&["--deny-read", "/dev"], "await $`true`").assert_note("hides /dev/null");
}

#[test]
fn agents_and_editors_config_is_read_only_unless_named() {
    let project = populated();
    project.write(".pi/settings.json", "{}").write("real-editor/tasks.json", "{}");
    symlink("real-editor", project.path(".vscode")).unwrap();
    for script in ["echo x >.pi/settings.json", "mv -T .pi old", "echo x >.vscode/tasks.json", "mv -T real-editor old"]
    {
        project.shell(script).assert_command_failed(UNWRITABLE).assert_note("--allow-write");
    }
    project.shell("rm .vscode").assert_command_failed(UNWRITABLE).assert_note("keeps it in place");
    project.run("fs.writeFileSync('.pi/settings.json', '')").assert_fails("denied", "--allow-write");
    project.shell_with(&["--allow-write", "~"], "mv -T ~/project ~/moved").assert_command_failed(UNWRITABLE);
    project.shell_with(&["--allow-write", ".pi"], "echo x >.pi/settings.json").assert_command_worked();
}

#[test]
fn without_a_broker_a_protected_path_that_does_not_exist_yet_is_refused_or_reported() {
    let project = Project::new().on_kernel(kit::kernel::Kernel::WITHOUT_LISTENER);
    project.run("fs.mkdirSync('.pi')").assert_fails("denied", ".pi");
    project.run("fs.writeFileSync('.envrc', '')").assert_fails("denied", ".envrc");
    assert_eq!(project.shell("ls -A").value(), "", "no placeholder appears");

    let run = project.shell("mkdir -p .pi/extensions; echo planted >.pi/extensions/a.ts; touch .envrc; chmod 500 .");
    run.assert_command_worked().assert_note(".envrc").assert_note("set aside");
    assert!(!project.path(".pi").exists());
    assert_eq!(project.prepare("ls -A"), "");
}

#[test]
fn temp_is_private_to_the_project_and_shared_by_its_runs() {
    let (project, other) = (Project::new(), Project::new());
    let on_host = tempfile::Builder::new().prefix("pi-run-code-test-").tempfile_in("/tmp").unwrap();
    let name = on_host.path().display();
    project.run(&format!("fs.readFileSync('{name}')")).assert_fails("runtime", "ENOENT").assert_note("/tmp");
    project.shell(&format!("cat {name}")).assert_command_failed(UNREADABLE).assert_note("/tmp");
    project.shell_with(&["--allow-read", "/tmp"], &format!("cat {name}")).assert_command_worked();

    let notes = project.shell("echo kept >/tmp/result").notes();
    assert_eq!(std::fs::read_to_string(notes.rsplit(' ').next().unwrap()).unwrap(), "kept\n");
    assert_eq!(project.run("fs.readFileSync('/tmp/result', 'utf8')").value(), "kept\n");
    assert_eq!(other.run("fs.readdirSync('/tmp')").value(), json!([]));
}

#[test]
fn a_project_under_tmp_or_behind_symlinks_works() {
    let project = populated();
    let elsewhere = tempfile::Builder::new().prefix("pi-run-code-test-").tempdir_in("/tmp").unwrap();
    std::fs::create_dir(elsewhere.path().join("app")).unwrap();
    symlink(project.dir(), project.home().join("../project-link")).unwrap();
    symlink(project.home(), project.home().join("../home-link")).unwrap();
    project.env("HOME", project.home().join("../home-link"));
    for directory in [elsewhere.path().join("app"), project.home().join("../project-link")] {
        let flags = ["--cwd", directory.to_str().unwrap(), "--allow-read", "~"];
        project.shell_with(&flags, "echo made >made.txt; cat ~/notes.txt").assert_command_worked();
        assert_eq!(std::fs::read_to_string(directory.join("made.txt")).unwrap(), "made\n");
        project.shell_with(&flags, "cat ~/.token").assert_command_failed(UNREADABLE);
    }
}

#[test]
fn home_as_the_project_uncovers_nothing() {
    let project = populated();
    project.shell_with(&["--cwd", ".."], "cat notes.txt").assert_command_worked();
    project.shell_with(&["--cwd", ".."], "touch new").assert_command_failed(UNWRITABLE);
    for flags in [&["--cwd", ".."][..], &["--cwd", "..", "--allow-write", "~"]] {
        project.shell_with(flags, "cat .token").assert_command_failed(UNREADABLE);
    }
}

#[test]
fn tool_config_is_shown_without_its_credentials() {
    let project = populated();
    project.write("../.npmrc", format!("registry=http://localhost:1/\n//localhost:1/:_authToken={SECRET}\n"));
    project.write("../.cargo/credentials.toml", SECRET);
    let run = project.shell("cat ~/.npmrc; npm config get registry; cat ~/.cargo/credentials.toml || true");
    assert!(run.text().matches("localhost:1/").count() >= 2 && !run.text().contains(SECRET), "{}", run.text());
}

#[test]
fn a_spare_is_not_used_once_what_it_hides_has_changed() {
    let project = populated();
    let mut server = Server::start(project.write(".env", "old"), &["--deny-read", ".env", "--allow-read", "~"]);
    server.run("1").assert_ok();
    for round in 0..3 {
        // Saved twice as editors do it, which can bring the first inode number back.
        for _ in 0..2 {
            std::fs::rename(project.write("saving", SECRET).path("saving"), project.path(".env")).unwrap();
        }
        project.write(format!("../.new-{round}"), SECRET).write(format!("../plain-{round}"), "plain");
        let run = server
            .run(&format!("await $({{ nothrow: true }})`cat .env ~/.new-{round} ~/plain-{round} 2>/dev/null`.text()"));
        assert_eq!(run.value(), "plain");
    }
}

#[test]
fn a_dot_file_that_appears_during_a_run_stays_hidden() {
    let project = populated();
    let mut server = Server::start(&project, &READ_HOME);
    let code =
        "print('waiting'); return $({ nothrow: true, quiet: true })`until [ -e go ]; do sleep 0.01; done; cat ~/.late`";
    server.request(1, "run", json!({ "code": code }));
    server.message();
    project.write("../.late", SECRET).write("go", "");
    server.result().assert_command_failed(UNREADABLE);
}
