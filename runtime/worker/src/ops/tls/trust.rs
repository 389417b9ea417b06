//! Certificates. As in Node, the handshake proves only that the peer holds the key of the one it
//! shows; the shims then have its chain judged, before any data passes.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, SubjectPublicKeyInfoDer, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{CertificateError, DigitallySignedStruct, DistinguishedName, Error, SignatureScheme};
use webpki::{EndEntityCert, KeyUsage, RawPublicKeyEntity, anchor_from_trusted_cert};

use super::options::provider;

type Proof = Result<HandshakeSignatureValid, Error>;

#[derive(Debug)]
pub struct JudgedLater {
    algorithms: WebPkiSupportedAlgorithms,
    is_required: bool,
}

/// By way of a trust anchor, the only form in which webpki reads a version 1 certificate.
fn public_key(certificate: &CertificateDer<'_>) -> Result<SubjectPublicKeyInfoDer<'static>, CertificateError> {
    let anchor = anchor_from_trusted_cert(certificate).map_err(|_| CertificateError::BadEncoding)?;
    let content = anchor.subject_public_key_info.as_ref();
    let sequence = match u16::try_from(content.len()).map_err(|_| CertificateError::BadEncoding)?.to_be_bytes() {
        [0, low @ ..0x80] => vec![0x30, low],
        [0, low] => vec![0x30, 0x81, low],
        [high, low] => vec![0x30, 0x82, high, low],
    };
    Ok([&sequence, content].concat().into())
}

impl JudgedLater {
    pub fn new(is_required: bool) -> Arc<Self> {
        Arc::new(Self { algorithms: provider().signature_verification_algorithms, is_required })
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

impl ServerCertVerifier for JudgedLater {
    signature_checks!();

    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        Ok(ServerCertVerified::assertion())
    }
}

impl ClientCertVerifier for JudgedLater {
    signature_checks!();

    fn client_auth_mandatory(&self) -> bool {
        self.is_required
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
        Ok(ClientCertVerified::assertion())
    }
}

/// Gives the place of the root that vouches for the chain.
pub fn judge(
    chain: &[CertificateDer<'_>],
    roots: &[CertificateDer<'_>],
    usage: KeyUsage,
) -> Result<usize, webpki::Error> {
    let (leaf, intermediates) = chain.split_first().ok_or(webpki::Error::UnknownIssuer)?;
    let leaf = EndEntityCert::try_from(leaf)?;
    let readable =
        roots.iter().enumerate().filter_map(|(place, root)| Some((place, anchor_from_trusted_cert(root).ok()?)));
    let (places, anchors): (Vec<_>, Vec<_>) = readable.unzip();
    let algorithms = provider().signature_verification_algorithms.all;
    let path = leaf.verify_for_usage(algorithms, &anchors, intermediates, UnixTime::now(), usage, None, None)?;
    let root = places.into_iter().zip(&anchors).find(|(_, anchor)| *anchor == path.anchor());
    root.map(|(place, _)| place).ok_or(webpki::Error::UnknownIssuer)
}
