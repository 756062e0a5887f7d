//! Values encrypted for storage, each bound to the place where it belongs.

use std::fmt;
use std::io::ErrorKind;

use aes_gcm::Aes256Gcm;
use aes_gcm::aead::{Aead, KeyInit, Payload};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use fumehood_contain::{Existing, RelPath, Root};
use hkdf::Hkdf;
use secrecy::zeroize::Zeroizing;
use secrecy::{ExposeSecret, SecretSlice, SecretString};
use serde::{Deserialize, Serialize};
use sha2::Sha256;

use crate::private_file::{self, StoreError};
use crate::token::{Token, random};

const VERSION: &str = "v1";
const SALT: &[u8] = b"fumehood-gate seal v1";
const NONCE_BYTES: usize = 12;
const MIN_KEY_BYTES: usize = 32;

/// Seals and opens values with AES-256-GCM, under a key derived by HKDF-SHA256.
///
/// # Security
///
/// A sealed value opens only with the same key material, purpose and context, so one that is copied
/// to another row or owner is useless. Its length is not hidden, and an older value for the same
/// context still opens. Nonces are random: seal fewer than 2³² values under one key.
#[derive(Clone)]
pub struct Sealer(Aes256Gcm);

/// Why a key was refused or a value did not open. No message holds any part of either.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SealError {
    /// The key material is too short to be a key.
    #[error(
        "the key material is under 32 bytes; use a private key or random bytes, not a password"
    )]
    ShortKey,
    /// The key file could not be read or made.
    #[error(transparent)]
    KeyFile(#[from] StoreError),
    /// The text is not a sealed value of a version that this release knows.
    #[error("this is not a version 1 sealed value")]
    Malformed,
    /// The key, purpose or context differs, or the value was changed.
    #[error("the sealed value was changed, or belongs to another key or context; set it again")]
    Mismatch,
    /// The value opened, but is not UTF-8.
    #[error("the sealed value is not text")]
    NotText,
}

#[derive(Serialize, Deserialize)]
struct KeyFile {
    version: u64,
    key: String,
}

impl Sealer {
    /// Derives a key from at least 32 bytes of secret material. Each `purpose` gets its own key.
    pub fn derive(material: impl AsRef<[u8]>, purpose: &str) -> Result<Self, SealError> {
        let material = material.as_ref();
        if material.len() < MIN_KEY_BYTES {
            return Err(SealError::ShortKey);
        }
        let mut key = Zeroizing::new([0; 32]);
        Hkdf::<Sha256>::new(Some(SALT), material)
            .expand(purpose.as_bytes(), &mut *key)
            .expect("HKDF can give 32 bytes");
        Ok(Self(Aes256Gcm::new((&*key).into())))
    }

    /// Derives a key from a private file, which is made with random contents on first use.
    pub fn from_key_file(root: &Root, path: &RelPath, purpose: &str) -> Result<Self, SealError> {
        loop {
            if let Some(KeyFile { key, .. }) = private_file::load(root, path)? {
                return Self::derive(Zeroizing::new(key), purpose);
            }
            let fresh = KeyFile { version: 1, key: Token::generate().expose().to_owned() };
            match private_file::save(root, path, &fresh, Existing::Keep) {
                // Another process made it first, and its key is the one to use.
                Err(StoreError::File(error))
                    if error.io_kind() == Some(ErrorKind::AlreadyExists) => {}
                saved => saved?,
            }
        }
    }

    /// Encrypts `value` for `context`, such as `["installation", "42"]`, as URL-safe text.
    ///
    /// # Panics
    ///
    /// If the operating system has no random numbers to give, or `value` is over 64 GiB.
    pub fn seal(&self, context: &[&str], value: impl AsRef<[u8]>) -> String {
        let nonce = random::<NONCE_BYTES>();
        let payload = Payload { msg: value.as_ref(), aad: &associated_data(context) };
        let encrypted = self.0.encrypt(&nonce.into(), payload).expect("the value is under 64 GiB");
        format!("{VERSION}.{}", URL_SAFE_NO_PAD.encode([&nonce[..], &encrypted].concat()))
    }

    /// Decrypts what [`seal`](Self::seal) made for the same context.
    pub fn open(&self, context: &[&str], sealed: &str) -> Result<SecretSlice<u8>, SealError> {
        let Some((VERSION, encoded)) = sealed.split_once('.') else {
            return Err(SealError::Malformed);
        };
        let bytes = URL_SAFE_NO_PAD.decode(encoded).map_err(|_| SealError::Malformed)?;
        let (nonce, msg) = bytes.split_first_chunk::<NONCE_BYTES>().ok_or(SealError::Malformed)?;
        let payload = Payload { msg, aad: &associated_data(context) };
        let value = self.0.decrypt(nonce.into(), payload).map_err(|_| SealError::Mismatch)?;
        Ok(value.into())
    }

    /// Like [`open`](Self::open), for a value that is text.
    pub fn open_text(&self, context: &[&str], sealed: &str) -> Result<SecretString, SealError> {
        let value = self.open(context, sealed)?;
        str::from_utf8(value.expose_secret()).map(Into::into).map_err(|_| SealError::NotText)
    }
}

/// Each part follows its length, so that `["ab", "c"]` and `["a", "bc"]` differ.
fn associated_data(context: &[&str]) -> Vec<u8> {
    let mut data = VERSION.as_bytes().to_vec();
    for part in context {
        data.extend((part.len() as u64).to_be_bytes());
        data.extend(part.as_bytes());
    }
    data
}

impl fmt::Debug for Sealer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sealer").finish_non_exhaustive()
    }
}
