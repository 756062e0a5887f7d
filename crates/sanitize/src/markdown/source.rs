//! Turns the parser's lines and columns into byte ranges.

use std::ops::Range;

use comrak::nodes::{LineColumn, Sourcepos};

pub(super) struct Source<'a> {
    pub text: &'a str,
    line_starts: Vec<usize>,
}

impl<'a> Source<'a> {
    pub fn new(text: &'a str) -> Self {
        let later = memchr::memchr_iter(b'\n', text.as_bytes()).map(|newline| newline + 1);
        Self { text, line_starts: std::iter::once(0).chain(later).collect() }
    }

    /// `None` here and below means that the parser gave a position which is not in the text.
    pub fn offset(&self, position: LineColumn) -> Option<usize> {
        let at = self.line_starts.get(position.line.checked_sub(1)?)?
            + position.column.checked_sub(1)?;
        self.text.is_char_boundary(at).then_some(at)
    }

    pub fn range(&self, position: Sourcepos) -> Option<Range<usize>> {
        let start = self.offset(position.start)?;
        let end =
            self.offset(LineColumn { line: position.end.line, column: position.end.column + 1 })?;
        (start <= end).then_some(start..end)
    }

    /// Line `number`, from 1, without its line ending.
    pub fn line(&self, number: usize) -> Option<Range<usize>> {
        let start = *self.line_starts.get(number.checked_sub(1)?)?;
        let end = self.line_starts.get(number).map_or(self.text.len(), |next| next - 1);
        Some(start..end - usize::from(self.text.as_bytes()[start..end].ends_with(b"\r")))
    }

    /// Each line's start and text.
    pub fn lines(&self) -> impl Iterator<Item = (usize, &'a str)> {
        (1..).map_while(|number| self.line(number)).map(|line| (line.start, &self.text[line]))
    }

    /// Whether a backslash takes away the meaning of the byte at `at`.
    pub fn is_escaped(&self, at: usize) -> bool {
        self.text.as_bytes()[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1
    }
}

/// `line` without anything that could be the marker of a quote or a list item.
pub(super) fn without_containers(line: &str) -> &str {
    let marker = |byte: &u8| {
        matches!(byte, b' ' | b'\t' | b'>' | b'-' | b'+' | b'*' | b'.' | b')' | b'0'..=b'9')
    };
    &line[line.bytes().take_while(marker).count()..]
}

/// The item whose range holds `at`, among items that are sorted and do not overlap.
pub(super) fn covering<T>(
    items: &[T],
    at: usize,
    range: impl Fn(&T) -> &Range<usize>,
) -> Option<&T> {
    items
        .get(items.partition_point(|item| range(item).end <= at))
        .filter(|item| range(item).start <= at)
}
