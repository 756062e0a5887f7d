//! A trust store for the JVM, which reads no PEM bundle.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sha1::{Digest, Sha1};

const MAGIC: u32 = 0xfeed_feed;
const VERSION: u32 = 2;
const TRUSTED_CERTIFICATE: u32 = 2;
/// The JDK's own store has this password. It guards nothing: the store holds no secret.
const PASSWORD: &str = "changeit";
/// Fixed by the format.
const DIGEST_SALT: &[u8] = b"Mighty Aphrodite";

/// The certificates of a PEM bundle as a JKS file, for [`Inside::java_trust_store`]. A damaged
/// block is left out, and so is not trusted.
///
/// [`Inside::java_trust_store`]: super::Inside::java_trust_store
pub fn java_trust_store(pem_bundle: &[u8]) -> Vec<u8> {
    let certificates: Vec<_> = certificates(&String::from_utf8_lossy(pem_bundle)).collect();
    let mut store = Vec::with_capacity(pem_bundle.len());
    store.extend([MAGIC, VERSION, certificates.len() as u32].map(u32::to_be_bytes).concat());
    for (index, certificate) in certificates.iter().enumerate() {
        store.extend(TRUSTED_CERTIFICATE.to_be_bytes());
        push_text(&mut store, &format!("ca-{index}"));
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

/// rustls decodes PEM in constant time, which for a system's bundle is a twentieth of a start.
fn certificates(pem: &str) -> impl Iterator<Item = Vec<u8>> {
    pem.split("-----BEGIN CERTIFICATE-----").skip(1).filter_map(|block| {
        let (body, end) = block.split_once('-')?;
        let lines = end.starts_with("----END CERTIFICATE-----").then(|| body.lines())?;
        STANDARD.decode(lines.map(str::trim_ascii).collect::<String>()).ok()
    })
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
        "-----BEGIN CERTIFICATE-----\nY3V0\n".into(),
        block("CERTIFICATE", "dH \n\ndv"),
    ];
    for bundle in [bundle.concat(), bundle.concat().replace('\n', "\r\n")] {
        assert_eq!(certificates(&bundle).collect::<Vec<_>>(), [b"one", b"two"]);
    }
}
