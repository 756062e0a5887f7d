//! Random bearer tokens, and the hashes that stand for them at rest.

use std::hash::{Hash, Hasher};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

/// 32 random bytes, written as 43 URL-safe characters. `Debug` does not show them.
#[derive(Debug, Clone)]
pub struct Token(SecretString);

/// The SHA-256 of a token's text. It compares in constant time, can key a map, and serializes as
/// hex.
///
/// # Security
///
/// The hash is fast and unsalted: right for random tokens, wrong for passwords.
#[derive(Debug, Clone, Copy, Eq)]
pub struct TokenHash([u8; 32]);

impl Token {
    /// Makes a new token.
    ///
    /// # Panics
    ///
    /// If the operating system has no random numbers to give.
    pub fn generate() -> Self {
        Self(URL_SAFE_NO_PAD.encode(random::<32>()).into())
    }

    /// The text to hand to the token's holder.
    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }

    /// What to keep in order to recognise the token.
    pub fn hash(&self) -> TokenHash {
        TokenHash::of(self.expose())
    }
}

impl TokenHash {
    /// Hashes a token that a caller presented.
    pub fn of(token: impl AsRef<[u8]>) -> Self {
        Self(Sha256::digest(token).into())
    }
}

impl PartialEq for TokenHash {
    fn eq(&self, other: &Self) -> bool {
        self.0.ct_eq(&other.0).into()
    }
}

impl Hash for TokenHash {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl Serialize for TokenHash {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&hex::encode(self.0))
    }
}

impl<'de> Deserialize<'de> for TokenHash {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut hash = [0; 32];
        hex::decode_to_slice(String::deserialize(deserializer)?, &mut hash)
            .map_err(|_| serde::de::Error::custom("a token's hash is 64 hex digits"))?;
        Ok(Self(hash))
    }
}

pub(crate) fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the operating system provides random numbers");
    bytes
}
