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
/// A smaller piece is copied in less time than a second frame takes.
const MIN_BULK_BYTES: usize = 8192;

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

    /// Takes off and returns the part of a large `piece` that is better pushed by itself. What is held
    /// is then joined to a few bytes, and the others are not copied. No key lies across the cut.
    pub(in crate::proxy) fn split_off_bulk(&self, piece: &mut Bytes) -> Bytes {
        if self.held.is_empty() || piece.len() < MIN_BULK_BYTES {
            return Bytes::new();
        }
        // The redactor reads through indentation and invisible characters, so not any word's end will do.
        let ends_a_value =
            |&byte: &u8| matches!(byte, b'"' | b',') && !self.echo.spelling[usize::from(byte)];
        let end = piece[..MIN_BULK_BYTES].iter().position(ends_a_value);
        end.map_or_else(Bytes::new, |end| piece.split_off(end + 1))
    }

    /// Returns the rest, and starts afresh. A body that broke off must not be finished: what is
    /// held may be the start of a key.
    pub(in crate::proxy) fn finish(&mut self) -> Bytes {
        std::mem::take(&mut self.held).into()
    }
}

#[cfg(test)]
#[test]
fn splitting_off_the_bulk_changes_nothing_that_is_passed_on() {
    const KEY: &str = "Canary797E77D130DAAF3D/ebb6425272c8fccd";
    let secret = fumehood_redact::Secret::new("KEY", KEY).unwrap();
    let echo = Arc::new(Echo::new(&[Brokered {
        name: "KEY".into(),
        value: KEY.into(),
        placeholder: "stand-in".into(),
        echo: secret.whole_only().replace_with("stand-in"),
        hosts: Vec::new(),
        headers: Vec::new(),
    }]));
    let hex: String = KEY.bytes().map(|byte| format!("{byte:02x}")).collect();
    let wrapped = ["\r\n", "\n  ", "\u{200b}"].map(|gap| [&hex[..64], gap, &hex[64..]].concat());
    let padding = " ".repeat(MIN_BULK_BYTES);
    for spelling in wrapped.iter().map(String::as_str).chain([KEY]) {
        for cut in 1..KEY.len() {
            let mut stream = EchoStream::new(&echo);
            assert!(stream.push(spelling[..cut].to_owned().into()).is_empty());
            let mut piece = Bytes::from(format!("{}\",{KEY}{padding}", &spelling[cut..]));
            let bulk = stream.split_off_bulk(&mut piece);
            assert!(!bulk.is_empty());
            let passed = [stream.push(piece), stream.push(bulk)].concat();
            assert_eq!(str::from_utf8(&passed).unwrap().trim_end(), "stand-in\",stand-in");
        }
    }
}
