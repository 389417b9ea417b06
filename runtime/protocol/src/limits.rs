use serde::{Deserialize, Serialize};

pub const MB: usize = 1024 * 1024;
pub const MAX_SNIPPET_BYTES: usize = 4 * MB;
/// Bounds a returned value, and a line sent to `serve`.
pub const MAX_VALUE_BYTES: usize = 16 * MB;
pub const MAX_KEPT_OUTPUT_BYTES: usize = 64 * MB;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    /// Live heap, buffers and WebAssembly memory together, above an idle worker.
    pub memory_mb: u32,
    /// The worker's CPU time. Waiting and commands are free.
    pub cpu_ms: u64,
    pub timeout_ms: u64,
}

impl Limits {
    pub const DEFAULT: Self = Self { memory_mb: 128, cpu_ms: 15_000, timeout_ms: 300_000 };

    pub fn memory_bytes(&self) -> usize {
        self.memory_mb as usize * MB
    }
}
