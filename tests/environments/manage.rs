use std::process::Stdio;

use serde_json::{Value, json};

use crate::world::{Kind, World, docker};
use kit::project::eventually;

on_both! {
    exec_has_a_terminal_when_the_caller_does in "busybox",
    an_environment_is_created_used_and_destroyed in "busybox",
    an_interrupted_command_ends_there_too in "debian",
    an_interrupted_creation_leaves_nothing_unannounced in "busybox",
}

fn an_environment_is_created_used_and_destroyed(world: &World) {
    let name = &world.name("my-dev");
    world.env(&["status"]).ok().says("Connected to");
    assert_eq!(world.env(&["create", &world.name("My Dev")]).ok()["name"], *name);
    world.env(&["create", name]).fails("refused", "exists already");
    world.env(&["create", "?!"]).fails("usage", "no letter or digit");
    assert!(world.typed(&["list"]).stdout.contains(name));

    let script = r#"pwd; printf '<%s>' "$@"; tee kept; echo complaint >&2; exit 3"#;
    let arguments = ["env", "exec", name, "--", "sh", "-c", script, "sh", "a b", "", "'$x\n", "--yes"];
    let ran = world.project.cli_with_input(&arguments, b"input");
    assert_eq!(
        (ran.status, &*ran.stdout, &*ran.stderr),
        (Some(3), "/workspace/project\n<a b><><'$x\n><--yes>input", "complaint\n")
    );
    assert_eq!(world.typed(&["exec", name, "--", "no-such-program"]).status, Some(127));
    let snippet = world.project.run_with(&[&world.selecting(name)], "return fs.readFileSync('kept', 'utf8')");
    assert_eq!(snippet.value(), "input");
    assert!(!world.project.path("kept").exists());

    world.project.env("NAMED", "travels").env("UNNAMED", "stays");
    let echo =
        world.typed(&["exec", name, "--allow-env", "NAMED", "--", "sh", "-c", "echo $NAMED$UNNAMED$SPRITES_TOKEN"]);
    assert_eq!(echo.stdout, "travels\n");

    let unconfirmed = world.typed(&["destroy", name]);
    assert!(unconfirmed.status == Some(1) && unconfirmed.stderr.contains("--yes"), "{unconfirmed:?}");
    assert_eq!(world.existing(), [name.as_str()]);
    assert_eq!(world.typed(&["destroy", name, "--yes"]).status, Some(0));
    world.env(&["exec", name, "--", "true"]).fails("not_found", "env create");

    world.env(&["smoke", name, "--cleanup"]).asks("destroy it after");
    world.env(&["smoke", name, "--cleanup", "--yes"]).ok().says("ran a command on Linux");
    assert_eq!(world.existing(), [""; 0]);
    let smoked = world.env(&[&world.selecting("other"), "smoke", name]).ok().says("It is kept");
    let backend = if world.stand_in.is_some() { "sprite" } else { "docker" };
    smoked.says(&format!("pi-run-code env --backend {backend} destroy {name}"));
    assert!(world.typed(&["exec", name, "env"]).stdout.lines().any(|line| line == "PWD=/workspace/project"));
    world.env(&["smoke", name, "--cleanup", "--yes"]).fails("refused", "exists already");
    assert_eq!(world.existing(), [name.as_str()]);
}

fn an_interrupted_creation_leaves_nothing_unannounced(world: &World) {
    let (smoke, name) = (&world.name("smoke"), &world.name("dev"));
    for arguments in [&["smoke", smoke, "--cleanup", "--yes"][..], &["create", name]] {
        let mut running = world.start(arguments);
        running.until(arguments[1]);
        running.terminate();
        let text = running.finish().field("text");
        let is_announced = |left: &String| left == name && text.contains(name);
        assert!(world.existing().iter().all(is_announced), "{text}");
    }
}

#[test]
fn of_two_docker_creations_at_once_one_is_told_that_it_exists() {
    let world = World::new(Kind::Docker("busybox:test"));
    let both = [(); 2].map(|()| world.start(&["create", &world.name("dev")]));
    let texts = both.map(|running| running.finish().field("text")).join("\n");
    assert!(texts.contains("Created") && texts.contains("exists already"), "{texts}");
}

fn an_interrupted_command_ends_there_too(world: &World) {
    let name = &world.create("dev");
    let running = world.start(&["exec", name, "--", "sh", "-c", "(sleep 611 &); sleep 611"]);
    eventually("both run", || world.sleepers(name, 611) == 2);
    running.terminate();
    assert_eq!(running.finish().says("Cancelled").status, Some(143));
    assert_eq!(world.sleepers(name, 611), 0);

    let mut reader_goes =
        world.project.command().args(["env", "exec", name, "yes"]).stdout(Stdio::piped()).spawn().unwrap();
    drop(reader_goes.stdout.take());
    assert_eq!(reader_goes.wait().unwrap().code(), Some(141));

    let _running = world.start(&["exec", name, "--", "sleep", "612"]);
    eventually("it runs", || world.sleepers(name, 612) == 1);
    let sessions = world.env(&["sessions", name]).ok()["sessions"].as_array().unwrap().clone();
    assert!(!sessions.is_empty());
    world.env(&["sessions", name, "kill", "999999"]).fails("not_found", "999999");
    for session in &sessions {
        // One of a command that has just ended may go by itself.
        world.env(&["sessions", name, "kill", session["id"].as_str().unwrap()]);
    }
    eventually("they are gone", || {
        let left = world.env(&["sessions", name]).ok()["sessions"].as_array().unwrap().clone();
        !left.iter().any(|one| sessions.iter().any(|other| one["id"] == other["id"]))
    });
}

