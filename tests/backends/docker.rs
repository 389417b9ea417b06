//! The project's container, its walls, and what goes wrong around it.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, symlink};

use serde_json::{Value, json};

use crate::place::{Kind, Place, docker, unique};
use crate::{Cases, named};
use kit::server::Server;

pub const CASES: Cases<fn()> = named![
    the_container_is_locked_down_and_kept_warm,
    the_rules_of_the_project_hold_for_commands_and_for_fs,
    each_profile_has_its_own_container,
    what_the_container_does_to_the_project_can_be_undone,
    what_is_outside_the_mounts_is_the_containers,
    files_belong_to_the_calling_user,
    a_commit_is_by_the_user,
    without_bash_values_are_quoted_for_dash,
    bash_will_do_as_sh,
    loopback_is_the_containers,
    an_image_is_built_from_a_trusted_dockerfile,
    the_engine_is_that_of_the_current_context,
    an_existing_container_is_used_as_it_is,
    a_rule_that_docker_cannot_enforce_is_refused,
    what_cannot_be_reached_is_an_error_and_nothing_runs_here,
];

fn inspect(id: &str) -> Value {
    serde_json::from_str::<Value>(&docker(&["inspect", id])).unwrap()[0].take()
}

/// Answers each request with `body`, for as long as the tests run.
pub fn host_server(status: &'static str, body: &'static str) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let _ = stream.read(&mut [0; 4096]);
            let _ = write!(
                stream,
                "HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}",
                body.len()
            );
        }
    });
    port
}

fn the_container_is_locked_down_and_kept_warm() {
    let place = Place::new(Kind::Debian);
    place.backend(json!({ "kind": "docker", "image": "debian:test", "memoryMb": 256, "processes": 99 }));
    let code =
        "[os.hostname(), (await $`grep -E '^(CapBnd|NoNewPrivs)' /proc/self/status; stat -f -c %T /tmp`).lines(),
        (await $`touch /usr/new`.nothrow().quiet()).stderr.includes('Read-only'),
        await fs.writeFile('/usr/new', '').catch((error) => error.code)]";
    let first = place.project.run(code).assert_note("writableRoot").value();
    assert_eq!(place.project.run(code).value(), first);
    let [id] = &place.containers()[..] else { panic!("not one container") };
    assert_eq!(first, json!([id, ["CapBnd:\t0000000000000000", "NoNewPrivs:\t1", "tmpfs"], true, "EROFS"]));
    let limits = &inspect(id)["HostConfig"];
    assert_eq!([&limits["Memory"], &limits["PidsLimit"]], [256 << 20, 99]);

    place.backend(json!({ "image": "debian:test", "writableRoot": true }));
    place.project.run("await $`touch /usr/new`").assert_ok();
}

fn the_rules_of_the_project_hold_for_commands_and_for_fs() {
    let place = Place::new(Kind::Debian);
    let project = &place.project;
    project.write(".git/HEAD", "ref: refs/heads/main\n").write(".git/config", "").write(".git/hooks/pre-push", "");
    project.write("secret/key", "fake").write("token", "fake").write("frozen", "same").write("../notes/a", "granted");
    let flags = ["--deny-read", "secret", "--deny-read", "token", "--deny-write", "frozen", "--allow-read", "../notes"];
    let code = r#"
        const sh = (script) => $({ quiet: true, nothrow: true })`sh -c ${script}`;
        const done = [];
        for (const file of [".git/config", ".git/hooks/new", "frozen", "secret/new", "../notes/a", "free", ".git/free"]) {
          if ((await sh(`echo x >> ${file}`)).ok) done.push(`sh ${file}`);
          await fs.appendFile(file, "x").then(() => done.push(`fs ${file}`), () => {});
          // By way of a link that only the container has.
          await sh(`ln -sfn "$PWD/${file}" /tmp/link`);
          await fs.appendFile("/tmp/link", "x").then(() => done.push(`link ${file}`), () => {});
        }
        if ((await sh("mv .git moved")).ok) done.push("moved");
        await sh("mkdir .pi");
        for (const script of ["cat token", "echo x >> token"]) if ((await sh(script)).ok) done.push(script);
        return [done, (await sh("cat secret/key token ../notes/a")).stdout, await fs.readFile("token").catch((e) => e.code)];"#;
    let run = project.run_with(&flags, code);
    let done = ["sh free", "fs free", "link free", "sh .git/free", "fs .git/free", "link .git/free"];
    assert_eq!(run.value(), json!([done, "granted", "EACCES"]));
    run.assert_note("it can make git run code").assert_note("set aside");
    assert!(!project.path(".pi").exists());
}

