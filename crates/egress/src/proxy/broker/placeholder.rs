//! Placeholders that pass the checks which SDKs make on a key.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

/// Prefixes that vendors publish, by which clients tell kinds of key apart. Longest first, where
/// one begins another. Beyond these, a placeholder shows only a key's length and form.
const PUBLIC_PREFIXES: &[&str] = &[
    "sk-ant-api03-",
    "sk-ant-oat01-",
    "sk-ant-admin01-",
    "sk-ant-",
    "sk-proj-",
    "sk-svcacct-",
    "sk-admin-",
    "sk-or-v1-",
    "sk-",
    "sk_live_",
    "sk_test_",
    "rk_live_",
    "rk_test_",
    "github_pat_",
    "ghp_",
    "gho_",
    "ghu_",
    "ghs_",
    "glpat-",
    "xoxb-",
    "xoxp-",
    "xapp-",
    "hf_",
    "npm_",
    "pypi-",
    "gsk_",
    "xai-",
    "pplx-",
    "r8_",
    "AIza",
    "ya29.",
    "SG.",
];

/// So that whoever meets a placeholder in a log can tell what it is.
const MARK: &str = "fumehood";
/// A placeholder is no secret. This only keeps two of them apart.
const MIN_RANDOM_CHARS: usize = 8;
/// From this length, a key that is all hex gets a placeholder that is too.
const MIN_HEX_KEY_CHARS: usize = 32;

/// It is as long as `value`, so that it can take the place of an echo exactly.
pub(super) fn shaped_like(value: &str) -> Result<String, String> {
    if value.starts_with("eyJ") && value.split('.').count() == 3 {
        return json_web_token(value.len());
    }
    let prefix = PUBLIC_PREFIXES
        .iter()
        .find(|prefix| {
            value.starts_with(**prefix) && value.len() >= prefix.len() + MIN_RANDOM_CHARS
        })
        .unwrap_or(&"");
    let rest = &value[prefix.len()..];
    let is_hex = rest.len() >= MIN_HEX_KEY_CHARS && rest.bytes().all(|b| b.is_ascii_hexdigit());
    let mark = if is_hex || rest.len() < MARK.len() + MIN_RANDOM_CHARS { "" } else { MARK };
    Ok(format!("{prefix}{mark}{}", random_hex(rest.len() - mark.len())?))
}

pub(super) fn aws_access_key_id() -> Result<String, String> {
    Ok(format!("AKIA{MARK}{}", random_hex(MIN_RANDOM_CHARS)?).to_ascii_uppercase())
}

/// Clients read a JSON Web Token to see whether it has expired. This one never does.
fn json_web_token(length: usize) -> Result<String, String> {
    let head = BASE64_URL_SAFE_NO_PAD.encode(r#"{"alg":"HS256","typ":"JWT"}"#);
    let mut claims = String::from(r#"{"sub":"fumehood","exp":4102444800}"#);
    loop {
        let signed = format!("{head}.{}.", BASE64_URL_SAFE_NO_PAD.encode(&claims));
        let signature_length = length.saturating_sub(signed.len()).max(MIN_RANDOM_CHARS);
        // No base64 is one character past a group of four, and a final `A` leaves no stray bits.
        if signature_length % 4 != 1 {
            return Ok(format!("{signed}{}A", random_hex(signature_length - 1)?));
        }
        claims.push(' ');
    }
}

fn random_hex(count: usize) -> Result<String, String> {
    let mut bytes = vec![0; count];
    let random = ring::rand::SystemRandom::new();
    ring::rand::SecureRandom::fill(&random, &mut bytes).map_err(|_| "no random bytes")?;
    Ok(bytes.iter().map(|byte| char::from(b"0123456789abcdef"[usize::from(byte & 15)])).collect())
}
