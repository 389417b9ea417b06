use serde_json::{Value, json};

use crate::world::{Kind, World, docker};
use kit::project::eventually;

on_both! {
    a_restore_brings_back_files_and_services in "busybox",
    automatic_checkpoints_follow_the_mode in "busybox",
}

fn a_restore_brings_back_files_and_services(world: &World) {
    let name = &world.create("dev");
    world.sh(name, "echo one > file");
    world.env(&["service", name, "--duration", "0s", "create", "idle", "sleep", "621"]).ok();
    let first = world.typed(&["checkpoint", name]).stdout;
    assert_eq!(first, "v1\n");
    world.sh(name, "echo two > file; touch new");
    world.env(&["service", name, "delete", "idle", "--yes"]).ok();
    let second = world.env(&["checkpoint", name, "it's", "$(two)\n"]).ok().field("id");
    let listed = world.env(&["checkpoints", name]).ok();
    assert_eq!(listed["checkpoints"][0]["comment"], "it's $(two)");
    assert_eq!([&listed["checkpoints"][0]["id"], &listed["checkpoints"][1]["id"]], [&json!(second), &json!("v1")]);

    world.env(&["restore", name, "v1"]).asks("is lost");
    world.env(&["restore", name, "v99", "--yes"]).fails("not_found", "v2, v1");
    world.env(&["restore", name, "../v1", "--yes"]).fails("usage", "not a checkpoint's id");
    assert_eq!(world.sh(name, "cat file"), "two");
    assert_eq!(world.typed(&["restore", name, "v1", "--yes"]).status, Some(0));
    assert_eq!(world.sh(name, "cat file; ls"), "one\nfile");
    eventually("the service is back", || world.sleepers(name, 621) == 1);

    assert_eq!(world.env(&["checkpoint", name]).ok()["id"], "v3");
    assert_eq!(world.env(&["checkpoints", name, "v3"]).ok()["checkpoints"][0]["comment"], Value::Null);
    world.env(&["restore", name, &second, "--yes"]).ok();
    assert_eq!(world.sh(name, "cat file"), "two");
    assert_eq!(world.existing(), [name.as_str()]);
    world.env(&["destroy", name, "--yes"]).ok();
    if world.stand_in.is_none() {
        assert_eq!(world.images(), [""; 0]);
    }
}

fn automatic_checkpoints_follow_the_mode(world: &World) {
    let name = &world.create("dev");
    let is_taken = |tool: &str, parameters: Value| {
        !world.env(&[&world.selecting(name), "auto-checkpoint", tool, &parameters.to_string()]).ok()["id"].is_null()
    };
    assert!(!is_taken("read", json!({})));
    assert!(!is_taken("bash", json!({ "command": "git status | head" })));
    assert!(!is_taken("sprite_service", json!({ "action": "logs" })));
    assert!(is_taken("bash", json!({ "command": "echo > file" })));
    assert!(is_taken("a_tool_of_another_extension", json!({})));
    world.configure(json!({ "checkpoint": { "mode": "turn" } }));
    assert!(is_taken("read", json!({})));
    world.configure(json!({ "checkpoint": { "mode": "off" } }));
    assert!(!is_taken("write", json!({})));
    assert_eq!(world.env(&["checkpoints", name]).ok()["checkpoints"].as_array().unwrap().len(), 3);

    world.configure(json!({}));
    let gone = &world.selecting(&world.name("gone"));
    world.env(&[gone, "auto-checkpoint", "write"]).failed().says("write was not run");
    assert_eq!(world.env(&[gone, "auto-checkpoint", "sprite_bootstrap"]).ok()["id"], Value::Null);
}

#[test]
fn a_docker_restore_that_fails_or_dies_half_way_loses_nothing() {
    let world = World::new(Kind::Docker("busybox:test"));
    let name = &world.create("dev");
    // No container of this checkpoint can start.
    docker(&["exec", name, "mv", "/bin/sh", "/bin/hidden"]);
    let broken = world.env(&["checkpoint", name]).ok().field("id");
    docker(&["exec", name, "mv", "/bin/hidden", "/bin/sh"]);
    world.sh(name, "echo precious > file");
    world.env(&["service", name, "--duration", "0s", "create", "idle", "sleep", "622"]).ok();
    world.env(&["restore", name, &broken, "--yes"]).failed().says("as they were");
    assert_eq!(world.existing(), [name.as_str()]);
    assert_eq!(world.sh(name, "cat file"), "precious");
    eventually("the service is back", || world.sleepers(name, 622) == 1);

    // As a restore leaves things if it is killed between its two renames.
    let image = &world.images()[0];
    docker(&["stop", name]);
    docker(&["create", "--network", "none", "--name", &format!("{name}.restoring"), image]);
    docker(&["rename", name, &format!("{name}.replaced")]);
    assert_eq!(world.sh(name, "cat file"), "precious");
    assert_eq!(world.existing(), [name.as_str()]);
}

