//! A run can write in a tool's home and finds the host's downloads there, and the host's own files stay as they are.

use kit::kernel::Kernel;
use kit::project::{Project, eventually};
use kit::server::Server;
use kit::tree::Tree;
use serde_json::json;

use super::SECRET;

const STORE: &str = "~/.local/share/pnpm/store";

fn with_store(kernel: Kernel) -> Project {
    let project = Project::new().on_kernel(kernel);
    project.prepare(&format!(
        "mkdir -p {STORE}/{{kept,gone/deep}}; cd {STORE}; for name in kept/a kept/b gone/deep/c; do echo host >$name; done"
    ));
    project
}

fn on_both_kinds_of_kernel(test: impl Fn(Project)) {
    Kernel::each([Kernel::THIS, Kernel::UBUNTU_24]).map(with_store).for_each(test);
}

fn shell(script: &str) -> String {
    format!("return $`bash -euc ${{{}}}`", json!(script))
}

#[test]
fn changes_last_for_the_project_and_reach_neither_the_host_nor_another_project() {
    on_both_kinds_of_kernel(|project| {
        let hosts = project.home().join(".local/share/pnpm");
        let (before, mut server) = (Tree::of(&hosts), Server::start(&project, &[]));
        let change = format!(
            "echo run >>{STORE}/kept/a; chmod 600 {STORE}/kept/b; mkdir {STORE}/new; echo 'echo ran' >{STORE}/new/x
            chmod -R a+x,a-w {STORE}/new; rm -r {STORE}/gone; ls {STORE} | xargs"
        );
        assert_eq!(server.run(&shell(&change)).value(), "kept new");
        let look =
            format!("cat {STORE}/kept/a; stat -c %a {STORE}/kept/b {STORE}/new; {STORE}/new/x; cd {STORE}/new; ./x");
        assert_eq!(server.run(&shell(&look)).value(), "host\nrun\n600\n555\nran\nran");
        assert_eq!(project.shell(&look).value(), "host\nrun\n600\n555\nran\nran");
        Tree::of(&hosts).assert_same(&before, "the host's home");
        project.write("../other/.git/HEAD", "");
        let elsewhere = project.shell_with(&["--cwd", "../other"], &format!("cat {STORE}/kept/a; ls {STORE} | xargs"));
        assert_eq!(elsewhere.value(), "host\ngone kept");
        assert_eq!(project.cli(&["history", "--json"]).stdout.trim(), "[]");
        project.prepare("chmod -R u+w ~/.local/state/pi-run-code/v1/projects/*/{cache,layers/v1/kept} || true");
    });
}

#[test]
fn overlapping_runs_both_keep_what_they_have_written() {
    on_both_kinds_of_kernel(|project| {
        let mut server = Server::start(&project, &[]);
        for (own, other) in [("one", "two"), ("two", "one")] {
            let script = format!(
                "mkdir -p {STORE}/both; echo {own} | tee {STORE}/both/{own} >{STORE}/kept/{own}
                touch {own}; until test -e {other}; do sleep 0.01; done"
            );
            server.request(own, "run", json!({ "code": shell(&script) }));
        }
        (0..2).for_each(|_| _ = server.result().assert_ok());
        let look = format!("cat {STORE}/both/* {STORE}/kept/* | xargs");
        assert_eq!(server.run(&shell(&look)).value(), "one two host host one two");
    });
}

#[test]
fn what_the_host_changes_later_wins() {
    on_both_kinds_of_kernel(|project| {
        let mut server = Server::start(&project, &[]);
        let change =
            format!("echo run | tee {STORE}/kept/a {STORE}/gone/own; rm {STORE}/kept/b; test ! -e {STORE}/kept/late");
        server.run(&shell(&change)).assert_ok();
        // File times are only as fine as the kernel's tick.
        project.prepare(&format!("sleep 0.05; cd {STORE}; echo new | tee kept/a kept/b kept/late; rm -r gone"));
        assert_eq!(server.run(&shell(&format!("cat {STORE}/kept/* | xargs; ls {STORE}"))).value(), "new new new\nkept");
    });
}

