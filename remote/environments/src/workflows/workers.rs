//! Independent tasks, all at once, on a pool of environments.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use run_code_config::project_slug;
use run_code_policy::quote;
use serde::Serialize;

use super::bootstrap::is_cleanup_due;
use super::jobs::{Job, check_text};
use super::local_head::LocalHead;
use super::repository::{Changes, Source};
use crate::hint::Hint;
use crate::open_environment::OpenEnvironment;
use crate::report::{readable, tail};
use crate::transfer::{Here, TaskChanges, Workplace};
use crate::{Asker, Error, Executor, Report, Result, names};

const MAX_TASKS: usize = 16;
/// Shared out among the tasks. The rest of a report is their headings.
const MAX_SHOWN_BYTES: usize = 36_000;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct TaskResult {
    task: String,
    worker: String,
    ok: bool,
    exit_code: Option<i32>,
    output: String,
    /// This says why it has no status.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    /// If an agent has changed files, this names them for `workers pull`.
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    diff: Option<String>,
    /// Its changes are only in the worker.
    #[serde(skip)]
    is_unsaved: bool,
}

struct Task<'t> {
    number: usize,
    text: &'t str,
    agent: Option<&'t str>,
    worker_name: &'t str,
    worker: &'t Result<OpenEnvironment>,
    /// How much of the report is its own.
    limit: usize,
}

impl Executor {
    pub(crate) fn pool_prefix(&self) -> String {
        names::pool(&self.config.workers.name_prefix, &project_slug(self.project.path()))
    }

    pub(crate) async fn workers(
        &self,
        is_agent: bool,
        tasks: &[String],
        count: Option<u8>,
        asker: Option<Asker>,
    ) -> Result<Report> {
        let config = &self.config.workers;
        let count = usize::from(count.unwrap_or(config.count));
        if ![tasks.len(), count].iter().all(|number| (1..=MAX_TASKS).contains(number)) {
            return Err(Error::Usage(format!("give from 1 to {MAX_TASKS} tasks, and a count in the same range")));
        }
        tasks.iter().try_for_each(|task| check_text("a task", task))?;
        let agent = config.agent_command.as_deref().filter(|command| is_agent && !command.trim().is_empty());
        if is_agent && agent.is_none() {
            return Err(Error::Config(
                "agent tasks need workers.agentCommand, such as \"pi -p\", in a trusted sprites.json".into(),
            ));
        }
        let names =
            Vec::from_iter((1..=count.min(tasks.len())).map(|number| format!("{}{number}", self.pool_prefix())));
        let _claims = names.iter().map(|name| self.claim(name)).collect::<Result<Vec<_>>>()?;
        let existing = self.prepare(&names, asker).await?;
        let ours = Vec::from_iter(names.iter().filter(|name| self.selected() != Some(name)));
        ours.iter().for_each(|name| self.plan_cleanup(config.cleanup, name));
        let local = self.local_head().await;
        let configured = self.config.bootstrap.branch.as_deref().filter(|_| asker.is_none());
        let branch = configured.or(local.as_ref().map(LocalHead::reference));
        let here = (is_agent || asker.is_some()).then(|| self.here(|_| {})).transpose()?;
        let source = here.as_ref().filter(|_| asker.is_some()).map_or(Source::Origin(branch), Source::WorkingTree);
        let changes = |name| if ours.contains(&name) { Changes::Save } else { Changes::Keep };
        let starting =
            names.iter().zip(existing).map(|(name, target)| self.bring_up(name, target, source, changes(name)));
        let started = join_all(starting).await;
        let commits = BTreeSet::from_iter(started.iter().flatten().filter_map(|worker| worker.commit.clone()));
        let commits = Vec::from_iter(commits.iter().map(String::as_str));
        let workers = Vec::from_iter(started.into_iter().map(|worker| worker.map(|it| it.target)));

        // Those that came up take over from those that did not.
        let mut pool = Vec::from_iter(names.iter().zip(&workers));
        if workers.iter().any(Result::is_ok) {
            pool.retain(|(name, worker)| {
                let tell =
                    |error: &&Error| self.note(format!("{name} got no tasks: {}", tail(&error.to_string(), 400)));
                worker.as_ref().inspect_err(tell).is_ok()
            });
        }
        let limit = MAX_SHOWN_BYTES / tasks.len();
        let dealt = (1..).zip(tasks).zip(pool.iter().cycle());
        let dealt = Vec::from_iter(dealt.map(|((number, text), (worker_name, worker))| Task {
            number,
            text,
            agent,
            worker_name,
            worker,
            limit,
        }));
        // No task starts before each has its copy of the files.
        let beginning = dealt.iter().map(async |task| match (task.worker, &here) {
            (Ok(target), Some(here)) if is_agent => {
                self.begin_task(here, target, task.number > pool.len()).await.map(Some)
            }
            _ => Ok(None),
        });
        let places = join_all(beginning).await;
        let running = dealt.iter().zip(places).map(|(task, place)| self.run_task(task, place, here.as_ref()));
        let (results, sections): (Vec<_>, Vec<_>) = join_all(running).await.into_iter().unzip();

        let passed = results.iter().filter(|result| result.ok).count();
        let mut gone = Vec::new();
        if is_cleanup_due(config.cleanup, passed == tasks.len()) {
            let holds_work = |name: &str| results.iter().any(|result| result.is_unsaved && result.worker == name);
            gone = join_all(
                ours.iter()
                    .filter(|name| !holds_work(name))
                    .map(async |&name| self.clean_up(name).await.then_some(name)),
            )
            .await;
        }
        let exists = |(name, worker): &(&String, &Result<OpenEnvironment>)| {
            (worker.is_ok() || self.has_created(name)) && !gone.contains(&Some(name))
        };
        let kept = Vec::from_iter(names.iter().zip(&workers).filter(exists).map(|(name, _)| name.as_str()));
        let fate = if kept.is_empty() { String::new() } else { format!(" Kept: {}.", kept.join(", ")) };
        let checkout = local.as_ref().filter(|_| !commits.is_empty() && asker.is_none());
        let warning = checkout.map(|head| head.warning(&commits, self.front)).unwrap_or_default();
        let at = source.words(branch, &commits);
        let text = format!("{warning}{}\n{passed} of {} tasks succeeded{at}.{fate}", sections.join("\n"), tasks.len());
        let report = Report::new(text).ok_if(passed == tasks.len());
        Ok(report.with("results", results).with("commits", commits).with("kept", kept))
    }

