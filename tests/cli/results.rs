//! What a snippet's result is, and how it is shown.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use kit::project::Project;

#[test]
fn each_shape_of_snippet_has_its_result() {
    let project = Project::new();
    for (code, text) in [
        ("return 6 * 7", "42"),
        ("6 * 7", "42"),
        ("Promise.resolve('awaited')", "awaited"),
        ("console.log('printed'); 6 * 7", "printed"),
        ("console.log('printed'); return 6 * 7", "printed\n\n42"),
        ("export default async function () { return 'called' }", "called"),
        ("export default function main() { print('once') }\nmain()", "once"),
        ("print('and'); export default { a: 1 }", "and\n\n{\n  \"a\": 1\n}"),
        ("```ts\r\nconst n: number = 1;\r\nreturn n\r\n```", "1"),
        ("\u{feff}#!/usr/bin/env node\nreturn 'marked'", "marked"),
        ("async function main() { await sleep(5); print('late') }\nconst running = main()", "late"),
        ("return; print('never')", "(no output)"),
        ("print('before'); process.exit(0); return 1", "before"),
        ("process.on('exit', (status) => print('bye', status)); return 1", "bye 0\n\n1"),
    ] {
        assert_eq!(project.run(code).assert_ok().text(), text, "{code}");
    }
}

#[test]
fn only_json_is_a_value_and_everything_is_shown() {
    let project = Project::new();
    for (expression, text) in [
        ("10n", "10n"),
        ("new Map([['a', new Set([1])]])", "Map(1) { 'a' => Set(1) { 1 } }"),
        ("({ found: new Set([1]) })", "{ found: Set(1) { 1 } }"),
        ("Buffer.from('hi')", "<Buffer 68 69>"),
        ("[NaN]", "[ NaN ]"),
        ("((o) => (o.self = o))({})", "<ref *1> { self: [Circular *1] }"),
        ("new RangeError('returned')", "RangeError: returned\n    at snippet.ts:1:8"),
    ] {
        let run = project.run(&format!("return {expression}"));
        assert_eq!((run.assert_ok().text(), run.result.get("value")), (text, None));
    }
    let run = project.run("return { at: new Date(0), gone: undefined, none: null, half: '\\ud83d', ['\\udc00']: 1 }");
    assert_eq!(
        run.value(),
        json!({ "at": "1970-01-01T00:00:00.000Z", "none": null, "half": "\u{fffd}", "\u{fffd}": 1 })
    );
    assert_eq!(project.run("return null").result.get("value"), Some(&json!(null)));
}

#[test]
fn print_shows_values_as_results_are_and_console_as_node_does() {
    let run = Project::new().run(
        "print('a', { b: [1] }, undefined, 2n); console.warn('%d!', 3, { b: [1] });
         process.stdout.write('one '); process.stdout.write('line\\n')",
    );
    let logs = json!([
        { "level": "log", "text": "a {\n  \"b\": [1]\n} undefined 2n" },
        { "level": "warn", "text": "3! { b: [ 1 ] }" },
        { "level": "log", "text": "one line" },
    ]);
    assert_eq!(run.result["logs"], logs);
}

#[test]
fn an_error_points_at_the_snippet_as_written() {
    let code = "```ts\ninterface A { a: 1 }\nenum B { b }\nfunction read(name: string) {\n  \
                return fs.readFileSync(name);\n}\nprint('kept');\nread('missing');\n```";
    let run = Project::new().run(code);
    run.assert_fails("runtime", "ENOENT: no such file or directory, open 'missing'");
    assert_eq!((run.position(), run.status), ((5, 13), Some(1)));
    let ending = "  return fs.readFileSync(name);\n            ^\n    at read (snippet.ts:5:13)\n    at snippet.ts:8:1";
    assert!(run.text().starts_with("kept\n\nFailed") && run.text().ends_with(ending), "{}", run.text());
}

#[test]
fn other_languages_and_bad_syntax_are_syntax_errors() {
    let project = Project::new();
    assert_eq!(project.run("let a = 1;\nlet b = ;").assert_fails("syntax", "").position(), (2, 9));
    assert_eq!(project.run("let a: 1;\nlet a: 2;").assert_fails("syntax", "already been declared").position(), (2, 5));
    for code in ["import os\nfor name in os.listdir('.'):\n    print(name)", "cd /tmp && ls -la | head"] {
        project.run(code).assert_fails("syntax", "TypeScript and JavaScript");
    }
}

