//! Finds where a value ends.
//!
//! The text may be JSON, and must stay valid: a value never runs past a quote that could close the
//! string around it.

use std::ops::Range;

use super::reader::Reader;
use crate::randomness::Score;

/// How much of a value is kept to judge it by.
const HEAD: usize = 80;

pub(super) struct Value {
    pub span: Range<usize>,
    head: [u8; HEAD],
    len: usize,
    pub is_quoted: bool,
    /// It is followed by `,`, `;` or a closing bracket, as an expression in code is.
    pub ends_like_code: bool,
    /// It has no quotes, and nothing follows it on its line.
    pub ends_line: bool,
}

/// What ends a value that has no quotes, besides white space.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Delimiter {
    /// Nothing is known, so `&`, `;` or `,` ends it only before another field.
    Unknown,
    /// `&` in a query string, `;` in a connection string, or `<` in XML.
    Byte(u8),
    /// `%26`, in a URL that is itself a query's value.
    EncodedAmpersand,
    /// Anything that is not in base64 or a token.
    NonToken,
}

impl Value {
    /// Its first bytes, with escapes decoded.
    pub fn head(&self) -> &[u8] {
        &self.head[..self.len.min(HEAD)]
    }

    pub fn is_whole(&self) -> bool {
        self.len <= HEAD
    }

    fn new(reader: &mut Reader<'_>, is_quoted: bool) -> Self {
        reader.start_value();
        let span = reader.at()..reader.at();
        Self { span, head: [0; HEAD], len: 0, is_quoted, ends_like_code: false, ends_line: false }
    }

    /// Adds the byte that `reader` has just read.
    fn push(&mut self, byte: u8, reader: &Reader<'_>) {
        if self.len == 0 {
            self.span.start = reader.last_start;
        }
        if let Some(slot) = self.head.get_mut(self.len) {
            *slot = byte;
        }
        self.len += 1;
        self.span.end = reader.at();
    }
}

/// An opening quote, with the backslashes that escape it inside other strings.
#[derive(Clone, Copy)]
pub(super) struct Quote {
    byte: u8,
    backslashes: usize,
}

pub(super) fn is_quote(byte: u8) -> bool {
    matches!(byte, b'"' | b'\'' | b'`')
}

pub(super) fn is_token_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-.+/~%".contains(&byte)
}

/// Moves past an opening quote if one is next, with a prefix such as Python's `b`.
pub(super) fn opening_quote(reader: &mut Reader<'_>) -> Option<Quote> {
    let mut ahead = *reader;
    ahead.start_value();
    ahead.next_if(|byte| b"bur@".contains(&byte));
    let byte = ahead.next_if(is_quote)?;
    ahead.end_value();
    *reader = ahead;
    let backslashes = reader.backslashes();
    // Python and TOML also have triple quotes.
    if (0..2).all(|_| ahead.next() == Some(byte) && ahead.backslashes() == backslashes) {
        *reader = ahead;
    }
    Some(Quote { byte, backslashes })
}

/// Reads on from the opening quote, to the closing one or the end of the line.
pub(super) fn quoted(reader: &mut Reader<'_>, quote: Quote) -> Option<Value> {
    let mut value = Value::new(reader, true);
    while let Some(byte) = reader.next().filter(|&byte| byte != b'\n' && byte != 0) {
        let is_closing = if byte == quote.byte {
            // Each level of escaping doubles the backslashes of the level inside it, and adds one.
            let backslashes = reader.backslashes();
            backslashes % (2 * quote.backslashes + 2) <= quote.backslashes
        } else {
            byte == b'"' && reader.backslashes().is_multiple_of(2) && is_after_string(reader)
        };
        if is_closing {
            break;
        }
        value.push(byte, reader);
    }
    reader.end_value();
    // The quote may have closed a string, as in `"password=", 1, "x"` or `"password=" + input`.
    let is_between_strings = match value.head() {
        [] | [b' ', ..] => true,
        [b',' | b':' | b']' | b'}' | b')' | b';' | b'>', rest @ ..] => {
            rest.contains(&b' ') || !rest.iter().any(|&it| it.is_ascii_uppercase() && it != b'E')
        }
        _ => false,
    };
    (!is_between_strings).then_some(value)
}

