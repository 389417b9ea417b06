//! Hashes, HMAC and randomness for `node:crypto`.

mod algorithms;

use std::collections::HashMap;

use deno_core::{OpState, op2, v8};
use deno_error::JsErrorBox;

use algorithms::Hasher;

/// About 16 MB of state. Few programs hold this many hashes on purpose.
const FIRST_SWEEP_AT: usize = 32 * 1024;

struct Unfinished {
    hasher: Box<dyn Hasher>,
    /// Empty once the JavaScript object has been collected.
    owner: v8::Weak<v8::Object>,
}

/// Hashes in progress. Abandoned ones are swept out whenever the table has doubled, which,
/// unlike a finaliser, also works while a synchronous loop keeps the event loop from turning.
#[derive(Default)]
struct Hashes {
    unfinished: HashMap<u32, Unfinished>,
    last_id: u32,
    sweep_at: usize,
}

impl Hashes {
    fn add(&mut self, scope: &mut v8::PinScope<'_, '_>, hasher: Box<dyn Hasher>, owner: v8::Local<v8::Object>) -> u32 {
        if self.unfinished.len() >= self.sweep_at.max(FIRST_SWEEP_AT) {
            // V8 sees only the small owners, and would not collect them in time by itself.
            scope.low_memory_notification();
            self.unfinished.retain(|_, hash| !hash.owner.is_empty());
            self.sweep_at = self.unfinished.len() * 2;
        }
        let owner = v8::Weak::new(scope, owner);
        self.last_id = self.last_id.wrapping_add(1);
        self.unfinished.insert(self.last_id, Unfinished { hasher, owner });
        self.last_id
    }

    fn hasher(&mut self, id: u32) -> Result<&mut dyn Hasher, JsErrorBox> {
        Ok(self.unfinished.get_mut(&id).ok_or_else(finished)?.hasher.as_mut())
    }
}

fn finished() -> JsErrorBox {
    JsErrorBox::generic("Digest already called")
}

fn start(algorithm: &str, key: Option<&[u8]>) -> Result<Box<dyn Hasher>, JsErrorBox> {
    algorithms::start(algorithm, key)
        .ok_or_else(|| JsErrorBox::generic(format!("Digest method {algorithm} is not supported")))
}

/// Starts a hash, or an HMAC if there is a `key`. It lives until it ends or `owner` is collected.
#[op2]
fn op_hash_start(
    scope: &mut v8::PinScope<'_, '_>,
    state: &mut OpState,
    owner: v8::Local<v8::Object>,
    #[string] algorithm: &str,
    #[buffer] key: Option<&[u8]>,
) -> Result<u32, JsErrorBox> {
    let hasher = start(algorithm, key)?;
    Ok(state.borrow_mut::<Hashes>().add(scope, hasher, owner))
}

#[op2(nofast)]
fn op_hash_copy(
    scope: &mut v8::PinScope<'_, '_>,
    state: &mut OpState,
    owner: v8::Local<v8::Object>,
    id: u32,
) -> Result<u32, JsErrorBox> {
    let hashes = state.borrow_mut::<Hashes>();
    let copy = hashes.hasher(id)?.copy();
    Ok(hashes.add(scope, copy, owner))
}

#[op2(fast)]
fn op_hash_update(state: &mut OpState, id: u32, #[buffer] data: &[u8]) -> Result<(), JsErrorBox> {
    state.borrow_mut::<Hashes>().hasher(id)?.update(data);
    Ok(())
}

#[op2(fast)]
fn op_hash_end(state: &mut OpState, id: u32, #[buffer] digest: &mut [u8]) -> Result<(), JsErrorBox> {
    let hash = state.borrow_mut::<Hashes>().unfinished.remove(&id).ok_or_else(finished)?;
    hash.hasher.finish(digest);
    Ok(())
}

#[op2(fast)]
fn op_random_fill(#[buffer] bytes: &mut [u8]) -> Result<(), JsErrorBox> {
    getrandom::fill(bytes).map_err(|error| JsErrorBox::generic(format!("The system gave no random bytes: {error}")))
}

#[op2(fast)]
fn op_timing_safe_equal(#[buffer] left: &[u8], #[buffer] right: &[u8]) -> bool {
    subtle::ConstantTimeEq::ct_eq(left, right).into()
}

deno_core::extension!(
    hash,
    ops = [op_hash_start, op_hash_copy, op_hash_update, op_hash_end, op_random_fill, op_timing_safe_equal,],
    state = |state| state.put(Hashes::default()),
);
