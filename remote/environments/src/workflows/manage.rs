//! Listing, making and destroying environments, and the checks that a connection works.

use super::setup_script;
use crate::open_environment::OpenEnvironment;
use crate::provider::Summary;
use crate::report::table;
use crate::{Error, Executor, Report, Result, names};

#[derive(serde::Serialize)]
struct Listed {
    backend: &'static str,
    #[serde(flatten)]
    summary: Summary,
}

impl Executor {
    pub(crate) async fn status(&self) -> Result<Report> {
        if self.is_inside() && self.provider().await.is_err() {
            let count = self.open(crate::SELECTED).await?.environment.checkpoints().await?.len();
            let text = format!("This is a Sprite, with {count} checkpoints. Reaching others needs a token.");
            return Ok(Report::new(text).with("backend", "sprite").with("inside", true));
        }
        let provider = self.provider().await?;
        let all = provider.list("").await?;
        let service = if provider.is_hosted() { "Sprites" } else { "Docker" };
        let mut text = format!("Connected to {service}. Environments: {}.", all.len());
        if let Some(name) = self.selected() {
            let found = all.iter().find(|each| each.name == name);
            let state = found.map_or("is not among them".into(), |found| format!("is {}", found.status));
            text += &format!("\nSelected is {}, which {state}.", provider.describe(name));
        }
        Ok(Report::new(text)
            .with("backend", provider.backend())
            .with("count", all.len())
            .with("selected", self.selected()))
    }

    /// `other` is for a second back end, on which we have made environments too.
    pub(crate) async fn list(&self, prefix: &str, other: Option<&Executor>) -> Result<Report> {
        let (mut all, mut containers) = (Vec::new(), Vec::new());
        for (executor, is_optional) in [(self, false)].into_iter().chain(other.map(|other| (other, true))) {
            let listed = async {
                let provider = executor.provider().await?;
                all.extend(
                    provider
                        .list(prefix)
                        .await?
                        .into_iter()
                        .map(|summary| Listed { backend: provider.backend(), summary }),
                );
                containers.extend(provider.list_for_project(self.project.path()).await?);
                Result::Ok(())
            };
            match listed.await {
                Err(error) if is_optional => self.note(format!("some environments could not be listed: {error}")),
                listed => listed?,
            }
        }
        all.sort_by(|one, other| one.summary.name.cmp(&other.summary.name));
        containers.retain(|each| each.name.starts_with(prefix));
        let row = |each: &Summary| {
            [each.name.clone(), each.status.clone(), each.url.clone().or(each.image.clone()).unwrap_or_default()]
        };
        let mut text = table(all.iter().map(|each| row(&each.summary)), "No environments.");
        if !containers.is_empty() {
            let rows = table(containers.iter().map(row), "");
            text += &format!("\n\nThis project's containers, which stop when idle or with env stop NAME:\n{rows}");
        }
        let report = Report::new(text).with("backend", self.provider().await?.backend());
        Ok(report.with("environments", all).with("projectContainers", containers))
    }

    pub(crate) async fn stop(&self, name: &str) -> Result<Report> {
        let provider = self.provider().await?;
        let is_projects = provider.list_for_project(self.project.path()).await?.iter().any(|each| each.name == name);
        let name = if is_projects { name.to_owned() } else { self.find(name).await?.name };
        provider.stop(&name).await?;
        let next =
            if is_projects { "The next run starts another" } else { "The next env command on it starts it again" };
        Ok(Report::new(format!("Stopped {name}. {next}.")).with("name", name))
    }

    /// Destroys an environment with no question.
    pub(crate) async fn remove(&self, name: &str) -> Result<()> {
        let provider = self.provider().await?;
        provider.destroy(name).await.map(|()| self.forget(provider.backend(), name))
    }

    pub(crate) async fn create(&self, name: &str) -> Result<Report> {
        let (provider, name) = (self.provider().await?, names::fitted(name)?);
        if provider.get(&name).await?.is_some() {
            let described = provider.describe(&name);
            return Err(Error::Refused(format!("{described} exists already; use it, or choose another name")));
        }
        let target = self.make(&name).await?;
        self.summarise(format!("Created {}.", target.description), &target.name, &target.cwd).await
    }

