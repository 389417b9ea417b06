//! Our Sprites client against the stand-in and each of its faults.

mod connections;
mod requests;
mod resources;

use std::time::Duration;

use run_code_backends::Backend;
use run_code_backends::sprite::{Client, Patience, Sprite};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use kit::stand_in::StandIn;

fn patience() -> Patience {
    Patience { retry: Duration::from_millis(1), ..Patience::default() }
}

fn client(url: &str, token: &str) -> Client {
    Client::new(url, token).unwrap().with_patience(patience())
}

/// With one Sprite, `dev`.
fn start() -> (StandIn, Client, Sprite) {
    let stand_in = StandIn::start();
    stand_in.create("dev");
    stand_in.control("clearRequests", json!({}));
    let client = client(&stand_in.url, &stand_in.token);
    let sprite = client.sprite("dev");
    (stand_in, client, sprite)
}

/// Gives a new shell the script as all its input.
async fn sh(sprite: &Sprite, script: &str) -> std::io::Result<String> {
    let mut shell = sprite.start_shell().await.unwrap();
    shell.write_all(script.as_bytes()).await?;
    shell.shutdown().await?;
    let mut output = String::new();
    shell.read_to_string(&mut output).await?;
    Ok(output)
}

async fn until(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    let waiting = async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), waiting).await.expect(what);
}

#[track_caller]
fn assert_says(error: impl ToString, parts: &[&str]) {
    let message = error.to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message:?} should say {parts:?}");
}