#[test]
fn a_docker_environment_has_its_own_files_and_others_containers_are_left_alone() {
    let world = World::new(Kind::Docker("busybox:test"));
    let name = &world.create("dev");
    let inspected = serde_json::from_str::<Value>(&docker(&["inspect", name])).unwrap()[0].take();
    let host = &inspected["HostConfig"];
    assert_eq!(
        json!([inspected["Mounts"], host["ReadonlyRootfs"], host["SecurityOpt"], host["NetworkMode"]]),
        json!([[], false, ["no-new-privileges"], "none"])
    );
    assert_eq!(docker(&["exec", name, "grep", "CapBnd", "/proc/self/status"]), "CapBnd:\t00000000000000fb");
    assert!(host["Memory"].as_u64() > Some(0) && host["PidsLimit"].as_u64() > Some(0));

    let other = &world.name("other");
    docker(&["create", "--name", other, "--network", "none", "busybox:test"]);
    world.env(&["destroy", other, "--yes"]).fails("refused", "not an environment");
    assert!(!world.typed(&["list"]).stdout.contains(other));
    assert_eq!(world.env(&["--container", other, "auto-checkpoint", "write"]).ok()["id"], Value::Null);

    world.env(&["checkpoint", "."]).fails("refused", "env create");
    assert_eq!(world.env(&["auto-checkpoint", "write"]).ok()["id"], Value::Null);
    world.env(&["policy", name]).fails("refused", "no equivalent");
    world.set_network("host");
    world.env(&["create", &world.name("x"), "--allow-net", "example.com"]).fails("refused", "cannot enforce");
    world.set_network("no-such-network");
    world.env(&["create", &world.name("x")]).fails("backend", "no-such-network");
    assert_eq!(world.existing(), [name.as_str(), other]);

    // With only a container to go by, a new one is like it.
    world.project.write("../.pi/agent/pi-run-code.json", "{}");
    world.env(&["--container", name, "create", &world.name("twin")]).ok();
    assert_eq!(docker(&["inspect", "-f", "{{.HostConfig.NetworkMode}}", &world.name("twin")]), "none");
    world.env(&["--backend", "docker", "create", &world.name("x")]).fails("usage", "--image");
}

#[test]
fn status_only_reads_and_a_restricted_token_is_explained() {
    let world = World::new(Kind::Sprite);
    let stand_in = world.stand_in.as_ref().unwrap();
    assert_eq!(world.env(&["status"]).ok()["count"], 0);
    assert!(stand_in.requests().iter().all(|request| request.starts_with("GET ")));

    let token = stand_in.control("token", json!({ "prefix": "agent-", "maxSprites": 1 }));
    world.project.env("SPRITES_TOKEN", token.as_str().unwrap());
    world.env(&["smoke"]).fails("backend", "agent-").says("Nothing was created");
    world.env(&["create", "agent-1"]).ok();
    let refused = world.env(&["create", "agent-2"]).fails("backend", "keep within that rule");
    assert!(!refused.result.to_string().contains(token.as_str().unwrap()));
    world.project.env("SPRITES_TOKEN", "");
    world.env(&["list"]).fails("backend", "SPRITES_TOKEN");
    assert_eq!(world.env(&["tools"]).ok()["tools"].as_array().unwrap().len(), 10);
}

#[test]
fn docker_is_remembered_for_an_environment_that_was_made_there() {
    let world = World::new(Kind::Docker("busybox:test"));
    let (name, project) = (world.name("dev"), &world.project);
    project.write("../.pi/agent/pi-run-code.json", r#"{"backend": {"network": "none"}}"#);
    world.env(&["create", &name, "--image", "busybox:test"]).ok();
    assert_eq!(world.sh(&name, "echo here"), "here");
    project.run_with(&["--image", "busybox:test"], "await $`true`").assert_ok();
    let listed = world.env(&["list"]).ok().says(&name);
    let container = listed["projectContainers"][0]["name"].as_str().unwrap();
    world.env(&["stop", container]).ok();
    assert_eq!(world.env(&["list"]).ok()["projectContainers"], json!([]));
    world.env(&["stop", &name]).ok();
    world.env(&["get", &name]).ok().says("exited");
    world.env(&["destroy", &name, "--yes"]).ok();
    world.env(&["get", &name]).fails("backend", "needs a token");
}

fn exec_has_a_terminal_when_the_caller_does(world: &World) {
    let (name, mut command) = (world.create("dev"), world.project.command());
    let script = r#"test -t 0 && stty size; read line; echo "got $line"; until [ "$(stty size)" = "40 120" ]; do sleep 0.1; done
        trap 'exit 7' INT; echo resized; while sleep 0.1; do :; done"#;
    command.args(["env", "exec", &name, "--", "sh", "-c", script]);
    let mut terminal = kit::terminal::Terminal::start(command);
    terminal.expect("30 100").press("keys\r").expect("got keys").resize(40, 120).expect("resized").press("\x03");
    assert_eq!((terminal.status(), world.sleepers(&name, 600)), (Some(7), 0));
}
