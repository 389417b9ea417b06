//! Keys from passwords and from other keys.

use deno_core::{op2, v8};
use foreign_types::ForeignTypeRef;
use openssl::hash::MessageDigest;
use openssl::pkcs5;
use openssl::pkey::Id;
use openssl::pkey_ctx::PkeyCtx;
use run_code_certificates::start_openssl;

use super::{Failure, Result, bounded, digest};
use crate::memory::{charge, refund};

#[op2(fast)]
pub fn op_pbkdf2(
    #[string] name: &str,
    #[buffer] password: &[u8],
    #[buffer] salt: &[u8],
    iterations: u32,
    #[buffer] key: &mut [u8],
) -> Result<()> {
    if i32::try_from(iterations).is_err() {
        return Err(Failure::coded("ERR_OUT_OF_RANGE", "iterations is too large"));
    }
    bounded(key)?;
    let digest = digest(name)?;
    // SAFETY: This is the crate's older type for the same pointer, and `digest` outlives its one use.
    let borrowed = unsafe { MessageDigest::from_ptr(digest.as_ptr()) };
    Ok(pkcs5::pbkdf2_hmac(bounded(password)?, bounded(salt)?, iterations as usize, borrowed, key)?)
}

#[op2(fast)]
pub fn op_hkdf(
    #[string] name: &str,
    #[buffer] secret: &[u8],
    #[buffer] salt: &[u8],
    #[buffer] info: &[u8],
    #[buffer] key: &mut [u8],
) -> Result<()> {
    let digest = digest(name)?;
    let mut context = PkeyCtx::new_id(Id::HKDF)?;
    context.derive_init()?;
    context.set_hkdf_md(&digest)?;
    context.set_hkdf_key(bounded(secret)?)?;
    context.set_hkdf_salt(bounded(salt)?)?;
    context.add_hkdf_info(bounded(info)?)?;
    context.derive(Some(key))?;
    Ok(())
}

#[op2(nofast)]
pub fn op_scrypt(
    scope: &mut v8::PinScope<'_, '_>,
    #[buffer] password: &[u8],
    #[buffer] salt: &[u8],
    cost: u32,
    block_size: u32,
    parallelization: u32,
    #[buffer] key: &mut [u8],
) -> Result<()> {
    start_openssl();
    let [cost, block_size, parallelization] = [cost, block_size, parallelization].map(u64::from);
    let memory = (cost + parallelization + 2).saturating_mul(128 * block_size);
    charge(scope, memory as usize);
    let result = pkcs5::scrypt(password, salt, cost, block_size, parallelization, memory, key);
    refund(memory as usize);
    Ok(result?)
}
