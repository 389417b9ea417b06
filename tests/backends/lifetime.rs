//! The part of the contract that spans runs, or is seen from outside one.

use serde_json::json;

use crate::place::{Kind, Place};
use crate::{Cases, named};
use kit::project::eventually;
use kit::server::{Server, signal};

pub const CASES: Cases<fn(&Place)> = named![
    a_hundred_megabytes_stream_in_bounded_memory,
    no_process_outlives_its_run_however_that_ends,
    files_persist_and_host_variables_stay,
];

fn a_hundred_megabytes_stream_in_bounded_memory(place: &Place) {
    let mut server = Server::start(&place.project, &["--memory-mb", "32", "--cpu-ms", "100000"]);
    server.run(include_str!("stream.ts")).assert_ok();
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.child.id())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
    let kilobytes: u64 = peak.trim().trim_end_matches(" kB").parse().unwrap();
    assert!(kilobytes < 48 * 1024, "the supervisor holds {kilobytes} kB");
}

fn no_process_outlives_its_run_however_that_ends(place: &Place) {
    let mark = 100_000 + fastrand::u32(..900_000);
    // A child, one that has dropped its variables, and an orphan.
    let tree = format!(
        "const command = $`sleep {mark} & env -i sleep {mark} & (sleep {mark} >/dev/null 2>&1 &); echo up; wait`.quiet().nothrow();
         await new Promise((up) => command.stdout.once('data', up));
         await $`true`;"
    );
    let mut observer = Server::start(&place.project, &[]);
    let mut sleepers = || place.sleepers(&mut observer, mark);
    let waiting = format!("{tree} print('ready'); await command");

    let mut server = Server::start(&place.project, &[]);
    server.run(&format!("{tree} return 1")).assert_ok().assert_note("had to be stopped");
    assert_eq!(sleepers(), 0);

    server.request(1, "run", json!({ "code": waiting, "timeoutMs": 3000 }));
    server.result().assert_fails("timeout", "3000 ms");
    assert_eq!(sleepers(), 0);

    server.request(2, "run", json!({ "code": waiting }));
    assert_eq!(server.message()["params"]["text"], "ready");
    eventually("all three were up", || sleepers() == 3);
    server.send_line(json!({ "jsonrpc": "2.0", "method": "cancel", "params": { "id": 2 } }).to_string());
    server.result().assert_fails("cancelled", "cancelled");
    assert_eq!(sleepers(), 0);

    server.request(3, "run", json!({ "code": waiting }));
    assert_eq!(server.message()["params"]["text"], "ready");
    signal(server.child.id(), rustix::process::Signal::KILL);
    eventually("they ended with the supervisor", || sleepers() == 0);
}

fn files_persist_and_host_variables_stay(place: &Place) {
    let project = &place.project;
    project.env("PLAIN", "plain").env("NAMED", "it's named").env("API_KEY", "fake");
    project.run("fs.writeFileSync('kept', 'a'); await $`printf b > ${os.tmpdir()}/kept`").assert_ok();
    let flags = ["--allow-env", "NAMED", "--allow-env", "SPRITES_TOKEN"];
    // Under Docker, this is another container.
    project.write(".vscode/settings.json", "{}");
    if crate::place::is_engine("podman") {
        // There each container has its own /tmp.
        project.run_with(&flags, "await $`printf b > ${os.tmpdir()}/kept`").assert_ok();
    }
    let code = "[(await $`cat kept`).stdout, fs.readFileSync(os.tmpdir() + '/kept', 'utf8'),
        (await $`env`).lines().filter((line) => /^(PLAIN|NAMED|API_KEY|SPRITES_TOKEN)=/.test(line)).sort()]";
    let passed = if place.kind == Kind::Local {
        json!(["NAMED=it's named", "PLAIN=plain"])
    } else {
        json!(["NAMED=it's named"])
    };
    assert_eq!(project.run_with(&flags, code).value(), json!(["a", "b", passed]));
}
