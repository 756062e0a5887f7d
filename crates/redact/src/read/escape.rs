//! Backslash, percent and XML escapes. Each function decodes the one that a cursor stands at, and
//! returns its meaning and its end.

use super::{Cursor, ESC};

/// Three rounds of JSON escaping put seven backslashes before a quote, and make eight of one.
const MAX_BACKSLASHES: usize = 8;

pub(super) enum Meaning {
    Byte(u8),
    /// A character outside ASCII.
    Char(char),
    Nothing,
}

/// Any number of backslashes count as one, so text escaped twice reads the same as text escaped
/// once. Known values are read by the same rule before they are compared.
#[inline]
pub(super) fn backslash(cursor: &Cursor<'_>) -> Option<(Meaning, usize)> {
    let at = after_backslashes(cursor, cursor.at);
    let byte = |byte| Some((Meaning::Byte(byte), at + 1));
    let escape = match cursor.peek(at) {
        Some(b'\\') => return None,
        Some(b'n') => byte(b'\n'),
        Some(b'r') => byte(b'\r'),
        Some(b't') => byte(b'\t'),
        Some(b'b') => byte(0x08),
        Some(b'f') => byte(0x0c),
        Some(b'e' | b'E') if cursor.peek(at + 1) == Some(b'[') => byte(ESC),
        Some(b'x') => number(cursor, at + 1, 2, 16).map(|it| (Meaning::Byte(it as u8), at + 3)),
        Some(b'0'..=b'3') => number(cursor, at, 3, 8).map(|it| (Meaning::Byte(it as u8), at + 3)),
        Some(b'u') => utf16(cursor, at + 1),
        Some(b'U') => number(cursor, at + 1, 8, 16).and_then(|it| character(it, at + 9)),
        Some(other) if other == b' ' || other.is_ascii_punctuation() => byte(other),
        _ => None,
    };
    escape.or(Some((Meaning::Nothing, at)))
}

/// Whether `rest` starts with more backslashes than any escape has, so that the first is itself.
#[inline(always)]
pub(crate) fn is_too_many_backslashes(rest: &[u8]) -> bool {
    rest.first_chunk() == Some(&[b'\\'; MAX_BACKSLASHES + 1])
}

/// `%2F`, or `%252F` when it was encoded twice.
#[inline]
pub(super) fn percent(cursor: &Cursor<'_>) -> Option<(Meaning, usize)> {
    let at = cursor.at;
    let byte = number(cursor, at + 1, 2, 16)? as u8;
    if byte == b'%'
        && let Some(inner) = number(cursor, at + 3, 2, 16)
    {
        return Some((Meaning::Byte(inner as u8), at + 5));
    }
    Some((Meaning::Byte(byte), at + 3))
}

#[inline]
pub(super) fn entity(cursor: &Cursor<'_>) -> Option<(Meaning, usize)> {
    let at = cursor.at + 1;
    let named = |name: &[u8], byte| {
        let matches = name.iter().zip(at..).all(|(&byte, at)| cursor.peek(at) == Some(byte));
        matches.then_some((Meaning::Byte(byte), at + name.len()))
    };
    match cursor.peek(at)? {
        b'l' => named(b"lt;", b'<'),
        b'g' => named(b"gt;", b'>'),
        b'q' => named(b"quot;", b'"'),
        b'a' => named(b"amp;", b'&').or_else(|| named(b"apos;", b'\'')),
        b'#' => {
            let (from, radix) =
                if cursor.peek(at + 1)? | 0x20 == b'x' { (at + 2, 16) } else { (at + 1, 10) };
            let mut code = 0;
            for at in from..from + 8 {
                match cursor.peek(at)? {
                    b';' if at > from => return character(code, at + 1),
                    byte => code = code * radix + digit(byte, radix)?,
                }
            }
            None
        }
        _ => None,
    }
}

/// `at`, or the start of the JSON escape that it is in the middle of. A mask that left half of an
/// escape behind would make the JSON invalid.
pub(crate) fn json_boundary(bytes: &[u8], at: usize) -> usize {
    let before = &bytes[..at];
    let digits = before.iter().rev().take(3).take_while(|byte| byte.is_ascii_hexdigit()).count();
    let lead = if before[..at - digits].ends_with(b"\\u") {
        at - digits - 1
    } else if bytes.get(at).is_none_or(|byte| b"\"\\/bfnrtu".contains(byte)) {
        at
    } else {
        return at;
    };
    let run = bytes[..lead].iter().rev().take(64).take_while(|&&byte| byte == b'\\').count();
    if run % 2 == 1 { lead - 1 } else { at }
}

/// Whether `before` ends with an escape whose last byte is a letter or a digit, such as `\n`.
#[inline]
pub(crate) fn ends(before: &[u8]) -> bool {
    let hex = |digits: &[u8]| digits.iter().all(u8::is_ascii_hexdigit);
    match *before {
        [.., b'\\', b'n' | b'r' | b't' | b'b' | b'f' | b'0'] => true,
        [.., b'%', a, b] | [.., b'\\', b'x' | b'0', a, b] | [.., b'%', b'2', b'5', a, b] => {
            hex(&[a, b])
        }
        [.., b'\\', b'u', a, b, c, d] => hex(&[a, b, c, d]),
        _ => false,
    }
}

#[inline]
fn after_backslashes(cursor: &Cursor<'_>, from: usize) -> usize {
    let limit = from + MAX_BACKSLASHES;
    (from..limit).find(|&at| cursor.peek(at) != Some(b'\\')).unwrap_or(limit)
}

fn utf16(cursor: &Cursor<'_>, at: usize) -> Option<(Meaning, usize)> {
    let high = number(cursor, at, 4, 16)?;
    if !(0xd800..0xdc00).contains(&high) {
        return character(high, at + 4);
    }
    let next = after_backslashes(cursor, at + 4);
    if cursor.peek(next)? != b'u' {
        return None;
    }
    let low = number(cursor, next + 1, 4, 16)?;
    let it = char::decode_utf16([high as u16, low as u16]).next()?.ok()?;
    Some((Meaning::Char(it), next + 5))
}

#[inline]
fn character(code: u32, end: usize) -> Option<(Meaning, usize)> {
    let it = char::from_u32(code)?;
    Some((if it.is_ascii() { Meaning::Byte(code as u8) } else { Meaning::Char(it) }, end))
}

#[inline(always)]
fn number(cursor: &Cursor<'_>, from: usize, digits: usize, radix: u32) -> Option<u32> {
    let mut sum = 0;
    for at in from..from + digits {
        sum = sum * radix + digit(cursor.peek(at)?, radix)?;
    }
    Some(sum)
}

/// [`char::to_digit`] without its branches, which random hex makes costly.
#[inline(always)]
pub(crate) fn digit(byte: u8, radix: u32) -> Option<u32> {
    const DIGITS: [u8; 256] = {
        let mut table = [u8::MAX; 256];
        let mut byte = 0u8;
        while byte < 128 {
            if let Some(digit) = (byte as char).to_digit(16) {
                table[byte as usize] = digit as u8;
            }
            byte += 1;
        }
        table
    };
    Some(u32::from(DIGITS[usize::from(byte)])).filter(|&digit| digit < radix)
}
