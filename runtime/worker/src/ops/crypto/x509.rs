//! `X509Certificate`. The shims hold the DER, and each op reads it again.

use deno_core::{OpState, ToJsBuffer, op2};
use openssl::error::ErrorStack;
use openssl::x509::X509VerifyResult;
use run_code_certificates::{Fields, Subject, find_name, parse};

use super::Result;
use super::keys::Key;

/// Also gives the certificate without any bytes that follow it.
#[op2]
#[serde]
pub fn op_x509_read(#[buffer] der: &[u8]) -> Result<(Fields, ToJsBuffer)> {
    let certificate = parse(der)?;
    Ok((Fields::of(&certificate)?, certificate.to_der()?.into()))
}

#[op2]
#[string]
pub fn op_x509_find_name(
    #[buffer] der: &[u8],
    #[serde] kind: Subject,
    #[string] name: &str,
    flags: u32,
) -> Result<Option<String>> {
    Ok(find_name(&*parse(der)?, kind, name, flags)?)
}

/// Goes by names and identifiers alone.
#[op2(fast)]
pub fn op_x509_is_issued_by(#[buffer] der: &[u8], #[buffer] issuer: &[u8]) -> Result<bool> {
    let is_issued = parse(issuer)?.issued(&*parse(der)?) == X509VerifyResult::OK;
    ErrorStack::get();
    Ok(is_issued)
}

#[op2(fast)]
pub fn op_x509_is_signed_by(state: &mut OpState, #[buffer] der: &[u8], key: u32) -> Result<bool> {
    let is_signed = parse(der)?.verify(&Key::find(state, key)?.public).unwrap_or(false);
    ErrorStack::get();
    Ok(is_signed)
}
