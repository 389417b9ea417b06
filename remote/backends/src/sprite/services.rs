//! Programs that a Sprite keeps running.

use std::time::Duration;

use reqwest::Method;
use run_code_config::ServiceDefinition;
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::{Map, Value, json};

use super::request::Request;
use super::{Error, ErrorKind, Result, Sprite, or_default};

const MAX_OUTPUT_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
pub struct Service {
    #[serde(flatten, deserialize_with = "definition_in_answer")]
    pub definition: ServiceDefinition,
    #[serde(default, deserialize_with = "or_default")]
    pub state: ServiceState,
}

/// Writes a definition as the API takes it. The name goes in the request's path.
pub fn service_body(ServiceDefinition { name: _, cmd, args, env, dir, needs, http_port }: &ServiceDefinition) -> Value {
    let env = Some(env).filter(|env| !env.is_empty());
    let mut body = json!({ "cmd": cmd, "args": args, "env": env, "dir": dir, "needs": needs, "http_port": http_port });
    body.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
    body
}

/// Reads a definition as the API gives it, which writes what is not set as `null`, an empty text or 0.
fn definition_in_answer<'de, D: Deserializer<'de>>(from: D) -> std::result::Result<ServiceDefinition, D::Error> {
    let mut fields = Map::deserialize(from)?;
    fields.retain(|_, value| !(value.is_null() || *value == "" || *value == 0));
    if let Some(port) = fields.remove("http_port") {
        fields.insert("httpPort".into(), port);
    }
    if !fields.contains_key("name") {
        return Err(de::Error::missing_field("name"));
    }
    serde_json::from_value(fields.into()).map_err(de::Error::custom)
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default)]
pub struct ServiceState {
    /// `stopped`, `starting`, `running`, `stopping` or `failed`.
    #[serde(deserialize_with = "or_default")]
    pub status: String,
    pub pid: Option<u32>,
    pub started_at: Option<String>,
    pub error: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub restart_count: u32,
}

/// What a service did while it was watched.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ServiceReport {
    /// Standard output and error together. Past a megabyte, only the end.
    pub output: String,
    /// This is set if it exited after its start, which the call itself does not count as a failure.
    pub exit_code: Option<i64>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Listing {
    Bare(Vec<Service>),
    Wrapped { services: Option<Vec<Service>> },
}

impl Sprite {
    pub async fn services(&self) -> Result<Vec<Service>> {
        Ok(match self.request(Method::GET, &["services"], "list the services of").json().await? {
            Some(Listing::Bare(services) | Listing::Wrapped { services: Some(services) }) => services,
            _ => Vec::new(),
        })
    }

    pub async fn service(&self, name: &str) -> Result<Option<Service>> {
        match self.service_request(Method::GET, name, None, "look up").json().await {
            Err(error) if error.kind == ErrorKind::NotFound => Ok(None),
            found => found.map(Some),
        }
    }

    /// Starts it, and watches it for a while. This never updates a service: one of that name with the
    /// same command stays as it is, and one with another is a [`ErrorKind::Conflict`]. Delete it first.
    pub async fn create_service(&self, definition: &ServiceDefinition, watch: Duration) -> Result<ServiceReport> {
        let request = self.service_request(Method::PUT, &definition.name, None, "create");
        report(watching(request.body(service_body(definition)), watch)).await
    }

    pub async fn start_service(&self, name: &str, watch: Duration) -> Result<ServiceReport> {
        report(watching(self.service_request(Method::POST, name, Some("start"), "start"), watch)).await
    }

    /// One that is stopped already is no error.
    pub async fn stop_service(&self, name: &str) -> Result<()> {
        match report(self.service_request(Method::POST, name, Some("stop"), "stop")).await {
            Err(error) if error.kind == ErrorKind::Conflict => Ok(()),
            stopped => stopped.map(drop),
        }
    }

    pub async fn restart_service(&self, name: &str, watch: Duration) -> Result<ServiceReport> {
        match report(watching(self.service_request(Method::POST, name, Some("restart"), "restart"), watch)).await {
            // Some versions of the service lack the route.
            Err(error) if error.kind == ErrorKind::NotFound => {
                self.stop_service(name).await?;
                self.start_service(name, watch).await
            }
            restarted => restarted,
        }
    }

    pub async fn delete_service(&self, name: &str) -> Result<()> {
        let mut request = self.service_request(Method::DELETE, name, None, "delete");
        match request.send().await {
            Err(error) if error.kind == ErrorKind::NotFound && request.lost_an_answer => Ok(()),
            answer => answer.map(drop),
        }
    }

    pub async fn service_logs(&self, name: &str, lines: usize) -> Result<String> {
        let request = self.service_request(Method::GET, name, Some("logs"), "read the log of");
        Ok(report(request.query("lines", lines)).await?.output)
    }

    fn service_request<'a>(&'a self, method: Method, name: &'a str, route: Option<&'a str>, verb: &str) -> Request<'a> {
        let path: Vec<&str> = ["services", name].into_iter().chain(route).collect();
        self.request(method, &path, &format!("{verb} the service {name} of"))
    }
}

fn watching(request: Request<'_>, watch: Duration) -> Request<'_> {
    let wait = request.wait.saturating_add(watch);
    request.query("duration", format!("{}ms", watch.as_millis())).waiting(wait)
}

async fn report(mut request: Request<'_>) -> Result<ServiceReport> {
    let mut report = ServiceReport::default();
    let mut unchanged = false;
    let add = |event: &Value| match event["type"].as_str() {
        Some("stdout" | "stderr") => {
            report.output.push_str(event["data"].as_str().unwrap_or_default());
            if report.output.len() > 2 * MAX_OUTPUT_BYTES {
                report.output.drain(..report.output.ceil_char_boundary(report.output.len() - MAX_OUTPUT_BYTES));
            }
        }
        // In a restart, an exit before this is that of the old process.
        Some("started") => report.exit_code = None,
        Some("exit") => report.exit_code = Some(event["exit_code"].as_i64().unwrap_or_default()),
        Some(_) => {}
        // When there is nothing to do, a bare message is the whole answer.
        None => unchanged = event["message"].is_string(),
    };
    if request.follow(add).await? || unchanged || report.exit_code.is_some() {
        Ok(report)
    } else {
        Err(Error::unanswered(&request.action, "its report ended early"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_definition_has_one_form_on_the_wire_and_another_in_storage() {
        let answer = json!({ "name": "web", "cmd": "npm", "args": null, "env": null, "dir": "", "http_port": 80 });
        let Service { definition, .. } = serde_json::from_value(answer).unwrap();
        assert_eq!(service_body(&definition).to_string(), r#"{"cmd":"npm","args":[],"needs":[],"http_port":80}"#);
        assert_eq!(
            json!(definition).to_string(),
            r#"{"name":"web","cmd":"npm","args":[],"env":{},"dir":null,"needs":[],"httpPort":80}"#
        );
    }
}
