//! What one run may use.

use serde::{Deserialize, Serialize};

pub const MB: usize = 1024 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    /// Live heap, buffers and WebAssembly memory together, above an idle worker.
    pub memory_mb: u32,
    /// The worker's CPU time. Waiting and commands are free.
    pub cpu_ms: u64,
    pub timeout_ms: u64,
}

impl Limits {
    /// The config, the command line's help and the trust prompt all take their defaults from here.
    pub const DEFAULT: Self = Self { memory_mb: 128, cpu_ms: 15_000, timeout_ms: 300_000 };

    /// The most that a call may ask for, unless the user has set a limit.
    pub const MOST: Self = Self { memory_mb: 2048, cpu_ms: 300_000, timeout_ms: u64::MAX };

    pub fn memory_bytes(&self) -> usize {
        self.memory_mb as usize * MB
    }
}

/// The limits that a user or a call has chosen in place of the defaults.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChosenLimits {
    pub memory_mb: Option<u32>,
    pub cpu_ms: Option<u64>,
}

/// Names one of the [`Limits`], or the bound on the memory of commands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Limit {
    Memory,
    Cpu,
    Timeout,
    CommandMemory,
}
