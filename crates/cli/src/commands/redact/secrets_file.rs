//! Reads a dotenv file for its secrets.

use anyhow::Context;
use fumehood::dotenv;
use fumehood::redact::Secret;

pub fn parse(text: &str) -> anyhow::Result<Vec<Secret>> {
    let mut secrets = Vec::new();
    for entry in dotenv::parse(text)? {
        secrets.extend(entry.secrets().with_context(|| format!("line {}", entry.line))?);
    }
    Ok(secrets)
}