    /// Runs one task, and also gives its part of the report's text.
    async fn run_task(
        &self,
        task: &Task<'_>,
        place: Result<Option<Workplace>>,
        here: Option<&Here>,
    ) -> (TaskResult, String) {
        let Task { number, text, agent, worker_name, worker, limit } = *task;
        let job = Job {
            kind: "task",
            command: agent.unwrap_or(text),
            input: agent.map_or("", |_| text),
            has_variables: true,
        };
        // A diff takes half of the room.
        let limit = if matches!(place, Ok(Some(_))) { limit / 2 } else { limit };
        let outcome = match (worker, &place) {
            (Ok(target), Ok(place)) => {
                self.say(&format!("Task {number} started on {worker_name}"));
                let target = place.as_ref().map_or(target, |place| &place.target);
                self.run_job(target, job, &format!("[task {number}] "), limit).await
            }
            (Err(error), _) | (_, Err(error)) => Err(error.clone()),
        };
        let (verdict, output, exit_code) = match outcome {
            Ok(outcome) => (outcome.verdict(), outcome.shown(), outcome.exit_code()),
            Err(error) => ("could not be carried out".into(), tail(&format!("{error}\n"), limit), None),
        };
        self.say(&format!("Task {number} {verdict}"));
        let task = format!("{:.120}", readable(text).replace('\n', " "));
        // Spelling out control characters may have made it longer.
        let output = tail(&readable(&output), limit + 200);
        let mut section = format!("Task {number} {verdict} on {worker_name}: {task}\n{output}");
        let (ok, error, worker) = (exit_code == Some(0), exit_code.is_none().then_some(verdict), worker_name.into());
        let mut result =
            TaskResult { task, worker, ok, exit_code, output, error, id: None, diff: None, is_unsaved: false };
        if let (Ok(Some(place)), Some(here)) = (&place, here) {
            let only_there = format!("only in {} of {worker_name}, which is kept", place.target.cwd);
            match self.end_task(here, place, &result.task, limit).await {
                Ok(TaskChanges { saved: None, unsaved }) if unsaved.is_empty() => section += "It changed no file.\n",
                Ok(TaskChanges { saved, unsaved }) => {
                    if let Some((id, diff)) = &saved {
                        section +=
                            &format!("{diff}To get that as a branch: {} {id}\n", Hint::PullTask.words(self.front));
                    }
                    ((result.id, result.diff), result.is_unsaved) = (saved.unzip(), !unsaved.is_empty());
                    if result.is_unsaved {
                        let names = Vec::from_iter(unsaved.iter().take(10).map(|name| quote::path(name))).join(", ");
                        section += &format!(
                            "It changed files that no commit can hold ({names:.400}). Those are {only_there} for a pull or a copy.\n"
                        );
                    }
                }
                Err(error) => {
                    (result.ok, result.is_unsaved) = (false, true);
                    section += &format!("Its changes are {only_there}: {}\n", tail(&error.to_string(), 400));
                }
            }
        }
        (result, section)
    }
}
