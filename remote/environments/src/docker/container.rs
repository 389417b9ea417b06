//! One Docker environment. Its services are files that a supervisor in the container acts on.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use run_code_backends::{Backend, Remote};
use run_code_policy::quote;

use super::Docker;
use crate::open_environment::sh;
use crate::provider::{Checkpoint, Crash, Difference, Environment, Service, Session};
use crate::{Error, Result, ServiceDefinition};

/// Puts before a script the variables and functions that it needs.
macro_rules! with_prelude {
    ($file:literal) => {
        concat!(include_str!("paths.sh"), include_str!("../processes.sh"), include_str!($file))
    };
}

pub const SUPERVISOR: &str = with_prelude!("supervisor.sh");
const CONTROL: &str = with_prelude!("control.sh");

pub struct Container {
    docker: Docker,
    name: String,
    remote: Remote,
}

impl Container {
    pub fn new(docker: Docker, name: &str) -> Self {
        Self { remote: Remote::new(Arc::new(docker.engine.container(name))), docker, name: name.into() }
    }

    pub async fn await_supervisor(docker: &Docker, name: &str) -> Result<()> {
        let started = Self::new(docker.clone(), name).control("start the supervisor", "await_supervisor", b"").await;
        started.map(drop).map_err(|error| error.and("An environment's image needs sh, with coreutils or busybox."))
    }

    async fn control(&self, doing: &str, script: &str, input: &[u8]) -> Result<String> {
        sh(&self.remote, doing, &format!("{CONTROL}\n{script}"), input).await
    }
}

/// The workflows have checked each name, so that it needs no quotes.
#[async_trait(?Send)]
impl Environment for Container {
    fn shell(&self) -> Arc<dyn Backend> {
        Arc::new(self.docker.engine.container(&self.name))
    }

    async fn checkpoint(&self, comment: &str) -> Result<String> {
        self.docker.checkpoint(&self.name, comment).await
    }

    async fn checkpoints(&self) -> Result<Vec<Checkpoint>> {
        self.docker.checkpoints(&self.name).await
    }

    async fn restore(&self, id: &str) -> Result<()> {
        self.docker.restore(&self.name, id).await
    }

    async fn compare_checkpoints(&self, from: &str, to: Option<&str>) -> Result<Vec<Difference>> {
        self.docker.compare(&self.name, from, to).await
    }

    async fn delete_checkpoint(&self, id: &str) -> Result<()> {
        self.docker.delete_checkpoint(&self.name, id).await
    }

    async fn services(&self) -> Result<Vec<Service>> {
        let listed = self.control("list the services", "service_list", b"").await?;
        let service = |lines: &[&str]| {
            let mut state = lines.first()?.split(' ');
            let status = state.next()?.to_owned();
            let [pid, restarts] = [state.next(), state.next()].map(|number| number?.parse().ok());
            let definition =
                serde_json::from_str(lines.get(1)?).ok().filter(|it| crate::workflows::check(it).is_ok())?;
            Some(Service { definition, status, pid, restart_count: restarts.unwrap_or(0) })
        };
        Vec::from_iter(listed.lines()).chunks(2).map(service).collect::<Option<_>>().ok_or_else(|| {
            Error::Failed(format!(
                "a service in /var/lib/pi-run-code/v1/services of {} is damaged; remove it",
                self.name
            ))
        })
    }

    async fn add_service(&self, definition: &ServiceDefinition, watch: Duration) -> Result<Crash> {
        let ServiceDefinition { name, cmd, args, env, dir, needs, .. } = definition;
        let exports: String =
            env.iter().map(|(name, value)| format!("export {name}={}\n", quote::shell(value))).collect();
        let words = Vec::from_iter([cmd].into_iter().chain(args).map(|word| quote::shell(word))).join(" ");
        let dir = quote::shell(dir.as_deref().unwrap_or("/"));
        let input = format!("{}\ncd {dir} || exit\n{exports}exec {words}\n", serde_json::json!(definition));
        let script = format!("service_add {name} {} {}", input.len(), needs.join(" "));
        self.control(&format!("create the service {name}"), &script, input.as_bytes()).await?;
        self.start_service(name, watch).await
    }

    async fn start_service(&self, name: &str, watch: Duration) -> Result<Crash> {
        let script = format!("service_start {name} {}", watch.as_millis() / 100);
        Ok(self.control(&format!("start the service {name}"), &script, b"").await?.trim().parse().ok())
    }

    async fn stop_service(&self, name: &str) -> Result<()> {
        self.control(&format!("stop the service {name}"), &format!("service_stop {name}"), b"").await.map(drop)
    }

    async fn delete_service(&self, name: &str) -> Result<()> {
        self.control(&format!("delete the service {name}"), &format!("service_delete {name}"), b"").await.map(drop)
    }

    async fn service_log(&self, name: &str, lines: u32) -> Result<String> {
        let script = format!("service_log {name} {lines}");
        self.control(&format!("read the log of {name}"), &script, b"").await
    }

    async fn shares_loopback(&self) -> Result<bool> {
        let network = self.docker.inspect_any(&self.name).await?.and_then(|found| found.host_config?.network_mode);
        Ok(network.as_deref() == Some("host") && self.docker.engine.seems_local())
    }

    async fn sessions(&self) -> Result<Vec<Session>> {
        let listed = self.control("list the sessions", "session_list", b"").await?;
        let sessions = listed.lines().filter_map(|line| line.split_once(' '));
        Ok(sessions.map(|(id, command)| Session { id: id.into(), command: command.trim().into() }).collect())
    }

    async fn kill_session(&self, id: &str) -> Result<()> {
        if !self.sessions().await?.iter().any(|session| session.id == id) {
            return Err(Error::NotFound(format!("{} has no session {id}; sessions lists them", self.name)));
        }
        self.control("end the session", &format!("end_tree '' {id}"), b"").await.map(drop)
    }
}