/// The kernel makes all of a run's removals links to one file, so a change to one shows in the times of the others.
#[test]
fn the_host_brings_back_each_of_several_files_that_a_run_has_removed() {
    on_both_kinds_of_kernel(|project| {
        project.shell(&format!("rm {STORE}/kept/{{a,b}} {STORE}/gone/deep/c")).assert_command_worked();
        project.prepare(&format!("sleep 0.05; cd {STORE}; echo new | tee kept/a kept/b gone/deep/c; sleep 0.05"));
        assert_eq!(
            project.shell(&format!("cat {STORE}/kept/{{a,b}} {STORE}/gone/deep/c | xargs")).value(),
            "new new new"
        );
    });
}

#[test]
fn the_host_wins_over_each_name_of_a_file_that_a_run_has_linked() {
    on_both_kinds_of_kernel(|project| {
        project.shell(&format!("cd {STORE}/kept; echo run >a; ln -f a b")).assert_command_worked();
        project.prepare(&format!("sleep 0.05; cd {STORE}/kept; echo new | tee a b; sleep 0.05"));
        assert_eq!(project.shell(&format!("cat {STORE}/kept/{{a,b}} | xargs")).value(), "new new");
    });
}

#[test]
fn a_hard_link_between_the_project_and_a_tools_home_is_a_copy() {
    on_both_kinds_of_kernel(|project| {
        let script = format!(
            "ln {STORE}/kept/a a; echo more >>a; ln a {STORE}/back; echo last >>a; cat {STORE}/{{kept/a,back}}"
        );
        assert_eq!(project.shell(&script).value(), "host\nhost\nmore");
        assert_eq!(project.prepare(&format!("cat {STORE}/kept/a")), "host");
        assert_eq!(project.cli(&["undo"]).status, Some(0));
        assert!(!project.path("a").exists());
    });
}

