//! What takes no room on a screen: terminal sequences and invisible characters.

use super::{Cursor, ESC};

const MAX_PARAMETERS: usize = 48;
const MAX_LINK: usize = 512;

/// The end of the terminal sequence whose escape character ends at `at`.
pub(super) fn sequence_end(cursor: &Cursor<'_>, at: usize) -> usize {
    let first_not = |limit: usize, is_inside: fn(u8) -> bool| {
        let stop = (at + 1..at + limit).find(|&at| !cursor.peek(at).is_some_and(is_inside))?;
        Some((stop, cursor.peek(stop)?))
    };
    let end = match cursor.peek(at) {
        Some(b'[') => match first_not(MAX_PARAMETERS, |byte| matches!(byte, 0x20..0x40)) {
            Some((stop, 0x40..0x7f)) => Some(stop + 1),
            _ => None,
        },
        Some(b']') => match first_not(MAX_LINK, |byte| byte >= 0x20 && byte != b'\\') {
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

/// Where the colour code or like sequence that `before` ends with starts. Its escape character may
/// be raw or written out, as in JSON.
pub(crate) fn sequence_start(before: &[u8]) -> Option<usize> {
    let (last, rest) = before.split_last()?;
    last.is_ascii_alphabetic().then_some(())?;
    let is_parameter = |byte: &&u8| matches!(byte, b'0'..=b'?');
    let parameters = rest.iter().rev().take(MAX_PARAMETERS).take_while(is_parameter).count();
    let [lead @ .., b'[' | b'('] = &rest[..rest.len() - parameters] else { return None };
    let escapes: [&[u8]; 8] =
        [&[ESC], b"\\u001b", b"\\u001B", b"\\x1b", b"\\x1B", b"\\033", b"\\e", b"^["];
    escapes.iter().find_map(|escape| lead.strip_suffix(*escape)).map(<[u8]>::len)
}

/// Whether the byte at `at` only ends one terminal sequence before another begins. No secret
/// starts there, and trying would read a row of sequences once for each.
#[inline]
pub(crate) fn is_between_sequences(bytes: &[u8], at: usize) -> bool {
    bytes.get(at + 1) == Some(&ESC) && sequence_start(&bytes[..=at]).is_some()
}

pub(super) const fn may_start_invisible(byte: u8) -> bool {
    matches!(byte, 0xc2 | 0xcd | 0xd8 | 0xe1..=0xe3 | 0xef | 0xf3)
}

/// The end of the invisible character that the cursor stands at.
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

/// Unicode's default-ignorable code points, less the shorthand and musical ones.
pub(super) fn is_invisible(it: char) -> bool {
    matches!(it,
        '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}'
        | '\u{180b}'..='\u{180f}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}'
        | '\u{2060}'..='\u{206f}' | '\u{3164}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{ffa0}'
        | '\u{fff0}'..='\u{fff8}' | '\u{e0000}'..='\u{e0fff}')
}
