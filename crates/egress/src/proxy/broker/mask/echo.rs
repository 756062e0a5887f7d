//! Finding a key in bytes, and writing its placeholder over it.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, PoisonError, RwLock};

use bytes::Bytes;
use fumehood_redact::{Redactor, Secret};
use http::{HeaderMap, HeaderValue};
use secrecy::{ExposeSecret, SecretString};

/// Knows every value that a key has had. One that is added takes effect in running streams too.
#[derive(Default)]
pub(in crate::proxy) struct Echo(RwLock<Arc<Known>>);

/// Masks a body that arrives in pieces.
///
/// A key may lie across two pieces, so the end of each is held back. How much is decided by the
/// class of its bytes alone. Holding back only what begins a key would tell the sandbox, by the
/// pause, that its guess so far was right.
pub(super) struct EchoStream {
    echo: Arc<Echo>,
    held: Vec<u8>,
    has_found_key: bool,
}

#[derive(Clone)]
struct Known {
    redactor: Redactor,
    /// By the key's name.
    placeholders: HashMap<String, String>,
    lower_case: Vec<SecretString>,
    /// The fewest and the most bytes that a key takes in any encoding.
    min_length: usize,
    max_length: usize,
    /// The bytes that can be part of a key, in any encoding.
    is_key_byte: [bool; 256],
    /// Those, and the bytes of line breaks and colour codes, which the redactor reads through.
    is_word_byte: [bool; 256],
}

/// As in `\u002f` and `&#x2f;`.
const MAX_ESCAPE_BYTES: usize = 6;
/// Where long words are many, this spreads the cost of a call to the redactor.
const MIN_STRETCH_BYTES: usize = 512;
/// Follows the placeholder where an encoded key is longer. It needs no escape in JSON or a URL.
const FILL: u8 = b'*';

impl Echo {
    pub(in crate::proxy::broker) fn add(
        &self,
        secrets: &[(SecretString, Secret)],
        placeholder: &str,
    ) {
        let mut current = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let known = Arc::make_mut(&mut current);
        for (text, secret) in secrets {
            known.add(text.expose_secret(), secret, placeholder);
        }
    }

    /// The result is as long as `bytes`.
    pub(in crate::proxy) fn swap<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        self.known().swap(bytes)
    }

    /// For host and header names, whose case is folded before anyone sees them.
    pub(in crate::proxy) fn is_in_any_case(&self, text: &str) -> bool {
        let text = text.to_ascii_lowercase();
        self.known().lower_case.iter().any(|key| text.contains(key.expose_secret()))
    }

    pub(in crate::proxy) fn swap_headers(&self, headers: &mut HeaderMap) {
        let named_with_a_key: Vec<_> =
            headers.keys().filter(|name| self.is_in_any_case(name.as_str())).cloned().collect();
        for name in named_with_a_key {
            headers.remove(name);
        }
        for value in headers.values_mut() {
            if let Cow::Owned(swapped) = self.swap(value.as_bytes()) {
                *value = swapped.try_into().unwrap_or(HeaderValue::from_static(""));
            }
        }
    }

    /// The most bytes that a key takes in any encoding.
    pub(super) fn max_length(&self) -> usize {
        self.known().max_length
    }

    fn known(&self) -> Arc<Known> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl Default for Known {
    fn default() -> Self {
        Self {
            redactor: Redactor::empty(),
            placeholders: HashMap::new(),
            lower_case: Vec::new(),
            min_length: usize::MAX,
            max_length: 0,
            is_key_byte: [false; 256],
            is_word_byte: [false; 256],
        }
    }
}

impl Known {
    fn add(&mut self, text: &str, secret: &Secret, placeholder: &str) {
        self.redactor = self.redactor.with_secret(secret.clone());
        self.placeholders.insert(secret.name().into(), placeholder.into());
        self.lower_case.push(text.to_ascii_lowercase().into());
        self.min_length = self.min_length.min(text.len());
        self.max_length = self.max_length.max(text.len() * MAX_ESCAPE_BYTES);
        let is_token = text.bytes().all(is_token_byte);
        for byte in 0..=u8::MAX {
            let index = usize::from(byte);
            self.is_key_byte[index] |=
                if is_token { is_token_byte(byte) } else { !byte.is_ascii_control() };
            self.is_word_byte[index] = self.is_key_byte[index] || b"\r\n\x1b[".contains(&byte);
        }
    }

    fn swap<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        let (mut swapped, mut searched) = (Cow::Borrowed(bytes), 0);
        while let Some(stretch) = self.next_suspect_stretch(bytes, searched) {
            searched = stretch.end;
            for finding in self.redactor.find(&bytes[stretch.clone()]) {
                let span = finding.span();
                let key =
                    &mut swapped.to_mut()[stretch.clone()][span.start as usize..span.end as usize];
                let placeholder = self.placeholders.get(finding.name()).map_or("", String::as_str);
                let mut replacement = placeholder.bytes();
                key.fill_with(|| replacement.next().unwrap_or(FILL));
            }
        }
        swapped
    }

    /// A key lies within a word at least as long as itself. Most replies have few such words, and
    /// looking back from where one would end skips the rest almost unread.
    fn next_suspect_stretch(&self, bytes: &[u8], mut start: usize) -> Option<Range<usize>> {
        let ends_a_word = |&byte: &u8| !self.is_word_byte[usize::from(byte)];
        while let Some(gap) = bytes[start..].get(..self.min_length)?.iter().rposition(ends_a_word) {
            start += gap + 1;
        }
        let least = bytes.len().min(start + self.min_length.max(MIN_STRETCH_BYTES));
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
    pub(super) fn new(echo: &Arc<Echo>) -> Self {
        Self { echo: echo.clone(), held: Vec::new(), has_found_key: false }
    }

    /// Returns what may be passed on now.
    pub(super) fn push(&mut self, piece: Bytes) -> Bytes {
        let known = self.echo.known();
        let mut text =
            if self.held.is_empty() { piece } else { [&self.held[..], &piece].concat().into() };
        if let Cow::Owned(swapped) = known.swap(&text) {
            self.has_found_key = true;
            text = swapped.into();
        }
        let tail = text.iter().rev().take(known.max_length);
        let keep = tail.take_while(|&&byte| known.is_key_byte[usize::from(byte)]).count();
        self.held = text.split_off(text.len() - keep).to_vec();
        text
    }

    pub(super) fn has_found_key(&self) -> bool {
        self.has_found_key
    }

    /// Returns what is held, and starts afresh. Call it only at the true end of a body or message.
    pub(super) fn finish(&mut self) -> Bytes {
        std::mem::take(&mut self.held).into()
    }
}
