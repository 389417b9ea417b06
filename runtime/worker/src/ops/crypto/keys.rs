//! Public and private keys, which stay here while the shims hold their description.

use std::ffi::{CStr, c_int};
use std::mem::ManuallyDrop;
use std::ptr;

use deno_core::{JsBuffer, OpState, ToJsBuffer, op2, v8};
use foreign_types::{ForeignType, ForeignTypeRef};
use openssl::bn::{BigNumContext, BigNumRef};
use openssl::ec::{Asn1Flag, PointConversionForm};
use openssl::error::ErrorStack;
use openssl::nid::Nid;
use openssl::pkey::{Id, PKey, PKeyRef, Private, Public};
use openssl::symm::Cipher;
use openssl_sys as ffi;
use serde::{Deserialize, Serialize};

use super::key_forms::Source;
use super::{Failure, Result, bounded};
use crate::ops::owned::Owned;

const USUAL_SIZE: usize = 8192;

pub type Keys = Owned<Key>;

#[derive(Clone)]
pub struct Key {
    pub public: PKey<Public>,
    private: Option<PKey<Private>>,
}

impl From<PKey<Public>> for Key {
    fn from(public: PKey<Public>) -> Self {
        Self { public, private: None }
    }
}

impl From<PKey<Private>> for Key {
    fn from(private: PKey<Private>) -> Self {
        // SAFETY: The clone's reference passes to the new value. The type only says which parts may be used.
        let public = unsafe { PKey::from_ptr(ManuallyDrop::new(private.clone()).as_ptr()) };
        Self { public, private: Some(private) }
    }
}

impl Key {
    pub fn find(state: &mut OpState, id: u32) -> Result<Self> {
        Ok(state.borrow_mut::<Keys>().get(id)?.clone())
    }

    pub fn private(&self) -> Result<&PKey<Private>> {
        let message = "Invalid key object type public, expected private.";
        self.private.as_ref().ok_or_else(|| Failure::of_type("ERR_CRYPTO_INVALID_KEY_OBJECT_TYPE", message))
    }
}

/// What an RSA-PSS key may demand of its signatures. A digest that is left out is SHA-1.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PssParameters {
    pub digest: Option<String>,
    pub mask_digest: Option<String>,
    pub salt_length: c_int,
}

impl PssParameters {
    fn of(key: &PKeyRef<Public>) -> Option<Self> {
        let digest = |name: &CStr| {
            let mut text = [0u8; 64];
            let (start, room) = (text.as_mut_ptr().cast(), text.len());
            // SAFETY: OpenSSL writes no more than `room` bytes, and the length need not be asked for.
            unsafe { ffi::EVP_PKEY_get_utf8_string_param(key.as_ptr(), name.as_ptr(), start, room, ptr::null_mut()) };
            let text = CStr::from_bytes_until_nul(&text).ok().filter(|text| !text.is_empty())?;
            Some(text.to_string_lossy().into_owned())
        };
        let mut salt_length = 0;
        // SAFETY: The key, the name and the number outlive the call.
        let is_fixed = unsafe { ffi::EVP_PKEY_get_int_param(key.as_ptr(), c"saltlen".as_ptr(), &raw mut salt_length) };
        (is_fixed == 1).then(|| Self { digest: digest(c"digest"), mask_digest: digest(c"mgf1-digest"), salt_length })
    }
}

#[derive(Default, Serialize)]
pub struct Description {
    id: u32,
    /// Node's name for the type, or else OpenSSL's.
    kind: &'static str,
    bits: u32,
    curve: Option<&'static str>,
    pss: Option<PssParameters>,
    /// RSA's `n` and `e`, or else the point.
    public: Vec<ToJsBuffer>,
    /// RSA's numbers in the order of PKCS #1, or else the one secret.
    private: Vec<ToJsBuffer>,
}

