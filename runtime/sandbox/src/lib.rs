//! One confined place, on this machine or elsewhere: its commands, its network and its receipt. It knows no snippet
//! and starts no V8.
//!
//! A [`Host`] lives as long as the program, and gives the current [`Spec`]. A [`Sandbox`] is started from that, spawns
//! commands, and is finished. [`exec`] is the shortest user of all three.

pub mod asking;
mod bounds;
mod credentials;
pub mod doctor;
mod error;
pub mod exec;
mod fork_server;
mod gaps;
mod host;
mod init;
mod jail;
pub mod jobs;
mod kind;
mod layers;
pub mod link;
mod local;
mod network;
pub mod piped;
mod place;
mod placeholders;
mod receipt;
mod record;
mod remote;
mod sandbox;
mod spec;
pub mod state;
mod temp_files;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use error::{SandboxError, StartError};
pub use fork_server::Launcher;
pub use gaps::Gap;
pub use host::Host;
pub use init::{Init, NewInit};
pub use jail::{CrashLog, JAIL_ATTEMPTS, Jail};
pub use kind::{Entry, Walls};
pub use network::Network;
pub use place::{Place, Terminal};
pub use placeholders::Placeholders;
pub use receipt::Receipt;
pub use sandbox::Sandbox;
pub use spec::Spec;

/// Locks a mutex. No holder leaves its data half changed, so one that has panicked does no harm.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
