//! The shape of a new environment's container.

use bollard::models::{ContainerCreateBody, HealthConfig, HostConfig, RestartPolicy, RestartPolicyNameEnum};
use bollard::query_parameters::CreateContainerOptions;
use run_code_backends::docker::ROLE_LABEL;
use run_code_config::{DockerSettings, ImageSource};
use run_code_policy::Reach;

use super::container::Container;
use super::{Docker, FORMAT_LABEL, IMAGE_LABEL, INSTANCE_LABEL, NAME_LABEL, ROLE, SUPERVISOR_PATH, label};
use crate::hint::Hint;
use crate::provider::Summary;
use crate::{Error, Result};

/// What package managers need, to unpack files and to drop to a user of their own.
const CAPABILITIES: [&str; 7] = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "SETGID", "SETUID"];

impl Docker {
    pub(super) async fn create_environment(&self, name: &str) -> Result<Summary> {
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
        self.engine.check_unmounted(&image, network.as_deref()).await?;
        let shown_image = if let ImageSource::Name(name) = &source { name } else { &image };
        let id = self.create_container(name, self.body(name, image.clone(), shown_image, network)).await?;
        let stood = self.start_and_check(&id, name).await;
        if stood.is_err() {
            self.remove(&id, true).await?;
        }
        stood
    }

    /// Gives the configured image and network, or else those of the selected container.
    pub(super) async fn template(&self) -> Result<(ImageSource, Option<String>)> {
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
            Error::Usage(format!("a Docker environment needs an image. {}", Hint::NameImage.words(self.front)))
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
            entrypoint: Some(vec!["sh".into(), format!("/{SUPERVISOR_PATH}")]),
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

    /// Creates a container, and gives its id.
    pub(super) async fn create_container(&self, name: &str, body: ContainerCreateBody) -> Result<String> {
        let options = CreateContainerOptions { name: Some(name.into()), ..CreateContainerOptions::default() };
        let created = self.engine.client().create_container(Some(options), body).await;
        Ok(created.map_err(self.failure(format!("create the container {name}")))?.id)
    }

    /// Starts a new container, and sees that it can be worked in.
    pub(super) async fn start_and_check(&self, id: &str, name: &str) -> Result<Summary> {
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
}
