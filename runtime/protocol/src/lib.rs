//! What the supervisor, a run's init and its worker say to each other, and what a run's caller gets.

pub mod channel;
pub mod code;
pub mod command;
pub mod fetch;
mod image;
pub mod init;
pub mod jail;
mod limits;
pub mod logging;
pub mod node;
mod package;
pub mod process;
mod result;
pub mod socket;
pub mod sockets;
pub mod wasi;
pub mod worker;

pub use image::*;
pub use limits::*;
pub use package::*;
pub use result::*;

/// The fork server's first message. Both ends must come from one release, since messages carry no field names.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The argument that makes the binary a fork server for the program on its standard input.
pub const FORK_SERVER_ARGUMENT: &str = "--fork-server";

/// The argument that makes the binary bring the state directory, which is the next argument, within its bounds.
pub const SWEEP_ARGUMENT: &str = "--sweep";
