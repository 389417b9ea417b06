//! One `env --json`, as a front sees it.

use std::io::{BufRead, BufReader};
use std::process::Child;

use serde_json::{Value, json};

pub struct Running {
    child: Child,
    lines: BufReader<std::process::ChildStdout>,
    progress: String,
}

impl Running {
    pub fn new(mut child: Child) -> Self {
        Self { lines: BufReader::new(child.stdout.take().unwrap()), child, progress: String::new() }
    }

    #[track_caller]
    fn next(&mut self) -> Value {
        let mut line = String::new();
        self.lines.read_line(&mut line).unwrap();
        let line: Value = serde_json::from_str(&line).unwrap_or_else(|_| panic!("no result after: {}", self.progress));
        if line["type"] == "progress" {
            self.progress += &format!("{}\n", line["text"].as_str().unwrap());
        }
        line
    }

    /// Waits for a line of progress that ends so.
    #[track_caller]
    pub fn until(&mut self, ending: &str) {
        while !self.progress.contains(&format!("{ending}\n")) {
            let line = self.next();
            assert_eq!(line["type"], "progress", "it ended before {ending:?}: {line}");
        }
    }

    #[track_caller]
    pub fn result(&mut self) -> Value {
        loop {
            let line = self.next();
            if line["type"] == "result" {
                return line;
            }
        }
    }

    /// The local one of a proxy.
    #[track_caller]
    pub fn port(&mut self) -> u16 {
        let result = self.result();
        result["localPort"].as_u64().unwrap_or_else(|| panic!("{result}")) as u16
    }

    pub fn terminate(&self) {
        rustix::process::kill_process(rustix::process::Pid::from_child(&self.child), rustix::process::Signal::TERM)
            .unwrap();
    }

    /// Closes its input, and gives its status.
    pub fn close(&mut self) -> Option<i32> {
        self.child.wait().unwrap().code()
    }

    #[track_caller]
    pub fn finish(mut self) -> Outcome {
        let result = self.result();
        assert!(result["text"].as_str().unwrap().len() <= 50_000);
        Outcome { result, status: self.close(), progress: std::mem::take(&mut self.progress) }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

#[derive(Debug)]
pub struct Outcome {
    pub result: Value,
    pub status: Option<i32>,
    pub progress: String,
}

impl std::ops::Index<&str> for Outcome {
    type Output = Value;

    fn index(&self, field: &str) -> &Value {
        &self.result[field]
    }
}

impl Outcome {
    pub fn field(&self, name: &str) -> String {
        self[name].as_str().unwrap_or_else(|| panic!("no {name}: {self:?}")).into()
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!((&self["ok"], self.status), (&json!(true), Some(0)), "{self:?}");
        self
    }

    #[track_caller]
    pub fn failed(self) -> Self {
        assert_eq!((&self["ok"], self.status), (&json!(false), Some(1)), "{self:?}");
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(self.field("text").contains(words), "no {words:?} in {self:?}");
        self
    }

    #[track_caller]
    pub fn fails(self, kind: &str, words: &str) -> Self {
        let status = if ["usage", "config"].contains(&kind) { 2 } else { 1 };
        assert_eq!((&self["error"]["kind"], self.status), (&json!(kind), Some(status)), "{self:?}");
        self.says(words)
    }

    #[track_caller]
    pub fn asks(self, words: &str) -> Self {
        assert!(self["needsConfirmation"]["question"].is_string(), "{self:?}");
        self.failed().says(words)
    }
}
