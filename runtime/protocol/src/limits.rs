pub use run_code_policy::{Limits, MB};

pub const MAX_SNIPPET_BYTES: usize = 4 * MB;
/// Bounds a returned value, and a line sent to `serve`.
pub const MAX_VALUE_BYTES: usize = 16 * MB;
pub const MAX_KEPT_OUTPUT_BYTES: usize = 64 * MB;
