//! A trust store for the JVM, which reads no PEM bundle.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use memchr::{memchr, memchr_iter, memmem};
use sha1::{Digest, Sha1};

const MAGIC: u32 = 0xfeed_feed;
const VERSION: u32 = 2;
const COUNT_AT: std::ops::Range<usize> = 8..12;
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
    let (mut store, mut count) = (Vec::with_capacity(pem_bundle.len()), 0_u32);
    store.extend([MAGIC, VERSION, count].map(u32::to_be_bytes).concat());
    for certificate in certificates(pem_bundle) {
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

/// rustls decodes PEM in constant time, which for a system's bundle is a twentieth of a start.
fn certificates(pem: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    const BEGIN: &[u8] = b"-----BEGIN CERTIFICATE-----";
    memmem::find_iter(pem, BEGIN).filter_map(|start| {
        let block = &pem[start + BEGIN.len()..];
        let (body, end) = block.split_at(memchr(b'-', block)?);
        let body = end.starts_with(b"-----END CERTIFICATE-----").then_some(body)?;
        let (mut digits, mut line_start) = (Vec::with_capacity(body.len()), 0);
        for line_end in memchr_iter(b'\n', body).chain([body.len()]) {
            digits.extend_from_slice(body[line_start..line_end].trim_ascii());
            line_start = line_end;
        }
        STANDARD.decode(digits).ok()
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
        assert_eq!(certificates(bundle.as_bytes()).collect::<Vec<_>>(), [b"one", b"two"]);
    }
}
