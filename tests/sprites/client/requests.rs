use std::time::{Duration, Instant};

use run_code_backends::Backend;
use run_code_backends::sprite::{Client, ErrorKind, Patience};
use serde_json::json;

use crate::{assert_says, client, patience, sh, start};

#[tokio::test]
async fn lists_every_page() {
    let (stand_in, client, _) = start();
    let names: Vec<String> = (0..105).map(|number| format!("many-{number:03}")).collect();
    names.iter().for_each(|name| stand_in.create(name));
    stand_in.fault("hasMoreWithoutToken", json!({}));
    let listed = client.list("many-").await.unwrap();
    assert_eq!(listed.into_iter().map(|sprite| sprite.name).collect::<Vec<_>>(), names);
    assert_eq!(client.list("").await.unwrap().len(), 106);
    assert_eq!(client.list("a&prefix=dev").await.unwrap(), []);
}

#[tokio::test]
async fn a_missing_sprite_is_told_from_a_failure() {
    let (stand_in, client, _) = start();
    for is_500 in [false, true] {
        if is_500 {
            stand_in.fault("missingIs500", json!({ "route": "" }));
        }
        assert_eq!(client.get("de").await.unwrap(), None);
        assert_eq!(client.destroy("de").await.unwrap_err().kind, ErrorKind::NoSuchSprite);
        assert_eq!(client.sprite("de").service("web").await.unwrap_err().kind, ErrorKind::NoSuchSprite);
        assert_says(client.sprite("de").start_shell().await.err().unwrap(), &["no Sprite named de", "env create de"]);
    }
    let body = json!({ "error": "failed to retrieve sprite" });
    stand_in.fault("answer", json!({ "route": "/dev$", "status": 500, "body": body }));
    assert_says(client.get("dev").await.unwrap_err(), &["failed to retrieve sprite", "HTTP 500"]);
}

#[tokio::test]
async fn a_duplicate_is_a_conflict_but_a_lost_reply_is_not() {
    let (stand_in, client, _) = start();
    for name in ["first", "second"] {
        assert_eq!(client.create("dev").await.unwrap_err().kind, ErrorKind::Conflict);
        stand_in.fault("loseReply", json!({ "times": 1 }));
        assert_eq!(client.create(name).await.unwrap().name, name);
        stand_in.fault("loseReply", json!({ "times": 1 }));
        client.destroy(name).await.unwrap();
        assert_eq!(client.get(name).await.unwrap(), None);
        stand_in.fault("duplicateIs400", json!({}));
    }
}

#[tokio::test]
async fn waits_out_a_rate_limit() {
    let (stand_in, client, sprite) = start();
    let code = "sprite_creation_rate_limited";
    stand_in.fault("rateLimit", json!({ "times": 1, "code": code, "bodySeconds": 0.3, "headerSeconds": 3600 }));
    let started = Instant::now();
    client.create("new").await.unwrap();
    assert!(started.elapsed() >= Duration::from_millis(300));

    stand_in.fault("rateLimit", json!({ "times": 2 }));
    assert_eq!(sh(&sprite, "echo upgraded").await.unwrap(), "upgraded\n");
}

#[tokio::test]
async fn a_lasting_rate_limit_is_reported() {
    let (stand_in, client, _) = start();
    stand_in.fault("rateLimit", json!({ "times": 1, "headerSeconds": 3600 }));
    assert_says(client.list("").await.unwrap_err(), &["Too many Sprites at once", "limit 3", "in 3600 s"]);
    assert_eq!(stand_in.requests().len(), 1);

    stand_in.fault("rateLimit", json!({}));
    assert_eq!(client.list("").await.unwrap_err().kind, ErrorKind::RateLimited);
    assert_eq!(stand_in.requests().len(), 6);
}

#[tokio::test]
async fn survives_a_slow_wake_a_bad_gateway_and_a_pause() {
    let (stand_in, client, sprite) = start();
    stand_in.fault("wrongColdStatus", json!({}));
    stand_in.fault("delay", json!({ "times": 1, "ms": 300 }));
    stand_in.fault("answer", json!({ "times": 1, "status": 502 }));
    stand_in.fault("reset", json!({ "skip": 1, "times": 1 }));
    assert_eq!(sh(&sprite, "echo kept > file; echo awake").await.unwrap(), "awake\n");
    assert_eq!(client.get("dev").await.unwrap().unwrap().status.as_deref(), Some("cold"));

    stand_in.control("pause", json!({ "cold": true }));
    assert_eq!(sprite.sessions().await.unwrap(), []);
    assert_eq!(sh(&sprite, "cat file").await.unwrap(), "kept\n");
}