/// Reads a value that has no quotes, and leaves `reader` before what ended it.
pub(super) fn bare(reader: &mut Reader<'_>, delimiter: Delimiter) -> Option<Value> {
    // Holding back a leading dot would hold back progress dots.
    if reader.skip_while(3, |byte| byte == b'.') == 3 {
        return None;
    }
    let mut value = Value::new(reader, false);
    // The length and end without the punctuation of the sentence or the code around the value.
    let mut trimmed = (0, reader.at());
    let (mut open_brackets, mut previous) = (0, 0);
    loop {
        let mut ahead = *reader;
        let next = ahead.next();
        let Some(byte) = next.filter(|&byte| byte > b' ') else {
            value.ends_line = matches!(next, None | Some(b'\n'));
            break;
        };
        // Past its head a value stops before any other assignment, which keeps the time linear.
        let only_token = delimiter == Delimiter::NonToken || value.len >= HEAD;
        let ends = match byte {
            b'=' => false,
            b'%' if delimiter == Delimiter::EncodedAmpersand => is_at(ahead, "26"),
            b'&' if delimiter == Delimiter::EncodedAmpersand => true,
            _ if only_token => !is_token_byte(byte) || previous == b'=',
            // ODBC puts a password that holds `;` in braces.
            b';' if open_brackets > 0 && value.head().starts_with(b"{") => false,
            _ if delimiter == Delimiter::Byte(byte) => true,
            b'&' | b';' | b',' if delimiter == Delimiter::Unknown => is_at_field(ahead),
            b'#' | b'<' | b'>' | b')' if delimiter == Delimiter::Byte(b'&') => true,
            b'<' => ahead.peek() == Some(b'/') || is_at(ahead, "br"),
            _ => is_quote(byte) && is_after_string(&ahead),
        };
        if ends {
            value.ends_like_code = matches!(byte, b',' | b';');
            break;
        }
        *reader = ahead;
        value.push(byte, reader);
        previous = byte;
        let is_trailing = match byte {
            b'(' | b'[' | b'{' => {
                open_brackets += 1;
                false
            }
            b')' | b']' | b'}' if open_brackets > 0 => {
                open_brackets -= 1;
                false
            }
            _ => b")]},;.:\\".contains(&byte),
        };
        if !is_trailing {
            trimmed = (value.len, reader.at());
        }
    }
    reader.end_value();
    let trailing = value.head().get(trimmed.0..).unwrap_or_default();
    if trailing.starts_with(b"...") {
        return None; // An abbreviated example.
    }
    value.ends_like_code |= trailing.iter().any(|byte| b")]},;:".contains(byte));
    (value.len, value.span.end) = trimmed;
    (value.len > 0).then_some(value)
}

fn is_at(mut reader: Reader<'_>, text: &str) -> bool {
    reader.eat(text)
}

/// Whether the quote that was last read is followed by what follows a string.
fn is_after_string(reader: &Reader<'_>) -> bool {
    reader.peek().is_none_or(|byte| byte <= b' ' || b",:;)]}>/.\"'".contains(&byte))
}

/// Whether a field such as `user=` or `"user":` is next, and not more of a password.
fn is_at_field(mut reader: Reader<'_>) -> bool {
    if reader.eat("amp;") || reader.peek().is_some_and(is_quote) {
        return true;
    }
    let (mut name, mut is_lower_case) = (Score::default(), true);
    while name.len < 32
        && let Some(byte) = reader.next_if(|it| it.is_ascii_alphanumeric() || b"_- ".contains(&it))
    {
        name.add(byte);
        is_lower_case &= byte.is_ascii_lowercase();
    }
    let is_word = name.len >= 3 && !name.is_likely_random() || name.len > 0 && is_lower_case;
    is_word && matches!(reader.next(), Some(b'=' | b':'))
}