fn describe(Key { public, private }: &Key) -> Result<Description> {
    let kind = match public.id() {
        Id::RSA => "rsa",
        Id::RSA_PSS => "rsa-pss",
        Id::EC => "ec",
        Id::ED25519 => "ed25519",
        Id::X25519 => "x25519",
        // The newest types have no number.
        other => Nid::from_raw(other.as_raw()).short_name().unwrap_or("post-quantum"),
    };
    let mut described = Description { kind, bits: public.bits(), ..Description::default() };
    let bytes = |number: &BigNumRef| ToJsBuffer::from(number.to_vec());
    match public.id() {
        Id::RSA | Id::RSA_PSS => {
            let rsa = public.rsa()?;
            described.public = vec![bytes(rsa.n()), bytes(rsa.e())];
            described.pss = PssParameters::of(public);
            if let Some(rsa) = private.as_ref().map(|key| key.rsa()).transpose()? {
                let numbers = [Some(rsa.d()), rsa.p(), rsa.q(), rsa.dmp1(), rsa.dmq1(), rsa.iqmp()];
                described.private = numbers.into_iter().flatten().map(bytes).collect();
            }
        }
        Id::EC => {
            let (key, mut scratch) = (public.ec_key()?, BigNumContext::new()?);
            // Decoding lets through the point at infinity, and a secret that is out of range or not the point's.
            key.check_key()?;
            // OpenSSL would also name a curve whose explicit parameters are only nearly right.
            let is_named = key.group().asn1_flag() == Asn1Flag::NAMED_CURVE;
            described.curve = key.group().curve_name().filter(|_| is_named).and_then(|curve| curve.short_name().ok());
            let point = key.public_key().to_bytes(key.group(), PointConversionForm::UNCOMPRESSED, &mut scratch)?;
            described.public.push(point.into());
            if let Some(key) = private.as_ref().map(|key| key.ec_key()).transpose()? {
                described.private.push(key.private_key().to_vec_padded(public.bits().div_ceil(8) as i32)?.into());
            }
        }
        Id::ED25519 | Id::X25519 => {
            described.public.push(public.raw_public_key()?.into());
            described.private.extend(private.as_ref().map(|key| key.raw_private_key()).transpose()?.map(Into::into));
        }
        _ => {}
    }
    Ok(described)
}

/// The key lasts as long as `owner`.
#[op2]
#[serde]
pub fn op_key_make(
    scope: &mut v8::PinScope<'_, '_>,
    state: &mut OpState,
    owner: v8::Local<v8::Object>,
    #[serde] source: Source,
) -> Result<Description> {
    let key = source.make()?;
    let described = describe(&key)?;
    // Decoders that were tried in vain leave errors behind, which the next failure would report as its own.
    ErrorStack::get();
    Ok(Description { id: state.borrow_mut::<Keys>().add(scope, owner, key, USUAL_SIZE), ..described })
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Structure {
    Spki,
    PublicPkcs1,
    Pkcs1,
    Pkcs8,
    Sec1,
}

#[derive(Deserialize)]
pub struct Encryption {
    nid: c_int,
    passphrase: JsBuffer,
}

/// Gives DER, except that PKCS #1 and SEC 1 can be encrypted only as PEM.
#[op2]
#[buffer]
pub fn op_key_write(
    state: &mut OpState,
    id: u32,
    #[serde] structure: Structure,
    #[serde] encryption: Option<Encryption>,
) -> Result<Vec<u8>> {
    let key = Key::find(state, id)?;
    let unknown = || Failure::coded("ERR_CRYPTO_UNKNOWN_CIPHER", "Unknown cipher");
    let encryption = match &encryption {
        Some(given) => {
            Some((Cipher::from_nid(Nid::from_raw(given.nid)).ok_or_else(unknown)?, bounded(&given.passphrase)?))
        }
        None => None,
    };
    Ok(match (structure, encryption) {
        (Structure::Spki, _) => key.public.public_key_to_der(),
        (Structure::PublicPkcs1, _) => key.public.rsa()?.public_key_to_der_pkcs1(),
        (Structure::Pkcs8, None) => key.private()?.private_key_to_pkcs8(),
        (Structure::Pkcs1, None) => key.private()?.rsa()?.private_key_to_der(),
        (Structure::Sec1, None) => key.private()?.ec_key()?.private_key_to_der(),
        (Structure::Pkcs8, Some((cipher, phrase))) => key.private()?.private_key_to_pkcs8_passphrase(cipher, phrase),
        (Structure::Pkcs1, Some((cipher, phrase))) => {
            key.private()?.rsa()?.private_key_to_pem_passphrase(cipher, phrase)
        }
        (Structure::Sec1, Some((cipher, phrase))) => {
            key.private()?.ec_key()?.private_key_to_pem_passphrase(cipher, phrase)
        }
    }?)
}

/// Whether the public halves are the same.
#[op2(fast)]
pub fn op_keys_match(state: &mut OpState, first: u32, second: u32) -> Result<bool> {
    Ok(Key::find(state, first)?.public.public_eq(&Key::find(state, second)?.public))
}
