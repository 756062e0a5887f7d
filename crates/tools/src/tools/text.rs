//! Fitting text into a reply.

use std::borrow::Cow;
use std::fmt::{self, Write};

use fumehood_sandbox::Captured;

use super::PAGE_BYTES;

pub(super) const MAX_LINE_BYTES: usize = 2000;

/// Lines up to the size of a page, and then a note of where they stopped.
#[derive(Default)]
pub(super) struct Page(String);

/// Turns a stream into text without breaking a character that two reads share.
#[derive(Default)]
pub(crate) struct Decoder(Vec<u8>);

impl Page {
    /// Returns whether there was room.
    pub fn add(&mut self, line: fmt::Arguments<'_>) -> bool {
        self.0.len() < PAGE_BYTES && writeln!(self.0, "{line}").is_ok()
    }

    pub fn cut(self, advice: &str) -> String {
        format!("{}[there is more: {advice}]", self.0)
    }

    pub fn or(self, nothing: &str) -> String {
        if self.0.is_empty() { format!("[{nothing}]\n") } else { self.0 }
    }
}

impl Decoder {
    pub fn push(&mut self, bytes: &[u8]) -> String {
        self.0.extend_from_slice(bytes);
        let last = self.0.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
        let is_unfinished = str::from_utf8(last).is_err_and(|error| error.error_len().is_none());
        let whole = self.0.len() - if is_unfinished { last.len() } else { 0 };
        let text = String::from_utf8_lossy(&self.0[..whole]).into_owned();
        self.0.drain(..whole);
        text
    }

    pub fn finish(self) -> String {
        String::from_utf8_lossy(&self.0).into_owned()
    }
}

pub(super) fn shortened(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        return text.into();
    }
    let end = text.floor_char_boundary(max_bytes);
    format!("{}[{} more bytes]", &text[..end], text.len() - end).into()
}

/// U+FFFD takes three bytes, so binary output would outgrow the reply and lose its end.
pub(super) fn shown(output: &Captured) -> String {
    let bytes = output.to_vec();
    let parts =
        bytes.utf8_chunks().map(|it| [it.valid(), if it.invalid().is_empty() { "" } else { "?" }]);
    parts.flatten().collect()
}

/// Puts a note on a line of its own after `text`.
pub(super) fn with_note(mut text: String, note: impl fmt::Display) -> String {
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    format!("{text}[{note}]")
}
