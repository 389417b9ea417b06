use std::time::Duration;

use run_code_backends::Backend;
use run_code_backends::sprite::{
    ErrorKind, MemoryPolicy, NetworkPolicy, NetworkRule, PrivilegesPolicy, ResourcesPolicy, ServiceDefinition,
};
use serde_json::json;
use tokio::io::AsyncReadExt;

use crate::{assert_says, sh, start, until};

fn script(name: &str, text: &str) -> ServiceDefinition {
    ServiceDefinition {
        name: name.into(),
        cmd: "sh".into(),
        args: vec!["-c".into(), text.into()],
        ..Default::default()
    }
}

#[tokio::test]
async fn a_restore_brings_back_files_and_services_and_ends_commands() {
    let (stand_in, _, sprite) = start();
    stand_in.sh("dev", "echo before > /workspace/file");
    sprite.create_service(&script("idle", "exec sleep 600"), Duration::ZERO).await.unwrap();
    let id = sprite.create_checkpoint("ID: v9").await.unwrap();
    stand_in.sh("dev", "echo after > /workspace/file");
    sprite.delete_service("idle").await.unwrap();
    let mut shell = sprite.start_shell().await.unwrap();

    stand_in.fault("restoreLeavesStreamOpen", json!({}));
    stand_in.fault("preRestoreEntry", json!({}));
    sprite.restore(&id).await.unwrap();
    assert!(shell.read(&mut [0]).await.is_err());
    stand_in.fault("answer", json!({ "route": "^WS", "times": 2, "status": 503 }));
    assert_eq!(sh(&sprite, "cat /workspace/file").await.unwrap(), "before\n");
    assert_eq!(sprite.service("idle").await.unwrap().unwrap().state.status, "running");

    let [automatic, ours] = &sprite.checkpoints().await.unwrap()[..] else { panic!("two are expected") };
    assert!(automatic.is_auto);
    assert_eq!((&*id, &*ours.id, &*ours.comment), ("v1", "v1", "ID: v9"));
}

#[tokio::test]
async fn a_checkpoint_has_its_id_without_the_list_or_without_the_stream() {
    let (stand_in, _, sprite) = start();
    stand_in.fault("hang", json!({ "route": "/checkpoints$" }));
    assert_eq!(sprite.create_checkpoint("same").await.unwrap(), "v1");
    stand_in.control("clearFaults", json!({}));
    stand_in.fault("checkpointWithoutId", json!({}));
    stand_in.fault("staleCreateTime", json!({}));
    assert_eq!(sprite.create_checkpoint("same").await.unwrap(), "v2");
}

#[tokio::test]
async fn a_failure_inside_a_200_is_a_failure() {
    let (stand_in, _, sprite) = start();
    let id = sprite.create_checkpoint("").await.unwrap();
    assert_says(sprite.restore("v7").await.unwrap_err(), &["checkpoint v7 not found"]);
    stand_in.fault("checkpointError", json!({ "times": 1 }));
    assert_says(sprite.create_checkpoint("").await.unwrap_err(), &["disk full"]);
    stand_in.fault("cutStream", json!({ "times": 2 }));
    assert_eq!(sprite.create_checkpoint("").await.unwrap_err().kind, ErrorKind::Unanswered);
    assert_eq!(sprite.restore(&id).await.unwrap_err().kind, ErrorKind::Unanswered);

    stand_in.control("clearRequests", json!({}));
    stand_in.fault("loseReply", json!({ "times": 1 }));
    assert_says(sprite.restore(&id).await.unwrap_err(), &["may or may not"]);
    assert_eq!(stand_in.requests().len(), 1);
}

