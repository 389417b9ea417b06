//! The default profiles read a list. All else is hidden, and says so.

use std::process::Command;

use kit::kernel::Kernel;
use kit::project::{Finished, Project};
use kit::server::Server;
use serde_json::json;

use super::{SECRET, UNREADABLE};

const PRIVATE: [&str; 4] = ["../other/.env", "../Downloads/key.pem", "../snap/browser/logins.json", "../../disk/data"];

fn lived_in() -> Project {
    let project = Project::new();
    PRIVATE.iter().chain(&["../.ssh/key"]).for_each(|path| _ = project.write(path, SECRET));
    project
}

/// Puts directories of home at the start of the `PATH`.
fn with_path(project: &Project, directories: &[&str]) {
    let own = directories.iter().map(|name| project.home().join(name).display().to_string());
    project.env("PATH", Vec::from_iter(own.chain([std::env::var("PATH").unwrap()])).join(":"));
}

#[test]
fn the_rest_of_home_and_of_the_machine_is_hidden() {
    for kernel in Kernel::each([Kernel::THIS, Kernel::WITHOUT_NAMESPACES]) {
        let project = lived_in().on_kernel(kernel);
        for (path, profile) in PRIVATE.into_iter().zip(["workspace", "read-only"].into_iter().cycle()) {
            let flags = ["--profile", profile];
            project.run_with(&flags, &format!("fs.readFileSync({path:?})")).assert_fails("denied", "--allow-read");
            project
                .shell_with(&flags, &format!("cat {path}"))
                .assert_command_failed(UNREADABLE)
                .assert_note("--allow-read");
            assert_eq!(project.shell_with(&["--allow-read", path], &format!("cat {path}")).value(), SECRET);
        }
        project.shell("grep -q root /etc/passwd; ls /usr/share /sys >/dev/null").assert_command_worked();
    }
}

#[test]
fn a_grant_of_home_or_of_the_root_brings_back_all_but_the_dot_entries() {
    let project = lived_in();
    for (grant, readable) in [("~", &PRIVATE[..3]), ("/", &PRIVATE[..])] {
        let flags = ["--allow-read", grant];
        project.shell_with(&flags, &format!("cat {} >/dev/null", readable.join(" "))).assert_command_worked();
        project.shell_with(&flags, "cat ~/.ssh/key").assert_command_failed(UNREADABLE);
    }
    project.shell_with(&["--allow-read", "~"], "cat ../../disk/data").assert_command_failed(UNREADABLE);
}

#[test]
fn what_is_hidden_gets_a_note_and_what_is_absent_does_not() {
    let (project, on_host) = (lived_in(), tempfile::NamedTempFile::new_in("/tmp").unwrap());
    for hidden in ["../other/.env", "../.ssh/key", on_host.path().to_str().unwrap()] {
        let run = project.run(&format!("return fs.existsSync({hidden:?})"));
        assert_eq!(run.assert_note("--allow-read").value(), false);
    }
    for script in ["test -f ../other/.env || true", "ls ~/Downloads 2>/dev/null || true", "ls ~"] {
        project.shell(script).assert_note("--allow-read");
    }
    for absent in ["../package.json", "../.prettierrc", "../other/absent", "/absent/file", "/tmp/absent-7f3a"] {
        let code = format!(
            "try {{ fs.readFileSync({absent:?}) }} catch (error) {{ return [error.code, fs.existsSync({absent:?})] }}"
        );
        let run = project.run(&code);
        assert_eq!((run.value(), run.notes()), (json!(["ENOENT", false]), String::new()), "{absent}");
        assert_eq!(project.shell(&format!("cat {absent}")).assert_command_failed(&["No such file"]).notes(), "");
    }
    // What the user has denied does not even tell whether it exists.
    project
        .run_with(&["--deny-read", "../other"], "fs.readFileSync('../other/absent')")
        .assert_fails("denied", "deny.read");
}

#[test]
fn a_toolchain_is_shown_whole_if_its_layout_is_known() {
    let project = lived_in();
    project.prepare(
        r#"cd ~; mkdir -p tools/node/{bin,lib/node_modules/x} tools/own/bin tools/jdk/{bin,lib} bin linked/{bin,lib/python3.12}
        echo known >tools/node/lib/node_modules/x/data; echo known >tools/jdk/lib/modules; echo known >linked/lib/python3.12/os.py
        for program in tools/node/bin/known tools/own/bin/own linked/bin/python tools/script; do
          printf '#!/bin/sh\necho ran' >$program; chmod +x $program
        done
        ln -s ../tools/script bin/script; ln -s ../linked/bin/python bin/snake; ln -s ../.ssh/key bin/key; ln -s .. bin/home
        echo private | tee tools/own/notes tools/notes"#,
    );
    with_path(&project, &["tools/node/bin", "tools/own/bin", "bin", "."]);
    project.env("JAVA_HOME", project.home().join("tools/jdk")).env("GOROOT", project.home());
    let works = "known; own; script; snake; cat ~/tools/node/lib/node_modules/x/data $JAVA_HOME/lib/modules ~/linked/lib/*/os.py";
    assert_eq!(project.shell(works).value(), "ran\nran\nran\nran\nknown\nknown\nknown");
    for hidden in ["tools/own/notes", "tools/notes", "bin/key", "bin/home/other/.env", "Downloads/key.pem"] {
        project.shell(&format!("cat ~/{hidden}")).assert_command_failed(UNREADABLE);
    }
}

