//! A call's `allow`, from a client that has asked already and from one that wants to be asked.

use std::os::unix::fs::{PermissionsExt, symlink};

use kit::project::{Project, Run};
use kit::server::Server;
use serde_json::{Value, json};

const READ: &str = "return fs.readFileSync(os.homedir() + '/.private/key', 'utf8')";

fn with_secret() -> Project {
    let project = Project::new();
    project.write(project.home().join(".private/key"), "fake").write(project.home().join(".other/key"), "other");
    project
}

fn run(server: &mut Server, code: &str, allow: Value) -> Run {
    server.request(1, "run", json!({ "code": code, "allow": allow }));
    server.result()
}

/// Starts a run that is to ask, and gives the request.
fn ask(server: &mut Server, code: &str, allow: Value) -> Value {
    server.request(1, "run", json!({ "code": code, "allow": allow, "ask": true }));
    let request = server.message();
    assert_eq!(request["method"], "ask", "{request}");
    request
}

fn answer(server: &mut Server, request: &Value, scope: Value) -> Run {
    server.send_line(json!({ "jsonrpc": "2.0", "id": request["id"], "result": { "scope": scope } }).to_string());
    server.result()
}

#[test]
fn allow_applies_at_once_and_to_no_other_run() {
    let project = with_secret();
    let mut server = Server::start(project.env("API_TOKEN", "fake-token"), &[]);
    let code = "await $`cp ~/.private/key ~/.other/copy`; return process.env.API_TOKEN";
    let allow = json!({ "read": ["~/.private"], "write": ["~/.other"], "env": ["API_*"] });
    assert_eq!(run(&mut server, code, allow).value(), "fake-token");
    assert_eq!(project.read(project.home().join(".other/copy")), "fake");

    let held = json!({ "code": "await hold()", "functions": ["hold"], "allow": { "read": ["~/.private"] } });
    server.request("held", "run", held);
    assert_eq!(server.message()["method"], "call");
    // More runs than there are spares.
    for _ in 0..4 {
        server.run(READ).assert_fails("denied", ".private/key");
        assert_eq!(server.run("return process.env.API_TOKEN ?? 'withheld'").value(), "withheld");
    }
    run(&mut server, "fs.writeFileSync(os.homedir() + '/.private/key', '')", json!({ "read": ["~/.private"] }))
        .assert_fails("denied", "writing");
}

#[test]
fn a_new_file_that_two_runs_may_write_keeps_what_the_slower_writes() {
    let project = Project::new();
    let (mut first, mut second) = (Server::start(&project, &[]), Server::start(&project, &[]));
    let hold = |server: &mut Server, then: &str| {
        let (code, allow) = (format!("await hold(); {then}"), json!({ "write": ["~/notes.txt"] }));
        server.request(1, "run", json!({ "code": code, "functions": ["hold"], "allow": allow }));
        server.message()
    };
    let calls = [hold(&mut first, ""), hold(&mut second, "fs.appendFileSync(os.homedir() + '/notes.txt', 'kept')")];
    for (server, call) in [&mut first, &mut second].into_iter().zip(calls) {
        server.send_line(json!({ "jsonrpc": "2.0", "id": call["id"], "result": null }).to_string());
        server.result().assert_ok();
    }
    assert_eq!(project.read(project.home().join("notes.txt")), "kept");
}

#[test]
fn allow_narrows_no_open_network_and_widens_a_closed_one() {
    let project = Project::new();
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let connect = format!(
        "await new Promise((ok, fail) => require('net').connect({port}, '127.0.0.1').on('connect', ok).on('error', fail)); process.exit(0)"
    );
    run(&mut Server::start(&project, &[]), &connect, json!({ "net": ["other.test"] })).assert_ok();
    let mut closed = Server::start(&project, &["--profile", "read-only"]);
    run(&mut closed, &connect, json!({ "net": ["other.test"] })).assert_fails("denied", "does not list it");
    run(&mut closed, &connect, json!({ "net": [format!("127.0.0.1:{port}")] })).assert_ok();
}

