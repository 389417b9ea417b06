//! The one verdict on a peer's chain.

use std::ffi::c_int;

use foreign_types::ForeignTypeRef;
use memchr::memmem;
use openssl::error::ErrorStack;
use openssl::stack::Stack;
use openssl::x509::store::X509StoreBuilder;
use openssl::x509::verify::{X509VerifyFlags, X509VerifyParam};
use openssl::x509::{X509, X509PurposeId, X509StoreContext, X509VerifyResult};
use openssl_sys as ffi;
use serde::Serialize;

use crate::names::{Subject, subject_flag};
use crate::parse;

/// As in Node.js: no SHA-1 signature, and no RSA key below 2,048 bits.
const SECURITY_LEVEL: c_int = 2;

#[derive(Clone, Copy)]
pub struct Purpose {
    pub is_client: bool,
    /// Whether a trusted certificate that did not sign itself may end the chain.
    pub allows_partial_chain: bool,
}

/// Has the code and the words that Node.js has for it.
#[derive(Debug, Serialize, thiserror::Error)]
#[error("{message}")]
pub struct Rejection {
    pub code: &'static str,
    pub message: String,
}

pub struct Verdict {
    /// From the peer's own certificate up, as far as issuers were found.
    pub chain: Vec<X509>,
    pub rejection: Option<Rejection>,
}

impl From<X509VerifyResult> for Rejection {
    fn from(result: X509VerifyResult) -> Self {
        let code = match result.as_raw() {
            ffi::X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT => "UNABLE_TO_GET_ISSUER_CERT",
            ffi::X509_V_ERR_CERT_SIGNATURE_FAILURE => "CERT_SIGNATURE_FAILURE",
            ffi::X509_V_ERR_CERT_NOT_YET_VALID => "CERT_NOT_YET_VALID",
            ffi::X509_V_ERR_CERT_HAS_EXPIRED => "CERT_HAS_EXPIRED",
            ffi::X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT => "DEPTH_ZERO_SELF_SIGNED_CERT",
            ffi::X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN => "SELF_SIGNED_CERT_IN_CHAIN",
            ffi::X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY => "UNABLE_TO_GET_ISSUER_CERT_LOCALLY",
            ffi::X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE => "UNABLE_TO_VERIFY_LEAF_SIGNATURE",
            ffi::X509_V_ERR_CERT_CHAIN_TOO_LONG => "CERT_CHAIN_TOO_LONG",
            ffi::X509_V_ERR_INVALID_CA => "INVALID_CA",
            ffi::X509_V_ERR_PATH_LENGTH_EXCEEDED => "PATH_LENGTH_EXCEEDED",
            ffi::X509_V_ERR_INVALID_PURPOSE => "INVALID_PURPOSE",
            ffi::X509_V_ERR_CERT_UNTRUSTED => "CERT_UNTRUSTED",
            ffi::X509_V_ERR_CERT_REJECTED => "CERT_REJECTED",
            _ => "UNSPECIFIED",
        };
        Self { code, message: result.error_string().to_owned() }
    }
}

type Callback = extern "C" fn(c_int, *mut ffi::X509_STORE_CTX) -> c_int;

unsafe extern "C" {
    fn X509_STORE_CTX_set_verify_cb(context: *mut ffi::X509_STORE_CTX, callback: Callback);
}

/// Node.js reports the last fault that OpenSSL finds, not the first. The context keeps it.
extern "C" fn go_on(_is_valid: c_int, _context: *mut ffi::X509_STORE_CTX) -> c_int {
    1
}

fn verify_with<'r>(
    leaf: &X509,
    others: &Stack<X509>,
    roots: impl Iterator<Item = &'r [u8]>,
    purpose: Purpose,
) -> Result<Verdict, ErrorStack> {
    let mut parameters = X509VerifyParam::new()?;
    parameters.set_auth_level(SECURITY_LEVEL);
    // A common name that can stand for a host is held to the issuers' name constraints.
    parameters.set_hostflags(subject_flag(leaf, Subject::Host));
    parameters.set_purpose(if purpose.is_client { X509PurposeId::SSL_CLIENT } else { X509PurposeId::SSL_SERVER })?;
    if purpose.allows_partial_chain {
        parameters.set_flags(X509VerifyFlags::PARTIAL_CHAIN)?;
    }
    let mut store = X509StoreBuilder::new()?;
    store.set_param(&parameters)?;
    for root in roots.filter_map(|root| parse(root).ok()) {
        store.add_cert(root)?;
    }
    X509StoreContext::new()?.init(&store.build(), leaf, others, |context| {
        // SAFETY: The context is initialised, and the callback has the signature that OpenSSL calls it with.
        unsafe { X509_STORE_CTX_set_verify_cb(context.as_ptr(), go_on) };
        let is_trusted = context.verify_cert()? && context.error() == X509VerifyResult::OK;
        let chain = context.chain().into_iter().flatten().map(ToOwned::to_owned).collect();
        Ok(Verdict { chain, rejection: (!is_trusted).then(|| context.error().into()) })
    })
}

fn try_verify(leaf: &[u8], rest: &[&[u8]], roots: &[&[u8]], purpose: Purpose) -> Result<Verdict, ErrorStack> {
    let leaf = parse(leaf)?;
    let (mut others, mut issuers) = (Stack::new()?, vec![leaf.issuer_name().to_der()?]);
    for der in rest {
        let certificate = parse(der)?;
        issuers.push(certificate.issuer_name().to_der()?);
        others.push(certificate)?;
    }
    // Parsing all of a system's roots takes longer than a handshake, so those that name an issuer are tried first.
    let likely = roots.iter().copied().filter(|root| issuers.iter().any(|name| memmem::find(root, name).is_some()));
    let verdict = verify_with(&leaf, &others, likely, purpose)?;
    if verdict.rejection.is_none() { Ok(verdict) } else { verify_with(&leaf, &others, roots.iter().copied(), purpose) }
}

/// Judges all but the name. The certificates are in DER, and the peer's own is the first that it presented.
pub fn verify_chain(presented: &[&[u8]], roots: &[&[u8]], purpose: Purpose) -> Verdict {
    let rejected = |code, message| Verdict { chain: Vec::new(), rejection: Some(Rejection { code, message }) };
    match presented.split_first() {
        None => rejected("UNABLE_TO_GET_ISSUER_CERT", "unable to get issuer certificate".into()),
        Some((leaf, rest)) => try_verify(leaf, rest, roots, purpose)
            .unwrap_or_else(|error| rejected("CERT_REJECTED", format!("malformed certificate: {error}"))),
    }
}
