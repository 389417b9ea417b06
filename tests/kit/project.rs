//! Drives the real binary in a throwaway project and home.

use std::cell::RefCell;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

pub struct Project {
    root: TempDir,
    env: RefCell<Vec<(String, String)>>,
}

impl Default for Project {
    fn default() -> Self {
        Self::new()
    }
}

impl Project {
    pub fn new() -> Self {
        let root = tempfile::Builder::new().prefix("pi-run-code-test-").tempdir_in("/var/tmp").unwrap();
        let project = Self { root, env: RefCell::default() };
        std::fs::create_dir_all(project.dir()).unwrap();
        project
    }

    pub fn home(&self) -> PathBuf {
        self.root.path().join("home")
    }

    pub fn dir(&self) -> PathBuf {
        self.home().join("project")
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.dir().join(name)
    }

    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
        self
    }

    pub fn read(&self, name: impl AsRef<Path>) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn env(&self, name: &str, value: impl AsRef<std::ffi::OsStr>) -> &Self {
        self.env.borrow_mut().push((name.to_owned(), value.as_ref().to_str().unwrap().to_owned()));
        self
    }

    /// The binary, with none of the developer's settings.
    pub fn command(&self) -> Command {
        self.command_for(crate::binary())
    }

    /// A program that is to start the binary, with the same surroundings.
    pub fn command_for(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", self.home());
        // `tools/with-kernel` sets this.
        command.envs(std::env::var_os("LD_PRELOAD").map(|library| ("LD_PRELOAD", library)));
        command.envs(self.env.borrow().iter().cloned()).current_dir(self.dir()).stdin(Stdio::null());
        command
    }

    pub fn cli(&self, args: &[&str]) -> Finished {
        Finished::from(self.command().args(args).output().unwrap())
    }

    pub fn cli_with_input(&self, args: &[&str], input: &[u8]) -> Finished {
        let mut command = self.command();
        let mut child =
            command.args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        // The binary stops reading a snippet that is too large.
        let _ = child.stdin.take().unwrap().write_all(input);
        Finished::from(child.wait_with_output().unwrap())
    }

    pub fn run(&self, code: &str) -> Run {
        self.run_with(&[], code)
    }

    pub fn run_with(&self, flags: &[&str], code: &str) -> Run {
        let finished = self.cli_with_input(&[&["run", "--json", "-"], flags].concat(), code.as_bytes());
        let result = serde_json::from_str(&finished.stdout).unwrap_or_else(|_| panic!("no result: {finished:?}"));
        Run { result, status: finished.status }
    }
}

#[derive(Debug)]
pub struct Finished {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Finished {
    fn from(output: Output) -> Self {
        let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
        Self { status: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

#[derive(Debug)]
pub struct Run {
    pub result: Value,
    pub status: Option<i32>,
}

impl Run {
    #[track_caller]
    pub fn assert_ok(&self) -> &Self {
        assert_eq!(self.result["ok"], true, "{}", self.text());
        self
    }

    /// Checks the kind of failure, and words of its message.
    #[track_caller]
    pub fn assert_fails(&self, kind: &str, words: &str) -> &Self {
        assert_eq!(self.kind(), kind, "{}", self.text());
        assert!(self.result["error"]["message"].as_str().unwrap().contains(words), "{}", self.text());
        self
    }

    #[track_caller]
    pub fn assert_note(&self, words: &str) -> &Self {
        assert!(self.notes().contains(words), "no note with {words:?} in: {}", self.text());
        self
    }

    #[track_caller]
    pub fn value(&self) -> Value {
        self.assert_ok().result["value"].clone()
    }

    pub fn kind(&self) -> &str {
        self.result["error"]["kind"].as_str().unwrap_or("ok")
    }

    pub fn text(&self) -> &str {
        self.result["text"].as_str().unwrap()
    }

    pub fn notes(&self) -> String {
        Vec::from_iter(self.result["notes"].as_array().unwrap().iter().map(|note| note.as_str().unwrap())).join("\n")
    }

    pub fn position(&self) -> (u64, u64) {
        let number = |name| self.result["error"][name].as_u64().unwrap_or_else(|| panic!("no {name}: {}", self.text()));
        (number("line"), number("column"))
    }
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(30);
    while !holds() {
        assert!(Instant::now() < deadline, "it never happened that {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}
