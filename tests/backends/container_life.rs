//! How a project's container is replaced, what it keeps, and what happens at its limits.

use serde_json::json;

use crate::place::{Kind, Place, docker, unique};
use crate::{Cases, named};
use kit::project::eventually;
use kit::server::{Server, signal};

pub const CASES: Cases<fn()> = named![
    a_container_that_dies_fails_its_run_and_is_replaced,
    an_idle_container_stops_by_itself,
    one_that_never_started_is_removed,
    a_running_server_takes_up_a_rebuilt_image,
    a_daemon_ends_with_the_last_run_that_it_may_belong_to,
    a_limit_that_strikes_is_named,
    a_paused_container_is_called_that,
    what_a_command_planted_is_set_aside_though_we_are_killed,
];

fn a_container_that_dies_fails_its_run_and_is_replaced() {
    let place = Place::new(Kind::Busybox);
    let mut server = Server::start(&place.project, &[]);
    let code = "print('before'); await retry(3, () => $`echo once >> count; sleep 100`)";
    server.request(1, "run", json!({ "code": code }));
    eventually("the command started", || place.project.path("count").exists());
    let first = place.containers();
    docker(&["kill", &first[0]]);
    let run = server.result();
    run.assert_fails("backend", "not tried again");
    assert!(run.text().contains("before"));
    assert_ne!(server.run("await $`true`; os.hostname()").value(), first[0]);
    assert_eq!(place.project.read("count"), "once\n");
}

fn an_idle_container_stops_by_itself() {
    let place = Place::new(Kind::Busybox);
    place.backend(json!({ "image": "busybox:test", "idleSeconds": 1 }));
    let mut server = Server::start(&place.project, &[]);
    server.run("await $`sleep 2.5`").assert_ok();
    eventually("it was gone", || place.containers().is_empty());
    server.run("await $`true`").assert_ok();
}

fn one_that_never_started_is_removed() {
    let place = Place::new(Kind::Busybox);
    let project = format!("--label=pi-run-code.project={}", place.project.dir().display());
    let ours = docker(&["create", &project, "--label=pi-run-code.role=project", "busybox:test", "true"]);
    let other = docker(&["create", &project, "busybox:test", "true"]);
    place.project.run("1").assert_ok();
    let is_there = |id: &String| place.containers().iter().any(|short| id.starts_with(short));
    assert_eq!([&ours, &other].map(is_there), [false, true]);
}

fn a_running_server_takes_up_a_rebuilt_image() {
    let (place, name) = (Place::new(Kind::Busybox), unique("rebuilt"));
    docker(&["tag", "busybox:test", &name]);
    let mut server = Server::start(&place.project, &["--image", &name]);
    let mut has_git = || server.run("fs.existsSync('/usr/bin/git')").value() == true;
    assert!(!has_git());
    docker(&["tag", "debian:test", &name]);
    eventually("the new image was used", has_git);
    docker(&["rmi", &name]);
}

fn a_daemon_ends_with_the_last_run_that_it_may_belong_to() {
    let place = Place::new(Kind::Busybox);
    let daemon = "await $`env -i /bin/setsid /bin/sh -c 'echo $$ >/tmp/pid; exec /bin/sleep 600' >/dev/null 2>&1 &
        until [ -s /tmp/pid ]; do sleep 0.05; done`;";
    let is_alive = "(await $`grep -qs sleep /proc/$(cat /tmp/pid)/cmdline`.nothrow()).ok";
    let mut server = Server::start(&place.project, &[]);
    let code = format!("{daemon} print('up'); while (!fs.existsSync('go')) await sleep(20); return {is_alive}");
    server.request(1, "run", json!({ "code": code }));
    assert_eq!(server.message()["params"]["text"], "up");
    assert_eq!(place.project.run(is_alive).value(), true);
    place.project.write("go", "");
    assert_eq!(server.result().assert_note("1 process was still running").value(), true);
    assert_eq!(server.run(is_alive).value(), false);
}

fn a_limit_that_strikes_is_named() {
    let place = Place::new(Kind::Busybox);
    place.backend(json!({ "image": "busybox:test", "memoryMb": 64, "processes": 60 }));
    let project = &place.project;
    let filled = project.run("(await $`dd if=/dev/zero of=/tmp/big bs=1M count=100 || rm /tmp/big`.quiet()).stderr");
    assert!(filled.text().contains("No space left"), "{}", filled.text());
    project.run("await $`dd if=/dev/zero of=/dev/null bs=200M count=1`").assert_note("64 MB of memory");
    project.run("await Promise.all(Array.from({ length: 30 }, () => $`sleep 60`))").assert_note("backend.processes");
}

fn a_paused_container_is_called_that() {
    let place = Place::new(Kind::Busybox);
    place.project.run("1").assert_ok();
    docker(&["pause", &place.containers()[0]]);
    place.project.run("1").assert_fails("backend", "docker unpause pi-run-code-");
}

fn what_a_command_planted_is_set_aside_though_we_are_killed() {
    let place = Place::new(Kind::Busybox);
    let mut server = Server::start(&place.project, &[]);
    server.request(1, "run", json!({ "code": "await $`mkdir .pi; sleep 100`" }));
    eventually("it was made", || place.project.path(".pi").exists());
    signal(server.child.id(), rustix::process::Signal::KILL);
    eventually("it was renamed", || !place.project.path(".pi").exists());
}