#[test]
fn allow_lifts_no_deny() {
    let project = with_secret();
    project.env("API_TOKEN", "fake").env("API_KEY", "fake").env("SPRITES_TOKEN", "fake");
    let denies = ["--deny-read", "~/.private/key", "--deny-net", "denied.test", "--deny-env", "API_TOKEN"];
    let mut server = Server::start(&project, &denies);
    for (allow, words) in [
        (json!({ "read": ["~/.private/key"] }), "deny.read covers"),
        (json!({ "write": ["~/.private/key"] }), "deny.read covers"),
        (json!({ "net": ["denied.test"] }), "deny.net covers"),
        (json!({ "env": ["API_TOKEN"] }), "deny.env covers"),
        (json!({ "env": ["SPRITES_TOKEN"] }), "no run is given"),
    ] {
        run(&mut server, "1", allow).assert_fails("denied", words);
    }
    run(&mut server, READ, json!({ "read": ["~/.private"] })).assert_fails("denied", "deny.read covers");
    let names = "return Object.keys(process.env).filter((name) => /^(API|SPRITES)_/.test(name))";
    assert_eq!(run(&mut server, names, json!({ "env": ["*"] })).value(), json!(["API_KEY"]));
}

#[test]
fn allow_never_opens_our_state_config_or_binary() {
    let (project, binary) = (Project::new(), kit::binary());
    let (home, state) = (project.home(), project.home().join(".local/state/pi-run-code"));
    project.write(".pi/pi-run-code.json", "{}").write(home.join("dotfiles/global.json"), "{}");
    project.write(home.join(".pi/agent/auth.json"), "fake").write(home.join(".local/state/theirs"), "");
    symlink(home.join("dotfiles/global.json"), home.join(".pi/agent/pi-run-code.json")).unwrap();
    symlink(&state, project.path("innocent")).unwrap();
    let mut server = Server::start(&project, &[]);
    for allow in [
        json!({ "read": [&state] }),
        json!({ "write": [state.join("v1/grants")] }),
        json!({ "read": ["innocent/v1"] }),
        json!({ "read": ["~/.pi/agent/auth.json"] }),
        json!({ "write": ["~/.pi"] }),
        json!({ "write": ["~/dotfiles/global.json"] }),
        json!({ "write": [".pi"] }),
        json!({ "write": ["sub/../.pi/pi-run-code.json"] }),
        json!({ "write": ["~/another/.pi"] }),
        json!({ "write": [&binary] }),
        json!({ "write": ["/proc"] }),
    ] {
        run(&mut server, "1", allow).assert_fails("denied", "allow cannot open");
    }

    let above = json!({ "write": ["~", "~/.local", "~/.local/state", "~/dotfiles"] });
    let tries = |commands: &[&str]| {
        format!(
            "const ok = []; for (const line of {}) ok.push((await $`sh -c ${{line}}`.nothrow()).ok); return ok",
            json!(commands)
        )
    };
    let closed = tries(&[
        "ls ~/.local/state/pi-run-code/v1/projects/*/path",
        "mkdir ~/.local/state/pi-run-code/v1/grants",
        "mv ~/.local/state ~/.local/moved",
        "echo >> ~/dotfiles/global.json",
        "mv ~/dotfiles ~/moved",
        "echo >> .pi/pi-run-code.json",
    ]);
    assert_eq!(run(&mut server, &closed, above.clone()).value(), json!(vec![false; 6]));
    let open = tries(&["echo >> ~/.local/state/theirs", "touch ~/dotfiles/new"]);
    assert_eq!(run(&mut server, &open, above).value(), json!([true, true]));
}

#[test]
fn a_bad_entry_is_named_with_what_is_wrong() {
    let project = Project::new();
    symlink("loop", project.path("loop")).unwrap();
    let mut server = Server::start(&project, &[]);
    for (allow, words) in [
        (json!({ "read": [""] }), "allow.read has \"\": give the path"),
        (json!({ "write": ["~/*.txt"] }), "patterns are not supported"),
        (json!({ "read": ["loop"] }), "in a circle"),
        (json!({ "read": ["x".repeat(5000)] }), "too long"),
        (json!({ "net": ["https://a.test/"] }), "this is a URL"),
        (json!({ "env": ["A=1"] }), "one variable's name"),
        (json!({ "env": vec!["A"; 21] }), "more than 20 entries"),
    ] {
        run(&mut server, "1", allow).assert_fails("config", words);
    }
    for allow in [json!({ "shell": true }), json!({ "read": "~" }), json!("all")] {
        server.request(1, "run", json!({ "code": "1", "allow": allow }));
        assert_eq!(server.response()["error"]["code"], -32602);
    }
}

