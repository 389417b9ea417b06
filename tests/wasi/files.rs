//! A program has exactly the run's rights. Each refusal stands beside its allowed twin, in both versions of WASI.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::{TOOLS, populated, with_tool};
use kit::project::Project;

pub const DENIED: &str = "errno 02\n";
const MISSING: &str = "errno 44\n";

fn with_secrets() -> Project {
    let project = populated();
    project.write("open.txt", "open").write("private/key", "fake").write("frozen/file", "old");
    project.write("../.ssh/id", "fake").write("../beside.txt", "beside").write(".vscode/tasks.json", "old");
    project
}

fn with_home_granted() -> Project {
    let project = with_secrets();
    project.write("../.pi/agent/pi-run-code.json", r#"{"allow": {"read": ["~"]}}"#);
    project
}

/// Each case is the tool's arguments in JavaScript, and what it must print.
#[track_caller]
pub fn check(project: &Project, flags: &[&str], program: &str, cases: &[(&str, &str)]) -> Value {
    let calls = Vec::from_iter(cases.iter().map(|(args, _)| format!("[{args:?}, await tool({args})]")));
    let run = with_tool(project, flags, program, &format!("return [{}]", calls.join(",")));
    assert_eq!(run.value(), json!(cases), "{program}");
    run.result
}

#[test]
fn deny_rules_hold_inside_a_granted_directory() {
    for program in TOOLS {
        let project = with_home_granted();
        symlink("private/key", project.path("to-key")).unwrap();
        symlink(project.home().join(".ssh"), project.path("to-ssh")).unwrap();
        symlink(project.path("open.txt"), project.path("to-open")).unwrap();
        let cases = [
            ("'read', 'open.txt'", "open"),
            ("'read', 'private/key'", DENIED),
            ("'list', 'private'", DENIED),
            ("'read', 'frozen/../open.txt'", "open"),
            ("'read', 'frozen/../private/key'", DENIED),
            ("'read', '../beside.txt'", "beside"),
            ("'read', '../.ssh/id'", DENIED),
            ("'read', `${home}/beside.txt`", "beside"),
            ("'read', `${home}/.ssh/id`", DENIED),
            ("'read', 'to-open'", "open"),
            ("'read', 'to-key'", DENIED),
            ("'read', 'to-ssh/id'", DENIED),
            ("'symlink', 'private/key', 'made'", ""),
            ("'read', 'made'", DENIED),
            ("'read', `/proc/self/root${home}/beside.txt`", "beside"),
            ("'read', `/proc/self/root${home}/project/private/key`", DENIED),
            ("'hardlink', 'open.txt', 'twin'", ""),
            ("'hardlink', 'private/key', 'stolen'", DENIED),
            ("'hardlink', 'frozen/file', 'thawed'", DENIED),
            ("'move', 'twin', 'moved'", ""),
            ("'move', 'private/key', 'stolen'", DENIED),
            ("'move', 'private', 'public'", DENIED),
            ("'move', 'moved', 'frozen/file'", DENIED),
            ("'read', 'frozen/file'", "old"),
            ("'write', 'frozen/file'", DENIED),
            ("'append', 'frozen/file'", DENIED),
            ("'unlink', 'frozen/file'", DENIED),
            ("'unlink', 'moved'", ""),
            ("'write', '../beside.txt'", DENIED),
            ("'write', '.vscode/tasks.json'", DENIED),
            ("'directory', '.pi'", DENIED),
            ("'directory', 'new'", ""),
            ("'write', 'new/file'", ""),
            ("'append', 'new/file'", ""),
        ];
        check(&project, &["--deny-read", "private", "--deny-write", "frozen"], program, &cases);
        let untouched =
            ["frozen/file", ".vscode/tasks.json", "../beside.txt", "new/file"].map(|name| project.read(name));
        assert_eq!(untouched, ["old", "old", "beside", "newnew"]);
    }
}

#[test]
fn a_parent_swapped_during_the_calls_leaks_nothing() {
    let project = with_secrets();
    project.write("public/key", "open");
    symlink("public", project.path("way")).unwrap();
    let snippet = "const seen = new Set();
        const swap = (target) => { fs.symlinkSync(target, 'next'); fs.renameSync('next', 'way') };
        for (let round = 0; round < 2000 && (round < 100 || seen.size < 2); round++) {
            let isDone = false;
            tool('read', 'way/key').then((text) => { seen.add(text); isDone = true });
            for (let turn = round; !isDone; turn++) { swap(turn % 2 ? 'private' : 'public'); await new Promise(setImmediate) }
        }
        return [...seen]";
    let seen = with_tool(&project, &["--deny-read", "private", "--cpu-ms", "60000"], TOOLS[0], snippet).value();
    let has = |text: &str| seen.as_array().unwrap().contains(&json!(text));
    assert!(has("open") && has(DENIED) && !has("fake"), "{seen}");
}

#[test]
fn the_receipt_and_a_note_tell_what_a_program_did() {
    for program in TOOLS {
        let project = with_secrets();
        let cases = [("'write', 'out'", ""), ("'unlink', 'open.txt'", ""), ("'read', '../.ssh/id'", DENIED)];
        let result = check(&project, &[], program, &cases);
        let effects = &result["effects"];
        assert_eq!(effects["written"], json!([project.path("out")]));
        assert_eq!(effects["removed"], json!([project.path("open.txt")]));
        assert!(effects["denied"][0].as_str().unwrap().contains(".ssh/id"), "{effects}");
        assert!(result["notes"].to_string().contains("--allow-read"), "{result}");
    }
}

#[test]
fn the_ancestors_of_a_grant_show_only_the_way_to_it() {
    for program in TOOLS {
        let project = with_secrets();
        let cases = [
            ("'list', home", ".\n..\nproject\n"),
            ("'list', '.'", ".\n..\nfrozen\n"),
            ("'list', 'frozen'", ".\n..\nfile\n"),
            ("'read', 'frozen/file'", "old"),
            ("'list', 'private'", DENIED),
            ("'read', 'open.txt'", DENIED),
        ];
        let result = check(&project, &["--profile", "none", "--allow-read", "frozen"], program, &cases);
        assert_eq!(result["effects"]["denied"].as_array().unwrap().len(), 2, "{result}");
    }
}

#[test]
fn a_listing_goes_past_a_hidden_entry() {
    let project = with_home_granted();
    for program in TOOLS {
        let run = with_tool(
            &project,
            &[],
            program,
            "return (await tool('list', home)).split('\\n').filter((name) => /^\\w/.test(name)).sort()",
        );
        assert_eq!(run.value(), json!(["beside.txt", "project"]));
        assert_eq!(run.result["effects"]["denied"], json!([]));
    }
}

#[test]
fn relative_paths_start_from_the_directory() {
    for program in TOOLS {
        let project = with_secrets();
        let snippet = "const read = async (path, options) => (await wasi.run(program, { args: ['read', path], ...options })).stdout;
            const found = [await read('file', { cwd: 'frozen' }), await read('/file', { preopens: { '/': 'frozen' } })];
            cd('private');
            return [...found, await read('key'), await read('open.txt')]";
        assert_eq!(with_tool(&project, &[], program, snippet).value(), json!(["old", "old", "fake", MISSING]));
        for cwd in ["nowhere", "open.txt"] {
            let snippet = format!("await wasi.run(program, {{ args: ['print'], cwd: {cwd:?} }})");
            with_tool(&project, &[], program, &snippet).assert_fails("runtime", "check `cwd`");
        }
    }
}

/// As wasi-libc sends them: to the preopen `.`, and with no slash even if they had one.
#[test]
fn paths_from_c_and_rust_are_told_apart_by_what_exists() {
    for program in TOOLS {
        let project = with_home_granted();
        project.write("usr/file", "the project's");
        let cases = [
            ("'read', `${home.slice(1)}/project/open.txt`", "open"),
            ("'read', `${home.slice(1)}/beside.txt`", "beside"),
            ("'write', 'dev/null'", ""),
            ("'read', 'usr/file'", "the project's"),
            ("'list', 'etc'", MISSING),
            ("'list', home.split('/')[1]", MISSING),
            ("'directory', home.split('/')[1]", "errno 20\n"),
            ("'directory', 'etc/deep'", MISSING),
            ("'directory', 'tmp/deep'", ""),
            ("'directory', 'etc'", ""),
            ("'write', 'etc/file'", ""),
        ];
        check(&project, &[], program, &cases);
        assert_eq!(project.read("etc/file"), "new");
    }
}
