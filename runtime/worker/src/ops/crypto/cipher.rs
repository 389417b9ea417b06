//! Symmetric ciphers in progress.

use deno_core::{OpState, op2, v8};
use deno_error::JsErrorBox;

use super::aead;
use super::aes::{self, Aes, ByteFeedback, Cbc, Counter, Ecb, Feedback};
use crate::ops::owned::Owned;

const USUAL_SIZE: usize = 2048;

pub trait Cipher {
    /// Encrypts or decrypts in place. Block modes must be given whole blocks.
    fn apply(&mut self, data: &mut [u8]);

    /// Takes data that the tag covers but that is not encrypted. Only before `apply`.
    fn authenticate(&mut self, _data: &[u8]) {}

    fn tag(self: Box<Self>) -> [u8; 16] {
        [0; 16]
    }
}

type Ciphers = Owned<Box<dyn Cipher>>;

fn start(mode: &str, key: &[u8], iv: &[u8], encrypts: bool, counter_bits: u32) -> Option<Box<dyn Cipher>> {
    let aes = || Aes::new(key);
    Some(match mode {
        "ecb" => Box::new(Ecb { aes: aes()?, encrypts }),
        "cbc" => Box::new(Cbc { aes: aes()?, encrypts, previous: aes::block(iv)? }),
        "cfb" => Box::new(Feedback::cipher(aes()?, aes::block(iv)?, encrypts)),
        "cfb8" => Box::new(ByteFeedback { aes: aes()?, encrypts, register: aes::block(iv)? }),
        "ofb" => Box::new(Feedback::output(aes()?, aes::block(iv)?)),
        "ctr" => Box::new(Counter::new(aes()?, aes::block(iv)?, counter_bits)?),
        "gcm" => aead::gcm(aes()?, iv, encrypts)?,
        "chacha20" => aead::chacha20(key, iv)?,
        "chacha20-poly1305" => aead::chacha20_poly1305(key, iv, encrypts)?,
        _ => return None,
    })
}

/// `counter_bits` is how much of the IV counts in the mode `ctr`.
#[op2(nofast)]
pub fn op_cipher_start(
    scope: &mut v8::PinScope<'_, '_>,
    state: &mut OpState,
    owner: v8::Local<v8::Object>,
    #[string] mode: &str,
    #[buffer] key: &[u8],
    #[buffer] iv: &[u8],
    encrypts: bool,
    counter_bits: u32,
) -> Result<u32, JsErrorBox> {
    let cipher = start(mode, key, iv, encrypts, counter_bits)
        .ok_or_else(|| JsErrorBox::range_error(format!("The key or the IV has the wrong length for {mode}")))?;
    Ok(state.borrow_mut::<Ciphers>().add(scope, owner, cipher, USUAL_SIZE))
}

#[op2(fast)]
pub fn op_cipher_authenticate(state: &mut OpState, id: u32, #[buffer] data: &[u8]) -> Result<(), JsErrorBox> {
    state.borrow_mut::<Ciphers>().get(id)?.authenticate(data);
    Ok(())
}

#[op2(fast)]
pub fn op_cipher_apply(state: &mut OpState, id: u32, #[buffer] data: &mut [u8]) -> Result<(), JsErrorBox> {
    state.borrow_mut::<Ciphers>().get(id)?.apply(data);
    Ok(())
}

/// Frees the cipher, and writes as much of its tag as `tag` holds.
#[op2(fast)]
pub fn op_cipher_end(state: &mut OpState, id: u32, #[buffer] tag: &mut [u8]) -> Result<(), JsErrorBox> {
    let whole = state.borrow_mut::<Ciphers>().remove(id)?.tag();
    tag.iter_mut().zip(whole).for_each(|(slot, byte)| *slot = byte);
    Ok(())
}

/// Wraps or unwraps in place. `data` starts with the eight bytes of the integrity check.
#[op2(fast)]
pub fn op_key_wrap(#[buffer] key: &[u8], #[buffer] data: &mut [u8], wraps: bool) -> Result<(), JsErrorBox> {
    let aes = Aes::new(key).ok_or_else(|| JsErrorBox::range_error("Invalid key length"))?;
    aes::key_wrap(&aes, data, wraps);
    Ok(())
}
