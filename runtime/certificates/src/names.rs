//! Whether a certificate is for a host, an address or a mailbox.

use std::ffi::{CString, c_char};
use std::ptr;

use foreign_types::{ForeignType, ForeignTypeRef};
use openssl::error::ErrorStack;
use openssl::string::OpensslString;
use openssl::x509::X509Ref;
use openssl::x509::verify::X509CheckFlags;
use openssl_sys as ffi;
use serde::Deserialize;

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Subject {
    Host,
    Address,
    Email,
}

/// In Node.js and curl, the subject counts if there is no alternative name of the kind. OpenSSL 4 has to be told so.
pub(crate) fn subject_flag(certificate: &X509Ref, kind: Subject) -> X509CheckFlags {
    let wanted = match kind {
        Subject::Host => ffi::GEN_DNS,
        Subject::Email => ffi::GEN_EMAIL,
        Subject::Address => return X509CheckFlags::empty(),
    };
    let names = certificate.subject_alt_names();
    // SAFETY: The name is alive, and the field is public.
    let has_one = names.iter().flatten().any(|name| unsafe { (*name.as_ptr()).type_ } == wanted);
    if has_one { X509CheckFlags::empty() } else { X509CheckFlags::ALWAYS_CHECK_SUBJECT }
}

/// Gives the name that matches, which for a host may have a wildcard. `flags` are OpenSSL's `X509_CHECK_FLAG_*`.
///
/// # Errors
///
/// If `name` is malformed.
pub fn find_name(certificate: &X509Ref, kind: Subject, name: &str, flags: u32) -> Result<Option<String>, ErrorStack> {
    let text = CString::new(name).map_err(|_| ErrorStack::get())?;
    let flags = flags | subject_flag(certificate, kind).bits();
    let (certificate, mut matched) = (certificate.as_ptr(), ptr::null_mut::<c_char>());
    // SAFETY: The certificate and the terminated text outlive the call, and a length of zero stands for the text's own.
    let outcome = unsafe {
        match kind {
            Subject::Host => ffi::X509_check_host(certificate, text.as_ptr(), 0, flags, &raw mut matched),
            Subject::Address => ffi::X509_check_ip_asc(certificate, text.as_ptr(), flags),
            Subject::Email => ffi::X509_check_email(certificate, text.as_ptr(), 0, flags),
        }
    };
    // SAFETY: OpenSSL has allocated this terminated string, and leaves it to us to free.
    let matched = (!matched.is_null()).then(|| unsafe { OpensslString::from_ptr(matched) });
    match outcome {
        1 => Ok(Some(matched.map_or(name.to_owned(), |text| String::from_utf8_lossy(text.as_ref()).into_owned()))),
        0 => Ok(None),
        _ => Err(ErrorStack::get()),
    }
}
