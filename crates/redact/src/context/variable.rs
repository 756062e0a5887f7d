//! Tells the secrets in a file of variables from its settings.

use super::literal::is_location;
use super::names::{self, Evidence, is_among};
use crate::placeholder::is_keyword;
use crate::randomness::Score;
use crate::{Error, Redactor, Secret, marker};

/// A variable whose name has one of these words is a setting, unless its value looks like a secret.
#[rustfmt::skip]
const SETTING_WORDS: &[&str] = &[
    "env", "environment", "mode", "level", "stage", "profile", "debug", "log", "name", "title",
    "description", "version", "tag", "image", "branch", "project", "namespace", "prefix", "region",
    "zone", "bucket", "queue", "topic", "channel", "host", "hosts", "hostname", "domain", "server",
    "port", "address", "addr", "url", "uri", "endpoint", "origin", "origins", "proxy", "path", "dir",
    "directory", "file", "root", "home", "user", "username", "email", "from", "database", "schema",
    "table", "driver", "provider", "backend", "model", "module", "type", "format", "algorithm",
    "locale", "lang", "language", "timezone", "tz", "timeout", "ttl", "interval", "schedule", "limit",
    "size", "length", "max", "min", "options", "opts", "flags", "args", "scope", "scopes",
];

impl Secret {
    /// The secrets in one variable of a file such as `.env`: none if it is a setting, the
    /// credentials alone if it is a URL, and otherwise its value.
    ///
    /// ```
    /// use fumehood_redact::{Redactor, Secret};
    ///
    /// assert!(Secret::in_variable("NODE_ENV", "development")?.is_empty());
    /// let secrets = Secret::in_variable("DB_URL", "postgres://app:correct-horse@db/app")?;
    /// let redactor = Redactor::empty().with_secrets(secrets);
    /// assert_eq!(redactor.redact("postgres://app correct-horse"), "postgres://app [REDACTED:DB_URL]");
    /// # Ok::<(), fumehood_redact::Error>(())
    /// ```
    ///
    /// # Security
    ///
    /// A value is a secret unless something shows it to be a setting. One word, under a name that
    /// says nothing of credentials, is a setting. A credential that is too short to mask is an error.
    pub fn in_variable(name: &str, value: &str) -> Result<Vec<Self>, Error> {
        marker::check_name(name)?;
        let value = value.trim();
        let text = value.as_bytes();
        if value.is_empty() || is_keyword(text) || is_substitution(value) {
            return Ok(Vec::new());
        }
        if value.contains("://") && !value.contains(char::is_whitespace) {
            return in_url(name, value);
        }
        let meaning = names::meaning(name.as_bytes());
        let is_credential = match meaning.map(|meaning| meaning.evidence) {
            Some(Evidence::Chosen) => true,
            // `USE_AUTH=1` is a switch.
            Some(Evidence::Generated) => text.len() > 1 && !is_location(text),
            Some(Evidence::Weak) | None => false,
        };
        if !is_credential && (text.len() < Self::MIN_LEN || is_setting(name, value)) {
            return Ok(Vec::new());
        }
        Ok(vec![Self::new(name, value)?])
    }
}

/// `${OTHER}`, whose own line holds the value.
fn is_substitution(value: &str) -> bool {
    let name = value.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
    name.is_some_and(|name| name.bytes().all(names::is_name_byte))
}

fn is_setting(name: &str, value: &str) -> bool {
    if Redactor::new().is_match(value) || value.split(is_url_delimiter).any(is_random) {
        return false;
    }
    let is_named_so = names::words_from_last(name.as_bytes()).any(|it| is_among(it, SETTING_WORDS));
    let is_one_word = value.len() <= 12 && value.bytes().all(|byte| byte.is_ascii_lowercase());
    let says_credential = names::meaning(name.as_bytes()).is_some();
    is_named_so || is_location(value.as_bytes()) || is_one_word && !says_credential
}

/// Masking the whole URL would mask its scheme and host wherever they stand.
fn in_url(name: &str, url: &str) -> Result<Vec<Secret>, Error> {
    let mut secrets = Vec::new();
    for finding in Redactor::new().find(url) {
        let part = &url.as_bytes()[finding.span().start as usize..finding.span().end as usize];
        secrets.push(match Secret::from_bytes(name, part.to_vec()) {
            Err(Error::TooShort { .. }) => Secret::new(name, url)?.whole_only(),
            secret => secret?,
        });
    }
    // A webhook's secret is a part of its path.
    let path = url.splitn(4, '/').nth(3).unwrap_or_default();
    for part in path.split(is_url_delimiter).filter(|part| is_random(part)) {
        secrets.push(Secret::new(name, part)?);
    }
    Ok(secrets)
}

fn is_url_delimiter(character: char) -> bool {
    "/?&=.".contains(character)
}

fn is_random(part: &str) -> bool {
    Score::of(part.as_bytes()).is_surely_random()
}
