use serde_json::json;

use crate::world::{Kind, World};

on_both! {
    bootstrap_can_be_repeated_and_loses_no_work in "debian",
    a_failed_bootstrap_goes_on_once_it_is_mended in "busybox",
}

fn bootstrap_can_be_repeated_and_loses_no_work(world: &World) {
    let first = world.with_origin();
    world.project.write("version", "uncommitted").write(".env", "TOKEN=fake");
    let service = json!({ "name": "web", "cmd": "sleep", "args": ["651"], "duration": "0s" });
    world.configure(
        json!({ "bootstrap": { "commands": ["cat version >> \"$HOME/set up\" && true"], "services": [service] } }),
    );
    let name = &world.name("dev");
    let done = world.env(&["bootstrap", name]).ok().says("web was created");
    assert_eq!(json!([done["commit"], done["checkpoint"]]), json!([first, "v1"]));
    assert_eq!(world.sh(name, "cat ~/set*; echo; ls -A; git branch --show-current"), "one\n.git\nversion\nmain");
    assert_eq!(world.sh(name, "grep -rl 'fake-passwor[d]' . ~ || :"), "");

    world.sh(name, "echo mine > notes");
    let second = world.push("two");
    assert_eq!(world.tool(name, "sprite_bootstrap", json!({})).ok().says("web is up to date")["commit"], second);
    assert_eq!(world.sh(name, "cat notes ~/set*"), "mine\nonetwo");

    world.sh(name, "echo edited > version");
    world.push("three");
    world.env(&["bootstrap", name]).ok().says("changes of its own");
    assert_eq!(world.sh(name, "cat version; git checkout -q version"), "edited");

    world.git(&["checkout", "-q", "-b", "next"]);
    let next = world.push("next");
    world.configure(json!({ "bootstrap": { "branch": "next", "checkpoint": false } }));
    let done = world.env(&["bootstrap", name]).ok();
    assert_eq!(json!([done["commit"], done["checkpoint"]]), json!([next, null]));
    world.configure(json!({ "bootstrap": { "repository": "file:///another.git" } }));
    world.env(&["bootstrap", name]).fails("failed", "is a clone of");
    assert_eq!(world.sh(name, "cat version notes"), "nextmine");
}

fn a_failed_bootstrap_goes_on_once_it_is_mended(world: &World) {
    let name = &world.name("dev");
    let commands = json!(["touch first", "echo missing it; test -e mended", "touch last"]);
    world.project.write(".pi/sprites.json", json!({ "bootstrap": { "commands": commands } }).to_string());
    world.env(&["bootstrap", name]).ok().says("no repository to clone").says("is not trusted");
    assert_eq!(world.sh(name, "ls"), "");

    world.env(&["bootstrap", name, "--trust"]).fails("failed", "missing it").says("test -e mended");
    assert_eq!(world.sh(name, "ls; touch mended"), "first");
    assert_eq!(world.env(&["checkpoints", name]).ok()["checkpoints"][0]["id"], "v1");
    assert_eq!(world.env(&["bootstrap", name, "--trust", "--wait", "60"]).ok()["checkpoint"], "v2");
    assert_eq!(world.sh(name, "ls last"), "last");
    assert_eq!(world.existing(), [name.as_str()]);
}

#[test]
fn a_policy_that_docker_cannot_enforce_stops_bootstrap_before_it_begins() {
    let world = World::new(Kind::Docker("busybox:test"));
    world.configure(json!({ "policy": { "network": { "rules": [{ "include": "defaults" }] } } }));
    world.env(&["bootstrap", &world.name("dev"), "--yes"]).fails("refused", "no equivalent");
    assert_eq!(world.existing(), [""; 0]);
}
