use std::net::TcpStream;

use serde_json::{Value, json};

use crate::world::{Kind, World, docker, free_port, http};
use kit::project::eventually;

on_both! {
    a_service_is_kept_running_until_it_is_stopped in "debian",
    reconcile_follows_the_config in "busybox",
    a_proxy_leads_to_a_service_until_its_input_closes in "pi",
}

fn service(world: &World, name: &str, service: &str) -> Value {
    world.env(&["service", name, "get", service]).ok()["service"].clone()
}

/// Ends every process of the environment.
fn reboot(world: &World, name: &str) {
    match &world.stand_in {
        Some(stand_in) => drop(stand_in.control("pause", json!({ "cold": true }))),
        None => drop(docker(&["stop", name])),
    }
}

fn a_service_is_kept_running_until_it_is_stopped(world: &World) {
    let name = &world.create("dev");
    let act = |words: &[&str]| world.env(&[&["service", name, "--duration", "0s"], words].concat());
    let script = r#"echo "$PWD $WORD $0"; sleep 631 & wait"#;
    let created = act(&["create", "--env", "WORD=fake secret", "--", "web", "sh", "-c", script, "it's $HOME"]).ok();
    assert!(!created.result.to_string().contains("fake secret"));
    eventually("it runs", || world.sleepers(name, 631) == 1);
    assert_eq!(act(&["logs", "web"]).ok()["text"], "/workspace/project fake secret it's $HOME");

    world.sh(name, &format!("kill -9 {}", service(world, name, "web")["pid"]));
    eventually("it has started again", || act(&["logs", "web"]).field("text").lines().count() == 2);
    eventually("only the new one's child runs", || world.sleepers(name, 631) == 1);
    let restarted = service(world, name, "web");
    assert_eq!(json!([restarted["status"], restarted["restartCount"]]), json!(["running", 1]));
    assert_ne!(act(&["restart", "web"]).ok()["service"]["pid"], restarted["pid"]);
    assert_eq!(act(&["logs", "web", "1"]).field("text").lines().count(), 1);

    act(&["create", "other", "sleep", "632"]).ok();
    assert_eq!(act(&["stop", "web"]).ok()["service"]["status"], "stopped");
    assert_eq!(world.sleepers(name, 631), 0);
    reboot(world, name);
    eventually("the other is back", || world.sleepers(name, 632) == 1);
    assert_eq!(service(world, name, "web")["status"], "stopped");
    assert_eq!(act(&["start", "web"]).ok()["service"]["status"], "running");

    act(&["delete", "other"]).asks("sleep 632");
    act(&["delete", "other", "--yes"]).ok();
    assert_eq!(world.sleepers(name, 632), 0);
    act(&["start", "other"]).fails("not_found", "it has web");
    act(&["create", "../x", "true"]).fails("usage", "not a service's name");
    act(&["create", "x", "true", "--env", "A;B=1"]).fails("usage", "A;B");
    act(&["create", "x", "true", "--needs", "absent"]).fails("not_found", "absent");
    let crashing =
        json!({ "action": "create", "name": "bad", "command": "sh", "args": ["-c", "echo no port; exit 4"] });
    world.tool(name, "sprite_service", crashing).fails("failed", "status 4").says("no port");
}

fn reconcile_follows_the_config(world: &World) {
    let name = &world.create("dev");
    let configure = |seconds: &str, needs: Value| {
        let services = json!([
            { "name": "web", "cmd": "sleep", "args": ["633"], "needs": ["db"], "duration": "0s" },
            { "name": "db", "cmd": "sleep", "args": [seconds], "needs": needs, "duration": "0s" },
        ]);
        world.configure(json!({ "bootstrap": { "services": services } }));
        world.env(&["service", name, "reconcile"])
    };
    world.sh(name, "rmdir /workspace/project");
    configure("634", json!([])).ok().says("db was created.\nThe service web was created");
    let pid = service(world, name, "db")["pid"].clone();
    configure("634", json!([])).ok().says("db is up to date");
    assert_eq!(service(world, name, "db")["pid"], pid);
    configure("635", json!([])).ok().says("db was replaced");
    configure("636", json!(["web"])).fails("config", "circle");
    world.env(&["service", name, "delete", "db", "--yes"]).fails("refused", "web needs db");
    eventually("the new ones run", || [633, 634, 635].map(|seconds| world.sleepers(name, seconds)) == [1, 0, 1]);

    if let Some(stand_in) = &world.stand_in {
        stand_in.fault("answer", json!({ "status": 400, "body": "not today", "route": "^PUT .*/db$", "times": 1 }));
        configure("637", json!([])).fails("backend", "not today").says("as they were");
        eventually("the old ones run", || [633, 635].map(|seconds| world.sleepers(name, seconds)) == [1, 1]);
    }
}

