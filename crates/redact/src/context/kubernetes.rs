//! The data of a Kubernetes Secret, in YAML or JSON, whatever its keys are called.
//!
//! `kubectl` sorts fields, so `kind` comes after `data`. Waiting for it would hold finished lines
//! back. But of the objects that start with `apiVersion: v1` and `data`, only a Secret has base64.

use super::Credential;
use super::literal::{Syntax, is_credential, is_encoded_text};
use super::names::{Evidence, is_name_byte};
use super::reader::Reader;
use super::value::{self, Delimiter, Value, is_quote};
use crate::randomness::Score;

/// How many words of metadata may stand between `kind: Secret` and its data.
const MAX_METADATA_WORDS: usize = 200;

/// `apiVersion: v1`, directly followed by `data`.
pub(super) fn after_version(mut reader: Reader<'_>) -> Option<()> {
    for word in ["apiVersion", "v1"] {
        reader.expect(word)?;
        skip_punctuation(&mut reader);
    }
    reader.expect("data")?;
    mask_entries(reader, is_encoded)
}

/// `kind: Secret`, with `data` or `stringData` further on, as people write a manifest.
pub(super) fn after_kind(mut reader: Reader<'_>) -> Option<()> {
    let before = reader.behind().take(16).filter(u8::is_ascii_alphanumeric);
    if !before.take(4).eq("kind".bytes().rev()) || !reader.eat_exactly("Secret") {
        return None;
    }
    for _ in 0..MAX_METADATA_WORDS {
        if skip_punctuation(&mut reader) == 0 || reader.eat("kind") {
            return None;
        }
        if reader.eat_exactly("data") {
            mask_entries(reader, is_encoded);
        } else if reader.eat_exactly("stringData") {
            mask_entries(reader, |value| {
                is_credential(value, Evidence::Chosen, Syntax::Assignment)
            });
        }
        reader.skip_while(256, |byte| byte.is_ascii_alphanumeric() || b"_.-/+=".contains(&byte));
    }
    None
}

/// Reads on from the end of `data`.
fn mask_entries(mut reader: Reader<'_>, is_secret: fn(&Value) -> bool) -> Option<()> {
    reader.next_if(is_quote);
    reader.expect(":")?;
    reader.skip_spaces();
    let is_json = reader.eat("{");
    let mut first_indent = None;
    loop {
        let line_breaks = reader.skip_while(4, |byte| byte == b'\n');
        let indent = reader.skip_spaces();
        if !is_json
            && (line_breaks == 0 || indent == 0 || *first_indent.get_or_insert(indent) != indent)
        {
            return None;
        }
        reader.next_if(is_quote);
        // No key is called this, and stopping keeps a row of objects from being read once for each.
        if reader.eat_exactly("apiVersion") || reader.eat_exactly("kind") {
            return None;
        }
        reader.skip_while(253, is_name_byte);
        reader.next_if(is_quote);
        reader.expect(":")?;
        reader.skip_spaces();
        let quote = value::opening_quote(&mut reader);
        if reader.skip_marker() {
            reader.next_if(is_quote);
        } else {
            let value = match quote {
                Some(quote) => value::quoted(&mut reader, quote),
                None if is_json => return None,
                None => value::bare(&mut reader, Delimiter::NonToken),
            };
            if let Some(value) = value.filter(is_secret) {
                reader.mask(value.span, Credential::Secret);
            }
        }
        if is_json {
            reader.expect(",")?;
        } else {
            reader.skip_while(256, |byte| byte != b'\n');
        }
    }
}

/// Base64 of text, or of a binary key.
fn is_encoded(value: &Value) -> bool {
    let text = value.head();
    let is_binary = text.len() >= 20
        && text.len().is_multiple_of(4)
        && text.iter().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(byte))
        && text.iter().any(u8::is_ascii_uppercase)
        && Score::of(text).is_surely_random();
    is_binary || text.len() >= 8 && is_encoded_text(text)
}

fn skip_punctuation(reader: &mut Reader<'_>) -> usize {
    reader.skip_while(96, |byte| !byte.is_ascii_alphanumeric())
}
