//! Puts our verdict into rustls's handshake.

use std::fmt;
use std::sync::Arc;

use openssl::x509::verify::X509CheckFlags;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, SubjectPublicKeyInfoDer, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, DistinguishedName, Error, OtherError, SignatureScheme,
};
use webpki::RawPublicKeyEntity;

use crate::{Purpose, Rejection, Subject, find_name, parse, verify_chain};

type Proof = Result<HandshakeSignatureValid, Error>;
type Roots = Box<dyn Fn() -> Vec<CertificateDer<'static>> + Send + Sync>;

pub fn provider() -> CryptoProvider {
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but aws-lc is far slower to build")]
    crypto::ring::default_provider()
}

/// Gives a client that has no certificate of its own.
pub fn client_config(verifier: Arc<Verifier>) -> Result<ClientConfig, Error> {
    let builder = ClientConfig::builder_with_provider(Arc::new(provider())).with_safe_default_protocol_versions()?;
    Ok(builder.dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth())
}

pub struct Verifier {
    algorithms: WebPkiSupportedAlgorithms,
    roots: Option<Roots>,
    requires_certificate: bool,
}

impl fmt::Debug for Verifier {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Verifier").finish_non_exhaustive()
    }
}

impl Rejection {
    /// Finds the rejection that ended a handshake.
    pub fn behind(error: &Error) -> Option<&Self> {
        let Error::InvalidCertificate(CertificateError::Other(other)) = error else { return None };
        other.0.downcast_ref()
    }
}

fn verify_server(presented: &[&[u8]], roots: &[&[u8]], name: &ServerName<'_>) -> Result<(), Rejection> {
    let verify =
        |allows_partial_chain| verify_chain(presented, roots, Purpose { is_client: false, allows_partial_chain });
    // curl and git accept a partial chain, and the supervisor connects in their place too. The words are Node's.
    let verdict = verify(true);
    if let Some(rejection) = verdict.rejection {
        return Err(verify(false).rejection.unwrap_or(rejection));
    }
    let kind = if matches!(name, ServerName::IpAddress(_)) { Subject::Address } else { Subject::Host };
    let (name, flags) = (name.to_str(), X509CheckFlags::NO_PARTIAL_WILDCARDS.bits());
    match verdict.chain.first().map(|leaf| find_name(leaf, kind, name.trim_end_matches('.'), flags)) {
        Some(Ok(Some(_))) => Ok(()),
        _ => Err(Rejection {
            code: "ERR_TLS_CERT_ALTNAME_INVALID",
            message: format!("Hostname/IP does not match certificate's altnames: it is not for {name}"),
        }),
    }
}

fn public_key(certificate: &CertificateDer<'_>) -> Result<SubjectPublicKeyInfoDer<'static>, CertificateError> {
    let der = parse(certificate).and_then(|certificate| certificate.public_key()?.public_key_to_der());
    der.map(Into::into).map_err(|_| CertificateError::BadEncoding)
}

impl Verifier {
    /// Accepts a server that these roots vouch for under the name that was asked for. They are read at each handshake.
    pub fn of_servers(roots: impl Fn() -> Vec<CertificateDer<'static>> + Send + Sync + 'static) -> Arc<Self> {
        let algorithms = provider().signature_verification_algorithms;
        Arc::new(Self { algorithms, roots: Some(Box::new(roots)), requires_certificate: true })
    }

    /// Proves only that the peer holds the key of its certificate. To trust it, call [`verify_chain`] before any data passes.
    pub fn of_keys_alone(requires_certificate: bool) -> Arc<Self> {
        Arc::new(Self { algorithms: provider().signature_verification_algorithms, roots: None, requires_certificate })
    }

    fn check_tls12(&self, message: &[u8], certificate: &CertificateDer<'_>, signed: &DigitallySignedStruct) -> Proof {
        let key = public_key(certificate)?;
        let key = RawPublicKeyEntity::try_from(&key).map_err(|_| CertificateError::BadEncoding)?;
        let of_scheme = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let mut candidates = of_scheme.flat_map(|(_, algorithms)| *algorithms);
        match candidates.any(|algorithm| key.verify_signature(*algorithm, message, signed.signature()).is_ok()) {
            true => Ok(HandshakeSignatureValid::assertion()),
            false => Err(CertificateError::BadSignature.into()),
        }
    }

    fn check_tls13(&self, message: &[u8], certificate: &CertificateDer<'_>, signed: &DigitallySignedStruct) -> Proof {
        crypto::verify_tls13_signature_with_raw_key(message, &public_key(certificate)?, signed, &self.algorithms)
    }
}

/// The methods that rustls's two traits share.
macro_rules! signature_checks {
    () => {
        fn verify_tls12_signature(&self, text: &[u8], by: &CertificateDer<'_>, it: &DigitallySignedStruct) -> Proof {
            self.check_tls12(text, by, it)
        }

        fn verify_tls13_signature(&self, text: &[u8], by: &CertificateDer<'_>, it: &DigitallySignedStruct) -> Proof {
            self.check_tls13(text, by, it)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            self.algorithms.supported_schemes()
        }
    };
}

impl ServerCertVerifier for Verifier {
    signature_checks!();

    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        others: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        _now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some(roots) = self.roots.as_ref().map(|roots| roots()) {
            let presented = Vec::from_iter([leaf].into_iter().chain(others).map(|der| &der[..]));
            verify_server(&presented, &Vec::from_iter(roots.iter().map(|der| &der[..])), name)
                .map_err(|rejection| CertificateError::Other(OtherError(Arc::new(rejection))))?;
        }
        Ok(ServerCertVerified::assertion())
    }
}

impl ClientCertVerifier for Verifier {
    signature_checks!();

    fn client_auth_mandatory(&self) -> bool {
        self.requires_certificate
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        match self.roots {
            None => Ok(ClientCertVerified::assertion()),
            Some(_) => Err(Error::General("a verifier of servers was asked about a client".into())),
        }
    }
}
