//! A quick look ahead, for the filters.

use super::{ESC, MAX_INDENT, escape, is_continuation, is_special, noise};

/// Reads as [`Reading::Unescaped`](super::Reading::Unescaped) does, but knows only the commonest
/// interruptions and gives up at any other, and near the end of the text. It is small enough to
/// stay in registers, which matters where nearly every byte is an interruption.
pub(crate) struct Glance<'a> {
    rest: &'a [u8],
    pub decoded: bool,
    pub has_crossed_break: bool,
    pub has_skipped_indent: bool,
}

impl<'a> Glance<'a> {
    #[inline(always)]
    pub fn new(rest: &'a [u8]) -> Self {
        Self { rest, decoded: false, has_crossed_break: false, has_skipped_indent: false }
    }

    /// The next byte, or `None` if it takes a full reader to tell.
    #[inline(always)]
    pub fn next(&mut self) -> Option<u8> {
        // Up to two interruptions, such as CR and LF, and then the byte.
        for _ in 0..3 {
            let &[first, second, third] = self.rest.first_chunk()?;
            let len = if !is_special(first) {
                self.rest = &self.rest[1..];
                return Some(first);
            } else if first == b'%' {
                let byte = (escape::digit(second, 16)? << 4 | escape::digit(third, 16)?) as u8;
                (self.rest, self.decoded) = (&self.rest[3..], true);
                return (!is_special(byte)).then_some(byte);
            } else if matches!(first, b'\n' | b'\r') {
                self.has_crossed_break = true;
                if matches!(second, b' ' | b'\t') {
                    self.has_skipped_indent = true;
                    1 + run(&self.rest[1..], MAX_INDENT, |it| matches!(it, b' ' | b'\t'))
                } else {
                    1
                }
            } else if first >> 4 == 0xe && is_continuation(second) && is_continuation(third) {
                let code = u32::from(first & 0xf) << 12
                    | u32::from(second & 0x3f) << 6
                    | u32::from(third & 0x3f);
                noise::is_invisible(char::from_u32(code)?).then_some(3)?
            } else if first == ESC && second == b'[' {
                let last = 2 + run(&self.rest[2..], 16, |it| matches!(it, b'0'..=b';'));
                self.rest.get(last)?.is_ascii_alphabetic().then_some(last + 1)?
            } else {
                return None;
            };
            self.rest = self.rest.get(len..)?;
        }
        None
    }
}

#[inline(always)]
fn run(bytes: &[u8], limit: usize, is_inside: impl Fn(u8) -> bool) -> usize {
    bytes.iter().take(limit).take_while(|&&byte| is_inside(byte)).count()
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::Glance;
    use crate::read::{Reader, Reading};

    #[test]
    fn glance_agrees_with_the_full_reader_or_gives_up() {
        let pieces =
            "a|4|m|\0| |\t|\n|\r|%|%41|%25|%0A|%e2|\\|&|\x1b|\x1b[|\x1b[1;31m|\u{200b}|\u{ad}|—|é";
        let pieces: Vec<_> = pieces.split('|').collect();
        let (mut rng, mut compared) = (fastrand::Rng::with_seed(3), 0);
        for _ in 0..20_000 {
            let text: String = (0..8).map(|_| pieces[rng.usize(..pieces.len())]).collect();
            let ran_out = Cell::new(false);
            let mut reader = Reader::new(text.as_bytes(), 0, Reading::Unescaped, &ran_out);
            let mut glance = Glance::new(text.as_bytes());
            while let Some(byte) = glance.next() {
                assert_eq!((reader.next(), ran_out.get()), (Some(byte), false), "{text:?}");
                assert_eq!(
                    (glance.decoded, glance.has_crossed_break, glance.has_skipped_indent),
                    (reader.cursor.decoded, reader.has_crossed_break, reader.has_skipped_indent),
                    "{text:?}"
                );
                compared += 1;
            }
        }
        assert!(compared > 10_000);
    }
}
