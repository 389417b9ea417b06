//! The Node.js engine in the sandbox, and how a run comes to be on it.

use kit::kernel::Kernel;
use kit::project::{Project, Run, eventually};
use kit::server::{Server, descendants};
use kit::shell::SECRET;
use serde_json::json;

const NODE: [&str; 2] = ["--engine", "node"];
/// Uses what the isolate lacks, in a way that no import shows.
const LACK: &str = "require('node:v8').getHeapSnapshot().destroy();";

#[track_caller]
fn assert_engine<'r>(run: &'r Run, engine: &str) -> &'r Run {
    assert_eq!(run.result["engine"], engine, "{}", run.text());
    run
}

#[test]
fn node_has_the_sandboxs_walls_its_denials_and_its_undo() {
    for kernel in Kernel::each([Kernel::THIS, Kernel::UBUNTU_24]) {
        let project = Project::new().on_kernel(kernel);
        project.write("../.ssh/key", SECRET).write("a.txt", "old").env("API_TOKEN", SECRET);
        let code =
            "fs.writeFileSync('a.txt', 'new'); return [process.env.API_TOKEN ?? 'none', (await $`cat a.txt`).stdout]";
        let run = project.run_with(&NODE, code);
        assert_eq!(assert_engine(&run, "node").value(), json!(["none", "new"]));
        assert_eq!(run.result["effects"]["commands"], json!([{ "command": "cat a.txt", "exitCode": 0 }]));
        assert_eq!(project.cli(&["undo"]).status, Some(0));
        assert_eq!(project.read("a.txt"), "old");

        for code in [
            "fs.readFileSync('../.ssh/key')",
            "await fs.promises.readFile('../.ssh/key')",
            "await fs.writeFile('../b', '')",
        ] {
            let [on_node, in_isolate] = [project.run_with(&NODE, code), project.run(code)];
            assert_eq!(on_node.kind(), "denied", "{}", on_node.text());
            assert_eq!(on_node.result["error"]["message"], in_isolate.result["error"]["message"]);
        }
        project.run_with(&NODE, "fs.readFileSync('../absent')").assert_fails("runtime", "ENOENT");
    }
}

#[test]
fn node_needs_the_right_to_run_commands_and_the_isolate_needs_no_node() {
    let project = Project::new();
    project.run_with(&[&NODE[..], &["--profile", "none"]].concat(), "1").assert_fails("denied", "--allow-shell");
    let run = project.run_with(&["--profile", "none"], LACK);
    assert!(!assert_engine(&run, "isolate").assert_fails("runtime", "not supported").text().contains("engine:"));
    project.env("PATH", project.dir());
    assert_eq!(assert_engine(&project.run("import 'node:worker_threads'; 1"), "isolate").value(), 1);
    project.run_with(&NODE, "1").assert_fails("config", "Node.js 20 or later");
}

#[test]
fn a_run_with_no_effect_starts_again_on_node_and_prints_nothing_twice() {
    let project = Project::new();
    project.write("a.txt", "a");
    let code = format!(
        "print('one'); console.error(fs.readFileSync('a.txt', 'utf8')); try {{ {LACK} }} catch {{}} print('two'); return 3"
    );
    assert_eq!(assert_engine(&project.run(&code), "node").text(), "one\na\ntwo\n\n3");
    assert_eq!(project.cli(&["run", "-e", &code]).stdout, "one\ntwo\n3\n");
    let run = project.run_with(&["--engine", "isolate"], LACK);
    assert_engine(&run, "isolate").assert_fails("runtime", "Pass engine: \"node\"");
    let piped = project.cli_with_input(&["run", "-e", &format!("{LACK} fs.readFileSync(0, 'utf8')")], b"input");
    assert_eq!(piped.stdout, "input\n");
}

#[test]
fn a_run_with_an_effect_never_starts_again() {
    let project = Project::new();
    for effect in [
        "fs.appendFileSync('a', 'a')",
        "fs.chmodSync('a', 0o600)",
        "fs.writeFileSync('/tmp/a', '')",
        "await $`true`",
        "await fetch('http://127.0.0.1:2').catch(() => {})",
        "require('net').createServer().listen(0, '127.0.0.1').unref(); await sleep(50)",
    ] {
        let run = project.run(&format!("{effect}; {LACK}"));
        assert_engine(&run, "isolate").assert_fails("runtime", "Pass engine: \"node\"");
        assert_eq!(
            assert_engine(&project.run(&format!("{effect}; try {{ {LACK} }} catch {{}} return 1")), "isolate").value(),
            1
        );
    }
    assert_eq!(project.read("a"), "aa");
    for read in ["fs.readFileSync(0)", "for await (const _ of process.stdin);"] {
        let finished = project.cli_with_input(&["run", "-e", &format!("{read}; {LACK}")], b"input");
        assert!(finished.stderr.contains("Pass engine"), "{finished:?}");
    }
}

#[test]
fn a_package_that_hides_its_lack_is_named_and_remembered() {
    let project = Project::new();
    project.write(
        "node_modules/late/index.js",
        format!(
            "module.exports = () => {{ try {{ {LACK} }} catch {{ throw new Error('reinstall me') }} return 'done' }}"
        ),
    );
    let code = "import late from 'late'; import 'fs'; fs.writeFileSync('a', ''); return late()";
    let first = project.run(code);
    let message = assert_engine(&first, "isolate").result["error"]["message"].as_str().unwrap();
    assert!(
        message.starts_with("v8.getHeapSnapshot is not supported") && message.ends_with("reinstall me"),
        "{message}"
    );
    assert_eq!(assert_engine(&project.run(code), "node").value(), "done");
    assert_engine(&project.run("import 'fs'; return \"import 'late'\""), "isolate");
}

