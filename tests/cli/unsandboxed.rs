//! `PI_RUN_CODE_UNSANDBOXED`, on the `node` of the `PATH`. `make test` also runs these on Node.js 26.

use std::process::Command;

use serde_json::{Value, json};

use crate::registry::tarball;
use kit::project::{Project, eventually};
use kit::server::{Process, Server, descendants};

const VARIABLE: &str = "PI_RUN_CODE_UNSANDBOXED";
const ESCAPE: &str = "fs.writeFileSync('../outside', ''); return process.release.sourceUrl !== undefined";

fn unsandboxed() -> Project {
    let project = Project::new();
    project.env(VARIABLE, "1");
    project
}

/// Runs each snippet in the jail and on Node.js, with the same files, and compares all but the measurements and names.
#[track_caller]
fn assert_same_results(files: &[(&str, &str)], snippets: &[&str]) {
    let project = Project::new();
    for (name, content) in files {
        project.write(name, content);
    }
    let mut jailed = Server::start(&project, &[]);
    let mut on_node = Server::start(project.env(VARIABLE, "1"), &[]);
    for code in snippets {
        let [expected, got] = [&mut jailed, &mut on_node].map(|server| {
            let mut result = server.run(code).result;
            ["usage", "id", "engine"].iter().for_each(|key| _ = result[key].take());
            result
        });
        assert_eq!(got, expected, "{code}");
    }
}

