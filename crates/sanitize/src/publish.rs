//! Redacting and sanitizing together.
//!
//! Each can undo the other. Removing a hidden character can put a secret together, and masking the token in
//! `!TOKEN(//host.example/x)` makes a Markdown image. [`publishable`] repeats both until neither changes the text.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;

use fumehood_redact::Redactor;

pub use crate::cleaner::Cleaner;
use crate::draft::Draft;
use crate::text::remove_all_hidden;
use crate::{Kind, MAX_MARKDOWN_BYTES, Sanitized, Sanitizer, TooLarge, mode};

/// Ordinary text settles in two rounds, and a secret that was split in three.
const MAX_ROUNDS: usize = 8;

/// Markdown that neither the redactor nor the sanitizer would change. Only [`publishable`] makes one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Publishable {
    markdown: Sanitized,
    redacted: BTreeSet<String>,
    found: BTreeSet<Kind>,
}

/// Why Markdown cannot be published.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// It is over the sanitizer's limit, as given or after its edits.
    #[error(transparent)]
    TooLarge(#[from] TooLarge),
    /// Each round uncovered more to redact or sanitize.
    #[error(
        "the text still changed after {MAX_ROUNDS} rounds of redacting and sanitizing; do not publish it"
    )]
    Unsettled,
}

/// Redacts and sanitizes `markdown` until neither changes it.
///
/// ```
/// use fumehood_sanitize::publish::publishable;
/// use fumehood_redact::{Redactor, Secret};
/// use fumehood_sanitize::Sanitizer;
///
/// let redactor = Redactor::new().with_secret(Secret::new("DB", "correct-horse-battery")?);
/// let comment = publishable(&redactor, &Sanitizer::new(), "@ada, it is correct-horse-battery.")?;
/// assert_eq!(comment.as_str(), "`@ada`, it is [REDACTED:DB].");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Security
///
/// Secrets are looked for in the Markdown source. An author who means to leak one can still break it up with
/// emphasis, or spell it out.
pub fn publishable(
    redactor: &Redactor,
    sanitizer: &Sanitizer,
    markdown: &str,
) -> Result<Publishable, Error> {
    if markdown.len() > MAX_MARKDOWN_BYTES {
        // The sanitizer refuses this at once, where the redactor would first read it all.
        sanitizer.markdown(markdown)?;
    }
    let (mut redacted, mut found) = (BTreeSet::new(), BTreeSet::new());
    // In code a hidden character is spelled out, which would leave the secret that it splits readable but unmatched.
    // So would a direction mark that prose keeps.
    let masked = redact(redactor, markdown, &mut redacted);
    let mut visible = Draft::new(&masked);
    remove_all_hidden(&mut visible);
    let visible = visible.finish::<mode::Plain>();
    let splits_a_secret = !visible.findings().is_empty() && redactor.is_match(visible.as_str());
    if splits_a_secret {
        found.extend(visible.findings().iter().map(|finding| finding.kind));
    }
    let start = if splits_a_secret { visible.as_str() } else { &masked };

    let mut settle = |sanitizer: &Sanitizer, text: &str| {
        let mut text = redact(redactor, text, &mut redacted).into_owned();
        for _ in 0..MAX_ROUNDS {
            // The sanitizer never changes its own output, so only the redactor can ask for another round.
            let safe = sanitizer.markdown(&text)?;
            found.extend(safe.findings().iter().map(|finding| finding.kind));
            match redact(redactor, safe.as_str(), &mut redacted) {
                masked if masked == safe.as_str() => return Ok(safe),
                masked => text = masked.into_owned(),
            }
        }
        Err(Error::Unsettled)
    };
    // The cap comes last: cutting a secret that has just been put together would leave a piece too short to find.
    let whole = settle(&sanitizer.clone().max_chars(usize::MAX), start)?;
    let markdown = settle(sanitizer, whole.as_str())?;
    Ok(Publishable { markdown, redacted, found })
}

fn redact<'a>(redactor: &Redactor, text: &'a str, names: &mut BTreeSet<String>) -> Cow<'a, str> {
    let findings = redactor.find(text);
    names.extend(findings.iter().map(|finding| finding.name().to_owned()));
    if findings.is_empty() { Cow::Borrowed(text) } else { redactor.redact(text) }
}

impl Publishable {
    /// The Markdown.
    pub fn as_str(&self) -> &str {
        self.markdown.as_str()
    }

    /// The Markdown, without the proof.
    pub fn into_string(self) -> String {
        self.markdown.into_string()
    }

    /// The names of the secrets, token kinds and patterns that were masked, sorted.
    pub fn redacted(&self) -> impl Iterator<Item = &str> {
        self.redacted.iter().map(String::as_str)
    }

    /// The kinds of thing that the sanitizer found, in any round.
    pub fn found(&self) -> impl Iterator<Item = Kind> {
        self.found.iter().copied()
    }
}

impl AsRef<str> for Publishable {
    fn as_ref(&self) -> &str {
        self.as_str()
    }
}

impl fmt::Display for Publishable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.markdown.fmt(f)
    }
}
