//! Whom TLS trusts: the system's roots, plus `SSL_CERT_FILE` and `NODE_EXTRA_CA_CERTS`.

use std::env;
use std::path::Path;
use std::sync::{Arc, LazyLock, Once};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use rustls_native_certs::{load_certs_from_paths, load_native_certs};

#[derive(Debug)]
struct Roots {
    certificates: Vec<CertificateDer<'static>>,
    store: RootCertStore,
}

/// Reading them takes longer than many a whole run, so plain HTTP never does.
static ROOTS: LazyLock<Roots> = LazyLock::new(|| {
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
    Roots::new(certificates)
});

impl Roots {
    fn new(certificates: Vec<CertificateDer<'static>>) -> Self {
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(certificates.iter().cloned());
        Self { certificates, store }
    }
}

/// Blocks while they are read.
pub fn root_certificates() -> &'static [CertificateDer<'static>] {
    &ROOTS.certificates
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

pub fn crypto_provider() -> CryptoProvider {
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but aws-lc is far slower to build")]
    crypto::ring::default_provider()
}

/// `more_roots` are trusted too. They are in PEM.
pub fn client_config(trust: Trust, more_roots: &str) -> Result<ClientConfig, Error> {
    let (provider, more) = (crypto_provider(), CertificateDer::pem_slice_iter(more_roots.as_bytes()).flatten());
    let verifier =
        Verifier { algorithms: provider.signature_verification_algorithms, trust, more: Roots::new(more.collect()) };
    let mut config = ClientConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth();
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(config)
}

/// Whether the server showed an authority's certificate as its own, as one that `openssl req -x509`
/// made is. webpki finds this only after it has found the dates to be right.
pub fn is_own_authority(error: &Error) -> bool {
    matches!(error, Error::InvalidCertificate(CertificateError::Other(other))
        if matches!(other.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity)))
}

/// rustls's own checks, on roots that are read late.
#[derive(Debug)]
struct Verifier {
    algorithms: WebPkiSupportedAlgorithms,
    trust: Trust,
    more: Roots,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.trust == Trust::Anybody {
            return Ok(ServerCertVerified::assertion());
        }
        let parsed = ParsedCertificate::try_from(certificate)?;
        let verify = |roots: &Roots| match verify_server_cert_signed_by_trust_anchor(
            &parsed,
            &roots.store,
            intermediates,
            now,
            self.algorithms.all,
        ) {
            // Node accepts a self-signed certificate that is itself one of the roots.
            Err(error) if is_own_authority(&error) && roots.certificates.contains(certificate) => Ok(()),
            verdict => verdict,
        };
        verify(&self.more).or_else(|_| verify(&ROOTS))?;
        verify_server_name(&parsed, name)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