#[test]
fn a_toolchain_that_shares_its_directory_does_not_show_that() {
    let project = lived_in();
    project.prepare("cd ~; mkdir -p {.,other}/{bin,lib/node_modules}; touch {.,other}/lib/node_modules/file");
    project.prepare("cd ~; mkdir -p service/{bin,.git,lib/ruby} scripts; touch service/secrets.yml scripts/.env.local");
    with_path(&project, &["bin", "other/bin", "service/bin", "scripts"]);
    project.shell("cat ~/lib/node_modules/file ~/other/lib/node_modules/file").assert_command_worked();
    for hidden in ["other/.env", "Downloads/key.pem", "service/secrets.yml", "scripts/.env.local"] {
        project.shell(&format!("cat ~/{hidden}")).assert_command_failed(UNREADABLE);
    }
}

#[test]
fn a_link_that_a_run_puts_on_the_path_opens_nothing() {
    let project = lived_in();
    project.prepare("mkdir bin; chmod +x ~/Downloads/key.pem");
    with_path(&project, &["project/bin"]);
    project.shell("ln -s ~/Downloads/key.pem bin/tool").assert_command_worked();
    project.shell("cat bin/tool").assert_command_failed(UNREADABLE);
}

#[test]
fn certificates_that_a_variable_or_a_tools_config_names_are_readable() {
    let project = lived_in();
    for name in ["node", "aws", "git", "npm"] {
        project.write(format!("../Downloads/{name}.crt"), name);
    }
    project
        .write("../.gitconfig", "[http]\nsslCAInfo = ~/Downloads/git.crt\n")
        .write("../.npmrc", "cafile=~/Downloads/npm.crt\n");
    project
        .env("NODE_EXTRA_CA_CERTS", project.path("../Downloads/node.crt"))
        .env("AWS_CA_BUNDLE", project.path("../Downloads/aws.crt"));
    assert_eq!(project.shell("cat ~/Downloads/{node,aws,git,npm}.crt").value(), "nodeawsgitnpm");
    project.shell("cat ~/Downloads/key.pem").assert_command_failed(UNREADABLE);
}

#[test]
fn a_hidden_or_protected_place_is_so_through_a_second_mount() {
    let project = lived_in();
    project.write("denied", SECRET).write("open", "open").write(".envrc", "").prepare("mkdir -p ../../second mnt keys");
    let in_jail = |flags: &str, script: &str| {
        let mounts = "mount --bind ~ ../../second; mount --bind ~ mnt; mount --bind ~/.ssh keys";
        let mut command = Command::new("unshare");
        command
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("HOME", project.home())
            .current_dir(project.dir());
        command.args([
            "-rm",
            "sh",
            "-ec",
            &format!("{mounts}; exec \"$0\" exec --deny-read denied {flags} -- sh -c \"$1\""),
        ]);
        Finished::from(command.arg(kit::binary()).arg(script).output().unwrap())
    };
    let all = "--allow-write ../../second";
    assert_eq!(in_jail(all, "cat ../../second/project/open").stdout, "open");
    for (flags, script) in [
        ("", "cat mnt/Downloads/key.pem"),
        ("", "cat keys/key"),
        (all, "cat ../../second/.ssh/key"),
        (all, "cat ../../second/project/denied"),
        (all, "echo planted >../../second/project/.envrc"),
    ] {
        let finished = in_jail(flags, script);
        assert!(
            finished.status != Some(0) && finished.stderr.contains(script.rsplit('/').next().unwrap()),
            "{script}: {finished:?}"
        );
    }
    assert_eq!(project.read(".envrc"), "");
}

#[test]
fn a_refusal_asks_for_the_narrowest_grant_and_that_works() {
    for (code, entry) in [
        ("fs.writeFileSync('../x.txt', 'x', { flag: 'wx' })", "x.txt"),
        ("await $`echo x >~/x.txt`", "x.txt"),
        ("fs.appendFileSync('../Downloads/key.pem', 'x')", "Downloads/key.pem"),
        ("fs.writeFileSync('../Downloads/new', 'x')", "Downloads"),
        ("fs.mkdirSync('../new.d'); fs.writeFileSync('../new.d/a', 'x')", "new.d/"),
        ("await $`mkdir ~/new && touch ~/new/a`", "new/"),
        ("fs.mkdirSync('../new/deep', { recursive: true })", "new/"),
    ] {
        let project = lived_in();
        let (mut server, entry) =
            (Server::start(&project, &["--for-pi"]), format!("{}/{entry}", project.home().display()));
        let refused = server.run(code);
        let line = format!(r#"call run_code with "allow": {{"write": ["{entry}"]}}"#);
        assert!(refused.text().contains(&line) && !refused.text().contains(r#"{"read""#), "{code}: {}", refused.text());

        let before = project.prepare("cd; find . -path ./.local -prune -o -printf '%p %s\n' | sort");
        for code in ["1", code] {
            assert_eq!(project.prepare("cd; find . -path ./.local -prune -o -printf '%p %s\n' | sort"), before);
            server.request(1, "run", json!({ "code": code, "allow": { "write": [entry] } }));
            server.result().assert_ok();
        }
        server.run("fs.writeFileSync('../y.txt', '')").assert_fails("denied", "y.txt");
        assert_eq!(project.cli(&["undo"]).status, Some(0));
        assert_eq!(project.prepare("cd; find . -path ./.local -prune -o -printf '%p %s\n' | sort"), before, "{code}");
    }
}
