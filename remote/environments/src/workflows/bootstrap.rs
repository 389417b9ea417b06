//! Makes an environment ready for the project. CI and workers begin with this too.

use run_code_config::{Cleanup, project_slug};

use super::checkpoints::KNOWN_GOOD;
use super::definitions::exposures;
use super::jobs::{Job, check_text};
use super::repository::{Changes, Source};
use crate::hint::Hint;
use crate::lock::Lock;
use crate::open_environment::OpenEnvironment;
use crate::provider::no_policies;
use crate::safeguards::Policies;
use crate::transfer::WHAT_IS_SENT;
use crate::{Asker, Error, Executor, Report, Result, SELECTED, names};

const MAX_SHOWN_BYTES: usize = 16_000;

pub struct Bootstrapped {
    pub target: OpenEnvironment,
    pub commit: Option<String>,
    pub checkpoint: Option<String>,
    /// A sentence for each step.
    pub steps: Vec<String>,
}

impl Executor {
    pub(crate) async fn bootstrap(&self, name: Option<String>, local: Option<Asker>) -> Result<Report> {
        let name = match (name.filter(|name| name != SELECTED), self.selected()) {
            (Some(name), _) => self.name_for(&name).await?,
            (None, Some(selected)) => selected.into(),
            (None, None) if self.is_inside() => SELECTED.into(),
            (None, None) => names::fitted(&format!("pi-{}", project_slug(self.project.path())))?,
        };
        let _claim = self.claim(&name)?;
        let existing = self.prepare(std::slice::from_ref(&name), local).await?.pop().flatten();
        let here = local.map(|_| self.here(|_| {})).transpose()?;
        let source = here.as_ref().map_or(Source::Origin(self.config.bootstrap.branch.as_deref()), Source::WorkingTree);
        let done = self.bring_up(&name, existing, source, Changes::Keep).await;
        let Bootstrapped { target, commit, checkpoint, steps } = done.map_err(|error| match error {
            Error::Failed(_) => error.and("What was done is kept, and bootstrap can be repeated."),
            _ => error,
        })?;
        let text = format!("Bootstrapped {}, in {}.\n{}", target.description, target.cwd, steps.join("\n"));
        let report = Report::new(text).with("name", target.name).with("cwd", target.cwd);
        Ok(report.with("commit", commit).with("checkpoint", checkpoint))
    }

    /// Gives the name of the environment that this one means, or else the name that a new one would get.
    pub(crate) async fn name_for(&self, name: &str) -> Result<String> {
        match self.find(name).await {
            Err(Error::NotFound(_)) if name != SELECTED => names::fitted(name),
            found => Ok(found?.name),
        }
    }

    /// Two runs in one checkout would test each other's code.
    pub(crate) fn claim(&self, name: &str) -> Result<Lock> {
        Lock::try_take(self.project.state_dir(), &format!("run-{name}"))?.ok_or_else(|| {
            Error::Refused(format!("another bootstrap, CI or worker run is using {name}; wait for it, or cancel it"))
        })
    }

    /// Checks the config and asks for confirmation before anything changes, and opens the environments that exist.
    pub(crate) async fn prepare(&self, names: &[String], local: Option<Asker>) -> Result<Vec<Option<OpenEnvironment>>> {
        let bootstrap = &self.config.bootstrap;
        bootstrap.commands.iter().try_for_each(|command| check_text("a command of bootstrap.commands", command))?;
        if bootstrap.branch.as_ref().is_some_and(|branch| branch.starts_with('-')) {
            return Err(Error::Config("bootstrap.branch in sprites.json must name a branch, tag or commit".into()));
        }
        let (mut targets, mut loosenings) = (Vec::new(), Vec::new());
        for name in names {
            let target = match self.open(name).await {
                Err(Error::NotFound(_)) => None,
                opened => Some(opened?),
            };
            let is_hosted = name == SELECTED || self.provider().await?.is_hosted();
            let mut lines = Vec::new();
            if let Some(update) = self.configured_policies() {
                let now = match &target {
                    _ if !is_hosted => return Err(no_policies()),
                    Some(target) => target.environment.policies().await?,
                    None => Policies::default(),
                };
                if now.is_loosened_by(&update) {
                    lines = now.difference(&update);
                }
            }
            let wanted =
                self.configured_services(target.as_ref().map_or(self.cwd(), |target| &target.cwd), is_hosted)?;
            let present = match &target {
                Some(target) if !wanted.is_empty() => target.environment.services().await?,
                _ => Vec::new(),
            };
            loosenings
                .extend(lines.into_iter().chain(exposures(&present, &wanted)).map(|line| format!("{name}: {line}")));
            targets.push(target);
        }
        // One yes answers all, so all is asked at once.
        let mut questions = Vec::new();
        if !loosenings.is_empty() {
            questions.push("The config loosens a policy or exposes a service.".to_owned());
        }
        if local == Some(Asker::Model) {
            questions.push(format!("The model wants to send your working tree to {}.", names.join(", ")));
            loosenings.push(WHAT_IS_SENT.into());
        }
        if !questions.is_empty() {
            self.confirmation.require(questions.join(" ") + " Go on?", loosenings.join("\n"))?;
        }
        Ok(targets)
    }

