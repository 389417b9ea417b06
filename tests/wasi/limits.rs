//! A program lives under the run's limits.

use std::process::Stdio;

use serde_json::json;

use crate::{TOOLS, populated, with_tool};
use kit::server::Server;

#[test]
fn an_endless_loop_meets_the_cpu_limit_and_waiting_does_not() {
    let project = populated();
    for program in TOOLS {
        with_tool(&project, &["--cpu-ms", "400"], program, "await tool('forever')").assert_fails("cpu", "--cpu-ms");
        with_tool(&project, &["--cpu-ms", "400"], program, "await tool('nap', 600)").assert_ok();
    }
}

#[test]
fn its_memory_counts_with_the_snippets_and_with_other_programs() {
    let project = populated();
    for program in TOOLS {
        let run = |code| with_tool(&project, &[], program, code);
        run("for (let i = 0; i < 4; i++) await tool('grow', 100)").assert_ok();
        run("await tool('grow', 140)").assert_fails("memory", "128 MB");
        run("globalThis.kept = Buffer.alloc(60e6); await tool('grow', 100)").assert_fails("memory", "128 MB");
        run("(() => Buffer.alloc(60e6))(); await tool('grow', 100)").assert_ok();
        run("await tool('yes')").assert_fails("memory", "128 MB");
        let waiting = "await Promise.all([1, 2].map(() => wasi.run(program, { args: ['grow', 80, 60000] })))";
        run(waiting).assert_fails("memory", "128 MB");
        with_tool(&project, &["--memory-mb", "256"], program, "await tool('grow', 140)").assert_ok();
    }
    assert_eq!(project.cli(&["run", "table.wasm"]).status, Some(137));
}

#[test]
fn a_blocked_read_meets_the_wall_limit() {
    let project = populated();
    for program in TOOLS {
        assert_eq!(project.cli(&["run", program, "--", "cat"]).status, Some(0));
        let mut command = project.command();
        command.args(["run", program, "--timeout-ms", "500", "--", "cat"]).stdin(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn().unwrap();
        let _held_open = child.stdin.take();
        assert_eq!(child.wait().unwrap().code(), Some(124));
    }
}

#[test]
fn cancelling_stops_a_program_and_the_next_run_works() {
    let project = populated();
    let mut server = Server::start(&project, &[]);
    for (id, program) in TOOLS.into_iter().enumerate() {
        let code = format!("await wasi.run({program:?}, {{ args: ['forever', 'started\\n'], stdio: 'inherit' }})");
        server.request(id, "run", json!({ "code": code }));
        while server.message()["params"]["text"] != "started" {}
        server.request("cancel", "cancel", json!({ "id": id }));
        let answers = [server.response(), server.response()];
        assert!(answers.iter().any(|answer| answer["result"]["error"]["kind"] == "cancelled"), "{answers:?}");
    }
    assert_eq!(server.run("return (await wasi.run('tool.wasm', { args: ['quit', 3] })).exitCode").value(), 3);
}

#[test]
fn a_program_that_is_too_much_to_compile_meets_the_builders_limit() {
    let project = populated();
    project.run("await wasi.run('sprawl.wasm')").assert_fails("runtime", "needs more than 4096 MB to compile");
    assert!(crate::cache::entries(&project, "stamp").is_empty());
}