#[test]
fn a_question_says_what_is_private_or_runs_code_later() {
    let project = with_secret();
    let (home, path) = (project.home(), std::env::var("PATH").unwrap());
    project.write(home.join("tools/bin/x"), "").write(home.join(".bashrc"), "").write(home.join("notes/a"), "");
    project.write(home.join("code/app/.git/HEAD"), "");
    project.write(".envrc", "").env("API_TOKEN", "fake-token");
    project.env("PATH", format!("{}:{path}", home.join("tools/bin").display()));
    let mut server = Server::start(&project, &[]);
    for (allow, is_private, runs_later) in [
        (json!({ "write": ["~/notes"] }), false, false),
        (json!({ "read": ["~/.private/key"] }), true, false),
        (json!({ "env": ["API_TOKEN"] }), true, false),
        (json!({ "read": ["~/.bashrc"] }), true, false),
        (json!({ "write": ["~/.bashrc"] }), true, true),
        (json!({ "write": ["~/tools"] }), false, true),
        (json!({ "write": ["~/code"] }), false, true),
        (json!({ "write": [".envrc"] }), true, true),
    ] {
        let request = ask(&mut server, "1", allow);
        let body = request["params"]["body"].as_str().unwrap();
        assert_eq!((body.contains("Private"), body.contains("Runs code later")), (is_private, runs_later), "{body}");
        assert!(!body.contains("fake-token"));
        answer(&mut server, &request, json!("once")).assert_ok();
    }
}

#[test]
fn what_is_granted_is_the_real_path_that_was_shown() {
    let project = with_secret();
    let (home, link) = (project.home(), project.path("link"));
    symlink(home.join(".private"), &link).unwrap();
    let mut server = Server::start(&project, &[]);
    let through_link = "return fs.readFileSync('link/key', 'utf8')";
    let request = ask(&mut server, through_link, json!({ "read": ["link"] }));
    assert!(request["params"]["body"].as_str().unwrap().contains(home.join(".private").to_str().unwrap()));
    std::fs::remove_file(&link).and_then(|()| symlink(home.join(".other"), &link)).unwrap();
    answer(&mut server, &request, json!("always")).assert_fails("denied", ".other/key");
    assert_eq!(server.run(READ).value(), "fake");

    std::fs::remove_dir_all(home.join(".private")).and_then(|()| symlink(".other", home.join(".private"))).unwrap();
    server.run(READ).assert_fails("denied", "reading").assert_note("no longer leads where it did");
}

#[test]
fn always_is_stored_privately_for_one_project_and_can_be_listed_and_revoked() {
    let project = with_secret();
    let (mut server, private) = (Server::start(&project, &[]), project.home().join(".private"));
    let request = ask(&mut server, READ, json!({ "read": ["~/.private"] }));
    answer(&mut server, &request, json!("always")).assert_ok();
    project.run(READ).assert_ok();
    project
        .write(project.home().join("elsewhere/.pi/x"), "")
        .run_with(&["--cwd", "~/elsewhere"], READ)
        .assert_fails("denied", "");
    assert_eq!(project.cli(&["grants"]).stdout, format!("read  {}\n", private.display()));
    let listed: Value = serde_json::from_str(&project.cli(&["grants", "--json"]).stdout).unwrap();
    assert_eq!(listed, json!([{ "list": "read", "entry": private }]));

    let directory = project.home().join(".local/state/pi-run-code/v1/grants");
    let file = directory.read_dir().unwrap().next().unwrap().unwrap().path();
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let stored = project.read(&file);
    project.write(&file, stored.replace("\"version\": 1", "\"version\": 2"));
    server.run(READ).assert_fails("denied", "").assert_note("it has version 2");
    project.write(&file, stored);
    server.run(READ).assert_ok();

    assert!(project.cli(&["grants", "--revoke", "other"]).stderr.contains("is not granted"));
    assert!(project.cli(&["grants", "--revoke", private.to_str().unwrap()]).stdout.starts_with("Revoked: read"));
    server.run(READ).assert_fails("denied", "");
}

#[test]
fn a_cancelled_run_withdraws_its_question_and_a_bad_answer_is_nobodys() {
    let project = with_secret();
    let (mut server, allow) = (Server::start(&project, &[]), json!({ "read": ["~/.private"] }));
    let request = ask(&mut server, READ, allow.clone());
    server.request(2, "cancel", json!({ "id": 1 }));
    let messages = [(); 3].map(|()| server.message());
    assert!(messages.iter().any(|each| each["method"] == "withdraw" && each["params"]["ask"] == request["id"]));
    assert!(messages.iter().any(|each| each["result"]["error"]["kind"] == "cancelled"));
    server.send_line(json!({ "jsonrpc": "2.0", "id": request["id"], "result": { "scope": "always" } }).to_string());

    let request = ask(&mut server, READ, allow.clone());
    answer(&mut server, &request, json!("forever")).assert_fails("denied", "nobody to ask");
    let request = ask(&mut server, READ, allow);
    answer(&mut server, &request, Value::Null).assert_fails("denied", "has said no");
}
