//! The session's certificate authority, which lets the supervisor end a run's TLS. Its key is only ever in memory.

use std::io;
use std::net::{IpAddr, Ipv4Addr};
use std::path::PathBuf;
use std::sync::Arc;

use rcgen::{
    BasicConstraints, Certificate, CertificateParams, CidrSubnet, DistinguishedName, DnType, ExtendedKeyUsagePurpose,
    GeneralSubtree, IsCa, Issuer, KeyPair, KeyUsagePurpose, NameConstraints, PKCS_ECDSA_P256_SHA256,
};
use run_code_policy::Pattern;
use rustls::ServerConfig;
use time::{Duration, OffsetDateTime};

use super::random_word;

pub struct Authority {
    key: KeyPair,
    /// Tells it from another session's, in a bundle that has both.
    name: String,
}

/// A certificate is made anew for each run or connection, and starts a day ago in case a clock is set back.
fn params(owner: &str, names: Vec<String>) -> Result<CertificateParams, rcgen::Error> {
    let (mut params, now) = (CertificateParams::new(names)?, OffsetDateTime::now_utc());
    (params.not_before, params.not_after) = (now - Duration::DAY, now + Duration::days(90));
    params.distinguished_name = DistinguishedName::new();
    // GnuTLS would hold a common name to the constraints on hosts.
    params.distinguished_name.push(DnType::OrganizationName, owner);
    Ok(params)
}

impl Authority {
    pub fn new() -> Result<Self, rcgen::Error> {
        Ok(Self {
            key: KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?,
            name: format!("pi-run-code session {}", &random_word()[..8]),
        })
    }

    fn own_params(&self) -> Result<CertificateParams, rcgen::Error> {
        let mut params = params(&self.name, Vec::new())?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        Ok(params)
    }

    /// Makes a root certificate that vouches for these hosts only.
    pub fn certificate(&self, hosts: impl Iterator<Item = Pattern>) -> io::Result<Certificate> {
        // A kind of name that the list leaves out would not be constrained at all.
        let nowhere = ["invalid".to_owned(), Ipv4Addr::UNSPECIFIED.to_string()];
        let mut hosts = Vec::from_iter(hosts.filter_map(|host| host.only_host()).chain(nowhere));
        hosts.sort();
        hosts.dedup();
        let subtree = |host: String| match host.parse::<IpAddr>() {
            Ok(address) => GeneralSubtree::IpAddress(CidrSubnet::from_addr_prefix(
                address,
                if address.is_ipv4() { 32 } else { 128 },
            )),
            Err(_) => GeneralSubtree::DnsName(host),
        };
        let mut params = self.own_params().map_err(io::Error::other)?;
        params.name_constraints = Some(NameConstraints {
            permitted_subtrees: hosts.into_iter().map(subtree).collect(),
            excluded_subtrees: Vec::new(),
        });
        params.self_signed(&self.key).map_err(io::Error::other)
    }

    /// Sets up a TLS server that speaks HTTP/1.1 in the name of a host.
    pub fn server_for(&self, host: &str) -> io::Result<Arc<ServerConfig>> {
        let issue = || {
            let (mut leaf, key) = (
                params("pi-run-code", vec![host.trim_matches(['[', ']']).to_owned()])?,
                KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?,
            );
            // Python 3.13 refuses a certificate without this.
            leaf.use_authority_key_identifier_extension = true;
            leaf.is_ca = IsCa::ExplicitNoCa;
            leaf.key_usages = vec![KeyUsagePurpose::DigitalSignature];
            leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
            Ok::<_, rcgen::Error>((leaf.signed_by(&key, &Issuer::new(self.own_params()?, &self.key))?, key))
        };
        let (certificate, key) = issue().map_err(io::Error::other)?;
        let builder = ServerConfig::builder_with_provider(Arc::new(run_code_certificates::provider()));
        let builder = builder.with_safe_default_protocol_versions().map_err(io::Error::other)?.with_no_client_auth();
        let mut config = builder.with_single_cert(vec![certificate.into()], key.into()).map_err(io::Error::other)?;
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        config.send_tls13_tickets = 0;
        Ok(Arc::new(config))
    }
}

/// Reads the system's bundle and these files. Only certificates are kept, since a file may hold a key too.
pub fn read_roots(files: &[PathBuf]) -> String {
    const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
    const END: &str = "-----END CERTIFICATE-----";
    const SYSTEM: [&str; 4] = [
        "/etc/ssl/certs/ca-certificates.crt",
        "/etc/pki/tls/certs/ca-bundle.crt",
        "/etc/ssl/ca-bundle.pem",
        "/etc/ssl/cert.pem",
    ];
    let system =
        SYSTEM.into_iter().find_map(|file| std::fs::canonicalize(file).ok()).filter(|system| !files.contains(system));
    let mut roots = String::new();
    for bytes in system.iter().chain(files).flat_map(std::fs::read) {
        for (body, _) in String::from_utf8_lossy(&bytes).split(BEGIN).skip(1).filter_map(|rest| rest.split_once(END)) {
            roots.extend([BEGIN, body, END, "\n"]);
        }
    }
    roots
}
