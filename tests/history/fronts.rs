//! What the model, the person and a program are told.

use kit::server::Server;
use serde_json::json;

use crate::support::{Undoable, id, lived_in};

#[test]
fn the_text_has_one_line_and_dependencies_count_once() {
    let project = lived_in();
    project.write("node_modules/a/index.js", "").write("node_modules/b/index.js", "");
    let run = project.shell("rm -r node_modules .env; echo >notes.txt; touch one two");
    let line = format!(
        "Files: removed 2, changed 1, created 2 (.env, node_modules, notes.txt, …). To take that back: undo(\"{}\")",
        id(&run)
    );
    assert_eq!(run.text().lines().last().unwrap(), line);
    let paths = |names: &[&str]| json!(Vec::from_iter(names.iter().map(|name| project.path(name))));
    assert_eq!(run.result["effects"]["removed"], paths(&[".env", "node_modules"]));
    assert_eq!(run.result["effects"]["written"], paths(&["notes.txt", "one", "two"]));
    assert_eq!(run.result["engine"], "isolate");

    assert!(!project.shell("touch three").text().contains("Files:"), "nothing was lost");
    project.run(&format!("await undo(\"{}\")", id(&run))).assert_ok();
    assert_eq!(
        project.outside("ls -A . node_modules | xargs"),
        ".: .env node_modules notes.txt src three node_modules: a b\n"
    );
    project.run("await undo('nonsense')").assert_fails("runtime", "ten hexadecimal digits");
}

#[test]
fn what_a_wasi_program_writes_is_recorded() {
    // It opens "notes.txt" in the first directory that it is given, and truncates it.
    let module = r#"
        const text = (s) => [s.length, ...Buffer.from(s)], section = (id, ...bytes) => [id, bytes.length, ...bytes];
        const i32 = (n) => [0x41, n], open = [i32(3), i32(0), i32(0), i32(9), i32(8), 0x42, 0xc0, 0, 0x42, 0, i32(0), i32(32)].flat();
        const body = [0, ...open, 0x10, 0, 0x1a, 0x0b];
        fs.writeFileSync("empty.wasm", Buffer.from([0, 97, 115, 109, 1, 0, 0, 0,
          ...section(1, 2, 0x60, 9, 127, 127, 127, 127, 127, 126, 126, 127, 127, 1, 127, 0x60, 0, 0),
          ...section(2, 1, ...text("wasi_snapshot_preview1"), ...text("path_open"), 0, 0),
          ...section(3, 1, 1), ...section(5, 1, 0, 1), ...section(7, 2, ...text("_start"), 0, 1, ...text("memory"), 2, 0),
          ...section(10, 1, body.length, ...body), ...section(11, 1, 0, ...i32(0), 0x0b, ...text("notes.txt"))]));"#;
    let project = lived_in();
    project.run(module).assert_ok();
    let code = "await wasi.run('empty.wasm', { preopens: { '.': '.' } })";
    project.assert_reversible(|project| project.run(code)).assert_ok();
}

#[test]
fn the_diff_is_a_patch_that_applies() {
    let project = lived_in();
    project.write("odd \"name\"\t", "a\r\nb").write("script", "").outside("cp -a . ../copy");
    let run = project.shell(
        "echo three >>notes.txt; rm -r src; printf 'a\\r\\nc' >odd*; echo new >new; chmod +x script; ln -s new link",
    );
    let diff = project.cli(&["diff"]);
    assert!(
        diff.stdout.contains("--- a/notes.txt\n+++ b/notes.txt\n@@ -1,2 +1,3 @@\n one\n two\n+three\n"),
        "{diff:?}"
    );
    project.write("../patch", &diff.stdout).outside("cd ../copy; git apply ../patch");
    project
        .tree()
        .without_times()
        .assert_same(&kit::tree::Tree::of(&project.path("../copy")).without_times(), &diff.stdout);

    project.shell("echo later >notes.txt");
    assert_eq!(project.cli(&["diff", id(&run)]).stdout, diff.stdout, "a later run does not change it");
}

#[test]
fn names_and_labels_reach_the_terminal_as_text() {
    let project = lived_in();
    project.run("fs.renameSync('notes.txt', '\\x1b[2Jname') // \x1b[2J").assert_ok();
    for command in ["history", "undo"] {
        let finished = project.cli(&[command]);
        assert!(finished.stdout.contains("name") && !finished.stdout.contains('\x1b'), "{finished:?}");
    }
}

#[test]
fn a_client_of_serve_lists_shows_and_undoes() {
    let project = lived_in();
    let mut server = Server::start(&project, &[]);
    let run = server.run("fs.writeFileSync('notes.txt', 'one\\n2\\n3\\n')");
    let mut ask = |method, params| {
        server.request(1, method, params);
        server.response()
    };
    assert_eq!(ask("history", json!({}))["result"][0]["id"], id(&run));
    let file = &ask("diff", json!({ "id": id(&run) }))["result"]["files"][0];
    assert_eq!((&file["added"], &file["removed"]), (&json!(2), &json!(1)), "{file}");
    project.write("notes.txt", "mine");
    assert_eq!(ask("undo", json!({}))["error"]["code"], -32002);
    assert_eq!(ask("undo", json!({ "id": "../../x" }))["error"]["code"], -32602);
    assert_eq!(ask("undo", json!({ "force": true }))["result"]["restored"], json!([project.path("notes.txt")]));
    assert_eq!(ask("undo", json!({}))["error"]["code"], -32001);
    assert_eq!(project.read("notes.txt"), "one\ntwo\n");
}

#[test]
fn a_broken_config_keeps_nobody_from_an_undo() {
    let project = lived_in();
    project.shell("rm notes.txt");
    project.write(".pi/pi-run-code.json", "{").assert_undoes(&[]);
    assert!(project.path("notes.txt").exists());
}
