use serde_json::{Value, json};

use crate::world::{Kind, World};

on_both! {
    tasks_run_at_once_and_each_has_a_result in "busybox",
    an_agent_gets_its_task_on_standard_input in "debian",
    workers_follow_the_local_branch_and_say_first_what_they_lack in "debian",
}

fn column(results: &Value, field: &str) -> Value {
    results.as_array().unwrap().iter().map(|result| result[field].clone()).collect()
}

fn tasks_run_at_once_and_each_has_a_result(world: &World) {
    let prefix = world.name("a-prefix-that-is-so-long-that-no-number-would-fit");
    world.configure(json!({ "bootstrap": { "checkpoint": false }, "workers": { "namePrefix": prefix } }));
    // The first and third share a worker, and each waits for the other.
    let tasks = [
        "touch one; until [ -e three ]; do sleep 0.1; done; echo first",
        "seq 50000; echo broken >&2; exit 3",
        "touch three; echo waiting; until [ -e one ] && [ -e go ]; do sleep 0.1; done",
    ];
    let mut running = world.start(&[&["workers", "shell"], &tasks[..]].concat());
    running.until("[task 3] waiting");
    let workers = world.existing();
    assert!(workers.len() == 2 && workers.iter().all(|name| name.len() <= 48), "{workers:?}");
    world.drop_connections(&workers[0]);
    world.sh(&workers[0], "touch go");
    let ended = running.finish().failed().says("50000\nbroken").says("2 of 3 tasks succeeded");
    assert_eq!(column(&ended["results"], "exitCode"), json!([0, 3, 0]));
    assert_eq!(column(&ended["results"], "worker"), json!([workers[0], workers[1], workers[0]]));
    assert_eq!(ended["results"][0]["output"], "first\n");
    assert_eq!(column(&world.env(&["workers"]).ok()["environments"], "name"), json!(workers));

    // A worker that is destroyed under its task fails that task alone.
    let mut running = world.start(&["workers", "shell", "true", "echo doomed; sleep 671"]);
    running.until("[task 2] doomed");
    world.env(&["destroy", &workers[1], "--yes"]).ok();
    assert_eq!(column(&running.finish().failed()["results"], "ok"), json!([true, false]));
}

fn workers_follow_the_local_branch_and_say_first_what_they_lack(world: &World) {
    world.with_origin();
    world.configure(json!({ "bootstrap": { "checkpoint": false } }));
    world.git(&["checkout", "-q", "-b", "feature"]);
    let pushed = world.push("broken");
    let task = ["workers", "shell", "grep -v broken version"];
    let clean = world.env(&task).failed().says(&format!("0 of 1 tasks succeeded on feature at {pushed:.12}"));
    assert!(clean.field("text").starts_with("Task 1 failed"), "{clean:?}");

    // Of the same length, so that git has to read the file.
    world.project.write("version", "mended").write(".git/info/attributes", "* filter=planted");
    world.git(&["config", "filter.planted.clean", "touch ../filtered; cat"]);
    world.git(&["config", "filter.planted.required", "true"]);
    for command in [&task[..], &["ci", "true"]] {
        let text = world.env(command).field("text");
        assert!(text.starts_with("Your uncommitted changes were not tested"), "{text}");
    }
    assert!(!world.project.path("../filtered").exists());
}

fn an_agent_gets_its_task_on_standard_input(world: &World) {
    world.env(&["workers", "agent", "hello"]).fails("config", "agentCommand");
    world.env(&[&["workers", "shell"], &["true"; 17][..]].concat()).fails("usage", "1 to 16");
    world.env(&["workers", "shell", "true", " "]).fails("usage", "empty");
    let workers = json!({ "agentCommand": "tr a-z A-Z | grep -v FAIL", "cleanup": "on-success", "count": 1 });
    world.configure(json!({ "bootstrap": { "checkpoint": false }, "workers": workers }));
    assert_eq!(world.typed(&["workers", "agent", "fail", "pass"]).status, Some(1));
    assert_eq!(world.existing(), [world.name("workers-project-1")]);
    let parameters = json!({ "mode": "agent", "tasks": ["it's $(a)\n`b`", "second"], "count": 5 }).to_string();
    let ended = world.env(&["tool", "sprite_workers", &parameters]).ok();
    assert_eq!(column(&ended["results"], "output"), json!(["IT'S $(A)\n`B`\n", "SECOND\n"]));
    assert_eq!(world.existing(), [""; 0]);
}

#[test]
fn a_worker_that_cannot_be_made_leaves_its_tasks_to_the_others() {
    let world = World::new(Kind::Sprite);
    let token = world.stand_in.as_ref().unwrap().control("token", json!({ "maxSprites": 1 }));
    world.project.env("SPRITES_TOKEN", token.as_str().unwrap());
    world.env(&["workers", "shell", "true", "true"]).ok().says("got no tasks").says("2 of 2");
    world.configure(json!({ "bootstrap": { "commands": ["exit 8"] } }));
    let ended = world.env(&["workers", "shell", "true", "--count", "1"]).failed().says("could not be carried out");
    assert_eq!(column(&ended["results"], "ok"), json!([false]));
}
