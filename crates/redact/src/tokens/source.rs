//! The bytes that a token is read from: plain text, or what base64 or hex decodes to.

use std::cell::Cell;

use super::class::ANY;
use crate::Encoding;
use crate::randomness::Score;
use crate::read::{Cursor, Escapes, MAX_GAP, Unit, base64, escape};

/// A token goes on in the next line only if this many token characters end the line.
pub(super) const MIN_RUN: usize = 16;
/// The line lengths of `xxd -p`, PEM, OpenSSH, PuTTY and MIME.
const WRAP_WIDTHS: [usize; 5] = [60, 64, 70, 72, 76];
/// So few encoded characters at a line's end are shown rather than held with the line feed. They
/// spell no more than a prefix.
const SHOWN_BEFORE_WRAP: usize = 5;
/// So many characters of a line are enough to tell whether it is encoded.
const LONG_LINE: usize = 24;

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
    /// What has been read is a token already, so what follows may be other text.
    pub could_end: bool,
    /// A control character ends the token, as in `env -0`, unless there have been others inside it.
    pub ends_at_control: bool,
    has_crossed_control: bool,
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
            could_end: false,
            ends_at_control: false,
            has_crossed_control: false,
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
        if self.spelling == Spelling::Plain { self.character() } else { self.decode() }
    }

    /// The next character, before any decoding of base64 or hex.
    #[inline(always)]
    fn character(&mut self) -> Option<u8> {
        match self.cursor.next() {
            Unit::Byte(byte) => Some(byte),
            Unit::Control if self.ends_at_control && !self.has_crossed_control => None,
            unit => {
                self.has_crossed_control |= unit == Unit::Control;
                after_noise(&mut self.cursor, unit)
            }
        }
    }

    /// The bits that one character of base64 or hex stands for, and how many they are.
    #[inline(always)]
    fn bits_of(&self, character: u8) -> Option<(u32, i8)> {
        match self.spelling {
            Spelling::Hex => Some((escape::digit(character, 16)?, 4)),
            _ => Some((base64::sextet(character)?, 6)),
        }
    }

    fn decode(&mut self) -> Option<u8> {
        while self.bit_count < 8 {
            let before = self.cursor.at;
            let mut character = self.character()?;
            if character == b'\n' {
                character = self.unwrap(before)?;
            }
            let (bits, width) = self.bits_of(character)?;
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
        if !is_wrapped {
            return None;
        }
        // One line break, which may be CRLF. A blank line ends the encoded text.
        let is_carriage_return = matches!(self.cursor.bytes[self.cursor.at - 1], b'\r' | b'r');
        if is_carriage_return {
            self.show_short_start();
            let mut ahead = self.cursor;
            if visible(&mut ahead) == Some(b'\n') {
                self.cursor = ahead;
            }
        }
        self.cursor.skip_indent();
        self.show_short_start();
        if self.could_end && !self.is_at_encoded_line() {
            return None;
        }
        visible(&mut self.cursor)
    }

    fn show_short_start(&mut self) {
        if self.characters <= SHOWN_BEFORE_WRAP {
            self.start = self.cursor.at;
        }
    }

    /// Whether the line at the cursor is more of the encoded text. Ordinary words are valid base64
    /// too, so a short line must be whole groups that decode to text.
    fn is_at_encoded_line(&self) -> bool {
        let (mut cursor, mut bits, mut bit_count) = (self.cursor, self.bits, self.bit_count);
        let (mut score, mut is_text) = (Score::default(), true);
        let after = loop {
            let character = visible(&mut cursor);
            let Some((more, width)) = character.and_then(|it| self.bits_of(it)) else {
                break character;
            };
            score.add(character.unwrap_or_default());
            if score.len == LONG_LINE {
                return is_text || score.is_likely_random();
            }
            (bits, bit_count) = (bits << width | more, bit_count + width);
            if bit_count >= 8 {
                bit_count -= 8;
                let byte = (bits >> bit_count) as u8;
                is_text &= byte.is_ascii_graphic() || byte.is_ascii_whitespace();
            }
        };
        let spare_bits_are_zero = bits & ((1 << bit_count) - 1) == 0;
        let ends_the_line = after.is_none_or(|byte| matches!(byte, b'\n' | b'=' | b'"' | b'\''));
        is_text && spare_bits_are_zero && (ends_the_line || score.len >= 8)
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
            Unit::Noise | Unit::Control => unit = cursor.next(),
            Unit::End => break,
        }
    }
    None
}
