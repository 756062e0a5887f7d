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
const MIN_RANDOM_CHARS: usize = 16;

pub(super) fn shaped_like(value: &str) -> Result<String, String> {
    if value.starts_with("eyJ") && value.split('.').count() == 3 {
        // Clients read a JSON Web Token to see whether it has expired.
        let [head, claims] =
            [r#"{"alg":"HS256","typ":"JWT"}"#, r#"{"sub":"fumehood","exp":4102444800}"#]
                .map(|json| BASE64_URL_SAFE_NO_PAD.encode(json));
        return Ok(format!("{head}.{claims}.{}", random_hex(44)?));
    }
    let prefix = PUBLIC_PREFIXES.iter().find(|prefix| value.starts_with(**prefix)).unwrap_or(&"");
    let rest = value.len() - prefix.len();
    if rest >= 2 * MIN_RANDOM_CHARS
        && value[prefix.len()..].bytes().all(|byte| byte.is_ascii_hexdigit())
    {
        return Ok(format!("{prefix}{}", random_hex(rest)?));
    }
    Ok(format!(
        "{prefix}{MARK}{}",
        random_hex(rest.saturating_sub(MARK.len()).max(MIN_RANDOM_CHARS))?
    ))
}

fn random_hex(count: usize) -> Result<String, String> {
    let mut bytes = vec![0; count];
    let random = ring::rand::SystemRandom::new();
    ring::rand::SecureRandom::fill(&random, &mut bytes).map_err(|_| "no random bytes")?;
    Ok(bytes.iter().map(|byte| char::from(b"0123456789abcdef"[usize::from(byte & 15)])).collect())
}
