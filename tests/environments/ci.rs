use serde_json::json;

use crate::world::{Kind, World};
use kit::project::eventually;

on_both! {
    ci_tests_the_pushed_head_of_the_branch in "debian",
    cleanup_takes_only_what_ci_made in "busybox",
    long_work_outlasts_a_call_and_a_connection in "debian",
}

fn ci_tests_the_pushed_head_of_the_branch(world: &World) {
    world.with_origin();
    let server =
        json!({ "name": "server", "cmd": "sh", "args": ["-c", "cat version >~/served; sleep 660"], "duration": "0s" });
    let bootstrap = json!({ "checkpoint": false, "services": [server] });
    world.configure(json!({ "bootstrap": bootstrap, "ci": { "command": "cat version && ls" } }));
    world.git(&["checkout", "-q", "-b", "Fix/It"]);
    world.env(&["ci"]).fails("failed", "push it first").says("checkpoint v1 holds the failure");
    let pushed = world.push("fix");
    let name = &world.name("ci-project-fix-it");
    let failed =
        world.env(&["ci", "echo spoilt > version; touch stray; echo 1 failing; exit 7"]).failed().says("1 failing");
    assert_eq!(
        json!([failed["name"], failed["commit"], failed["exitCode"], failed["checkpoint"], failed["kept"]]),
        json!([name, pushed, 7, "v2", true])
    );

    // A rewritten branch, a commit that is not pushed, and the mess of the last run.
    world.git(&["reset", "-q", "--hard", "main"]);
    let rewritten = world.push("rewritten");
    world.commit("local");
    let passed = world.typed(&["ci"]);
    assert_eq!(passed.status, Some(0), "{passed:?}");
    let (warning, rest) = passed.stdout.split_once('\n').unwrap();
    assert!(warning.contains(&format!("not tested: this ran on {rewritten:.12}")), "{passed:?}");
    assert!(rest.starts_with("rewrittenversion\nCI succeeded"), "{passed:?}");
    eventually("the service runs the new code", || world.sh(name, "cat ~/served") == "rewritten");
    world.env(&["restore", name, "v2", "--yes"]).ok();
    assert_eq!(world.sh(name, "cat version"), "spoilt");

    // Once it is selected, somebody may be working in it.
    world.tool(name, "sprite_ci", json!({})).fails("failed", "changes of its own");
    assert_eq!(world.sh(name, "cat version"), "spoilt");
    assert_eq!(world.existing(), [name.as_str()]);
}

fn cleanup_takes_only_what_ci_made(world: &World) {
    let configure = |cleanup: &str, commands: &[&str]| {
        world.configure(
            json!({ "bootstrap": { "checkpoint": false, "commands": commands }, "ci": { "cleanup": cleanup } }),
        );
    };
    let (own, named) = (&world.name("ci-project-workspace"), &world.name("named"));
    configure("on-success", &[]);
    world.env(&["ci", "--name", named, "false"]).failed();
    assert_eq!(world.existing(), [named.as_str()]);
    assert_eq!(world.env(&["ci", "--name", named, "true"]).ok()["kept"], false);
    configure("always", &["exit 9"]);
    world.env(&["ci", "true"]).fails("failed", "status 9").says("is destroyed");
    assert_eq!(world.existing(), [""; 0]);

    configure("always", &[]);
    let mut running = world.start(&["--wait", "60", "ci", "echo begun; sleep 661"]);
    running.until("] begun");
    world.env(&["ci", "true"]).fails("refused", &format!("is using {own}"));
    running.terminate();
    running.finish().says("Cancelled");
    let dev = &world.create("dev");
    world.env(&["ci", "--name", dev, "true"]).ok().says("was not made by CI");
    assert_eq!(world.existing(), [dev.as_str()]);
}

fn long_work_outlasts_a_call_and_a_connection(world: &World) {
    world.configure(json!({ "bootstrap": { "checkpoint": false } }));
    let name = &world.name("ci-project-workspace");
    let command = "echo ran >> count; echo begun; until [ -e go ]; do sleep 0.1; done; seq 100000; exit 5";
    let begun = world.env(&["--wait", "0", "tool", "sprite_ci", &json!({ "command": command }).to_string()]).ok();
    assert_eq!(begun["running"], true);
    let mut polling = world.start(&["poll", &begun.field("id")]);
    polling.until("] begun");
    world.drop_connections(name);
    world.sh(name, "touch go");
    let ended = polling.finish().failed().says("99999\n100000\nCI failed with status 5").says("earlier bytes are in");
    assert_eq!(ended["checkpoint"], "v1");
    assert_eq!(world.sh(name, "cat count; cat ~/.local/share/pi-run-code/v1/jobs/ci-*/log | wc -l"), "ran\n100001");
    let again = world.tool(name, "sprite_job", json!({ "action": "poll", "id": begun["id"] }));
    assert_eq!(again.result, ended.result);

    let id = world.env(&["--wait", "0", "ci", "(sleep 662 &); env -i sleep 662"]).ok().field("id");
    eventually("both run", || world.sleepers(name, 662) == 2);
    world.env(&["cancel", &id]).ok().says("Cancelled");
    assert_eq!(world.sleepers(name, 662), 0);

    let job = |parameters| world.tool(name, "sprite_job", parameters);
    let id = job(json!({ "action": "start", "command": "echo so far; sleep 663" })).ok().field("id");
    eventually("it runs", || world.sleepers(name, 663) == 1);
    assert_eq!(world.env(&["job", name, "poll", &id]).ok().says("so far")["running"], true);
    let is_held = || world.sh(name, "sprite-env curl /v1/tasks").contains(&id);
    eventually("a Sprite is held awake", || world.stand_in.is_none() || is_held());
    job(json!({ "action": "list" })).ok().says("echo so far");
    job(json!({ "action": "cancel", "id": id })).ok().says("was cancelled");
    assert_eq!(world.sleepers(name, 663), 0);
    assert!(world.stand_in.is_none() || !is_held());
    job(json!({ "action": "poll", "id": "job-0; true" })).fails("not_found", "no job");
    world.env(&["poll", "run-0"]).fails("not_found", "no background run");
}

#[test]
fn a_command_runs_once_wherever_the_connection_drops() {
    let world = World::new(Kind::Sprite);
    world.configure(json!({ "bootstrap": { "checkpoint": false } }));
    let (stand_in, name) = (world.stand_in.as_ref().unwrap(), &world.create("dev"));
    let (mut expected, mut progress) = (Vec::new(), String::new());
    // A run's first connection starts the command, and its second follows it. Each exchange is a few dozen bytes.
    for (skip, bytes) in (280..520).step_by(24).map(|bytes| (0, bytes)).chain([(1, 10), (1, 50)]) {
        stand_in
            .fault("dropOutput", json!({ "afterBytes": bytes, "reset": bytes % 48 == 40, "skip": skip, "times": 1 }));
        let ran = world.env(&["ci", "--name", name, &format!("echo {bytes} | tee -a runs")]).ok();
        assert!(ran.field("text").starts_with(&format!("{bytes}\nCI succeeded")), "{ran:?}");
        stand_in.control("clearFaults", json!({}));
        expected.push(bytes.to_string());
        progress += &ran.progress;
    }
    assert!(progress.contains("again to start a command") && progress.contains("again to read"), "{progress}");
    assert_eq!(world.sh(name, "cat runs"), expected.join("\n"));
}
