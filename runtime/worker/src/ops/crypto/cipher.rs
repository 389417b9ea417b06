//! Symmetric ciphers in progress.

use deno_core::{OpState, op2, v8};
use openssl::cipher::Cipher;
use openssl::cipher_ctx::{CipherCtx, CipherCtxRef};
use run_code_certificates::start_openssl;

use super::{Failure, Result, bounded};
use crate::ops::owned::Owned;

const USUAL_SIZE: usize = 2048;
/// How much longer than its input the output of one step can be.
const GROWTH: usize = 32;

fn context(state: &mut OpState, id: u32) -> Result<&mut CipherCtx> {
    Ok(state.borrow_mut::<Owned<CipherCtx>>().get(id)?)
}

/// The name is one from `shims/node/crypto/cipher-table.ts`. Only CCM needs `tag_length` this early; the others give 0.
#[op2(nofast)]
pub fn op_cipher_start(
    scope: &mut v8::PinScope<'_, '_>,
    state: &mut OpState,
    owner: v8::Local<v8::Object>,
    #[string] name: &str,
    #[buffer] key: &[u8],
    #[buffer] iv: &[u8],
    encrypts: bool,
    tag_length: u8,
) -> Result<u32> {
    start_openssl();
    let init = if encrypts { CipherCtxRef::encrypt_init } else { CipherCtxRef::decrypt_init };
    let (cipher, mut context) = (Cipher::fetch(None, name, None)?, CipherCtx::new()?);
    init(&mut context, Some(&cipher), None, None)?;
    if iv.len() != context.iv_length() {
        context.set_iv_length(bounded(iv)?.len())?;
    }
    if tag_length > 0 {
        context.set_tag_length(tag_length.into())?;
    }
    if (key.len(), iv.len()) != (context.key_length(), context.iv_length()) {
        return Err(Failure::coded("ERR_CRYPTO_INVALID_KEYLEN", "Invalid length of the key or the IV"));
    }
    init(&mut context, None, Some(key), (!iv.is_empty()).then_some(iv))?;
    Ok(state.borrow_mut::<Owned<CipherCtx>>().add(scope, owner, context, USUAL_SIZE))
}

#[op2(fast)]
pub fn op_cipher_set_padding(state: &mut OpState, id: u32, pads: bool) -> Result<()> {
    context(state, id)?.set_padding(pads);
    Ok(())
}

/// Tells CCM the message, whose length it needs before all else.
#[op2(fast)]
pub fn op_cipher_set_length(state: &mut OpState, id: u32, #[buffer] message: &[u8]) -> Result<()> {
    Ok(context(state, id)?.set_data_len(bounded(message)?.len())?)
}

#[op2(fast)]
pub fn op_cipher_set_tag(state: &mut OpState, id: u32, #[buffer] tag: &[u8]) -> Result<()> {
    Ok(context(state, id)?.set_tag(bounded(tag)?)?)
}

/// Takes data that the tag covers but that is not encrypted.
#[op2(fast)]
pub fn op_cipher_authenticate(state: &mut OpState, id: u32, #[buffer] data: &[u8]) -> Result<()> {
    if !data.is_empty() {
        context(state, id)?.cipher_update(bounded(data)?, None)?;
    }
    Ok(())
}

/// Gives the number of bytes written. The shims make `output`, so that it counts against the run's memory.
#[op2(fast)]
pub fn op_cipher_update(
    state: &mut OpState,
    id: u32,
    #[buffer] input: &[u8],
    #[buffer] output: &mut [u8],
) -> Result<u32> {
    if output.len() < input.len() + GROWTH {
        return Err(Failure::coded("ERR_OUT_OF_RANGE", "The output has no room for the input"));
    }
    Ok(context(state, id)?.cipher_update(bounded(input)?, Some(output))? as u32)
}

/// Frees the cipher, gives its last bytes, and fills `tag` unless that is empty.
#[op2]
#[buffer]
pub fn op_cipher_end(state: &mut OpState, id: u32, #[buffer] tag: &mut [u8]) -> Result<Vec<u8>> {
    let (mut context, mut last) = (state.borrow_mut::<Owned<CipherCtx>>().remove(id)?, Vec::new());
    context.cipher_final_vec(&mut last)?;
    if !bounded(tag)?.is_empty() {
        context.tag(tag)?;
    }
    Ok(last)
}
