//! The names that mark a credential.
//!
//! A name is split into words at `_`, `-`, `.` and capitals, so `DB_PASSWORD`, `db.password` and
//! `dbPassword` are alike. Its last credential word decides, with the words on each side of that.

use super::Credential::{self, Cookie, Key, Password, Secret, Signature, Token};
use Evidence::{Chosen, Generated, Weak};

/// How much a name says about its value, and so how much the value must show for itself.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Evidence {
    /// The name has other uses, so only a long random value counts.
    Weak,
    /// A program makes such values, so they are random.
    Generated,
    /// People choose such values, so any literal counts.
    Chosen,
}

pub(super) struct Word {
    pub text: &'static str,
    credential: Credential,
    evidence: Evidence,
    /// Whether it also counts at the end of a longer word, as in `PGPASSWORD` and `authtoken`.
    joins: bool,
}

const fn word(text: &'static str, credential: Credential, evidence: Evidence) -> Word {
    Word { text, credential, evidence, joins: false }
}

const fn ending(text: &'static str, credential: Credential, evidence: Evidence) -> Word {
    Word { text, credential, evidence, joins: true }
}

/// The first that fits is taken.
pub(super) const WORDS: &[Word] = &[
    ending("password", Password, Chosen),
    ending("passwd", Password, Chosen),
    ending("passphrase", Password, Chosen),
    word("passcode", Password, Chosen),
    word("pass", Password, Chosen),
    word("pwd", Password, Chosen),
    word("pw", Password, Chosen),
    word("dbpass", Password, Chosen),
    word("sshpass", Password, Chosen),
    word("storepass", Password, Chosen), // keytool
    word("keypass", Password, Chosen),
    word("requirepass", Password, Chosen), // Redis
    word("masterauth", Password, Chosen),
    word("rootpw", Password, Chosen), // OpenLDAP
    word("bindpw", Password, Chosen),
    word("psk", Key, Chosen),
    ending("secret", Secret, Generated),
    ending("token", Token, Generated),
    word("bearer", Token, Generated),
    word("authorization", Token, Generated),
    word("auth", Token, Generated),
    word("pat", Token, Generated),
    word("credential", Secret, Generated),
    word("credentials", Secret, Generated),
    word("salt", Secret, Weak),
    word("cookie", Cookie, Weak),
    word("sig", Signature, Weak),
    word("signature", Signature, Weak),
    ending("pass", Password, Weak), // `smtppass`, but also `bypass`
    ending("key", Key, Weak),
];

/// Before `key`, these say that it is a secret one.
#[rustfmt::skip]
const SECRET_KEYS: &[&str] = &[
    "api", "secret", "private", "access", "account", "app", "application", "auth", "admin", "client",
    "consumer", "encryption", "license", "master", "preshared", "service", "session", "shared",
    "signing", "storage", "subscription", "unseal",
];

/// Before a credential word, these say that it is public, or is not a credential at all.
#[rustfmt::skip]
const NOT_AFTER: &[&str] = &[
    "public", "pub", "publishable", "site", "host", "gpg", "pgp", "verifying", "cache", "sort",
    "foreign", "partition", "row", "object", "idempotency", "websocket", "socket", "routing", "lock",
    "page", "next", "continuation", "pagination", "cursor", "sync", "cancellation", "existing",
];

/// After a credential word, these leave the meaning as it is.
#[rustfmt::skip]
const NEUTRAL_SUFFIXES: &[&str] = &[
    "value", "data", "base", "base64", "b64", "hex", "plain", "plaintext", "string", "str",
    "confirmation", "old", "new", "prod", "production", "staging", "dev", "test", "live",
];

/// After a credential word, these say that the value is about a credential, and is not one.
#[rustfmt::skip]
const NOT_BEFORE: &[&str] = &[
    "id", "ids", "uid", "uuid", "guid", "arn", "name", "names", "ref", "file", "path", "dir", "url",
    "uri", "endpoint", "host", "domain", "type", "alias", "version", "fingerprint", "thumbprint",
    "digest", "checksum", "hash", "sha", "sha1", "sha256", "md5", "prefix", "pattern", "regex",
    "chars", "alphabet", "accessor", "address", "user", "username", "public", "pub", "sock", "at",
    "time", "expiry", "expires", "expiration", "algorithm", "alg", "policy", "format", "method",
];

/// The longest name that is looked at whole.
pub(super) const MAX_NAME: usize = 80;

pub(super) fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.')
}

/// What a name says about its value.
#[derive(Clone, Copy)]
pub(super) struct Meaning {
    pub credential: Credential,
    pub evidence: Evidence,
    /// The name is the credential word and nothing else.
    pub is_alone: bool,
}

/// `None` unless `name` marks a credential.
pub(super) fn meaning(name: &[u8]) -> Option<Meaning> {
    let mut words = words_from_last(name);
    let mut has_unknown_suffix = false;
    let (word, joined) = loop {
        let text = words.next()?;
        if let Some(found) = credential_word(text) {
            break found;
        }
        if is_among(text, NOT_BEFORE) {
            return None;
        }
        has_unknown_suffix |=
            !is_among(text, NEUTRAL_SUFFIXES) && !text.iter().all(u8::is_ascii_digit);
    };
    let qualifier = if joined.is_empty() { words.next().unwrap_or_default() } else { joined };
    if is_among(qualifier, NOT_AFTER) && word.evidence != Chosen {
        return None;
    }
    let mut evidence = word.evidence;
    if word.text == "key" {
        if SECRET_KEYS.iter().any(|it| ends_with(qualifier, it)) {
            evidence = Generated;
        } else if has_unknown_suffix || !joined.is_empty() {
            return None; // `key_range`, `monkey`
        }
    }
    if has_unknown_suffix {
        evidence = Weak;
    }
    Some(Meaning { credential: word.credential, evidence, is_alone: qualifier.is_empty() })
}

/// The credential word that `text` is or ends with, and the letters joined to its front.
fn credential_word(text: &[u8]) -> Option<(&'static Word, &[u8])> {
    let text = &text[..text.len() - text.iter().rev().take_while(|it| it.is_ascii_digit()).count()];
    let fits =
        |word: &&Word| (word.joins || word.text.len() == text.len()) && ends_with(text, word.text);
    WORDS.iter().find(fits).map(|word| (word, &text[..text.len() - word.text.len()]))
}

pub(super) fn words_from_last(name: &[u8]) -> impl Iterator<Item = &[u8]> {
    // `dbPassWord` is still a password.
    let splits = |a: u8, b: u8| !a.is_ascii_uppercase() && b.is_ascii_uppercase();
    name.rsplit(|byte| !byte.is_ascii_alphanumeric()).flat_map(move |part| {
        let is_one_word = ends_with(part, "password");
        part.chunk_by(move |&a, &b| is_one_word || !splits(a, b)).rev()
    })
}

pub(super) fn is_among(text: &[u8], words: &[&str]) -> bool {
    words.iter().any(|word| text.eq_ignore_ascii_case(word.as_bytes()))
}

fn ends_with(text: &[u8], word: &str) -> bool {
    let start = text.len().checked_sub(word.len());
    start.is_some_and(|start| text[start..].eq_ignore_ascii_case(word.as_bytes()))
}
