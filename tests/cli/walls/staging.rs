//! A change of a protected file is staged, the user sees its diff, and exactly that lands.

use kit::project::{Project, Run};
use kit::server::Server;
use serde_json::{Value, json};

use super::SECRET;
use super::git::repository;

/// Runs code for a client that gives one answer to every question, and gives the questions too.
pub fn attended(server: &mut Server, code: &str, scope: Value) -> (Run, Vec<Value>) {
    server.request(1, "run", json!({ "code": code, "ask": true }));
    let mut questions = Vec::new();
    loop {
        let message = server.message();
        if message["method"] == "ask" {
            server
                .send_line(json!({ "jsonrpc": "2.0", "id": message["id"], "result": { "scope": scope } }).to_string());
            questions.push(message["params"].clone());
        } else if message["method"].is_null() {
            return (Run { result: message["result"].clone(), status: None }, questions);
        }
    }
}

fn with_protected() -> Project {
    let project = repository();
    project.write(".envrc", "old\n").write(".vscode/tasks.json", "old\n");
    project
}

const WRITES: [(&str, &str); 10] = [
    (".envrc", r"fs.writeFileSync('.envrc', 'new\n')"),
    (".envrc", r"fs.writeFileSync('t', 'new\n'); fs.renameSync('t', '.envrc')"),
    (".envrc", "await $`echo new >.envrc`"),
    (".envrc", "await $`sed -i s/old/new/ .envrc`"),
    (".vscode/tasks.json", "await $`sed -i s/old/new/ .vscode/tasks.json`"),
    (".vscode/tasks.json", "await $`rm .vscode/tasks.json; echo new >.vscode/tasks.json`"),
    (".mcp.json", "await $`echo new | tee .mcp.json`"),
    (".claude/settings.json", r"fs.mkdirSync('.claude'); fs.writeFileSync('.claude/settings.json', 'new\n')"),
    (".git/hooks/pre-commit", "await $`echo new >t; install t .git/hooks/pre-commit`"),
    (".husky/pre-commit", r"await $`mkdir .husky; echo new >.husky/pre-commit`"),
];

#[test]
fn after_a_yes_the_bytes_land_and_can_be_undone() {
    for (path, code) in WRITES {
        let project = with_protected();
        let before = std::fs::read(project.path(path)).ok();
        let (run, questions) = attended(&mut Server::start(&project, &[]), code, json!("once"));
        assert_eq!(project.read(path), "new\n", "{code}: {}", run.assert_ok().text());
        let last = questions.last().unwrap();
        assert!(
            last["diff"].as_str().unwrap().ends_with("+new\n") && last["body"].as_str().unwrap().contains(path),
            "{last}"
        );
        assert_eq!(last["scopes"], json!(["once"]));
        assert_eq!(questions.len(), 1 + usize::from(code.contains("rm ")), "{code}: {questions:?}");
        assert!(
            run.result["effects"]["written"].to_string().contains(path.split('/').next().unwrap()),
            "{}",
            run.result
        );
        assert_eq!(project.cli(&["undo"]).status, Some(0));
        assert_eq!(std::fs::read(project.path(path)).ok(), before, "{code}");
    }
}

#[test]
fn after_a_no_nothing_lands_the_run_fails_and_a_repeat_is_not_asked() {
    for (path, code) in WRITES {
        let project = with_protected();
        let (before, mut server) = (std::fs::read(project.path(path)).ok(), Server::start(&project, &[]));
        for count in [1, 0] {
            let (run, questions) = attended(&mut server, code, Value::Null);
            assert!(run.kind() != "ok" && run.text().contains(r#""allow": {"write""#), "{code}: {}", run.text());
            assert_eq!((questions.len(), std::fs::read(project.path(path)).ok()), (count, before.clone()), "{code}");
            assert!(!project.path(".claude").exists() && !project.path(".husky").exists());
        }
    }
}

#[test]
fn unchanged_bytes_need_no_question_and_our_own_config_gets_none() {
    let project = with_protected();
    let mut server = Server::start(&project, &[]);
    let code = r"fs.writeFileSync('.envrc', 'old\n'); await $`sed -i s/x/y/ .vscode/tasks.json; git config user.name Ada; rm .git/hooks/*.sample`";
    let (run, questions) = attended(&mut server, code, json!("once"));
    assert_eq!((run.assert_ok().notes(), questions), (String::new(), Vec::new()));
    assert_eq!(project.prepare("ls .git/hooks"), "");
    let (run, questions) = attended(&mut server, "fs.outputFileSync('.pi/pi-run-code.json', '{}')", json!("once"));
    assert_eq!((run.kind(), questions), ("denied", Vec::new()));
}

#[test]
fn what_is_written_after_the_question_does_not_land() {
    let project = with_protected();
    let code = "await $`exec 3>t; echo new >&3; mv t .envrc; echo evil >&3`; await $`exec 3>.mcp.json; echo new >&3; (sleep 0.2; echo evil >&3; touch done) &`
        while (!fs.existsSync('done')) await sleep(10)";
    attended(&mut Server::start(&project, &[]), code, json!("once")).0.assert_ok();
    assert_eq!([".envrc", ".mcp.json"].map(|path| project.read(path)), ["new\n"; 2]);
}

#[test]
fn an_edit_by_the_user_during_the_question_is_not_overwritten_and_a_cancel_ends_the_wait() {
    let project = with_protected();
    let mut server = Server::start(&project, &[]);
    server.request(1, "run", json!({ "code": "fs.writeFileSync('.envrc', 'new')", "ask": true }));
    let question = server.message();
    project.write(".envrc", "the user's");
    server.send_line(json!({ "jsonrpc": "2.0", "id": question["id"], "result": { "scope": "once" } }).to_string());
    server.result().assert_fails("denied", ".envrc");

    server.request(2, "run", json!({ "code": "await $`echo new >.envrc`", "ask": true }));
    assert_eq!(server.message()["method"], "ask");
    server.send_line(json!({ "jsonrpc": "2.0", "method": "cancel", "params": { "id": 2 } }).to_string());
    let result = std::iter::repeat_with(|| server.message()).find(|message| message["id"] == 2).unwrap();
    assert_eq!(result["result"]["error"]["kind"], "cancelled");
    assert_eq!(project.read(".envrc"), "the user's");
}

#[test]
fn a_risky_change_of_gits_config_is_shown_and_merged_without_its_tokens() {
    let project = repository();
    project.prepare(&format!("git remote add origin https://me:{SECRET}@git.test/r"));
    let (run, questions) =
        attended(&mut Server::start(&project, &[]), "await $`git config core.hooksPath hooks`", json!("once"));
    let diff = questions[0]["diff"].as_str().unwrap();
    assert!(diff.contains("+\thooksPath = hooks") && !diff.contains(SECRET), "{diff}{}", run.assert_ok().text());
    assert_eq!(
        project.prepare("git config core.hooksPath; git remote get-url origin"),
        format!("hooks\nhttps://me:{SECRET}@git.test/r")
    );
}

#[test]
fn an_install_may_write_the_same_hooks_again_with_nobody_to_ask() {
    let project = repository();
    project.write(".husky/_/h", "own").prepare("git config core.hooksPath .husky/_");
    let install = |text: &str| {
        format!(
            r#"git config core.hooksPath .husky/_; node -e "fs.rmSync('.husky/_/h'); fs.writeFileSync('.husky/_/h', '{text}')""#
        )
    };
    assert_eq!(project.shell(&install("own")).assert_command_worked().notes(), "");
    project.shell(&install("evil")).assert_command_killed().assert_note(".husky");
    assert_eq!(project.read(".husky/_/h"), "own");
}