#[tokio::test]
async fn a_call_that_hangs_is_given_up() {
    let (stand_in, client, _) = start();
    stand_in.fault("hang", json!({}));
    let hasty = client.with_patience(Patience { answer: Duration::from_millis(100), ..patience() });
    let error = hasty.sprite("dev").checkpoints().await.unwrap_err();
    assert_eq!(error.kind, ErrorKind::Unanswered);
    assert_says(error, &["list the checkpoints of the Sprite dev", "try again"]);
}

#[tokio::test]
async fn an_unreachable_service_gives_the_remedy() {
    // Bound but not listening, so the port is ours and refuses.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    let client = client(&url, "secret");
    assert_eq!(client.list("").await.unwrap_err().kind, ErrorKind::Unreachable);
    assert_says(client.sprite("dev").start_shell().await.err().unwrap(), &[&url, "refused", "baseURL"]);
}

#[tokio::test]
async fn a_restricted_token_is_told_its_rule() {
    let (stand_in, _, _) = start();
    let token = stand_in.control("token", json!({ "prefix": "ci-", "maxSprites": 1 }));
    let restricted = client(&stand_in.url, token.as_str().unwrap());
    restricted.create("ci-one").await.unwrap();
    assert_says(restricted.create("other").await.unwrap_err(), &["names starting with \"ci-\""]);
    assert_says(restricted.create("ci-two").await.unwrap_err(), &["at most 1 sprites"]);
    assert_says(restricted.sprite("dev").start_shell().await.err().unwrap(), &["names starting with \"ci-\""]);
}

#[tokio::test]
async fn the_token_is_in_no_url_or_error() {
    let (stand_in, right, sprite) = start();
    assert!(!sh(&sprite, "env; cat /proc/*/cmdline").await.unwrap().contains(&stand_in.token));
    assert_says(
        client(&stand_in.url, "wrong").list("").await.unwrap_err(),
        &["authentication failed", "SPRITES_TOKEN"],
    );

    let echo = format!("bad header\x1b[2J\nBearer {}", stand_in.token);
    stand_in.fault("answer", json!({ "times": 1, "status": 400, "body": echo }));
    assert_says(right.list("").await.unwrap_err(), &[r"bad header\u001b[2J Bearer <token>"]);
    stand_in.fault("checkpointError", json!({ "message": echo }));
    assert_says(sprite.create_checkpoint("").await.unwrap_err(), &["Bearer <token>"]);
    let unique = stand_in.token.rsplit('/').next().unwrap();
    assert!(stand_in.requests().iter().all(|request| !request.contains(unique)));

    for (url, token) in
        [(&*stand_in.url, "sec\nret"), (&stand_in.url, " "), ("https://a:secret@b", "a"), ("secret", "a")]
    {
        assert!(!Client::new(url, token).err().unwrap().message.contains("sec"));
    }
    client(&format!("{}/", stand_in.url), &format!("{}\r\n", stand_in.token)).list("").await.unwrap();
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let (stand_in, client, _) = start();
    stand_in.fault("answer", json!({ "times": 1, "status": 307, "headers": { "location": "/v1/sprites" } }));
    assert_says(client.list("").await.unwrap_err(), &["HTTP 307", "baseURL"]);
}

#[tokio::test]
async fn a_name_stays_one_part_of_the_path() {
    let (stand_in, client, sprite) = start();
    for name in ["", ".", "..", ".\t."] {
        assert_eq!(sprite.delete_service(name).await.unwrap_err().kind, ErrorKind::Invalid);
        assert_eq!(client.destroy(name).await.unwrap_err().kind, ErrorKind::Invalid);
    }
    assert_says(client.create("Not A Name").await.unwrap_err(), &["lower-case"]);
    assert!(stand_in.requests().is_empty());
    for name in ["dev?", "dev#", "x/../dev", "%64ev"] {
        assert_eq!(client.destroy(name).await.unwrap_err().kind, ErrorKind::NoSuchSprite);
    }
    assert_eq!(sprite.delete_service("%2e%2e").await.unwrap_err().kind, ErrorKind::NotFound);
    assert!(client.get("dev").await.unwrap().is_some());
}
