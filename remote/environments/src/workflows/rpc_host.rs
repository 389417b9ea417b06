//! A Pi that the environment keeps running, behind HTTP.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{Instant, sleep, timeout};

use super::definitions::{exposures, no_url};
use super::jobs::Job;
use super::{services, setup_script};
use crate::open_environment::OpenEnvironment;
use crate::operation::RpcAction;
use crate::provider::Service;
use crate::report::tail;
use crate::{Error, Executor, Report, Result, ServiceDefinition};

const SERVICE: &str = "pi-rpc-host";
const SCRIPT: &str = include_str!("rpc-host.mjs");
const PI_PACKAGE: &str = "@earendil-works/pi-coding-agent";
const START_PATIENCE: Duration = Duration::from_secs(90);
const ANSWER_PATIENCE: Duration = Duration::from_secs(35);

impl Executor {
    pub(crate) async fn rpc_host(&self, target: &OpenEnvironment, action: RpcAction) -> Result<Report> {
        let present = target.environment.services().await?;
        let service = present.iter().find(|service| service.definition.name == SERVICE);
        let missing = format!("The RPC host is not installed in {}.", target.description);
        match (action, service) {
            (RpcAction::Install, _) => self.install(target, &present).await,
            (RpcAction::Status, None) => Ok(Report::new(missing).with("installed", false).with("healthy", false)),
            (_, None) => Err(Error::NotFound(format!("{missing} Run: {} rpc {} install", self.command(), target.name))),
            (RpcAction::Status, Some(service)) => Ok(status(target, service).await),
            (RpcAction::Proxy { local_port }, Some(service)) => {
                let local_port = local_port.unwrap_or(self.config.rpc_host.local_port);
                self.open_proxy(target, port_of(&service.definition), local_port).await
            }
            (RpcAction::Remove, Some(_)) => {
                let question = format!("Remove the RPC host of {}?", target.description);
                self.confirmation.require(question, "Its Pi ends. The sessions in ~/.pi/sessions stay.")?;
                self.delete_service(target, SERVICE).await?;
                Ok(Report::new(format!("Removed the RPC host of {}.", target.description)))
            }
        }
    }

