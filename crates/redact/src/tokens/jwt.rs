//! JSON Web Tokens.

use super::class::URL64;
use super::source::Source;
use crate::read::base64;

/// A header may hold a key, but not much more. The limit also bounds how many attempts can read
/// the same bytes, since each starts at a brace.
const MAX_OBJECTS: usize = 3;

/// Reads on from `prefix`, the first characters of the header.
pub(super) fn read(source: &mut Source<'_>, prefix: &[u8]) -> Option<usize> {
    let parts = if is_encrypted(source, prefix)? { 5 } else { 3 };
    let (mut part, mut end) = (2, source.at());
    loop {
        match source.next() {
            Some(b'.') if part < parts => part += 1,
            Some(byte) if URL64.has(byte) => {}
            // A payload that outruns the window is taken on trust.
            None if source.at() >= source.start + crate::scan::WINDOW => return Some(end),
            _ => return (part >= 3).then_some(end),
        }
        end = source.at();
        source.could_end = part == parts;
        source.ends_at_control = part == parts;
    }
}

/// A quick no: the first characters of `header`, as they stand, decode to a byte that no JSON has.
#[inline]
pub(super) fn is_plainly_binary(header: &[u8]) -> bool {
    let decode = |group: &[u8; 4]| {
        group.iter().try_fold(0, |bits, &character| Some(bits << 6 | base64::sextet(character)?))
    };
    let mut groups = header.as_chunks::<4>().0.iter().take(8).map_while(decode);
    groups.any(|bits: u32| {
        is_binary((bits >> 16) as u8) | is_binary((bits >> 8) as u8) | is_binary(bits as u8)
    })
}

#[inline(always)]
fn is_binary(byte: u8) -> bool {
    const BINARY: [bool; 256] = {
        let mut table = [false; 256];
        let mut byte = 0u8;
        while byte < 128 {
            table[byte as usize] = byte.is_ascii_control() && !byte.is_ascii_whitespace();
            byte += 1;
        }
        table
    };
    BINARY[usize::from(byte)]
}

/// Reads the header and its dot. `None` unless it decodes to text that names an algorithm.
fn is_encrypted(source: &mut Source<'_>, prefix: &[u8]) -> Option<bool> {
    let (mut bits, mut bit_count, mut recent, mut objects) = (0u32, 0, 0u64, 0);
    let (mut has_algorithm, mut has_encryption) = (false, false);
    let mut prefix = prefix.iter().copied();
    loop {
        let character = prefix.next().or_else(|| source.next())?;
        if character == b'.' {
            return has_algorithm.then_some(has_encryption);
        }
        if !URL64.has(character) {
            return None;
        }
        bits = bits << 6 | base64::sextet(character)?;
        bit_count += 6;
        if bit_count >= 8 {
            bit_count -= 8;
            let byte = (bits >> bit_count) as u8;
            if byte == b'{' {
                objects += 1;
                let is_a_value = objects == 1 || matches!(recent as u8, b':' | b' ' | b'[' | b',');
                if !is_a_value || objects > MAX_OBJECTS {
                    return None;
                }
            } else if is_binary(byte) {
                return None;
            }
            recent = recent << 8 | u64::from(byte);
            has_algorithm |= recent << 24 == u64::from_be_bytes(*b"\"alg\"\0\0\0");
            has_encryption |= recent << 24 == u64::from_be_bytes(*b"\"enc\"\0\0\0");
        }
    }
}
