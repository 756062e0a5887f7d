//! Decides whether a value is a credential, or is code, a placeholder, a path or prose.
//!
//! A random value needs little more than a name. One that a person chose looks like an identifier,
//! so it is masked only where the syntax shows that it is not one.

use super::names::{self, Evidence};
use super::value::{Value, is_token_byte};
use crate::placeholder::{contains_ignoring_case, is_placeholder};
use crate::randomness::Score;
use crate::read::base64;

/// The shortest password that is masked.
const MIN_CHOSEN: usize = 4;
/// The shortest value that a name with other uses marks.
const MIN_WEAK: usize = 16;

/// What the syntax between a name and its value says about the value.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Syntax {
    /// It is data: `NAME=value`, `--flag=value`, a query string, or an XML element.
    Setting,
    /// It is data or code: `name = value` or `name: value`.
    Assignment,
    /// It may be anything, prose included: `name value` or `"name", "value"`.
    Adjacent,
}

pub(super) fn is_credential(value: &Value, evidence: Evidence, syntax: Syntax) -> bool {
    let text = value.head();
    if text.len() < MIN_CHOSEN || syntax == Syntax::Adjacent && text.len() < 12 {
        return false;
    }
    let is_credential = is_generated(value, evidence, syntax)
        || match (evidence, syntax) {
            (Evidence::Chosen, Syntax::Setting | Syntax::Assignment) => is_chosen(value, syntax),
            (Evidence::Generated, Syntax::Setting) => text.len() >= 8 && is_chosen(value, syntax),
            _ => false,
        };
    is_credential && !is_placeholder(text) && !is_location(text)
}

fn is_generated(value: &Value, evidence: Evidence, syntax: Syntax) -> bool {
    let text = value.head();
    let score = Score::of(text);
    if evidence == Evidence::Weak && text.len() < MIN_WEAK || text.contains(&b' ') {
        return false;
    }
    if text.starts_with(b"0x") && text.len() < 34 {
        return false; // A numeric constant.
    }
    let is_token = text.iter().all(|&byte| is_token_byte(byte) || b"=:|".contains(&byte))
        && !text.array_windows().any(|pair| pair == b"::");
    if !is_token {
        let is_literal = value.is_quoted || !is_expression(text);
        let is_random = score.is_surely_random() || value.is_quoted && score.is_likely_random();
        return text.is_ascii() && is_random && is_literal && !is_regex(text);
    }
    // Abbreviations such as `ctx.jwt_cfg` and `x25519-sha256` score too, but come in short pieces.
    let pieces = text.split(|byte| !byte.is_ascii_alphanumeric());
    let longest_piece = pieces.map(<[u8]>::len).max().unwrap_or(0);
    let may_be_identifier = !value.is_quoted && syntax != Syntax::Setting && text.len() < MIN_WEAK;
    let is_random = if may_be_identifier || longest_piece < 8 {
        score.is_surely_random()
    } else {
        score.is_likely_random()
    };
    is_random || evidence != Evidence::Weak && is_encoded_login(text)
}

fn is_chosen(value: &Value, syntax: Syntax) -> bool {
    let text = value.head();
    let has_digit = text.iter().any(u8::is_ascii_digit);
    let has_symbol = text.iter().any(|byte| b"!@#$%^&*+=?~".contains(byte));
    let is_code = !value.is_quoted && (is_expression(text) || text[0].is_ascii_punctuation());
    if !value.is_whole() || is_code || is_regex(text) {
        return false;
    }
    if !text.iter().any(u8::is_ascii_alphabetic) {
        return text.len() >= 6 && text.iter().all(u8::is_ascii_digit) && !value.ends_like_code;
    }
    // `DB_PASS`, `args.password` and `"Wrong password"` refer to a credential.
    let is_constant = text.contains(&b'_') && !text.iter().any(u8::is_ascii_lowercase);
    let may_refer = !has_digit && (is_constant || names_a_credential(text));
    if syntax == Syntax::Setting {
        let is_identifier_or_message = text.iter().any(|byte| b"_. ".contains(byte));
        return !(may_refer && (is_identifier_or_message || text.len() <= "password".len()));
    }
    if may_refer || is_constant {
        return false;
    }
    if text.contains(&b' ') {
        return has_digit && has_symbol && !names_a_credential(text);
    }
    if value.is_quoted {
        // A capitalised word is a label in a form, and a short one a type or a mode.
        return has_digit || has_symbol || text.len() >= 8 && text[0].is_ascii_lowercase();
    }
    if value.ends_like_code || text.len() < 6 {
        return false;
    }
    let is_phrase = text.iter().filter(|&&byte| byte == b'-').count() >= 2;
    is_phrase || has_symbol || has_digit && !may_be_identifier(text)
}

