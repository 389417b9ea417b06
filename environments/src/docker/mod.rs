//! Docker containers as environments: a writable root, no mount of the host, and no stop when idle.

mod checkpoints;
mod container;

use std::collections::HashMap;
use std::path::PathBuf;

use async_trait::async_trait;
use bollard::errors::Error as DockerError;
use bollard::models::{
    ContainerCreateBody, ContainerInspectResponse, HealthConfig, HostConfig, RestartPolicy, RestartPolicyNameEnum,
};
use bollard::query_parameters::{CreateContainerOptions, ListContainersOptions, RemoveContainerOptions};
use run_code_backends::docker::{Engine, ROLE_LABEL};
use run_code_policy::{DockerSettings, ImageSource, Reach};

use self::container::{Container, SUPERVISOR};
use crate::provider::{Environment, Progress, Provider, Summary};
use crate::{Error, Result};

const ROLE: &str = "environment";
const FORMAT_LABEL: &str = "pi-run-code.format";
/// A container that somebody starts from a checkpoint has the labels too, but not the name.
const NAME_LABEL: &str = "pi-run-code.name";
/// Tells its checkpoints from those of an earlier environment of the same name.
const INSTANCE_LABEL: &str = "pi-run-code.instance";
const IMAGE_LABEL: &str = "pi-run-code.image";
/// What package managers need, to unpack files and to drop to a user of their own.
const CAPABILITIES: [&str; 7] = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "SETGID", "SETUID"];

#[derive(Clone)]
pub struct Docker {
    pub engine: Engine,
    pub settings: DockerSettings,
    /// Of the profile.
    pub reach: Reach,
    pub default_cwd: String,
    pub state: PathBuf,
}

fn has_status(error: &DockerError, status: u16) -> bool {
    matches!(error, DockerError::DockerResponseServerError { status_code, .. } if *status_code == status)
}

fn label<'a>(container: &'a ContainerInspectResponse, name: &str) -> Option<&'a str> {
    container.config.as_ref()?.labels.as_ref()?.get(name).map(String::as_str)
}

fn is_running(container: &ContainerInspectResponse) -> bool {
    container.state.as_ref().is_some_and(|state| state.running == Some(true))
}

impl Docker {
    fn failure(&self, doing: String) -> impl Fn(DockerError) -> Error {
        move |error| self.engine.failure(&doing, &error).into()
    }

    /// Whoever's it is. Docker would also take the name for the start of an id.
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

