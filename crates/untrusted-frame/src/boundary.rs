//! The 128-bit value that opens and closes a frame.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

pub(crate) const BEGIN: &str = "[BEGIN UNTRUSTED ";
pub(crate) const END: &str = "[END UNTRUSTED ";
pub(crate) const HEX_DIGITS: usize = 32;

const MIN_KEY_BYTES: usize = 16;
/// Keeps these values apart from any other use of the caller's key, and from later formats.
const DOMAIN: &[u8] = b"fumehood frame boundary v1\0";

/// Why a [`Framer`](crate::Framer) has no key.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum KeyError {
    /// The key could be guessed.
    #[error("the framing key has {len} bytes; use at least {MIN_KEY_BYTES} random ones")]
    TooShort {
        /// The key's length in bytes.
        len: usize,
    },
    /// The operating system gave no random bytes.
    #[error("the operating system gave no random bytes for a framing key")]
    NoRandomness(#[source] std::io::Error),
}

#[derive(Clone)]
pub(crate) struct Boundaries {
    mac: Hmac<Sha256>,
    /// Counts frames when each needs a boundary of its own. Clones share it, so they never repeat one.
    serial: Option<Arc<AtomicU64>>,
}

impl Boundaries {
    pub fn keyed(key: &[u8]) -> Result<Self, KeyError> {
        let mac = Hmac::<Sha256>::new_from_slice(key).ok().filter(|_| key.len() >= MIN_KEY_BYTES);
        Ok(Self {
            mac: mac.ok_or(KeyError::TooShort { len: key.len() })?.chain_update(DOMAIN),
            serial: None,
        })
    }

    pub fn random_key() -> Result<Self, KeyError> {
        let mut key = [0; 32];
        getrandom::fill(&mut key)
            .map_err(|error| KeyError::NoRandomness(std::io::Error::other(error)))?;
        Self::keyed(&key)
    }

    pub fn fresh() -> Result<Self, KeyError> {
        Ok(Self { serial: Some(Arc::default()), ..Self::random_key()? })
    }

    /// A boundary for `content`, the header and body of a frame, that does not occur in it.
    pub fn for_content(&self, content: &str) -> String {
        let mut mac = self.mac.clone();
        match &self.serial {
            Some(serial) => mac.update(&serial.fetch_add(1, Ordering::Relaxed).to_be_bytes()),
            None => mac.update(content.as_bytes()),
        }
        first_absent(&mac, content)
    }
}

fn first_absent(mac: &Hmac<Sha256>, content: &str) -> String {
    let mut attempt = 0_u64;
    loop {
        let digest = mac.clone().chain_update(attempt.to_be_bytes()).finalize().into_bytes();
        let bits = digest
            .iter()
            .take(HEX_DIGITS / 2)
            .fold(0_u128, |bits, &byte| bits << 8 | u128::from(byte));
        let boundary = format!("{bits:032x}");
        if memchr::memmem::find(content.as_bytes(), boundary.as_bytes()).is_none() {
            return boundary;
        }
        attempt += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_boundary_that_occurs_in_the_body_is_not_used() {
        let mac = Boundaries::keyed(&[7; 16]).unwrap().mac;
        let first = first_absent(&mac, "");
        let second = first_absent(&mac, &format!("a lucky guess: {first}"));
        assert_ne!(first, second);
        assert_eq!(second.len(), HEX_DIGITS);
    }
}
