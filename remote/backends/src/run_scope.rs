//! All that one run does in an environment, so that it can be ended together.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::shell::{Shell, random_word};
use crate::{Command, Facts, Output, Process, Remote, Result};

/// Marks a run's processes, wherever they move in the tree.
const TAG_VARIABLE: &str = "PI_RUN_CODE_RUN";
const MAX_REMEMBERED: usize = 500;

/// If it is dropped, or this program dies, the helper sees its input end and kills what has the tag.
pub struct RunScope {
    remote: Remote,
    pub facts: Arc<Facts>,
    tag: String,
    /// Does the file operations and sends the signals. It is taken out while it is at work, so
    /// that one whose caller gave up is never used again.
    helper: tokio::sync::Mutex<Option<Shell>>,
    pids: Mutex<Pids>,
}

#[derive(Default)]
struct Pids {
    has_spawned: bool,
    running: Vec<i32>,
    ended: VecDeque<i32>,
}

fn listed<'p>(pids: impl IntoIterator<Item = &'p i32>) -> String {
    Vec::from_iter(pids.into_iter().map(i32::to_string)).join(" ")
}

/// What a sweep takes besides. A daemon can shed its parent, its session and the tag.
fn further(remote: &Remote) -> &'static str {
    if remote.pool.backend.only_serves_runs() { "strays" } else { "" }
}

/// Makes a shell a run's helper.
fn traps(remote: &Remote, tag: &str) -> String {
    let sweep = format!(r#"sweep {tag} "" "" {}"#, further(remote));
    format!("exec 9</dev/null; trap 'exec 9<&-; {sweep} >/dev/null' EXIT; trap exit HUP INT TERM PIPE")
}

impl RunScope {
    /// Shows that the environment can be reached, and gives the output of `script`, which must be harmless to repeat.
    pub async fn begin(remote: Remote, script: &str) -> Result<(Self, Output)> {
        let tag = format!("{TAG_VARIABLE}={}", random_word()?);
        let (mut helper, output) = remote.pool.take_after(&traps(&remote, &tag), script).await?;
        remote.pool.open_ahead();
        let facts = remote.pool.facts(Some(&mut helper)).await?;
        Ok((Self { remote, facts, tag, helper: Some(helper).into(), pids: Mutex::default() }, output))
    }

    pub fn remote(&self) -> &Remote {
        &self.remote
    }

    fn pids(&self) -> MutexGuard<'_, Pids> {
        self.pids.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn ask(&self, script: &[u8]) -> Result<Output> {
        self.ask_after("", script).await
    }

    /// As [`Shell::capture`].
    async fn ask_after(&self, own: &str, script: &[u8]) -> Result<Output> {
        let mut place = self.helper.lock().await;
        let mut helper = match place.take().and_then(|mut helper| helper.seems_alive().then_some(helper)) {
            Some(helper) => helper,
            None => self.remote.pool.take_after(&traps(&self.remote, &self.tag), ":").await?.0,
        };
        let output = helper.capture(own, script).await?;
        *place = Some(helper);
        Ok(output)
    }

    /// Runs a script that needs no input and leaves nothing running, in one round trip.
    pub async fn capture(&self, script: &[u8]) -> Result<Output> {
        self.ask(&[format!("export {}\n", self.tag).as_bytes(), script].concat()).await
    }

    /// A Sprite may pause when nothing is printed.
    pub async fn keep_awake(&self) -> Result<()> {
        self.ask(b":").await.map(drop)
    }

    /// As [`Remote::spawn`].
    pub async fn spawn(&self, mut command: Command) -> Result<std::result::Result<Process, i32>> {
        let mut env = command.env.take().unwrap_or_else(|| self.facts.env.clone());
        self.pids().has_spawned = true;
        env.extend(self.tag.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())));
        let started = Process::start(&self.remote.pool, &command, &env).await?;
        let mut pids = self.pids();
        pids.running.extend(started.as_ref().map(|process| process.pid));
        if pids.running.len() > 1 || command.has_stdin {
            self.remote.pool.open_ahead();
        }
        Ok(started)
    }

    /// To be called when a process has exited, since its number may be given to another.
    pub fn forget(&self, pid: i32) {
        let mut pids = self.pids();
        pids.running.retain(|running| *running != pid);
        pids.ended.push_front(pid);
        pids.ended.truncate(MAX_REMEMBERED);
    }

    /// Reaches only this run's processes. With `tree`, also all that `pid` has started. Says whether there was any.
    pub async fn signal(&self, pid: i32, signal: i32, tree: bool) -> Result<bool> {
        let is_command = {
            let pids = self.pids();
            pids.running.contains(&pid) || (tree && pids.ended.contains(&pid))
        };
        let guard =
            if is_command { String::new() } else { format!("grep -qs {} /proc/{pid}/environ || exit\n", self.tag) };
        // The named process goes first, or it might see its children die and exit as if by itself.
        let sending = match tree {
            true => format!(
                r#"family {pid} ''; kill -{signal} {pid}; for each in $found; do [ $each = {pid} ] || kill -{signal} $each; done
[ "$found" != ' ' ]"#
            ),
            false => format!("kill -{signal} {pid}"),
        };
        Ok(self.ask((guard + &sending).as_bytes()).await?.status == 0)
    }

    /// Kills all that the run has left, and says how many processes that was.
    pub async fn end(&self) -> Result<usize> {
        let (has_spawned, running, ended) = {
            let pids = self.pids();
            (pids.has_spawned, listed(&pids.running), listed(&pids.ended))
        };
        let mut killed = 0;
        if has_spawned || self.helper.lock().await.is_none() {
            let sweep = format!("sweep {} '{running}' '{ended}' {}", self.tag, further(&self.remote));
            // First, or two runs that end together would each leave the strays to the other.
            let output = self.ask_after("exec 9<&-", sweep.as_bytes()).await?;
            killed = String::from_utf8_lossy(&output.stdout).trim().parse().unwrap_or(0);
        }
        if let Some(mut helper) = self.helper.lock().await.take()
            && helper.send(b"exec 9<&-; trap - EXIT HUP INT TERM PIPE").await.is_ok()
        {
            self.remote.pool.give_back(helper);
        }
        Ok(killed)
    }
}
