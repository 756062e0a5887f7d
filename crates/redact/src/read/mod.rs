//! Reads text as a person or a program would see it: through escapes, colour codes, invisible
//! characters and line wraps.

pub(crate) mod base64;
mod cursor;
pub(crate) mod escape;
mod glance;
pub(crate) mod noise;
mod reader;

pub(crate) use cursor::{Cursor, Escapes, Unit};
pub(crate) use glance::Glance;
pub(crate) use reader::{Reader, Reading, all};

pub(crate) const ESC: u8 = 0x1b;
/// How many colour codes, invisible characters and line breaks may stand in a row in a secret.
pub(crate) const MAX_GAP: usize = 8;
/// How many spaces and tabs after a line break are passed over.
const MAX_INDENT: usize = 128;

/// Whether `byte` is in the middle of a UTF-8 character.
pub(crate) fn is_continuation(byte: u8) -> bool {
    byte & 0xc0 == 0x80
}

/// Whether `byte` may start something other than itself.
#[inline(always)]
pub(crate) fn is_special(byte: u8) -> bool {
    const SPECIAL: [bool; 256] = {
        let mut table = [false; 256];
        let mut byte = 0;
        while byte < 256 {
            table[byte] = matches!(byte as u8, b'\n' | b'\r' | ESC | b'%' | b'&' | b'\\')
                || noise::is_control(byte as u8)
                || noise::may_start_invisible(byte as u8);
            byte += 1;
        }
        table
    };
    SPECIAL[usize::from(byte)]
}
