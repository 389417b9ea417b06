//! Runs the user's npm.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Signal, getpid, getppid, set_parent_process_death_signal, setsid};

use crate::environment::{Environment, Reach};
use crate::{Cancellation, Halt, Occasion};

/// Well inside the default wall limit, so that a registry which never answers costs only its packages.
const PATIENCE_OF_A_RUN: Duration = Duration::from_secs(120);
const HEARTBEAT: Duration = Duration::from_secs(10);
const MAX_REASON_CHARS: usize = 500;

/// Settings that the user's own config must not change. As variables, they also reach the npm that
/// npm starts for a git dependency, and a version that does not know one passes over it.
const SETTINGS: [(&str, &str); 16] = [
    ("ignore_scripts", "true"),
    ("global", "false"),
    ("location", "project"),
    ("dry_run", "false"),
    ("package_lock", "true"),
    ("package_lock_only", "false"),
    ("install_strategy", "hoisted"),
    // A link to a local directory would lead out of what every profile can read.
    ("install_links", "true"),
    ("audit", "false"),
    ("fund", "false"),
    ("update_notifier", "false"),
    ("color", "false"),
    ("json", "false"),
    ("loglevel", "error"),
    // By default npm takes over a minute to give up on a registry that is down.
    ("fetch_retry_mintimeout", "500"),
    ("fetch_retry_maxtimeout", "2000"),
];

/// npm 12 refuses git and URL packages by default: its code for each refusal, and the setting that lifts it.
const REFUSALS: [(&str, &str); 2] =
    [("EALLOWGIT", "npm_config_allow_git"), ("EALLOWREMOTE", "npm_config_allow_remote")];

pub(crate) struct Npm<'a> {
    program: PathBuf,
    variables: Vec<(String, String)>,
    patience: Option<Duration>,
    progress: &'a dyn Fn(String),
    cancellation: &'a Cancellation,
}

/// What npm printed, or why it failed.
pub(crate) type Verdict = Result<String, String>;

impl<'a> Npm<'a> {
    pub fn find(
        env: &[(String, String)],
        reach: Reach,
        occasion: Occasion,
        progress: &'a dyn Fn(String),
        cancellation: &'a Cancellation,
    ) -> Result<Self, Halt> {
        let environment = Environment::new(env, reach);
        let program = environment.find_program("npm", reach).ok_or_else(|| {
            Halt::Failed("there is no npm on the PATH, outside the project and all else that runs can write".into())
        })?;
        let settings = SETTINGS.map(|(name, value)| (format!("npm_config_{name}"), value.to_owned()));
        let mut variables = environment.variables;
        variables
            .retain(|(name, _)| !settings.iter().any(|(ours, _)| ours.eq_ignore_ascii_case(&name.replace('-', "_"))));
        variables.extend(settings);
        let patience = (occasion == Occasion::Run).then_some(PATIENCE_OF_A_RUN);
        Ok(Self { program, variables, patience, progress, cancellation })
    }

    /// Makes `node_modules` match `package.json`, and runs no script.
    pub fn install(&self, directory: &Path) -> Result<Verdict, Halt> {
        let mut command = self.command(directory, "install");
        command.arg("--ignore-scripts");
        let mut refusals = Vec::from(REFUSALS);
        loop {
            let verdict = self.run(&mut command)?;
            let is_refused = |code: &str| verdict.as_ref().is_err_and(|reason| reason.contains(code));
            let Some(at) = refusals.iter().position(|(code, _)| is_refused(code)) else { return Ok(verdict) };
            // The config has approved the packages that it lists, and `root` allows only those. Set from the
            // start, it would narrow an npm that allows all.
            let (_, setting) = refusals.remove(at);
            command.env(setting, "root");
        }
    }

    /// Runs the install scripts of one package, and not those of its dependencies.
    pub fn run_scripts(&self, directory: &Path, name: &str) -> Result<Verdict, Halt> {
        let mut command = self.command(directory, "rebuild");
        // By its place, since a dependency can go by any name. The config has given the approval that npm 12 asks for.
        command.arg(format!("./node_modules/{name}")).arg("--ignore-scripts=false");
        self.run(command.env("npm_config_dangerously_allow_all_scripts", "true"))
    }

    pub fn major_version(&self, directory: &Path) -> Result<Option<u32>, Halt> {
        let printed = self.run(&mut self.command(directory, "--version"))?;
        Ok(printed.ok().and_then(|printed| printed.lines().last()?.split('.').next()?.parse().ok()))
    }

    fn command(&self, directory: &Path, verb: &str) -> Command {
        let mut command = Command::new(&self.program);
        // With a prefix, npm looks for no project or workspace above.
        command.arg(verb).arg("--prefix").arg(directory).current_dir(directory);
        command.env_clear().envs(self.variables.iter().cloned()).stdin(Stdio::null());
        let parent = getpid();
        let detach = move || {
            // A group that can be killed whole, and no terminal on which git could wait for a password.
            setsid()?;
            // Bound to the spawning thread, which waits for npm.
            set_parent_process_death_signal(Some(Signal::KILL))?;
            if getppid() == Some(parent) { Ok(()) } else { Err(io::ErrorKind::Interrupted.into()) }
        };
        // SAFETY: `detach` makes three system calls, and neither allocates nor takes a lock.
        unsafe { command.pre_exec(detach) };
        command
    }

    fn run(&self, command: &mut Command) -> Result<Verdict, Halt> {
        // A file, since a script may leave behind a process that holds a pipe open.
        let mut output: File = tempfile::tempfile_in(command.get_current_dir().unwrap_or(Path::new("")))?;
        self.cancellation.spawn(command.stdout(output.try_clone()?).stderr(output.try_clone()?))?;
        let (began, mut beat) = (Instant::now(), HEARTBEAT);
        let status = loop {
            if let Some(status) = self.cancellation.try_wait()? {
                break status;
            }
            if let Some(patience) = self.patience.filter(|patience| began.elapsed() > *patience) {
                self.cancellation.kill_child();
                return Err(Halt::Failed(format!("npm took more than the {} s that a run waits", patience.as_secs())));
            }
            if began.elapsed() > beat {
                (self.progress)(format!("npm is still working ({} s)", beat.as_secs()));
                beat += HEARTBEAT;
            }
            std::thread::sleep(Duration::from_millis(10));
        };
        let mut printed = Vec::new();
        output.rewind()?;
        output.take(64 * 1024).read_to_end(&mut printed)?;
        let printed = String::from_utf8_lossy(&printed).into_owned();
        Ok(if status.success() {
            Ok(printed)
        } else {
            Err(gist(&printed).unwrap_or(format!("npm ended with {status}")))
        })
    }
}

/// npm's complaint on one line, without its advice and stack traces.
fn gist(printed: &str) -> Option<String> {
    const NOISE: [&str; 9] = [
        "A complete log",
        "Note that you",
        "tarball, folder",
        "at ",
        "path ",
        "syscall ",
        "errno ",
        "In most cases",
        "a package version",
    ];
    let mut lines = Vec::new();
    for line in printed.lines() {
        let line = ["npm error", "npm ERR!", "404", "notarget"]
            .iter()
            .fold(line, |line, tag| line.trim().trim_start_matches(tag));
        let line = line.trim();
        if !line.is_empty() && !NOISE.iter().any(|noise| line.starts_with(noise)) && !lines.contains(&line) {
            lines.push(line);
        }
    }
    let words = String::from_iter(run_code_policy::quote::plain(&lines.join("; ")).chars().take(MAX_REASON_CHARS));
    (!words.is_empty()).then(|| format!("npm: {}", words.trim_end_matches('.')))
}