fn what_the_container_does_to_the_project_can_be_undone() {
    let place = Place::new(Kind::Debian);
    let project = place.project.write("src/main.ts", "main").write("notes", "old").write("other", "old");
    let before = kit::tree::Tree::of(&project.dir());
    let run = project.run("fs.writeFileSync('other', 'new'); await $`rm -r src; echo new >notes; touch made`");
    assert!(run.assert_ok().text().contains("removed 1, changed 2, created 1"), "{}", run.text());
    assert_eq!(project.cli(&["undo"]).status, Some(0));
    before.assert_same(&kit::tree::Tree::of(&project.dir()), run.text());
}

fn each_profile_has_its_own_container() {
    let place = Place::new(Kind::Busybox);
    place.backend(json!({ "image": "busybox:test", "network": "host" }));
    place.project.write("file", "text").write(".vscode/tasks.json", "");
    let code = "const ok = async (script) => (await $({ quiet: true, nothrow: true })`sh -c ${script}`).ok;
        return [os.hostname(), await ok('cat file'), await ok('touch file'), await ok('touch .vscode/tasks.json')]";
    for (flags, rights, network) in [
        (&["--profile", "none", "--allow-shell"][..], [false, false, false], "none"),
        (&["--profile", "read-only"], [true, false, false], "none"),
        (&["--profile", "host"], [true, true, true], "host"),
    ] {
        let before = place.containers();
        let found = place.project.run_with(flags, code).value();
        assert_eq!(found.as_array().unwrap()[1..], rights, "{flags:?}");
        let new = place.containers().into_iter().find(|id| !before.contains(id)).unwrap();
        assert_eq!(inspect(&new)["HostConfig"]["NetworkMode"], network);
    }
    place.project.run_with(&["--profile", "none"], "fs.readFileSync('/etc/hosts')").assert_fails("denied", "no files");
    place.project.run_with(&["--profile", "none"], "await $`true`").assert_fails("denied", "runs no commands");
}

fn what_is_outside_the_mounts_is_the_containers() {
    let place = Place::new(Kind::Busybox);
    let project = &place.project;
    project.write("../outside", "host").write("node_modules/tiny/index.js", "module.exports = 7");
    symlink("../outside", project.path("escape")).unwrap();
    symlink("/tmp/inside", project.path("inward")).unwrap();
    let code = "fs.writeFileSync('inward', 'container');
        return [['../outside', 'escape', '/usr/bin/env', '/bin/busybox'].map(fs.existsSync), (await $`cat /tmp/inside`).stdout, require('tiny')]";
    let run = project.run(code);
    assert_eq!(run.value(), json!([[false, false, false, true], "container", 7]));
    assert_eq!(run.result["effects"]["written"], json!(["/tmp/inside"]));
    assert_eq!(run.result["effects"]["commands"], json!([{ "command": "cat /tmp/inside", "exitCode": 0 }]));
    project.run("require('child_process').spawnSync('true', { argv0: 'x' }).error.code").assert_note("no `argv0`");
}

