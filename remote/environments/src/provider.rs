//! The little that differs between kinds of environment. Every workflow is built on this and a shell.

use std::path::Path;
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

/// How a path differs between two states of an environment.
#[derive(Clone, Debug, Serialize)]
pub struct Difference {
    pub path: String,
    /// `added`, `changed` or `removed`.
    pub change: &'static str,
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
    /// Lists the containers that runs in this project use, which are no environments.
    async fn list_for_project(&self, _project: &Path) -> Result<Vec<Summary>> {
        Ok(Vec::new())
    }

    /// Stops an environment or a project's container, which the caller has found.
    async fn stop(&self, _name: &str) -> Result<()> {
        Err(Error::Refused("a Sprite cannot be stopped; it pauses by itself when it is idle".into()))
    }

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

    /// Without `to`, it compares with the files as they are now.
    async fn compare_checkpoints(&self, _from: &str, _to: Option<&str>) -> Result<Vec<Difference>> {
        Err(Error::Refused("only Docker's checkpoints can be compared; Fly.io keeps those of a Sprite".into()))
    }

    async fn delete_checkpoint(&self, _id: &str) -> Result<()> {
        Err(no_deletion())
    }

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

pub fn no_deletion() -> Error {
    Error::Refused("only Docker's checkpoints can be deleted; Fly.io keeps those of a Sprite".into())
}

pub fn no_policies() -> Error {
    Error::Refused(
        "Docker has no equivalent of a Sprite's network, privilege and memory policies. Set \"network\" and \
         \"memoryMb\" in \"backend\" of pi-run-code.json before env create, and leave \"policy\" out of sprites.json"
            .into(),
    )
}