#[test]
fn whatever_is_thrown_is_reported() {
    let project = Project::new();
    project.run("throw 'just words'").assert_fails("runtime", "just words");
    project.run("throw { code: 7 }").assert_fails("runtime", "{ code: 7 }");
    project
        .run("throw new Error('outer', { cause: new TypeError('inner') })")
        .assert_fails("runtime", "TypeError: inner");
    project.run("setTimeout(() => { throw new Error('later') })").assert_fails("runtime", "later");
    project.run("throw new Proxy({}, { getPrototypeOf() { throw 1 } })").assert_fails("runtime", "cannot be shown");
    let handled = "process.on('uncaughtException', (error) => print(error.message)); Promise.reject(new Error('seen'))";
    assert_eq!(project.run(handled).assert_ok().text(), "seen");
}

#[test]
fn after_a_return_writes_finish_and_the_rest_is_stopped() {
    let project = Project::new();
    let run = project.run(
        "fs.outputFile('deep/in/a.txt', 'a');
         const stream = fs.createWriteStream('b.txt'); stream.write('b'); stream.end('c');
         setInterval(() => print('tick'), 1000); $`sleep 600`; await sleep(20); return 'done'",
    );
    assert_eq!(run.assert_note("timers were still pending").assert_note("1 process was still running").value(), "done");
    project.run("fs.outputFile('deep/in/d.txt', 'd'); fs.createWriteStream('e.txt').end('e'); return").assert_ok();
    assert_eq!(
        ["deep/in/a.txt", "b.txt", "deep/in/d.txt", "e.txt"].map(|name| project.read(name)),
        ["a", "bc", "d", "e"]
    );
}

