//! Base64 a character at a time, for text that starts and stops in the middle of a group.

use super::{Cursor, Unit};

/// The six bits that `byte` stands for, in the standard or the URL-safe alphabet.
#[inline(always)]
pub(crate) fn sextet(byte: u8) -> Option<u32> {
    const SEXTETS: [u8; 256] = {
        let mut table = [u8::MAX; 256];
        let mut byte = 0;
        while byte < 128 {
            table[byte as usize] = match byte {
                b'A'..=b'Z' => byte - b'A',
                b'a'..=b'z' => byte - b'a' + 26,
                b'0'..=b'9' => byte - b'0' + 52,
                b'+' | b'-' => 62,
                b'/' | b'_' => 63,
                _ => u8::MAX,
            };
            byte += 1;
        }
        table
    };
    let sextet = SEXTETS[usize::from(byte)];
    (sextet < 64).then_some(sextet.into())
}

/// Where base64 ends if the cursor is in its last, padded group; otherwise where the cursor is.
/// `echo` leaves a line feed in that group.
pub(crate) fn padding_end(mut cursor: Cursor<'_>) -> usize {
    let (mut end, mut characters, mut padding) = (cursor.at, 0, 0);
    while padding < 2 {
        match cursor.next() {
            Unit::Byte(b'=') => (end, padding) = (cursor.at, padding + 1),
            Unit::Byte(byte) if padding == 0 && characters < 2 && sextet(byte).is_some() => {
                characters += 1;
            }
            _ => break,
        }
    }
    end
}
