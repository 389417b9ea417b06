//! Builds with Docker's own client. Only it can drive BuildKit, which today's Dockerfiles are written for.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use run_code_config::credentials::Outside;
use rustix::process::{Signal, set_parent_process_death_signal};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::Command;

use super::Progress;
use super::address::read_json;
use super::context::NAME_IN_CONTEXT;

const PATIENCE: Duration = Duration::from_secs(20);
const SYSTEM_PLUGINS: [&str; 4] = [
    "/usr/local/lib/docker/cli-plugins",
    "/usr/local/libexec/docker/cli-plugins",
    "/usr/lib/docker/cli-plugins",
    "/usr/libexec/docker/cli-plugins",
];

/// A `docker` that no run can have planted or configured, aimed at our engine.
pub struct Client {
    program: OsString,
    variables: Vec<(OsString, OsString)>,
}

impl Client {
    /// The error says why there is none that may be used.
    pub fn find(outside: &Outside, host: &str) -> Result<Self, String> {
        let mut command = outside.command(&["docker".into()])?;
        // The user's own choices could send the build to another engine, or leave the image in a builder's cache.
        command.env("DOCKER_HOST", host).env("DOCKER_BUILDKIT", "1").env("BUILDX_BUILDER", "default");
        command.env_remove("DOCKER_CONTEXT").env_remove("DOCKER_DEFAULT_PLATFORM");
        let variables = command.get_envs().filter_map(|(name, value)| Some((name.to_owned(), value?.to_owned())));
        let client = Self { program: command.get_program().to_owned(), variables: variables.collect() };
        client.check_plugins(outside)?;
        Ok(client)
    }

    /// The client runs its plugins, and the helpers that its config names.
    fn check_plugins(&self, outside: &Outside) -> Result<(), String> {
        let chosen = self.variables.iter().find(|(name, value)| name == "DOCKER_CONFIG" && !value.is_empty());
        let own = chosen.map_or_else(|| outside.project.home().join(".docker"), |(_, path)| Path::new("/").join(path));
        let check = |path: &Path| outside.check(&path.to_string_lossy());
        check(&own.join("config.json"))?;
        let config = read_json(&own.join("config.json")).map_err(|error| error.0)?;
        let extra = config.get("cliPluginsExtraDirs").and_then(|listed| listed.as_array()).into_iter().flatten();
        let extra = extra.filter_map(|directory| Some(Path::new("/").join(directory.as_str()?)));
        for directory in extra.chain([own.join("cli-plugins")]).chain(SYSTEM_PLUGINS.map(PathBuf::from)) {
            check(&directory)?;
            std::fs::read_dir(&directory).into_iter().flatten().flatten().try_for_each(|entry| check(&entry.path()))?;
        }
        Ok(())
    }

    /// The client ends when it is dropped, or when we die, and the engine then cancels the build.
    fn command(&self, arguments: &[impl AsRef<OsStr>]) -> Command {
        let mut command = Command::new(&self.program);
        command.args(arguments).current_dir("/").env_clear().envs(self.variables.iter().cloned());
        command.stdin(Stdio::null()).kill_on_drop(true);
        // SAFETY: The closure makes one system call, and neither allocates nor takes a lock.
        unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::KILL))?)) };
        command
    }

    async fn ask(&self, arguments: &[&str]) -> Option<String> {
        let output = tokio::time::timeout(PATIENCE, self.command(arguments).output()).await.ok()?.ok()?;
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// Fails, and says why, if it cannot build on our engine with this network.
    pub async fn check(&self, network: Option<&str>) -> Result<(), String> {
        if let Some(name) = network.filter(|name| !["bridge", "default", "host", "none"].contains(name)) {
            return Err(format!("BuildKit cannot join the network {name}"));
        }
        let shown = self.program.display();
        match tokio::join!(self.ask(&["version"]), self.ask(&["build", "--help"])) {
            (None, _) => Err(format!("{shown} cannot talk to this engine; install a client of the engine's version")),
            (_, Some(help)) if help.contains("--progress") => Ok(()),
            _ => Err(format!("{shown} lacks the buildx plugin; install that")),
        }
    }

    /// `context` is a tar archive, so the client reads none of the files beside the Dockerfile.
    pub async fn build(
        &self,
        context: &[u8],
        tag: &str,
        network: Option<&str>,
        progress: Progress<'_>,
    ) -> Result<(), String> {
        let network = network.filter(|&name| name != "bridge").unwrap_or("default");
        let arguments =
            ["build", "--progress=plain", "--network", network, "--tag", tag, "--file", NAME_IN_CONTEXT, "-"];
        let mut command = self.command(&arguments);
        let failed = |error: std::io::Error| format!("cannot run {}: {error}", self.program.display());
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().map_err(failed)?;
        let (input, output) = (child.stdin.take(), child.stderr.take());
        let feeding = async {
            // A client that stops reading says why.
            input?.write_all(context).await.ok()
        };
        let telling = async {
            let (mut lines, mut cause) = (BufReader::new(output?).split(b'\n'), String::new());
            while let Ok(Some(line)) = lines.next_segment().await {
                let line = String::from_utf8_lossy(&line).trim_end().to_owned();
                if line.is_empty() {
                    continue;
                }
                // An older client ends with the cause. A newer one marks it, and may add advice.
                if line.starts_with("ERROR: ") || !cause.starts_with("ERROR: ") {
                    cause.clone_from(&line);
                }
                progress(line);
            }
            Some(cause).filter(|cause| !cause.is_empty())
        };
        let (_, cause) = tokio::join!(feeding, telling);
        match (child.wait().await.map_err(failed)?, cause) {
            (status, _) if status.success() => Ok(()),
            (status, Some(cause)) if status.code().is_some() => Err(cause.trim_start_matches("ERROR: ").to_owned()),
            (status, _) => Err(format!("{} ended with {status}", self.program.display())),
        }
    }
}
