//! A Pi that the environment keeps running, behind HTTP.

use std::collections::BTreeMap;
use std::time::Duration;

use run_code_backends::quote;
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{Instant, sleep, timeout};

use super::definitions::{exposures, no_url};
use super::jobs::Job;
use super::services;
use crate::operation::RpcAction;
use crate::place::Place;
use crate::provider::{Definition, Service};
use crate::report::tail;
use crate::{Error, Report, Result, Workbench};

const SERVICE: &str = "pi-rpc-host";
const SCRIPT: &str = include_str!("rpc-host.mjs");
const PI_PACKAGE: &str = "@earendil-works/pi-coding-agent";
const START_PATIENCE: Duration = Duration::from_secs(90);
const ANSWER_PATIENCE: Duration = Duration::from_secs(35);

impl Workbench {
    pub(crate) async fn rpc_host(&self, place: &Place, action: RpcAction) -> Result<Report> {
        let present = place.environment.services().await?;
        let service = present.iter().find(|service| service.definition.name == SERVICE);
        let missing = format!("The RPC host is not installed in {}.", place.description);
        match (action, service) {
            (RpcAction::Install, _) => self.install(place, &present).await,
            (RpcAction::Status, None) => Ok(Report::new(missing).with("installed", false).with("healthy", false)),
            (_, None) => Err(Error::NotFound(format!("{missing} Run: {} rpc {} install", self.command(), place.name))),
            (RpcAction::Status, Some(service)) => Ok(status(place, service).await),
            (RpcAction::Proxy { local_port }, Some(service)) => {
                let local_port = local_port.unwrap_or(self.config.rpc_host.local_port);
                self.open_proxy(place, port_of(&service.definition), local_port).await
            }
            (RpcAction::Remove, Some(_)) => {
                let question = format!("Remove the RPC host of {}?", place.description);
                self.gate.confirm(question, "Its Pi ends. The sessions in ~/.pi/sessions stay.")?;
                self.delete_service(place, SERVICE).await?;
                Ok(Report::new(format!("Removed the RPC host of {}.", place.description)))
            }
        }
    }

