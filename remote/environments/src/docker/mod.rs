//! Docker containers as environments: a writable root, no mount of the host, and no stop when idle.

mod checkpoints;
mod comparison;
mod container;
mod creation;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use bollard::errors::Error as DockerError;
use bollard::models::{ContainerInspectResponse, ContainerSummary};
use bollard::query_parameters::{ListContainersOptions, RemoveContainerOptions, UploadToContainerOptions};
use run_code_backends::docker::{Engine, PROJECT_LABEL, ROLE_LABEL};
use run_code_config::DockerSettings;
use run_code_policy::{Front, Reach};

use self::container::{Container, SUPERVISOR};
use crate::provider::{Environment, Progress, Provider, Summary};
use crate::{Error, Result};

/// A file, since a script in the command line would fill each `ps`, and match each `pkill -f`.
const SUPERVISOR_PATH: &str = "var/lib/pi-run-code/v1/supervisor.sh";
const ROLE: &str = "environment";
const FORMAT_LABEL: &str = "pi-run-code.format";
/// A container that somebody starts from a checkpoint has the labels too, but not the name.
const NAME_LABEL: &str = "pi-run-code.name";
/// Tells its checkpoints from those of an earlier environment of the same name.
const INSTANCE_LABEL: &str = "pi-run-code.instance";
const IMAGE_LABEL: &str = "pi-run-code.image";

#[derive(Clone)]
pub struct Docker {
    pub engine: Engine,
    pub settings: DockerSettings,
    /// This is how far the profile lets the network reach.
    pub reach: Reach,
    pub default_cwd: String,
    pub state: PathBuf,
    pub front: Front,
}

fn has_status(error: &DockerError, status: u16) -> bool {
    matches!(error, DockerError::DockerResponseServerError { status_code, .. } if *status_code == status)
}

fn label<'a>(container: &'a ContainerInspectResponse, name: &str) -> Option<&'a str> {
    container.config.as_ref()?.labels.as_ref()?.get(name).map(String::as_str)
}

fn is_running(container: &ContainerInspectResponse) -> bool {
    container.state.as_ref().is_some_and(|state| state.running == Some(true) && state.paused != Some(true))
}

impl Docker {
    fn failure(&self, doing: String) -> impl Fn(DockerError) -> Error {
        move |error| self.engine.failure(&doing, &error).into()
    }

    /// Looks up a container, whoever's it is. Docker would also take the name for the start of an id.
    async fn inspect_any(&self, name: &str) -> Result<Option<ContainerInspectResponse>> {
        match self.engine.client().inspect_container(name, None).await {
            Ok(found) => Ok(Some(found).filter(|found| found.name == Some(format!("/{name}")))),
            Err(error) if has_status(&error, 404) => Ok(None),
            Err(error) => Err(self.failure(format!("look for the container {name}"))(error)),
        }
    }

    async fn inspect(&self, name: &str) -> Result<Option<ContainerInspectResponse>> {
        let mut found = self.inspect_any(name).await?;
        if found.is_none() && self.recover(name).await? {
            found = self.inspect_any(name).await?;
        }
        match found {
            Some(found) if label(&found, NAME_LABEL) != Some(name) => Err(Error::Refused(format!(
                "the container {name} is not an environment, so it is left alone. pi-run-code env create makes one, \
                 under another name"
            ))),
            found => Ok(found),
        }
    }

    /// The supervisor is written first, in case it was removed or is of an older version.
    async fn start(&self, container: &str) -> Result<()> {
        let (mut archive, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
        header.set_size(SUPERVISOR.len() as u64);
        header.set_mode(0o644);
        let packed = archive.append_data(&mut header, SUPERVISOR_PATH, SUPERVISOR.as_bytes());
        let packed = packed.and_then(|()| archive.into_inner()).map_err(|error| Error::Failed(error.to_string()))?;
        let options = UploadToContainerOptions { path: "/".into(), ..UploadToContainerOptions::default() };
        let client = self.engine.client();
        let written = client.upload_to_container(container, Some(options), bollard::body_full(packed.into())).await;
        written.map_err(self.failure("write to the container".into()))?;
        client.start_container(container, None).await.map_err(self.failure("start the container".into()))
    }

    async fn remove(&self, container: &str, with_volumes: bool) -> Result<()> {
        let options = RemoveContainerOptions { force: true, v: with_volumes, ..RemoveContainerOptions::default() };
        match self.engine.client().remove_container(container, Some(options)).await {
            Err(error) if !has_status(&error, 404) => {
                Err(self.failure(format!("remove the container {container}"))(error))
            }
            _ => Ok(()),
        }
    }

    fn summary(&self, name: &str, container: &ContainerInspectResponse) -> Summary {
        let chosen = self.settings.cwd.clone().filter(|_| self.settings.container.as_deref() == Some(name));
        let own = container.config.as_ref().and_then(|config| config.working_dir.clone());
        Summary {
            name: name.into(),
            status: container
                .state
                .as_ref()
                .and_then(|state| state.status)
                .map(|it| it.to_string())
                .unwrap_or_default(),
            cwd: chosen.or(own).unwrap_or_else(|| self.default_cwd.clone()),
            url: None,
            image: label(container, IMAGE_LABEL).map(Into::into),
        }
    }
}

#[async_trait(?Send)]
impl Provider for Docker {
    fn backend(&self) -> &'static str {
        "docker"
    }