#[test]
fn long_output_keeps_its_ends_and_names_a_private_file() {
    let project = Project::new();
    let run = project.run("for (let i = 1; i <= 5000; i++) print(`line ${i}`); return 'last'");
    let text = run.assert_ok().text();
    assert!(text.starts_with("line 1\n") && text.ends_with("line 5000\n\nlast") && text.lines().count() <= 2000);
    let logs = run.result["logs"].as_array().unwrap();
    assert!(logs.len() <= 2000 && logs[0]["text"] == "line 1" && logs[logs.len() - 1]["text"] == "line 5000");

    let file = text.split_once("the whole output is in ").unwrap().1.split_once(']').unwrap().0;
    assert_eq!(std::fs::metadata(file).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(project.run(&format!("fs.readFileSync({file:?}, 'utf8').split('\\n').length")).value(), 5002);

    let emoji = project.run("return '😀'.repeat(100_000)");
    assert!(emoji.text().len() <= 50_000 && !emoji.text().contains('\u{fffd}'));
    assert_eq!(emoji.value().as_str().unwrap().len(), 400_000);
}

#[test]
fn the_receipt_lists_what_the_run_did() {
    let project = Project::new();
    let run = project.run("fs.writeFileSync('a', ''); fs.rmSync('a'); await $`exit 3`.nothrow()");
    let file = project.path("a");
    let commands = json!([{ "command": "exit 3", "exitCode": 3 }]);
    let effects = json!({ "written": [file], "removed": [file], "commands": commands, "hosts": [], "denied": [] });
    assert_eq!(run.result["effects"], effects);

    let many = project.run("for (let i = 0; i < 1000; i++) fs.writeFileSync(`${i}`, '')").result["effects"].take();
    assert_eq!((many["written"].as_array().unwrap().len(), &many["truncated"]), (200, &json!(true)));
}

#[test]
fn runs_share_neither_state_nor_random_numbers() {
    let project = Project::new();
    let mut server = kit::server::Server::start(&project, &[]);
    let code = "const seen = [globalThis.mark, process.env.MARK]; globalThis.mark = process.env.MARK = 'x';
                return [seen, Math.random(), crypto.randomUUID()]";
    let [first, second] = [(); 2].map(|()| server.run(code).value());
    assert_eq!(second[0], json!([null, null]));
    assert!(first[1] != second[1] && first[2] != second[2]);
}

#[test]
fn a_server_that_is_left_listening_is_stopped_with_a_note() {
    let listen = "const server = require('http').createServer(); await new Promise((up) => server.listen(0, up));";
    for unsandboxed in ["0", "1"] {
        let project = Project::new();
        project.env("PI_RUN_CODE_UNSANDBOXED", unsandboxed);
        project.run(&format!("{listen} return 1")).assert_ok().assert_note("a server was still listening");
        assert_eq!(project.run(&format!("{listen} server.close(); return 1")).assert_ok().notes(), "");
    }
}

#[test]
fn a_failure_is_a_denial_by_what_was_thrown_and_not_by_its_words() {
    let project = Project::new();
    let after_denial =
        |then: &str| project.run(&format!("try {{ fs.writeFileSync('../x', '') }} catch (error) {{ {then} }}"));
    after_denial("error.message = 'reworded'; throw error").assert_fails("denied", "reworded");
    after_denial("throw new Error('wrapped', { cause: error })").assert_fails("denied", "wrapped");
    // Many libraries pass on only the message.
    after_denial("throw new TypeError(`cannot save: ${error.message}`)").assert_fails("denied", "cannot save");
    after_denial("throw new TypeError('mine: writing x is not allowed')").assert_fails("runtime", "mine");
}

#[test]
fn the_text_says_each_thing_once_and_only_if_it_matters() {
    let project = Project::new();
    for shell in ["$", "$({ quiet: true })"] {
        let run = project.run(&format!("await {shell}`echo $((6 * 7)) faults >&2; exit 2`"));
        let text = run.assert_fails("runtime", "42 faults").text();
        assert_eq!(text.matches("42 faults").count(), 1, "{text}");
        assert!(text.contains("exit code: 2") && !text.contains("Misuse"), "{text}");
        let code = format!("{shell}`echo so far; echo $((6 * 7)) faults >&2; exit 2`");
        let returned = project.run(&format!("{code}.nothrow()"));
        assert!(returned.value().as_str().unwrap().contains("42 faults"));
        for text in [returned.text(), &project.cli(&["run", "-e", &code]).stderr] {
            assert_eq!(text.matches("42 faults").count(), 1, "{text}");
        }
    }
    assert_eq!(project.run("await $`echo > $(mktemp)`").notes(), "");
    project.run("await $`mktemp`").assert_note("/tmp is private");
    project.run("fs.writeFileSync(path.join(os.tmpdir(), 'shot.png'), '')").assert_note("/tmp/shot.png");
    assert_eq!(project.run("const p = $`sleep 600`.nothrow(); await p.kill(); return 1").notes(), "");

    project.write("dbus/.keep", "");
    let _bus = std::os::unix::net::UnixListener::bind(project.path("dbus/system_bus_socket")).unwrap();
    let run = project.run("(await $`curl -s --unix-socket dbus/system_bus_socket -m 5 http://a`.nothrow()).exitCode");
    assert_eq!((run.value(), run.notes()), (7.into(), String::new()));
}

#[test]
fn short_records_take_a_line_each_and_the_text_stays_json() {
    let project = Project::new();
    let run = project.run("[1, 2].map((id) => ({ id, tags: ['a', '[\\n  ]'] }))");
    let row = |id| format!(r#"  {{"id": {id}, "tags": ["a", "[\n  ]"]}}"#);
    assert_eq!(run.text(), format!("[\n{},\n{}\n]", row(1), row(2)));
    let rows = project.run("[Array.from({ length: 200 }, (_, id) => [id, 'text'])]");
    assert_eq!(rows.text().lines().count(), 204);
    let seeded = "let seed = 1; const pick = (n) => (seed = (seed * 48271) % 2147483647) % n;
        const list = (depth) => Array.from({ length: pick(5) }, () => make(depth + 1));
        const make = (depth) => [() => pick(999), () => ['[', '}', ',', ' ', '\\n'][pick(5)].repeat(pick(30)), () => list(depth),
          () => ({ ...list(depth) })][pick(depth > 4 ? 2 : 4)]();
        return Array.from({ length: 60 }, () => make(0))";
    let run = project.run(seeded);
    assert_eq!(serde_json::from_str::<serde_json::Value>(run.text()).unwrap(), run.value());
}
