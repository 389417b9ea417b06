//! A client of `pi-run-code serve`, and a view of the processes that the binary has started.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::Duration;

use serde_json::{Value, json};

use crate::project::{Project, Run};

pub struct Server {
    pub child: Child,
    pub input: Option<ChildStdin>,
    messages: Receiver<Value>,
}

impl Server {
    pub fn start(project: &Project, flags: &[&str]) -> Self {
        let mut command = project.command();
        command.arg("serve").args(flags);
        Self::of(command)
    }

    pub fn of(mut command: std::process::Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        let (sender, messages) = sync_channel(1024);
        std::thread::spawn(move || {
            output.lines().map_while(Result::ok).try_for_each(|line| sender.send(serde_json::from_str(&line).unwrap()))
        });
        Self { input: child.stdin.take(), child, messages }
    }

    pub fn send_line(&mut self, line: impl AsRef<[u8]>) {
        self.input.as_mut().unwrap().write_all(&[line.as_ref(), b"\n"].concat()).unwrap();
    }

    pub fn request(&mut self, id: impl Into<Value>, method: &str, params: Value) {
        self.send_line(json!({ "jsonrpc": "2.0", "id": id.into(), "method": method, "params": params }).to_string());
    }

    pub fn message(&mut self) -> Value {
        self.messages.recv_timeout(Duration::from_secs(120)).expect("the server said nothing more")
    }

    /// The next answer, past any output and news of jobs.
    pub fn response(&mut self) -> Value {
        std::iter::repeat_with(|| self.message())
            .find(|message| message["method"] != "log" && message["method"] != "jobs")
            .unwrap()
    }

    pub fn result(&mut self) -> Run {
        Run { result: self.response()["result"].take(), status: None }
    }

    /// Waits for what the one call under way is to do. Fails with its answer if it ends first.
    #[track_caller]
    pub fn wait_until(&mut self, what: &str, mut holds: impl FnMut() -> bool) {
        while !holds() {
            match self.messages.recv_timeout(Duration::from_millis(10)) {
                Ok(message) => assert!(message["id"].is_null(), "it never happened that {what}: {message}"),
                Err(error) => assert_eq!(error, RecvTimeoutError::Timeout, "it never happened that {what}"),
            }
        }
    }

    /// The server's resident memory that no file backs.
    pub fn anonymous_kb(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        status.split_once("RssAnon:").unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
    }

    pub fn run(&mut self, code: &str) -> Run {
        self.request("only", "run", json!({ "code": code }));
        self.result()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.input = None;
        let _ = self.child.wait();
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Process {
    pub pid: u32,
    pub name: String,
    parent: u32,
    started: String,
}

impl Process {
    /// None for a process that has ended, even if nobody has reaped it.
    fn read(pid: u32) -> Option<Self> {
        let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
        let fields = Vec::from_iter(rest.split(' '));
        let process = Self { pid, name: name.into(), parent: fields[1].parse().ok()?, started: fields[19].into() };
        (fields[0] != "Z").then_some(process)
    }

    pub fn is_alive(&self) -> bool {
        Self::read(self.pid).is_some_and(|now| now.started == self.started)
    }
}

pub fn descendants(root: u32) -> Vec<Process> {
    let pids = std::fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let all = Vec::from_iter(pids.filter_map(Process::read));
    let mut found = Vec::new();
    let mut parents = vec![root];
    while let Some(parent) = parents.pop() {
        for child in all.iter().filter(|process| process.parent == parent) {
            parents.push(child.pid);
            found.push(child.clone());
        }
    }
    found
}

pub fn signal(pid: u32, signal: rustix::process::Signal) {
    rustix::process::kill_process(rustix::process::Pid::from_raw(pid as i32).unwrap(), signal).unwrap();
}
