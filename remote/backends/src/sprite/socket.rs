//! A WebSocket as a stream of bytes.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use bytes::{BufMut, Bytes, BytesMut};
use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use reqwest::header::{CONNECTION, HeaderValue, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_VERSION, UPGRADE};
use serde_json::Value;
use tokio::io::{AsyncReadExt, DuplexStream};
use tokio::sync::{Notify, mpsc};
use tokio::time::{Instant, MissedTickBehavior, interval_at, sleep, timeout};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::error::ProtocolError;
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::protocol::Role;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::{self, Message};
use tokio_util::io::StreamReader;

use super::request::{MAX_ATTEMPTS, Request};
use super::{Error, Result, Sprite};
use crate::{Backend, Connection};

/// The first byte of a command's binary message.
const STDIN: u8 = 0;
const STDOUT: u8 = 1;
const STDERR: u8 = 2;
const EXIT: u8 = 3;
const STDIN_EOF: u8 = 4;

/// Also what a pipe holds.
const CHUNK_BYTES: usize = 64 << 10;
/// One version of the proxy drops what follows this many bytes of a message.
const TUNNEL_MESSAGE_BYTES: usize = 1024;
const QUEUED_MESSAGES: usize = 4;
/// How long bytes may trail an end.
const LINGER: Duration = Duration::from_secs(2);

/// Holds text messages that are to be sent beside the input.
type Controls = Option<mpsc::UnboundedReceiver<Value>>;

pub(super) type Socket = WebSocketStream<reqwest::Upgraded>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Framing {
    /// Each message begins with the number of its stream.
    Command,
    /// Messages are bare bytes, the input has no end, and the exit comes as text.
    Terminal,
    /// Messages are bare bytes, and one direction cannot be ended alone.
    Tunnel,
}

impl Request<'_> {
    /// Opens a socket, sends `greeting`, and waits for the first text message that is `expected`. One that
    /// breaks before that has carried nothing, so another is opened.
    pub async fn open_socket(
        mut self,
        greeting: Option<Value>,
        expected: fn(&Value) -> bool,
    ) -> Result<(Socket, Value)> {
        self.headers.insert(CONNECTION, HeaderValue::from_static("Upgrade"));
        self.headers.insert(UPGRADE, HeaderValue::from_static("websocket"));
        self.headers.insert(SEC_WEBSOCKET_VERSION, HeaderValue::from_static("13"));
        let mut attempt = 0;
        loop {
            attempt += 1;
            self.headers.insert(SEC_WEBSOCKET_KEY, HeaderValue::try_from(generate_key()).expect("a key is Base64"));
            let upgraded = self.send().await?.upgrade().await.map_err(|_| {
                let remedy = "check baseURL in sprites.json, and any proxy on the way";
                Error::other(format!("cannot {}: the server did not open a WebSocket; {remedy}", self.action))
            })?;
            let mut socket = WebSocketStream::from_raw_socket(upgraded, Role::Client, None).await;
            match timeout(self.wait, exchange(&mut socket, greeting.as_ref(), expected)).await {
                Ok(Some(answer)) => return Ok((socket, answer)),
                Ok(None) if attempt < MAX_ATTEMPTS => sleep(self.client.backoff(attempt)).await,
                Err(_) if attempt == 1 => {}
                _ => {
                    let problem = "its connections keep closing or falling silent; try again later";
                    return Err(Error::other(format!("cannot {}: {problem}", self.action)));
                }
            }
        }
    }
}

async fn exchange(socket: &mut Socket, greeting: Option<&Value>, expected: fn(&Value) -> bool) -> Option<Value> {
    if let Some(greeting) = greeting {
        socket.send(Message::text(greeting.to_string())).await.ok()?;
    }
    loop {
        match socket.next().await?.ok()? {
            Message::Text(text) => match serde_json::from_str(&text) {
                Ok(message) if expected(&message) => return Some(message),
                _ => {}
            },
            // One version of the proxy refuses a closed port in this way, with no message.
            Message::Close(Some(frame)) if greeting.is_some() && frame.code == CloseCode::Error => {
                return Some(Value::Null);
            }
            Message::Close(_) => return None,
            _ => {}
        }
    }
}

fn is_plain_end(error: &tungstenite::Error) -> bool {
    match error {
        tungstenite::Error::Io(error) => error.kind() == io::ErrorKind::UnexpectedEof,
        error => matches!(error, tungstenite::Error::Protocol(ProtocolError::ResetWithoutClosingHandshake)),
    }
}

impl Sprite {
    /// Makes a stream of a socket. Reading it gives an error, never a plain end, if the connection is lost.
    pub(super) fn carry(&self, socket: Socket, framing: Framing, controls: Controls) -> Connection {
        let (writer, input) = tokio::io::duplex(CHUNK_BYTES);
        let (output, mut received) = mpsc::channel(QUEUED_MESSAGES);
        let pump = Pump {
            framing,
            ping: self.client.patience.ping,
            output,
            sent: AtomicU64::new(0),
            input_ended: AtomicBool::new(false),
            at_input_end: Notify::new(),
        };
        tokio::spawn(pump.run(socket, input, controls, self.describe()));
        let reader = StreamReader::new(futures_util::stream::poll_fn(move |context| received.poll_recv(context)));
        Box::new(tokio::io::join(reader, writer))
    }
}

