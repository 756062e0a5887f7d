//! The GitHub App's private key.

use std::path::Path;

use anyhow::{Result, anyhow, bail};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use fumehood::gate::{Sealer, SecretString};
use fumehood::redact::Secret;
use ring::rand::SystemRandom;
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use rustls_pki_types::PrivateKeyDer;
use rustls_pki_types::pem::PemObject;
use serde_json::json;

pub struct AppKey {
    pair: RsaKeyPair,
    /// Unlike the PEM text, it stays the same when the file's line endings change.
    der: PrivateKeyDer<'static>,
}

impl AppKey {
    /// No error quotes the path, which could be the key pasted in its place.
    pub fn read(path: &Path) -> Result<Self> {
        if path.to_string_lossy().contains("-----BEGIN") {
            bail!("--app-key takes the path of the key's file, and was given the key itself");
        }
        let pem = std::fs::read(path).map_err(|cause| anyhow!("cannot read --app-key: {cause}"))?;
        let pem = pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&pem);
        let Ok(der) = PrivateKeyDer::from_pem_slice(pem) else {
            bail!("--app-key holds no PEM private key; name the file that GitHub gave you");
        };
        let pair = match &der {
            PrivateKeyDer::Pkcs8(_) => RsaKeyPair::from_pkcs8(der.secret_der()),
            _ => RsaKeyPair::from_der(der.secret_der()),
        };
        let pair = pair.map_err(|cause| anyhow!("--app-key is no usable RSA key: {cause}"))?;
        Ok(Self { pair, der })
    }

    /// For a redactor, which also finds it in base64, and so as PEM.
    pub fn secret(&self) -> Result<Secret> {
        Ok(Secret::from_bytes("APP_KEY", self.der.secret_der().to_vec())?)
    }

    pub fn digest_sealer(&self) -> Result<Sealer> {
        Ok(Sealer::derive(self.der.secret_der(), "review-bot digest URL")?)
    }

    /// An RS256 token, dated a minute back for clocks that differ. GitHub allows ten minutes.
    pub(super) fn jwt(&self, app_id: u64) -> Result<SecretString> {
        let now = super::unix_seconds();
        let claims = json!({ "iat": now - 60, "exp": now + 480, "iss": app_id.to_string() });
        let parts = [json!({ "alg": "RS256", "typ": "JWT" }), claims];
        let signed = parts.map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let mut signature = vec![0; self.pair.public().modulus_len()];
        (self.pair.sign(
            &RSA_PKCS1_SHA256,
            &SystemRandom::new(),
            signed.as_bytes(),
            &mut signature,
        ))
        .map_err(|_| anyhow!("cannot sign with the App's key"))?;
        Ok(format!("{signed}.{}", URL_SAFE_NO_PAD.encode(signature)).into())
    }
}
