//! Native state that belongs to JavaScript objects, such as a hash or a compressor in progress.

use std::collections::HashMap;

use deno_core::v8;
use deno_error::JsErrorBox;
use run_code_protocol::MB;

use crate::memory::{charge, refund};

/// Few programs hold this much unfinished state on purpose.
const FIRST_SWEEP_AT: usize = 16 * MB;
/// A smaller value is of the order of its owner, which is counted already.
const LEAST_CHARGED: usize = 64 * 1024;

struct Entry<T> {
    value: T,
    size: usize,
    /// Empty once the JavaScript object has been collected.
    owner: v8::Weak<v8::Object>,
}

/// Abandoned values are swept out whenever the table has doubled in size, which, unlike a
/// finaliser, also works while a synchronous loop keeps the event loop from turning.
pub struct Owned<T> {
    entries: HashMap<u32, Entry<T>>,
    last_id: u32,
    size: usize,
    sweep_at: usize,
}

impl<T> Default for Owned<T> {
    fn default() -> Self {
        Self { entries: HashMap::new(), last_id: 0, size: 0, sweep_at: FIRST_SWEEP_AT }
    }
}

impl<T> Owned<T> {
    /// Keeps `value` until it is removed or `owner` is collected. For that long, its `size`, an
    /// estimate in bytes, counts against the run's limit.
    pub fn add(
        &mut self,
        scope: &mut v8::PinScope<'_, '_>,
        owner: v8::Local<v8::Object>,
        value: T,
        size: usize,
    ) -> u32 {
        if self.size >= self.sweep_at {
            // V8 sees only the small owners, and would not collect them in time by itself.
            scope.low_memory_notification();
            self.entries.retain(|_, entry| !entry.owner.is_empty());
            self.size = self.entries.values().map(|entry| entry.size).sum();
            self.sweep_at = FIRST_SWEEP_AT.max(self.size * 2);
        }
        self.last_id = self.last_id.wrapping_add(1);
        self.size += size;
        let owner = if size < LEAST_CHARGED {
            v8::Weak::new(scope, owner)
        } else {
            charge(scope, size);
            v8::Weak::with_finalizer(scope, owner, Box::new(move |_| refund(size)))
        };
        self.entries.insert(self.last_id, Entry { value, size, owner });
        self.last_id
    }

    pub fn get(&mut self, id: u32) -> Result<&mut T, JsErrorBox> {
        Ok(&mut self.entries.get_mut(&id).ok_or_else(finished)?.value)
    }

    pub fn remove(&mut self, id: u32) -> Result<T, JsErrorBox> {
        let entry = self.entries.remove(&id).ok_or_else(finished)?;
        self.size -= entry.size;
        // Dropping the entry cancels its finaliser.
        if entry.size >= LEAST_CHARGED {
            refund(entry.size);
        }
        Ok(entry.value)
    }
}

fn finished() -> JsErrorBox {
    JsErrorBox::generic("The operation has already finished")
}