struct Pump {
    framing: Framing,
    ping: Duration,
    output: mpsc::Sender<io::Result<Bytes>>,
    sent: AtomicU64,
    input_ended: AtomicBool,
    at_input_end: Notify,
}

impl Pump {
    async fn run(self, socket: Socket, input: DuplexStream, controls: Controls, sprite: String) {
        let (mut sink, stream) = socket.split();
        let sending = async {
            // What has arrived is still to be read, and the reader then finds out why this failed.
            let _ = self.send_all(input, controls, &mut sink).await;
            std::future::pending().await
        };
        let abandoned = async {
            self.output.closed().await;
            sleep(LINGER).await;
        };
        let outcome = tokio::select! {
            outcome = self.receive_all(stream) => outcome,
            () = abandoned => Ok(()),
            () = sending => Ok(()),
        };
        if let Err(cause) = outcome {
            let message = format!("the connection to {sprite} {cause}");
            let _ = self.output.send(Err(io::Error::new(io::ErrorKind::ConnectionReset, message))).await;
        }
        drop(self.output);
        // The service takes seconds to answer this, so nobody waits for that.
        let _ = timeout(LINGER, sink.close()).await;
    }

    async fn send_all(
        &self,
        mut input: DuplexStream,
        mut controls: Controls,
        sink: &mut SplitSink<Socket, Message>,
    ) -> tungstenite::Result<()> {
        let mut pings = interval_at(Instant::now() + self.ping, self.ping);
        pings.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let mut frame = BytesMut::with_capacity(CHUNK_BYTES);
            if self.framing == Framing::Command {
                frame.put_u8(STDIN);
            }
            let count = tokio::select! {
                count = input.read_buf(&mut frame), if !self.input_ended.load(Relaxed) => count?,
                Some(control) = async { controls.as_mut()?.recv().await } => {
                    sink.send(Message::text(control.to_string())).await?;
                    continue;
                }
                _ = pings.tick() => {
                    // The pong brings this number back, and so tells how much the other end has read.
                    sink.send(Message::Ping(self.sent.load(Relaxed).to_be_bytes().to_vec().into())).await?;
                    continue;
                }
            };
            if count > 0 {
                self.sent.fetch_add(count as u64, Relaxed);
                let most = if self.framing == Framing::Tunnel { TUNNEL_MESSAGE_BYTES } else { frame.len() };
                while !frame.is_empty() {
                    sink.feed(Message::Binary(frame.split_to(most.min(frame.len())).freeze())).await?;
                }
                sink.flush().await?;
            } else {
                self.input_ended.store(true, Relaxed);
                match self.framing {
                    Framing::Command => sink.send(Message::binary(vec![STDIN_EOF])).await?,
                    Framing::Terminal => {}
                    Framing::Tunnel => self.at_input_end.notify_one(),
                }
            }
        }
    }

    async fn receive_all(&self, mut stream: SplitStream<Socket>) -> std::result::Result<(), &'static str> {
        // After a text `exit`, which output may trail, or the end of a tunnel's input, silence is the end.
        let mut ending = false;
        let mut confirmed = 0;
        loop {
            let next = tokio::select! {
                next = timeout(if ending { LINGER } else { self.ping * 3 }, stream.next()) => next,
                () = self.at_input_end.notified() => {
                    ending = true;
                    continue;
                }
            };
            let data = match next {
                Ok(Some(Ok(Message::Binary(data)))) if self.framing != Framing::Command => data,
                Ok(Some(Ok(Message::Binary(data)))) => match data.first() {
                    Some(&(STDOUT | STDERR)) => data.slice(1..),
                    Some(&EXIT) => return Ok(()),
                    _ => continue,
                },
                Ok(Some(Ok(Message::Text(text)))) => {
                    ending |= serde_json::from_str::<Value>(&text).is_ok_and(|message| message["type"] == "exit");
                    continue;
                }
                Ok(Some(Ok(Message::Pong(number)))) => {
                    confirmed = number[..].try_into().map_or(confirmed, u64::from_be_bytes);
                    continue;
                }
                Ok(Some(Ok(Message::Ping(_) | Message::Frame(_)))) => continue,
                Ok(Some(Ok(Message::Close(_)))) if self.framing == Framing::Tunnel => return Ok(()),
                // One version of the proxy ends a tunnel with no such message. A reset is still a loss.
                Ok(Some(Err(error))) if self.framing == Framing::Tunnel && is_plain_end(&error) => return Ok(()),
                _ if ending => return Ok(()),
                Ok(_) => return Err("was lost"),
                // Pings queue behind input that the program has yet to read. TCP's own keep-alive covers that time.
                Err(_) if self.sent.load(Relaxed) > confirmed.max(CHUNK_BYTES as u64) => continue,
                Err(_) => return Err("has gone silent"),
            };
            // With the reader gone, the socket is still drained until the input has left.
            let _ = self.output.send(Ok(data)).await;
        }
    }
}