    /// Creates the environment and its working directory.
    pub(crate) async fn make(&self, name: &str) -> Result<OpenEnvironment> {
        let provider = self.provider().await?;
        self.say(&format!("Creating {}", provider.describe(name)));
        provider.provide(&*self.progress).await?;
        let whole = self.uninterrupted().await;
        let summary = provider.create(name).await?;
        drop(whole);
        self.created.borrow_mut().push(name.into());
        self.remember(provider.backend(), name);
        let target = self.enter(summary).await?;
        let made = self.make_ready(&target).await;
        made.map_err(|error| error.and(&format!("It was created, and is kept: {}.", target.description)))?;
        Ok(target)
    }

    pub(crate) async fn make_ready(&self, target: &OpenEnvironment) -> Result<()> {
        self.make_cwd(target).await?;
        self.send_identity(target).await
    }

    pub(crate) async fn make_cwd(&self, target: &OpenEnvironment) -> Result<()> {
        self.sh_with_retries(target, "make the working directory", &setup_script("make_directory", &[&target.cwd]), b"")
            .await
            .map(drop)
    }

    pub(crate) async fn get(&self, name: &str) -> Result<Report> {
        let Summary { name, status, cwd, .. } = self.find(name).await?;
        let text = format!("Found {}, which is {status}.", self.provider().await?.describe(&name));
        Ok(self.summarise(text, &name, &cwd).await?.with("status", status))
    }

    async fn summarise(&self, text: String, name: &str, cwd: &str) -> Result<Report> {
        Ok(Report::new(text).with("backend", self.provider().await?.backend()).with("name", name).with("cwd", cwd))
    }

    pub(crate) async fn destroy(&self, name: &str) -> Result<Report> {
        let (provider, name) = (self.provider().await?, self.find(name).await?.name);
        let described = provider.describe(&name);
        self.confirmation
            .require(format!("Destroy {described}?"), "Its files, services and checkpoints are lost for good.")?;
        let _whole = self.uninterrupted().await;
        self.remove(&name).await?;
        Ok(Report::new(format!("Destroyed {described}.")).with("name", name))
    }

    pub(crate) async fn smoke(&self, name: Option<String>, cleanup: bool) -> Result<Report> {
        let provider = self.provider().await?;
        let name = names::fitted(&name.unwrap_or_else(|| format!("pi-smoke-{:06x}", fastrand::u32(..1 << 24))))?;
        let described = provider.describe(&name);
        let all = provider.list("").await?;
        if all.iter().any(|each| each.name == name) {
            return Err(Error::Refused(format!("{described} exists already; a smoke test needs a new name")));
        }
        if cleanup {
            self.confirmation
                .require(format!("Create {described}, and destroy it after the test?"), "No other is touched.")?;
            self.to_destroy.borrow_mut().push(name.clone());
        }
        let tested = async {
            let target = self.make(&name).await?;
            match target.sh("run a command", "echo $((6 * 7)) && uname -sm").await?.split_once('\n') {
                Some(("42", system)) => Ok(system.trim().to_owned()),
                other => Err(Error::Failed(format!("a command in {described} printed {other:?} in place of 42"))),
            }
        };
        let tested = tested.await;
        let fate = if !self.has_created(&name) {
            "Nothing was created.".into()
        } else if cleanup {
            self.remove(&name).await?;
            "It is destroyed.".into()
        } else {
            format!("It is kept; remove it with: {} destroy {name}", self.command())
        };
        let system = tested.map_err(|error| error.and(&fate))?;
        let text =
            format!("Listed {} environments, created {described}, and ran a command on {system}.\n{fate}", all.len());
        Ok(Report::new(text).with("name", name).with("kept", !cleanup))
    }

    pub(crate) async fn sessions(&self, target: &OpenEnvironment) -> Result<Report> {
        let sessions = target.environment.sessions().await?;
        let text = table(sessions.iter().map(|each| [each.id.clone(), each.command.clone()]), "No sessions.");
        Ok(Report::new(text).with("sessions", sessions))
    }

    pub(crate) async fn kill_session(&self, target: &OpenEnvironment, id: &str) -> Result<Report> {
        names::check("a session's id", id)?;
        target.environment.kill_session(id).await?;
        Ok(Report::new(format!("Ended session {id} of {}.", target.description)))
    }
}
