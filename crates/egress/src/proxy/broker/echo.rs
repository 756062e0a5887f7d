//! Swapping a key that a server sends back for its placeholder.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use fumehood_redact::Redactor;
use http::{HeaderMap, HeaderValue};
use secrecy::{ExposeSecret, SecretString};

use super::Brokered;

pub(in crate::proxy) struct Echo {
    redactor: Redactor,
    lower_case: Vec<SecretString>,
    /// The shortest and the longest that a key can be when it is written out.
    min_spelling: usize,
    max_spelling: usize,
    /// The bytes that a key may be written with.
    spelling: [bool; 256],
    /// Those, and the bytes of line breaks and colour codes, which the redactor reads through.
    spelling_or_noise: [bool; 256],
}

/// Swaps a body that arrives in pieces.
///
/// A key may lie across two pieces, so the end of each is held back. How much is decided by the
/// class of its bytes alone. Holding back only what begins a key would tell the sandbox, by the
/// pause, that its guess so far was right.
pub(in crate::proxy) struct EchoStream {
    echo: Arc<Echo>,
    held: Vec<u8>,
}

/// As in `\u002f` and `&#x2f;`.
const MAX_ESCAPE_BYTES: usize = 6;
/// Where long words are many, this spreads the cost of a call to the redactor.
const MIN_STRETCH_BYTES: usize = 512;

impl Echo {
    pub(super) fn new(keys: &[Brokered]) -> Self {
        let values = || keys.iter().map(|key| key.value.expose_secret());
        let are_tokens = values().all(|value| value.bytes().all(is_token_byte));
        let spells =
            |byte: u8| if are_tokens { is_token_byte(byte) } else { !byte.is_ascii_control() };
        Self {
            redactor: Redactor::empty().with_secrets(keys.iter().map(|key| key.echo.clone())),
            lower_case: values().map(|value| value.to_ascii_lowercase().into()).collect(),
            max_spelling: values().map(str::len).max().unwrap_or(0) * MAX_ESCAPE_BYTES,
            min_spelling: values().map(str::len).min().unwrap_or(usize::MAX),
            spelling: std::array::from_fn(|byte| spells(byte as u8)),
            spelling_or_noise: std::array::from_fn(|byte| {
                spells(byte as u8) || b"\r\n\x1b[".contains(&(byte as u8))
            }),
        }
    }

    pub(in crate::proxy) fn swap<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        let (mut swapped, mut copied, mut searched) = (Vec::new(), 0, 0);
        while let Some(stretch) = self.next_suspect_stretch(bytes, searched) {
            searched = stretch.end;
            if let Cow::Owned(clean) = self.redactor.redact_bytes(&bytes[stretch.clone()]) {
                swapped.extend_from_slice(&bytes[copied..stretch.start]);
                swapped.extend(clean);
                copied = stretch.end;
            }
        }
        if copied == 0 {
            return Cow::Borrowed(bytes);
        }
        swapped.extend_from_slice(&bytes[copied..]);
        Cow::Owned(swapped)
    }

    /// For host and header names, whose case is folded before anyone sees them.
    pub(in crate::proxy) fn is_in_any_case(&self, text: &str) -> bool {
        let text = text.to_ascii_lowercase();
        self.lower_case.iter().any(|key| text.contains(key.expose_secret()))
    }

    pub(in crate::proxy) fn swap_headers(&self, headers: &mut HeaderMap) {
        let telling: Vec<_> =
            headers.keys().filter(|name| self.is_in_any_case(name.as_str())).cloned().collect();
        for name in telling {
            headers.remove(name);
        }
        for value in headers.values_mut() {
            if let Cow::Owned(swapped) = self.swap(value.as_bytes()) {
                *value = swapped.try_into().unwrap_or(HeaderValue::from_static(""));
            }
        }
    }

    /// A key lies within a word at least as long as itself. Most replies have few such words, and
    /// looking back from where one would end skips the rest almost unread.
    fn next_suspect_stretch(&self, bytes: &[u8], mut start: usize) -> Option<Range<usize>> {
        let ends_a_word = |&byte: &u8| !self.spelling_or_noise[usize::from(byte)];
        while let Some(gap) = bytes[start..].get(..self.min_spelling)?.iter().rposition(ends_a_word)
        {
            start += gap + 1;
        }
        let least = bytes.len().min(start + self.min_spelling.max(MIN_STRETCH_BYTES));
        let end =
            bytes[least..].iter().position(ends_a_word).map_or(bytes.len(), |more| least + more);
        Some(start..end)
    }
}

/// The bytes of bearer tokens, of base64 and hex, and of their escapes.
fn is_token_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-_.:~+/=%\\&#;".contains(&byte)
}

impl EchoStream {
    pub(in crate::proxy) fn new(echo: &Arc<Echo>) -> Self {
        Self { echo: echo.clone(), held: Vec::new() }
    }

    /// Returns what may be passed on now.
    pub(in crate::proxy) fn push(&mut self, piece: Bytes) -> Bytes {
        let text =
            if self.held.is_empty() { piece } else { [&self.held[..], &piece].concat().into() };
        let mut text = match self.echo.swap(&text) {
            Cow::Owned(swapped) => swapped.into(),
            Cow::Borrowed(_) => text,
        };
        let tail = text.iter().rev().take(self.echo.max_spelling);
        let keep = tail.take_while(|&&byte| self.echo.spelling[usize::from(byte)]).count();
        self.held = text.split_off(text.len() - keep).to_vec();
        text
    }

    /// Returns the rest, and starts afresh. A body that broke off must not be finished: what is
    /// held may be the start of a key.
    pub(in crate::proxy) fn finish(&mut self) -> Bytes {
        std::mem::take(&mut self.held).into()
    }
}
