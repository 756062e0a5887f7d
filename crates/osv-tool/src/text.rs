//! Cleans and shortens text from records.

use std::fmt::Display;

use fumehood_sanitize::Sanitizer;

/// One line with no hidden characters.
pub(crate) fn line(text: &str, max_chars: usize) -> String {
    // These lines are read and never posted, so `@scope/name` and `#1` have to stay as they are.
    let sanitizer =
        Sanitizer::new().danger_allow_mentions().allow_references().max_chars(max_chars);
    sanitizer.title(text).into_string()
}

/// Prose with no hidden characters.
pub(crate) fn paragraphs(text: &str, max_chars: usize) -> String {
    Sanitizer::new().max_chars(max_chars).plain(text.trim()).into_string()
}

/// The first `max` items, and a count of the rest.
pub(crate) fn list(items: &[impl Display], max: usize) -> String {
    let shown = items.iter().take(max).map(ToString::to_string).collect::<Vec<_>>().join(", ");
    match items.len().saturating_sub(max) {
        0 => shown,
        rest => format!("{shown} and {rest} more"),
    }
}
