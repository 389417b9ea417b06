//! What an agent's task has changed: its diff, and commits that are kept here until they are pulled as a branch.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use run_code_backends::shell_call;
use run_code_policy::quote;

use super::archive::Delivery;
use super::commits::{Repository, is_commit_id, range};
use super::listing::Listing;
use super::manifest::{Names, fields, relative};
use super::side::{Here, Side};
use super::{Asker, finish_report};
use crate::open_environment::OpenEnvironment;
use crate::{Error, Executor, Report, Result};

const PREFIX: &str = "result-";
const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 3600);
const SAVING: &str = "save the task's changes";

/// Where a task runs, and what was there before it.
pub struct Workplace {
    pub target: OpenEnvironment,
    id: String,
    files: Listing,
    /// HEAD, and a commit of the working tree, if there is a repository.
    commits: Option<[String; 2]>,
    is_copy: bool,
}

#[derive(Default)]
pub struct TaskChanges {
    /// The id for `workers pull`, and the diff.
    pub saved: Option<(String, String)>,
    /// These have changed and are in no commit, as a submodule's files are.
    pub unsaved: Names,
}

impl Executor {
    fn results(&self) -> PathBuf {
        self.project.state_dir().join("environments/v1/results")
    }

    /// Notes the files as they are. In a repository, a task that `shares` its worker gets a copy, since its changes
    /// could not be told from another's.
    pub(crate) async fn begin_task(&self, sandbox: &Here, target: &OpenEnvironment, shares: bool) -> Result<Workplace> {
        let (there, id) = (Side::there(self, target), format!("{PREFIX}{:010x}", fastrand::u64(..1 << 40)));
        let answer = there.ask_text("note the files", "begin_task", b"").await?;
        let commits = <[String; 2]>::try_from(Vec::from_iter(answer.lines().map(str::to_owned))).ok();
        let files = Listing::read(&there, &Side::here(self, sandbox), &|_| false).await?;
        let (mut target, is_copy) = (target.clone(), shares && commits.is_some());
        if is_copy {
            target.cwd = there.ask_text("copy the project", &shell_call("copy_for_task", &[&id]), b"").await?;
        }
        Ok(Workplace { target, id, files, commits, is_copy })
    }

    /// Fetches the changes at once, since the worker may be destroyed. The diff has `limit` bytes at most.
    pub(crate) async fn end_task(
        &self,
        sandbox: &Here,
        place: &Workplace,
        task: &str,
        limit: usize,
    ) -> Result<TaskChanges> {
        let Workplace { target, id, files, commits, is_copy } = place;
        let (here, there) = (Side::here(self, sandbox), Side::there(self, target));
        let mut now = Listing::read(&there, &here, &|_| false).await?;
        now.look_at(&there, &files.names).await?;
        let mut changes = TaskChanges { unsaved: &files.names | &now.names, saved: None };
        changes.unsaved.retain(|name| files.manifest.version(name) != now.manifest.version(name));
        if let Some([head, start]) = commits {
            let end = there.ask_text(SAVING, &shell_call("end_task", &[head, start, task]), b"").await?;
            let end = Some(end.trim())
                .filter(|end| is_commit_id(end))
                .ok_or_else(|| there.failure(SAVING, "it made no commit"))?;
            if end != start {
                let known = Repository::read(&here, "").await?.known_to(&there).await?;
                let pack = there.fetch(SAVING, "pack_commits", &range(end, &known)).await?;
                self.keep_result(id, end, pack).map_err(|error| self.spool_failure(&error))?;
                let moved = there.ask(SAVING, &shell_call("list_moved", &[start, end]), b"").await?;
                fields(&moved).filter_map(relative).for_each(|name| _ = changes.unsaved.remove(&name));
                let mut diff = there
                    .ask_text(SAVING, &shell_call("print_diff", &[start, end, &(limit + 1).to_string()]), b"")
                    .await?;
                if diff.len() > limit {
                    diff.truncate(diff.floor_char_boundary(limit));
                    diff += "\n[The rest is left out.]\n";
                }
                changes.saved = Some((id.clone(), diff));
            }
        }
        if *is_copy && changes.unsaved.is_empty() {
            there.ask("remove the task's copy", &shell_call("remove_copy", &[&target.cwd]), b"").await?;
        }
        Ok(changes)
    }

    fn keep_result(&self, id: &str, commit: &str, mut pack: File) -> io::Result<()> {
        for old in fs::read_dir(self.results()).into_iter().flatten().flatten() {
            if old
                .metadata()
                .and_then(|found| found.modified())
                .is_ok_and(|time| time.elapsed().is_ok_and(|age| age > KEPT_FOR))
            {
                _ = fs::remove_dir_all(old.path());
            }
        }
        let directory = self.results().join(id);
        fs::create_dir_all(&directory)?;
        io::copy(&mut pack, &mut File::create(directory.join("pack"))?)?;
        fs::write(directory.join("commit"), commit)
    }

    /// Makes a branch of a task's changes. The working tree stays as it is.
    pub(crate) async fn pull_task(&self, id: &str, branch: Option<&str>, asker: Asker) -> Result<Report> {
        let is_id = id.strip_prefix(PREFIX).is_some_and(|rest| rest.bytes().all(|byte| byte.is_ascii_hexdigit()));
        let directory = self.results().join(id);
        let open = || fs::read_to_string(directory.join("commit")).ok().zip(File::open(directory.join("pack")).ok());
        let Some((commit, pack)) = is_id.then(open).flatten() else {
            return Err(Error::NotFound(format!(
                "there is no task's result {id:?} on this machine; they are kept for 30 days"
            )));
        };
        let branch = branch.map_or_else(|| format!("workers/{id}"), str::to_owned);
        let question = format!("Let the model make the branch {} of a worker's changes?", quote::plain(&branch));
        asker.pass_gate(self, question, "Your working tree stays as it is.")?;
        let sandbox = self.here(|_| {})?;
        let here = Side::here(self, &sandbox);
        let format = Repository::read(&here, "").await?.format;
        if format.is_empty() {
            return Err(Error::Refused("the project is no git repository, so it can have no branch".into()));
        }
        let mut delivery = Delivery::new(self.spool()?);
        let delivery = delivery.add_pack(pack).and(delivery.finish()).map_err(|error| self.spool_failure(&error))?;
        let calls = [
            shell_call("store_commits", &[&commit, &format, "--strict"]),
            shell_call("git branch --", &[&branch, &commit]),
        ];
        let _whole = self.uninterrupted().await;
        let ran =
            here.run(&format!("env workers pull {id}"), &format!("receive\n{}", calls.join("\n")), delivery).await?;
        if !ran.is_ok {
            return Err(here.failure("make the branch", &ran.complaints));
        }
        let text = format!("The branch {branch} has the task's changes, at {commit:.12}.");
        Ok(finish_report(text, &[], ran.run, self.front).with("branch", branch).with("commit", commit))
    }
}
