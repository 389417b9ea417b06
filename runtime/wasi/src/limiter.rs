use std::sync::Arc;

use wasmtime::{ResourceLimiter, Result};

use crate::Host;

/// Tells the host of each memory and table as it is made and as it grows.
pub struct Limiter(pub Arc<dyn Host>);

impl Limiter {
    fn grow(&self, current: usize, desired: usize, maximum: Option<usize>, unit_bytes: usize) -> Result<bool> {
        // Past the program's own maximum, the instruction fails and takes nothing.
        let is_possible = maximum.is_none_or(|maximum| desired <= maximum);
        if is_possible {
            self.0.grow(desired.saturating_sub(current).saturating_mul(unit_bytes));
        }
        Ok(is_possible)
    }
}

impl ResourceLimiter for Limiter {
    fn memory_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        self.grow(current, desired, maximum, 1)
    }

    fn table_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        self.grow(current, desired, maximum, size_of::<usize>())
    }
}
