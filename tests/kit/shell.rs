//! Runs a shell script through a snippet, and checks how it ended.

use crate::project::{Project, Run};

/// Stands for a secret in the files and variables of tests.
pub const SECRET: &str = "fake-secret-7f3a";

impl Project {
    /// Runs a script with `$`. The value is its output, with the status if it failed.
    pub fn shell_with(&self, flags: &[&str], script: &str) -> Run {
        let script = serde_json::to_string(script).unwrap();
        self.run_with(
            flags,
            &format!("return $({{ nothrow: true, quiet: true }})`bash -euo pipefail -c ${{{script}}}`"),
        )
    }

    /// Runs a script as the user would, outside any jail, and gives its output.
    #[track_caller]
    pub fn prepare(&self, script: &str) -> String {
        let mut shell = std::process::Command::new("bash");
        shell.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", self.home());
        let output = shell.args(["-euc", script]).current_dir(self.dir()).output().unwrap();
        assert!(output.status.success(), "{script}: {output:?}");
        String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
    }

    pub fn shell(&self, script: &str) -> Run {
        self.shell_with(&[], script)
    }
}

impl Run {
    #[track_caller]
    pub fn assert_command_worked(&self) -> &Self {
        assert_eq!(self.assert_ok().result["effects"]["commands"][0]["exitCode"], 0, "{}", self.text());
        self
    }

    /// The command was ended as it exited, because a change that it had made was refused.
    #[track_caller]
    pub fn assert_command_killed(&self) -> &Self {
        assert!(self.value().as_str().unwrap().contains("SIGKILL"), "{}", self.text());
        self
    }

    /// The command ran, failed, and said one of these words.
    #[track_caller]
    pub fn assert_command_failed(&self, any_of: &[&str]) -> &Self {
        let output = self.value();
        let output = output.as_str().unwrap();
        assert!(output.contains("[exit code") && any_of.iter().any(|words| output.contains(words)), "{output}");
        assert!(!output.contains(SECRET), "{output}");
        self
    }
}
