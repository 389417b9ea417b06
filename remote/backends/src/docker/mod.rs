//! Containers on a Docker engine, reached by exec.

mod container;
mod context;
mod engine;
mod image;
mod mounts;
mod project;

pub use container::Container;
pub use engine::Engine;
pub use project::ProjectContainer;

/// `project` on a project's own container.
pub const ROLE_LABEL: &str = "pi-run-code.role";

/// Is told each line about a pull or a build.
pub type Progress<'p> = &'p (dyn Fn(String) + Send + Sync);
