//! From a snippet's TLS options to rustls's configuration.

use std::sync::Arc;

use deno_core::JsBuffer;
use run_code_certificates::{Verifier, provider};
use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, Error, InconsistentKeys, ServerConfig, SupportedProtocolVersion};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TlsOptions {
    chain: Vec<JsBuffer>,
    /// In PEM.
    key: Option<String>,
    tls12: bool,
    tls13: bool,
    /// By their numbers in the protocol.
    cipher_suites: Vec<u16>,
    groups: Vec<u16>,
    honor_cipher_order: bool,
    protocols: Vec<JsBuffer>,
    request_certificate: bool,
    require_certificate: bool,
}

impl TlsOptions {
    fn provider(&self) -> Arc<CryptoProvider> {
        let mut provider = provider();
        let suite = |&wanted| provider.cipher_suites.iter().find(|suite| u16::from(suite.suite()) == wanted).copied();
        provider.cipher_suites = self.cipher_suites.iter().filter_map(suite).collect();
        provider.kx_groups.retain(|group| self.groups.contains(&group.name().into()));
        Arc::new(provider)
    }

    fn versions(&self) -> Vec<&'static SupportedProtocolVersion> {
        self.tls13.then_some(&TLS13).into_iter().chain(self.tls12.then_some(&TLS12)).collect()
    }

    pub fn identity(&self) -> Result<Option<Arc<SingleCertAndKey>>, Error> {
        let Some(key) = &self.key else { return Ok(None) };
        let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).map_err(|error| Error::General(error.to_string()))?;
        let chain = self.chain.iter().map(|certificate| CertificateDer::from(certificate.to_vec())).collect();
        let identity = CertifiedKey::new(chain, ring::sign::any_supported_type(&key)?);
        match identity.keys_match() {
            Err(error @ Error::InconsistentKeys(InconsistentKeys::KeyMismatch)) => Err(error),
            // A certificate that cannot be parsed here is for the peer to judge.
            _ => Ok((!self.chain.is_empty()).then(|| Arc::new(identity.into()))),
        }
    }

    fn protocols(&self) -> Vec<Vec<u8>> {
        self.protocols.iter().filter(|name| (1..256).contains(&name.len())).map(|name| name.to_vec()).collect()
    }

    pub fn client(&self) -> Result<ClientConfig, Error> {
        let builder = ClientConfig::builder_with_provider(self.provider()).with_protocol_versions(&self.versions())?;
        let builder = builder.dangerous().with_custom_certificate_verifier(Verifier::of_keys_alone(true));
        let mut config = match self.identity()? {
            Some(identity) => builder.with_client_cert_resolver(identity),
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols = self.protocols();
        config.resumption = rustls::client::Resumption::disabled();
        Ok(config)
    }

    pub fn server(&self) -> Result<ServerConfig, Error> {
        let builder = ServerConfig::builder_with_provider(self.provider()).with_protocol_versions(&self.versions())?;
        let builder = match self.request_certificate {
            true => builder.with_client_cert_verifier(Verifier::of_keys_alone(self.require_certificate)),
            false => builder.with_no_client_auth(),
        };
        let identity = self.identity()?.ok_or_else(|| Error::General("the server has no key and cert".into()))?;
        let mut config = builder.with_cert_resolver(identity);
        config.alpn_protocols = self.protocols();
        config.ignore_client_order = self.honor_cipher_order;
        config.session_storage = Arc::new(rustls::server::NoServerSessionStorage {});
        config.send_tls13_tickets = 0;
        Ok(config)
    }
}
