//! The primitives of `node:crypto` beyond hashes, all of them OpenSSL's. The shims check the arguments.

mod cipher;
mod derive;
mod failure;
mod key_forms;
mod keys;
mod numbers;
mod public_key;
mod x509;

use openssl::cipher_ctx::CipherCtx;
use openssl::md::Md;
use run_code_certificates::start_openssl;

use super::owned::Owned;
use failure::{Failure, Result};

/// OpenSSL takes most lengths as an `int`, and the crate panics on one that does not fit.
fn bounded(bytes: &[u8]) -> Result<&[u8]> {
    const MAX_BYTES: usize = i32::MAX as usize - 64;
    if bytes.len() <= MAX_BYTES { Ok(bytes) } else { Err(Failure::coded("ERR_OUT_OF_RANGE", "data is too big")) }
}

/// The name is one from `shims/node/crypto/algorithms.ts`.
fn digest(name: &str) -> Result<Md> {
    start_openssl();
    Ok(Md::fetch(None, name, None)?)
}

deno_core::extension!(
    crypto,
    ops = [
        cipher::op_cipher_start,
        cipher::op_cipher_set_padding,
        cipher::op_cipher_set_length,
        cipher::op_cipher_set_tag,
        cipher::op_cipher_authenticate,
        cipher::op_cipher_update,
        cipher::op_cipher_end,
        derive::op_hkdf,
        derive::op_pbkdf2,
        derive::op_scrypt,
        keys::op_key_make,
        keys::op_key_write,
        keys::op_keys_match,
        numbers::op_dh_group,
        numbers::op_dh_keys,
        numbers::op_dh_secret,
        numbers::op_prime_check,
        numbers::op_prime_generate,
        public_key::op_key_agree,
        public_key::op_key_sign,
        public_key::op_key_verify,
        public_key::op_rsa_apply,
        x509::op_x509_read,
        x509::op_x509_find_name,
        x509::op_x509_is_issued_by,
        x509::op_x509_is_signed_by,
    ],
    state = |state| {
        state.put(Owned::<CipherCtx>::default());
        state.put(keys::Keys::default());
    },
);