/// As root, this calls the binary as another user.
fn files_belong_to_the_calling_user() {
    let place = Place::new(Kind::Debian);
    let project = &place.project;
    let (mut command, mut user) = (project.command(), rustix::process::geteuid().as_raw());
    if user == 0 {
        user = 4242;
        let socket = std::fs::metadata(crate::place::engine().trim_start_matches("unix://")).unwrap();
        let root = project.home().parent().unwrap().to_owned();
        assert!(std::process::Command::new("chown").arg("-R").arg("4242").arg(root).status().unwrap().success());
        let mut as_user = std::process::Command::new("setpriv");
        // It may pass through root's directories, to reach the binary and the socket.
        as_user.args(["--reuid=4242", &format!("--regid={}", socket.gid()), "--clear-groups"]);
        as_user.args(["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]).arg(command.get_program());
        as_user
            .env_clear()
            .envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))))
            .current_dir(project.dir());
        command = as_user;
    }
    let output =
        command.args(["run", "-e", "await $`touch made`; fs.writeFileSync('/tmp/made', '')"]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_eq!(project.path("made").metadata().unwrap().uid(), user);
}

fn a_commit_is_by_the_user() {
    let place = Place::new(Kind::Debian);
    let project = &place.project;
    let code = "(await $`cd /tmp; git init -q new; cd new; git commit -q --allow-empty -m x; git log -1 --format='%an %ce'`).stdout";
    for name in ["Zoë O'Neil", "Renamed"] {
        project.write("../.gitconfig", format!("[user]\nname = {name}\nemail = me@example.com\n"));
        assert_eq!(project.run(code).value(), format!("{name} me@example.com\n"));
    }
    assert_eq!(project.run_with(&["--profile", "none"], "process.env.GIT_AUTHOR_NAME ?? 0").value(), 0);
}

fn without_bash_values_are_quoted_for_dash() {
    let place = Place::new(Kind::Debian);
    place.backend(json!({ "dockerfile": "~/Dockerfile", "network": "none" }));
    place.project.write("../Dockerfile", "FROM debian:test\nRUN rm /usr/bin/bash\n");
    assert_eq!(place.project.run("(await $`readlink /proc/$$/exe; :`).stdout").value(), "/usr/bin/dash\n");
    place.project.run(include_str!("contract/commands.ts")).assert_ok();
}

fn bash_will_do_as_sh() {
    let place = Place::new(Kind::Debian);
    place.backend(json!({ "dockerfile": "~/Dockerfile", "network": "none" }));
    place.project.write("../Dockerfile", "FROM debian:test\nRUN ln -sf bash /usr/bin/sh\n");
    place.project.run(include_str!("contract/endings.ts")).assert_ok();
}

fn loopback_is_the_containers() {
    let port = host_server("200 OK", "host");
    let refused = format!("await fetch('http://localhost:{port}').then((r) => r.text(), (error) => error.cause.code)");
    let node = "node -e \"require('http').createServer((q, r) => q.pipe(r)).listen(8080)\"";
    let busybox = r#"mkdir -p cgi-bin; printf '#!/bin/sh\necho; head -c $CONTENT_LENGTH' >cgi-bin/echo; chmod +x cgi-bin/echo; httpd -f -p 8080"#;
    for (image, server) in [("busybox:test", busybox), ("pi:test", node)] {
        let place = Place::new(Kind::Busybox);
        place.backend(json!({ "image": image }));
        let code = format!(
            "$`sh -c ${{{}}}`.nothrow();
             const body = 'x'.repeat(200_000);
             const echoed = await retry(300, 100, () => fetch('http://127.0.0.1:8080/cgi-bin/echo', {{ method: 'POST', body }}));
             return [await echoed.text() === body, {refused}]",
            json!(server)
        );
        assert_eq!(place.project.run(&code).value(), json!([true, "ECONNREFUSED"]), "{image}");
    }
    let place = Place::new(Kind::Busybox);
    place.backend(json!({ "image": "busybox:test", "network": "host" }));
    assert_eq!(place.project.run(&refused).value(), "host");
    place
        .project
        .run_with(&["--profile", "read-only"], &format!("await fetch('http://localhost:{port}')"))
        .assert_fails("denied", "no network");
}

