use serde_json::{Value, json};

use crate::world::{Kind, World};

fn policy(world: &World, name: &str, kind: &str) -> Value {
    let (_, body) =
        world.stand_in.as_ref().unwrap().api("GET", &format!("/v1/sprites/{name}/policy/{kind}"), Value::Null);
    serde_json::from_str(&body).unwrap()
}

#[test]
fn a_policy_tightens_freely_and_loosens_only_when_confirmed() {
    let world = World::new(Kind::Sprite);
    let name = &world.create("dev");
    let rules = || policy(&world, name, "network")["rules"].take();
    world.env(&["policy", name]).ok().says("network: unrestricted");
    let first = world.env(&["policy", name, "allow", "Example.com."]).ok().says("+ network: all else is blocked");
    assert!(first.progress.contains("+ network: allow example.com"));
    world.env(&["policy", name, "allow", "example.com"]).ok().says("already");
    world.tool(name, "sprite_policy", json!({ "action": "deny", "domain": "*.example.org" })).ok();
    let strict =
        json!([{ "domain": "example.com", "action": "allow" }, { "domain": "*.example.org", "action": "deny" }]);
    assert_eq!(rules(), strict);

    world
        .tool(name, "sprite_policy", json!({ "action": "allow", "domain": "*.example.org" }))
        .asks("- network: deny *.example.org");
    world.tool(name, "sprite_policy", json!({ "action": "defaults" })).asks("+ network: include defaults");
    world.env(&["policy", name, "unrestricted"]).asks("+ network: unrestricted");
    world.env(&["policy", name, "allow", "https://example.com/", "--yes"]).fails("usage", "not a domain");
    world.env(&["policy", name, "apply"]).fails("config", "no policy is configured");
    assert_eq!(rules(), strict);
    world.env(&["policy", name, "allow", "*.example.org", "--yes"]).ok();
    assert_eq!(rules()[1], json!({ "domain": "*.example.org", "action": "allow" }));

    let configure = |megabytes: u32| {
        let privileges = json!({ "profile": "minimal", "noNewPrivileges": true });
        world.configure(
            json!({ "policy": { "privileges": privileges, "resources": { "memory": { "limitMB": megabytes } } } }),
        );
    };
    configure(1024);
    world.env(&["policy", name, "apply"]).ok().says("+ memory: 1024 MB");
    assert_eq!(policy(&world, name, "privileges")["noNewPrivileges"], true);
    configure(2048);
    world.env(&["policy", name, "apply"]).asks("+ memory: 2048 MB");
    world.tool(name, "sprite_bootstrap", json!({})).asks("+ memory: 2048 MB");
    assert_eq!(policy(&world, name, "resources")["memory"]["limit_mb"], 1024);
    world.env(&["bootstrap", name, "--yes", "--wait", "60"]).ok();
    assert_eq!(policy(&world, name, "resources")["memory"]["limit_mb"], 2048);
    assert_eq!(rules().as_array().unwrap().len(), 2);
}

#[test]
fn exposing_needs_a_confirmation_and_what_destroys_is_no_tool() {
    let world = World::new(Kind::Sprite);
    let stand_in = world.stand_in.as_ref().unwrap();
    let web = json!({ "name": "web", "cmd": "sleep", "args": ["641"], "httpPort": 3000, "duration": "0s" });
    world.configure(json!({ "bootstrap": { "services": [web] } }));
    for words in [&["bootstrap"][..], &["ci", "true"], &["workers", "shell", "true"]] {
        world.env(words).asks("port 3000");
    }
    assert_eq!(world.existing(), [""; 0]);
    let name = &world.create("dev");
    world
        .tool(name, "sprite_service", json!({ "action": "create", "name": "x", "command": "true", "httpPort": 80 }))
        .asks("port 80");
    world.env(&["service", name, "reconcile"]).asks("port 3000");
    assert_eq!(world.env(&["service", name, "reconcile", "--yes"]).ok()["services"][0]["httpPort"], 3000);
    world.env(&["service", name, "reconcile"]).ok();
    assert!(!stand_in.requests().contains(&format!("PUT /v1/sprites/{name}")), "the URL's settings were touched");

    stand_in.control("clearRequests", json!({}));
    for (tool, action) in [
        ("sprite_manage", "destroy"),
        ("sprite_checkpoint", "restore"),
        ("sprite_service", "delete"),
        ("sprite_policy", "unrestricted"),
        ("sprite_rpc_host", "remove"),
    ] {
        let parameters = json!({ "action": action, "name": "web", "id": "v1" }).to_string();
        world.env(&["--sprite", name, "--yes", "tool", tool, &parameters]).fails("refused", "only a person");
    }
    world.tool(name, "sprite_policy", json!({ "action": "defaults", "yes": true })).fails("usage", "no \"yes\"");
    world.tool(name, "sprite_service", json!({ "action": "get" })).fails("usage", "needs \"name\"");
    world.env(&["tool", "sprite_ci", "[1"]).fails("usage", "JSON");
    assert_eq!(stand_in.requests(), [""; 0]);
}
