//! The primitives of `node:crypto` beyond hashes. Key formats and padding are the shims' work.

mod aead;
mod aes;
mod cipher;
mod curve25519;
mod curves;
mod derive;

use deno_core::op2;
use deno_error::JsErrorBox;
use num_bigint::BigUint;

use super::owned::Owned;

/// All numbers are big-endian. The time taken depends on them, so callers blind secret operands.
#[op2]
#[buffer]
fn op_mod_pow(
    #[buffer] base: &[u8],
    #[buffer] exponent: &[u8],
    #[buffer] modulus: &[u8],
) -> Result<Vec<u8>, JsErrorBox> {
    let [base, exponent, modulus] = [base, exponent, modulus].map(BigUint::from_bytes_be);
    if modulus == BigUint::ZERO {
        return Err(JsErrorBox::range_error("The key is invalid: its modulus is zero"));
    }
    Ok(base.modpow(&exponent, &modulus).to_bytes_be())
}

deno_core::extension!(
    crypto,
    ops = [
        op_mod_pow,
        cipher::op_cipher_start,
        cipher::op_cipher_authenticate,
        cipher::op_cipher_apply,
        cipher::op_cipher_end,
        cipher::op_key_wrap,
        curve25519::op_ed25519_public,
        curve25519::op_ed25519_sign,
        curve25519::op_ed25519_verify,
        curve25519::op_x25519,
        curves::op_ec_generate,
        curves::op_ec_public,
        curves::op_ec_uncompress,
        curves::op_ec_agree,
        curves::op_ec_sign,
        curves::op_ec_verify,
        derive::op_pbkdf2,
        derive::op_scrypt,
    ],
    state = |state| state.put(Owned::<Box<dyn cipher::Cipher>>::default()),
);
