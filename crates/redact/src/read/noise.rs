//! What takes no room on a screen: terminal sequences, control characters and invisible characters.

use super::{Cursor, ESC};

const MAX_PARAMETERS: usize = 48;
const MAX_LINK: usize = 512;

/// The end of the terminal sequence whose escape character ends at `at`.
#[inline]
pub(super) fn sequence_end(cursor: &Cursor<'_>, at: usize) -> usize {
    let end = match cursor.peek(at) {
        Some(b'[') => match first_not(cursor, at, MAX_PARAMETERS, |it| matches!(it, 0x20..0x40)) {
            Some((stop, 0x40..0x7f)) => Some(stop + 1),
            _ => None,
        },
        Some(b']') => match first_not(cursor, at, MAX_LINK, |it| it >= 0x20 && it != b'\\') {
            Some((stop, 0x07)) => Some(stop + 1),
            Some((stop, ESC)) if cursor.peek(stop + 1) == Some(b'\\') => Some(stop + 2),
            _ => None,
        },
        // A choice of character set, which `tput sgr0` sends.
        Some(b'(' | b')') => cursor.peek(at + 1).filter(u8::is_ascii_alphanumeric).map(|_| at + 2),
        _ => None,
    };
    end.unwrap_or(at)
}

/// The first byte after `at` that is not inside the sequence, and where it is.
#[inline(always)]
fn first_not(
    cursor: &Cursor<'_>,
    at: usize,
    limit: usize,
    is_inside: impl Fn(u8) -> bool,
) -> Option<(usize, u8)> {
    for at in at + 1..at + limit {
        let byte = cursor.peek(at)?;
        if !is_inside(byte) {
            return Some((at, byte));
        }
    }
    None
}

/// Where the colour code or like sequence that `before` ends with starts. Its escape character may
/// be raw or written out, as in JSON.
#[inline]
pub(crate) fn sequence_start(before: &[u8]) -> Option<usize> {
    let (last, rest) = before.split_last()?;
    if !last.is_ascii_alphabetic() {
        return None;
    }
    let is_parameter = |byte: &&u8| matches!(byte, b'0'..=b'?');
    let parameters = rest.iter().rev().take(MAX_PARAMETERS).take_while(is_parameter).count();
    let [lead @ .., b'[' | b'('] = &rest[..rest.len() - parameters] else { return None };
    match lead {
        [rest @ .., ESC]
        | [rest @ .., b'\\', b'u', b'0', b'0', b'1', b'b' | b'B']
        | [rest @ .., b'\\', b'x', b'1', b'b' | b'B']
        | [rest @ .., b'\\', b'0', b'3', b'3']
        | [rest @ .., b'\\', b'e']
        | [rest @ .., b'^', b'['] => Some(rest.len()),
        _ => None,
    }
}

/// Whether the byte at `at` only ends one terminal sequence before another begins. No secret
/// starts there, and trying would read a row of sequences once for each.
#[inline]
pub(crate) fn is_between_sequences(bytes: &[u8], at: usize) -> bool {
    bytes.get(at + 1) == Some(&ESC) && sequence_start(&bytes[..=at]).is_some()
}

/// The ASCII control characters, except for tabs, line breaks and the escape character. UTF-16 has
/// one, a NUL, beside each ASCII character.
pub(crate) const fn is_control(byte: u8) -> bool {
    byte.is_ascii_control() && !matches!(byte, b'\t' | b'\n' | b'\r' | ESC)
}

pub(super) const fn may_start_invisible(byte: u8) -> bool {
    matches!(byte, 0xc2 | 0xcd | 0xd8 | 0xe1..=0xe3 | 0xef | 0xf3)
}

/// The end of the invisible character that the cursor stands at.
#[inline]
pub(super) fn invisible_end(cursor: &Cursor<'_>) -> Option<usize> {
    let lead = cursor.peek(cursor.at)?;
    let len = lead.leading_ones() as usize;
    let mut code = u32::from(lead & (0x7f >> len));
    for at in cursor.at + 1..cursor.at + len {
        code =
            code << 6 | u32::from(cursor.peek(at).filter(|&it| super::is_continuation(it))? & 0x3f);
    }
    char::from_u32(code).is_some_and(is_invisible).then_some(cursor.at + len)
}

/// Unicode's default-ignorable code points, less the shorthand and musical ones, and C1 controls.
#[inline]
pub(super) fn is_invisible(it: char) -> bool {
    matches!(it,
        '\u{80}'..='\u{9f}' | '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}'
        | '\u{180b}'..='\u{180f}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}'
        | '\u{2060}'..='\u{206f}' | '\u{3164}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{ffa0}'
        | '\u{fff0}'..='\u{fff8}' | '\u{e0000}'..='\u{e0fff}')
}
