//! The files from which programs in the sandbox learn which CAs to trust.

use pem::{EncodeConfig, LineEnding, Pem};
use sha1::{Digest, Sha1};

use crate::transport::pem_certificates;

const MAGIC: u32 = 0xfeed_feed;
const VERSION: u32 = 2;
const COUNT_AT: std::ops::Range<usize> = 8..12;
const TRUSTED_CERTIFICATE: u32 = 2;
/// The JDK's own store has this password. It guards nothing: the store holds no secret.
const PASSWORD: &str = "changeit";
/// Fixed by the format.
const DIGEST_SALT: &[u8] = b"Mighty Aphrodite";

/// The certificates of several PEM files as one bundle, for [`Inside::ca_bundle`]. A private key or
/// a damaged block is left out.
///
/// [`Inside::ca_bundle`]: super::Inside::ca_bundle
pub fn ca_bundle(pem_files: impl IntoIterator<Item: AsRef<[u8]>>) -> String {
    let mut blocks = Vec::new();
    for file in pem_files {
        let certificates = pem_certificates(file.as_ref()).flatten();
        blocks.extend(certificates.map(|der| Pem::new("CERTIFICATE", der.to_vec())));
    }
    pem::encode_many_config(&blocks, EncodeConfig::new().set_line_ending(LineEnding::LF))
}

/// The certificates of a PEM bundle as a JKS file, for [`Inside::java_trust_store`]. A damaged
/// block is left out, and so is not trusted.
///
/// [`Inside::java_trust_store`]: super::Inside::java_trust_store
pub fn java_trust_store(pem_bundle: &[u8]) -> Vec<u8> {
    let (mut store, mut count) = (Vec::with_capacity(pem_bundle.len()), 0_u32);
    store.extend([MAGIC, VERSION, count].map(u32::to_be_bytes).concat());
    for certificate in pem_certificates(pem_bundle).flatten() {
        store.extend(TRUSTED_CERTIFICATE.to_be_bytes());
        push_text(&mut store, &format!("ca-{count}"));
        store.extend(0u64.to_be_bytes()); // when it was added
        push_text(&mut store, "X.509");
        store.extend((certificate.len() as u32).to_be_bytes());
        store.extend_from_slice(&certificate);
        count += 1;
    }
    store[COUNT_AT].copy_from_slice(&count.to_be_bytes());
    let mut digest = Sha1::new();
    digest.update(PASSWORD.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>());
    digest.update(DIGEST_SALT);
    digest.update(&store);
    store.extend_from_slice(&digest.finalize());
    store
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
        assert_eq!(ca_bundle([bundle]), expected);
    }
}
