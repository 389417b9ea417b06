//! Long operations in a process of their own, so that a call can return while they go on.
//!
//! The process writes the lines of `env --json` to a file. It holds that file's lock as long as it lives.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use crate::provider::Progress;
use crate::report::tail;
use crate::{Error, Operation, Report, Result};

const PREFIX: &str = "run-";
const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 3600);
const PAUSE: Duration = Duration::from_millis(40);
const CANCEL_PATIENCE: Duration = Duration::from_secs(60);
const TAIL_BYTES: usize = 4000;

/// One line of `env --json`.
#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Line {
    Progress { text: String },
    Result(Report),
}

pub fn is_id(text: &str) -> bool {
    text.strip_prefix(PREFIX).is_some_and(|rest| !rest.is_empty() && rest.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

pub struct Run {
    id: String,
    directory: PathBuf,
}

fn runs(state: &Path) -> PathBuf {
    state.join("environments/v1/runs")
}

impl Run {
    /// `runner` reads the operation from its standard input.
    pub fn start(state: &Path, mut runner: Command, operation: &Operation) -> Result<Self> {
        for old in fs::read_dir(runs(state)).into_iter().flatten().flatten() {
            let written = old.path().join("lines").metadata().and_then(|lines| lines.modified());
            if written.is_ok_and(|written| written.elapsed().is_ok_and(|age| age > KEPT_FOR)) {
                _ = fs::remove_dir_all(old.path());
            }
        }
        let id = format!("{PREFIX}{:010x}", fastrand::u64(..1 << 40));
        let run = Self { directory: runs(state).join(&id), id };
        (|| {
            fs::create_dir_all(&run.directory)?;
            let lines = File::create_new(run.directory.join("lines"))?;
            lines.lock()?;
            let errors = File::create_new(run.directory.join("errors"))?;
            // In a group of its own, it outlasts a signal to the caller's.
            let mut child = runner.stdin(Stdio::piped()).stdout(lines).stderr(errors).process_group(0).spawn()?;
            fs::write(run.directory.join("pid"), child.id().to_string())?;
            let sent = child.stdin.take().map_or(Ok(()), |mut input| input.write_all(&serde_json::to_vec(operation)?));
            std::thread::spawn(move || child.wait());
            sent
        })()
        .map_err(|error| run.failure(&error))?;
        Ok(run)
    }

    pub fn find(state: &Path, id: &str) -> Result<Self> {
        let directory = runs(state).join(id);
        if is_id(id) && directory.is_dir() {
            return Ok(Self { id: id.into(), directory });
        }
        Err(Error::NotFound(format!("there is no background run {id:?} on this machine; they are kept for a week")))
    }

    fn failure(&self, error: &io::Error) -> Error {
        Error::Failed(format!("cannot keep a background run in {}: {error}", self.directory.display()))
    }

    fn is_alive(&self) -> bool {
        File::open(self.directory.join("lines")).is_ok_and(|lines| lines.try_lock_shared().is_err())
    }

    /// Gives the result, or after `patience` how far the run has come.
    pub async fn wait(&self, patience: Duration, progress: &Progress) -> Result<Report> {
        let began = Instant::now();
        let mut lines = BufReader::new(File::open(self.directory.join("lines")).map_err(|error| self.failure(&error))?);
        let (mut line, mut so_far) = (Vec::new(), String::new());
        loop {
            let was_alive = self.is_alive();
            while lines.read_until(b'\n', &mut line).map_err(|error| self.failure(&error))? > 0 && line.ends_with(b"\n")
            {
                match serde_json::from_slice(&std::mem::take(&mut line)) {
                    Ok(Line::Result(report)) => return Ok(report),
                    Ok(Line::Progress { text }) => {
                        progress(&text);
                        so_far = format!(
                            "{}{text}\n",
                            &so_far[so_far.ceil_char_boundary(so_far.len().saturating_sub(TAIL_BYTES))..]
                        );
                    }
                    Err(_) => {}
                }
            }
            let id = &self.id;
            if !was_alive {
                let errors = tail(&fs::read_to_string(self.directory.join("errors")).unwrap_or_default(), TAIL_BYTES);
                return Err(Error::Failed(format!(
                    "{so_far}{errors}The process of {id} ended without a result. Its commands may still be running: \
                     see pi-run-code env job NAME list"
                )));
            }
            if began.elapsed() >= patience {
                let text = format!(
                    "{so_far}Still running, in the background, as {id}. Poll or cancel that id with sprite_job, or: \
                     pi-run-code env poll {id}"
                );
                return Ok(Report::new(text).with("running", true).with("id", id));
            }
            sleep(PAUSE).await;
        }
    }

    /// Gives what the run says in the end.
    pub async fn cancel(&self) -> Result<Report> {
        let pid = fs::read_to_string(self.directory.join("pid")).ok().and_then(|pid| Pid::from_raw(pid.parse().ok()?));
        // While the lock is held, the id is still that process's.
        if let Some(pid) = pid.filter(|_| self.is_alive()) {
            _ = kill_process(pid, Signal::TERM);
        }
        self.wait(CANCEL_PATIENCE, &|_| {}).await
    }
}
