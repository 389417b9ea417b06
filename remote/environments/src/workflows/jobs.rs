//! Commands that run detached in the environment, so that they outlast a connection, and a call.

use std::time::Duration;

use run_code_policy::quote;
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::open_environment::{OpenEnvironment, sh};
use crate::operation::JobAction;
use crate::report::{MAX_TEXT_BYTES, table, tail};
use crate::{Error, Executor, Report, Result};

const LIBRARY: &str = concat!(include_str!("../processes.sh"), include_str!("jobs.sh"));
/// How long an environment may be out of reach before a job is left to itself.
const PATIENCE: Duration = Duration::from_secs(120);
/// This much of each second's output is shown as progress.
const LIVE_BYTES: usize = 4000;
const MAX_COMMAND_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Job<'a> {
    /// This begins the id.
    pub kind: &'a str,
    pub command: &'a str,
    pub input: &'a str,
    /// Says whether it gets the variables that `allow.env` names.
    pub has_variables: bool,
}

pub struct Outcome {
    pub id: String,
    /// An exit status, or `running`, `cancelled`, `lost` or `missing`.
    state: String,
    size: usize,
    pub output: String,
}

impl Outcome {
    pub fn exit_code(&self) -> Option<i32> {
        self.state.parse().ok()
    }

    pub fn is_ok(&self) -> bool {
        self.exit_code() == Some(0)
    }

    fn is_running(&self) -> bool {
        self.state == "running"
    }

    /// Gives the end of a sentence about the command.
    pub fn verdict(&self) -> String {
        match self.state.as_str() {
            "0" => "succeeded".into(),
            "running" => "is still running".into(),
            "cancelled" => "was cancelled".into(),
            "lost" | "missing" => "ended without a status: it was killed, or the environment restarted".into(),
            status => format!("failed with status {status}"),
        }
    }

    /// Gives the end of the output, and where the rest is. It is empty or ends with a newline.
    pub fn shown(&self) -> String {
        let output = self.output.trim_end();
        let whole = format!("~/.local/share/pi-run-code/v1/jobs/{}/log", self.id);
        let first_line = output.find('\n').filter(|&end| end < 200 && self.size > self.output.len());
        let (cut, output) = output.split_at(first_line.map_or(0, |end| end + 1));
        match self.size.saturating_sub(self.output.len()) + cut.len() {
            0 if output.is_empty() => String::new(),
            0 => format!("{output}\n"),
            more => format!("[{more} earlier bytes are in {whole}]\n{output}\n"),
        }
    }
}

pub fn check_text(what: &str, text: &str) -> Result<()> {
    let problem = match text {
        _ if text.trim().is_empty() => "is empty",
        _ if text.contains('\0') => "holds a NUL character",
        _ if text.len() > MAX_COMMAND_BYTES => "is longer than 1 MB; put it in a file",
        _ => return Ok(()),
    };
    Err(Error::Usage(format!("{what} {problem}")))
}

impl Executor {
    /// Runs a script that can be repeated, and tries again while the environment is out of reach.
    pub(crate) async fn sh_with_retries(
        &self,
        target: &OpenEnvironment,
        doing: &str,
        script: &str,
        input: &[u8],
    ) -> Result<String> {
        let began = Instant::now();
        let mut pause = Duration::from_millis(100);
        loop {
            match sh(&target.remote, doing, script, input).await {
                Err(Error::Backend(why)) if began.elapsed() < PATIENCE && !self.is_gone(target).await => {
                    if pause < Duration::from_millis(200) {
                        self.say(&format!("Trying again to {doing} in {}, after: {why}", target.description));
                    }
                }
                done => return done,
            }
            sleep(pause).await;
            pause = (pause * 2).min(Duration::from_secs(5));
        }
    }

    async fn start_job(&self, target: &OpenEnvironment, id: &str, job: &Job<'_>) -> Result<()> {
        let exports = if job.has_variables { self.exports() } else { String::new() };
        // A Sprite's tools are on the PATH of its login shell. In an image, that shell would reset the PATH.
        let option = if target.is_hosted { "-l" } else { "" };
        let (cwd, command, input) = (quote::shell(&target.cwd), job.command.len(), job.input.len());
        let script = format!("{LIBRARY}\n{exports}job_start {id} {cwd} {command} {input} {option}");
        self.sh_with_retries(target, "start a command", &script, [job.command, job.input].concat().as_bytes())
            .await
            .map(drop)
    }

