//! The 128-bit value that opens and closes a frame.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use blake3::Hasher;

pub(crate) const BEGIN: &str = "[BEGIN UNTRUSTED ";
pub(crate) const END: &str = "[END UNTRUSTED ";
pub(crate) const HEX_DIGITS: usize = 32;

const MIN_KEY_BYTES: usize = 16;
/// Keeps these values apart from any other use of the caller's key, and from later formats.
const DOMAIN: &str = "fumehood frame boundary v1";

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
    key: [u8; blake3::KEY_LEN],
    /// Counts frames when each needs a boundary of its own. Clones share it, so they never repeat one.
    serial: Option<Arc<AtomicU64>>,
}

impl Boundaries {
    pub fn keyed(key: &[u8]) -> Result<Self, KeyError> {
        if key.len() < MIN_KEY_BYTES {
            return Err(KeyError::TooShort { len: key.len() });
        }
        Ok(Self { key: blake3::derive_key(DOMAIN, key), serial: None })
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
        let mut mac = Hasher::new_keyed(&self.key);
        match &self.serial {
            Some(serial) => mac.update(&serial.fetch_add(1, Ordering::Relaxed).to_be_bytes()),
            None => mac.update(content.as_bytes()),
        };
        first_absent(&mac, content)
    }
}

/// Reads the MAC's output, which has no end, 128 bits at a time.
fn first_absent(mac: &Hasher, content: &str) -> String {
    let mut output = mac.finalize_xof();
    loop {
        let mut bits = [0; HEX_DIGITS / 2];
        output.fill(&mut bits);
        let boundary = format!("{:032x}", u128::from_be_bytes(bits));
        if memchr::memmem::find(content.as_bytes(), boundary.as_bytes()).is_none() {
            return boundary;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_boundary_that_occurs_in_the_body_is_not_used() {
        let mac = Hasher::new_keyed(&[7; 32]);
        let first = first_absent(&mac, "");
        let second = first_absent(&mac, &format!("a lucky guess: {first}"));
        assert_ne!(first, second);
        assert_eq!(second.len(), HEX_DIGITS);
    }
}
