//! Keys from passwords.

use std::num::NonZeroU32;

use deno_core::{op2, v8};
use deno_error::JsErrorBox;
use ring::pbkdf2;

use crate::memory::{charge, refund};
use crate::ops::hash;

#[op2(fast)]
pub fn op_pbkdf2(
    #[string] digest: &str,
    digest_length: u32,
    #[buffer] password: &[u8],
    #[buffer] salt: &[u8],
    iterations: u32,
    #[buffer] key: &mut [u8],
) -> Result<(), JsErrorBox> {
    let (Some(iterations), 1..=64) = (NonZeroU32::new(iterations), digest_length) else {
        return Err(JsErrorBox::range_error("PBKDF2 needs at least one iteration, and a digest of 1 to 64 bytes"));
    };
    let algorithm = match digest {
        "sha1" => pbkdf2::PBKDF2_HMAC_SHA1,
        "sha256" => pbkdf2::PBKDF2_HMAC_SHA256,
        "sha384" => pbkdf2::PBKDF2_HMAC_SHA384,
        "sha512" => pbkdf2::PBKDF2_HMAC_SHA512,
        _ => {
            let hmac = hash::start(digest, Some(password))?;
            pbkdf2_with(hmac.as_ref(), digest_length as usize, salt, iterations, key);
            return Ok(());
        }
    };
    pbkdf2::derive(algorithm, iterations, salt, password, key);
    Ok(())
}

/// For the digests that ring lacks.
fn pbkdf2_with(hmac: &dyn hash::Hasher, digest_length: usize, salt: &[u8], iterations: NonZeroU32, key: &mut [u8]) {
    key.fill(0);
    for (number, block) in (1u32..).zip(key.chunks_mut(digest_length)) {
        let mut link = [salt, &number.to_be_bytes()].concat();
        for _ in 0..iterations.get() {
            let mut round = hmac.copy();
            round.update(&link);
            link.resize(digest_length, 0);
            round.finish(&mut link);
            block.iter_mut().zip(&link).for_each(|(byte, mask)| *byte ^= mask);
        }
    }
}

#[op2(nofast)]
pub fn op_scrypt(
    scope: &mut v8::PinScope<'_, '_>,
    #[buffer] password: &[u8],
    #[buffer] salt: &[u8],
    log_cost: u8,
    block_size: u32,
    parallelization: u32,
    #[buffer] key: &mut [u8],
) -> Result<(), JsErrorBox> {
    let invalid = || JsErrorBox::range_error("Invalid scrypt params");
    // The length given here matters only to password strings, which are not used.
    let parameters = scrypt::Params::new(log_cost, block_size, parallelization, scrypt::Params::RECOMMENDED_LEN)
        .map_err(|_| invalid())?;
    let blocks = (1usize << log_cost).saturating_add(parallelization as usize);
    let memory = blocks.saturating_mul(128 * block_size as usize);
    charge(scope, memory);
    let result = scrypt::scrypt(password, salt, &parameters, key);
    refund(memory);
    result.map_err(|_| invalid())
}
