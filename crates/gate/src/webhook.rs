//! `sha256=` webhook signatures, as GitHub sends them in `X-Hub-Signature-256`.

use std::fmt;

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

const PREFIX: &str = "sha256=";

/// The secret shared with a webhook's sender.
///
/// # Security
///
/// A signature covers the body alone. It does not stop a replay, and does not vouch for any other
/// header, such as the event's name or the delivery id.
#[derive(Clone)]
pub struct WebhookSecret(Hmac<Sha256>);

/// A body whose signature was right. Only [`WebhookSecret::verify`] makes one, so a parser that
/// takes this type cannot be handed an unchecked body.
#[derive(Debug, Clone, Copy)]
pub struct Verified<'a>(&'a [u8]);

/// Why a webhook, or its secret, was refused.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum WebhookError {
    /// The secret is empty, as an unset variable would be.
    #[error("the webhook secret is empty, so anyone could sign; set one here and at the sender")]
    EmptySecret,
    /// The request has no signature.
    #[error("the request is not signed; set the webhook secret at the sender")]
    Unsigned,
    /// The signature is not in the expected form.
    #[error("the signature is not `sha256=` followed by 64 hex digits")]
    Malformed,
    /// The signature is for another body or another secret.
    #[error("the signature does not match the body; check that both sides have the same secret")]
    Mismatch,
}

impl WebhookSecret {
    /// Takes the secret, which must not be empty.
    pub fn new(secret: impl AsRef<[u8]>) -> Result<Self, WebhookError> {
        match secret.as_ref() {
            [] => Err(WebhookError::EmptySecret),
            secret => Ok(Self(Hmac::new_from_slice(secret).expect("HMAC takes any key length"))),
        }
    }

    /// Checks, in constant time, the signature header's value against the body's exact bytes.
    pub fn verify<'a>(
        &self,
        signature: Option<impl AsRef<[u8]>>,
        body: &'a [u8],
    ) -> Result<Verified<'a>, WebhookError> {
        let signature = signature.ok_or(WebhookError::Unsigned)?;
        let digits =
            signature.as_ref().strip_prefix(PREFIX.as_bytes()).ok_or(WebhookError::Malformed)?;
        let mut tag = [0; 32];
        hex::decode_to_slice(digits, &mut tag).map_err(|_| WebhookError::Malformed)?;
        self.0.clone().chain_update(body).verify_slice(&tag).map_err(|_| WebhookError::Mismatch)?;
        Ok(Verified(body))
    }

    /// The signature header's value for `body`.
    pub fn sign(&self, body: &[u8]) -> String {
        let tag = self.0.clone().chain_update(body).finalize().into_bytes();
        format!("{PREFIX}{}", hex::encode(tag))
    }
}

impl<'a> Verified<'a> {
    /// The bytes that were signed.
    pub fn body(self) -> &'a [u8] {
        self.0
    }
}

impl fmt::Debug for WebhookSecret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WebhookSecret").finish_non_exhaustive()
    }
}
