//! What the tests of undo share.

use std::path::PathBuf;
use std::process::Command;

use kit::project::{Finished, Project, Run};
use kit::tree::Tree;
use serde_json::Value;

/// A project with a little work in it, in a home that has more.
pub fn lived_in() -> Project {
    let project = Project::new();
    project.write("notes.txt", "one\ntwo\n").write("src/main.ts", "main\n").write(".env", "KEY=fake\n");
    project.write("../outside.txt", "outside\n");
    project
}

pub trait Undoable {
    fn tree(&self) -> Tree;
    /// Runs a script as the user would, with no sandbox, and gives its output.
    fn outside(&self, script: &str) -> String;
    fn history(&self) -> Vec<Value>;
    fn undo(&self, arguments: &[&str]) -> Finished;
    fn assert_undoes(&self, arguments: &[&str]);
    /// Checks that `change` changes the project, and that an undo restores all of it.
    fn assert_reversible(&self, change: impl FnOnce(&Self) -> Run) -> Run;
    /// Compiles one of `programs/` into the project.
    fn compile(&self, name: &str);
    fn configure(&self, config: Value);
    fn store(&self) -> PathBuf;
}

impl Undoable for Project {
    fn tree(&self) -> Tree {
        Tree::of(&self.dir())
    }

    #[track_caller]
    fn outside(&self, script: &str) -> String {
        let mut shell = unprivileged("bash");
        shell.args(["-euo", "pipefail", "-c", script]).current_dir(self.dir());
        shell.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", self.home());
        let finished = Finished::from(shell.output().unwrap());
        assert_eq!(finished.status, Some(0), "{script}: {finished:?}");
        finished.stdout
    }

    fn history(&self) -> Vec<Value> {
        let finished = self.cli(&["history", "--json"]);
        serde_json::from_str(&finished.stdout).unwrap_or_else(|_| panic!("{finished:?}"))
    }

    fn undo(&self, arguments: &[&str]) -> Finished {
        self.cli(&[&["undo"], arguments].concat())
    }

    #[track_caller]
    fn assert_undoes(&self, arguments: &[&str]) {
        let finished = self.undo(arguments);
        assert_eq!(finished.status, Some(0), "{finished:?}");
    }

    #[track_caller]
    fn assert_reversible(&self, change: impl FnOnce(&Self) -> Run) -> Run {
        let before = self.tree();
        let run = change(self);
        assert_ne!(self.tree(), before, "nothing changed: {}", run.text());
        self.assert_undoes(&[]);
        before.assert_same(&self.tree(), run.text());
        run
    }

    fn compile(&self, name: &str) {
        let source = kit::repository().join(format!("tests/history/programs/{name}.c"));
        let mut compile = Command::new("cc");
        compile.args(["-Wall", "-Werror", "-pthread", "-o"]).arg(self.path(name)).arg(source);
        assert!(compile.status().unwrap().success());
    }

    fn configure(&self, config: Value) {
        self.write("../.pi/agent/pi-run-code.json", config.to_string());
    }

    fn store(&self) -> PathBuf {
        self.home().join(".local/state/pi-run-code/v1/history/v1")
    }
}

/// Gives a command that file modes hold back even if the tests run as root, as they do in the jail.
pub fn unprivileged(program: &str) -> Command {
    let mut command = Command::new("setpriv");
    command
        .args(rustix::process::geteuid().is_root().then_some("--bounding-set=-all"))
        .args(["--inh-caps=-all", program]);
    command
}

pub fn id(run: &Run) -> &str {
    run.result["id"].as_str().unwrap()
}

/// Gives a shell command that waits until a file exists.
pub fn wait_for(file: &str) -> String {
    format!("until test -e {file}; do sleep 0.01; done")
}

/// Gives a snippet that runs a script.
pub fn snippet_of(script: &str) -> String {
    format!("await $`bash -euc ${{{}}}`", Value::from(script))
}