/// `db_pass2`, `config.db1` or `Base64String`, unlike `hunter2` or `Summer2024`.
fn may_be_identifier(text: &[u8]) -> bool {
    let has_word_after_number = text.array_windows().any(|[digit, capital, letter]| {
        digit.is_ascii_digit() && capital.is_ascii_uppercase() && letter.is_ascii_lowercase()
    });
    has_word_after_number || text.iter().any(|byte| b"_.".contains(byte))
}

/// A call, an index, a generic type or a path, such as `next_token()` or `self.keys[0]`.
fn is_expression(text: &[u8]) -> bool {
    let operators = text.iter().take_while(|byte| b"&*!-(<[{|$@".contains(byte)).count();
    let text = &text[operators..];
    let is_path_byte = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_.".contains(byte);
    let (path, rest) = text.split_at(text.iter().take_while(is_path_byte).count());
    let is_applied = matches!(
        rest,
        [b'(' | b'[' | b'<' | b'{', ..]
            | [b':', b':', ..]
            | [b'-', b'>', ..]
            | [b'!', b'(' | b'[', ..]
            | [b'?', b'.', ..]
    );
    // A generated password has brackets too, but rarely after a word.
    let starts_with_word = path.len() >= 3 && Score::of(path).is_surely_words();
    is_applied && (starts_with_word || !Score::of(text).is_surely_random())
}

fn is_regex(text: &[u8]) -> bool {
    ["a-z", "0-9", "\\w+", "\\s*", "\\d+"].iter().any(|it| contains_ignoring_case(text, it))
        && text.iter().any(|byte| b"[\\".contains(byte))
}

fn names_a_credential(text: &[u8]) -> bool {
    contains_ignoring_case(text, "passw")
        || names::words_from_last(text)
            .any(|word| names::is_among(word, &["pass", "pwd", "secret", "token", "key"]))
}

/// A path, a URL or the name of a resource. The password in a URL is a token kind.
pub(super) fn is_location(text: &[u8]) -> bool {
    let is_absolute = matches!(text, [b'/', ..] | [b'.' | b'~', b'/', ..] | [b'.', b'.', b'/', ..])
        || matches!(text, [_, b':', b'\\' | b'/', ..]);
    let has_extension = [".pem", ".key", ".json", ".txt", ".crt", ".p12", ".pub", ".html", ".rs"]
        .iter()
        .any(|extension| text.ends_with(extension.as_bytes()));
    // Base64 starts with a slash one time in 64.
    let is_base64 = text.iter().all(|&byte| base64::sextet(byte).is_some() || byte == b'=')
        && text.iter().filter(|byte| byte.is_ascii_uppercase()).count() * 5 >= text.len()
        && Score::of(text).is_likely_random();
    is_absolute && !is_base64
        || has_extension
        || text.starts_with(b"arn:")
        || text.ends_with(b"aws4_request") // A signature's scope.
        || text.array_windows().any(|it| it == b"://")
}

/// Base64 of `user:password`, as in HTTP's Basic scheme.
fn is_encoded_login(text: &[u8]) -> bool {
    is_encoded_text(text) && decoded(text).any(|byte| byte == b':')
}

/// Whether `text` is padded base64, or the head of some, of printable ASCII.
pub(super) fn is_encoded_text(text: &[u8]) -> bool {
    let unpadded = text.strip_suffix(b"==").or(text.strip_suffix(b"=")).unwrap_or(text);
    text.len().is_multiple_of(4)
        && unpadded.iter().all(|&byte| base64::sextet(byte).is_some())
        && decoded(unpadded).all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace())
}

fn decoded(text: &[u8]) -> impl Iterator<Item = u8> {
    let (mut bits, mut count) = (0, 0);
    text.iter().map_while(|&byte| base64::sextet(byte)).filter_map(move |sextet| {
        (bits, count) = (bits << 6 | sextet, count + 6);
        if count < 8 {
            return None;
        }
        count -= 8;
        Some((bits >> count) as u8)
    })
}
