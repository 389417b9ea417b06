//! Runs on the Sprites stand-in, and its faults as a run meets them.

use serde_json::json;

use crate::docker::host_server;
use crate::place::{Kind, Place};
use crate::{Cases, named};
use kit::project::eventually;
use kit::server::Server;

pub const CASES: Cases<fn()> = named![
    the_project_is_the_sprites_and_packages_stay_here,
    loopback_is_the_sprites,
    a_terse_proxy_refuses_ends_and_carries_as_the_other_does,
    a_bad_gateway_is_tried_a_few_times_only,
    output_survives_the_faults_of_exec,
    a_dropped_connection_ends_the_run_and_nothing_is_repeated,
    a_pause_between_runs_is_not_noticed,
    the_token_is_in_no_url_error_or_command,
    only_what_a_sprite_enforces_is_accepted,
];

fn the_project_is_the_sprites_and_packages_stay_here() {
    let place = Place::new(Kind::StandIn);
    let project = &place.project;
    project.write("host-only", "").write("../tiny/package.json", r#"{"name": "tiny", "version": "1.0.0"}"#);
    project
        .write("../tiny/index.js", "module.exports = require('./seven')")
        .write("../tiny/seven.js", "module.exports = 7");
    project.write("../.pi/agent/pi-run-code.json", r#"{"packages": {"tiny": "file:~/tiny"}}"#);
    let code = format!(
        "fs.outputFileSync('sub/made', 'x');
         return [process.cwd(), os.homedir(), os.userInfo().username, fs.existsSync({:?}), tiny, require('tiny')]",
        project.path("host-only")
    );
    assert_eq!(project.run(&code).value(), json!(["/workspace/project", "/home/sprite", "sprite", false, 7, 7]));
    assert_eq!(place.stand_in().sh(&place.sprite, "cat /workspace/project/sub/made"), "x");
    assert!(!project.path("sub").exists());
    project.run("fs.watch('.')").assert_fails("runtime", "ENOSYS");
    let gone = "const file = fs.openSync('gone', 'w'); fs.unlinkSync('gone'); fs.writeSync(file, 'x')";
    project.run(gone).assert_fails("runtime", "ENOENT");

    let mut server = Server::start(project, &[]);
    for (cwd, expected) in [
        (json!("sub"), "/workspace/project/sub"),
        (json!(project.path("sub")), "/workspace/project/sub"),
        (json!("/tmp"), "/tmp"),
    ] {
        server.request(1, "run", json!({ "code": "process.cwd()", "cwd": cwd }));
        assert_eq!(server.result().value(), expected);
    }
    assert_eq!(project.run_with(&["--sprite-cwd", "/home/sprite/it's"], "process.cwd()").value(), "/home/sprite/it's");
    assert_eq!(project.run_with(&["--backend", "local"], "fs.existsSync('host-only')").value(), true);
}

fn loopback_is_the_sprites() {
    let (place, port) = (Place::new(Kind::StandIn), host_server("200 OK", "host"));
    let code = format!(
        "$`node -e ${{\"require('http').createServer((_, r) => r.end('sprite')).listen(8080)\"}}`.nothrow();
         const there = await retry(300, 100, () => fetch('http://localhost:8080'));
         const [error] = await require('events').once(require('net').connect({port}, '127.0.0.1'), 'error');
         return [await there.text(), error.code]"
    );
    let run = place.project.run(&code);
    assert_eq!(run.assert_note("service").value(), json!(["sprite", "ECONNREFUSED"]));
}

fn a_terse_proxy_refuses_ends_and_carries_as_the_other_does() {
    let place = Place::faulty();
    place.stand_in().fault("terseProxy", json!({}));
    // With no length and no chunks, only the end of the connection ends this reply.
    let code = r#"const refused = await fetch('http://localhost:8080').catch((error) => error.cause.code);
        const server = `require('http').createServer(async (request, reply) => {
            reply.socket.end('HTTP/1.0 200 OK\\r\\n\\r\\n' + (await require('stream/consumers').text(request)).length);
        }).listen(8080)`;
        await jobs.start('web', `node -e ${quote(server)}`);
        const reply = await retry(300, 100, () => fetch('http://localhost:8080', { method: 'POST', body: 'x'.repeat(1e5) }));
        return [refused, await reply.text()]"#;
    assert_eq!(place.project.run_with(&["--timeout-ms", "60000"], code).value(), json!(["ECONNREFUSED", "100000"]));
}

fn a_bad_gateway_is_tried_a_few_times_only() {
    for route in ["^WS .*/exec$", "^WS .*/proxy$"] {
        let place = Place::faulty();
        place.stand_in().fault("answer", json!({ "status": 502, "route": route }));
        place.project.run("await fetch('http://localhost:8080')").assert_fails("backend", "HTTP 502");
        let sockets = place.stand_in().requests().iter().filter(|request| request.starts_with("WS ")).count();
        assert!(sockets <= 12, "{sockets} attempts for {route}");
    }
}

fn output_survives_the_faults_of_exec() {
    let place = Place::faulty();
    for (fault, options) in [
        ("lateAttach", json!({ "bytes": 16384 })),
        ("stderrOnStdout", json!({})),
        ("closeWithoutFrames", json!({ "times": 2 })),
        ("earlyTextExit", json!({})),
        ("noSignalCapability", json!({})),
        ("rateLimit", json!({ "times": 2, "bodySeconds": 0 })),
        ("delay", json!({ "times": 1, "ms": 1000 })),
    ] {
        place.stand_in().fault(fault, options);
        let code = "const { stdout, stderr, exitCode } = await $({ input: 'in', quiet: true, nothrow: true })`cat >&2; seq 50000; exit 3`;
            return [stdout.length, stderr, exitCode]";
        assert_eq!(place.project.run(code).value(), json!([288894, "in", 3]), "{fault}");
        place.stand_in().control("clearFaults", json!({}));
    }
}

fn a_dropped_connection_ends_the_run_and_nothing_is_repeated() {
    let place = Place::faulty();
    let sh = |script: &str| place.stand_in().sh(&place.sprite, script);
    for (round, reset) in [(1, false), (2, true)] {
        place.stand_in().fault("dropOutput", json!({ "afterBytes": 100_000, "reset": reset }));
        let code = "await retry(3, () => $`echo once >> /tmp/count; seq 100000; exec sleep 4321`)";
        place.project.run(code).assert_fails("backend", "was lost. What was running");
        assert_eq!(sh("wc -l < /tmp/count"), format!("{round}\n"));
        assert_eq!(sh("cat /proc/[0-9]*/comm | grep -cx 'sleep\\|seq' || true"), "0\n");
        place.stand_in().control("clearFaults", json!({}));
    }
}

fn a_pause_between_runs_is_not_noticed() {
    let place = Place::faulty();
    let mut server = Server::start(&place.project, &[]);
    for cold in [false, true, false] {
        server.run("await $`echo run >> count`").assert_ok();
        place.stand_in().control("pause", json!({ "cold": cold }));
    }
    assert_eq!(server.run("fs.readFileSync('count', 'utf8')").value(), "run\n".repeat(3));

    // Once its shells are open, a run makes no request.
    eventually("a run needed no new shell", || {
        place.stand_in().control("clearRequests", json!({}));
        server.run("await $`true`; fs.statSync('.')").assert_ok();
        place.stand_in().requests().is_empty()
    });
    place.stand_in().api("DELETE", &format!("/v1/sprites/{}", place.sprite), json!(null));
    server.run("await $`true`").assert_fails("backend", &place.sprite);
}

fn the_token_is_in_no_url_error_or_command() {
    let place = Place::faulty();
    let (project, token) = (&place.project, &place.stand_in().token);
    let config = |url: &str| json!({ "baseURL": url, "tokenEnv": "MINE" }).to_string();
    project
        .env("MINE", token)
        .env("SPRITES_TOKEN", "wrong")
        .write("../.pi/agent/sprites.json", config(&place.stand_in().url));
    let flags = ["--sprite", &place.sprite, "--profile", "host", "--allow-env", "*"];
    let code = "[process.env, (await $`cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline`.nothrow().quiet()).stdout]";
    let mut seen = project.run_with(&flags, code).assert_ok().text().to_owned();
    place.stand_in().fault("answer", json!({ "status": 401, "body": { "error": format!("bad token {token}") } }));
    seen += project.run_with(&flags, "1").assert_fails("backend", "token").text();
    assert!(!(seen + &place.stand_in().requests().join("\n")).contains(token));

    // An untrusted project cannot have it sent elsewhere.
    project.write(".pi/sprites.json", config("http://127.0.0.1:1"));
    place.stand_in().control("clearFaults", json!({}));
    project.run_with(&flags, "1").assert_ok().assert_note("sprites.json is not trusted");
    project.run_with(&["--sprite", "any", "--trust"], "1").assert_fails("backend", "127.0.0.1:1");
    project
        .write("../.pi/agent/pi-run-code.json", "{}")
        .write(".pi/sprites.json", r#"{"sprite": "one"}"#)
        .cli(&["trust"]);
    project
        .write(".pi/sprites.json", r#"{"sprite": "two"}"#)
        .run("1")
        .assert_fails("config", "has changed since it was trusted");
    project.env("MINE", "").env("SPRITES_TOKEN", "").run_with(&flags, "1").assert_fails("backend", "set MINE");
}

fn only_what_a_sprite_enforces_is_accepted() {
    let place = Place::new(Kind::StandIn);
    for flags in [
        ["--profile", "read-only"],
        ["--profile", "none"],
        ["--deny-read", "a"],
        ["--allow-write", "a"],
        ["--deny-net", "a.test"],
    ] {
        assert_eq!(place.project.run_with(&flags, "1").assert_fails("config", "only wall").status, Some(2));
    }
    place.project.run_with(&["--profile", "host"], "await $`true`").assert_ok();
}
