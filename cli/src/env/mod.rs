//! `pi-run-code env`.

mod arguments;
mod exec;
mod words;

use std::cell::Cell;
use std::io::{self, IsTerminal, Write};
use std::process::Command;
use std::sync::Arc;

use run_code_config::{Flags, Machine, Mentions, Project};
use run_code_environments::{
    Action, Confirmation, Dispatcher, Line, Operation, Reply, Report, Request, tool_definitions,
};
use run_code_policy::Front;
use run_code_sandbox::Launcher;
use tokio::io::{AsyncBufReadExt, BufReader};

pub use self::arguments::{AFTER_HELP, EnvArguments};
use self::words::Asked;
use crate::session::{block_on, interruption, is_unsandboxed};
use crate::{Fatal, USAGE_STATUS};

pub fn dispatcher(flags: Flags, progress: impl Fn(&str) + Send + Sync + 'static) -> Dispatcher {
    Dispatcher {
        flags,
        machine: Machine::of_this_process(),
        confirmation: Confirmation::default(),
        is_users_choice: false,
        is_unsandboxed: is_unsandboxed(),
        progress: Arc::new(progress),
        runner,
        launcher: || Launcher::binary("/proc/self/exe"),
    }
}

/// Makes a command of this binary that carries out a background run as this process would.
fn runner(Dispatcher { flags, confirmation, .. }: &Dispatcher) -> Command {
    let mut command = Command::new("/proc/self/exe");
    command
        .args(["env", "perform", "--json"])
        .args(confirmation.is_given.then_some("--yes"))
        .args(flags.to_arguments());
    command
        .args((flags.front == Front::Pi).then_some("--for-pi"))
        .args((flags.front == Front::Mcp).then_some("--for-mcp"));
    command
}

/// A reader that has gone away does not stop work that is half done.
fn print(line: &Line) {
    _ = writeln!(io::stdout(), "{}", serde_json::json!(line));
}

pub fn env(arguments: EnvArguments) -> Result<u8, Fatal> {
    let EnvArguments { command, json, yes, wait, for_pi, for_mcp, users_choice, flags } = arguments;
    let front = match (for_pi, for_mcp) {
        (true, _) => Front::Pi,
        (_, true) => Front::Mcp,
        _ => flags.front,
    };
    let mut dispatcher = dispatcher(Flags { front, ..flags }, move |text| match json {
        true => print(&Line::Progress { text: text.into() }),
        false => _ = writeln!(io::stderr(), "{text}"),
    });
    (dispatcher.confirmation.is_given, dispatcher.is_users_choice) = (yes, users_choice);
    let asked = match words::asked(command, wait) {
        Ok(asked) => asked,
        Err(error) => return Ok(show(error.into(), json, false)),
    };
    block_on(async {
        let signalled = Cell::new(None);
        let mut interrupted = Box::pin(interruption()?);
        let mut cancel = async || signalled.set(Some((&mut interrupted).await));
        let action = match &asked {
            Asked::Request(Request::Perform { operation: Operation::On { name, action }, .. }) => Some((name, action)),
            _ => None,
        };
        if let Some((name, Action::Exec { command })) = action.filter(|_| !json) {
            let status = exec::exec(&dispatcher, name, command.clone(), cancel()).await?;
            return Ok(signalled.get().unwrap_or(status));
        }
        let Reply { report, proxy } = loop {
            let answer = match &asked {
                Asked::Request(request) => dispatcher.answer(request.clone(), cancel()).await,
                Asked::Tool { tool, parameters } => dispatcher.call_tool(tool, parameters, wait, cancel()).await,
                Asked::Tools => tools().into(),
                Asked::Mentions => mentions(&dispatcher)?.into(),
            };
            let can_ask = !json && io::stdin().is_terminal() && io::stderr().is_terminal();
            let Some((question, detail)) = answer.report.question().filter(|_| can_ask) else { break answer };
            tokio::select! {
                is_confirmed = ask(question, detail) => dispatcher.confirmation.is_given = is_confirmed?,
                () = cancel() => {}
            }
            if !dispatcher.confirmation.is_given {
                _ = writeln!(io::stderr(), "Nothing was changed.");
                return Ok(signalled.get().unwrap_or(1));
            }
        };
        let status = show(report, json, matches!(action, Some((_, Action::Checkpoint { .. }))));
        if proxy.is_some() && signalled.get().is_none() {
            // A front that dies closes the pipe.
            let (mut input, mut nowhere) = (tokio::io::stdin(), tokio::io::sink());
            tokio::select! {
                _ = tokio::io::copy(&mut input, &mut nowhere), if json => {}
                () = cancel() => {}
            }
        }
        Ok(signalled.get().unwrap_or(status))
    })
}

fn tools() -> Report {
    let tools = tool_definitions();
    let line =
        |tool: &serde_json::Value| Some(format!("{}: {}", tool["name"].as_str()?, tool["description"].as_str()?));
    Report::new(Vec::from_iter(tools.iter().filter_map(line)).join("\n")).with("tools", tools)
}

fn mentions(Dispatcher { flags, machine, .. }: &Dispatcher) -> Result<Report, Fatal> {
    Ok(Report::new("").with("mentions", Mentions::find(&Project::find(flags, machine)?)))
}

async fn ask(question: &str, detail: &str) -> io::Result<bool> {
    write!(io::stderr(), "{detail}\n{question} [y/N] ")?;
    let mut answer = String::new();
    BufReader::new(tokio::io::stdin()).read_line(&mut answer).await?;
    Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}

/// Gives the exit status. With `only_id`, a script gets the bare id.
fn show(report: Report, json: bool, only_id: bool) -> u8 {
    let status = match report.error_kind() {
        Some("usage" | "config") => USAGE_STATUS,
        _ => u8::from(!report.ok),
    };
    _ = match report.fields.get("id").and_then(|id| id.as_str()) {
        _ if json => {
            print(&Line::Result(report));
            Ok(())
        }
        _ if report.error_kind().is_some() || report.question().is_some() => {
            writeln!(io::stderr(), "pi-run-code: {}", report.text)
        }
        Some(id) if only_id => writeln!(io::stderr(), "{}", report.text).and(writeln!(io::stdout(), "{id}")),
        _ => writeln!(io::stdout(), "{}", report.text),
    };
    status
}
