//! Environments that an agent can work in for days, as Sprites or Docker containers.
//!
//! A front hands a [`Request`], or a model's tool call, to a [`Dispatcher`], and shows the [`Report`].

mod background;
mod dispatcher;
mod docker;
mod error;
mod executor;
mod hint;
mod lock;
mod names;
mod open_environment;
mod operation;
mod places;
mod provider;
mod report;
mod safeguards;
mod selection;
mod sprite;
mod tools;
mod transfer;
mod workflows;

pub use background::Line;
pub use dispatcher::{Dispatcher, Reply, Request};
pub use error::{Error, Result};
pub use executor::Executor;
pub use operation::{Action, JobAction, Operation, PolicyAction, RpcAction, SELECTED, ServiceAction};
pub use report::Report;
pub use run_code_backends::TerminalSize;
pub use run_code_config::ServiceDefinition;
pub use safeguards::Confirmation;
pub use tools::definitions as tool_definitions;
pub use transfer::Asker;
pub use workflows::{Proxy, Streams, shell_line};
