//! Reads the text around an anchor, and keeps track of what a stream must hold back meanwhile.

use std::cell::{Cell, RefCell};
use std::ops::Range;

use super::{Credential, LABELS};
use crate::read::{Cursor, Escapes, MAX_GAP, Unit, noise};
use crate::scan::{CONTEXT, Hit, Text};
use crate::{Encoding, marker};

/// Enough for values that are lined up in a column.
const MAX_SPACES: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Width {
    /// A control character separates, as in `env -0`.
    Narrow,
    /// UTF-16: the NULs are passed over.
    Wide,
}

/// One rule's attempt at one anchor.
pub(super) struct Attempt<'a> {
    bytes: &'a [u8],
    anchor: usize,
    width: Width,
    may_grow: bool,
    /// Set by the cursor when the read in progress runs out of input.
    ran_out: Cell<bool>,
    /// Some read has run out, so more input could change the answer.
    is_undecided: Cell<bool>,
    /// Once the input has run out: the first place where a mask may yet start.
    hold: Cell<usize>,
    /// An answer that rests on a marker is no. A second pass then sees either the same bytes as
    /// the first or a marker, and so changes nothing.
    saw_marker: Cell<bool>,
    hits: RefCell<Vec<Hit>>,
}

impl<'a> Attempt<'a> {
    pub fn new(text: Text<'a>, anchor: usize, width: Width) -> Self {
        let bytes = text.window(anchor);
        Self {
            bytes,
            anchor,
            width,
            may_grow: text.may_grow(anchor),
            ran_out: Cell::new(false),
            is_undecided: Cell::new(false),
            hold: Cell::new(bytes.len()),
            saw_marker: Cell::new(false),
            hits: RefCell::default(),
        }
    }

    pub fn reader(&self) -> Reader<'_> {
        let cursor = Cursor::new(self.bytes, self.anchor, Escapes::BACKSLASH, &self.ran_out);
        Reader { attempt: self, cursor, last_start: self.anchor, value_start: usize::MAX }
    }

    /// The hits that no further input can change, and where to hold from if there may be more.
    pub fn finish(self) -> (Vec<Hit>, Option<usize>) {
        let hold = self.is_waiting().then(|| self.hold.get());
        (self.hits.into_inner(), hold)
    }

    fn is_waiting(&self) -> bool {
        self.may_grow && self.is_undecided.get()
    }

    fn hold_from(&self, at: usize) {
        self.hold.set(self.hold.get().min(at));
    }
}

/// A place in the text, which it reads through colour codes and backslash escapes. Copy it to look
/// ahead.
#[derive(Clone, Copy)]
pub(super) struct Reader<'a> {
    attempt: &'a Attempt<'a>,
    cursor: Cursor<'a>,
    /// Where the byte that was last read starts, with its backslashes.
    pub last_start: usize,
    /// Where the value that is being read starts.
    value_start: usize,
}

impl<'a> Reader<'a> {
    pub fn at(&self) -> usize {
        self.cursor.at
    }

    /// The next byte. Any line break is a line feed. `None` at the end, and at a marker.
    #[inline(always)]
    pub fn next(&mut self) -> Option<u8> {
        self.last_start = self.cursor.at;
        self.cursor.next_plain(|byte| byte != b'[').or_else(|| self.next_special())
    }

    fn next_special(&mut self) -> Option<u8> {
        for _ in 0..=MAX_GAP {
            self.last_start = self.cursor.at;
            let unit = self.cursor.next();
            let is_marker = unit == Unit::Byte(b'[') && self.is_at_marker();
            if self.attempt.ran_out.take() {
                self.attempt.is_undecided.set(true);
                self.attempt.hold_from(self.last_start.min(self.value_start));
            }
            match unit {
                _ if is_marker => {
                    self.attempt.saw_marker.set(true);
                    return None;
                }
                Unit::Byte(byte) => return Some(byte),
                Unit::Break => return Some(b'\n'),
                Unit::Backslashes => return Some(b'\\'),
                Unit::Control if self.attempt.width == Width::Narrow => return Some(0),
                Unit::Control | Unit::Noise => {}
                Unit::End => break,
            }
        }
        None
    }

    pub fn peek(&self) -> Option<u8> {
        let mut ahead = *self;
        ahead.next()
    }

    /// Moves past the next byte if `wanted` holds for it.
    #[inline]
    pub fn next_if(&mut self, wanted: impl Fn(u8) -> bool) -> Option<u8> {
        let mut ahead = *self;
        let byte = ahead.next().filter(|&byte| wanted(byte))?;
        *self = ahead;
        Some(byte)
    }

    /// Moves past `text` if it is next, in any case.
    pub fn eat(&mut self, text: &str) -> bool {
        let mut ahead = *self;
        let is_next =
            text.bytes().all(|byte| ahead.next().is_some_and(|it| it.eq_ignore_ascii_case(&byte)));
        if is_next {
            *self = ahead;
        }
        is_next
    }