    async fn poll_job(
        &self,
        target: &OpenEnvironment,
        id: &str,
        offset: usize,
        limit: usize,
        ticks: u64,
    ) -> Result<Outcome> {
        let script = format!("{LIBRARY}\njob_poll {id} {offset} {limit} {ticks}");
        let answer = self.sh_with_retries(target, "read a command's log", &script, b"").await?;
        let (head, output) = answer.split_once('\n').unwrap_or_default();
        let (state, size) = head.split_once(' ').unwrap_or(("lost", "0"));
        Ok(Outcome { id: id.into(), state: state.into(), size: size.parse().unwrap_or(0), output: output.into() })
    }

    /// Waits for the end, however long that takes, and gives at most `limit` bytes of output.
    pub(crate) async fn run_job(
        &self,
        target: &OpenEnvironment,
        job: Job<'_>,
        label: &str,
        limit: usize,
    ) -> Result<Outcome> {
        let id = new_id(job.kind);
        self.running.borrow_mut().push((target.clone(), cancellation(&id)));
        let followed = async {
            self.start_job(target, &id, &job).await?;
            let (mut offset, mut unfinished) = (0, String::new());
            loop {
                let news = self.poll_job(target, &id, offset, LIVE_BYTES, 10).await?;
                unfinished += &news.output;
                let is_due = !news.is_running() || unfinished.len() > LIVE_BYTES;
                let whole = if is_due { unfinished.len() } else { unfinished.rfind('\n').map_or(0, |end| end + 1) };
                unfinished.drain(..whole).as_str().lines().for_each(|line| self.say(&format!("{label}{line}")));
                match news.is_running() {
                    true => offset = news.size,
                    false if offset == 0 && news.size <= limit.min(LIVE_BYTES) => return Ok(news),
                    false => return self.poll_job(target, &id, 0, limit, 0).await,
                }
            }
        };
        let outcome: Result<Outcome> = followed.await;
        self.running.borrow_mut().retain(|(_, running)| *running != cancellation(&id));
        // Replacement characters may have made it longer.
        let outcome = outcome.map(|outcome| Outcome { output: tail(&outcome.output, limit + 100), ..outcome });
        outcome.map_err(|error| match error {
            Error::Backend(_) => error.and(&format!(
                "The command may still be running: {} job {} poll {id}",
                self.command(),
                target.name
            )),
            _ => error,
        })
    }

    pub(crate) async fn job(&self, target: &OpenEnvironment, action: JobAction) -> Result<Report> {
        let (id, seconds, is_cancel) = match action {
            JobAction::List => {
                let listed = target.sh("list the jobs", &format!("{LIBRARY}\njob_list")).await?;
                let rows = listed.lines().map(|line| {
                    let mut fields = line.splitn(3, ' ');
                    std::array::from_fn::<_, 3, _>(|_| fields.next().unwrap_or_default().to_owned())
                });
                let jobs =
                    rows.clone().map(|[id, state, command]| json!({ "id": id, "state": state, "command": command }));
                return Ok(Report::new(table(rows, "No jobs.")).with("jobs", Vec::from_iter(jobs)));
            }
            JobAction::Start { command } => {
                check_text("the command", &command)?;
                let id = new_id("job");
                self.start_job(target, &id, &Job { command: &command, has_variables: true, ..Job::default() }).await?;
                let text = format!("Started {id} in {}. Poll it for its output.", target.description);
                return Ok(Report::new(text).with("id", id).with("running", true));
            }
            JobAction::Poll { id, seconds } => (id, seconds, false),
            JobAction::Cancel { id } => (id, 0, true),
        };
        let missing = || Error::NotFound(format!("{} has no job {id:?}; list shows its jobs", target.description));
        if id.is_empty() || !id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
            return Err(missing());
        }
        if is_cancel {
            target.sh("end the job", &cancellation(&id)).await?;
        }
        let outcome = self.poll_job(target, &id, 0, MAX_TEXT_BYTES / 3, seconds.min(86_400) * 10).await?;
        if outcome.state == "missing" {
            return Err(missing());
        }
        let report = Report::new(format!("{}{id} {}.", outcome.shown(), outcome.verdict()));
        let report = report.ok_if(is_cancel || outcome.is_running() || outcome.is_ok());
        Ok(report.with("id", id).with("running", outcome.is_running()).with("exitCode", outcome.exit_code()))
    }
}

fn cancellation(id: &str) -> String {
    format!("{LIBRARY}\njob_cancel {id}")
}

fn new_id(kind: &str) -> String {
    format!("{kind}-{:010x}", fastrand::u64(..1 << 40))
}