fn a_proxy_leads_to_a_service_until_its_input_closes(world: &World) {
    let name = &world.create("dev");
    let remote = &free_port().to_string();
    let mut proxy = world.start(&["proxy", name, remote, "0"]);
    let port = proxy.port();
    assert_eq!(http(port, "GET /", &[], ""), None);
    let server = format!(
        "http.createServer(async (asked, answer) => answer.end(await require('stream/consumers').buffer(asked)))
            .listen({remote}, '127.0.0.1')"
    );
    world.env(&["service", name, "--duration", "0s", "create", "--", "echo", "node", "-e", &server]).ok();
    eventually("it answers", || http(port, "GET /", &[], "").is_some());
    std::thread::scope(|scope| {
        for body in ["a", "é\r\n", "\0"].map(|piece| piece.repeat(300_000)) {
            scope.spawn(move || assert!(http(port, "POST /", &[], &body) == Some((200, body))));
        }
    });
    world.drop_connections(name);
    eventually("it answers again", || http(port, "GET /", &[], "").is_some());

    let listening = std::fs::read_to_string("/proc/net/tcp").unwrap();
    assert!(listening.contains(&format!(" 0100007F:{port:04X} 00000000:0000 0A")), "it is not on loopback alone");
    world.env(&["proxy", name, remote, &port.to_string()]).fails("failed", "another local port");
    assert_eq!(proxy.close(), Some(0));
    assert!(TcpStream::connect(("127.0.0.1", port)).is_err());
}

#[test]
fn a_docker_proxy_on_the_hosts_network_leaves_the_port_to_the_server() {
    let world = World::new(Kind::Docker("debian:test"));
    world.set_network("host");
    let (name, port) = (&world.create("dev"), free_port());
    let mut proxy = world.start(&["proxy", name, &port.to_string()]);
    assert_eq!(proxy.port(), port);
    let _server = std::net::TcpListener::bind(("127.0.0.1", port)).unwrap();
}

#[test]
fn docker_has_no_url_to_route() {
    let world = World::new(Kind::Docker("busybox:test"));
    let name = &world.create("dev");
    world.env(&["service", name, "create", "web", "true", "--http-port", "80", "--yes"]).fails("refused", "env proxy");
    world.configure(json!({ "rpcHost": { "httpPort": 8080 } }));
    world.env(&["rpc", name, "install", "--yes"]).fails("refused", "httpPort");
    world.configure(json!({}));
    world.env(&["rpc", name, "install"]).fails("failed", "needs Node.js");
    assert_eq!(world.env(&["services", name]).ok()["services"], json!([]));
}

#[test]
fn a_rotated_docker_log_still_shows_its_end() {
    let world = World::new(Kind::Docker("busybox:test"));
    let name = &world.create("dev");
    let create =
        |service, script| world.env(&["service", name, "--duration=0s", "create", "--", service, "sh", "-c", script]);
    let log = || world.env(&["service", name, "logs", "loud", "1"]).ok().field("text");
    create("loud", "seq 1500000; sleep 638").ok();
    eventually("it has written all", || log() == "1500000");
    // That has the supervisor look at every service.
    create("other", "sleep 639").ok();
    eventually("the log is cut", || world.sh(name, "wc -c </var/log/pi-run-code/loud.log") == "0");
    assert_eq!(log(), "1500000");
}
