//! A command on the working tree or the pushed head of the current branch, in that branch's own environment.

use run_code_config::project_slug;

use super::bootstrap::{Bootstrapped, is_cleanup_due};
use super::checkpoints::CI_FAILED;
use super::jobs::{Job, check_text};
use super::repository::{Changes, Source};
use super::setup_script;
use crate::open_environment::OpenEnvironment;
use crate::{Asker, Error, Executor, Report, Result, names};

const MAX_SHOWN_BYTES: usize = 32_000;

impl Executor {
    pub(crate) async fn ci(
        &self,
        given_name: Option<String>,
        command: Option<String>,
        asker: Option<Asker>,
    ) -> Result<Report> {
        let config = &self.config.ci;
        let command = &command.unwrap_or_else(|| config.command.clone());
        check_text("the CI command", command)?;
        let local = self.local_head().await;
        let (scope, reference) = match &local {
            None => ("workspace", self.config.bootstrap.branch.as_deref()),
            Some(head) => (head.branch().unwrap_or("detached"), Some(head.reference())),
        };
        let own_name = names::of_branch(&config.name_prefix, &project_slug(self.project.path()), scope)?;
        let name = match given_name {
            Some(name) => self.name_for(&name).await?,
            None => own_name.clone(),
        };
        let _claim = self.claim(&name)?;
        let existing = self.prepare(std::slice::from_ref(&name), asker).await?.pop().flatten();
        let here = asker.map(|_| self.here(|_| {})).transpose()?;
        let source = here.as_ref().map_or(Source::Origin(reference), Source::WorkingTree);
        // Somebody's work may be in any other, so that is neither reset nor destroyed.
        let is_ours = self.selected() != Some(&name)
            && match &existing {
                Some(target) if name != own_name => self.is_marked(target).await?,
                _ => true,
            };
        if is_ours {
            self.plan_cleanup(config.cleanup, &name);
        }
        let ran = async {
            let target = match existing {
                Some(target) => target,
                None => {
                    let target = self.make(&name).await?;
                    self.sh_with_retries(&target, "mark it", &setup_script("mark_for_ci", &[]), b"")
                        .await
                        .map(|_| target)?
                }
            };
            let changes = if is_ours { Changes::Discard } else { Changes::Refuse };
            let Bootstrapped { target, commit, .. } = self.bring_up(&name, Some(target), source, changes).await?;
            self.say(&format!("[{name}] $ {command}"));
            let job = Job { kind: "ci", command, has_variables: true, ..Job::default() };
            let outcome = self.run_job(&target, job, &format!("[{name}] "), MAX_SHOWN_BYTES).await?;
            Result::Ok((commit, outcome))
        };
        let ran = ran.await;
        let is_ok = ran.as_ref().is_ok_and(|(_, outcome)| outcome.is_ok());
        let is_due = is_cleanup_due(config.cleanup, is_ok);
        if is_due && !is_ours {
            self.note(format!("ci.cleanup spares {name}, which is selected or was not made by CI"));
        }
        let is_gone = is_due && is_ours && self.clean_up(&name).await;
        let mut fate = if is_gone { format!("{name} is destroyed.") } else { format!("{name} is kept.") };
        let mut checkpoint = None;
        if !is_ok && !is_gone && matches!(ran, Ok(_) | Err(Error::Failed(_))) {
            let comment = format!("{CI_FAILED}{:.100}", if ran.is_ok() { command } else { "its bootstrap" });
            match async { self.take_checkpoint(&self.open(&name).await?, &comment).await }.await {
                Ok(id) => fate = format!("{name} is kept, and checkpoint {} holds the failure.", checkpoint.insert(id)),
                Err(error) => self.note(format!("no checkpoint of the failure could be taken: {error}")),
            }
        }
        let (commit, outcome) = match ran {
            Ok(ran) => ran,
            Err(error) if (is_gone && self.has_created(&name)) || self.find(&name).await.is_ok() => {
                return Err(error.and(&fate));
            }
            Err(error) => return Err(error),
        };
        let pushed = local.as_ref().zip(commit.as_ref()).filter(|_| here.is_none());
        let warning = pushed.map(|(head, tested)| head.warning(&[tested], self.front)).unwrap_or_default();
        let at = source.words(Some(scope), commit.as_deref().as_slice());
        let text = format!("{warning}{}CI {}{at}: {command:.200}\n{fate}", outcome.shown(), outcome.verdict());
        let report = Report::new(text).ok_if(is_ok).with("name", name).with("exitCode", outcome.exit_code());
        Ok(report.with("commit", commit).with("checkpoint", checkpoint).with("kept", !is_gone))
    }

    async fn is_marked(&self, target: &OpenEnvironment) -> Result<bool> {
        Ok(!self.sh_with_retries(target, "look at it", &setup_script("print_ci_mark", &[]), b"").await?.is_empty())
    }
}
