//! The files from which programs in the sandbox learn which CAs to trust.

use pem::{EncodeConfig, LineEnding, Pem};
use rustls::pki_types::CertificateDer;
use sha1::{Digest, Sha1};

use crate::transport::pem_certificates;

const MAGIC: u32 = 0xfeed_feed;
const VERSION: u32 = 2;
const TRUSTED_CERTIFICATE: u32 = 2;
/// The JDK's own store has this password. It guards nothing: the store holds no secret.
const PASSWORD: &str = "changeit";
/// Fixed by the format.
const DIGEST_SALT: &[u8] = b"Mighty Aphrodite";

/// The CAs that programs in a sandbox are to trust.
///
/// ```
/// let store = fumehood_egress::proxy::TrustStore::from_pem(["no certificate"]);
/// assert_eq!(store.to_pem(), "");
/// ```
#[derive(Clone, Debug)]
pub struct TrustStore(Vec<CertificateDer<'static>>);

impl TrustStore {
    /// The certificates of several files. A private key or a damaged block is left out.
    pub fn from_pem(files: impl IntoIterator<Item: AsRef<[u8]>>) -> Self {
        let mut certificates = Vec::new();
        for file in files {
            certificates.extend(pem_certificates(file.as_ref()).flatten());
        }
        Self(certificates)
    }

    /// One bundle, for [`Inside::ca_bundle`](super::Inside::ca_bundle).
    pub fn to_pem(&self) -> String {
        let blocks: Vec<_> = self.0.iter().map(|der| Pem::new("CERTIFICATE", &**der)).collect();
        pem::encode_many_config(&blocks, EncodeConfig::new().set_line_ending(LineEnding::LF))
    }

    /// A JKS file, for [`Inside::java_trust_store`](super::Inside::java_trust_store).
    pub fn to_java(&self) -> Vec<u8> {
        let mut store = [MAGIC, VERSION, self.0.len() as u32].map(u32::to_be_bytes).concat();
        for (number, certificate) in self.0.iter().enumerate() {
            store.extend(TRUSTED_CERTIFICATE.to_be_bytes());
            push_text(&mut store, &format!("ca-{number}"));
            store.extend(0u64.to_be_bytes()); // when it was added
            push_text(&mut store, "X.509");
            store.extend((certificate.len() as u32).to_be_bytes());
            store.extend_from_slice(certificate);
        }
        let mut digest = Sha1::new();
        digest.update(PASSWORD.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>());
        digest.update(DIGEST_SALT);
        digest.update(&store);
        store.extend_from_slice(&digest.finalize());
        store
    }
}

fn push_text(store: &mut Vec<u8>, text: &str) {
    store.extend((text.len() as u16).to_be_bytes());
    store.extend_from_slice(text.as_bytes());
}

#[cfg(test)]
#[test]
fn only_whole_certificates_are_read_however_the_bundle_was_saved() {
    let block = |kind, body| format!("-----BEGIN {kind}-----\n{body}\n-----END {kind}-----\n");
    let bundle = [
        "\u{feff}".into(),
        block("CERTIFICATE", "b25l"),
        block("PRIVATE KEY", "a2V5"),
        block("CERTIFICATE", "dam*ged"),
        block("CERTIFICATE", "dH \n\ndv"),
        "-----BEGIN CERTIFICATE-----\nY3V0\n".into(),
    ];
    let expected = [block("CERTIFICATE", "b25l"), block("CERTIFICATE", "dHdv")].join("\n");
    for bundle in [bundle.concat(), bundle.concat().replace('\n', "\r\n")] {
        assert_eq!(TrustStore::from_pem([bundle]).to_pem(), expected);
    }
}
