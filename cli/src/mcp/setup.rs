//! `mcp --setup`: the entry for a client's config, under which the server gets the variables that it has here.

use std::collections::BTreeSet;
use std::env;

use clap::ValueEnum;
use serde_json::{Map, Value, json};

use super::DEFAULT_TIMEOUT_MS;
use crate::Fatal;

#[derive(Clone, Copy, ValueEnum)]
pub enum Client {
    Claude,
    Codex,
    Cursor,
}

/// These say where the global config and the state are. A server without them would run with no denies.
const LOCATIONS: [&str; 3] = ["PI_CODING_AGENT_DIR", "XDG_CONFIG_HOME", "XDG_STATE_HOME"];
/// What the server itself reads besides. Their values may be secret, so they are only named.
#[rustfmt::skip]
const SETTINGS: &[&str] = &[
    "SPRITES_TOKEN", "SPRITE_TOKEN", "DOCKER_HOST", "DOCKER_CERT_PATH", "DOCKER_TLS_VERIFY",
    "DOCKER_CONTEXT", "DOCKER_CONFIG", "SSH_AUTH_SOCK",
    "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy",
    "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "XDG_CACHE_HOME", "XDG_DATA_HOME",
];
/// These belong to one shell. The last is not to reach a server unless the user adds it.
const LEFT_OUT: [&str; 5] = ["_", "OLDPWD", "PWD", "SHLVL", "PI_RUN_CODE_UNSANDBOXED"];

/// Gives this command's own arguments, less `--setup` and its value.
fn server_arguments() -> Result<Vec<String>, Fatal> {
    let (mut kept, mut given) = (Vec::new(), env::args_os().skip(1));
    while let Some(argument) = given.next() {
        match argument
            .into_string()
            .map_err(|_| std::io::Error::other("a client's config can hold only UTF-8 arguments"))?
        {
            flag if flag == "--setup" => drop(given.next()),
            flag if flag.starts_with("--setup=") => {}
            other => kept.push(other),
        }
    }
    Ok(kept)
}

fn locations() -> Map<String, Value> {
    LOCATIONS.iter().filter_map(|name| Some((name.to_string(), env::var(name).ok()?.into()))).collect()
}

/// Codex passes on only the variables that are listed. Toolchains and credentials need theirs too.
fn codex(command: &str, arguments: &[String]) -> String {
    let present = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let mut names = BTreeSet::from_iter(present.chain(LOCATIONS.iter().chain(SETTINGS).map(|name| name.to_string())));
    names.retain(|name| !LEFT_OUT.contains(&name.as_str()));
    // A JSON string, or a list of them, is TOML too.
    let (command, arguments, names) = (json!(command), json!(arguments), json!(names));
    let patience = DEFAULT_TIMEOUT_MS / 1000 + 20;
    let fixed = String::from_iter(locations().iter().map(|(name, value)| format!("env.{name} = {value}\n")));
    format!(
        "\n[mcp_servers.run-code]\ncommand = {command}\nargs = {arguments}\ntool_timeout_sec = {patience}\nenv_vars = {names}\n{fixed}"
    )
}

pub fn print_entry(client: Client) -> Result<u8, Fatal> {
    let (command, mut arguments, mut variables) = (env::current_exe()?, server_arguments()?, locations());
    let command = command.to_string_lossy();
    if let Client::Cursor = client {
        // It does not start a server in the project, and it gives an empty value for a variable that is not set.
        if !arguments.iter().any(|flag| flag.starts_with("--project")) {
            arguments.extend(["--project", "${workspaceFolder}"].map(String::from));
        }
        let present = SETTINGS.iter().filter(|name| env::var_os(name).is_some());
        variables.extend(present.map(|name| (name.to_string(), format!("${{env:{name}}}").into())));
    }
    let json = json!({ "mcpServers": { "run-code": { "command": command, "args": arguments, "env": variables } } });
    let (file, entry) = match client {
        Client::Claude => ("the project's .mcp.json, or ~/.claude.json", format!("{json:#}\n")),
        Client::Codex => ("~/.codex/config.toml", codex(&command, &arguments)),
        Client::Cursor => ("the project's .cursor/mcp.json, or ~/.cursor/mcp.json", format!("{json:#}\n")),
    };
    eprintln!("Add this to {file}:");
    print!("{entry}");
    Ok(0)
}
