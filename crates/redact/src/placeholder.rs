//! What stands where a credential would, in documentation, templates and code.

use crate::randomness::Score;

/// Values that say there is no credential, or name a type or a mode.
#[rustfmt::skip]
const KEYWORDS: &[&str] = &[
    "null", "none", "nil", "undefined", "true", "false", "yes", "no", "on", "off", "empty", "unset",
    "required", "optional", "enabled", "disabled", "default", "auto", "hidden", "masked", "filtered",
    "sensitive", "string", "str", "text", "bytes", "boolean", "number", "object", "any", "value",
    "prompt", "stdin", "include", "same-origin", "todo", "n/a", "missing", "invalid", "present",
    "found", "configured",
];

/// Words that ask the reader to fill something in.
#[rustfmt::skip]
const HINTS: &[&str] = &[
    "your", "example", "changeme", "change_me", "change-me", "placeholder", "redacted", "replace",
    "dummy", "xxxx", "_here", "-here", "...", "***", "\u{2026}", "\u{2022}",
];

/// Whether `value` is a reference to a credential, or a blank to fill in, and not a credential.
pub(crate) fn is_placeholder(value: &[u8]) -> bool {
    if is_reference(value) || is_keyword(value) || value.iter().all(|&byte| is_filler(byte)) {
        return true;
    }
    let has_hint = HINTS.iter().any(|hint| contains_ignoring_case(value, hint));
    // A row of `x` scores as random.
    let mut score = Score::default();
    value.iter().filter(|&&byte| !is_filler(byte)).for_each(|&byte| score.add(byte));
    has_hint && !score.is_surely_random()
}

pub(crate) fn is_keyword(value: &[u8]) -> bool {
    KEYWORDS.iter().any(|keyword| value.eq_ignore_ascii_case(keyword.as_bytes()))
}

/// A variable, a command substitution, a template field or a format specifier.
pub(crate) fn is_reference(value: &[u8]) -> bool {
    let is_variable = |name: &[u8]| {
        let is_name_byte = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.:-".contains(byte);
        let is_constant = !name.iter().any(u8::is_ascii_lowercase);
        let has_digit = name.iter().rev().skip(1).any(u8::is_ascii_digit);
        name.iter().all(is_name_byte)
            && (is_constant || !has_digit && !Score::of(name).is_surely_random())
    };
    match value {
        [b'%', b's' | b'v' | b'q' | b'd'] | [b'%', b's', .., b'%', b's'] => true,
        [b'$', name @ ..] | [b'%', name @ .., b'%'] | [b'@', name @ .., b'@']
            if is_variable(name) =>
        {
            true
        }
        // A generated password can start with any of these by chance.
        _ if Score::of(value).is_surely_random() => false,
        [b'$' | b'%' | b'#', b'(' | b'{', ..] | [b'{' | b'<' | b'[' | b'(' | b'`', ..] => true,
        [b'\'' | b'"', .., b'\'' | b'"'] | [b'+', .., b'+'] | [b'.', b'$', ..] => true,
        _ => value.array_windows().any(|pair| matches!(pair, b"${" | b"{{" | b"{}" | b"$(")),
    }
}

/// What documentation repeats in place of a token's characters.
pub(crate) fn is_filler(byte: u8) -> bool {
    matches!(byte, b'x' | b'X' | b'0' | b'*' | b'.' | b'-' | b'_' | b'#' | b'?')
}

pub(crate) fn contains_ignoring_case(text: &[u8], word: &str) -> bool {
    text.windows(word.len()).any(|window| window.eq_ignore_ascii_case(word.as_bytes()))
}
