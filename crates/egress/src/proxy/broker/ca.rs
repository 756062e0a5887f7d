//! One sandbox's certificate authority (CA). Its private key exists only in this process's memory.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose,
};
use rustls::ServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;

use crate::Host;
use crate::transport::crypto_provider;

pub(in crate::proxy) struct Ca {
    issuer: Issuer<'static, KeyPair>,
    pem: String,
    /// Each host's configuration, and when it was made.
    leaves: Mutex<HashMap<Host, (SystemTime, Arc<ServerConfig>)>>,
}

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const CA_DAYS: u32 = 3650;
const LEAF_DAYS: u32 = 30;
/// A wildcard lets the sandbox ask for any number of names.
const MAX_LEAVES: usize = 256;

impl Ca {
    pub(in crate::proxy) fn new() -> Result<Self, String> {
        let key = new_key().map_err(|error| error.to_string())?;
        // Clients find an issuer by name, so two sandboxes' CAs must not share one.
        let id = BASE64_STANDARD.encode(&key.public_key_raw()[1..10]);
        let mut params = params(&format!("fumehood sandbox CA {id}"), CA_DAYS);
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        let pem = params.self_signed(&key).map_err(|error| error.to_string())?.pem();
        Ok(Self { issuer: Issuer::new(params, key), pem, leaves: Mutex::default() })
    }

    pub(in crate::proxy) fn pem(&self) -> &str {
        &self.pem
    }

    pub(in crate::proxy) fn config_for(&self, host: &Host) -> Result<Arc<ServerConfig>, String> {
        let mut leaves = self.leaves.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((made, config)) = leaves.get(host)
            && made.elapsed().is_ok_and(|age| age < DAY)
        {
            return Ok(config.clone());
        }
        let config = Arc::new(self.issue(host).map_err(|error| error.to_string())?);
        if leaves.len() >= MAX_LEAVES {
            leaves.clear();
        }
        leaves.insert(host.clone(), (SystemTime::now(), config.clone()));
        Ok(config)
    }

    fn issue(&self, host: &Host) -> Result<ServerConfig, Box<dyn std::error::Error>> {
        let mut params = params("fumehood key broker", LEAF_DAYS);
        // A forwarded port cannot tell whether its client typed `localhost` or the address.
        let name = if host.is_loopback() { Some("localhost") } else { host.name() };
        if let Some(name) = name {
            params.subject_alt_names.push(rcgen::SanType::DnsName(name.try_into()?));
        }
        params.subject_alt_names.extend(host.address().map(rcgen::SanType::IpAddress));
        // Strict verifiers, such as Python's from 3.13, want all of these.
        params.is_ca = IsCa::ExplicitNoCa;
        params.use_authority_key_identifier_extension = true;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];

        let key = new_key()?;
        let certificate = params.signed_by(&key, &self.issuer)?;
        let config = ServerConfig::builder_with_provider(crypto_provider())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(
                vec![certificate.into()],
                PrivatePkcs8KeyDer::from(key.serialize_der()).into(),
            )?;
        Ok(config)
    }
}

fn params(common_name: &str, days: u32) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, common_name);
    params.not_before = (SystemTime::now() - DAY).into();
    params.not_after = (SystemTime::now() + DAY * days).into();
    params
}

/// rcgen's default, P-384, would add milliseconds to each sandbox's start.
fn new_key() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)
}
