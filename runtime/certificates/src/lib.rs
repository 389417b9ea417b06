//! Reads X.509 certificates, and decides whether a TLS peer is trusted.
//!
//! rustls speaks the protocol, but OpenSSL judges the chain. People's certificates are made to pass OpenSSL, as in
//! Node.js and curl, and webpki refuses some that `openssl req` makes by default.

mod chain;
mod fields;
mod names;
mod verifier;

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::Once;

use openssl::error::ErrorStack;
use openssl::x509::X509;

pub use chain::{Purpose, Rejection, Verdict, verify_chain};
pub use fields::Fields;
pub use names::{Subject, find_name};
pub use verifier::{Verifier, client_config, provider};

unsafe extern "C" {
    fn OPENSSL_init_crypto(options: u64, settings: *const c_void) -> c_int;
}

/// Call this before any use of OpenSSL. It would otherwise obey the system's `openssl.cnf`, written for another version.
pub fn start_openssl() {
    const NO_LOAD_CONFIG: u64 = 0x80;
    const NO_ATEXIT: u64 = 0x8_0000;
    static STARTED: Once = Once::new();
    // SAFETY: The settings may be null. After a failure, each later call into OpenSSL fails by itself.
    STARTED.call_once(|| _ = unsafe { OPENSSL_init_crypto(NO_LOAD_CONFIG | NO_ATEXIT, ptr::null()) });
}

pub fn parse(der: &[u8]) -> Result<X509, ErrorStack> {
    start_openssl();
    X509::from_der(der)
}
