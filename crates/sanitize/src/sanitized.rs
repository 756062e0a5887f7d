//! The proof that text has been through the sanitizer.

use std::fmt;
use std::marker::PhantomData;

use crate::Finding;

/// Where a [`Sanitized`] text is safe to put.
pub mod mode {
    /// Rendered as GitHub Flavored Markdown.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    #[non_exhaustive]
    pub struct Markdown;

    /// A one-line field that is not rendered as Markdown or HTML.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    #[non_exhaustive]
    pub struct Title;

    /// Printed to a terminal or a log.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    #[non_exhaustive]
    pub struct Terminal;

    /// Prose that is not rendered as Markdown or HTML.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    #[non_exhaustive]
    pub struct Plain;
}

/// Text that only the sanitizer can make. `M` is the [`mode`] that it is safe for.
///
/// A function that takes one cannot be handed raw text, or text made safe for another place:
///
/// ```compile_fail,E0308
/// use fumehood_sanitize::{Sanitized, mode, terminal};
///
/// fn post_comment(body: Sanitized<mode::Markdown>) {}
/// post_comment(terminal("<img src=x>"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sanitized<M = mode::Markdown> {
    text: String,
    findings: Vec<Finding>,
    mode: PhantomData<M>,
}

impl<M> Sanitized<M> {
    /// The safe text.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The safe text, without the proof.
    pub fn into_string(self) -> String {
        self.text
    }

    /// What was found, in the order of the input. With none, the text is the input.
    ///
    /// After 10,000 edits of one kind and action, one finding spans the rest of them.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    pub(crate) fn new(text: String, findings: Vec<Finding>) -> Self {
        Self { text, findings, mode: PhantomData }
    }
}

impl<M> AsRef<str> for Sanitized<M> {
    fn as_ref(&self) -> &str {
        &self.text
    }
}

impl<M> fmt::Display for Sanitized<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

impl<M> From<Sanitized<M>> for String {
    fn from(sanitized: Sanitized<M>) -> Self {
        sanitized.text
    }
}
