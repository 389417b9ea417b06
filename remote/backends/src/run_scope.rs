//! All that one run does in an environment, so that it can be ended together.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::shell::{Shell, random_word};
use crate::{Command, Facts, Output, Process, Remote, Result, TerminalSize, shell_call};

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
    /// Each terminal has a shell of ours, which a sweep kills and must not count.
    terminals: usize,
}

fn listed<'p>(pids: impl IntoIterator<Item = &'p i32>) -> String {
    Vec::from_iter(pids.into_iter().map(i32::to_string)).join(" ")
}

/// Says what a sweep takes besides. A daemon can shed its parent, its session and the tag.
fn sweep_mode(remote: &Remote) -> &'static str {
    if remote.pool.backend.only_serves_runs() { "strays" } else { "" }
}

/// Writes the script that makes a shell a run's helper.
fn helper_script(remote: &Remote, tag: &str) -> String {
    shell_call("become_helper", &[tag, sweep_mode(remote)])
}

impl RunScope {
    /// Shows that the environment can be reached, and gives the output of `script`, which must be harmless to repeat.
    pub async fn begin(remote: Remote, script: &str) -> Result<(Self, Output)> {
        let tag = format!("{TAG_VARIABLE}={}", random_word()?);
        let (mut helper, output) = remote.pool.take_after(&helper_script(&remote, &tag), script).await?;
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

    /// Has the helper do as [`Shell::capture`] does.
    async fn ask_after(&self, own: &str, script: &[u8]) -> Result<Output> {
        let mut place = self.helper.lock().await;
        let mut helper = match place.take().and_then(|mut helper| helper.seems_alive().then_some(helper)) {
            Some(helper) => helper,
            None => self.remote.pool.take_after(&helper_script(&self.remote, &self.tag), ":").await?.0,
        };
        let output = helper.capture(own, script).await?;
        *place = Some(helper);
        Ok(output)
    }

    /// Runs a script that needs no input and leaves nothing running, in one round trip.
    pub async fn capture(&self, script: &[u8]) -> Result<Output> {
        self.ask(&[format!("export {}\n", self.tag).as_bytes(), script].concat()).await
    }

    /// Makes a round trip, since a Sprite may pause when nothing is printed.
    pub async fn keep_awake(&self) -> Result<()> {
        self.ask(b":").await.map(drop)
    }

    /// Does as [`Remote::spawn`] does. With a size, the command's standard streams are a new terminal.
    pub async fn spawn(
        &self,
        mut command: Command,
        terminal: Option<TerminalSize>,
    ) -> Result<std::result::Result<Process, i32>> {
        let mut env = command.env.take().unwrap_or_else(|| self.facts.env.clone());
        self.pids().has_spawned = true;
        env.extend(self.tag.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())));
        let started = match terminal {
            Some(size) => {
                self.pids().terminals += 1;
                Process::start_in_terminal(&self.remote.pool, &command, &env, &self.tag, size).await?
            }
            None => Process::start(&self.remote.pool, &command, &env).await?,
        };
        let mut pids = self.pids();
        pids.running.extend(started.as_ref().map(|process| process.pid));
        if pids.running.len() > 1 || (command.has_stdin && terminal.is_none()) {
            self.remote.pool.open_ahead();
        }
        Ok(started)
    }

    /// Notes that a process has exited, since its number may be given to another.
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
        let (reach, tag) = (if tree { "tree" } else { "one" }, if is_command { "" } else { &self.tag });
        let script = shell_call("send_signal", &[&signal.to_string(), &pid.to_string(), reach, tag]);
        Ok(self.ask(script.as_bytes()).await?.status == 0)
    }

    /// Kills all that the run has left, and says how many processes that was. Their last output can still be read.
    pub async fn sweep(&self) -> Result<usize> {
        let (running, ended, terminals) = {
            let mut pids = self.pids();
            (listed(&pids.running), listed(&pids.ended), std::mem::take(&mut pids.terminals))
        };
        let sweep = shell_call("sweep", &[&self.tag, &running, &ended, sweep_mode(&self.remote)]);
        // The descriptor is closed first, or two runs that end together would each leave the strays to the other.
        let output = self.ask_after("exec 9<&-", sweep.as_bytes()).await?;
        Ok(String::from_utf8_lossy(&output.stdout).trim().parse().unwrap_or(0usize).saturating_sub(terminals))
    }

    /// Sweeps if there may be anything to kill, and lets the helper go.
    pub async fn end(&self) -> Result<usize> {
        let has_spawned = self.pids().has_spawned;
        let killed = if has_spawned || self.helper.lock().await.is_none() { self.sweep().await? } else { 0 };
        if let Some(mut helper) = self.helper.lock().await.take()
            && helper.send(b"stop_helping").await.is_ok()
        {
            self.remote.pool.give_back(helper);
        }
        Ok(killed)
    }
}
