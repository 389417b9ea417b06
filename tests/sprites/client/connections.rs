use std::time::Duration;

use run_code_backends::sprite::{ErrorKind, Patience, ServiceDefinition};
use run_code_backends::{Backend, Connection};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

use crate::{assert_says, patience, sh, start, until};

async fn expect(connection: &mut Connection, text: &str) {
    let mut received = vec![0; text.len()];
    connection.read_exact(&mut received).await.unwrap();
    assert_eq!(String::from_utf8_lossy(&received), text);
}

/// Sends far more than the buffers on the way hold, and only then starts to read it back.
async fn assert_echoes_with_back_pressure(connection: Connection) {
    let (mut reader, mut writer) = tokio::io::split(connection);
    let mut block = vec![0; 1 << 20];
    fastrand::Rng::with_seed(1).fill(&mut block);
    let blocks = 128;
    let mut writing = std::pin::pin!(async {
        for _ in 0..blocks {
            writer.write_all(&block).await.unwrap();
        }
    });
    assert!(timeout(Duration::from_secs(2), &mut writing).await.is_err(), "all was taken though nothing was read");
    let reading = async {
        let mut received = vec![0; block.len()];
        for _ in 0..blocks {
            reader.read_exact(&mut received).await.unwrap();
            assert!(received == block);
        }
    };
    tokio::join!(writing, reading);
}

#[tokio::test]
async fn a_shell_is_a_byte_stream_with_back_pressure() {
    let (_stand_in, _, sprite) = start();
    let mut shell = sprite.start_shell().await.unwrap();
    shell.write_all(b"echo ready; exec cat\n").await.unwrap();
    expect(&mut shell, "ready\n").await;
    assert_echoes_with_back_pressure(shell).await;
}

#[tokio::test]
async fn no_output_is_lost_to_the_faults_of_exec() {
    let (stand_in, _, sprite) = start();
    let expected: String = (1..=50_000).map(|number| format!("{number}\n")).collect();
    for (fault, options) in [
        ("lateAttach", json!({ "ms": 50, "keep": "head", "bytes": 16384 })),
        ("closeWithoutFrames", json!({ "times": 3 })),
        ("earlyTextExit", json!({})),
        ("stderrOnStdout", json!({})),
        ("noSignalCapability", json!({})),
    ] {
        stand_in.fault(fault, options);
        assert!(sh(&sprite, "echo >> runs; seq 50000").await.unwrap() == expected, "{fault}");
        stand_in.control("clearFaults", json!({}));
    }
    assert_eq!(stand_in.sh("dev", "wc -l < runs"), "5\n");
}

#[tokio::test]
async fn a_shell_that_never_attaches_is_an_error() {
    let (stand_in, client, sprite) = start();
    stand_in.fault("closeWithoutFrames", json!({ "times": 5 }));
    assert_says(sprite.start_shell().await.err().unwrap(), &["start a shell in the Sprite dev", "try again"]);
    stand_in.fault("noSessionInfo", json!({}));
    let hasty = client.with_patience(Patience { answer: Duration::from_millis(300), ..patience() });
    assert_says(hasty.sprite("dev").start_shell().await.err().unwrap(), &["silent"]);
}

#[tokio::test]
async fn a_dropped_connection_is_an_error_and_nothing_runs_twice() {
    let (stand_in, _, sprite) = start();
    for reset in [false, true] {
        stand_in.fault("dropOutput", json!({ "times": 1, "afterBytes": 100, "reset": reset }));
        assert_says(sh(&sprite, "echo >> runs; seq 1000").await.unwrap_err(), &["the Sprite dev was lost"]);
    }
    assert_eq!(stand_in.sh("dev", "wc -l < runs"), "2\n");
}

#[tokio::test]
async fn pings_tell_a_quiet_command_from_a_dead_connection() {
    let (stand_in, client, _) = start();
    let sprite = client.with_patience(Patience { ping: Duration::from_millis(700), ..patience() }).sprite("dev");
    stand_in.fault("stall", json!({ "times": 1 }));
    let mut stalled = sprite.start_shell().await.unwrap();

    let not_reading = async {
        let mut shell = sprite.start_shell().await.unwrap();
        shell.write_all(b"echo ready; sleep 3; exec head -c 1000000 >/dev/null\n").await.unwrap();
        expect(&mut shell, "ready\n").await;
        shell.write_all(&vec![0; 1_000_000]).await.unwrap();
        shell.read(&mut [0]).await
    };
    let (quiet, not_reading) = tokio::join!(sh(&sprite, "sleep 3; echo done"), not_reading);
    assert_eq!((&*quiet.unwrap(), not_reading.unwrap()), ("done\n", 0));
    assert_says(stalled.read(&mut [0]).await.unwrap_err(), &["has gone silent"]);
}

#[tokio::test]
async fn a_shell_ends_when_it_is_dropped_killed_or_cut_off() {
    let (stand_in, _, sprite) = start();
    let none_left = async || sprite.sessions().await.unwrap().is_empty();
    let mut shell = sprite.start_shell().await.unwrap();
    shell.write_all(b"echo last words > file\n").await.unwrap();
    drop(shell);
    until("the end of a dropped shell", none_left).await;
    assert_eq!(stand_in.sh("dev", "cat file"), "last words\n");

    let mut shell = sprite.start_shell().await.unwrap();
    let id = sprite.sessions().await.unwrap().remove(0).id;
    sprite.kill_session(&id).await.unwrap();
    assert_eq!(shell.read(&mut [0]).await.unwrap(), 0);
    assert_eq!(sprite.kill_session(&id).await.unwrap_err().kind, ErrorKind::NotFound);

    let mut shell = sprite.start_shell().await.unwrap();
    stand_in.control("pause", json!({}));
    assert!(shell.read(&mut [0]).await.is_err());
    until("the end of a shell that was cut off", none_left).await;
}

#[tokio::test]
async fn connects_to_a_port_of_the_sprite() {
    let (stand_in, _, sprite) = start();
    let connect = async |port| sprite.connect(port).unwrap().await.unwrap();
    let here = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    assert!(connect(here.local_addr().unwrap().port()).await.is_none());

    let server = "const { createServer } = require('net');
        createServer((socket) => socket.on('error', () => {}).end('bye')).listen(7000);
        createServer((socket) => socket.on('error', () => {}).pipe(socket)).listen(7001, '127.0.0.1');";
    let definition = ServiceDefinition {
        name: "echo".into(),
        cmd: "node".into(),
        args: vec!["-e".into(), server.into()],
        ..Default::default()
    };
    sprite.create_service(&definition, Duration::ZERO).await.unwrap();
    until("the server", async || connect(7001).await.is_some()).await;

    for (port, sent, expected) in [(7000, "", "bye"), (7001, "half-closed", "half-closed")] {
        let (mut connection, mut received) = (connect(port).await.unwrap(), String::new());
        connection.write_all(sent.as_bytes()).await.unwrap();
        connection.shutdown().await.unwrap();
        connection.read_to_string(&mut received).await.unwrap();
        assert_eq!(received, expected);
    }
    assert_echoes_with_back_pressure(connect(7001).await.unwrap()).await;

    let mut connection = connect(7001).await.unwrap();
    stand_in.control("pause", json!({}));
    assert_says(connection.read(&mut [0]).await.unwrap_err(), &["was lost"]);
}