fn an_image_is_built_from_a_trusted_dockerfile() {
    let place = Place::new(Kind::Busybox);
    let project = &place.project;
    project.write("../.pi/agent/pi-run-code.json", "{}");
    project.write(".pi/pi-run-code.json", r#"{"backend": {"dockerfile": "Dockerfile", "network": "none"}}"#);
    project.write("Dockerfile", "FROM busybox:test\r\nCOPY data /data\r\nENV STAGE=one\r\n");
    project.write("data/in", "").write("data/out.key", "").write(".dockerignore", "\u{feff}**/*.key\r\n");
    let code = "[process.env.STAGE, fs.existsSync('/data/in'), fs.existsSync('/data/out.key')]";
    assert_eq!(project.run(code).assert_note("build and use the Dockerfile").value(), json!([null, false, false]));
    project.cli(&["trust"]);
    assert!(project.cli(&["run", "-e", "1"]).stderr.contains("COPY data /data"));
    assert_eq!(project.run(code).value(), json!(["one", true, false]));
    project.run("fs.writeFileSync('Dockerfile', '')").assert_fails("denied", "read-only");

    project.write("Dockerfile.dockerignore", "data/[^o]*").write("Dockerfile", "FROM busybox:test\nCOPY data /data\n");
    assert_eq!(project.run_with(&["--trust"], code).value(), json!([null, false, true]));

    project.write("Dockerfile", "FROM busybox:test\nENV STAGE=two\n");
    project.run(code).assert_fails("config", "has changed since it was trusted");
    assert_eq!(project.cli(&["exec", "--", "true"]).status, Some(2));
    project.run_with(&["--backend", "local"], code).assert_ok().assert_note("not trusted");
    assert_eq!(project.run_with(&["--trust"], code).value()[0], "two");
    project.write("Dockerfile", "FROM busybox:test\nRUN exit 9\n");
    project.run_with(&["--trust"], code).assert_fails("backend", "could not be built");
}

fn the_engine_is_that_of_the_current_context() {
    let place = Place::new(Kind::Busybox);
    let project = &place.project;
    let config = project.home().join(".docker");
    for (name, host) in [("rootless", crate::place::engine()), ("far", "ssh://far.invalid".to_owned())] {
        let mut client = project.command_for("docker");
        client.env_remove("DOCKER_HOST").args(["context", "create", name, "--docker", &format!("host={host}")]);
        assert!(client.output().unwrap().status.success());
    }
    project.write(config.join("config.json"), "\u{feff}{\"currentContext\": \"rootless\"}\r\n").env("DOCKER_HOST", "");
    let code = "fs.existsSync('/bin/busybox')";
    assert_eq!(project.run(code).value(), true);
    project.env("DOCKER_CONTEXT", "far").run(code).assert_fails("backend", "\"far\" uses ssh://");
    project.env("DOCKER_CONTEXT", "absent").run(code).assert_fails("backend", "\"absent\" does not exist");
    assert_eq!(project.env("DOCKER_HOST", crate::place::engine()).run(code).value(), true);
}

fn an_existing_container_is_used_as_it_is() {
    let (place, name) = (Place::new(Kind::Busybox), unique("existing"));
    let label = format!("pi-run-code.project={}", place.project.dir().display());
    docker(&[
        "run",
        "--detach",
        "--name",
        &name,
        "--label",
        &label,
        "--workdir",
        "/work",
        "--env",
        "OWN=1",
        "busybox:test",
        "sleep",
        "600",
    ]);
    place.project.write("host-only", "");
    let flags = ["--container", name.as_str()];
    let code = "fs.writeFileSync('/made', 'x'); return [process.cwd(), process.env.OWN, fs.readdirSync('.')]";
    assert_eq!(place.project.run_with(&flags, code).value(), json!(["/work", "1", []]));
    assert_eq!(docker(&["exec", &name, "cat", "/made"]), "x");
    place.project.run_with(&["--container", &name, "--profile", "read-only"], "1").assert_fails("config", "only wall");
    place.project.run_with(&["--container", &name, "--sprite-cwd", "/absent"], "1").assert_fails("config", "/absent");
    docker(&["exec", &name, "rmdir", "/work"]);
    docker(&["pause", &name]);
    let mut server = Server::start(&place.project, &flags);
    server.request(1, "run", json!({ "code": "process.cwd()" }));
    std::thread::sleep(std::time::Duration::from_millis(500));
    docker(&["unpause", &name]);
    assert_eq!(server.result().value(), "/work");
    docker(&["kill", &name]);
    place.project.run_with(&flags, "1").assert_fails("backend", "docker start");
    place.project.run_with(&["--container", "absent"], "1").assert_fails("backend", "env create absent");
}

fn a_rule_that_docker_cannot_enforce_is_refused() {
    let place = Place::new(Kind::Busybox);
    let project = &place.project;
    for (flags, words) in [
        (&["--allow-net", "example.test"][..], "allow.net or deny.net"),
        (&["--deny-net", "example.test"], "allow.net or deny.net"),
        (&["--deny-read", "/etc/passwd"], "outside what it mounts"),
        (&["--allow-read", "/"], "a project or grant at /"),
    ] {
        assert_eq!(project.run_with(flags, "1").assert_fails("config", words).status, Some(2));
    }
    project.write("tools/.keep", "");
    symlink("tools", project.path(".claude")).unwrap();
    project.run("1").assert_fails("config", ".claude stays as it is");
    assert!(place.containers().is_empty());

    std::fs::remove_file(project.path(".claude")).unwrap();
    place.backend(json!({ "image": "busybox:test", "network": "none" }));
    let flags = ["--allow-net", "example.test", "--deny-read", "~/private"];
    project.run_with(&flags, "await $`true`; await fetch('http://other.test')").assert_fails("denied", "allow.net");
}

fn what_cannot_be_reached_is_an_error_and_nothing_runs_here() {
    let place = Place::new(Kind::Busybox);
    let (project, code) = (&place.project, "fs.writeFileSync('ran', '')");
    let image = format!("127.0.0.1:{}/absent", host_server("404 Not Found", ""));
    let pulled = project.cli(&["run", "--image", &image, "-e", code]);
    assert!(pulled.stderr.contains("pulling the image") && pulled.stderr.contains("docker pull"), "{pulled:?}");

    // All of 127/8 is this machine, but only the usual address is taken for it.
    let forwarder = TcpListener::bind("127.0.0.2:0").unwrap();
    project.env("DOCKER_HOST", format!("tcp://{}", forwarder.local_addr().unwrap()));
    std::thread::spawn(move || {
        let (mut client, _) = forwarder.accept().unwrap();
        let mut engine =
            std::os::unix::net::UnixStream::connect(crate::place::engine().trim_start_matches("unix://")).unwrap();
        let (mut from_client, mut to_engine) = (client.try_clone().unwrap(), engine.try_clone().unwrap());
        std::thread::spawn(move || std::io::copy(&mut from_client, &mut to_engine));
        std::io::copy(&mut engine, &mut client)
    });
    project.run(code).assert_fails("backend", "another host");

    project.env("DOCKER_HOST", format!("unix://{}", project.path("absent.sock").display()));
    assert_eq!(project.run(code).assert_fails("backend", "set DOCKER_HOST").status, Some(1));
    project.env("DOCKER_HOST", crate::place::engine());
    place.backend(json!({ "image": "busybox:test", "network": "absent" }));
    project.run(code).assert_fails("backend", "not found");
    place.backend(json!("docker"));
    project.run(code).assert_fails("config", "--image NAME");
    assert!(!project.path("ran").exists());
}
