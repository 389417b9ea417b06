//! Makes a key: from an encoding, from its numbers, or anew.

use std::cell::Cell;
use std::ffi::{CString, c_char, c_int};

use deno_core::JsBuffer;
use foreign_types::ForeignType;
use openssl::bn::BigNumContext;
use openssl::ec::{EcGroup, EcKey, EcPoint};
use openssl::error::ErrorStack;
use openssl::nid::Nid;
use openssl::pkey::{Id, PKey, Private};
use openssl::pkey_ctx::PkeyCtx;
use openssl::rsa::Rsa;
use run_code_certificates::{parse, start_openssl};
use serde::Deserialize;

use super::keys::{Key, PssParameters};
use super::numbers::number;
use super::{Failure, Result, bounded};

unsafe extern "C" {
    fn EVP_PKEY_CTX_ctrl_str(
        context: *mut openssl_sys::EVP_PKEY_CTX,
        name: *const c_char,
        value: *const c_char,
    ) -> c_int;
}

/// A curve and a type of key are given by OpenSSL's numbers.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Source {
    Spki(JsBuffer),
    PublicPkcs1(JsBuffer),
    Certificate(JsBuffer),
    /// In any of the structures, encrypted or not.
    PrivateDer(JsBuffer, Option<JsBuffer>),
    PrivatePem(JsBuffer, Option<JsBuffer>),
    PublicRsa([JsBuffer; 2]),
    PrivateRsa([JsBuffer; 8]),
    PublicEc(c_int, JsBuffer),
    PrivateEc(c_int, JsBuffer),
    PublicRaw(c_int, JsBuffer),
    PrivateRaw(c_int, JsBuffer),
    NewRsa {
        bits: u32,
        exponent: JsBuffer,
        is_pss: bool,
        pss: Option<PssParameters>,
    },
    NewEc(c_int),
    NewRaw(c_int),
}

/// OpenSSL asks for the passphrase only if the key is encrypted. Without this it would ask the terminal.
fn read_private(bytes: &[u8], passphrase: Option<&[u8]>, is_pem: bool) -> Result<PKey<Private>> {
    let is_encrypted = Cell::new(false);
    let answer = |room: &mut [u8]| {
        is_encrypted.set(true);
        let given = passphrase.unwrap_or_default();
        room.get_mut(..given.len()).ok_or_else(ErrorStack::get)?.copy_from_slice(given);
        Ok(given.len())
    };
    let key = match is_pem {
        true => PKey::private_key_from_pem_callback(bytes, answer),
        false => PKey::private_key_from_der(bytes).or_else(|plain| {
            PKey::private_key_from_pkcs8_callback(bytes, answer)
                .map_err(|error| if is_encrypted.get() { error } else { plain })
        }),
    };
    if is_encrypted.get() && passphrase.is_none() {
        return Err(Failure::of_type("ERR_MISSING_PASSPHRASE", "Passphrase required for encrypted key"));
    }
    Ok(key?)
}

fn generate_rsa(bits: u32, exponent: &[u8], is_pss: bool, pss: Option<PssParameters>) -> Result<PKey<Private>> {
    let mut context = PkeyCtx::new_id(if is_pss { Id::RSA_PSS } else { Id::RSA })?;
    context.keygen_init()?;
    context.set_rsa_keygen_bits(bits.min(i32::MAX as u32))?;
    context.set_rsa_keygen_pubexp(&*number(exponent)?)?;
    let settings = pss.into_iter().flat_map(|pss| {
        [
            (c"rsa_pss_keygen_md", pss.digest),
            (c"rsa_pss_keygen_mgf1_md", pss.mask_digest),
            (c"rsa_pss_keygen_saltlen", Some(pss.salt_length.to_string())),
        ]
    });
    for (name, value) in settings {
        let value = CString::new(value.unwrap_or("sha1".into())).unwrap_or_default();
        // SAFETY: The context and the two terminated strings outlive the call.
        if unsafe { EVP_PKEY_CTX_ctrl_str(context.as_ptr(), name.as_ptr(), value.as_ptr()) } <= 0 {
            return Err(ErrorStack::get().into());
        }
    }
    Ok(context.keygen()?)
}

impl Source {
    pub fn make(self) -> Result<Key> {
        start_openssl();
        let group = |curve| EcGroup::from_curve_name(Nid::from_raw(curve));
        Ok(match self {
            Self::Spki(der) => PKey::public_key_from_der(&der)?.into(),
            Self::PublicPkcs1(der) => PKey::from_rsa(Rsa::public_key_from_der_pkcs1(&der)?)?.into(),
            Self::Certificate(der) => parse(&der)?.public_key()?.into(),
            Self::PrivateDer(der, passphrase) => read_private(bounded(&der)?, passphrase.as_deref(), false)?.into(),
            Self::PrivatePem(pem, passphrase) => read_private(bounded(&pem)?, passphrase.as_deref(), true)?.into(),
            Self::PublicRsa([n, e]) => PKey::from_rsa(Rsa::from_public_components(number(&n)?, number(&e)?)?)?.into(),
            Self::PrivateRsa(numbers) => {
                let [n, e, d, p, q, dp, dq, qi] = numbers.map(|bytes| number(&bytes));
                PKey::from_rsa(Rsa::from_private_components(n?, e?, d?, p?, q?, dp?, dq?, qi?)?)?.into()
            }
            Self::PublicEc(curve, point) => {
                let group = group(curve)?;
                let point = EcPoint::from_bytes(&group, &point, &mut *BigNumContext::new()?)?;
                PKey::from_ec_key(EcKey::from_public_key(&group, &point)?)?.into()
            }
            Self::PrivateEc(curve, secret) => {
                let (group, mut secret) = (group(curve)?, number(&secret)?);
                secret.set_const_time();
                let mut point = EcPoint::new(&group)?;
                point.mul_generator2(&group, &secret, &mut *BigNumContext::new()?)?;
                PKey::from_ec_key(EcKey::from_private_components(&group, &secret, &point)?)?.into()
            }
            Self::PublicRaw(kind, point) => PKey::public_key_from_raw_bytes(&point, Id::from_raw(kind))?.into(),
            Self::PrivateRaw(kind, secret) => PKey::private_key_from_raw_bytes(&secret, Id::from_raw(kind))?.into(),
            Self::NewRsa { bits, exponent, is_pss, pss } => generate_rsa(bits, &exponent, is_pss, pss)?.into(),
            Self::NewEc(curve) => PKey::from_ec_key(EcKey::generate(&*group(curve)?)?)?.into(),
            Self::NewRaw(kind) => {
                let mut context = PkeyCtx::new_id(Id::from_raw(kind))?;
                context.keygen_init()?;
                context.keygen()?.into()
            }
        })
    }
}
