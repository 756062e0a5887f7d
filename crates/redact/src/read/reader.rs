use std::cell::Cell;

use secrecy::zeroize::Zeroizing;

use super::{Cursor, Escapes, MAX_GAP, Unit};

/// A way to read a text when looking for a known value. `%41` may be an escape or three of the
/// value's own bytes, and a line break may be a wrap or stand for a space, so each way is tried.
/// All of them pass over colour codes and invisible characters.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reading {
    /// Line breaks are dropped. Only this reading keeps control characters, for binary values.
    Unwrapped,
    /// Escapes are decoded. Line breaks are dropped, with the indentation after them.
    Unescaped,
    /// Escapes are decoded. Line breaks, with the indentation and line number after them, are one
    /// space.
    Joined,
    /// As `Unescaped`, but a backslash is itself, even before an entity.
    Xml,
}

/// All of `text`, read in the given way.
pub(crate) fn all(text: &[u8], reading: Reading) -> Zeroizing<Vec<u8>> {
    let ran_out = Cell::new(false);
    let mut reader = Reader::new(text, 0, reading, &ran_out);
    let mut read = Zeroizing::new(Vec::with_capacity(text.len()));
    loop {
        match reader.next() {
            Some(byte) => read.push(byte),
            None if reader.cursor.at == text.len() => return read,
            None => {}
        }
    }
}

/// Yields the bytes of a text as one [`Reading`] sees them.
#[derive(Clone, Copy)]
pub(crate) struct Reader<'a> {
    pub cursor: Cursor<'a>,
    reading: Reading,
    /// How many bytes it has yielded.
    pub count: usize,
    pub has_crossed_break: bool,
    pub has_skipped_indent: bool,
    /// Where to mask from, so as to leave showing a line's last 3 bytes and its last 7.
    ///
    /// Nearly every line ends with a byte or two of some secret. Holding those back, and the line
    /// feed with them, would stall whoever waits for the line.
    pub mask_from: [usize; 2],
}

impl<'a> Reader<'a> {
    #[inline(always)]
    pub fn new(bytes: &'a [u8], at: usize, reading: Reading, ran_out: &'a Cell<bool>) -> Self {
        let escapes = match reading {
            Reading::Unwrapped => Escapes::NONE,
            Reading::Xml => Escapes::ENTITIES,
            Reading::Unescaped | Reading::Joined => Escapes::ALL,
        };
        let cursor = Cursor::new(bytes, at, escapes, ran_out);
        Self {
            cursor,
            reading,
            count: 0,
            has_crossed_break: false,
            has_skipped_indent: false,
            mask_from: [at; 2],
        }
    }

    /// The next byte; `None` at the end, or after too long a gap.
    #[inline(always)]
    pub fn next(&mut self) -> Option<u8> {
        let byte = match self.cursor.next() {
            Unit::Byte(byte) => byte,
            unit => self.cross_gap(unit)?,
        };
        self.count += 1;
        Some(byte)
    }

    #[inline]
    fn cross_gap(&mut self, mut unit: Unit) -> Option<u8> {
        for _ in 0..MAX_GAP {
            match unit {
                Unit::Byte(_) | Unit::End => break,
                Unit::Noise | Unit::Control | Unit::Backslashes => {}
                Unit::Break => {
                    self.cross_break();
                    if self.reading == Reading::Joined {
                        self.skip_to_line_text();
                        return Some(b' ');
                    }
                }
            }
            unit = self.cursor.next();
        }
        if let Unit::Byte(byte) = unit { Some(byte) } else { None }
    }

    #[inline]
    fn cross_break(&mut self) {
        self.has_crossed_break = true;
        let is_raw = matches!(self.cursor.bytes[self.cursor.at - 1], b'\n' | b'\r');
        if self.reading != Reading::Unwrapped {
            let line = self.cursor.at;
            self.cursor.skip_indent();
            self.has_skipped_indent |= self.cursor.at > line;
        }
        for (from, shown) in self.mask_from.iter_mut().zip([3, 7]) {
            if is_raw && self.count <= shown {
                *from = self.cursor.at;
            }
        }
    }

    fn skip_to_line_text(&mut self) {
        for _ in 0..2 * MAX_GAP {
            let mut ahead = self.cursor;
            let unit = ahead.next();
            let is_gutter = match unit {
                Unit::Break | Unit::Noise => true,
                Unit::Byte(b'0'..=b'9') => skip_line_number(&mut ahead),
                Unit::Byte(byte) => matches!(byte, b'|' | b':' | b'\t'),
                _ => false,
            };
            if !is_gutter {
                return;
            }
            self.cursor = ahead;
            if unit == Unit::Break {
                self.cross_break();
            }
            self.cursor.skip_indent();
        }
    }
}

/// Moves past the rest of a line number, as `cat -n`, `grep -n` and agents' file tools write it.
fn skip_line_number(cursor: &mut Cursor<'_>) -> bool {
    for _ in 0..12 {
        match cursor.next() {
            Unit::Byte(b'0'..=b'9') | Unit::Noise => {}
            Unit::Byte(b' ' | b'\t' | b':' | b'|' | b'-' | b'.' | b')') => return true,
            // An arrow or a box-drawing line.
            Unit::Byte(0xe2) => {
                return matches!(
                    (cursor.next(), cursor.next()),
                    (Unit::Byte(0x86 | 0x94), Unit::Byte(_))
                );
            }
            _ => break,
        }
    }
    false
}