    async fn start(&self, container: &str) -> Result<()> {
        self.engine.client().start_container(container, None).await.map_err(self.failure("start the container".into()))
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

    /// The configured image and network, or else those of the selected container.
    async fn template(&self) -> Result<(ImageSource, Option<String>)> {
        let DockerSettings { image, container, network, .. } = self.settings.clone();
        if let Some(image) = image {
            return Ok((image, network));
        }
        let selected = match container {
            Some(name) => self.inspect_any(&name).await?,
            None => None,
        };
        let from_selected = selected.and_then(|selected| {
            let image = label(&selected, IMAGE_LABEL).map(Into::into).or(selected.config?.image)?;
            Some((ImageSource::Name(image), network.or(selected.host_config?.network_mode)))
        });
        from_selected.ok_or_else(|| {
            Error::Usage(
                "a Docker environment needs an image: pass --image NAME, or set \"image\" or \"dockerfile\" in \
                 \"backend\" of pi-run-code.json"
                    .into(),
            )
        })
    }

    fn body(&self, name: &str, image: String, shown_image: &str, network: Option<String>) -> ContainerCreateBody {
        let instance = format!("{:08x}", fastrand::u32(..));
        let labels = [
            (ROLE_LABEL, ROLE),
            (FORMAT_LABEL, "1"),
            (NAME_LABEL, name),
            (INSTANCE_LABEL, &instance),
            (IMAGE_LABEL, shown_image),
        ];
        let memory = i64::from(self.settings.memory_mb) << 20;
        ContainerCreateBody {
            image: Some(image),
            hostname: (network.as_deref().is_none_or(|mode| !mode.starts_with("container:"))).then(|| name.into()),
            entrypoint: Some(["sh", "-c", SUPERVISOR, "pi-run-code-supervisor"].map(String::from).into()),
            cmd: Some(Vec::new()),
            user: Some("0:0".into()),
            working_dir: Some(self.settings.cwd.clone().unwrap_or_else(|| self.default_cwd.clone())),
            labels: Some(labels.into_iter().map(|(name, value)| (name.into(), value.into())).collect()),
            healthcheck: Some(HealthConfig { test: Some(vec!["NONE".into()]), ..HealthConfig::default() }),
            stop_signal: Some("SIGTERM".into()),
            host_config: Some(HostConfig {
                init: Some(true),
                restart_policy: Some(RestartPolicy {
                    name: Some(RestartPolicyNameEnum::UNLESS_STOPPED),
                    ..Default::default()
                }),
                cap_drop: Some(vec!["ALL".into()]),
                cap_add: Some(CAPABILITIES.map(String::from).into()),
                security_opt: Some(vec!["no-new-privileges".into()]),
                memory: Some(memory),
                memory_swap: Some(memory),
                pids_limit: Some(self.settings.processes.into()),
                network_mode: network,
                ..HostConfig::default()
            }),
            ..ContainerCreateBody::default()
        }
    }

    /// Gives the id.
    async fn create_container(&self, name: &str, body: ContainerCreateBody) -> Result<String> {
        let options = CreateContainerOptions { name: Some(name.into()), ..CreateContainerOptions::default() };
        let created = self.engine.client().create_container(Some(options), body).await;
        Ok(created.map_err(self.failure(format!("create the container {name}")))?.id)
    }

    /// Starts a new container, and sees that it can be worked in.
    async fn stand_up(&self, id: &str, name: &str) -> Result<Summary> {
        self.start(id).await?;
        Container::await_supervisor(self, name).await?;
        let found = self.inspect_any(name).await?.unwrap_or_default();
        let summary = self.summary(name, &found);
        let mut volumes = found.mounts.iter().flatten().filter_map(|mount| mount.destination.as_ref());
        match volumes.find(|volume| std::path::Path::new(&summary.cwd).starts_with(volume)) {
            Some(volume) => Err(Error::Refused(format!(
                "the image makes {volume} a volume, which no checkpoint would hold; set remoteCwd to another directory"
            ))),
            None => Ok(summary),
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

    async fn get(&self, name: &str) -> Result<Option<Summary>> {
        Ok(self.inspect(name).await?.map(|container| self.summary(name, &container)))
    }

    async fn provide(&self, progress: &Progress) -> Result<()> {
        let (source, network) = self.template().await?;
        self.engine.provide_image(&source, network.as_deref(), &|line| progress(&line)).await?;
        Ok(())
    }

    async fn create(&self, name: &str) -> Result<Summary> {
        let (source, network) = self.template().await?;
        let image = self.engine.provide_image(&source, network.as_deref(), &|_| {}).await?;
        let network = match self.reach {
            Reach::Open => network,
            Reach::Filtered if network.as_deref() != Some("none") => {
                return Err(Error::Refused(
                    "Docker cannot enforce allow.net or deny.net in an environment. Remove the entries, or set \
                     \"network\": \"none\" in \"backend\""
                        .into(),
                ));
            }
            _ => Some("none".into()),
        };
        let shown_image = if let ImageSource::Name(name) = &source { name } else { &image };
        let id = self.create_container(name, self.body(name, image.clone(), shown_image, network)).await?;
        let stood = self.stand_up(&id, name).await;
        if stood.is_err() {
            self.remove(&id, true).await?;
        }
        stood
    }

    async fn destroy(&self, name: &str) -> Result<()> {
        let _turn = self.take_turn(name).await?;
        self.remove_leftovers(name).await?;
        self.remove(name, true).await?;
        self.remove_checkpoints(name).await
    }

    async fn open(&self, name: &str) -> Result<Box<dyn Environment>> {
        if self.inspect(name).await?.is_some_and(|container| !is_running(&container)) {
            // A restore has it stopped for a while.
            let _turn = self.take_turn(name).await?;
            self.remove_leftovers(name).await?;
            self.start(name).await?;
            Container::await_supervisor(self, name).await?;
        }
        Ok(Box::new(Container::new(self.clone(), name)))
    }
}
