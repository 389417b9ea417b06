//! Each workflow, once, for every kind of environment.

mod bootstrap;
mod checkpoints;
mod ci;
mod definitions;
mod exec;
mod jobs;
mod local_head;
mod manage;
mod policy;
mod proxy;
mod repository;
mod rpc_host;
mod services;
mod workers;

pub use self::checkpoints::{AUTOMATIC, CI_FAILED, KNOWN_GOOD};
pub use self::definitions::{check, is_variable_name, shell_line};
pub use self::exec::Streams;
pub use self::proxy::Proxy;
pub use self::repository::Changes;

/// Writes a script that calls a function of `setup.sh`.
pub fn setup_script(function: &str, arguments: &[&str]) -> String {
    format!("{}\n{}", include_str!("setup.sh"), run_code_backends::shell_call(function, arguments))
}
