//! The marker, `[REDACTED:name]`.

use memchr::memmem;

use crate::Error;

pub(crate) const OPENING: &str = "[REDACTED:";
pub(crate) const MAX_NAME: usize = 128;
pub(crate) const MAX_LEN: usize = OPENING.len() + MAX_NAME + 1;

/// Whether `text` holds a `[REDACTED:name]` marker, and so should not be saved over the original.
///
/// ```
/// assert!(fumehood_redact::contains_marker("KEY=[REDACTED:API_KEY]"));
/// assert!(!fumehood_redact::contains_marker("[REDACTED]"));
/// ```
pub fn contains_marker(text: impl AsRef<[u8]>) -> bool {
    marker_names(text.as_ref()).next().is_some()
}

/// The name in each `[REDACTED:name]` marker of `text`, in order.
///
/// ```
/// let names: Vec<_> = fumehood_redact::marker_names(b"[REDACTED:A] [REDACTED:jwt]").collect();
/// assert_eq!(names, ["A", "jwt"]);
/// ```
pub fn marker_names(text: &[u8]) -> impl Iterator<Item = &str> {
    memmem::find_iter(text, OPENING).filter_map(|at| {
        let rest = &text[at + OPENING.len()..];
        let len = rest.iter().take(MAX_NAME).take_while(|&&byte| is_name_byte(byte)).count();
        if len == 0 || rest.get(len) != Some(&b']') {
            return None;
        }
        str::from_utf8(&rest[..len]).ok()
    })
}

pub(crate) fn for_name(name: &str) -> String {
    format!("{OPENING}{name}]")
}

/// Names are limited to what needs no escape in JSON, XML, a URL or a quoted shell word.
pub(crate) fn check_name(name: &str) -> Result<(), Error> {
    let fits = (1..=MAX_NAME).contains(&name.len()) && name.bytes().all(is_name_byte);
    if fits { Ok(()) } else { Err(Error::InvalidName) }
}

/// The text from the start of the marker that `text[start..end]` seems to lie in, up to `end`.
pub(crate) fn leading_up_to(text: &[u8], start: usize, end: usize) -> Option<&[u8]> {
    let from = end.saturating_sub(MAX_LEN);
    let open = from + memchr::memrchr(b'[', text.get(from..=start)?)?;
    let lead = &text[open..end];
    lead.iter().zip(OPENING.bytes()).all(|(&a, b)| a == b).then_some(lead)
}

/// Whether `text` ends with a marker, or in the middle of one's name.
pub(crate) fn is_at_end_of(text: &[u8]) -> bool {
    let text = text.strip_suffix(b"]").unwrap_or(text);
    let name_len = text.iter().rev().take_while(|&&byte| is_name_byte(byte)).count();
    text[..text.len() - name_len].ends_with(OPENING.as_bytes())
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.')
}
