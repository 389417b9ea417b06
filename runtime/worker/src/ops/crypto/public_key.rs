//! What keys do: sign, verify, agree on a secret, and RSA's encryption.

use deno_core::{JsBuffer, OpState, op2};
use openssl::derive::Deriver;
use openssl::ecdsa::EcdsaSig;
use openssl::error::ErrorStack;
use openssl::pkey::{Id, PKeyRef};
use openssl::pkey_ctx::{PkeyCtx, PkeyCtxRef};
use openssl::rsa::Padding;
use openssl::sign::{RsaPssSaltlen, Signer, Verifier};
use serde::Deserialize;

use super::keys::Key;
use super::numbers::number;
use super::{Result, bounded, digest};

type Init<T> = fn(&mut PkeyCtxRef<T>) -> std::result::Result<(), ErrorStack>;

/// The padding and the salt's length take OpenSSL's constants.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Scheme {
    padding: Option<i32>,
    digest: Option<String>,
    mask_digest: Option<String>,
    salt_length: Option<i32>,
    label: Option<JsBuffer>,
    /// Whether an ECDSA signature is `r` and then `s`, as in IEEE P1363, and not DER.
    is_raw: Option<bool>,
}

impl Scheme {
    /// `init` says what the context is to do.
    fn context<T>(&self, key: &PKeyRef<T>, init: Init<T>) -> Result<PkeyCtx<T>> {
        let mut context = PkeyCtx::new(key)?;
        init(&mut context)?;
        let Some(padding) = self.padding.map(Padding::from_raw) else { return Ok(context) };
        context.set_rsa_padding(padding)?;
        match self.digest.as_deref().map(digest).transpose()? {
            Some(digest) if padding == Padding::PKCS1_OAEP => context.set_rsa_oaep_md(&digest)?,
            Some(digest) => context.set_signature_md(&digest)?,
            None => {}
        }
        if let Some(name) = &self.mask_digest {
            context.set_rsa_mgf1_md(&*digest(name)?)?;
        }
        if let Some(length) = self.salt_length {
            context.set_rsa_pss_saltlen(RsaPssSaltlen::custom(length))?;
        }
        if let Some(label) = self.label.as_deref().filter(|label| !label.is_empty()) {
            context.set_rsa_oaep_label(bounded(label)?)?;
        }
        Ok(context)
    }
}

/// `data` is the message for Ed25519, and its hash for the others.
#[op2]
#[buffer]
pub fn op_key_sign(state: &mut OpState, id: u32, #[serde] scheme: Scheme, #[buffer] data: &[u8]) -> Result<Vec<u8>> {
    let key = Key::find(state, id)?;
    let key = key.private()?;
    if key.id() == Id::ED25519 {
        return Ok(Signer::new_without_digest(key)?.sign_oneshot_to_vec(data)?);
    }
    let mut signature = Vec::new();
    scheme.context(key, PkeyCtxRef::sign_init)?.sign_to_vec(data, &mut signature)?;
    if scheme.is_raw != Some(true) {
        return Ok(signature);
    }
    let (pair, size) = (EcdsaSig::from_der(&signature)?, key.bits().div_ceil(8) as i32);
    Ok([pair.r().to_vec_padded(size)?, pair.s().to_vec_padded(size)?].concat())
}

/// A malformed signature is a wrong one, not an error.
#[op2]
pub fn op_key_verify(
    state: &mut OpState,
    id: u32,
    #[serde] scheme: Scheme,
    #[buffer] data: &[u8],
    #[buffer] signature: &[u8],
) -> Result<bool> {
    let key = Key::find(state, id)?.public;
    if key.id() == Id::ED25519 {
        return Ok(Verifier::new_without_digest(&key)?.verify_oneshot(signature, data).unwrap_or(false));
    }
    let mut context = scheme.context(&key, PkeyCtxRef::verify_init)?;
    let signature = match (scheme.is_raw, key.bits().div_ceil(8) as usize) {
        (Some(true), size) if signature.len() != 2 * size => return Ok(false),
        (Some(true), size) => {
            &EcdsaSig::from_private_components(number(&signature[..size])?, number(&signature[size..])?)?.to_der()?
        }
        _ => signature,
    };
    Ok(context.verify(data, signature).unwrap_or(false))
}

#[op2]
#[buffer]
pub fn op_key_agree(state: &mut OpState, own: u32, other: u32) -> Result<Vec<u8>> {
    let (own, other) = (Key::find(state, own)?, Key::find(state, other)?);
    let mut deriver = Deriver::new(own.private()?)?;
    deriver.set_peer(&other.public)?;
    Ok(deriver.derive_to_vec()?)
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Operation {
    PublicEncrypt,
    PrivateDecrypt,
    PrivateEncrypt,
    PublicDecrypt,
}

#[op2]
#[buffer]
pub fn op_rsa_apply(
    state: &mut OpState,
    id: u32,
    #[serde] operation: Operation,
    #[serde] scheme: Scheme,
    #[buffer] data: &[u8],
) -> Result<Vec<u8>> {
    let (key, data) = (Key::find(state, id)?, bounded(data)?);
    let mut output = vec![0; key.public.size()];
    let room = Some(&mut output[..]);
    let length = match operation {
        Operation::PublicEncrypt => scheme.context(&key.public, PkeyCtxRef::encrypt_init)?.encrypt(data, room),
        Operation::PrivateDecrypt => scheme.context(key.private()?, PkeyCtxRef::decrypt_init)?.decrypt(data, room),
        Operation::PrivateEncrypt => scheme.context(key.private()?, PkeyCtxRef::sign_init)?.sign(data, room),
        Operation::PublicDecrypt => {
            scheme.context(&key.public, PkeyCtxRef::verify_recover_init)?.verify_recover(data, room)
        }
    }?;
    output.truncate(length);
    Ok(output)
}
