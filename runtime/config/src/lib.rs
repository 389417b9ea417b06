//! Reads config files, flags and trust, and plans a policy for this machine.
//!
//! [`Project::find`] fixes the project at start-up. [`Config::load`] then adds up the layers of settings, and looks at
//! the files to make a policy, which answers every later question by itself. `settings/mod.rs` defines each key.

mod backend;
mod config;
pub mod credentials;
mod error;
mod file;
mod flags;
mod grants;
mod machine;
mod mentions;
mod merge;
mod narrowing;
mod packages;
mod parse;
mod plan;
mod project;
mod saving;
pub mod scrub;
mod settings;
mod shape;
mod sprites;
mod state;
mod survey;
mod trust;

pub use backend::{Backend, BackendKind, DockerSettings, ImageSource, Mount, mounts};
pub use config::{Config, history_settings};
pub use error::ConfigError;
pub use flags::Flags;
pub use grants::{Allow, Examiner, Grant, GrantError, Wanted, change_stored_grants, stored_grants};
pub use machine::Machine;
pub use mentions::Mentions;
pub use packages::{Package, PackageSet, Scope, local_path};
pub use project::Project;
pub use settings::{check_docker_name, check_sprite_name, json_schema};
pub use sprites::*;
pub use state::store;
pub use trust::{TrustRequest, pending_trust, revoke_trust};
