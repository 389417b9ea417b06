use std::time::Duration;

use serde_json::{Value, json};

use crate::limits::HOSTILE;
use kit::project::{Project, eventually};
use kit::server::{Server, descendants, signal};

#[test]
fn output_arrives_while_runs_overlap_and_one_can_be_cancelled() {
    let project = Project::new();
    let mut server = Server::start(&project, &[]);
    server.request(1, "run", json!({ "code": "console.warn('spinning'); for (;;);" }));
    let log = json!({ "jsonrpc": "2.0", "method": "log", "params": { "id": 1, "level": "warn", "text": "spinning" } });
    assert_eq!(server.message(), log);
    assert_eq!(server.run("return 'meanwhile'").value(), "meanwhile");

    server.request(1, "run", json!({ "code": "1" }));
    assert_eq!(server.message()["error"]["code"], -32600, "the id is in use");
    server.request(2, "cancel", json!({ "id": 1 }));
    assert_eq!(server.message()["result"], json!({ "cancelled": true }));
    assert!(server.result().assert_fails("cancelled", "").text().starts_with("spinning\n"));
    server.request(3, "cancel", json!({ "id": 1 }));
    assert_eq!(server.message()["result"], json!({ "cancelled": false }));
}

#[test]
fn a_call_chooses_its_directory_and_wall_limit() {
    let project = Project::new();
    let mut server = Server::start(project.write("sub/name.txt", "inner"), &[]);
    server.request(1, "run", json!({ "code": "await $`cat name.txt`", "cwd": "sub" }));
    assert_eq!(server.result().value(), "inner");
    server.request(2, "run", json!({ "code": "1", "cwd": "sub/name.txt" }));
    server.result().assert_fails("config", "name.txt");
    server.request(3, "run", json!({ "code": "await sleep(1e6)", "timeoutMs": 99.5 }));
    server.result().assert_fails("timeout", "100 ms");
}

#[test]
fn the_snippet_calls_the_clients_functions() {
    let project = Project::new();
    let mut server = Server::start(&project, &[]);
    let code = "return [await add(1, 2), await tools.fail({ why: 'asked' }).catch((error) => error.message)]";
    server.request("a", "run", json!({ "code": code, "functions": ["add", "tools.fail"] }));

    let call = server.message();
    assert_eq!(
        (&call["method"], &call["params"]),
        (&json!("call"), &json!({ "id": "a", "name": "add", "args": [1, 2] }))
    );
    server.send_line(json!({ "jsonrpc": "2.0", "id": call["id"], "result": 3 }).to_string());
    let call = server.message();
    assert_eq!(call["params"]["args"], json!([{ "why": "asked" }]));
    server
        .send_line(json!({ "jsonrpc": "2.0", "id": call["id"], "error": { "code": 1, "message": "no" } }).to_string());
    assert_eq!(server.result().value(), json!([3, "no"]));
    server.run("await add(1, 2)").assert_fails("runtime", "add is not defined");
}

#[test]
fn an_invalid_answer_fails_the_call() {
    let project = Project::new();
    let mut server = Server::start(&project, &[]);
    server.request(1, "run", json!({ "code": "await save()", "functions": ["save"] }));
    let call = server.message();
    // What a JavaScript client makes of `result: undefined`.
    server.send_line(json!({ "jsonrpc": "2.0", "id": call["id"] }).to_string());
    assert_eq!(server.message()["error"]["code"], -32600);
    server.result().assert_fails("runtime", "answer is invalid");
}

