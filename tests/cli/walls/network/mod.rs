//! The network policy. Every server here is the test's own, on loopback.

mod commands;
mod direct;
mod names;
mod snippet;
mod upstream;

use std::io::Write;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::sites::{read_head, serve_at};
use kit::project::{Project, Run};

/// Keeps the head of each request. It answers `/to/URL` with a redirect, and all else with `reached`.
struct Site {
    authority: String,
    port: u16,
    heads: Arc<Mutex<Vec<String>>>,
}

impl Site {
    fn new() -> Self {
        Self::at("127.0.0.1:0")
    }

    fn at(address: &str) -> Self {
        let heads = Arc::<Mutex<Vec<String>>>::default();
        let kept = heads.clone();
        let address = serve_at(address, move |first, connection| {
            let mut head = first.to_owned();
            loop {
                kept.lock().unwrap().push(head.clone());
                let status = match head.split(' ').nth(1).and_then(|path| path.strip_prefix("/to/")) {
                    Some(location) => format!("302 Found\r\nlocation: {location}"),
                    None => "200 OK".to_owned(),
                };
                connection
                    .get_mut()
                    .write_all(format!("HTTP/1.1 {status}\r\ncontent-length: 7\r\n\r\nreached").as_bytes())?;
                head = read_head(connection)?;
            }
        });
        Self { authority: address.to_string(), port: address.port(), heads }
    }

    fn url(&self) -> String {
        format!("http://{}", self.authority)
    }

    /// Those since the last call.
    fn requests(&self) -> Vec<String> {
        std::mem::take(&mut self.heads.lock().unwrap())
    }
}

/// Each way for a snippet to reach a plain HTTP server. One that gets there fulfils its promise.
const CLIENTS: &str = r#"
const { once } = require("events");
const clients = {
  fetch: (host, port) => fetch(`http://${host}:${port}/`).then((response) => response.text()),
  http: async (host, port) => (await once(require("http").get({ host, port, agent: false }), "response"))[0].resume(),
  async net(host, port) {
    const socket = require("net").connect(port, host, () => socket.write("GET / HTTP/1.1\r\n\r\n"));
    await once(socket, "data");
    socket.destroy();
  },
  tls: async (host, port) => {
    const socket = require("tls").connect(port, host);
    await once(socket, "connect");
    socket.destroy();
  },
  https: async (host, port) => {
    const request = require("https").get({ host, port });
    await Promise.race([once(request, "response"), once(request, "socket").then(([socket]) => once(socket, "connect"))]);
    request.on("error", () => {}).destroy();
  },
  async WebSocket(host, port) {
    const [{ error }] = await once(new WebSocket(`ws://${host}:${port}/`), "error");
    if (!inspected(error).includes("status 200")) throw error;
  },
};
const inspected = (error) => require("util").inspect(error);
const verdict = (attempt) => attempt.then(() => "reached", (error) => inspected(error).includes("EACCES") ? "denied" : inspected(error));
"#;
const CLIENT_NAMES: [&str; 6] = ["fetch", "http", "net", "tls", "https", "WebSocket"];

trait AllClients {
    /// Tries each client, and expects each to be `reached`, or each `denied`.
    fn assert_all(&self, expected: &str, flags: &[&str], host: &str, port: u16) -> Run;
}

impl AllClients for Project {
    #[track_caller]
    fn assert_all(&self, expected: &str, flags: &[&str], host: &str, port: u16) -> Run {
        let run = self.run_with(
            flags,
            &format!(
                "{CLIENTS} const verdicts = {{}};
                 for (const name in clients) verdicts[name] = await verdict(clients[name]('{host}', {port}));
                 return verdicts"
            ),
        );
        let expected = Value::from_iter(CLIENT_NAMES.map(|name| (name, json!(expected))));
        assert_eq!(run.value(), expected, "{host} with {flags:?}");
        run
    }
}
