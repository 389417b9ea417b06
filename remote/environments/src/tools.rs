//! The tools that models get, in Pi and over MCP alike.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::operation::{Action, JobAction, Operation, PolicyAction, RpcAction, SELECTED, ServiceAction};
use crate::{Asker, Error, Report, Request, Result, ServiceDefinition, background, safeguards};

/// Under the five minutes after which some clients give up.
const WAIT_SECONDS: u64 = 240;
const POLL_SECONDS: u64 = 60;

/// Lists the tools. Each has `name`, `title`, `description`, `inputSchema`, `readOnly` and `destructive`.
pub fn definitions() -> Vec<Value> {
    serde_json::from_str(include_str!("tools.json")).expect("tools.json is a list")
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Parameters {
    action: Option<String>,
    name: Option<String>,
    cwd: Option<String>,
    session_id: Option<String>,
    comment: Option<String>,
    id: Option<String>,
    command: Option<String>,
    args: Option<Vec<String>>,
    dir: Option<String>,
    env: Option<BTreeMap<String, String>>,
    needs: Option<Vec<String>>,
    http_port: Option<u16>,
    lines: Option<u32>,
    domain: Option<String>,
    mode: Option<String>,
    tasks: Option<Vec<String>>,
    count: Option<u8>,
    local_port: Option<u16>,
    local: Option<bool>,
    other_id: Option<String>,
    source: Option<String>,
    destination: Option<String>,
    branch: Option<String>,
}

pub enum Call {
    Request(Request),
    /// The front is to select the environment that the operation gives.
    Select {
        operation: Operation,
        cwd: Option<String>,
    },
    /// The front is to act on this machine again.
    Local,
}

impl Call {
    pub fn parse(tool: &str, parameters: &Value) -> Result<Self> {
        let definitions = definitions();
        let Some(schema) = definitions.iter().find(|known| known["name"] == tool).map(|known| &known["inputSchema"])
        else {
            let names = Vec::from_iter(definitions.iter().filter_map(|known| known["name"].as_str())).join(", ");
            return Err(Error::Usage(format!("there is no tool {tool:?}; there are {names}")));
        };
        let invalid = |why: String| Error::Usage(format!("invalid arguments for {tool}: {why}"));
        let given = parameters.as_object().ok_or_else(|| invalid("give one JSON object".into()))?;
        safeguards::refuse_to_models(tool, parameters["action"].as_str().unwrap_or_default())?;
        if let Some(unknown) = given.keys().find(|key| schema["properties"].get(key).is_none()) {
            let known = schema["properties"].as_object().into_iter().flat_map(|known| known.keys().cloned());
            return Err(invalid(format!("it has no {unknown:?}, only {}", Vec::from_iter(known).join(", "))));
        }
        let given = Parameters::deserialize(parameters).map_err(|error| invalid(error.to_string()))?;
        let choice = if tool == "sprite_workers" { "mode" } else { "action" };
        given.call(tool).map_err(|missing| match missing {
            Some(name) => invalid(format!("this needs {name:?}")),
            None => invalid(format!("{choice:?} must be one of {}", schema["properties"][choice]["enum"])),
        })
    }

    /// Tells the front what to select. It knows how.
    pub fn selecting(report: Report, cwd: Option<String>) -> Report {
        if !report.ok {
            return report;
        }
        let field = |name: &str| report.fields.get(name).cloned().unwrap_or_default();
        let cwd = cwd.map_or_else(|| field("cwd"), Value::from);
        let text = format!("{}\nIt is now selected, with the working directory {cwd}.", report.text);
        let select = serde_json::json!({ "backend": field("backend"), "name": field("name"), "cwd": cwd });
        Report { fields: report.fields, ..Report::new(text) }.with("select", select)
    }
}

impl Parameters {
    /// The error names the parameter that is missing, or is `None` for an action that does not exist.
    fn call(self, tool: &str) -> std::result::Result<Call, Option<&'static str>> {
        // Models fill in parameters that they do not mean with empty strings.
        let some = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
        let need = |text: Option<String>, name| some(text).ok_or(Some(name));
        let on = |action| Operation::On { name: SELECTED.into(), action };
        let (service, policy) = (|action| on(Action::Service(action)), |action| on(Action::Policy(action)));
        let (rpc, job) = (|action| on(Action::Rpc(action)), |action| on(Action::Job(action)));
        let (asker, local) = (Asker::Model, (self.local == Some(true)).then_some(Asker::Model));
        let action = self.action.or(self.mode).unwrap_or_default();
        let operation = match (tool.trim_start_matches("sprite_"), action.as_str()) {
            ("manage", "status") => Operation::Status,
            ("manage", "list") => Operation::List { prefix: String::new() },
            ("manage", "local") => return Ok(Call::Local),
            ("manage", "create" | "select") => {
                let (name, cwd) = (need(self.name, "name")?, some(self.cwd));
                if cwd.as_ref().is_some_and(|cwd| !cwd.starts_with('/')) {
                    return Err(Some("cwd, as an absolute path"));
                }
                let operation = if action == "create" { Operation::Create { name } } else { Operation::Get { name } };
                return Ok(Call::Select { operation, cwd });
            }
            ("manage", "sessions") => on(Action::Sessions),
            ("manage", "kill_session") => on(Action::KillSession { id: need(self.session_id, "sessionId")? }),
            ("checkpoint", "create") => on(Action::Checkpoint { comment: self.comment.unwrap_or_default() }),
            ("checkpoint", "list") => on(Action::Checkpoints { id: None }),
            ("checkpoint", "get") => on(Action::Checkpoints { id: Some(need(self.id, "id")?) }),
            ("checkpoint", "diff") => {
                on(Action::CompareCheckpoints { from: need(self.id, "id")?, to: some(self.other_id) })
            }
            ("transfer", "push" | "pull") => {
                let action = if action == "push" { Action::Push(asker) } else { Action::Pull(asker) };
                Operation::On { name: some(self.name).unwrap_or_else(|| SELECTED.into()), action }
            }
            ("transfer", "copy") => Operation::Copy {
                source: need(self.source, "source")?,
                destination: need(self.destination, "destination")?,
                asker,
            },
            ("transfer", "pull_task") => {
                Operation::PullTask { id: need(self.id, "id")?, branch: some(self.branch), asker }
            }
            ("service", "list") => service(ServiceAction::List),
            ("service", "reconcile") => service(ServiceAction::Reconcile),
            ("service", "get") => service(ServiceAction::Get { service: need(self.name, "name")? }),
            ("service", "start") => service(ServiceAction::Start { service: need(self.name, "name")?, watch: None }),
            ("service", "stop") => service(ServiceAction::Stop { service: need(self.name, "name")? }),
            ("service", "restart") => {
                service(ServiceAction::Restart { service: need(self.name, "name")?, watch: None })
            }
            ("service", "logs") => {
                service(ServiceAction::Logs { service: need(self.name, "name")?, lines: self.lines })
            }
            ("service", "create") => {
                let definition = ServiceDefinition {
                    name: need(self.name, "name")?,
                    cmd: need(self.command, "command")?,
                    args: self.args.unwrap_or_default(),
                    env: self.env.unwrap_or_default(),
                    dir: some(self.dir),
                    needs: self.needs.unwrap_or_default(),
                    http_port: self.http_port,
                };
                service(ServiceAction::Create { definition, watch: None })
            }
            ("policy", "get") => policy(PolicyAction::Show),
            ("policy", "allow") => policy(PolicyAction::Allow { domain: need(self.domain, "domain")? }),
            ("policy", "deny") => policy(PolicyAction::Deny { domain: need(self.domain, "domain")? }),
            ("policy", "defaults") => policy(PolicyAction::Defaults),
            ("policy", "apply_config") => policy(PolicyAction::Apply),
            ("bootstrap", _) => Operation::Bootstrap { name: some(self.name), local },
            ("ci", _) => Operation::Ci { name: some(self.name), command: some(self.command), local },
            ("workers", "shell" | "agent") => {
                let tasks = self.tasks.ok_or(Some("tasks"))?;
                Operation::Workers { is_agent: action == "agent", tasks, count: self.count, local }
            }
            ("rpc_host", "status") => rpc(RpcAction::Status),
            ("rpc_host", "install") => rpc(RpcAction::Install),
            ("rpc_host", "proxy") => rpc(RpcAction::Proxy { local_port: self.local_port }),
            ("job", "list") => job(JobAction::List),
            ("job", "start") => job(JobAction::Start { command: need(self.command, "command")? }),
            ("job", "poll" | "cancel") => {
                let id = need(self.id, "id")?;
                match (background::is_id(&id), action == "poll") {
                    (true, true) => return Ok(Call::Request(Request::Poll { id, seconds: Some(POLL_SECONDS) })),
                    (true, false) => return Ok(Call::Request(Request::Cancel { id })),
                    (false, true) => job(JobAction::Poll { id, seconds: POLL_SECONDS }),
                    (false, false) => job(JobAction::Cancel { id }),
                }
            }
            _ => return Err(None),
        };
        Ok(Call::Request(Request::Perform { operation, seconds: Some(WAIT_SECONDS) }))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_action_that_a_schema_offers_is_understood() {
        for tool in definitions() {
            let (name, properties) = (tool["name"].as_str().unwrap(), &tool["inputSchema"]["properties"]);
            let example = |schema: &Value| match schema["type"].as_str().unwrap() {
                "string" => json!("/text"),
                "integer" => json!(1),
                "boolean" => json!(true),
                "array" => json!(["text"]),
                _ => json!({ "A": "b" }),
            };
            let all = properties.as_object().unwrap().iter().map(|(key, schema)| (key.clone(), example(schema)));
            let mut parameters = Value::from_iter(all);
            let Some(choice) = ["action", "mode"].into_iter().find(|key| properties.get(key).is_some()) else {
                assert!(Call::parse(name, &parameters).is_ok(), "{name}");
                continue;
            };
            assert!(matches!(Call::parse(name, &parameters), Err(Error::Usage(why)) if why.contains("must be one of")));
            for action in properties[choice]["enum"].as_array().unwrap() {
                parameters[choice] = action.clone();
                assert!(Call::parse(name, &parameters).is_ok(), "{name} {action}");
            }
        }
    }
}