    fn describe(&self, name: &str) -> String {
        format!("the Docker environment {name}")
    }

    fn is_hosted(&self) -> bool {
        false
    }

    async fn list(&self, prefix: &str) -> Result<Vec<Summary>> {
        let filters = Some(HashMap::from([("label".into(), vec![format!("{ROLE_LABEL}={ROLE}")])]));
        let options = ListContainersOptions { all: true, filters, ..ListContainersOptions::default() };
        let all = self.engine.client().list_containers(Some(options)).await;
        let all = all.map_err(self.failure("list the containers".into()))?.into_iter();
        let mut names = Vec::from_iter(all.filter_map(|container| container.labels?.remove(NAME_LABEL)));
        names.sort();
        names.dedup();
        let mut found = Vec::new();
        for name in names.iter().filter(|name| name.starts_with(prefix)) {
            match self.get(name).await {
                Err(Error::Refused(_)) => {}
                got => found.extend(got?),
            }
        }
        Ok(found)
    }

    async fn list_for_project(&self, project: &Path) -> Result<Vec<Summary>> {
        let labels = vec![format!("{ROLE_LABEL}=project"), format!("{PROJECT_LABEL}={}", project.display())];
        let options = ListContainersOptions { filters: Some([("label".into(), labels)].into()), ..Default::default() };
        let running = self.engine.client().list_containers(Some(options)).await;
        let summary = |container: ContainerSummary| {
            let name = container.names?.first()?.trim_start_matches('/').to_owned();
            let image = container.image.map(|id| format!("{:.12}", id.trim_start_matches("sha256:")));
            Some(Summary { name, status: "running".into(), cwd: project.display().to_string(), url: None, image })
        };
        Ok(running.map_err(self.failure("list the containers".into()))?.into_iter().filter_map(summary).collect())
    }

    async fn stop(&self, name: &str) -> Result<()> {
        let _turn = self.take_turn(name).await?;
        match self.engine.client().stop_container(name, None).await {
            Err(error) if !has_status(&error, 404) => Err(self.failure(format!("stop {name}"))(error)),
            _ => Ok(()),
        }
    }

    async fn get(&self, name: &str) -> Result<Option<Summary>> {
        Ok(self.inspect(name).await?.map(|container| self.summary(name, &container)))
    }

    async fn provide(&self, progress: &Progress) -> Result<()> {
        let (source, network) = self.template().await?;
        self.engine.provide_image(&source, network.as_deref(), &|line| progress(&line)).await?;
        Ok(())
    }

    async fn create(&self, name: &str) -> Result<Summary> {
        let _turn = self.take_turn(name).await?;
        if self.inspect_any(name).await?.is_some() {
            return Err(Error::Refused(format!(
                "{} exists already; use it, or choose another name",
                self.describe(name)
            )));
        }
        self.create_environment(name).await
    }

    async fn destroy(&self, name: &str) -> Result<()> {
        let _turn = self.take_turn(name).await?;
        self.remove_leftovers(name).await?;
        self.remove(name, true).await?;
        self.remove_checkpoints(name).await
    }

    async fn open(&self, name: &str) -> Result<Box<dyn Environment>> {
        if self.inspect(name).await?.is_some_and(|container| !is_running(&container)) {
            // A restore has it stopped for a while, and a checkpoint paused.
            let _turn = self.take_turn(name).await?;
            self.remove_leftovers(name).await?;
            self.start(name).await?;
            Container::await_supervisor(self, name).await?;
        }
        Ok(Box::new(Container::new(self.clone(), name)))
    }
}