    async fn install(&self, target: &OpenEnvironment, present: &[Service]) -> Result<Report> {
        let config = &self.config.rpc_host;
        let secret = self.secret()?;
        if config.http_port.is_some() && !target.is_hosted {
            return Err(no_url().and("Leave rpcHost.httpPort out of sprites.json."));
        }
        if config.http_port.is_some() && secret.is_none() {
            return Err(Error::Config(format!(
                "rpcHost.httpPort makes Pi reachable through the Sprite's URL, so it needs a secret: set {}",
                config.secret_env
            )));
        }
        let is_guarded =
            |old: &Service| old.definition.name == SERVICE && old.definition.env.contains_key("RPC_SECRET");
        if secret.is_none() && present.iter().any(is_guarded) {
            let detail = format!("{} is not set, so whoever reaches its port could drive it.", config.secret_env);
            self.confirmation.require(format!("Drop the secret of the RPC host in {}?", target.description), detail)?;
        }
        let found = self.look_for(target, "command -v node").await?.ok_or_else(|| {
            Error::Failed(format!("the RPC host needs Node.js, and {} has no node; install it", target.description))
        })?;
        // Named by its content, so that a new version makes a new definition.
        let directory =
            format!("{}/.local/share/pi-run-code/v1", target.remote.facts().await?.home.trim_end_matches('/'));
        let script = format!("{directory}/rpc-host-{}.mjs", &blake3::hash(SCRIPT.as_bytes()).to_hex()[..12]);
        let mut env = BTreeMap::from([
            ("PORT".into(), config.port.to_string()),
            ("PI_COMMAND".into(), config.pi_command.clone()),
        ]);
        env.extend(config.http_port.map(|port| ("HTTP_PORT".into(), port.to_string())));
        env.extend(secret.map(|secret| ("RPC_SECRET".into(), secret.into())));
        env.extend(self.look_for(target, r#"echo "$PATH""#).await?.map(|path| ("PATH".into(), path)));
        let definition = ServiceDefinition {
            name: SERVICE.into(),
            cmd: found,
            args: vec![script.clone()],
            env,
            dir: Some(target.cwd.clone()),
            needs: Vec::new(),
            http_port: config.http_port,
        };
        let wanted = (definition, Duration::ZERO);
        if let [line] = &exposures(present, std::slice::from_ref(&wanted))[..] {
            let detail = format!("{line}\nWhoever has the URL's sign-in and the secret can then run anything there.");
            self.confirmation.require(format!("Expose Pi in {}?", target.description), detail)?;
        }
        self.provide_pi(target).await?;
        let upload = setup_script("store_input", &[&script, &SCRIPT.len().to_string()]);
        self.sh_with_retries(target, "store the RPC host", &upload, SCRIPT.as_bytes()).await?;
        self.ensure_service(target, &wanted).await?;
        self.await_pi(target, &wanted.0).await?;
        Ok(status(target, &services::find(target, SERVICE).await?).await)
    }

    fn secret(&self) -> Result<Option<&str>> {
        let name = &self.config.rpc_host.secret_env;
        let Some(secret) = self.machine.variable(name).map(str::trim).filter(|secret| !secret.is_empty()) else {
            return Ok(None);
        };
        if self.config.token(&self.machine) == Some(secret) {
            return Err(Error::Config(format!("{name} holds the Sprites token, which never goes into an environment")));
        }
        if !secret.bytes().all(|byte| byte.is_ascii_graphic() || byte == b' ') {
            return Err(Error::Config(format!("{name} goes in an HTTP header, so it must be one line of ASCII")));
        }
        Ok(Some(secret))
    }

    /// Gives the last line that a question prints, in the shell that jobs get.
    async fn look_for(&self, target: &OpenEnvironment, question: &str) -> Result<Option<String>> {
        let shell: &[&str] = if target.is_hosted { &["bash", "-l"] } else { &["sh"] };
        let script = setup_script("ask_shell", &[&[question], shell].concat());
        let answer = self.sh_with_retries(target, "look for a program", &script, b"").await?;
        Ok(answer.lines().last().filter(|line| line.contains('/')).map(Into::into))
    }

    async fn provide_pi(&self, target: &OpenEnvironment) -> Result<()> {
        let command = &self.config.rpc_host.pi_command;
        let question = format!("set -- {command}; command -v \"$1\"");
        if self.look_for(target, &question).await?.is_some() {
            return Ok(());
        }
        self.say(&format!("Installing {PI_PACKAGE} in {}", target.name));
        let install = &format!(r#"npm install --global --prefix "$HOME/.local" {PI_PACKAGE}"#);
        let outcome =
            self.run_job(target, Job { kind: "install", command: install, ..Job::default() }, "", 8000).await?;
        if self.look_for(target, &question).await?.is_none() {
            return Err(Error::Failed(format!(
                "{}npm {}, and {} has no {command}. Install Pi there, or set rpcHost.piCommand",
                outcome.shown(),
                outcome.verdict(),
                target.description
            )));
        }
        Ok(())
    }

    /// The host listens at once. Only an answer shows that Pi works.
    async fn await_pi(&self, target: &OpenEnvironment, definition: &ServiceDefinition) -> Result<()> {
        let (began, restarts) = (Instant::now(), services::find(target, SERVICE).await?.restart_count);
        loop {
            if request(target, definition, "POST /rpc", r#"{"type":"get_state"}"#).await.is_some() {
                return Ok(());
            }
            let service = services::find(target, SERVICE).await?;
            if service.status == "failed" || service.restart_count > restarts || began.elapsed() > START_PATIENCE {
                let log = target.environment.service_log(SERVICE, 30).await?;
                return Err(Error::Failed(format!(
                    "{}\nPi does not answer in {}. The service {SERVICE} goes on trying until it is removed",
                    tail(log.trim_end(), 8000),
                    target.description
                )));
            }
            sleep(Duration::from_millis(200)).await;
        }
    }
}

fn port_of(definition: &ServiceDefinition) -> u16 {
    definition.env.get("PORT").and_then(|port| port.parse().ok()).unwrap_or(43120)
}

async fn status(target: &OpenEnvironment, Service { definition, status, .. }: &Service) -> Report {
    let pid = request(target, definition, "GET /health", "").await.and_then(|health| health["piPid"].as_u64());
    let health = pid.map_or("does not answer".into(), |pid| format!("answers, with Pi as process {pid}"));
    let port = port_of(definition);
    let mut text =
        format!("The RPC host of {} is {status} and {health}.\nA proxy reaches it on port {port}", target.description);
    text.extend(definition.http_port.map(|port| format!(", and the Sprite's URL on port {port}")));
    text += if definition.env.contains_key("RPC_SECRET") { ". Every route needs the bearer secret." } else { "." };
    Report::new(text).with("installed", true).with("healthy", pid.is_some()).with("piPid", pid).with("port", port)
}

/// Sends a request to the RPC host, and gives the body if the status is 200.
async fn request(target: &OpenEnvironment, definition: &ServiceDefinition, route: &str, body: &str) -> Option<Value> {
    let bearer = definition.env.get("RPC_SECRET").map(|secret| format!("Authorization: Bearer {secret}\r\n"));
    // With HTTP/1.0 the answer is not chunked, and ends with the connection.
    let head = format!("{route} HTTP/1.0\r\nHost: localhost\r\n{}", bearer.unwrap_or_default());
    let exchange = async {
        let mut connection = target.remote.connect(port_of(definition)).await.ok()??;
        connection.write_all(format!("{head}Content-Length: {}\r\n\r\n{body}", body.len()).as_bytes()).await.ok()?;
        connection.flush().await.ok()?;
        let mut answer = Vec::new();
        _ = connection.take(1 << 20).read_to_end(&mut answer).await;
        let answer = String::from_utf8_lossy(&answer);
        let (head, body) = answer.split_once("\r\n\r\n")?;
        serde_json::from_str(body).ok().filter(|_| head.split(' ').nth(1) == Some("200"))
    };
    timeout(ANSWER_PATIENCE, exchange).await.ok()?
}