    async fn install(&self, place: &Place, present: &[Service]) -> Result<Report> {
        let config = &self.config.rpc_host;
        let secret = self.secret()?;
        if config.http_port.is_some() && !place.is_hosted {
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
            self.gate.confirm(format!("Drop the secret of the RPC host in {}?", place.description), detail)?;
        }
        let found = self.look_for(place, "command -v node").await?.ok_or_else(|| {
            Error::Failed(format!("the RPC host needs Node.js, and {} has no node; install it", place.description))
        })?;
        // Named by its content, so that a new version makes a new definition.
        let directory =
            format!("{}/.local/share/pi-run-code/v1", place.remote.facts().await?.home.trim_end_matches('/'));
        let script = format!("{directory}/rpc-host-{}.mjs", &blake3::hash(SCRIPT.as_bytes()).to_hex()[..12]);
        let mut env = BTreeMap::from([
            ("PORT".into(), config.port.to_string()),
            ("PI_COMMAND".into(), config.pi_command.clone()),
        ]);
        env.extend(config.http_port.map(|port| ("HTTP_PORT".into(), port.to_string())));
        env.extend(secret.map(|secret| ("RPC_SECRET".into(), secret.into())));
        env.extend(self.look_for(place, r#"echo "$PATH""#).await?.map(|path| ("PATH".into(), path)));
        let definition = Definition {
            name: SERVICE.into(),
            cmd: found,
            args: vec![script.clone()],
            env,
            dir: Some(place.cwd.clone()),
            needs: Vec::new(),
            http_port: config.http_port,
        };
        let wanted = (definition, Duration::ZERO);
        if let [line] = &exposures(present, std::slice::from_ref(&wanted))[..] {
            let detail = format!("{line}\nWhoever has the URL's sign-in and the secret can then run anything there.");
            self.gate.confirm(format!("Expose Pi in {}?", place.description), detail)?;
        }
        self.provide_pi(place).await?;
        let (directory, script, length) = (quote(&directory), quote(&script), SCRIPT.len());
        let upload = format!(
            "mkdir -p {directory} && cat >{script}.$$ && [ $(wc -c <{script}.$$) = {length} ] && mv {script}.$$ {script}"
        );
        self.persist(place, "store the RPC host", &upload, SCRIPT.as_bytes()).await?;
        self.ensure_service(place, &wanted).await?;
        self.await_pi(place, &wanted.0).await?;
        Ok(status(place, &services::find(place, SERVICE).await?).await)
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

    /// The last line that a question prints, in the shell that jobs get.
    async fn look_for(&self, place: &Place, question: &str) -> Result<Option<String>> {
        let question = quote(&format!("PATH=$PATH:$HOME/.local/bin; {question}"));
        let script = format!("{} -c {question} || :", if place.is_hosted { "bash -l" } else { "sh" });
        let answer = self.persist(place, "look for a program", &script, b"").await?;
        Ok(answer.lines().last().filter(|line| line.contains('/')).map(Into::into))
    }

    async fn provide_pi(&self, place: &Place) -> Result<()> {
        let command = &self.config.rpc_host.pi_command;
        let question = format!("set -- {command}; command -v \"$1\"");
        if self.look_for(place, &question).await?.is_some() {
            return Ok(());
        }
        self.say(&format!("Installing {PI_PACKAGE} in {}", place.name));
        let install = &format!(r#"npm install --global --prefix "$HOME/.local" {PI_PACKAGE}"#);
        let outcome =
            self.run_job(place, Job { kind: "install", command: install, ..Job::default() }, "", 8000).await?;
        if self.look_for(place, &question).await?.is_none() {
            return Err(Error::Failed(format!(
                "{}npm {}, and {} has no {command}. Install Pi there, or set rpcHost.piCommand",
                outcome.shown(),
                outcome.verdict(),
                place.description
            )));
        }
        Ok(())
    }

    /// The host listens at once. Only an answer shows that Pi works.
    async fn await_pi(&self, place: &Place, definition: &Definition) -> Result<()> {
        let (began, restarts) = (Instant::now(), services::find(place, SERVICE).await?.restart_count);
        loop {
            if request(place, definition, "POST /rpc", r#"{"type":"get_state"}"#).await.is_some() {
                return Ok(());
            }
            let service = services::find(place, SERVICE).await?;
            if service.status == "failed" || service.restart_count > restarts || began.elapsed() > START_PATIENCE {
                let log = place.environment.service_log(SERVICE, 30).await?;
                return Err(Error::Failed(format!(
                    "{}\nPi does not answer in {}. The service {SERVICE} goes on trying until it is removed",
                    tail(log.trim_end(), 8000),
                    place.description
                )));
            }
            sleep(Duration::from_millis(200)).await;
        }
    }
}

fn port_of(definition: &Definition) -> u16 {
    definition.env.get("PORT").and_then(|port| port.parse().ok()).unwrap_or(43120)
}

async fn status(place: &Place, Service { definition, status, .. }: &Service) -> Report {
    let pid = request(place, definition, "GET /health", "").await.and_then(|health| health["piPid"].as_u64());
    let health = pid.map_or("does not answer".into(), |pid| format!("answers, with Pi as process {pid}"));
    let port = port_of(definition);
    let mut text =
        format!("The RPC host of {} is {status} and {health}.\nA proxy reaches it on port {port}", place.description);
    text.extend(definition.http_port.map(|port| format!(", and the Sprite's URL on port {port}")));
    text += if definition.env.contains_key("RPC_SECRET") { ". Every route needs the bearer secret." } else { "." };
    Report::new(text).with("installed", true).with("healthy", pid.is_some()).with("piPid", pid).with("port", port)
}

/// The body of a 200.
async fn request(place: &Place, definition: &Definition, route: &str, body: &str) -> Option<Value> {
    let bearer = definition.env.get("RPC_SECRET").map(|secret| format!("Authorization: Bearer {secret}\r\n"));
    // With HTTP/1.0 the answer is not chunked, and ends with the connection.
    let head = format!("{route} HTTP/1.0\r\nHost: localhost\r\n{}", bearer.unwrap_or_default());
    let exchange = async {
        let mut connection = place.remote.connect(port_of(definition)).await.ok()??;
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
