//! Starts and steers the Sprites stand-in from a Rust test.
//! Every call blocks. `tests/sprites/README.md` describes the actions and faults.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use std::path::Path;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

pub struct StandIn {
    pub url: String,
    pub token: String,
    control_url: String,
    child: Child,
}

impl StandIn {
    pub fn start() -> Self {
        let program = crate::repository().join("tests/sprites/stand-in");
        let mut child = Command::new(program).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let started: Value = serde_json::from_str(&line).expect("the Sprites stand-in did not start");
        let field = |name: &str| started[name].as_str().unwrap().to_owned();
        Self { url: field("url"), token: field("token"), control_url: field("control"), child }
    }

    /// One call of the API, with a path like `/v1/sprites`. Gives the status and the body.
    pub fn api(&self, method: &str, path: &str, body: Value) -> (u16, String) {
        self.request(&self.url, method, path, &body)
    }

    pub fn create(&self, name: &str) {
        let (status, body) = self.api("POST", "/v1/sprites", json!({ "name": name }));
        assert_eq!(status, 201, "{body}");
    }

    /// Runs a script in a Sprite, past all faults, and gives its output. It must succeed.
    pub fn sh(&self, sprite: &str, script: &str) -> String {
        let result = self.control("sh", json!({ "sprite": sprite, "script": script }));
        assert_eq!(result["status"], 0, "{script}: {result}");
        result["stdout"].as_str().unwrap().to_owned()
    }

    pub fn control(&self, action: &str, body: Value) -> Value {
        let (status, body) = self.request(&self.control_url, "POST", &format!("/{action}"), &body);
        assert_eq!(status, 200, "{body}");
        serde_json::from_str::<Value>(&body).unwrap()["result"].take()
    }

    pub fn fault(&self, name: &str, mut options: Value) {
        options["name"] = name.into();
        self.control("fault", options);
    }

    /// Shows a path of this machine, read-only and at the same place, to Sprites that start from now on.
    pub fn share(&self, path: impl AsRef<Path>) {
        self.control("share", json!({ "path": path.as_ref() }));
    }

    /// Each request so far, like `WS /v1/sprites/dev/exec?cmd=sh`.
    pub fn requests(&self) -> Vec<String> {
        let line = |entry: &Value| format!("{} {}", entry["method"].as_str().unwrap(), entry["url"].as_str().unwrap());
        self.control("requests", json!({})).as_array().unwrap().iter().map(line).collect()
    }

    fn request(&self, origin: &str, method: &str, path: &str, body: &Value) -> (u16, String) {
        let mut stream = TcpStream::connect(origin.trim_start_matches("http://")).unwrap();
        let body = if body.is_null() { String::new() } else { body.to_string() };
        // HTTP/1.0, so that the answer is not chunked.
        let headers = format!("Authorization: Bearer {}\r\nContent-Length: {}", self.token, body.len());
        stream.write_all(format!("{method} {path} HTTP/1.0\r\n{headers}\r\n\r\n{body}").as_bytes()).unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).unwrap();
        let (head, body) = answer.split_once("\r\n\r\n").expect("the stand-in gave no answer");
        (head.split(' ').nth(1).unwrap().parse().unwrap(), body.to_owned())
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        // This closes its standard input first.
        let _ = self.child.wait();
    }
}
