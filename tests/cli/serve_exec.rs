//! The methods `exec` and `input` of `serve`.

use base64::prelude::{BASE64_STANDARD, Engine};
use kit::project::Project;
use kit::server::Server;
use serde_json::{Value, json};

#[derive(Debug, Default)]
struct Ended {
    stdout: Vec<u8>,
    stderr: Vec<u8>,
    questions: Vec<String>,
    result: Value,
}

/// Collects what follows an `exec` with the id 1, and answers each question with `scope`.
fn finish(server: &mut Server, scope: Value) -> Ended {
    let mut ended = Ended::default();
    loop {
        let mut message = server.message();
        let params = &message["params"];
        match message["method"].as_str() {
            Some("output") => {
                let stream = if params["stream"] == "stdout" { &mut ended.stdout } else { &mut ended.stderr };
                BASE64_STANDARD.decode_vec(params["base64"].as_str().unwrap(), stream).unwrap();
            }
            Some("ask") => {
                ended.questions.push(params.to_string());
                let answer = json!({ "jsonrpc": "2.0", "id": message["id"], "result": { "scope": scope } });
                server.send_line(answer.to_string());
            }
            None if message["id"] == 1 => return Ended { result: message["result"].take(), ..ended },
            _ => {}
        }
    }
}

fn shell(server: &mut Server, script: &str, mut params: Value, scope: Value) -> Ended {
    params["argv"] = json!(["bash", "-c", script]);
    server.request(1, "exec", params);
    finish(server, scope)
}

#[test]
fn a_program_has_streams_variables_a_status_and_a_place_in_the_history() {
    let project = Project::new();
    let mut server = Server::start(project.write("sub/a.txt", "old"), &[]);
    let params = json!({ "cwd": "sub", "env": { "ADDED": "new" }, "label": "my edit" });
    let ended = shell(&mut server, "printf $ADDED >a.txt; echo out; echo err >&2; kill $$", params, Value::Null);
    assert_eq!(
        (&*ended.stdout, &*ended.stderr, &ended.result["exitCode"]),
        (&b"out\n"[..], &b"err\n"[..], &json!(143))
    );
    assert_eq!(project.read("sub/a.txt"), "new");
    assert!(project.cli(&["history"]).stdout.contains("my edit"));
    assert_eq!(project.cli(&["undo", ended.result["id"].as_str().unwrap()]).status, Some(0));
    assert_eq!(project.read("sub/a.txt"), "old");

    let script = "echo 1; echo 2 >&2; (sleep 0.1; echo 3) & sleep 600 >/dev/null 2>&1 &";
    let merged = shell(&mut server, script, json!({ "mergeOutput": true }), Value::Null);
    assert_eq!(merged.stdout, b"1\n2\n3\n");
    assert!(merged.result["notes"].to_string().contains("jobs.start"), "{merged:?}");
}

#[test]
fn input_and_output_have_no_cap() {
    let project = Project::new();
    let mut server = Server::start(&project, &[]);
    let chunk = Vec::from_iter((0..4_000_000u32).map(|number| (number % 251) as u8));
    server.request(1, "exec", json!({ "argv": ["sh", "-c", "cat >big; cat big"], "stdin": true }));
    for _ in 0..6 {
        server.request(2, "input", json!({ "id": 1, "base64": BASE64_STANDARD.encode(&chunk) }));
        assert_eq!(server.message()["result"], json!({}));
    }
    server.request(2, "input", json!({ "id": 1 }));
    assert!(finish(&mut server, Value::Null).stdout == chunk.repeat(6));
    server.request(2, "input", json!({ "id": 1, "base64": "" }));
    assert_eq!(server.message()["error"]["code"], -32003);
}

#[test]
fn a_program_that_cannot_start_or_finish_is_a_result() {
    let project = Project::new();
    let mut server = Server::start(&project, &[]);
    let late = shell(&mut server, "sleep 600", json!({ "timeoutMs": 500 }), Value::Null);
    assert_eq!(late.result["error"]["kind"], "timeout");
    server.request(1, "exec", json!({ "argv": ["sh", "-c", "echo up; sleep 600"] }));
    assert_eq!(server.message()["method"], "output");
    server.request(2, "cancel", json!({ "id": 1 }));
    assert_eq!(finish(&mut server, Value::Null).result["error"]["kind"], "cancelled");
    server.request(1, "exec", json!({ "argv": ["no-such-program"] }));
    assert_eq!(finish(&mut server, Value::Null).result["error"]["kind"], "runtime");
    for params in [json!({ "argv": [] }), json!({ "argv": ["true"], "needs": { "read": "relative" } })] {
        server.request(1, "exec", params);
        assert_eq!(server.message()["error"]["code"], -32602);
    }
}

#[test]
fn complaints_and_withheld_variables_are_explained() {
    let project = Project::new();
    let mut server = Server::start(project.write("../.ssh/key", "fake").env("API_TOKEN", "fake"), &[]);
    let ended = shell(&mut server, "cat ~/.ssh/key; echo ${API_TOKEN}", json!({ "mergeOutput": true }), Value::Null);
    let notes = ended.result["notes"].to_string();
    assert!(notes.contains(".ssh/key is not allowed") && notes.contains("API_TOKEN"), "{ended:?}");
    assert!(!String::from_utf8_lossy(&ended.stdout).contains("fake"));
}

#[test]
fn a_needed_file_is_asked_for_only_if_the_policy_refuses_it_and_the_user_could_grant_it() {
    let project = Project::new();
    project.write("own", "own").write("secret", "fake").write("../notes/a", "a").write("../notes/b", "b");
    std::os::unix::fs::symlink("../notes/b", project.path("link")).unwrap();
    let mut server = Server::start(&project, &["--deny-read", "secret"]);
    let mut read = |name: &str, ask: bool, scope: Value| {
        let params = json!({ "needs": { "read": project.path(name) }, "ask": ask });
        let ended = shell(&mut server, &format!("cat {name}"), params, scope);
        let outcome =
            ended.result["error"]["kind"].as_str().map_or(String::from_utf8(ended.stdout).unwrap(), Into::into);
        (outcome, ended.questions.len())
    };
    assert_eq!(read("own", true, json!("once")), ("own".into(), 0));
    assert_eq!(read("../notes/absent", true, json!("once")), (String::new(), 0));
    assert_eq!(read("secret", true, json!("once")), ("denied".into(), 0));
    assert_eq!(read("../notes/a", false, json!("once")), ("denied".into(), 0));
    assert_eq!(read("../notes/a", true, json!("once")), ("a".into(), 1));
    assert_eq!(read("link", true, json!("once")), ("b".into(), 1));
    assert_eq!(read("../notes/a", true, Value::Null), ("denied".into(), 1));

    let mut write = |name: &str| {
        let params = json!({ "needs": { "write": project.path(name) }, "ask": true });
        let ended =
            shell(&mut server, &format!("mkdir -p $(dirname {name}); printf new >{name}"), params, json!("once"));
        assert_eq!((project.read(name), ended.questions.len()), ("new".into(), 1), "{ended:?}");
        ended.questions[0].contains("+new")
    };
    assert!(!write("../drafts/new/Makefile"));
    assert!(write(".vscode/tasks.json"));
}
