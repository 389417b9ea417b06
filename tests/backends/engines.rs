//! Engines that are set up in other ways, with each kind of container: the project's, the box and an environment.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::disguise::Disguise;
use crate::place::{Kind, Place, docker, unique};
use crate::{Cases, named};
use kit::project::Finished;

pub const CASES: Cases<fn()> = named![
    a_snap_that_refuses_our_walls_is_named_and_one_that_does_not_is_used,
    selinux_labels_and_remapped_users_are_left_out_only_for_mounts_and_with_a_note,
    an_environment_of_busybox_stops_when_it_is_asked_to,
];

fn place() -> Place {
    let place = Place::new(Kind::Busybox);
    place.backend(json!({ "image": "busybox:test", "network": "none" }));
    place
}

/// Runs a box whose Pi makes the file `boxed`.
fn run_box(place: &Place) -> Finished {
    let project = &place.project;
    project.cli(&["box", "init", "--data", "../box"]);
    project.write("../box/Dockerfile", "FROM busybox:test\nCOPY pi /bin/pi\n");
    project.write("../box/pi", "#!/bin/sh\ntouch boxed\n");
    std::fs::set_permissions(project.path("../box/pi"), PermissionsExt::from_mode(0o755)).unwrap();
    project.cli(&["box", "--data", "../box"])
}

fn walls_of(container: &str) -> (String, Value) {
    let config = docker(&["inspect", "--format", "{{json .HostConfig}}", container]);
    let mut config: Value = serde_json::from_str(&config).unwrap();
    (config["SecurityOpt"].to_string(), config["UsernsMode"].take())
}

fn a_snap_that_refuses_our_walls_is_named_and_one_that_does_not_is_used() {
    let info = |info: &mut Value| info["DockerRootDir"] = "/var/snap/docker/common/var-lib-docker".into();
    let creation = |body: &mut Value| {
        if body["HostConfig"]["SecurityOpt"].to_string().contains("no-new-privileges") {
            body["Entrypoint"] = json!(["sh", "-c", "echo exec /bin/sh: operation not permitted >&2; exit 255"]);
        }
    };
    let place = place();
    Disguise { info, creation }.put_on(&place);
    place.project.run("1").assert_fails("backend", "is from the snap");
    for refused in [run_box(&place), place.project.cli(&["env", "create", &unique("snap")])] {
        assert!(refused.status == Some(1) && refused.stderr.contains("is from the snap"), "{refused:?}");
    }
    Disguise { info, creation: |_| {} }.put_on(&place);
    place.project.run("await $`grep 'NoNewPrivs:.1' /proc/self/status`").assert_ok();
}

fn selinux_labels_and_remapped_users_are_left_out_only_for_mounts_and_with_a_note() {
    let info = |info: &mut Value| info["SecurityOptions"] = json!(["name=selinux", "name=userns"]);
    let (place, name) = (place(), unique("labelled"));
    let project = &place.project;
    Disguise { info, creation: |_| {} }.put_on(&place);
    let has_notes = |finished: Finished| {
        assert_eq!(finished.status, Some(0), "{finished:?}");
        ["SELinux", "userns-remap"].map(|word| finished.stderr.contains(word))
    };
    let run = || project.cli(&["run", "-e", "await $`touch made`"]);
    assert_eq!([run(), run(), run_box(&place)].map(has_notes), [[true; 2], [false; 2], [true; 2]]);
    assert!(project.path("boxed").exists());
    let (options, users) = walls_of(&place.containers()[0]);
    assert!(options.contains("label=disable") && options.contains("no-new-privileges"), "{options}");
    assert!(users == "host" || crate::place::is_engine("podman"), "{users}");

    assert_eq!(has_notes(project.cli(&["env", "create", &name])), [false; 2]);
    let (options, users) = walls_of(&name);
    docker(&["rm", "--force", &name]);
    assert!(!options.contains("label") && users != "host", "{options} {users}");
    place.backend(json!({ "image": "busybox:test", "network": "host" }));
    assert!(project.cli(&["env", "create", &name]).stderr.contains("remaps users"));
}

/// `make test-engines` has the busybox whose `read` spins after a trap.
fn an_environment_of_busybox_stops_when_it_is_asked_to() {
    let (place, name) = (place(), unique("stopping"));
    let created = place.project.cli(&["env", "create", &name]);
    assert_eq!(created.status, Some(0), "{created:?}");
    docker(&["stop", "-t", "5", &name]);
    let status = docker(&["inspect", "--format", "{{.State.ExitCode}}", &name]);
    docker(&["rm", &name]);
    assert_eq!(status, "0");
}