    /// Moves past `text` if it is next, in the same case.
    pub fn eat_exactly(&mut self, text: &str) -> bool {
        let mut ahead = *self;
        let is_next = text.bytes().all(|byte| ahead.next() == Some(byte));
        if is_next {
            *self = ahead;
        }
        is_next
    }

    pub fn expect(&mut self, text: &str) -> Option<()> {
        self.eat(text).then_some(())
    }

    /// Moves past up to `limit` bytes for which `wanted` holds, and counts them.
    pub fn skip_while(&mut self, limit: usize, wanted: impl Fn(u8) -> bool) -> usize {
        let mut count = 0;
        while count < limit && self.next_if(&wanted).is_some() {
            count += 1;
        }
        count
    }

    pub fn skip_spaces(&mut self) -> usize {
        self.skip_while(MAX_SPACES, |byte| matches!(byte, b' ' | b'\t' | 0))
    }

    /// Moves past a marker, if one is next, so that later values are judged on their own.
    pub fn skip_marker(&mut self) -> bool {
        let mut ahead = *self;
        self.attempt.saw_marker.set(false);
        if ahead.next().is_some() || !self.attempt.saw_marker.take() {
            return false;
        }
        ahead.skip_while(marker::MAX_LEN, |byte| byte != b']' && byte > b' ');
        *self = ahead;
        self.eat("]")
    }

    /// Says that a value starts here, so that a stream holds it back until it has been judged.
    pub fn start_value(&mut self) {
        self.value_start = self.at();
    }

    pub fn start_value_at(&mut self, start: usize) {
        self.value_start = start;
    }

    pub fn end_value(&mut self) {
        self.value_start = usize::MAX;
    }

    pub fn has_just_read(&self, byte: u8) -> bool {
        self.attempt.bytes[..self.at()].ends_with(&[byte])
    }

    /// How many backslashes escape the byte that was last read.
    pub fn backslashes(&self) -> usize {
        self.attempt.bytes[self.last_start..self.at()].iter().take_while(|&&it| it == b'\\').count()
    }

    pub fn mask(&self, span: Range<usize>, credential: Credential) {
        let attempt = self.attempt;
        if attempt.is_waiting() {
            return attempt.hold_from(span.start);
        }
        // A backslash at the end may belong to the escape that follows.
        let masked = &attempt.bytes[span.clone()];
        let end = span.end - masked.iter().rev().take_while(|&&byte| byte == b'\\').count();
        if end > span.start && !attempt.saw_marker.get() {
            let label = LABELS[credential as usize].clone();
            let hit = Hit { start: span.start, end, label, encoding: Encoding::Plain };
            attempt.hits.borrow_mut().push(hit);
        }
    }

    /// The text before the anchor.
    pub fn behind(&self) -> Behind<'a> {
        let Attempt { bytes, anchor, .. } = *self.attempt;
        Behind { attempt: self.attempt, rest: &bytes[anchor.saturating_sub(CONTEXT)..anchor] }
    }

    /// Whether the `[` that was last read opens a marker.
    fn is_at_marker(&self) -> bool {
        let mut rest = marker::OPENING.bytes().skip(1).zip(self.at()..);
        rest.all(|(byte, at)| self.cursor.peek(at) == Some(byte))
    }
}

/// Yields the bytes before an anchor, nearest first, without colour codes.
#[derive(Clone, Copy)]
pub(super) struct Behind<'a> {
    attempt: &'a Attempt<'a>,
    rest: &'a [u8],
}

impl Iterator for Behind<'_> {
    type Item = u8;

    fn next(&mut self) -> Option<u8> {
        loop {
            let (rest, byte) = match self.rest {
                [.., b'm' | b'K'] if let Some(start) = noise::sequence_start(self.rest) => {
                    self.rest = &self.rest[..start];
                    continue;
                }
                [rest @ .., 0] if self.attempt.width == Width::Wide => {
                    self.rest = rest;
                    continue;
                }
                [.., b']' | b':'] if marker::is_at_end_of(self.rest) => {
                    self.attempt.saw_marker.set(true);
                    return None;
                }
                // The escapes that JSON, HTML and URLs put directly before a name.
                [rest @ .., b'\\', b'n' | b'r'] => (rest, b'\n'),
                [rest @ .., b'\\', b't'] => (rest, b'\t'),
                [rest @ .., b'\\', b'u', b'0', b'0', b'2', b'6']
                | [rest @ .., b'%', b'2', b'6']
                | [rest @ .., b'%', b'3', b'F']
                | [rest @ .., b'&', b'a', b'm', b'p', b';'] => (rest, b'&'),
                [rest @ .., byte] => (rest, *byte),
                [] => return None,
            };
            self.rest = rest;
            return Some(byte);
        }
    }
}

impl Behind<'_> {
    /// Whether the text ends with `text`, in any case.
    pub fn ends_with(mut self, text: &str) -> bool {
        text.bytes().rev().all(|byte| self.next().is_some_and(|it| it.eq_ignore_ascii_case(&byte)))
    }
}
