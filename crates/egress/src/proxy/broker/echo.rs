//! Swapping a key that a server sends back for its placeholder.

use std::borrow::Cow;
use std::sync::Arc;

use bytes::Bytes;
use fumehood_redact::Redactor;
use http::{HeaderMap, HeaderValue};
use secrecy::{ExposeSecret, SecretString};

use super::Brokered;

pub(in crate::proxy) struct Echo {
    redactor: Redactor,
    lower_case: Vec<SecretString>,
    /// The longest that a key can be when it is written out.
    max_spelling: usize,
    /// Whether every key is made of [`is_token_byte`]s.
    are_tokens: bool,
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

impl Echo {
    pub(super) fn new(keys: &[Brokered]) -> Self {
        let values = || keys.iter().map(|key| key.value.expose_secret());
        Self {
            redactor: Redactor::empty().with_secrets(keys.iter().map(|key| key.echo.clone())),
            lower_case: values().map(|value| value.to_ascii_lowercase().into()).collect(),
            max_spelling: values().map(str::len).max().unwrap_or(0) * MAX_ESCAPE_BYTES,
            are_tokens: values().all(|value| value.bytes().all(is_token_byte)),
        }
    }

    pub(in crate::proxy) fn swap<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        self.redactor.redact_bytes(bytes)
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

    fn may_be_in_a_key(&self, byte: u8) -> bool {
        if self.are_tokens { is_token_byte(byte) } else { !byte.is_ascii_control() }
    }
}

/// The bytes of bearer tokens, of base64 and hex, and of their escapes.
fn is_token_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-_.~+/=%\\&#;".contains(&byte)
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
        let keep = tail.take_while(|&&byte| self.echo.may_be_in_a_key(byte)).count();
        self.held = text.split_off(text.len() - keep).to_vec();
        text
    }

    /// Returns the rest, and starts afresh. A body that broke off must not be finished: what is
    /// held may be the start of a key.
    pub(in crate::proxy) fn finish(&mut self) -> Bytes {
        std::mem::take(&mut self.held).into()
    }
}
