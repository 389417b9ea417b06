//! Config, trust and profiles: decides what a run may do.
//!
//! [`Project::find`] fixes the project at start-up. [`Settings::load`] then reads the config and
//! looks at the files to make a [`Policy`], which answers every later question by itself.

mod backend;
mod config;
mod denial;
mod error;
mod files;
mod inputs;
mod network;
mod path_bytes;
mod policy;
mod profile;
mod project;
mod quote;
mod rule;
mod settings;
mod state;
mod survey;
mod trust;
mod variables;

pub use backend::{Backend, BackendKind, DockerSettings, ImageSource, Mount};
pub use config::sprites::*;
pub use config::{LimitSettings, Package, PackageSet, Scope, check_docker_name, check_sprite_name, json_schema};
pub use denial::{Denial, Refused};
pub use error::ConfigError;
pub use inputs::{BackendFlags, Flags, Machine};
pub use network::{NetworkPolicy, Reach};
pub use policy::{Access, Policy, holds};
pub use profile::Profile;
pub use project::Project;
pub use rule::{Entry, FileRule, Found, Kind, Reason, Right, Source};
pub use settings::Settings;
pub use trust::{TrustRequest, pending_trust, revoke_trust};
