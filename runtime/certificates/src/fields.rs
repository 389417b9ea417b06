//! What a certificate says, in the terms of Node's `X509Certificate`.

use std::ffi::{CStr, c_int};
use std::fmt::Write;
use std::ptr;

use foreign_types::{ForeignType, ForeignTypeRef};
use openssl::asn1::{Asn1Object, Asn1ObjectRef, Asn1StringRef, Asn1TimeRef};
use openssl::error::ErrorStack;
use openssl::nid::Nid;
use openssl::stack::Stack;
use openssl::x509::{AccessDescription, GeneralNameRef, X509NameRef, X509Ref};
use openssl_sys as ffi;
use serde::Serialize;

unsafe extern "C" {
    fn X509_check_ca(certificate: *mut ffi::X509) -> c_int;
    fn X509_NAME_ENTRY_set(entry: *const ffi::X509_NAME_ENTRY) -> c_int;
}

/// Each part holds one attribute and its value, or rarely several.
type DistinguishedName = Vec<Vec<(String, String)>>;

#[derive(Serialize)]
#[serde(untagged)]
enum Value {
    Text(String),
    Name { parts: DistinguishedName },
    Address { bytes: Vec<u8> },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Fields {
    serial: String,
    issuer: DistinguishedName,
    subject: DistinguishedName,
    from: String,
    to: String,
    algorithm: Option<&'static str>,
    algorithm_oid: String,
    is_authority: bool,
    alt_names: Option<Vec<(String, Value)>>,
    purposes: Option<Vec<String>>,
    access: Option<Vec<(String, Value)>>,
}

fn oid(object: &Asn1ObjectRef) -> String {
    let mut text = [0u8; 256];
    // SAFETY: OpenSSL writes no more than the given length, and terminates the text.
    unsafe { ffi::OBJ_obj2txt(text.as_mut_ptr().cast(), text.len() as c_int, object.as_ptr(), 1) };
    CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy().into_owned()
}

fn known(object: &Asn1ObjectRef) -> Option<Nid> {
    Some(object.nid()).filter(|nid| *nid != Nid::UNDEF)
}

fn distinguished_name(name: &X509NameRef) -> Result<DistinguishedName, ErrorStack> {
    // SAFETY: The entry is alive, and is only read.
    let placed = Vec::from_iter(name.entries().map(|entry| (unsafe { X509_NAME_ENTRY_set(entry.as_ptr()) }, entry)));
    let parts = placed.chunk_by(|(left, _), (right, _)| left == right).map(|part| {
        let attributes = part.iter().map(|(_, entry)| {
            let kind = known(entry.object()).and_then(|nid| nid.short_name().ok());
            Ok((kind.map_or_else(|| oid(entry.object()), str::to_owned), entry.data().to_string()?))
        });
        attributes.collect()
    });
    parts.collect()
}

fn general_name(name: &GeneralNameRef) -> Result<(String, Value), ErrorStack> {
    // SAFETY: The name is alive, and its fields are public.
    let ffi::GENERAL_NAME { type_: kind, d: content } = unsafe { name.as_ptr().read() };
    // The crate's own accessors give nothing for bytes that are not UTF-8, and a hidden name would make the CN count.
    // SAFETY: This is called only for the kinds whose content is a string.
    let bytes = || unsafe { Asn1StringRef::from_ptr(content.cast()) }.as_slice();
    let text = || Value::Text(bytes().iter().copied().map(char::from).collect());
    let (kind, value) = match (kind, name.directory_name()) {
        (_, Some(name)) => ("DirName", Value::Name { parts: distinguished_name(name)? }),
        (ffi::GEN_EMAIL, _) => ("email", text()),
        (ffi::GEN_DNS, _) => ("DNS", text()),
        (ffi::GEN_URI, _) => ("URI", text()),
        (ffi::GEN_IPADD, _) => ("IP Address", Value::Address { bytes: bytes().to_vec() }),
        // SAFETY: The content of this kind is an object identifier.
        (ffi::GEN_RID, _) => ("Registered ID", Value::Text(oid(unsafe { Asn1ObjectRef::from_ptr(content.cast()) }))),
        _ => ("othername", Value::Text("<unsupported>".into())),
    };
    Ok((kind.to_owned(), value))
}

fn access(entry: AccessDescription) -> Result<(String, Value), ErrorStack> {
    let method = known(entry.method()).and_then(|nid| nid.long_name().ok());
    let (kind, value) = general_name(entry.location())?;
    Ok((format!("{} - {kind}", method.map_or_else(|| oid(entry.method()), str::to_owned)), value))
}

fn purposes(certificate: &X509Ref) -> Option<Vec<String>> {
    let nid = Nid::EXT_KEY_USAGE.as_raw();
    // SAFETY: The certificate is alive, and the last two arguments may be null.
    let list = unsafe { ffi::X509_get_ext_d2i(certificate.as_ptr(), nid, ptr::null_mut(), ptr::null_mut()) };
    // SAFETY: This extension decodes to a new stack of object identifiers, which is ours to free.
    let list = (!list.is_null()).then(|| unsafe { Stack::<Asn1Object>::from_ptr(list.cast()) })?;
    Some(list.iter().map(oid).collect())
}

fn time_text(time: &Asn1TimeRef) -> String {
    let mut text = String::new();
    write!(text, "{time}").map_or_else(|_| "Bad time value".into(), |()| text)
}

impl Fields {
    pub fn of(certificate: &X509Ref) -> Result<Self, ErrorStack> {
        let algorithm = certificate.signature_algorithm().object();
        let alt_names = certificate.subject_alt_names();
        let fields = Self {
            serial: certificate.serial_number().to_bn()?.to_hex_str()?.to_owned(),
            issuer: distinguished_name(certificate.issuer_name())?,
            subject: distinguished_name(certificate.subject_name())?,
            from: time_text(certificate.not_before()),
            to: time_text(certificate.not_after()),
            algorithm: known(algorithm).and_then(|nid| nid.long_name().ok()),
            algorithm_oid: oid(algorithm),
            // SAFETY: The certificate is alive, and OpenSSL locks the cache that this fills.
            is_authority: unsafe { X509_check_ca(certificate.as_ptr()) } == 1,
            alt_names: alt_names.map(|names| names.iter().map(general_name).collect()).transpose()?,
            purposes: purposes(certificate),
            access: certificate.authority_info().map(|list| list.into_iter().map(access).collect()).transpose()?,
        };
        // A malformed extension leaves errors behind, which the next failure would report as its own.
        ErrorStack::get();
        Ok(fields)
    }
}