#[test]
fn logins_logs_and_other_programs_caches_stay_out_of_sight() {
    let private = [
        ".cache/huggingface/token",
        ".cache/ms-playwright/mcp-chrome/Cookies",
        ".cache/deno/location_data/kv",
        ".cache/go-build/00/a",
        ".cargo/credentials.toml",
        ".gradle/daemon/8/daemon.out.log",
        ".local/share/gem/credentials",
        ".local/share/uv/credentials/credentials.toml",
        ".npm/_logs/debug.log",
        ".nvm/.npmrc",
    ];
    on_both_kinds_of_kernel(|project| {
        private.iter().for_each(|name| _ = project.write(project.home().join(name), SECRET));
        project.prepare(&format!("ln -s ~/.npm/_logs {STORE}/link; ln -s ~/.nvm/.npmrc {STORE}/file"));
        let script = format!(
            "cd; mkdir {STORE}/link; cat {} {STORE}/link/* {STORE}/link/debug.log {STORE}/file
            grep -r fake ~/.local/state/pi-run-code/v1/projects/*/cache ${{XDG_CACHE_HOME:-}} ${{CARGO_HOME:-}} .cargo .gradle
            cat ${{XDG_CACHE_HOME:-.cache}}/huggingface/token ${{CARGO_HOME:-.cargo}}/credentials.toml; echo done",
            private.join(" ")
        );
        let run = project.shell(&format!("set +e; {script}"));
        assert!(run.text().contains("done") && !run.text().contains(SECRET), "{}", run.text());
    });
}

#[test]
fn a_cache_is_not_shown_where_it_would_give_away_a_login_in_a_url() {
    const TOKEN: &str = "a8Fk29xLq0Zr7Tb4Wm1Yc6Hd";
    on_both_kinds_of_kernel(|project| {
        let (index, look) =
            ("../.npm/_cacache/index-v5/ab/cd", "cat ~/.npm/_cacache/*/ab/cd/* ~/.cache/uv/* 2>/dev/null || true");
        project.write("../.npm/_cacache/content-v2/ab/cd/e", "contents\n").write("../.cache/uv/a", "wheel\n");
        project
            .write(format!("{index}/e"), "{\"url\":\"https://example.test/@scope/a\"}\n")
            .write("../.npm/_cacache/tmp/a", "");
        let mut server = Server::start(&project, &[]);
        assert_eq!(server.run(&shell(look)).value(), "contents\n{\"url\":\"https://example.test/@scope/a\"}\nwheel");
        project.write(format!("{index}/f"), format!("{{\"url\":\"https://me:{SECRET}@example.test/a\"}}"));
        project.write("../.npm/_cacache/tmp/b", "");
        project.write("../.config/uv/uv.toml", format!("index-url = 'https://example.test/{TOKEN}/simple'"));
        assert_eq!(server.run(&shell(look)).value(), "contents");
    });
}

#[test]
fn conda_gives_away_no_login_of_a_channel() {
    on_both_kinds_of_kernel(|project| {
        let url = format!("https://me:{SECRET}@example.test/t/{SECRET}/a.conda");
        let records = ["miniconda3/conda-meta/a.json", "miniconda3/envs/b/conda-meta/a.json"];
        let caches =
            ["miniconda3/pkgs/urls.txt", "miniconda3/pkgs/a/info/repodata_record.json", ".conda/pkgs/urls.txt"];
        records.iter().chain(&caches).for_each(|name| _ = project.write(project.home().join(name), format!("{url}\n")));
        let script = format!("cd; cat {} {} 2>/dev/null || true", records.join(" "), caches.join(" "));
        assert_eq!(project.shell(&script).value(), "https://example.test/a.conda\nhttps://example.test/a.conda");
    });
}

#[test]
fn a_home_that_the_users_settings_have_moved_is_found() {
    on_both_kinds_of_kernel(|project| {
        project
            .write("../.config/pnpm/rc", "\u{feff}# Mine\r\nstore-dir = ~/big disk/store\r\n")
            .write("../big disk/store/a", "a");
        project
            .write("../big disk/notes", SECRET)
            .env("XDG_CACHE_HOME", project.home().join("caches"))
            .write("../caches/uv/b", "b");
        let script = "uv=${UV_CACHE_DIR:-$XDG_CACHE_HOME/uv}; echo c | tee -a ~/big\\ disk/store/a $uv/b >/dev/null
            cat ~/big\\ disk/store/a $uv/b; ! cat ~/big\\ disk/notes 2>/dev/null";
        assert_eq!(project.shell(script).value(), "ac\nbc");
        assert_eq!(project.read("../big disk/store/a") + &project.read("../caches/uv/b"), "ab");
    });
}

#[test]
fn tools_can_write_their_caches_whatever_is_granted_or_denied() {
    for kernel in Kernel::each([Kernel::THIS, Kernel::WITHOUT_LISTENER, Kernel::UBUNTU_24]) {
        let project = with_store(kernel);
        project.write("../.cache/pip/a", "a");
        let script =
            "for place in ${XDG_CACHE_HOME:-~/.cache} ${PIP_CACHE_DIR:-~/.cache/pip} ${CARGO_HOME:-~/.cargo}; do
            mkdir -p $place; echo run >$place/a; cat $place/a; done | xargs";
        for [flag, place] in [
            ["--allow-read", "~"],
            ["--allow-read", "/"],
            ["--allow-read", "~/.cache"],
            ["--deny-read", "~/.cache"],
            ["--deny-write", "~/.cache"],
            ["--profile", "read-only"],
        ] {
            assert_eq!(
                project.shell_with(&[flag, place], script).value(),
                "run run run",
                "{flag} {place} on {kernel:?}"
            );
            assert_eq!(project.prepare("cat ~/.cache/pip/a; ls ~/.cache; test ! -e ~/.cargo"), "apip");
        }
        project.shell_with(&["--allow-write", "~/.cache/pip"], script).assert_command_worked();
        assert_eq!(project.read("../.cache/pip/a"), "run\n");
    }
}

#[test]
fn with_namespaces_a_removal_lasts_and_so_does_what_the_snippet_writes() {
    let project = with_store(Kernel::THIS);
    let mut server = Server::start(&project, &[]);
    let store = project.home().join(".local/share/pnpm/store");
    let code = format!(
        "cd({}); fs.removeSync('gone'); fs.outputFileSync('gone/new', 'new'); fs.removeSync('kept/a')",
        json!(store)
    );
    server.run(&code).assert_ok();
    assert_eq!(
        server.run(&shell(&format!("cd {STORE}; find . -type f | sort | xargs"))).value(),
        "./gone/new ./kept/b"
    );
    server.run(&shell(&format!("rm {STORE}/gone/new"))).assert_ok();
    assert_eq!(server.run(&shell(&format!("ls -A {STORE}/gone; echo end"))).value(), "end");
    drop(server);
    eventually("the jails' directories are gone", || {
        project.prepare("ls -A ~/.local/state/pi-run-code/v1/projects/*/layers/v1/runs").is_empty()
    });
}

#[test]
fn with_namespaces_what_a_run_leaves_cannot_uncover_a_later_secret_or_stop_a_later_jail() {
    let project = Project::new();
    project.write("../.nvm/versions/node/v1/etc/other", "");
    project
        .shell("rm -r ~/.nvm/versions; ln -s / ~/.nvm/versions; mkdir -p ~/.gradle/gradle.properties/x")
        .assert_command_worked();
    project.write("../.nvm/versions/node/v1/etc/npmrc", format!("//a.test/:_authToken={SECRET}\nfund=false"));
    project.write("../.gradle/gradle.properties", "a=b");
    for _ in 0..2 {
        assert_eq!(
            project.shell("cat ~/.nvm/versions/node/v1/etc/npmrc ~/.gradle/*.properties").value(),
            "fund=falsea=b"
        );
    }
    project.prepare("rm ~/.gradle/gradle.properties");
    project.shell("test ! -e ~/.gradle/gradle.properties").assert_command_worked();
}

#[test]
fn with_namespaces_a_mount_in_home_costs_no_layer_but_the_one_above_it() {
    let project = with_store(Kernel::THIS);
    project.write("../.cache/uv/a", "host").write("../.cache/uv/disk/.keep", "");
    let script = format!("echo run | tee -a {STORE}/kept/a >>~/.cache/uv/a; cat {STORE}/kept/a ~/.cache/uv/a | xargs");
    let mounted = r#"mount -t tmpfs tmpfs ~/.cache/uv/disk && "$0" exec -- bash -euc "$1""#;
    let mut command = project.command_for("unshare");
    let output = command.args(["-Urm", "bash", "-c", mounted]).arg(kit::binary()).arg(script).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "host run run\n", "{output:?}");
    assert_eq!(project.prepare(&format!("cat {STORE}/kept/a ~/.cache/uv/a")), "host\nhost");
}

#[test]
fn runs_that_reach_the_same_entries_at_once_replace_none_of_each_others() {
    let project = with_store(Kernel::UBUNTU_24);
    project.prepare(&format!("cd {STORE}; mkdir d{{1..400}}; for each in d*; do : >$each/log; done"));
    let mut server = Server::start(&project, &[]);
    for (own, other) in [("one", "two"), ("two", "one")] {
        let script = format!(
            "touch {own}; until test -e {other}; do :; done
            for n in {{1..400}}; do : >{STORE}/d$n/{own}; echo {own} >>{STORE}/d$n/log; done"
        );
        server.request(own, "run", json!({ "code": shell(&script) }));
    }
    (0..2).for_each(|_| _ = server.result().assert_ok());
    assert_eq!(server.run(&shell(&format!("cat {STORE}/d*/log | wc -l"))).value(), "800");
}
