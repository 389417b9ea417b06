//! The global `jobs`. Its ports are tried in `kernels/jobs.rs`, and what every back end shares in `backends/jobs.rs`.

use kit::project::{Project, eventually};
use kit::server::{Server, descendants};
use serde_json::{Value, json};

const GLOBAL_CONFIG: &str = "../.pi/agent/pi-run-code.json";

fn request(server: &mut Server, method: &str, params: Value) -> Value {
    server.request(1, method, params);
    std::iter::repeat_with(|| server.message()).find(|message| message["id"] == 1).unwrap()
}

fn sleepers(server: &Server) -> usize {
    descendants(server.child.id()).iter().filter(|process| process.name == "sleep").count()
}

fn start_sleeper(server: &mut Server) {
    server.run("await jobs.start('idle', 'sleep 600')").assert_ok();
    eventually("the job is up", || sleepers(server) == 1);
}

#[test]
fn a_job_is_confined_and_the_next_result_tells_its_refusals_and_its_death_once() {
    let project = Project::new();
    project.write("../.ssh/key", "fake-secret").env("API_TOKEN", "fake-token");
    let mut server = Server::start(&project, &["--timeout-ms", "20000"]);
    let script = "until test -e go; do sleep 0.01; done; cat ~/.ssh/key; printenv API_TOKEN; echo x >~/x; exit 3";
    assert_eq!(server.run(&format!("await jobs.start('web', {script:?})")).assert_ok().notes(), "");
    project.write("go", "");
    eventually("it has died", || request(&mut server, "jobs", json!({}))["result"][0]["exitCode"] == 3);
    let next = server.run("jobs.logs('web')");
    next.assert_note(r#"the job "web" has ended with status 3"#).assert_note(".ssh/key is not allowed");
    assert!(!next.value().as_str().unwrap().contains("fake-"), "{}", next.text());
    assert!(!project.home().join("x").exists());
    assert_eq!(server.run("1").notes(), "");
}

#[test]
fn a_job_has_no_wall_limit_and_a_bounded_log() {
    let project = Project::new();
    let mut server = Server::start(project.write(GLOBAL_CONFIG, r#"{"limits": {"timeoutMs": 1}}"#), &[]);
    let mut run = |code: &str| {
        server.request(1, "run", json!({ "code": code, "timeoutMs": 60_000 }));
        server.result().value()
    };
    run("await jobs.start('noisy', 'sleep 0.2; seq 3000000')");
    let code = "const ended = await jobs.wait('noisy'), log = await jobs.logs('noisy');
        return [ended.exitCode, log.length < 300_000, /^\\[\\d+ earlier bytes left out\\]/.test(log), log.slice(-9)]";
    assert_eq!(run(code), json!([0, true, true, "\n3000000\n"]));
}

#[test]
fn a_bare_undo_passes_over_a_running_job_which_is_recorded_once_it_ends() {
    let project = Project::new();
    let mut server = Server::start(project.write("a.txt", "old").write("b.txt", "old"), &[]);
    server.run("fs.writeFileSync('a.txt', 'by a run')").assert_ok();
    let started = server.run("await jobs.start('build', 'printf job >b.txt; touch up; sleep 600')");
    eventually("the job has written", || project.path("up").exists());
    assert_eq!(project.cli(&["undo"]).status, Some(0));
    assert_eq!([project.read("a.txt"), project.read("b.txt")], ["old", "job"]);

    let id = started.result["jobs"][0].as_str().unwrap();
    server.run("await jobs.stop('build')").assert_note(&format!("undo(\"{id}\")"));
    assert_eq!(project.cli(&["undo", id]).status, Some(0));
    assert_eq!((project.read("b.txt"), project.path("up").exists()), ("old".into(), false));
}

#[test]
fn undoing_a_job_stops_at_a_file_that_the_user_has_edited_meanwhile() {
    for (is_edited, last_step) in [(true, "true"), (true, "echo more >>draft"), (false, "echo more >>draft")] {
        let project = Project::new();
        let mut server = Server::start(&project, &[]);
        let script = format!("echo job >draft; touch up; until test -e go; do sleep 0.01; done; {last_step}");
        server.run(&format!("await jobs.start('scaffold', {script:?})")).assert_ok();
        eventually("the job has written", || project.path("up").exists());
        std::thread::sleep(std::time::Duration::from_millis(700));
        is_edited.then(|| project.write("draft", "hours of work"));
        project.write("go", "");
        server.run("await jobs.wait('scaffold')").assert_ok();
        let undone = project.cli(&["undo"]);
        assert_eq!((undone.status, project.path("draft").exists()), (Some(is_edited.into()), is_edited), "{undone:?}");
    }
}

#[test]
fn a_job_ends_when_a_protected_file_is_no_longer_granted() {
    for granted in [".git/hooks", ".mcp.json"] {
        let project = Project::new();
        project.prepare("git init -q .");
        let config = json!({ "allow": { "write": [project.path(granted)] } }).to_string();
        let mut server = Server::start(project.write(GLOBAL_CONFIG, config), &[]);
        start_sleeper(&mut server);
        project.write(GLOBAL_CONFIG, "{}");
        server.run("1").assert_note(granted);
        assert_eq!(sleepers(&server), 0);
    }
}

#[test]
fn a_job_ends_when_a_right_is_taken_away_with_no_call_to_notice_it() {
    let granted = r#"{"allow": {"read": ["~/notes"], "env": ["API_TOKEN"]}}"#;
    for (narrower, words) in [
        (r#"{"allow": {"env": ["API_TOKEN"]}}"#, "its access to"),
        (r#"{"allow": {"read": ["~/notes"]}}"#, "the variable API_TOKEN"),
        (r#"{"allow": {"read": ["~/notes"], "env": ["API_TOKEN"]}, "profile": "read-only"}"#, "the workspace profile"),
        (r#"{"allow": {"read": ["~/notes"], "env": ["API_TOKEN"], "net": ["a.invalid"]}}"#, "a part of its network"),
        (r#"{"allow": {"read": ["~/notes"], "env": ["API_TOKEN"]}, "deny": {"write": ["src"]}}"#, "project/src"),
        (r#"{"deny": {"read": }}"#, "the config cannot be used"),
    ] {
        let project = Project::new();
        project.write(GLOBAL_CONFIG, granted).write("../notes/a", "").write("src/a", "").env("API_TOKEN", "fake");
        let mut server = Server::start(&project, &[]);
        start_sleeper(&mut server);
        project.write(GLOBAL_CONFIG, narrower);
        eventually("the job has been stopped", || sleepers(&server) == 0);
        server.run("1").assert_note(words);
    }
}

#[test]
fn a_job_outlasts_new_rights_and_ordinary_work_but_not_a_denied_file_that_is_replaced() {
    let project = Project::new();
    let mut server = Server::start(project.write(".env", "old"), &["--deny-read", ".env"]);
    start_sleeper(&mut server);
    project.write(GLOBAL_CONFIG, r#"{"allow": {"read": ["~/notes"]}}"#).write("../notes/a", "");
    project.write(".vscode/tasks.json", "{}").write("../.viminfo", "").write("node_modules/a/index.js", "");
    server.run("await $`git init -q .`").assert_ok();
    assert_eq!(server.run("jobs.list()").value(), json!([{ "name": "idle", "running": true, "exitCode": null }]));
    // An editor saves in this way, and the kernel then drops the mount that hid the file.
    std::fs::rename(project.write("draft", "new").path("draft"), project.path(".env")).unwrap();
    server.run("1").assert_note("it has lost its access to");
    assert_eq!(sleepers(&server), 0);
}

#[test]
fn a_job_gets_the_sessions_grants_until_they_are_revoked_and_never_a_calls_own() {
    let project = Project::new();
    let mut server = Server::start(project.write("../notes/a", "granted"), &[]);
    let code = "await jobs.start('idle', 'cat ~/notes/a; touch up; sleep 600');
        while (!fs.existsSync('up')) await sleep(10);
        while (!(await jobs.logs('idle'))) await sleep(10);
        return (await jobs.logs('idle')) == 'granted'";
    let start = |server: &mut Server, scope: &str| {
        server.request(1, "run", json!({ "code": code, "allow": { "read": ["~/notes"] }, "ask": true }));
        let ask = server.message();
        server.send_line(json!({ "jsonrpc": "2.0", "id": ask["id"], "result": { "scope": scope } }).to_string());
        server.result()
    };
    assert_eq!(start(&mut server, "once").assert_note("not what is for one call").value(), false);
    server.run("await jobs.stop('idle'); fs.rmSync('up')").assert_ok();
    assert_eq!(start(&mut server, "session").value(), true);
    let grant = request(&mut server, "grants", json!({}))["result"][0].take();
    request(&mut server, "revoke", json!({ "list": "read", "entry": grant["entry"] }));
    assert_eq!(server.run("jobs.list()").assert_note("it has lost").value()[0]["running"], false);
}

#[test]
fn the_client_lists_reads_and_stops_jobs_and_is_told_of_changes() {
    let project = Project::new();
    let mut server = Server::start(&project, &[]);
    let script = "trap 'echo bye; exit 0' TERM; touch up; sleep 600 & wait";
    let id = server.run(&format!("await jobs.start('web', {script:?})")).result["jobs"][0].take();
    eventually("the job is up", || project.path("up").exists());
    let listed = json!([{ "name": "web", "command": script, "id": id, "running": true }]);
    assert_eq!(request(&mut server, "jobs", json!({}))["result"], listed);
    server.request(2, "stopJob", json!({ "name": "web" }));
    let told =
        std::iter::repeat_with(|| server.message()).find(|message| message["params"]["jobs"][0]["running"] == false);
    assert_eq!(told.unwrap()["params"]["jobs"][0]["exitCode"], 0);
    assert_eq!(request(&mut server, "jobLogs", json!({ "name": "web" }))["result"], "bye\n");
    assert_eq!(request(&mut server, "jobLogs", json!({ "name": "other" }))["error"]["code"], -32003);
    server.run("1").assert_note("was stopped by the user");
}

#[test]
fn a_stopped_shell_gets_the_signal_before_its_children_and_so_runs_its_trap() {
    let script = "trap 'echo bye; exit 0' TERM; for n in {1..40}; do sleep 600 & done; echo up; wait -n; echo alone";
    let code = format!(
        "const logs = new Set();
        for (let round = 0; round < 20; round++) {{
            await jobs.start('a', {script:?});
            while (!await jobs.logs('a')) await sleep(10);
            await jobs.stop('a');
            logs.add(await jobs.logs('a'));
        }}
        return [...logs]"
    );
    assert_eq!(Project::new().run(&code).value(), json!(["up\nbye\n"]));
}

#[test]
fn mistakes_are_named_with_their_remedy() {
    let project = Project::new();
    let mut server = Server::start(&project, &[]);
    start_sleeper(&mut server);
    for (code, words) in [
        ("jobs.start('idle', 'true')", r#"end it with jobs.stop("idle")"#),
        ("jobs.start('a\\nb', 'true')", "one line"),
        ("jobs.start('a', ['true'])", "\"command\" argument must be of type string"),
        ("jobs.start('a', 'true', { cwd: 'absent' })", "give an existing directory"),
        ("jobs.logs('web')", r#"no job "web"; there are "idle""#),
        ("jobs.wait('idle', { timeoutMs: '1' })", "must be of type number"),
        ("Promise.all(Array.from({ length: 16 }, (_, n) => jobs.start(`${n}`, 'sleep 600')))", "16 jobs are running"),
    ] {
        server.run(&format!("await {code}")).assert_fails("runtime", words);
    }
    project
        .run_with(&["--profile", "none"], "await jobs.start('a', 'true')")
        .assert_fails("denied", "runs no commands");
}

#[test]
fn on_either_engine_a_single_run_is_the_whole_session() {
    let project = Project::new();
    let code = "await jobs.start('a', 'echo $PWD $ADDED', { cwd: 'sub', env: { ADDED: 1 } }); await jobs.wait('a');
        await jobs.start('b', 'sleep 600'); return jobs.logs('a')";
    for engine in ["isolate", "node"] {
        let run = project.write("sub/a", "").run_with(&["--engine", engine], code);
        assert_eq!(run.value(), format!("{} 1\n", project.path("sub").display()));
        run.assert_note(r#"the job "b" was stopped"#);
    }
}
