//! Primes, and Diffie-Hellman modulo a prime. All numbers are big-endian.

use deno_core::{JsBuffer, ToJsBuffer, op2};
use openssl::bn::{BigNum, BigNumContext};
use openssl::derive::Deriver;
use openssl::dh::Dh;
use openssl::pkey::{PKey, Private};
use run_code_certificates::start_openssl;
use serde::Deserialize;

use super::{Result, bounded};

pub fn number(bytes: &[u8]) -> Result<BigNum> {
    start_openssl();
    Ok(BigNum::from_slice(bounded(bytes)?)?)
}

/// OpenSSL chooses the number of rounds, for a number that an adversary may have picked.
#[op2(fast)]
pub fn op_prime_check(#[buffer] candidate: &[u8]) -> Result<bool> {
    Ok(number(candidate)?.is_prime_fasttest(0, &mut *BigNumContext::new()?, true)?)
}

#[op2]
#[buffer]
pub fn op_prime_generate(
    bits: i32,
    is_safe: bool,
    #[serde] step: Option<JsBuffer>,
    #[serde] remainder: Option<JsBuffer>,
) -> Result<Vec<u8>> {
    let [step, remainder] = [step, remainder].map(|bytes| bytes.as_deref().map(number).transpose());
    let mut prime = number(&[])?;
    prime.generate_prime(bits, is_safe, step?.as_deref(), remainder?.as_deref())?;
    Ok(prime.to_vec())
}

/// Gives no bytes for an unknown name.
#[op2]
#[buffer]
pub fn op_dh_group(#[string] name: &str) -> Result<Vec<u8>> {
    start_openssl();
    let prime = match name {
        "modp1" => BigNum::get_rfc2409_prime_768(),
        "modp2" => BigNum::get_rfc2409_prime_1024(),
        "modp5" => BigNum::get_rfc3526_prime_1536(),
        "modp14" => BigNum::get_rfc3526_prime_2048(),
        "modp15" => BigNum::get_rfc3526_prime_3072(),
        "modp16" => BigNum::get_rfc3526_prime_4096(),
        "modp17" => BigNum::get_rfc3526_prime_6144(),
        "modp18" => BigNum::get_rfc3526_prime_8192(),
        _ => BigNum::new(),
    };
    Ok(prime?.to_vec())
}

#[derive(Deserialize)]
pub struct Party {
    prime: JsBuffer,
    generator: JsBuffer,
    secret: Option<JsBuffer>,
}

impl Party {
    fn key(&self) -> Result<Dh<Private>> {
        let group = Dh::from_pqg(number(&self.prime)?, None, number(&self.generator)?)?;
        Ok(match &self.secret {
            Some(secret) => group.set_private_key(number(secret)?)?,
            None => group.generate_key()?,
        })
    }
}

/// Gives the secret, which is new if the party has none, and the public key.
#[op2]
#[serde]
pub fn op_dh_keys(#[serde] party: Party) -> Result<(ToJsBuffer, ToJsBuffer)> {
    let key = party.key()?;
    Ok((key.private_key().to_vec().into(), key.public_key().to_vec().into()))
}

/// The result is as long as the prime.
#[op2]
#[buffer]
pub fn op_dh_secret(#[serde] party: Party, #[buffer] other: &[u8]) -> Result<Vec<u8>> {
    let (own, other) = (party.key()?, number(other)?);
    let group = Dh::from_pqg(number(&party.prime)?, None, number(&party.generator)?)?;
    let length = own.prime_p().num_bytes();
    let (own, other) = (PKey::from_dh(own)?, PKey::from_dh(group.set_public_key(other)?)?);
    let mut deriver = Deriver::new(&own)?;
    deriver.set_peer_ex(&other, false)?;
    // OpenSSL leaves out leading zeros.
    Ok(number(&deriver.derive_to_vec()?)?.to_vec_padded(length)?)
}
