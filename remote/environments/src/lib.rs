//! Environments that an agent can work in for days, as Sprites or Docker containers.
//!
//! A front hands a [`Request`], or a model's tool call, to a [`Front`], and shows the [`Report`].

mod background;
mod docker;
mod error;
mod front;
mod gate;
mod lock;
mod names;
mod operation;
pub mod pi_box;
mod place;
mod provider;
mod report;
mod selection;
mod sprite;
mod tools;
mod workbench;
mod workflows;

pub use background::Line;
pub use error::{Error, Result};
pub use front::{Answer, Front, Request};
pub use gate::Gate;
pub use operation::{Action, JobAction, Operation, PolicyAction, RpcAction, SELECTED, ServiceAction};
pub use provider::Definition;
pub use report::Report;
pub use tools::definitions as tool_definitions;
pub use workbench::Workbench;
pub use workflows::{Proxy, Streams, shell_line};
