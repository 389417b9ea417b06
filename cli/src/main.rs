//! The `pi-run-code` binary: the command line, and the source of every worker.

mod arguments;
mod clean;
mod doctor;
mod env;
mod exec;
mod grants;
mod history;
mod install;
mod mcp;
mod pi_box;
mod receipt;
mod run;
mod serve;
mod session;
mod terminal;
mod trust;

use std::os::fd::OwnedFd;

use clap::Parser;
use run_code_protocol::SWEEP_ARGUMENT;
use run_code_sandbox::state::StateDirectory;
use run_code_supervisor::{ConfigError, FORK_SERVER_ARGUMENT, Launcher, StartError};

use crate::arguments::{Arguments, Command};

/// The status for bad usage or an invalid config.
const USAGE_STATUS: u8 = 2;

/// V8 reads the snapshot in place, in words.
#[repr(C, align(16))]
struct Aligned<Bytes: ?Sized>(Bytes);

static SNAPSHOT: &Aligned<[u8]> = &Aligned(*include_bytes!(concat!(env!("OUT_DIR"), "/snapshot.bin")));

fn worker(socket: OwnedFd) -> ! {
    run_code_worker::main(socket, &SNAPSHOT.0, include_str!(concat!(env!("OUT_DIR"), "/node-engine.js")))
}

/// What ends a command before it has a result.
enum Fatal {
    Usage(String),
    System(std::io::Error),
}

impl From<std::io::Error> for Fatal {
    fn from(error: std::io::Error) -> Self {
        Self::System(error)
    }
}

impl From<ConfigError> for Fatal {
    fn from(error: ConfigError) -> Self {
        Self::Usage(error.to_string())
    }
}

impl From<StartError> for Fatal {
    fn from(error: StartError) -> Self {
        match error {
            StartError::Config(error) => error.into(),
            StartError::System(error) => error.into(),
        }
    }
}

fn main() {
    let status = dispatch().unwrap_or_else(|fatal| {
        let (status, message) = match fatal {
            Fatal::Usage(message) => (USAGE_STATUS, message),
            Fatal::System(error) => (1, error.to_string()),
        };
        eprintln!("pi-run-code: {message}");
        status
    });
    // Every line that we print is whole, and so has been flushed. The libraries' destructors would only take time.
    run_code_worker::exit(status.into())
}

fn dispatch() -> Result<u8, Fatal> {
    if std::env::args_os().nth(1).is_some_and(|argument| argument == FORK_SERVER_ARGUMENT) {
        // SAFETY: no thread has been started.
        unsafe { run_code_jail::serve_standard_input(worker) }?;
        return Ok(0);
    }
    if let [_, argument, state] = &Vec::from_iter(std::env::args_os())[..]
        && argument == SWEEP_ARGUMENT
    {
        // It fails only if the niceness is higher already.
        let _ = rustix::process::setpriority_process(None, 19);
        return Ok(StateDirectory::open(state.as_ref())?.sweep().map(|()| 0)?);
    }
    match Arguments::parse().command {
        Command::Run(arguments) => run::run(arguments, fork_server()?),
        Command::Exec(arguments) => exec::exec(arguments, fork_server()?),
        Command::History(arguments) => history::history(arguments),
        Command::Diff(arguments) => history::diff(arguments),
        Command::Undo(arguments) => history::undo(arguments),
        Command::Serve(arguments) => serve::serve(arguments, fork_server()?),
        Command::Mcp(arguments::McpArguments { setup: Some(client), .. }) => mcp::setup::print_entry(client),
        Command::Mcp(arguments) => mcp::mcp(arguments, fork_server()?),
        Command::Env(arguments) => env::env(arguments),
        Command::Box(arguments) => pi_box::pi_box(arguments),
        Command::Clean(arguments) => clean::clean(arguments),
        Command::Doctor => doctor::doctor(fork_server()?),
        Command::Install(arguments) => install::install(arguments, fork_server()?),
        Command::Grants(arguments) => grants::grants(arguments),
        Command::Trust(arguments) => trust::trust(arguments),
    }
}

/// Forks the server that jails come from. Each command that needs jails does this before all else.
fn fork_server() -> Result<Launcher, Fatal> {
    // SAFETY: no thread has been started, and nothing has read a secret.
    let (pid, socket) = unsafe { run_code_jail::fork_from_here(worker) }?;
    Ok(Launcher::forked(pid, socket))
}
