use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::world::{Kind, World, free_port, http, output_of, send};
use kit::project::eventually;

on_both! {
    a_real_pi_answers_and_is_back_after_it_is_killed in "pi",
}

/// An environment with a real Pi, whose model is the scripted one, as a service beside it.
fn with_pi(world: &World, mut rpc_host: Value) -> String {
    if let Some(stand_in) = &world.stand_in {
        let modules = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/pi/node_modules").canonicalize().unwrap();
        stand_in.share(&modules);
        let mut finding = Command::new(modules.join("../../../tools/with-node-26"));
        let node = PathBuf::from(output_of(finding.args(["node", "-p", "process.execPath"])));
        stand_in.share(node.ancestors().nth(2).unwrap());
        stand_in.control("share", json!({ "path": node, "program": "node" }));
        stand_in.control("share", json!({ "path": modules.join(".bin/pi").canonicalize().unwrap(), "program": "pi" }));
    }
    rpc_host["piCommand"] = "env PI_OFFLINE=1 pi --model scripted/model".into();
    world.configure(json!({ "rpcHost": rpc_host }));
    let name = world.create("dev");
    let model = include_str!("../pi/model.mjs").to_owned()
        + r#"
        import fs from "node:fs";
        const model = new Model();
        model.turns.push("the first answer", "the second answer");
        fs.mkdirSync(`${process.env.HOME}/.pi/agent`, { recursive: true });
        fs.writeFileSync(`${process.env.HOME}/.pi/agent/models.json`, JSON.stringify(await model.listen()));
        console.log("ready");
        setInterval(() => {}, 1000);"#;
    world
        .env(&["service", &name, "--duration=0s", "create", "--", "model", "node", "--input-type=module", "-e", &model])
        .ok();
    eventually("the model listens", || world.env(&["service", &name, "logs", "model"])["text"] == "ready");
    name
}

fn rpc(port: u16, command: Value) -> Value {
    let (status, body) = http(port, "POST /rpc", &[], &command.to_string()).unwrap();
    assert_eq!(status, 200, "{body}");
    serde_json::from_str(&body).unwrap()
}

/// All events up to the end of the turn.
fn prompt(port: u16, message: &str) -> String {
    let mut events = BufReader::new(send(port, "GET /events", &[], "").unwrap()).lines().map(Result::unwrap);
    assert!(events.any(|line| line.starts_with(':')));
    let answer = rpc(port, json!({ "type": "prompt", "message": message }));
    assert!(answer["success"] == true && answer["id"].as_str().unwrap().starts_with("http-"), "{answer}");
    events.take_while(|line| !line.contains("agent_settled")).collect()
}

