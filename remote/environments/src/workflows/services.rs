//! Programs that the environment keeps running.

use std::time::Duration;

use serde_json::{Value, json};

use super::definitions::{Wanted, check, command_line, directory, duration, exposures, in_order, no_url};
use crate::open_environment::OpenEnvironment;
use crate::operation::ServiceAction;
use crate::provider::{Crash, Service};
use crate::report::{MAX_TEXT_BYTES, table, tail};
use crate::{Error, Executor, Report, Result, ServiceDefinition, names};

const DEFAULT_LINES: u32 = 100;

impl Executor {
    pub(crate) async fn service(&self, target: &OpenEnvironment, action: ServiceAction) -> Result<Report> {
        let environment = &target.environment;
        let (name, done) = match action {
            ServiceAction::List => return listing(target, String::new()).await,
            ServiceAction::Reconcile => {
                let wanted = self.configured_services(&target.cwd, target.is_hosted)?;
                self.confirm_exposure(target, &wanted).await?;
                let done = self.reconcile(target, &wanted).await?;
                let said = if wanted.is_empty() { "No services are configured.".into() } else { done.join("\n") };
                return listing(target, said + "\n").await;
            }
            ServiceAction::Logs { service, lines } => {
                find(target, &service).await?;
                let log = environment.service_log(&service, lines.unwrap_or(DEFAULT_LINES).max(1)).await?;
                let log = if log.trim().is_empty() { "The log is empty." } else { log.trim_end() };
                return Ok(Report::new(tail(log, MAX_TEXT_BYTES)));
            }
            ServiceAction::Delete { service } => {
                self.delete_service(target, &service).await?;
                return Ok(Report::new(format!("Deleted the service {service} of {}.", target.description)));
            }
            ServiceAction::Get { service } => (service, "is defined"),
            ServiceAction::Create { mut definition, watch } => {
                definition.dir = Some(directory(&target.cwd, definition.dir.as_deref()));
                check(&definition)?;
                if definition.http_port.is_some() && !target.is_hosted {
                    return Err(no_url());
                }
                let wanted = (definition, duration(watch.as_deref())?);
                self.confirm_exposure(target, std::slice::from_ref(&wanted)).await?;
                let done = self.ensure_service(target, &wanted).await?;
                (wanted.0.name, done)
            }
            ServiceAction::Stop { service } => {
                stop(target, &service).await?;
                (service, "was stopped")
            }
            ServiceAction::Start { service, watch } => {
                if find(target, &service).await?.status != "running" {
                    start(target, &service, duration(watch.as_deref())?).await?;
                }
                (service, "was started")
            }
            ServiceAction::Restart { service, watch } => {
                let watch = duration(watch.as_deref())?;
                stop(target, &service).await?;
                start(target, &service, watch).await?;
                (service, "was restarted")
            }
        };
        let service = find(target, &name).await?;
        let ServiceDefinition { env, dir, needs, .. } = &service.definition;
        let mut text = format!("The service {name} {done}:\n{}", table([row(&service)], ""));
        let variables = Vec::from_iter(env.keys().cloned());
        for (label, values) in [("in", dir.as_slice()), ("needs", needs), ("variables", &variables)] {
            if !values.is_empty() {
                text += &format!("\n{label}: {}", values.join(", "));
            }
        }
        Ok(Report::new(text).with("service", shown(&service)))
    }

    pub(crate) async fn delete_service(&self, target: &OpenEnvironment, name: &str) -> Result<()> {
        let service = find(target, name).await?;
        let all = target.environment.services().await?;
        if let Some(other) = all.iter().find(|other| other.definition.needs.iter().any(|need| need == name)) {
            return Err(Error::Refused(format!("the service {} needs {name}; delete it first", other.definition.name)));
        }
        let question = format!("Delete the service {name} of {}?", target.description);
        self.confirmation
            .require(question, format!("It stops, and does not come back: {}", command_line(&service.definition)))?;
        target.environment.delete_service(name).await
    }

    async fn confirm_exposure(&self, target: &OpenEnvironment, wanted: &[Wanted]) -> Result<()> {
        match exposures(&target.environment.services().await?, wanted).join("\n") {
            lines if lines.is_empty() => Ok(()),
            lines => self.confirmation.require(format!("Expose a service of {}?", target.description), lines),
        }
    }

    /// Brings up services that have been confirmed, leaves others alone, and says what it did.
    pub(crate) async fn reconcile(&self, target: &OpenEnvironment, wanted: &[Wanted]) -> Result<Vec<String>> {
        let mut done = Vec::new();
        for service in wanted {
            self.say(&format!("Bringing up the service {} in {}", service.0.name, target.name));
            done.push(format!("The service {} {}.", service.0.name, self.ensure_service(target, service).await?));
        }
        Ok(done)
    }

