//! Sprites as environments. The service has all of it, so this only translates.

mod inside;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use run_code_backends::Backend;
use run_code_backends::sprite::{self as api, Client, ErrorKind, Sprite};

pub use self::inside::Inside;
use crate::provider::{Checkpoint, Crash, Environment, Provider, Service, Session, Summary};
use crate::safeguards::{Memory, Policies, Privileges};
use crate::{Error, Result, ServiceDefinition};

pub struct Sprites {
    pub client: Client,
    pub cwd: String,
}

impl From<api::Error> for Error {
    fn from(error: api::Error) -> Self {
        match error.kind {
            ErrorKind::NoSuchSprite | ErrorKind::NotFound => Self::NotFound(error.message),
            _ => Self::Backend(error.message),
        }
    }
}

impl Sprites {
    fn summary(&self, sprite: api::SpriteInfo) -> Summary {
        let status = sprite.status.unwrap_or_else(|| "unknown".into());
        Summary { name: sprite.name, status, cwd: self.cwd.clone(), url: sprite.url, image: None }
    }
}

#[async_trait(?Send)]
impl Provider for Sprites {
    fn backend(&self) -> &'static str {
        "sprite"
    }

    fn describe(&self, name: &str) -> String {
        format!("the Sprite {name}")
    }

    fn is_hosted(&self) -> bool {
        true
    }

    async fn list(&self, prefix: &str) -> Result<Vec<Summary>> {
        Ok(self.client.list(prefix).await?.into_iter().map(|sprite| self.summary(sprite)).collect())
    }

    async fn get(&self, name: &str) -> Result<Option<Summary>> {
        Ok(self.client.get(name).await?.map(|sprite| self.summary(sprite)))
    }

    async fn create(&self, name: &str) -> Result<Summary> {
        Ok(self.summary(self.client.create(name).await?))
    }

    async fn destroy(&self, name: &str) -> Result<()> {
        Ok(self.client.destroy(name).await?)
    }

    async fn open(&self, name: &str) -> Result<Box<dyn Environment>> {
        Ok(Box::new(self.client.sprite(name)))
    }
}

impl From<api::Checkpoint> for Checkpoint {
    fn from(api::Checkpoint { id, create_time, comment, .. }: api::Checkpoint) -> Self {
        Self { id, created: create_time, comment: Some(comment).filter(|comment| !comment.is_empty()) }
    }
}

impl From<api::Service> for Service {
    fn from(api::Service { definition, state }: api::Service) -> Self {
        Self {
            definition,
            status: state.status,
            pid: state.pid.map(u64::from),
            restart_count: state.restart_count.into(),
        }
    }
}

#[async_trait(?Send)]
impl Environment for Sprite {
    fn shell(&self) -> Arc<dyn Backend> {
        Arc::new(self.clone())
    }

    async fn checkpoint(&self, comment: &str) -> Result<String> {
        Ok(self.create_checkpoint(comment).await?)
    }

    async fn checkpoints(&self) -> Result<Vec<Checkpoint>> {
        Ok(Sprite::checkpoints(self).await?.into_iter().map(Into::into).collect())
    }

    async fn restore(&self, id: &str) -> Result<()> {
        Ok(Sprite::restore(self, id).await?)
    }

    async fn services(&self) -> Result<Vec<Service>> {
        Ok(Sprite::services(self).await?.into_iter().map(Into::into).collect())
    }

    async fn add_service(&self, definition: &ServiceDefinition, watch: Duration) -> Result<Crash> {
        Ok(self.create_service(definition, watch).await?.exit_code)
    }

    async fn start_service(&self, name: &str, watch: Duration) -> Result<Crash> {
        Ok(Sprite::start_service(self, name, watch).await?.exit_code)
    }

    async fn stop_service(&self, name: &str) -> Result<()> {
        Ok(Sprite::stop_service(self, name).await?)
    }

    async fn delete_service(&self, name: &str) -> Result<()> {
        Ok(Sprite::delete_service(self, name).await?)
    }

    async fn service_log(&self, name: &str, lines: u32) -> Result<String> {
        Ok(self.service_logs(name, lines as usize).await?)
    }

    async fn sessions(&self) -> Result<Vec<Session>> {
        let sessions = Sprite::sessions(self).await?.into_iter();
        Ok(sessions.map(|session| Session { id: session.id, command: session.command }).collect())
    }

    async fn kill_session(&self, id: &str) -> Result<()> {
        Ok(Sprite::kill_session(self, id).await?)
    }

    async fn policies(&self) -> Result<Policies> {
        let (network, privileges, resources) =
            tokio::try_join!(self.network_policy(), self.privileges_policy(), self.resources_policy())?;
        Ok(Policies {
            network: Some(network.rules),
            privileges: Some(Privileges {
                profile: privileges.profile.unwrap_or_default(),
                devices: privileges.devices.unwrap_or_default(),
                no_new_privileges: privileges.no_new_privileges.unwrap_or(false),
            }),
            memory: resources
                .memory
                .filter(|memory| memory.limit_mb > 0)
                .map(|memory| Memory { limit_mb: memory.limit_mb, autoscale: memory.autoscale.unwrap_or(false) }),
        })
    }

    async fn set_policies(&self, policies: &Policies) -> Result<()> {
        let Policies { network, privileges, memory } = policies.clone();
        if let Some(rules) = network {
            self.set_network_policy(&api::NetworkPolicy { rules }).await?;
        }
        if let Some(Privileges { profile, devices, no_new_privileges }) = privileges {
            let (profile, devices, no_new_privileges) = (Some(profile), Some(devices), Some(no_new_privileges));
            self.set_privileges_policy(&api::PrivilegesPolicy { profile, devices, no_new_privileges }).await?;
        }
        if let Some(Memory { limit_mb, autoscale }) = memory {
            let memory = Some(api::MemoryPolicy { limit_mb, autoscale: Some(autoscale) });
            self.set_resources_policy(&api::ResourcesPolicy { memory }).await?;
        }
        Ok(())
    }
}
