//! Whom TLS trusts: the system's roots, plus `SSL_CERT_FILE` and `NODE_EXTRA_CA_CERTS`.

use std::env;
use std::path::Path;
use std::sync::{LazyLock, Once};

use run_code_certificates::Verifier;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, Error};
use rustls_native_certs::{load_certs_from_paths, load_native_certs};

/// Reading them takes longer than many a whole run, so plain HTTP never does.
static ROOTS: LazyLock<Vec<CertificateDer<'static>>> = LazyLock::new(|| {
    let mut certificates = load_native_certs().certs;
    // Either variable has taken the place of the system's store above.
    if ["SSL_CERT_FILE", "SSL_CERT_DIR"].iter().any(|name| env::var_os(name).is_some()) {
        for directory in openssl_probe::candidate_cert_dirs() {
            certificates.extend(load_certs_from_paths(None, Some(directory)).certs);
        }
    }
    if let Some(file) = env::var_os("NODE_EXTRA_CA_CERTS") {
        certificates.extend(load_certs_from_paths(Some(Path::new(&file)), None).certs);
    }
    certificates
});

/// Blocks while they are read.
pub fn root_certificates() -> &'static [CertificateDer<'static>] {
    &ROOTS
}

/// Reads the roots on another thread, while the first connection is being made.
pub fn start_loading_roots() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| drop(tokio::task::spawn_blocking(|| LazyLock::force(&ROOTS))));
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Trust {
    Roots,
    /// The snippet has set `NODE_TLS_REJECT_UNAUTHORIZED=0`.
    Anybody,
}

/// `more_roots` are trusted too. They are in PEM.
pub fn client_config(trust: Trust, more_roots: &str) -> Result<ClientConfig, Error> {
    let more = Vec::from_iter(CertificateDer::pem_slice_iter(more_roots.as_bytes()).flatten());
    let mut config = run_code_certificates::client_config(match trust {
        Trust::Roots => Verifier::of_servers(move || [&more, root_certificates()].concat()),
        Trust::Anybody => Verifier::of_keys_alone(true),
    })?;
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(config)
}