fn a_real_pi_answers_and_is_back_after_it_is_killed(world: &World) {
    let name = &with_pi(world, json!({ "localPort": 0 }));
    assert_eq!(world.env(&["rpc", name]).ok()["installed"], false);
    world.env(&["rpc", name, "proxy"]).fails("not_found", "not installed");
    let pid = world.tool(name, "sprite_rpc_host", json!({ "action": "install" })).ok()["piPid"].as_u64().unwrap();
    assert_eq!(world.env(&["rpc", name, "install"]).ok()["piPid"], pid);
    assert_eq!(
        world.sh(name, "cat /proc/net/tcp* | grep -oE '[0-9A-F]+:A870 0+:0000 0A'"),
        "0100007F:A870 00000000:0000 0A"
    );
    let mut proxy = world.start(&["rpc", name, "proxy"]);
    let port = proxy.port();
    assert!(prompt(port, "remember\u{2028}me").contains("the first answer"));

    let status = |route, headers: &[&str], body: &str| http(port, route, headers, body).unwrap().0;
    let touch = &json!({ "type": "bash", "command": "touch driven" }).to_string();
    assert_eq!(status("POST /rpc", &["Origin: https://example.com", "Content-Type: text/plain"], touch), 403);
    assert_eq!(status("POST /rpc", &["Host: rebound.example.com"], touch), 403);
    assert_eq!(status("GET /events", &["Sec-Fetch-Site: cross-site"], ""), 403);
    assert_eq!(world.sh(name, "ls"), "");
    assert_eq!(status("POST /rpc", &[], touch), 200);
    assert_eq!(world.sh(name, "ls"), "driven");
    assert_eq!(["{", "null", "[]"].map(|body| status("POST /rpc", &[], body)), [400; 3]);
    assert_eq!(status("POST /rpc", &[], &" ".repeat((1 << 20) + 1)), 413);
    assert_eq!(status("GET /other", &[], ""), 404);

    world.sh(name, &format!("kill -9 {pid}"));
    world.drop_connections(name);
    eventually("another Pi runs", || {
        let health = http(port, "GET /health", &[], "").and_then(|(_, body)| serde_json::from_str::<Value>(&body).ok());
        health.is_some_and(|health| health["ok"] == true && health["piPid"] != pid)
    });
    let messages = rpc(port, json!({ "type": "get_messages", "id": "mine" }));
    assert!(messages["id"] == "mine" && messages.to_string().contains("remember\u{2028}me"), "{messages}");
    assert!(prompt(port, "again").contains("the second answer"));

    world.env(&["rpc", name, "remove"]).asks("Remove the RPC host");
    world.env(&["rpc", name, "remove", "--yes"]).ok();
    assert_eq!(http(port, "GET /health", &[], ""), None);
    world.configure(json!({ "rpcHost": { "piCommand": "sh -c 'echo no model >&2; exit 1'" } }));
    world.env(&["rpc", name, "install"]).fails("failed", "no model");
}

#[test]
fn an_http_port_needs_a_confirmation_and_the_secret_on_every_route() {
    let world = World::new(Kind::Sprite);
    let http_port = free_port();
    let name = &with_pi(&world, json!({ "httpPort": http_port }));
    world.env(&["rpc", name, "install", "--yes"]).fails("config", "PI_SPRITES_RPC_SECRET");
    world.project.env("PI_SPRITES_RPC_SECRET", "fake-secret");
    world.env(&["rpc", name, "install"]).asks("Expose Pi");
    assert_eq!(world.env(&["rpc", name, "install", "--yes"]).ok()["healthy"], true);
    let service = world.env(&["service", name, "get", "pi-rpc-host"]).ok();
    assert!(service["service"]["httpPort"] == http_port && !service.result.to_string().contains("fake-secret"));
    for remote in [43120, http_port] {
        let mut proxy = world.start(&["proxy", name, &remote.to_string(), "0"]);
        let port = proxy.port();
        for route in ["GET /health", "POST /rpc", "GET /events", "GET /other"] {
            assert_eq!(http(port, route, &[], "").unwrap().0, 401);
            assert_eq!(http(port, route, &["Authorization: Bearer fake"], "").unwrap().0, 401);
        }
        let headers = ["Authorization: Bearer fake-secret", "Host: dev.example.com"];
        let (status, body) = http(port, "POST /rpc", &headers, r#"{"type":"bash","command":"env"}"#).unwrap();
        assert!(status == 200 && body.contains("HOME=") && !body.contains("fake-secret"), "{body}");
    }
    world.configure(json!({}));
    world.project.env("PI_SPRITES_RPC_SECRET", "");
    world.env(&["rpc", name, "install"]).asks("Drop the secret");
}

#[test]
fn a_missing_pi_is_installed_with_npm() {
    let world = World::new(Kind::Sprite);
    let name = &world.create("dev");
    world.configure(json!({ "rpcHost": { "piCommand": "absent-pi" } }));
    // The stand-in reaches no registry.
    world.sh(name, r#"cd ~/.local/bin && printf '#!/bin/sh\necho "npm $*"; exit 1' >npm && chmod +x npm"#);
    world
        .env(&["rpc", name, "install"])
        .fails("failed", "npm install --global --prefix /home/sprite/.local @earendil-works/pi-coding-agent");
    assert_eq!(world.env(&["services", name]).ok()["services"], json!([]));
}
