//! Commands and files somewhere else: in a Docker container, or on a Fly.io Sprite.

mod backend;
pub mod docker;
mod facts;
mod frames;
mod git_identity;
mod pool;
mod process;
mod remote;
mod run_scope;
mod shell;
pub mod sprite;
mod terminal;

pub use backend::{Backend, BackendError, Connection, Duplex, Result};
pub use facts::Facts;
pub use git_identity::git_identity;
pub use process::{Command, Process, ProcessEvent};
pub use remote::Remote;
pub use run_scope::RunScope;
pub use shell::{Output, shell_call};
pub use terminal::{DEFAULT_TERM, Pty, Resize, TerminalSize};
