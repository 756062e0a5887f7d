//! Java's properties.

use std::fmt::Write;

use java_properties::PropertiesIter;

use super::ends_in_an_escape;
use crate::settings::filter::Filter;

/// Java reads each byte as one character.
pub(super) fn filter(bytes: &[u8], filter: &mut Filter<'_>) -> Option<String> {
    let text =
        encoding_rs::mem::decode_latin1(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes));
    let text = without_comments(&text);
    let mut kept = String::new();
    let keep = |key: String, value: String| {
        if let Some(carried) = filter.value(&key, &value) {
            let _ = writeln!(kept, "{}={}", escaped(&key, " =:#!"), escaped(&carried, ""));
        }
    };
    PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8).read_into(keep).ok()?;
    Some(kept)
}

/// The parser reads the escapes of a comment too, and would stop at one such as `# C:\users`.
fn without_comments(text: &str) -> String {
    let (mut kept, mut is_continued) = (String::new(), false);
    for line in text.replace("\r\n", "\n").split(['\n', '\r']) {
        if is_continued || !line.trim_start().starts_with(['#', '!']) {
            kept.extend([line, "\n"]);
            is_continued = ends_in_an_escape(line);
        }
    }
    kept
}

/// The parser's own writer gives `\u` too few digits.
fn escaped(text: &str, special: &str) -> String {
    let mut written = String::new();
    for (at, unit) in text.encode_utf16().enumerate() {
        let _ = match u8::try_from(unit).map(char::from) {
            Ok(c) if c == '\\' || special.contains(c) || (c == ' ' && at == 0) => {
                write!(written, "\\{c}")
            }
            Ok(c @ ' '..='~') => write!(written, "{c}"),
            _ => write!(written, "\\u{unit:04x}"),
        };
    }
    written
}