    /// Creates and sets up an environment that has passed [`Self::prepare`].
    pub(crate) async fn bring_up(
        &self,
        name: &str,
        existing: Option<OpenEnvironment>,
        source: Source<'_>,
        changes: Changes,
    ) -> Result<Bootstrapped> {
        let mut steps = Vec::new();
        let target = match existing {
            Some(target) => self.make_ready(&target).await.map(|()| target)?,
            None => {
                steps.push("Created it.".into());
                self.make(name).await?
            }
        };
        let services = self.configured_services(&target.cwd, target.is_hosted)?;
        if matches!(changes, Changes::Discard) && !services.is_empty() {
            // They run the code of the last checkout.
            for present in target.environment.services().await? {
                let name = &present.definition.name;
                if present.status != "stopped" && services.iter().any(|(wanted, _)| wanted.name == *name) {
                    target.environment.stop_service(name).await?;
                }
            }
        }
        let mut commit = None;
        match source {
            Source::WorkingTree(here) => {
                let (sentence, head) = self.push_whole(here, &target, changes).await?;
                steps.push(sentence);
                commit = head;
            }
            Source::Origin(reference) if let Some(url) = self.repository().await => {
                commit = self.check_out(&target, &url, reference, changes).await?;
                steps.extend(commit.iter().map(|commit| format!("Checked out {commit:.12} of {url}.")));
            }
            Source::Origin(_) => self.note(format!(
                "there is no repository to clone: the project has no origin, and bootstrap.repository is not set. {}",
                Hint::SendWorkingTree.words(self.front)
            )),
        }
        for command in &self.config.bootstrap.commands {
            self.say(&format!("[{name}] $ {command}"));
            let job = Job { kind: "setup", command, ..Job::default() };
            let outcome = self.run_job(&target, job, &format!("[{name}] "), MAX_SHOWN_BYTES).await?;
            if !outcome.is_ok() {
                let (output, verdict) = (outcome.shown(), outcome.verdict());
                return Err(Error::Failed(format!(
                    "{output}The setup command {verdict} in {}: {command}",
                    target.description
                )));
            }
            steps.push(format!("Ran: {command}"));
        }
        if let Some(update) = self.configured_policies() {
            let now = target.environment.policies().await?;
            self.replace_policies(&target, &now, &update).await?;
            steps.extend(now.difference(&update).iter().map(|line| format!("Policy: {line}")));
        }
        steps.extend(self.reconcile(&target, &services).await?);
        let mut checkpoint = None;
        if self.config.bootstrap.checkpoint {
            let at = commit.as_ref().map(|commit| format!(" at {commit:.12}")).unwrap_or_default();
            let id = self.take_checkpoint(&target, &format!("{KNOWN_GOOD}{at}")).await?;
            steps.push(format!("Took checkpoint {id}."));
            checkpoint = Some(id);
        }
        Ok(Bootstrapped { target, commit, checkpoint, steps })
    }

    /// Has the environment destroyed if the run is cancelled, and `cleanup` says that it always is.
    pub(crate) fn plan_cleanup(&self, cleanup: Cleanup, name: &str) {
        if cleanup == Cleanup::Always {
            self.to_destroy.borrow_mut().push(name.into());
        }
    }

    /// Says whether the environment is gone. A failure must not hide the run's own result.
    pub(crate) async fn clean_up(&self, name: &str) -> bool {
        let destroyed = async {
            let provider = self.provider().await?;
            if provider.get(name).await?.is_some() { self.remove(name).await } else { Ok(()) }
        };
        let _whole = self.uninterrupted().await;
        let tell =
            |error: &Error| self.note(format!("{name} is left over ({error}); run {} destroy {name}", self.command()));
        destroyed.await.inspect_err(tell).is_ok()
    }
}

pub fn is_cleanup_due(cleanup: Cleanup, is_ok: bool) -> bool {
    cleanup == Cleanup::Always || (cleanup == Cleanup::OnSuccess && is_ok)
}
