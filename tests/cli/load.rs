//! The supervisor under more work than it has room for, and with a client that stalls or suspends it.

use std::io::Write;
use std::process::Stdio;
use std::sync::{Arc, Barrier};

use kit::project::{Project, eventually};
use kit::server::{Server, descendants, signal};
use rustix::process::{Resource, Rlimit, Signal};
use serde_json::json;

use crate::sites::{respond, serve};

#[test]
fn each_of_more_commands_than_there_are_process_ids_gets_its_own_status() {
    // Root's jail has about a thousand ids, and the snippet hears of no exit before it has started them all.
    let code = "const { spawn, spawnSync } = require('child_process'), { once } = require('events');
        const ends = Array.from({ length: 1200 }, () => once(spawn('false', { stdio: 'ignore' }), 'close'));
        const waited = Array.from({ length: 20 }, () => spawnSync('true').status);
        return [new Set(waited), new Set((await Promise.all(ends)).map(([status]) => status))].map(all => [...all])";
    assert_eq!(Project::new().run_with(&["--timeout-ms", "100000"], code).assert_ok().value(), json!([[0], [1]]));
}

#[test]
fn time_in_the_queue_is_free_and_a_low_soft_limit_on_descriptors_is_raised() {
    let project = Project::new();
    let mut command = project.command_for("sh");
    command.args(["-c", r#"ulimit -Sn 128; exec "$0" serve"#, kit::binary()]);
    let mut server = Server::of(command);
    for id in 0..64 {
        let code = format!("fs.writeFileSync('{id}', ''); while (!fs.existsSync('go')) await sleep(200)");
        server.request(id, "run", json!({ "code": code }));
    }
    eventually("all have their turn", || (0..64).all(|id| project.path(id.to_string()).exists()));
    server.request(64, "run", json!({ "code": "1", "timeoutMs": 2000 }));
    std::thread::sleep(std::time::Duration::from_millis(2500));
    project.write("go", "");
    (0..65).for_each(|_| _ = server.result().assert_ok());
}

#[test]
fn sixty_four_runs_make_twenty_fetches_each_under_the_usual_soft_limit() {
    const FETCHES: usize = 64 * 20;
    // This process holds the other end of each connection.
    let most = rustix::process::getrlimit(Resource::Nofile).maximum;
    rustix::process::setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most }).unwrap();
    let all_open = Arc::new(Barrier::new(FETCHES));
    let url = serve(move |_, connection| {
        all_open.wait();
        respond(connection, "1")
    });
    let project = Project::new();
    let mut command = project.command_for("sh");
    command.args(["-c", r#"ulimit -Sn 1024; exec "$0" serve"#, kit::binary()]);
    let mut server = Server::of(command);
    let code = format!(
        "(await Promise.all(Array.from({{ length: 20 }}, async () => (await fetch('{url}')).text()))).join('')"
    );
    (0..64).for_each(|id| server.request(id, "run", json!({ "code": code, "timeoutMs": 100_000 })));
    (0..64).for_each(|_| assert_eq!(server.result().assert_ok().value(), "1".repeat(20)));
}

#[test]
fn a_server_whose_output_is_not_read_stops_reading_and_still_ends() {
    for (front, method) in [("serve", "status"), ("mcp", "ping")] {
        let project = Project::new();
        let mut child = project.command().arg(front).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut input = child.stdin.take().unwrap();
        rustix::io::ioctl_fionbio(&input, true).unwrap();
        let (mut sent, mut refusals) = (0, 0);
        while refusals < 50 {
            let line = format!("{}\n", json!({ "jsonrpc": "2.0", "id": sent, "method": method }));
            match input.write(line.as_bytes()) {
                Ok(_) => (sent, refusals) = (sent + 1, 0),
                Err(_) => (refusals, ()) = (refusals + 1, std::thread::sleep(std::time::Duration::from_millis(20))),
            }
            assert!(sent < 50_000, "{front} reads on");
        }
        signal(child.id(), Signal::TERM);
        eventually("it has ended", || child.try_wait().unwrap().is_some());
        child.wait().unwrap();
    }
}

#[test]
fn a_server_at_rest_gives_back_the_memory_that_noisy_calls_took() {
    let project = Project::new();
    let mut server = Server::start(&project, &[]);
    let noisy = "for (let line = 0; line < 10; line++) print('x'.repeat(1e6)); return 'x'.repeat(5e6)";
    (0..4).for_each(|id| server.request(id, "run", json!({ "code": noisy })));
    (0..4).for_each(|_| _ = server.result().assert_ok());
    eventually("it holds under 16 MB", || server.anonymous_kb() < 16 * 1024);
}

#[test]
fn limits_hold_while_the_server_is_suspended_and_a_run_that_was_in_time_succeeds() {
    let project = Project::new();
    let mut server = Server::start(&project, &[]);
    let waiting = "while (!fs.existsSync('go')) await sleep(20)";
    let calls = [
        (json!({ "code": "await $`touch 0; sleep 600`", "timeoutMs": 4000 }), "timeout"),
        (
            json!({ "code": format!("await sleep(50); fs.writeFileSync('1', ''); {waiting}; for (;;);"), "cpuMs": 500 }),
            "cpu",
        ),
        (json!({ "code": format!("await sleep(50); fs.writeFileSync('2', ''); {waiting}"), "timeoutMs": 4000 }), ""),
        (json!({ "code": "await $`sleep 0.1; touch 3; until test -e go; do sleep 0.1; done`", "timeoutMs": 4000 }), ""),
    ];
    calls.iter().enumerate().for_each(|(id, (call, _))| server.request(id, "run", call.clone()));
    eventually("all have started", || (0..4).all(|id| project.path(id.to_string()).exists()));
    std::thread::sleep(std::time::Duration::from_millis(200));
    let (pid, count) =
        (server.child.id(), |name: &str| descendants(server.child.id()).iter().filter(|it| it.name == name).count());
    let workers = count("prc-worker");
    signal(pid, Signal::STOP);
    project.write("go", "");
    let held = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        eventually("the limits have held", || count("sleep") == 0 && count("prc-worker") <= workers - 2);
    }));
    std::thread::sleep(std::time::Duration::from_millis(500));
    signal(pid, Signal::CONT);
    assert!(held.is_ok());
    for _ in &calls {
        let response = server.response();
        let kind = response["result"]["error"]["kind"].as_str().unwrap_or_default();
        assert_eq!(kind, calls[response["id"].as_u64().unwrap() as usize].1, "{response}");
    }
}

#[test]
fn a_run_is_stopped_before_it_fills_the_disk() {
    let project = Project::new();
    let writers = [
        "await $`for n in $(seq 199); do head -c 1M /dev/zero >>big; sleep 0.01; done; sleep 60`",
        "for (let n = 0; n < 199; n++) fs.appendFileSync('big', Buffer.alloc(1 << 20)), await sleep(10); await sleep(60000)",
    ];
    for code in writers {
        // The small disk is in a namespace of the test's own.
        let script = r#"mount -t tmpfs -o size=200m small . && cd "$PWD" && ! "$0" run -e "$1" && echo fits >more && "$0" run -e 'await $`rm big; sleep 0.2`'"#;
        let output =
            project.command_for("unshare").args(["-rm", "sh", "-c", script, kit::binary(), code]).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && said.contains("stopped before the disk"), "{output:?}");
    }
}
