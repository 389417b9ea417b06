//! `wasi.run` and `run tool.wasm`: what goes in, what comes out, and what is wrong.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use serde_json::json;

use crate::{TOOLS, populated, with_tool};
use kit::server::Server;

#[test]
fn arguments_variables_and_input_reach_the_program() {
    let project = populated();
    project.env("PLAIN", "seen").env("API_TOKEN", "fake");
    for program in TOOLS {
        let snippet = format!(
            "const run = async (options) => (await wasi.run({program:?}, options)).stdout.split('\\0').slice(0, -1);
             const inherited = await run({{ args: ['variables'] }}), input = crypto.getRandomValues(Buffer.alloc(60000));
             const big = Buffer.concat(Array(50).fill(input));
             return [
                 await run({{ args: ['print', 'a b', '', 'é', 7] }}),
                 await run({{ args: ['variables'], env: {{ A: 'b=c', NONE: undefined }} }}),
                 [inherited.includes('PLAIN=seen'), inherited.some((entry) => entry.includes('fake'))],
                 (await wasi.run({program:?}, {{ args: ['cat'], stdin: big }})).buffer().equals(big),
                 (await wasi.run({program:?}, {{ args: ['cat'] }})).stdout,
             ]"
        );
        let pwd = format!("PWD={}", project.dir().display());
        let expected = json!([[program, "print", "a b", "", "é", "7"], ["A=b=c", pwd], [true, false], true, ""]);
        assert_eq!(project.run(&snippet).value(), expected);
    }
}

#[test]
fn the_result_reads_like_a_commands() {
    let project = populated();
    for program in TOOLS {
        let run = with_tool(
            &project,
            &[],
            program,
            "const both = await wasi.run(program.buffer, { args: ['both', 'out\\n', 'err\\n'] });
             const { stdout, stderr, exitCode } = both;
             return [stdout, stderr, exitCode, both.text(), both.lines(),
                 (await wasi.run(program, { args: ['cat'], stdin: '{\"a\":1}' })).json(),
                 (await wasi.run(program, { args: ['quit', 1] })).exitCode]",
        );
        assert_eq!(run.value(), json!(["out\n", "err\n", 0, "out\nerr\n", ["out", "err"], { "a": 1 }, 1]));
    }
    let whole = project.run("await wasi.run('tool.wasm', { args: ['both', 'a', 'b'] })").value();
    assert_eq!(whole, json!({ "stdout": "a", "stderr": "b", "exitCode": 0 }));
}

#[test]
fn both_versions_run_under_every_profile() {
    let project = populated();
    for (program, profile) in
        TOOLS.into_iter().flat_map(|tool| ["none", "read-only", "workspace", "host"].map(|name| (tool, name)))
    {
        assert_eq!(with_tool(&project, &["--profile", profile], program, "return tool('cat')").value(), "new");
        let finished = project.cli_with_input(&["run", program, "-v", "--profile", profile, "--", "cat"], b"given");
        assert_eq!((finished.status, finished.stdout.as_str()), (Some(0), "given"), "{finished:?}");
        assert!(!finished.stderr.contains("denied"), "{finished:?}");
    }
    project.run_with(&["--profile", "none"], "await wasi.run('tool.wasm')").assert_fails("denied", "--allow-read");
}

