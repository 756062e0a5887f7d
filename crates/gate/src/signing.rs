//! An RSA private key that signs JSON Web Tokens, as a GitHub App's does.

use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::rand::SystemRandom;
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use rustls_pki_types::PrivateKeyDer;
use rustls_pki_types::pem::PemObject;
use secrecy::{SecretSlice, SecretString};
use serde_json::Value;

const HEADER: &str = r#"{"alg":"RS256","typ":"JWT"}"#;

/// Signs tokens with RS256. It checks none.
///
/// ```
/// use fumehood_gate::{SigningError, SigningKey};
///
/// assert_eq!(SigningKey::from_pem(b"no key").unwrap_err(), SigningError::NotPem);
/// ```
pub struct SigningKey {
    pair: RsaKeyPair,
    der: SecretSlice<u8>,
}

/// Why a key was refused or did not sign. No message holds any part of it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SigningError {
    /// The text has no private key, or only an encrypted one.
    #[error("it holds no PEM private key")]
    NotPem,
    /// The key is of another kind or size, or is damaged.
    #[error("it is no RSA key of 2,048 to 4,096 bits: {0}")]
    NotRsa(String),
    /// The system had no random numbers to give.
    #[error("the key failed to sign")]
    Failed,
}

impl SigningKey {
    /// Reads the first private key in a PEM file, in PKCS #1 or PKCS #8.
    pub fn from_pem(pem: &[u8]) -> Result<Self, SigningError> {
        let pem = pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(pem);
        let der = PrivateKeyDer::from_pem_slice(pem).map_err(|_| SigningError::NotPem)?;
        let pair = match &der {
            PrivateKeyDer::Pkcs8(_) => RsaKeyPair::from_pkcs8(der.secret_der()),
            _ => RsaKeyPair::from_der(der.secret_der()),
        };
        let pair = pair.map_err(|cause| SigningError::NotRsa(cause.to_string()))?;
        Ok(Self { pair, der: der.secret_der().to_vec().into() })
    }

    /// The key's bytes, for a redactor or for [`Sealer::derive`](crate::Sealer::derive). Unlike the
    /// PEM text, they stay the same when the file's line endings change.
    pub fn der(&self) -> &SecretSlice<u8> {
        &self.der
    }

    /// A token with these claims. It never expires unless they say so.
    pub fn jwt(&self, claims: &Value) -> Result<SecretString, SigningError> {
        let signed =
            [HEADER, &claims.to_string()].map(|part| URL_SAFE_NO_PAD.encode(part)).join(".");
        let mut signature = vec![0; self.pair.public().modulus_len()];
        self.pair
            .sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature)
            .map_err(|_| SigningError::Failed)?;
        Ok(format!("{signed}.{}", URL_SAFE_NO_PAD.encode(signature)).into())
    }
}

impl fmt::Debug for SigningKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SigningKey").finish_non_exhaustive()
    }
}
