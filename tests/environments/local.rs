//! `--local`, and the results of agents' tasks.

use serde_json::json;

use crate::world::World;

on_both! {
    three_agents_change_uncommitted_work_and_their_results_come_back in "debian",
    ci_tests_the_working_tree_and_nothing_else in "debian",
}

fn three_agents_change_uncommitted_work_and_their_results_come_back(world: &World) {
    let (first, project) = (world.with_repository(), &world.project);
    project.write("version", "draft\n");
    let setup = json!({ "checkpoint": false, "commands": ["mkdir -p node_modules && echo installed >node_modules/a"] });
    world.configure(json!({ "bootstrap": setup, "workers": { "agentCommand": "sh", "cleanup": "always" } }));
    // The first and third share a worker.
    let tasks =
        ["echo a >>version", "echo b >>version; git commit -qam 'By the agent'", "cat node_modules/a >>version"];
    let ended = world.env(&[&["workers", "--local", "agent"], &tasks[..]].concat()).ok();
    let ended = ended.says(&format!("3 of 3 tasks succeeded on your working tree, with main at {first:.12}"));
    assert_eq!(world.existing(), [""; 0]);
    for (index, line) in ["a", "b", "installed"].into_iter().enumerate() {
        let (result, branch) = (&ended["results"][index], format!("result-{line}"));
        assert!(result["diff"].as_str().unwrap().ends_with(&format!("@@\n draft\n+{line}\n")), "{result}");
        world.env(&["workers", "pull", result["id"].as_str().unwrap(), &branch]).ok();
        assert_eq!(world.git(&["show", &format!("{branch}:version")]), format!("draft\n{line}"));
    }
    assert_eq!(world.git(&["log", "--format=%s, %an", "main..result-b"]), "By the agent, Ada O'Test");
    assert_eq!([world.git(&["status", "-sb"]), project.read("version")], ["## main\n M version", "draft\n"]);
    world
        .env(&["workers", "pull", ended["results"][0]["id"].as_str().unwrap(), "main"])
        .fails("failed", "already exists");
    world.env(&["workers", "pull", "../runs"]).fails("not_found", "no task's result");
}

#[test]
fn a_worker_with_changes_that_no_commit_holds_is_kept() {
    let world = World::new(crate::world::Kind::Sprite);
    world.configure(
        json!({ "bootstrap": { "checkpoint": false }, "workers": { "agentCommand": "sh", "cleanup": "always" } }),
    );
    world.project.write("library/file", "old");
    let (task, worker) = (["workers", "--local", "agent", "echo new >>library/file"], world.name("workers-project-1"));
    world.env(&task).ok().says("(library/file)");
    world.env(&["pull", &worker]).ok();
    assert_eq!(world.project.read("library/file"), "oldnew\n");

    world.with_repository();
    world.project.prepare(
        "cd library; git init -q; git add .; git commit -qm one; cd ..; git add library 2>&1; git commit -qm two",
    );
    world.env(&task).ok().says("(library/file)");
    assert_eq!(world.existing(), [worker]);
}

fn ci_tests_the_working_tree_and_nothing_else(world: &World) {
    world.with_repository();
    world.configure(json!({ "bootstrap": { "checkpoint": false } }));
    world.project.write("version", "broken");
    let test = "! ls leftover && touch leftover && ! grep broken version && echo changed >version";
    world.env(&["ci", "--local", test]).failed().says("on your working tree");
    world.project.write("version", "mended");
    for _ in 0..2 {
        world.env(&["ci", "--local", test]).ok();
    }
    // Somebody's own environment is never reset.
    let name = world.name("dev");
    world.env(&["bootstrap", &name, "--local"]).ok().says("wrote 2 files");
    world.sh(&name, "echo mine >version");
    world.env(&["ci", "--local", "--name", &name, "true"]).fails("refused", "changes or commits of its own");
    assert_eq!(world.sh(&name, "cat version"), "mine");

    // A worker is, after a checkpoint.
    world.env(&["workers", "--local", "shell", "echo left >version"]).ok();
    world.env(&["workers", "--local", "shell", "grep mended version"]).ok().says("is in its checkpoint");
}
