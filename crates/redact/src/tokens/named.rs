//! AWS secret keys and session tokens, which only a name just before them gives away.

use super::body;
use super::class::{BASE64, UPPER};
use super::kinds::Body;
use super::source::Source;
use crate::read::noise;

const MAX_SEPARATORS: usize = 24;

/// How a name ends, less its case and punctuation, and the kind that it announces.
const NAMES: [(&str, &str); 5] = [
    ("secretaccesskey", "aws-secret-key"),
    ("awssecretkey", "aws-secret-key"),
    ("awssecret", "aws-secret-key"),
    ("sessiontoken", "aws-session-token"),
    ("securitytoken", "aws-session-token"),
];

/// The kind that the end of `before` announces, as `"SecretAccessKey": "` does.
pub(super) fn announced_by(before: &[u8]) -> Option<&'static str> {
    let mut name = before;
    let floor = before.len().saturating_sub(128);
    for _ in 0..MAX_SEPARATORS {
        name = match name {
            _ if name.len() <= floor => return None,
            // Only after a quote, or a marker's name would count.
            [rest @ .., b'"' | b'\'', b']'] => rest,
            [rest @ .., byte] if is_separator(*byte) => rest,
            [.., b'm'] if let Some(start) = noise::sequence_start(name) => &name[..start],
            _ => break,
        };
    }
    if name.len() == before.len() || !name.last()?.is_ascii_alphanumeric() {
        return None;
    }
    // The key file that AWS hands out has the secret in the column after the key's id.
    if UPPER.run_ending(name, 21) == 20 && name[name.len() - 20..].starts_with(b"AKIA") {
        return Some("aws-secret-key");
    }
    let letters =
        name.iter().rev().take(24).filter(|byte| !matches!(byte, b'_' | b'-' | b' ' | b'.'));
    let ends_with = |ending: &str| {
        let mut letters = letters.clone();
        ending.bytes().rev().all(|byte| letters.next().is_some_and(|it| it | 0x20 == byte))
    };
    NAMES.iter().find(|(ending, _)| ends_with(ending)).map(|&(_, kind)| kind)
}

/// Reads any separators and then the body, which is all that is masked.
pub(super) fn read(source: &mut Source<'_>, min: usize) -> Option<usize> {
    for _ in 0..MAX_SEPARATORS {
        source.start = source.at();
        let mut ahead = *source;
        if !is_separator(ahead.next()?) {
            break;
        }
        *source = ahead;
    }
    let (end, seen) = body::run(source, Body { class: BASE64, min, usual: min })?;
    seen.has_both_cases().then_some(end)
}

fn is_separator(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'"' | b'\'' | b'`' | b'\\' | b'=' | b':' | b'>' | b',')
}