#[test]
fn a_program_in_a_configured_package_runs_under_none() {
    let project = populated();
    project.write("package/package.json", r#"{ "name": "toolbox", "version": "1.0.0" }"#);
    project.write("package/tool.wasm", std::fs::read(project.path("tool.wasm")).unwrap());
    assert!(
        Command::new("tar")
            .args(["czf", "toolbox.tgz", "package"])
            .current_dir(project.dir())
            .status()
            .unwrap()
            .success()
    );
    project.write(".pi/pi-run-code.json", r#"{ "packages": { "toolbox": "file:toolbox.tgz" } }"#);
    let snippet =
        "return (await wasi.run(require.resolve('toolbox/tool.wasm'), { args: ['cat'], stdin: 'hi' })).stdout";
    assert_eq!(project.run_with(&["--trust", "--profile", "none"], snippet).value(), "hi");
}

#[test]
fn the_command_line_streams_and_passes_on_the_status() {
    let project = populated();
    for program in TOOLS {
        let mut command = project.command();
        let mut child =
            command.args(["run", program, "--", "cat"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        for line in ["first", "second"] {
            writeln!(child.stdin.as_ref().unwrap(), "{line}").unwrap();
            assert_eq!(lines.next().unwrap().unwrap(), line);
        }
        assert!(child.wait().unwrap().success());
        let both = project.cli(&["run", program, "--", "both", "out", "err"]);
        assert_eq!((both.stdout.as_str(), both.stderr.as_str()), ("out", "err"));
    }
    std::fs::rename(project.path("tool.wasm"), project.path("no ending")).unwrap();
    for (given, status) in [("0", 0), ("200", 200), ("256", 1)] {
        let finished = project.cli(&["run", "no ending", "--", "quit", given]);
        assert_eq!((finished.status, finished.stderr.as_str()), (Some(status), ""));
    }
}

#[test]
fn programs_run_beside_each_other_and_beside_the_snippet() {
    let project = populated();
    assert!(Command::new("mkfifo").arg(project.path("pipe")).status().unwrap().success());
    for program in TOOLS {
        // Neither end of a FIFO opens without the other.
        let snippet = "const reading = tool('read', 'pipe'); await sleep(5); await tool('nap', 5); await tool('write', 'pipe'); return reading";
        assert_eq!(with_tool(&project, &[], program, snippet).value(), "new");
    }
    with_tool(&project, &[], TOOLS[0], "tool('forever'); return 1").assert_ok().assert_note("still running");
}

#[test]
fn a_trap_is_an_error_with_the_guests_backtrace() {
    let project = populated();
    for program in TOOLS {
        let run = project.run(&format!("print('before')\nawait wasi.run({program:?}, {{ args: ['trap'] }})"));
        for words in ["trapped: wasm `unreachable`", "0: inner at", "1: outer at", "about to trap"] {
            run.assert_fails("runtime", words);
        }
        assert_eq!(run.position().0, 2);
        with_tool(&project, &[], program, "await tool('exceed')")
            .assert_fails("runtime", "out of bounds memory access");
        let caught = "const error = await tool('overflow').catch((error) => error); \
                      return [error.code, error.message.includes('call stack exhausted'), await tool('cat')]";
        assert_eq!(with_tool(&project, &[], program, caught).value(), json!(["ERR_WASI", true, "new"]));
    }
}

#[test]
fn a_bad_program_is_refused_with_the_cause() {
    let project = populated();
    let whole = std::fs::read(project.path("tool.wasm")).unwrap();
    project.write("cut.wasm", &whole[..whole.len() / 2]).write("empty.wasm", "").write("text.wasm", "(module)");
    std::fs::File::create(project.path("huge.wasm")).unwrap().set_len(1 << 40).unwrap();
    for (program, cause) in [
        ("cut.wasm", "is not valid WebAssembly, or needs a feature that is off: unexpected end"),
        ("empty.wasm", "is not WebAssembly"),
        ("text.wasm", "text format"),
        ("huge.wasm", "is larger than 256 MB"),
        ("imports.wasm", "has unknown imports: env::helper, env::other"),
        ("imports-component.wasm", "`example:missing/thing`"),
        ("library.wasm", "does not export _start"),
    ] {
        project
            .run(&format!("await wasi.run({program:?})"))
            .assert_fails("runtime", program)
            .assert_fails("runtime", cause);
        let finished = project.cli(&["run", program]);
        assert!(finished.status == Some(1) && finished.stderr.contains(cause), "{finished:?}");
    }
    assert!(project.cli_with_input(&["run"], &whole).stderr.contains("holds a WASI program; save it"));
    for (call, cause) in [
        ("'missing.wasm'", "ENOENT"),
        ("'.'", "EISDIR"),
        ("'/dev/zero'", "is not a regular file"),
        ("42", "\"program\" argument"),
        ("'tool.wasm', ['print']", "\"options\" argument"),
        ("'tool.wasm', { args: 'print' }", "options.args"),
        ("'tool.wasm', { args: ['a\\0'] }", "null bytes"),
        ("'tool.wasm', { input: 'a' }", "none of args, env, stdin"),
        ("'tool.wasm', { preopens: { '/': 'missing' } }", "cannot preopen"),
    ] {
        project.run(&format!("await wasi.run({call})")).assert_fails("runtime", cause);
    }
}

#[test]
fn a_component_gets_no_socket_even_where_the_run_has_the_network() {
    let finished = populated().cli(&["run", "connect.wasm", "--profile", "host"]);
    assert_eq!((finished.status, finished.stderr.as_str()), (Some(1), ""));
}

#[test]
fn the_tools_description_mentions_it() {
    let project = populated();
    let mut server = Server::start(&project, &[]);
    server.request(1, "status", json!({}));
    assert!(server.response()["result"]["description"].as_str().unwrap().contains("wasi.run("));
}
