//! The byte strings that give a value away.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use secrecy::zeroize::Zeroizing;
use serde_json::Value;

use super::spellings::{self, Bytes};
use crate::finding::Label;
use crate::read::{self, Reading};
use crate::scan::WINDOW;
use crate::{Encoding, Secret, tokens};

/// One way that a value, a line of it or a JSON leaf of it may read.
pub(super) struct Form {
    pub bytes: Bytes,
    pub label: Arc<Label>,
    pub encoding: Encoding,
    /// The shortest piece that is masked alone; `None` if only the whole is.
    pub min_fragment: Option<usize>,
    /// How far a piece must reach to be more than a token's public prefix.
    pub secret_from: usize,
    /// In base64: the character after it holds the value's last bits.
    pub spills: bool,
}

pub(super) fn of(secret: &Secret) -> Vec<Form> {
    let value = secret.value();
    let mut forms = Forms { label: &secret.label, all: Vec::new(), first_of_value: 0 };
    if secret.whole_only {
        forms.add_value(value, false);
        return forms.all;
    }
    let mut parts = json_leaves(value);
    // Pieces of a JSON secret's keys and punctuation are found in every document of its type.
    let is_json = !parts.is_empty() && value.len() < WINDOW / 4;
    forms.add_value(value, !is_json);
    if parts.is_empty() && value.contains(&b'\n') {
        // Longer lines are found as fragments. A line that only opens a block is no secret.
        let lines = value.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).filter(|line| {
            line.len() < 2 * Secret::MIN_FRAGMENT
                && !matches!(line.last(), Some(b':' | b'{' | b'['))
        });
        parts.extend(lines.map(|line| Zeroizing::new(line.to_vec())));
    }
    let parts = parts.iter().map(|part| part.trim_ascii());
    for part in parts.filter(|part| part.len() >= Secret::MIN_LEN) {
        if part.iter().any(|byte| !byte.is_ascii_punctuation() && !byte.is_ascii_whitespace()) {
            forms.add_value(part, true);
        }
    }
    forms.all
}

struct Forms<'a> {
    label: &'a Arc<Label>,
    all: Vec<Form>,
    first_of_value: usize,
}

impl Forms<'_> {
    fn add_value(&mut self, value: &[u8], in_part: bool) {
        self.first_of_value = self.all.len();
        let secret_from = tokens::public_prefix_len(value) + Secret::MIN_LEN;
        let mut add = |bytes: Bytes, encoding, spills| {
            let scaled = |len: usize| match encoding {
                Encoding::Base64 => len * 4 / 3,
                Encoding::Hex => len * 2,
                Encoding::Plain | Encoding::Escaped => len,
            };
            let is_new = self.all[self.first_of_value..].iter().all(|form| form.bytes != bytes);
            if bytes.len() >= Secret::MIN_LEN && is_new {
                let min_fragment = in_part.then(|| scaled(Secret::MIN_FRAGMENT));
                let (label, secret_from) = (self.label.clone(), scaled(secret_from));
                self.all.push(Form { bytes, label, encoding, min_fragment, secret_from, spills });
            }
        };

        add(read::all(value, Reading::Unwrapped), Encoding::Plain, false);
        if !value.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-_.~+/=".contains(byte)) {
            for (spelling, encoding) in spellings::of(value) {
                add(read::all(&spelling, Reading::Unescaped), encoding, false);
                add(read::all(&spelling, Reading::Joined), encoding, false);
                // Reading backslashes away can leave too little to look for.
                if value.contains(&b'\\') {
                    add(read::all(&spelling, Reading::Unwrapped), encoding, false);
                }
            }
        }
        for offset in 0..3 {
            for engine in [&STANDARD_NO_PAD, &URL_SAFE_NO_PAD] {
                let shifted = Zeroizing::new([&[0; 2][..offset], value].concat());
                let encoded = Zeroizing::new(engine.encode(&shifted));
                // Only the characters that the value alone decides.
                let own = (offset * 8).div_ceil(6)..shifted.len() * 8 / 6;
                let own = Zeroizing::new(encoded.as_bytes()[own].to_vec());
                add(own, Encoding::Base64, shifted.len() % 3 != 0);
            }
        }
        let lower = spellings::hex(value);
        add(Zeroizing::new(lower.to_ascii_uppercase()), Encoding::Hex, false);
        add(lower, Encoding::Hex, false);
    }
}

/// The strings and numbers in `value`, if it is JSON.
fn json_leaves(value: &[u8]) -> Vec<Bytes> {
    let is_compound = matches!(value.first(), Some(b'{' | b'[' | b'"'));
    let document = is_compound.then(|| serde_json::from_slice(value).ok()).flatten();
    let mut unread: Vec<Value> = document.into_iter().collect();
    let mut leaves = Vec::new();
    while let Some(node) = unread.pop() {
        match node {
            Value::String(text) => leaves.push(Zeroizing::new(text.into_bytes())),
            Value::Number(number) => leaves.push(Zeroizing::new(number.to_string().into_bytes())),
            Value::Array(items) => unread.extend(items),
            Value::Object(members) => unread.extend(members.into_iter().map(|(_, node)| node)),
            Value::Null | Value::Bool(_) => {}
        }
    }
    leaves.retain(|leaf| leaf.len() >= Secret::MIN_LEN);
    leaves
}
