//! From the words of a command line to what they ask for. They are those of Pi's slash commands.

use std::str::FromStr;

use run_code_environments::{
    Action, Asker, Error, JobAction, Operation, PolicyAction, Request, Result, RpcAction, ServiceAction,
    ServiceDefinition, shell_line,
};
use serde_json::Value;

use super::arguments::{EnvCommand, ServiceOptions};

/// A line of standard input may be this long.
const MAX_INPUT_BYTES: u64 = 32 << 20;

pub enum Asked {
    Request(Request),
    Tools,
    Mentions,
    Tool { tool: String, parameters: Value },
}

fn usage<T>(forms: &str) -> Result<T> {
    Err(Error::Usage(format!("usage: {forms}")))
}

fn number<T: FromStr>(what: &str, word: &str) -> Result<T> {
    word.parse().map_err(|_| Error::Usage(format!("{word:?} is not {what}")))
}

fn borrowed(words: &[String]) -> Vec<&str> {
    words.iter().map(String::as_str).collect()
}

/// One word is a command for a shell. Several are a program and its arguments.
fn command_of(words: &[String]) -> String {
    if let [whole] = words { whole.clone() } else { shell_line(words) }
}

fn json<T: serde::de::DeserializeOwned>(given: &str) -> Result<T> {
    use std::io::{BufRead, Read};
    let mut text = given.to_owned();
    if given == "-" {
        text.clear();
        let read = std::io::stdin().lock().take(MAX_INPUT_BYTES).read_line(&mut text);
        read.map_err(|error| Error::Usage(format!("cannot read standard input: {error}")))?;
    }
    serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| Error::Usage(format!("the parameters are not one JSON object of at most 32 MB: {error}")))
}

pub fn asked(command: EnvCommand, seconds: Option<u64>) -> Result<Asked> {
    let on = |name, action| Operation::On { name, action };
    let asker = Asker::Person;
    let operation = match command {
        EnvCommand::Tools => return Ok(Asked::Tools),
        EnvCommand::Mentions => return Ok(Asked::Mentions),
        EnvCommand::Tool { tool, parameters } => return Ok(Asked::Tool { tool, parameters: json(&parameters)? }),
        EnvCommand::Poll { id } => return Ok(Asked::Request(Request::Poll { id, seconds })),
        EnvCommand::Cancel { id } => return Ok(Asked::Request(Request::Cancel { id })),
        EnvCommand::Perform => json("-")?,
        EnvCommand::AutoCheckpoint { tool, parameters } => {
            Operation::AutoCheckpoint { tool, parameters: json(&parameters)? }
        }
        EnvCommand::Status => Operation::Status,
        EnvCommand::List { prefix } => Operation::List { prefix },
        EnvCommand::Create { name } => Operation::Create { name },
        EnvCommand::Get { name } => Operation::Get { name },
        EnvCommand::Destroy { name } => Operation::Destroy { name },
        EnvCommand::Smoke { name, cleanup } => Operation::Smoke { name, cleanup },
        EnvCommand::Bootstrap { name, local } => Operation::Bootstrap { name, local: local.then_some(asker) },
        EnvCommand::Ci { name, command, local } => {
            let command = Some(command_of(&command)).filter(|command| !command.is_empty());
            Operation::Ci { name, command, local: local.then_some(asker) }
        }
        EnvCommand::Stop { name } => Operation::Stop { name },
        EnvCommand::Push { name } => on(name, Action::Push(asker)),
        EnvCommand::Pull { name } => on(name, Action::Pull(asker)),
        EnvCommand::Cp { source, destination } => Operation::Copy { source, destination, asker },
        EnvCommand::Exec { name, command } => on(name, Action::Exec { command }),
        EnvCommand::Checkpoint { name, comment } => on(name, Action::Checkpoint { comment: comment.join(" ") }),
        EnvCommand::Checkpoints { name, words } => on(name, checkpoints(&words)?),
        EnvCommand::Restore { name, id } => on(name, Action::Restore { id }),
        EnvCommand::Services { name } => on(name, Action::Service(ServiceAction::List)),
        EnvCommand::Service { name, words, options } => on(name, Action::Service(service(&words, options)?)),
        EnvCommand::Proxy { name, remote, local } => on(name, Action::Proxy { remote_port: remote, local_port: local }),
        EnvCommand::Policy { name, words } => on(name, Action::Policy(policy(&words)?)),
        EnvCommand::Rpc { name, words } => on(name, Action::Rpc(rpc(&words)?)),
        EnvCommand::Job { name, words } => on(name, Action::Job(job(&words, seconds.unwrap_or(0))?)),
        EnvCommand::Sessions { name, words } => match borrowed(&words)[..] {
            [] | ["list"] => on(name, Action::Sessions),
            ["kill", id] => on(name, Action::KillSession { id: id.into() }),
            _ => return usage("sessions [kill ID]"),
        },
        EnvCommand::Workers { words, count, local } => match borrowed(&words)[..] {
            [] | ["status"] => Operation::WorkersStatus,
            [mode @ ("shell" | "agent"), _, ..] => Operation::Workers {
                is_agent: mode == "agent",
                tasks: words[1..].to_vec(),
                count,
                local: local.then_some(asker),
            },
            ["pull", id] | ["pull", id, _] => {
                Operation::PullTask { id: id.into(), branch: words.get(2).cloned(), asker }
            }
            _ => return usage("workers [status | shell TASK... | agent PROMPT... | pull ID [BRANCH]]"),
        },
    };
    Ok(Asked::Request(Request::Perform { operation, seconds }))
}