#[test]
fn a_sprites_failed_checkpoint_or_restore_is_not_taken_for_success() {
    let world = World::new(Kind::Sprite);
    let (stand_in, name) = (world.stand_in.as_ref().unwrap(), &world.create("dev"));
    let id = world.env(&["checkpoint", name]).ok().field("id");
    world.sh(name, "echo precious > file");
    stand_in.fault("checkpointError", json!({}));
    world.env(&["--sprite", name, "auto-checkpoint", "edit"]).fails("backend", "disk full").says("edit was not run");
    stand_in.fault("cutStream", json!({}));
    world.env(&["restore", name, &id, "--yes"]).failed();
    assert_eq!(world.sh(name, "cat file"), "precious");
}

#[test]
fn inside_a_sprite_no_token_is_needed() {
    let world = World::new(Kind::Sprite);
    let stand_in = world.stand_in.as_ref().unwrap();
    stand_in.share(std::path::Path::new(kit::binary()).parent().unwrap());
    let libraries = std::process::Command::new("ldd").arg(kit::binary()).output().unwrap().stdout;
    let libraries = String::from_utf8(libraries).unwrap();
    let is_hidden = |word: &&str| word.starts_with('/') && !word.starts_with("/usr/") && !word.starts_with("/lib");
    libraries
        .split_whitespace()
        .filter(is_hidden)
        .for_each(|path| stand_in.share(std::path::Path::new(path).parent().unwrap()));
    let name = &world.create("dev");
    let inside = |line: &str| stand_in.sh(name, &format!("cd /workspace/project && {} env {line}", kit::binary()));
    assert!(inside("auto-checkpoint write").contains("v1"));
    assert_eq!(inside("checkpoint . 'by hand'"), "v2\n");
    assert!(inside("checkpoints .").contains("by hand"));
    inside("service . --duration 0s create echo -- sh -c 'echo a,b; sleep 623'");
    eventually("it has logged", || inside("service . logs echo") == "a,b\n");
    assert_eq!(world.env(&["services", name]).ok()["services"][0]["args"], json!(["-c", "echo a,b; sleep 623"]));
    let job = inside("job . start pwd");
    let polled = inside(&format!("job . poll {} --wait 30", job.split(' ').nth(1).unwrap()));
    assert!(polled.starts_with("/workspace/project\n"), "{polled}");
}

#[test]
fn docker_keeps_the_newest_automatic_checkpoints_and_all_that_were_asked_for() {
    let world = World::new(Kind::Docker("busybox:test"));
    let name = &world.create("dev");
    world.env(&["checkpoint", name]).ok();
    let at_once = Vec::from_iter((0..22).map(|_| world.start(&["--container", name, "auto-checkpoint", "write"])));
    at_once.into_iter().for_each(|running| drop(running.finish().ok()));
    let listed = world.env(&["checkpoints", name]).ok();
    let ids = Vec::from_iter(listed["checkpoints"].as_array().unwrap().iter().map(|each| each["id"].as_str().unwrap()));
    assert_eq!(ids, Vec::from_iter((4..=23).rev().chain([1]).map(|number| format!("v{number}"))));
}

#[test]
fn docker_checkpoints_are_compared_and_deleted() {
    let world = World::new(Kind::Docker("busybox:test"));
    let name = world.create("dev");
    world.sh(&name, "echo 1 | tee changed gone same");
    world.env(&["checkpoint", &name]).ok();
    world.sh(&name, "echo 2 >changed; rm gone; touch same /added");
    let rows = "changed  /workspace/project/changed\nremoved  /workspace/project/gone\nadded    /added";
    assert_eq!(world.env(&["checkpoints", &name, "diff", "v1"]).ok().field("text"), rows);
    world.env(&["checkpoint", &name]).ok();
    world.env(&["restore", &name, "v1", "--yes"]).ok();
    assert_eq!(world.env(&["checkpoints", &name, "diff", "v1", "v2"]).ok().field("text"), rows);
    world.env(&["checkpoints", &name, "delete", "v2"]).asks("Delete checkpoint v2");
    world.env(&["checkpoints", &name, "delete", "v1", "--yes"]).fails("refused", "rests on it");
    world.env(&["checkpoints", &name, "delete", "v2", "--yes"]).ok();
    assert_eq!((world.images().len(), world.existing()), (1, vec![name.clone()]));
    // Whoever still holds the deleted one's id must not get other files by it.
    assert_eq!(world.env(&["checkpoint", &name]).ok()["id"], "v3");
    world.env(&["restore", &name, "v2", "--yes"]).fails("not_found", "v3, v1");
    // Where nothing can be recorded, as on a full disk, all but the newest can still be deleted.
    let numbers = world.project.home().join(".local/state/pi-run-code/v1/environments/v1/numbers");
    world.env(&["checkpoint", &name]).ok();
    std::fs::remove_dir_all(&numbers).and_then(|()| std::fs::write(&numbers, "")).unwrap();
    world.env(&["checkpoints", &name, "delete", "v3", "--yes"]).ok();
    world.env(&["checkpoints", &name, "delete", "v4", "--yes"]).fails("failed", "v4 stays");
    assert_eq!(world.images().len(), 2);
}
