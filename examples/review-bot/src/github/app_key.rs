//! The GitHub App's private key.

use std::path::Path;

use anyhow::{Result, anyhow, bail};
use fumehood::gate::{ExposeSecret, Sealer, SecretString, SigningKey};
use fumehood::redact::Secret;
use serde_json::json;

pub struct AppKey(SigningKey);

impl AppKey {
    /// No error quotes the path, which could be the key pasted in its place.
    pub fn read(path: &Path) -> Result<Self> {
        if path.to_string_lossy().contains("-----BEGIN") {
            bail!("--app-key takes the path of the key's file, and was given the key itself");
        }
        let pem = std::fs::read(path).map_err(|cause| anyhow!("cannot read --app-key: {cause}"))?;
        let key = SigningKey::from_pem(&pem).map_err(|cause| {
            anyhow!("cannot use --app-key: {cause}; name the file that GitHub gave you")
        })?;
        Ok(Self(key))
    }

    /// For a redactor, which also finds it in base64, and so as PEM.
    pub fn secret(&self) -> Result<Secret> {
        Ok(Secret::from_bytes("APP_KEY", self.0.der().clone())?)
    }

    pub fn digest_sealer(&self) -> Result<Sealer> {
        Ok(Sealer::derive(self.0.der().expose_secret(), "review-bot digest URL")?)
    }

    /// It is dated a minute back, for clocks that differ. GitHub allows ten minutes.
    pub(super) fn jwt(&self, app_id: u64) -> Result<SecretString> {
        let now = super::unix_seconds();
        Ok(self.0.jwt(&json!({ "iat": now - 60, "exp": now + 480, "iss": app_id.to_string() }))?)
    }
}