#[test]
fn a_lack_that_a_package_swallows_after_an_effect_gets_a_note() {
    let project = Project::new();
    project.write("node_modules/quiet/index.js", format!("module.exports = () => {{ try {{ {LACK} }} catch {{}} }}"));
    let run = project.run("fs.writeFileSync('a', ''); require('quiet')(); return 1");
    assert_eq!(assert_engine(&run, "isolate").assert_note("Pass engine: \"node\"").value(), 1);
}

#[test]
fn a_node_that_was_started_ahead_is_fresh_and_has_the_runs_own_policy() {
    let project = Project::new();
    project.write("a.txt", "a").write("sub/b.txt", "b");
    let mut server = Server::start(&project, &["--allow-net", "example.test"]);
    let call = |server: &mut Server, code: &str, cwd: &str| {
        server.request(1, "run", json!({ "code": code, "engine": "node", "cwd": cwd }));
        server.result()
    };
    let early = |server: &Server| {
        let nodes = || descendants(server.child.id()).into_iter().filter(|process| !process.name.starts_with("prc-"));
        eventually("one Node.js waits", || nodes().count() == 1);
        nodes().next().unwrap()
    };
    let code = "const before = globalThis.mark; globalThis.mark = 1; fs.appendFileSync('a.txt', '!');
        return [before ?? 0, 'HTTPS_PROXY' in process.env, await fetch('https://other.test').catch((error) => error.cause.code)]";
    let cold = call(&mut server, code, ".");
    let waiting = early(&server);
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", waiting.pid)).unwrap();
    let began = stat.split(' ').nth(21).unwrap();
    let is_that_one =
        format!("require('assert').equal(fs.readFileSync('/proc/self/stat', 'utf8').split(' ')[21], '{began}');");
    let warm = call(&mut server, &(is_that_one + code), ".");
    assert_eq!((warm.value(), warm.notes()), (cold.value(), cold.notes()));
    assert!(!waiting.is_alive());
    assert_eq!(project.cli(&["undo"]).status, Some(0));
    assert_eq!(project.read("a.txt"), "a!");

    early(&server);
    assert_eq!(call(&mut server, "fs.readFileSync('b.txt', 'utf8')", "sub").value(), "b");
    early(&server);
    project.write(".pi/pi-run-code.json", r#"{"deny": {"read": ["sub/b.txt"]}}"#);
    assert_eq!(call(&mut server, "fs.readFileSync('b.txt', 'utf8')", "sub").kind(), "denied");
}

#[test]
fn node_has_only_the_limits_that_the_user_has_set() {
    let project = Project::new();
    let (heap, buffers) = (
        "const a = []; for (let i = 0; i < 40; i++) a.push(Array(1e6).fill(i)); return 1",
        "Buffer.alloc(6e8, 1); await sleep(5000)",
    );
    assert_eq!(project.run_with(&NODE, heap).value(), 1);
    for code in [heap, buffers] {
        project.run_with(&[&NODE[..], &["--memory-mb", "64"]].concat(), code).assert_fails("memory", "64 MB");
    }
    project.run_with(&[&NODE[..], &["--cpu-ms", "300"]].concat(), "for (;;);").assert_fails("cpu", "300 ms");
}

#[test]
fn a_call_can_ask_for_limits_up_to_the_users_own() {
    let (project, code) =
        (Project::new(), "const a = []; for (let i = 0; i < 40; i++) a.push(Array(1e6).fill(0.5)); return 1");
    let call = |server: &mut Server, params| {
        server.request(1, "run", params);
        server.result()
    };
    let mut server = Server::start(&project, &[]);
    server.run(code).assert_fails("memory", "`memoryMb`, up to 2048");
    assert_eq!(call(&mut server, json!({ "code": code, "memoryMb": 512 })).value(), 1);
    server.run(code).assert_fails("memory", "128 MB");
    call(&mut server, json!({ "code": "for (;;);", "cpuMs": 100 })).assert_fails("cpu", "`cpuMs`, up to 300000");
    call(&mut server, json!({ "code": "1", "memoryMb": 2049 })).assert_fails("config", "from 1 to 2048");
    call(&mut server, json!({ "code": "1", "cpuMs": 0 })).assert_fails("config", "from 1 to 300000");

    project.write(".pi/pi-run-code.json", r#"{"limits": {"memoryMb": 100}}"#);
    call(&mut server, json!({ "code": code, "memoryMb": 512 })).assert_fails("memory", "100 MB").assert_note("not 512");
}

#[test]
fn what_packages_probe_or_read_from_the_stack_is_as_on_node() {
    let project = Project::new();
    project.write(
        "node_modules/caller/index.js",
        "module.exports = () => { const usual = Error.prepareStackTrace; Error.prepareStackTrace = (_, sites) => sites;
           const file = new Error().stack[1].getFileName(); Error.prepareStackTrace = usual; return file }",
    );
    let code = "let stack;
        const agent = { get protocol() { stack ??= new Error().stack; return 'https:' }, addRequest() {} };
        require('https').request('https://example.test', { agent });
        const [site] = require('util').getCallSites?.() ?? [{ scriptName: __filename }];
        return [require('caller')() === __filename && site.scriptName === __filename, stack.includes('node:https:'), process.binding('constants').fs.O_CREAT]";
    for engine in ["isolate", "node"] {
        assert_eq!(project.run_with(&["--engine", engine], code).value(), json!([true, true, 64]), "{engine}");
    }
    assert_eq!(assert_engine(&project.run("typeof require('crypto').encapsulate"), "isolate").value(), "undefined");
    let run = project.run_with(&["--engine", "isolate"], "require('crypto').argon2Sync()");
    run.assert_fails("runtime", "crypto.argon2Sync is not supported").assert_fails("runtime", "Pass engine");
}
