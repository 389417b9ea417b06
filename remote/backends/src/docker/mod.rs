//! Containers on a Docker engine, reached by exec.

mod address;
mod client;
mod container;
mod context;
mod engine;
mod fitting;
mod ignore;
mod image;
mod mounts;
mod project;
mod withheld;

pub use container::Container;
pub use engine::Engine;
pub use fitting::Fitting;
pub use project::{PROJECT_LABEL, ProjectContainer};

/// This label says what a container is for. A project's own has `project`.
pub const ROLE_LABEL: &str = "pi-run-code.role";

/// The engine always has keys that detach from a terminal, and holds back the first until it sees the next. Its own
/// begin with Ctrl-P, which Pi and shells use.
pub const DETACH_KEYS: &str = "ctrl-^,ctrl-@,ctrl-^,ctrl-_,ctrl-^,ctrl-@";

/// This is told each line about a pull or a build.
pub type Progress<'p> = &'p (dyn Fn(String) + Send + Sync);
