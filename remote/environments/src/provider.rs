//! The little that differs between kinds of environment. Every workflow is built on this and a shell.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use run_code_backends::Backend;
use run_code_config::ServiceDefinition;
use serde::Serialize;

use crate::safeguards::Policies;
use crate::{Error, Result};

pub type Progress = dyn Fn(&str) + Send + Sync;

#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    pub name: String,
    pub status: String,
    /// The project's directory in it.
    pub cwd: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Checkpoint {
    pub id: String,
    pub created: Option<String>,
    pub comment: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Service {
    pub definition: ServiceDefinition,
    /// `stopped`, `starting`, `running`, `stopping` or `failed`.
    pub status: String,
    pub pid: Option<u64>,
    pub restart_count: u64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Session {
    pub id: String,
    pub command: String,
}

/// The status of a service that ended while its start was watched.
pub type Crash = Option<i64>;

#[async_trait(?Send)]
pub trait Provider {
    /// Names the back end as `--backend` does.
    fn backend(&self) -> &'static str;
    /// Names the environment as a sentence would: `the Sprite dev`.
    fn describe(&self, name: &str) -> String;
    /// Says whether its environments have a URL to route, and policies.
    fn is_hosted(&self) -> bool;

    async fn list(&self, prefix: &str) -> Result<Vec<Summary>>;
    async fn get(&self, name: &str) -> Result<Option<Summary>>;
    /// Fetches what `create` needs. That may take long, and can be given up at any point.
    async fn provide(&self, _progress: &Progress) -> Result<()> {
        Ok(())
    }

    /// Creates an environment. If that fails, it leaves nothing behind.
    async fn create(&self, name: &str) -> Result<Summary>;
    async fn destroy(&self, name: &str) -> Result<()>;
    /// Opens an environment that exists, and wakes it if need be.
    async fn open(&self, name: &str) -> Result<Box<dyn Environment>>;
}

#[async_trait(?Send)]
pub trait Environment {
    fn shell(&self) -> Arc<dyn Backend>;

    /// Takes a checkpoint, and gives its id.
    async fn checkpoint(&self, comment: &str) -> Result<String>;
    /// Lists the checkpoints, newest first.
    async fn checkpoints(&self) -> Result<Vec<Checkpoint>>;
    async fn restore(&self, id: &str) -> Result<()>;

    async fn services(&self) -> Result<Vec<Service>>;
    /// Creates a service under a name that is free, and starts it.
    async fn add_service(&self, definition: &ServiceDefinition, watch: Duration) -> Result<Crash>;
    async fn start_service(&self, name: &str, watch: Duration) -> Result<Crash>;
    async fn stop_service(&self, name: &str) -> Result<()>;
    async fn delete_service(&self, name: &str) -> Result<()>;
    async fn service_log(&self, name: &str, lines: u32) -> Result<String>;

    async fn sessions(&self) -> Result<Vec<Session>>;
    async fn kill_session(&self, id: &str) -> Result<()>;

    /// Says whether its loopback is this machine's.
    async fn shares_loopback(&self) -> Result<bool> {
        Ok(false)
    }

    async fn policies(&self) -> Result<Policies> {
        Err(no_policies())
    }

    /// Replaces the parts that are given.
    async fn set_policies(&self, _policies: &Policies) -> Result<()> {
        Err(no_policies())
    }
}

pub fn no_policies() -> Error {
    Error::Refused(
        "Docker has no equivalent of a Sprite's network, privilege and memory policies. Set \"network\" and \
         \"memoryMb\" in \"backend\" of pi-run-code.json before env create, and leave \"policy\" out of sprites.json"
            .into(),
    )
}
