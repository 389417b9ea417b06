//! Hashes, HMAC and randomness for `node:crypto`.

mod algorithms;

use deno_core::{OpState, op2, v8};
use deno_error::JsErrorBox;

use super::owned::Owned;
pub use algorithms::Hasher;

const USUAL_SIZE: usize = 512;

type Hashes = Owned<Box<dyn Hasher>>;

pub fn start(algorithm: &str, key: Option<&[u8]>) -> Result<Box<dyn Hasher>, JsErrorBox> {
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
    Ok(state.borrow_mut::<Hashes>().add(scope, owner, hasher, USUAL_SIZE))
}

#[op2(nofast)]
fn op_hash_copy(
    scope: &mut v8::PinScope<'_, '_>,
    state: &mut OpState,
    owner: v8::Local<v8::Object>,
    id: u32,
) -> Result<u32, JsErrorBox> {
    let hashes = state.borrow_mut::<Hashes>();
    let copy = hashes.get(id)?.copy();
    Ok(hashes.add(scope, owner, copy, USUAL_SIZE))
}

#[op2(fast)]
fn op_hash_update(state: &mut OpState, id: u32, #[buffer] data: &[u8]) -> Result<(), JsErrorBox> {
    state.borrow_mut::<Hashes>().get(id)?.update(data);
    Ok(())
}

#[op2(fast)]
fn op_hash_end(state: &mut OpState, id: u32, #[buffer] digest: &mut [u8]) -> Result<(), JsErrorBox> {
    state.borrow_mut::<Hashes>().remove(id)?.finish(digest);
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
