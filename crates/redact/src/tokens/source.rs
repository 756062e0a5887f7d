//! The bytes that a token is read from: plain text, or what base64 or hex decodes to.

use std::cell::Cell;

use super::class::ANY;
use crate::Encoding;
use crate::read::{Cursor, Escapes, MAX_GAP, Unit, base64, escape};

/// A token goes on in the next line only if this many token characters end the line.
pub(super) const MIN_RUN: usize = 16;
/// The line lengths of `xxd -p`, PEM, OpenSSH, PuTTY and MIME.
const WRAP_WIDTHS: [usize; 5] = [60, 64, 70, 72, 76];
/// So few encoded characters at a line's end are shown rather than held with the line feed. They
/// spell no more than a prefix.
const SHOWN_BEFORE_WRAP: usize = 5;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Spelling {
    Plain,
    /// The first character has so many bits that belong to the byte before.
    Base64 {
        foreign_bits: i8,
    },
    Hex,
}

pub(super) const SPELLINGS: [Spelling; 5] = [
    Spelling::Plain,
    Spelling::Base64 { foreign_bits: 0 },
    Spelling::Base64 { foreign_bits: 2 },
    Spelling::Base64 { foreign_bits: 4 },
    Spelling::Hex,
];

#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub cursor: Cursor<'a>,
    pub spelling: Spelling,
    /// Where the mask would start.
    pub start: usize,
    /// The token is long enough already, so only a line of a usual width is taken to be wrapped.
    pub is_long_enough: bool,
    bits: u32,
    bit_count: i8,
    characters: usize,
}

impl<'a> Source<'a> {
    #[inline(always)]
    pub fn new(bytes: &'a [u8], at: usize, spelling: Spelling, ran_out: &'a Cell<bool>) -> Self {
        let bit_count = match spelling {
            Spelling::Base64 { foreign_bits } => -foreign_bits,
            Spelling::Plain | Spelling::Hex => 0,
        };
        let cursor = Cursor::new(bytes, at, Escapes::IN_TOKENS, ran_out);
        Self {
            cursor,
            spelling,
            start: at,
            is_long_enough: false,
            bits: 0,
            bit_count,
            characters: 0,
        }
    }

    #[inline(always)]
    pub fn at(&self) -> usize {
        self.cursor.at
    }

    pub fn is_plain(&self) -> bool {
        self.spelling == Spelling::Plain
    }

    pub fn encoding(&self) -> Encoding {
        match self.spelling {
            Spelling::Plain if self.cursor.decoded => Encoding::Escaped,
            Spelling::Plain => Encoding::Plain,
            Spelling::Base64 { .. } => Encoding::Base64,
            Spelling::Hex => Encoding::Hex,
        }
    }

    /// The next byte. In plain text, either kind of line break is a line feed.
    #[inline(always)]
    pub fn next(&mut self) -> Option<u8> {
        if self.spelling == Spelling::Plain { visible(&mut self.cursor) } else { self.decode() }
    }

    fn decode(&mut self) -> Option<u8> {
        while self.bit_count < 8 {
            let before = self.cursor.at;
            let mut character = visible(&mut self.cursor)?;
            if character == b'\n' {
                character = self.unwrap(before)?;
            }
            let (width, bits) = match self.spelling {
                Spelling::Hex => (4, escape::digit(character, 16)?),
                _ => (6, base64::sextet(character)?),
            };
            self.bits = self.bits << width | bits;
            self.bit_count += width;
            self.characters += 1;
        }
        self.bit_count -= 8;
        Some((self.bits >> self.bit_count) as u8)
    }

    /// The first character of the next line, if the line that ends at `end` may be wrapped.
    #[cold]
    fn unwrap(&mut self, end: usize) -> Option<u8> {
        let line = &self.cursor.bytes[..end];
        let is_wrapped = if self.is_long_enough {
            let width = ANY.run_ending(line, 80);
            // In JSON, the `n` of the last line's `\n` joins the run.
            let after_escape = line[..end - width].ends_with(b"\\");
            WRAP_WIDTHS.contains(&width.saturating_sub(after_escape.into()))
        } else {
            ANY.run_ending(line, MIN_RUN) == MIN_RUN
        };
        is_wrapped.then_some(())?;
        for _ in 0..2 {
            self.cursor.skip_indent();
            if self.characters <= SHOWN_BEFORE_WRAP {
                self.start = self.cursor.at;
            }
            match visible(&mut self.cursor)? {
                b'\n' => {}
                character => return Some(character),
            }
        }
        None
    }
}

/// The next character of text that `may_wrap`, for a quick look ahead.
#[inline(always)]
pub(super) fn unwrapped(cursor: &mut Cursor<'_>, may_wrap: bool) -> Option<u8> {
    for _ in 0..3 {
        match visible(cursor)? {
            b'\n' if may_wrap => cursor.skip_indent(),
            byte => return Some(byte),
        }
    }
    None
}

/// The next byte that is not part of a colour code or an invisible character.
#[inline(always)]
fn visible(cursor: &mut Cursor<'_>) -> Option<u8> {
    match cursor.next() {
        Unit::Byte(byte) => Some(byte),
        unit => after_noise(cursor, unit),
    }
}

fn after_noise(cursor: &mut Cursor<'_>, mut unit: Unit) -> Option<u8> {
    for _ in 0..=MAX_GAP {
        match unit {
            Unit::Byte(byte) => return Some(byte),
            Unit::Break => return Some(b'\n'),
            Unit::Backslashes => return Some(b'\\'),
            Unit::Noise => unit = cursor.next(),
            Unit::End => break,
        }
    }
    None
}