#[tokio::test]
async fn a_service_from_creation_to_deletion() {
    let (stand_in, _, sprite) = start();
    let mut definition = script("web", "echo \"$WORD in $PWD\"; exec sleep 600");
    definition.env.insert("WORD".into(), "up".into());
    definition.dir = Some("/workspace".into());
    stand_in.fault("answer", json!({ "times": 2, "status": 503 }));
    sprite.create_service(&definition, Duration::ZERO).await.unwrap();
    let logged = async |times| sprite.service_logs("web", 10).await.unwrap() == "up in /workspace\n".repeat(times);
    until("the first start", async || logged(1).await).await;
    assert_eq!(sprite.services().await.unwrap()[0].definition, definition);

    assert_eq!(sprite.create_service(&definition, Duration::ZERO).await.unwrap().exit_code, None);
    let changed = sprite.create_service(&script("web", "true"), Duration::ZERO).await;
    assert_eq!(changed.unwrap_err().kind, ErrorKind::Conflict);

    for starts in [2, 3] {
        sprite.restart_service("web", Duration::ZERO).await.unwrap();
        until("a restart", async || logged(starts).await).await;
        stand_in.fault("restartNotFound", json!({}));
    }
    assert_eq!(sprite.service_logs("web", 1).await.unwrap(), "up in /workspace\n");
    for _ in 0..2 {
        sprite.stop_service("web").await.unwrap();
        assert_eq!(sprite.service("web").await.unwrap().unwrap().state.status, "stopped");
    }

    stand_in.fault("loseReply", json!({ "times": 1 }));
    sprite.delete_service("web").await.unwrap();
    assert_eq!(sprite.service("web").await.unwrap(), None);
    assert_says(sprite.restart_service("web", Duration::ZERO).await.unwrap_err(), &["service not found: web"]);
}

#[tokio::test]
async fn a_crash_at_the_start_is_reported() {
    let (_stand_in, _, sprite) = start();
    let report = sprite.create_service(&script("bad", "echo no >&2; exit 3"), Duration::from_secs(60)).await.unwrap();
    assert_eq!((&*report.output, report.exit_code), ("no\n", Some(3)));
}

#[tokio::test]
async fn sparse_answers_are_understood() {
    let (stand_in, _, sprite) = start();
    let answer = |body| stand_in.fault("answer", json!({ "times": 1, "status": 200, "body": body }));
    answer(json!({ "services": [{ "name": "web", "args": null, "state": null }] }));
    assert_eq!(sprite.services().await.unwrap()[0].definition.name, "web");
    answer(json!({ "sessions": [{ "id": 15 }] }));
    assert_eq!(sprite.sessions().await.unwrap()[0].id, "15");
    answer(json!({ "rules": null }));
    assert_eq!(sprite.network_policy().await.unwrap().rules, []);
    answer(json!("<html>"));
    assert_says(sprite.checkpoints().await.unwrap_err(), &["baseURL"]);
}

#[tokio::test]
async fn policies_travel_under_their_wire_names() {
    let (stand_in, _, sprite) = start();
    let stored = |kind| stand_in.api("GET", &format!("/v1/sprites/dev/policy/{kind}"), json!(null)).1;
    assert_eq!(sprite.privileges_policy().await.unwrap(), PrivilegesPolicy::default());

    let rule = NetworkRule { domain: Some("a.test".into()), action: Some("allow".into()), include: None };
    let network = NetworkPolicy { rules: vec![rule] };
    sprite.set_network_policy(&network).await.unwrap();
    let invalid = NetworkPolicy { rules: vec![NetworkRule::default()] };
    assert_eq!(sprite.set_network_policy(&invalid).await.unwrap_err().kind, ErrorKind::Invalid);
    assert_eq!(stored("network"), r#"{"rules":[{"domain":"a.test","action":"allow"}]}"#);
    assert_eq!(sprite.network_policy().await.unwrap(), network);

    let privileges = PrivilegesPolicy { no_new_privileges: Some(true), ..Default::default() };
    sprite.set_privileges_policy(&privileges).await.unwrap();
    assert_eq!(stored("privileges"), r#"{"noNewPrivileges":true}"#);
    assert_eq!(sprite.privileges_policy().await.unwrap(), privileges);

    let resources = ResourcesPolicy { memory: Some(MemoryPolicy { limit_mb: 512, autoscale: None }) };
    sprite.set_resources_policy(&resources).await.unwrap();
    assert_eq!(stored("resources"), r#"{"memory":{"limit_mb":512}}"#);
    assert_eq!(sprite.resources_policy().await.unwrap(), resources);
}