    pub(crate) async fn ensure_service(
        &self,
        target: &OpenEnvironment,
        (definition, watch): &Wanted,
    ) -> Result<&'static str> {
        let all = target.environment.services().await?;
        let named = |name: &str| all.iter().find(|each| each.definition.name == name);
        if let Some(missing) = definition.needs.iter().find(|need| named(need).is_none()) {
            return Err(Error::NotFound(format!("{} needs the service {missing}; create that first", definition.name)));
        }
        if definition.dir.as_ref() == Some(&target.cwd) {
            self.make_cwd(target).await?;
        }
        let (crash, done) = match named(&definition.name) {
            None => (target.environment.add_service(definition, *watch).await?, "was created"),
            Some(old) if old.definition != *definition => {
                let _whole = self.uninterrupted().await;
                (replace(target, &all, definition, *watch).await?, "was replaced")
            }
            Some(old) if old.status == "running" => (None, "is up to date"),
            Some(_) => (target.environment.start_service(&definition.name, *watch).await?, "was started"),
        };
        survived(target, &definition.name, crash).await.map(|()| done)
    }
}

/// A definition cannot be changed, and a service that others need cannot be deleted. So all of those are
/// taken down and put up again. If the new one is turned down, the old one comes back.
async fn replace(target: &OpenEnvironment, all: &[Service], new: &ServiceDefinition, watch: Duration) -> Result<Crash> {
    let environment = &target.environment;
    let afterwards = all.iter().map(|each| if each.definition.name == new.name { new } else { &each.definition });
    in_order(afterwards.collect(), |definition| definition).map_err(Error::Usage)?;
    let mut affected: Vec<&Service> = Vec::new();
    for service in in_order(all.iter().collect(), |service| &service.definition).map_err(Error::Usage)? {
        let ServiceDefinition { name, needs, .. } = &service.definition;
        if *name == new.name || affected.iter().any(|other| needs.contains(&other.definition.name)) {
            affected.push(service);
        }
    }
    let swapped = async {
        for service in affected.iter().rev() {
            environment.delete_service(&service.definition.name).await?;
        }
        environment.add_service(new, watch).await
    };
    let swapped = swapped.await;
    let put_back = async {
        let present = environment.services().await?;
        for Service { definition, status, .. } in &affected {
            if !present.iter().any(|each| each.definition.name == definition.name) {
                environment.add_service(definition, Duration::ZERO).await?;
                if status == "stopped" {
                    environment.stop_service(&definition.name).await?;
                }
            }
        }
        Ok::<(), Error>(())
    };
    match (swapped, put_back.await) {
        (Ok(crash), Ok(())) => Ok(crash),
        (Err(error), Ok(())) => Err(error.and("The services are as they were.")),
        (Err(error), _) | (_, Err(error)) => {
            let lines = Vec::from_iter(affected.iter().map(|service| shown(service).to_string())).join("\n");
            Err(error.and(&format!("These may be gone, and must then be created again:\n{lines}")))
        }
    }
}

pub async fn find(target: &OpenEnvironment, name: &str) -> Result<Service> {
    names::check("a service's name", name)?;
    let all = target.environment.services().await?;
    let names = Vec::from_iter(all.iter().map(|each| each.definition.name.as_str())).join(", ");
    let others = if all.is_empty() { "none".into() } else { names };
    let found = all.into_iter().find(|each| each.definition.name == name);
    found.ok_or_else(|| Error::NotFound(format!("{} has no service {name}; it has {others}", target.description)))
}

async fn start(target: &OpenEnvironment, name: &str, watch: Duration) -> Result<()> {
    survived(target, name, target.environment.start_service(name, watch).await?).await
}

pub async fn stop(target: &OpenEnvironment, name: &str) -> Result<()> {
    if find(target, name).await?.status == "stopped" { Ok(()) } else { target.environment.stop_service(name).await }
}

async fn survived(target: &OpenEnvironment, name: &str, crash: Crash) -> Result<()> {
    let Some(status) = crash else { return Ok(()) };
    let log = target.environment.service_log(name, 30).await.unwrap_or_else(|error| error.to_string());
    Err(Error::Failed(format!(
        "the service {name} ended with status {status} as it started. It is restarted until it is stopped or \
         replaced. Its log ends:\n{}",
        tail(log.trim_end(), 8000)
    )))
}

async fn listing(target: &OpenEnvironment, lead: String) -> Result<Report> {
    let all = target.environment.services().await?;
    let text = lead + &table(all.iter().map(row), "No services.");
    Ok(Report::new(text).with("services", Vec::from_iter(all.iter().map(shown))))
}

fn row(Service { definition, status, restart_count, .. }: &Service) -> [String; 4] {
    let route = definition.http_port.map(|port| format!(", URL to port {port}")).unwrap_or_default();
    [definition.name.clone(), status.clone(), format!("{restart_count} restarts{route}"), command_line(definition)]
}

/// Describes a service without the values of its variables, which may be secrets.
fn shown(service: &Service) -> Value {
    let ServiceDefinition { name, cmd, args, env, dir, needs, http_port } = &service.definition;
    json!({
        "name": name, "cmd": cmd, "args": args, "variables": Vec::from_iter(env.keys()), "dir": dir, "needs": needs,
        "httpPort": http_port, "status": service.status, "pid": service.pid, "restartCount": service.restart_count,
    })
}
