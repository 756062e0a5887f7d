use std::cell::Cell;

use super::{ESC, MAX_INDENT, escape, is_special, noise};

/// Which escapes a cursor decodes.
#[derive(Clone, Copy)]
pub(crate) struct Escapes {
    backslash: bool,
    percent: bool,
    entities: bool,
    /// Whether a control character is a [`Unit::Control`] and not a byte like any other.
    controls: bool,
}

impl Escapes {
    pub const NONE: Self =
        Self { backslash: false, percent: false, entities: false, controls: false };
    pub const BACKSLASH: Self = Self { backslash: true, controls: true, ..Self::NONE };
    pub const ENTITIES: Self = Self { entities: true, controls: true, ..Self::NONE };
    pub const IN_TOKENS: Self = Self { percent: true, ..Self::BACKSLASH };
    pub const ALL: Self = Self { entities: true, ..Self::IN_TOKENS };
}

/// One step through a text.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Unit {
    Byte(u8),
    /// A colour code or an invisible character.
    Noise,
    /// A NUL or another control character. It takes no room, but may separate records.
    Control,
    /// A carriage return or a line feed, raw or escaped.
    Break,
    /// Backslashes that escape nothing.
    Backslashes,
    End,
}

/// A place in a text. Copy it to look ahead.
#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a> {
    pub bytes: &'a [u8],
    pub at: usize,
    pub escapes: Escapes,
    /// Whether an escape has been decoded.
    pub decoded: bool,
    /// The remaining bytes of an escaped character, the next one lowest.
    pending: u32,
    /// Set once any copy has looked for a byte past the end: more input could change its answer.
    ran_out: &'a Cell<bool>,
}

impl<'a> Cursor<'a> {
    #[inline(always)]
    pub fn new(bytes: &'a [u8], at: usize, escapes: Escapes, ran_out: &'a Cell<bool>) -> Self {
        Self { bytes, at, escapes, decoded: false, pending: 0, ran_out }
    }

    #[inline(always)]
    pub fn peek(&self, at: usize) -> Option<u8> {
        let byte = self.bytes.get(at).copied();
        if byte.is_none() {
            self.ran_out.set(true);
        }
        byte
    }

    pub fn has_run_out(&self) -> bool {
        self.ran_out.get()
    }

    #[inline(always)]
    pub fn next(&mut self) -> Unit {
        if self.pending != 0 {
            let byte = self.pending as u8;
            self.pending >>= 8;
            return Unit::Byte(byte);
        }
        match self.peek(self.at) {
            None => Unit::End,
            Some(b'\n' | b'\r') => {
                self.at += 1;
                Unit::Break
            }
            Some(byte) if is_special(byte) => self.special(byte),
            Some(byte) => {
                self.at += 1;
                Unit::Byte(byte)
            }
        }
    }

    /// Moves past the next byte if it stands for itself and `wanted` holds for it.
    #[inline(always)]
    pub fn next_plain(&mut self, wanted: impl Fn(u8) -> bool) -> Option<u8> {
        let byte = *self.bytes.get(self.at)?;
        if self.pending != 0 || is_special(byte) || !wanted(byte) {
            return None;
        }
        self.at += 1;
        Some(byte)
    }

    /// Moves past raw spaces and tabs.
    #[inline]
    pub fn skip_indent(&mut self) {
        let limit = self.at + MAX_INDENT;
        while self.at < limit && matches!(self.peek(self.at), Some(b' ' | b'\t')) {
            self.at += 1;
        }
    }

    fn special(&mut self, byte: u8) -> Unit {
        let escape = match byte {
            b'\\' if self.escapes.backslash => escape::backslash(self),
            b'%' if self.escapes.percent => escape::percent(self),
            b'&' if self.escapes.entities => escape::entity(self),
            ESC => {
                self.at = noise::sequence_end(self, self.at + 1);
                return Unit::Noise;
            }
            0x80.. if let Some(end) = noise::invisible_end(self) => {
                self.at = end;
                return Unit::Noise;
            }
            _ if self.escapes.controls && noise::is_control(byte) => {
                self.at += 1;
                return Unit::Control;
            }
            _ => None,
        };
        let Some((meaning, end)) = escape else {
            self.at += 1;
            return Unit::Byte(byte);
        };
        self.at = end;
        self.decoded = true;
        match meaning {
            escape::Meaning::Nothing => Unit::Backslashes,
            escape::Meaning::Byte(b'\n' | b'\r') => Unit::Break,
            escape::Meaning::Byte(ESC) => {
                self.at = noise::sequence_end(self, end);
                Unit::Noise
            }
            escape::Meaning::Byte(byte) => Unit::Byte(byte),
            escape::Meaning::Char(it) if noise::is_invisible(it) => Unit::Noise,
            escape::Meaning::Char(it) => {
                let mut utf8 = [0; 4];
                it.encode_utf8(&mut utf8);
                self.pending = u32::from_le_bytes(utf8) >> 8;
                Unit::Byte(utf8[0])
            }
        }
    }
}
