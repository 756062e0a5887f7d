//! Keeps `fumehood redact | fumehood sanitize` from putting a secret back together.
//!
//! The sanitizer removes escape sequences and markup that the redactor does not read through, and
//! what stood on each side of them then touches.

use fumehood::redact::Redactor;

/// `sanitized` with its secrets masked, if it has more of them than `original` had. The result must
/// be sanitized again, since a marker can complete a link.
pub fn masked(original: &str, sanitized: &str) -> Option<String> {
    let redactor = Redactor::new();
    let count = redactor.find(sanitized).len();
    let has_new_secret = count > 0 && count > redactor.find(original).len();
    has_new_secret.then(|| redactor.redact(sanitized).into_owned())
}
