//! What a kernel offers, and what a jail is made from.

use std::path::PathBuf;

use run_code_policy::{Policy, RunId};
use serde::{Deserialize, Serialize};

/// The fork server's second message: what it found when it tried each mechanism.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KernelSupport {
    /// User, mount, PID, IPC and network namespaces; or the step that failed.
    pub namespaces: Result<(), String>,
    /// 0 without Landlock.
    pub landlock_abi: u32,
    pub seccomp: bool,
    /// A seccomp listener that can read its callers' paths; or why there is none.
    pub broker: Result<(), String>,
    /// Whether there is a listener, which is enough for a broker of sockets alone.
    pub listener: bool,
    /// Whether the broker could connect a command's socket for it.
    pub takes_sockets: bool,
    /// Whether the kernel bounds the number of a jail's processes. If not, its init counts them.
    pub process_limit: bool,
}

/// The versions of Landlock that brought what we use.
pub mod landlock_abi {
    /// Moving a file to another directory, which before this is always refused.
    pub const REFER: u32 = 2;
    pub const TRUNCATE: u32 = 3;
    pub const TCP: u32 = 4;
    /// Signals and abstract sockets.
    pub const SCOPES: u32 = 6;
    pub const UNIX_SOCKETS: u32 = 9;
}

/// How many processes a jail may have. Threads count too, and build tools start some for each core.
pub fn process_limit(cores: u32) -> u32 {
    1024 + 16 * cores
}

/// Asks the fork server for a jail. It comes with the init's socket, the worker's socket,
/// and a pipe for whatever either says as it fails.
#[derive(Debug, Serialize, Deserialize)]
pub struct NewJail {
    /// That of the one run which the jail will serve.
    pub id: RunId,
    pub policy: Policy,
    pub occupant: Occupant,
}

/// The process that an init starts by itself, before any command.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Occupant {
    Worker,
    /// Takes the worker's place, behind the same walls.
    Probe(Probe),
    /// The jail is for commands alone, and no V8 starts.
    Nobody,
}

/// System calls to try with no policy check before them. The answer is, for each, 0 or its errno.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Probe {
    /// Whether to be confined as a worker is, or only as a command.
    pub as_worker: bool,
    pub attempts: Vec<Attempt>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Attempt {
    Read(PathBuf),
    Write(PathBuf),
    Chmod(PathBuf),
    /// To a sibling, and back.
    Rename(PathBuf),
    Move(PathBuf, PathBuf),
    /// To this port on loopback.
    ConnectTcp(u16),
    ConnectUnix(PathBuf),
    ConnectAbstract(String),
    /// Listens at this path, and connects to that.
    UseOwnSocket(PathBuf),
    /// Makes this directory, writes a script there, enters it and runs the script.
    WorkIn(PathBuf),
    OpenTerminal,
    SetUpIoUring,
    StartProgram,
    /// With the null signal, which only asks for permission.
    Signal(i32),
    /// Succeeds if this many threads can exist at once.
    StartThreads(u32),
}