fn checkpoints(words: &[String]) -> Result<Action> {
    Ok(match borrowed(words)[..] {
        ["diff", from] | ["diff", from, _] => {
            Action::CompareCheckpoints { from: from.into(), to: words.get(2).cloned() }
        }
        ["delete", id] => Action::DeleteCheckpoint { id: id.into() },
        [] | [_] if !matches!(borrowed(words)[..], ["diff" | "delete"]) => {
            Action::Checkpoints { id: words.first().cloned() }
        }
        _ => return usage("checkpoints [ID | diff ID [ID] | delete ID]"),
    })
}

fn service(words: &[String], options: ServiceOptions) -> Result<ServiceAction> {
    let ServiceOptions { dir, env, needs, http_port, duration: watch } = options;
    let defines = dir.is_some() || http_port.is_some() || !env.is_empty() || !needs.is_empty();
    Ok(match borrowed(words)[..] {
        ["create", name, cmd, ..] => {
            let (name, cmd, args, env) = (name.into(), cmd.into(), words[3..].to_vec(), env.into_iter().collect());
            ServiceAction::Create {
                definition: ServiceDefinition { name, cmd, args, env, dir, needs, http_port },
                watch,
            }
        }
        _ if defines => {
            return usage("--dir, --env, --needs and --http-port go with: create SERVICE PROGRAM [ARGS...]");
        }
        [] | ["list"] => ServiceAction::List,
        ["reconcile"] => ServiceAction::Reconcile,
        ["get", name] => ServiceAction::Get { service: name.into() },
        ["start", name] => ServiceAction::Start { service: name.into(), watch },
        ["restart", name] => ServiceAction::Restart { service: name.into(), watch },
        ["stop", name] => ServiceAction::Stop { service: name.into() },
        ["delete", name] => ServiceAction::Delete { service: name.into() },
        ["logs", name] => ServiceAction::Logs { service: name.into(), lines: None },
        ["logs", name, lines] => {
            ServiceAction::Logs { service: name.into(), lines: Some(number("a number of lines", lines)?) }
        }
        _ => {
            return usage(
                "service [list | get SERVICE | create SERVICE PROGRAM [ARGS...] | start SERVICE | stop SERVICE | \
                 restart SERVICE | logs SERVICE [LINES] | delete SERVICE | reconcile]",
            );
        }
    })
}

fn policy(words: &[String]) -> Result<PolicyAction> {
    Ok(match borrowed(words)[..] {
        [] | ["show"] => PolicyAction::Show,
        ["allow", domain] => PolicyAction::Allow { domain: domain.into() },
        ["deny", domain] => PolicyAction::Deny { domain: domain.into() },
        ["defaults"] => PolicyAction::Defaults,
        ["apply"] => PolicyAction::Apply,
        ["unrestricted"] => PolicyAction::Unrestricted,
        _ => return usage("policy [show | allow DOMAIN | deny DOMAIN | defaults | apply | unrestricted]"),
    })
}

fn rpc(words: &[String]) -> Result<RpcAction> {
    Ok(match borrowed(words)[..] {
        [] | ["status"] => RpcAction::Status,
        ["install"] => RpcAction::Install,
        ["proxy"] => RpcAction::Proxy { local_port: None },
        ["proxy", port] => RpcAction::Proxy { local_port: Some(number("a port from 0 to 65535", port)?) },
        ["remove"] => RpcAction::Remove,
        _ => return usage("rpc [status | install | proxy [LOCAL-PORT] | remove]"),
    })
}

fn job(words: &[String], seconds: u64) -> Result<JobAction> {
    Ok(match borrowed(words)[..] {
        [] | ["list"] => JobAction::List,
        ["start", _, ..] => JobAction::Start { command: command_of(&words[1..]) },
        ["poll", id] => JobAction::Poll { id: id.into(), seconds },
        ["cancel", id] => JobAction::Cancel { id: id.into() },
        _ => return usage("job [list | start COMMAND... | poll ID | cancel ID]"),
    })
}