#[test]
fn malformed_lines_get_errors_and_the_server_goes_on() {
    let project = Project::new();
    let mut server = Server::start(&project, &[]);
    let too_long = vec![b' '; (16 << 20) + 100];
    for (line, id, code) in [
        (&b"{not json"[..], json!(null), -32700),
        (b"\"\xff\"", json!(null), -32700),
        (b"[1]", json!(null), -32600),
        (&too_long, json!(null), -32600),
        (br#"{"id":1,"method":"run"}"#, json!(1), -32600),
        (br#"{"jsonrpc":"2.0","id":{},"method":"run"}"#, json!(null), -32600),
        (br#"{"jsonrpc":"2.0","id":2}"#, json!(2), -32600),
        (br#"{"jsonrpc":"2.0","id":3,"method":"walk"}"#, json!(3), -32601),
        (br#"{"jsonrpc":"2.0","id":4,"method":"run"}"#, json!(4), -32602),
        (br#"{"jsonrpc":"2.0","id":5,"method":"run","params":{"code":5}}"#, json!(5), -32602),
        (br#"{"jsonrpc":"2.0","id":6,"method":"run","params":{"code":"","timeout":1}}"#, json!(6), -32602),
        (br#"{"jsonrpc":"2.0","id":8,"method":"run","params":{"code":"","store":[]}}"#, json!(8), -32602),
        (br#"{"jsonrpc":"2.0","id":9,"method":"trust","params":{}}"#, json!(9), -32602),
    ] {
        server.send_line(line);
        let reply = server.message();
        assert_eq!((&reply["id"], &reply["error"]["code"]), (&id, &json!(code)), "{reply}");
    }
    server.send_line("\r");
    server.send_line("\u{feff}{\"jsonrpc\":\"2.0\",\"id\":7,\"method\":\"run\",\"params\":{\"code\":\"7\"}}\r");
    assert_eq!(server.result().value(), 7);
}

#[test]
fn damaged_requests_never_stop_the_server() {
    let project = Project::new();
    let mut server = Server::start(&project, &[]);
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..2000 {
        let mut line = br#"{"jsonrpc":"2.0","id":[1e9,"\u00e9"],"method":"cancel","params":{"id":null}}"#.to_vec();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..line.len());
            line[at] = *random.choice(b"{}[]\",:\\0 \xff").unwrap();
        }
        server.send_line(line);
        server.request("sync", "cancel", json!({ "id": 0 }));
        while server.message()["id"] != "sync" {}
    }
    assert_eq!(server.run("'alive'").value(), "alive");
}

#[test]
fn killed_spares_and_a_killed_fork_server_are_replaced() {
    let project = Project::new();
    let mut server = Server::start(&project, &[]);
    for name in ["prc-worker", "prc-fork-server"] {
        server.run("1").assert_ok();
        let named =
            |name| Vec::from_iter(descendants(server.child.id()).into_iter().filter(|process| process.name == name));
        eventually("there are two spares", || named("prc-worker").len() == 2);
        let victims = named(name);
        victims.iter().for_each(|process| signal(process.pid, rustix::process::Signal::KILL));
        eventually("they are gone", || victims.iter().all(|process| !process.is_alive()));
        for number in 0..4 {
            assert_eq!(server.run(&number.to_string()).value(), number, "after killing {name}");
        }
    }
}

/// The supervisor's anonymous memory in KB, and its open descriptors, once it has been at rest for a second.
fn footprint(server: &Server) -> (u64, usize) {
    let process = format!("/proc/{}", server.child.id());
    let look = || (descendants(server.child.id()), std::fs::read_dir(format!("{process}/fd")).unwrap().count());
    eventually("only the spares are left", || {
        let first = look();
        std::thread::sleep(Duration::from_secs(1));
        first.0.len() == 5 && first == look()
    });
    (server.anonymous_kb(), look().1)
}

#[test]
fn a_thousand_calls_with_hostile_ones_among_them_leave_the_supervisor_flat() {
    let project = Project::new();
    let mut server = Server::start(&project, &["--memory-mb", "32"]);
    let nested = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    let hostile = [HOSTILE, &[("syntax", &nested)]].concat();
    // The longer array takes seconds to fill.
    let hostile = Vec::from_iter(hostile.into_iter().map(|(kind, code)| (kind, code.replace("3e8", "3e7"))));
    let case = |id: usize| -> (String, &str, Value) {
        match id % 10 {
            0 => {
                hostile.get(id / 10 % hostile.len()).map(|(kind, code)| (code.to_string(), *kind, json!(null))).unwrap()
            }
            1 => (format!("Number(await $`echo {id}`)"), "ok", json!(id)),
            2 => (format!("await fs.writeJson('{id}', {id}); await fs.readJson('{id}')"), "ok", json!(id)),
            _ => (format!("const id: number = {id}; print(id); return id"), "ok", json!(id)),
        }
    };
    let mut run_all = |ids: std::ops::Range<usize>| {
        let mut unsent = ids.clone();
        for answered in 0..ids.len() {
            for id in unsent.by_ref().take(if answered == 0 { 8 } else { 1 }) {
                let (code, kind, _) = case(id);
                server.request(id, "run", json!({ "code": code, "cpuMs": if kind == "cpu" { 200 } else { 15_000 } }));
            }
            let reply = server.response();
            let (code, kind, value) = case(reply["id"].as_u64().unwrap() as usize);
            let result = &reply["result"];
            let got = (result["error"]["kind"].as_str().unwrap_or("ok"), &result["value"]);
            assert_eq!(got, (kind, &value), "{code:.100}: {}", result["error"]);
        }
        footprint(&server)
    };
    // The first plan holds open the files that it has just made, until anything has it plan again.
    run_all(0..20);
    project.write("../.plan-again", "");
    let (early, late) = (run_all(20..300), run_all(300..1000));
    println!("memory in KB and descriptors: {early:?} after 300 calls, {late:?} after 1000");
    assert!(late.1 <= early.1, "from {} descriptors to {}", early.1, late.1);
    assert!(late.0 < early.0 + 16 * 1024, "from {} KB to {} KB", early.0, late.0);
}

#[test]
fn a_snippet_cannot_break_a_message_into_lines() {
    let project = Project::new();
    let mut server = Server::start(&project, &[]);
    for json in ["[\\n1\\n]", "[\\r1\\r]", "{}"] {
        let code = format!("JSON.stringify = () => '{json}'; await add(1)");
        server.request(1, "run", json!({ "code": code, "functions": ["add"] }));
        server.result().assert_fails("runtime", "on one line");
    }
}

#[test]
fn a_function_whose_name_cannot_be_a_global_is_left_out() {
    let project = Project::new();
    let mut server = Server::start(&project, &[]);
    let functions = ["undefined", "", "a..b", "__proto__.x", "a", "a.b", "process", "add"];
    server.request(1, "run", json!({ "code": "typeof add", "functions": functions }));
    assert_eq!(server.result().assert_note("undefined is left out").value(), "function");
}

#[test]
fn only_the_tools_that_the_config_grants_are_offered() {
    let project = Project::new();
    project.write("../.pi/agent/pi-run-code.json", r#"{ "allow": { "tools": ["read", "absent"] } }"#);
    let offered = |flags: &[&str]| {
        let mut server = Server::start(&project, flags);
        server.request(1, "run", json!({ "code": "Object.keys(tools)", "tools": ["read", "bash"] }));
        server.result().value()
    };
    assert_eq!(offered(&[]), json!(["read"]));
    assert_eq!(offered(&["--profile", "host"]), json!(["read", "bash"]));
}
