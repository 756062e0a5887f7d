//! AWS secret keys and session tokens, which only a name just before them gives away.

use super::body;
use super::class::{BASE64, Seen, UPPER};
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

/// Whether the run of token characters at `at` may be a body that a name announces.
pub(super) fn may_start(bytes: &[u8], at: usize) -> bool {
    body_start(bytes, at)
        .is_some_and(|at| at >= bytes.len() || announced_by(&bytes[..at]).is_some())
}

/// Where a body would start in the run at `at`, which may begin with the end of a colour code.
#[inline]
pub(super) fn body_start(bytes: &[u8], mut at: usize) -> Option<usize> {
    match *bytes[..at].last()? {
        b'[' | b';' => {
            at += bytes[at..].iter().take(3).take_while(|it| it.is_ascii_digit()).count();
            if bytes.get(at).is_some_and(|&byte| byte != b'm') {
                return None;
            }
            at = bytes.len().min(at + 1);
        }
        before if is_separator(before) => {}
        _ => return None,
    }
    bytes.get(at).is_none_or(|&byte| BASE64.has(byte)).then_some(at)
}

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
    if name
        .last_chunk::<20>()
        .is_some_and(|id| id.starts_with(b"AKIA") && UPPER.run_ending(id, 20) == 20)
    {
        return Some("aws-secret-key");
    }
    if !matches!(name.last()? | 0x20, b'n' | b't' | b'y') {
        return None;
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
    let (mut ahead, mut seen) = (*source, Seen::default());
    let end = body::run(source, Body { class: BASE64, min, usual: min })?;
    (0..min).filter_map(|_| ahead.next()).for_each(|byte| seen.add(byte));
    seen.has_both_cases().then_some(end)
}

fn is_separator(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'"' | b'\'' | b'`' | b'\\' | b'=' | b':' | b'>' | b',')
}