#[test]
fn only_the_variable_switches_it_on_and_it_warns_once() {
    for value in ["1", " TRUE\n", "Yes"] {
        let project = Project::new();
        let finished =
            project.env(VARIABLE, value).cli(&["run", "--profile", "none", "--deny-write", "..", "-e", ESCAPE]);
        assert_eq!(
            (finished.stdout.as_str(), finished.stderr.matches(VARIABLE).count()),
            ("true\n", 1),
            "{finished:?}"
        );
    }
    for value in ["", "0", "false", "no", "11"] {
        Project::new().env(VARIABLE, value).run(ESCAPE).assert_fails("denied", "outside");
    }
    let project = Project::new();
    project.write("../.pi/agent/pi-run-code.json", r#"{"unsandboxed": true}"#).write(".env", format!("{VARIABLE}=1"));
    assert_ne!(project.run(ESCAPE).kind(), "ok");
    assert!(!project.home().join("outside").exists());
}

#[test]
fn a_commands_stderr_is_an_aside_and_bashrc_is_not_read() {
    assert_same_results(
        &[("../.bashrc", "echo from bashrc")],
        &["delete process.env.SHLVL; (await $`echo warning >&2; echo answer`).stdout"],
    );
}

#[test]
fn status_tells_the_truth_and_require_jail_refuses() {
    let project = unsandboxed();
    let mut server = Server::start(&project, &["--profile", "read-only"]);
    server.request(1, "status", json!({}));
    let status = server.response()["result"].take();
    assert_eq!((&status["unsandboxed"], &status["profile"]), (&json!(true), &json!("host")));
    assert_eq!(status["walls"], json!({ "namespaces": false, "landlock": false, "seccomp": false }));
    assert!(status["description"].as_str().unwrap().contains("No sandbox"));
    project.write(".pi/pi-run-code.json", r#"{"requireJail": true}"#);
    server.run("1").assert_fails("config", "requireJail");
}

#[test]
fn results_are_those_of_the_jail() {
    assert_same_results(
        &[],
        &[
            "```ts\nenum E { A }\nconsole.info('i'); console.warn('w'); process.stdout.write('a'); print({ a: E.A });\
             setTimeout(() => console.error('late'), 1e6); return { map: new Map([[1, 2n]]), text: '\\ud83d' }\n```",
            "async function main() { await sleep(5); console.log('unawaited') }\nmain(); 'not the result'",
            "process.on('exit', (status) => console.log('exit', status)); export default () => [1, process.argv.length]",
            "6 * 7",
            "fs.promises.writeFile('written', 'x').then(() => fs.unlinkSync('written')); return 1",
            "print('before'); process.exit(3)",
            "process.exitCode = 4; return 'shown'",
            "await new Promise(() => {})",
        ],
    );
}

#[test]
fn failures_are_those_of_the_jail() {
    assert_same_results(
        &[],
        &[
            "type T = 1;\nfunction fail(n: T): never { throw new TypeError('no', { cause: 'why' }) }\nprint(1); fail(1)",
            "const a: = 1",
            "let a: number;\n\tlet a: string",
            "Promise.reject('plain'); await sleep(1e6)",
            "process.on('uncaughtException', (error) => print(error.message)); setTimeout(() => { throw Error('x') })",
            "return 'x'.repeat(17 << 20)",
            "require('not-installed')",
        ],
    );
}

#[test]
fn a_failed_import_does_not_show_the_source_of_our_hooks() {
    let run = Project::new().env("PI_RUN_CODE_UNSANDBOXED", "1").run("import 'not-installed'");
    assert!(run.assert_fails("runtime", "not-installed").text().len() < 1000, "{}", run.text());
}

#[test]
fn the_shell_is_that_of_the_jail() {
    assert_same_results(
        &[],
        &[
            "return [await $`readlink /proc/self/fd/0`, await $`echo ${'a b'}`.pipe`cat`, await $({ input: 'in' })`cat`,\
             await $`printf '\\303'; sleep 0.05; printf '\\251'`, $.sync`cat; echo sync`, await $`exit 2`.nothrow()]",
            "const cat = $`cat`; await sleep(5); cat.stdin.end('late'); return await cat",
            "print('first'); await $({ stdio: 'inherit' })`echo second`; print('third')",
            "await $({ stdio: 'inherit' })`echo printed`; 'not the result'",
            "\n  await $`echo bad >&2; exit 7`",
            "return (await $`sleep 600; true`.timeout(50).nothrow()).signal",
        ],
    );
}

#[test]
fn project_files_load_as_in_the_jail() {
    let files = [
        ("tsconfig.json", r#"{"compilerOptions": {"paths": {"@/*": ["./src/*"]}}}"#),
        ("src/a.ts", "import { B } from './b.js'; import data from '../data.json'; export const a = B.One + data.n"),
        ("src/b.ts", "export enum B { One = 1 }\n\nexport function fail(): never { throw new Error('in b') }"),
        ("src/shell.mjs", "import { $ } from 'zx'; export const same = $ === globalThis.$"),
        ("src/old.cts", "const n: number = 5; module.exports = { n }"),
        ("src/hidden.cjs", "Object.assign(module.exports, JSON.parse('{\"found\": 1}'))"),
        ("data.json", r#"{"n": 2}"#),
    ];
    assert_same_results(
        &files,
        &[
            "import { a } from '@/a'; import { found } from './src/hidden.cjs'; import { n } from './src/old.cts';\
             import { same } from './src/shell.mjs'; return [a, found, n, same, (await import('./src/b')).B.One]",
            "return [require('./src/old.cts').n, require('zx').$ === $, path.basename(import.meta.filename)]",
            "import { fail } from './src/b.ts'; fail()",
        ],
    );
}

#[test]
fn configured_packages_are_globals() {
    let project = unsandboxed();
    let plain = tarball(&json!({ "name": "plain", "version": "1.0.0" }), &[("index.js", "exports.n = 1")]);
    let manifest = json!({ "name": "slow", "version": "1.0.0", "type": "module", "exports": "./index.js" });
    project.write("../.pi/agent/plain.tgz", plain);
    project.write("../.pi/agent/slow.tgz", tarball(&manifest, &[("index.js", "export const n = await 2")]));
    let file = |name| format!("file:{}/.pi/agent/{name}.tgz", project.home().display());
    let config = json!({ "packages": { "plain": file("plain"), "slow": file("slow") } });
    project.write("../.pi/agent/pi-run-code.json", config.to_string());
    let code = "import { n } from 'slow'; return [plain.n, slow.n, n, require('plain') === plain]";
    assert_eq!(project.run(code).value(), json!([1, 2, 2, true]));
}

#[test]
fn functions_the_store_and_images_work() {
    let project = unsandboxed();
    let mut server = Server::start(&project, &[]);
    let code = "image('data:;base64,R0lGODlhAQABAAAAADs='); return [await tools.twice(load('n')), load('n')]";
    server.request(1, "run", json!({ "code": code, "functions": ["tools.twice"], "store": { "n": 21 } }));
    let call = server.response();
    assert_eq!(call["params"]["args"], json!([21]));
    server.send_line(json!({ "jsonrpc": "2.0", "id": call["id"], "result": 42 }).to_string());
    let run = server.result();
    assert_eq!((run.value(), &run.result["images"][0]["mimeType"]), (json!([42, 21]), &json!("image/gif")));
}

#[test]
fn a_run_gets_its_input_and_arguments_and_long_output_is_cut() {
    let project = unsandboxed();
    let code = "print(fs.readFileSync(0, 'utf8'), process.argv[2]); process.exit(9)";
    let finished = project.cli_with_input(&["run", "-e", code, "--", "argument"], b"input");
    assert_eq!((finished.stdout.as_str(), finished.status), ("input argument\n", Some(9)));
    let run = project.run("for (let n = 0; n < 3000; n++) console.log(`line ${n}`)");
    assert!(run.text().ends_with("line 2999") && !run.text().contains("line 1500\n"), "{}", run.text());
}

#[test]
fn secrets_pass_but_not_the_sprites_token() {
    let project = unsandboxed();
    project.env("API_KEY", "fake").env("SPRITES_TOKEN", "fake").env("SPRITE_TOKEN", "fake");
    let code =
        "return [Object.keys(process.env), (await $`env`).lines()].map((all) => all.join().match(/API_KEY|SPRITE/g))";
    assert_eq!(project.run(code).value(), json!([["API_KEY"], ["API_KEY"]]));
}

#[test]
fn a_native_addon_loads() {
    let project = unsandboxed();
    project.write(
        "addon.c",
        "int napi_create_int32(void *, int, void **);
         void *napi_register_module_v1(void *env, void *exports) { napi_create_int32(env, 42, &exports); return exports; }",
    );
    let mut compiler = Command::new("cc");
    assert!(
        compiler
            .args(["-shared", "-fPIC", "-o", "addon.node", "addon.c"])
            .current_dir(project.dir())
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(project.run("return require('./addon.node')").value(), 42);
}

#[test]
fn a_crash_costs_one_run() {
    let project = unsandboxed();
    let mut server = Server::start(&project, &[]);
    assert_eq!(server.run(&format!("return {}1", "!".repeat(3 << 20))).kind(), "syntax");
    let crashed = server.run("print('kept'); process.kill(process.pid, 'SIGABRT'); await sleep(1e6)");
    assert!(crashed.assert_fails("runtime", "signal 6").text().starts_with("kept"));
    server.run("const deeper = () => { console.log(''); deeper() }; deeper()").assert_fails("runtime", "call stack");
    assert_eq!(server.run("return 1").value(), 1);
}

#[test]
fn a_missing_or_failing_node_is_explained() {
    unsandboxed().env("PATH", "/no/such/directory").run("1").assert_fails("config", "put Node.js 20 or later");
    let run = unsandboxed().env("NODE_OPTIONS", "--no-such-option").run("1");
    assert!(run.assert_fails("config", "NODE_OPTIONS").text().contains("--no-such-option"));
}

/// A daemon that has left its session and its parent, a command, and a snippet that never yields.
fn start_busy(project: &Project) -> (Server, Vec<Process>) {
    let code = "await $`(setsid sleep 600 >/dev/null 2>&1 &)`; $`trap '' TERM; sleep 600`; await sleep(20); for (;;);";
    let mut server = Server::start(project, &[]);
    server.request(1, "run", json!({ "code": code }));
    let of_the_run = || descendants(server.child.id()).into_iter().filter(|process| !process.name.starts_with("prc-"));
    eventually("both commands run", || of_the_run().filter(|process| process.name == "sleep").count() == 2);
    let processes = of_the_run().collect();
    (server, processes)
}

#[test]
fn cancel_and_the_supervisors_death_end_node_and_its_commands() {
    let project = unsandboxed();
    let (mut server, processes) = start_busy(&project);
    server.send_line(r#"{"jsonrpc":"2.0","method":"cancel","params":{"id":1}}"#);
    server.result().assert_fails("cancelled", "");
    assert!(!processes.iter().any(Process::is_alive));

    let (mut server, processes) = start_busy(&project);
    server.child.kill().unwrap();
    eventually("all have ended", || !processes.iter().any(Process::is_alive));
}

#[test]
fn the_wall_limit_holds_and_the_others_do_not() {
    let project = unsandboxed();
    let run = project.run_with(&["--timeout-ms", "500"], "for (;;);");
    assert_eq!((run.kind(), run.status, &run.result["notes"]), ("timeout", Some(124), &Value::Array(Vec::new())));
    let code = "return Buffer.alloc(200 << 20, 1).length";
    assert_eq!(project.run_with(&["--memory-mb", "8", "--cpu-ms", "1"], code).value(), 200 << 20);
}

#[test]
fn the_receipt_has_hosts_and_what_is_left_running_is_stopped() {
    let code = "const server = require('http').createServer((_, reply) => reply.end()).listen(0, '127.0.0.1');
        await require('events').once(server, 'listening');
        const host = `127.0.0.1:${server.address().port}`;
        await fetch(`http://${host}`);
        return [host, require('child_process').spawn('sleep', ['600'], { detached: true }).pid]";
    let run = unsandboxed().run(code);
    assert_eq!(run.assert_note("1 process was still running").result["effects"]["hosts"], json!([run.value()[0]]));
    assert!(!std::path::Path::new(&format!("/proc/{}", run.value()[1])).exists());
}
