use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use crate::marker;

/// One masked stretch of the input. It never holds the value.
///
/// Secrets that overlap are one finding, named for the one that starts first.
///
/// ```
/// use fumehood_redact::{Encoding, Kind, Redactor, Secret};
///
/// let redactor = Redactor::new().with_secret(Secret::new("DB", "hunter2!")?);
/// let finding = &redactor.find("pw=hunter2%21")[0];
/// assert_eq!((finding.name(), finding.span()), ("DB", 3..13));
/// assert_eq!((finding.kind(), finding.encoding()), (Kind::Value, Encoding::Escaped));
/// # Ok::<(), fumehood_redact::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Finding {
    pub(crate) label: Arc<Label>,
    pub(crate) encoding: Encoding,
    pub(crate) span: Range<u64>,
}

impl Finding {
    /// The name of the secret, the token kind or the pattern. For a [`Kind::Context`] it is
    /// `password`, `secret`, `token`, `key`, `cookie` or `signature`.
    pub fn name(&self) -> &str {
        &self.label.name
    }

    /// What is written in its place.
    pub fn replacement(&self) -> &str {
        &self.label.replacement
    }

    /// What sort of rule found it.
    pub fn kind(&self) -> Kind {
        self.label.kind
    }

    /// How it was written.
    pub fn encoding(&self) -> Encoding {
        self.encoding
    }

    /// The bytes that were masked, counted from the start of the input or stream.
    pub fn span(&self) -> Range<u64> {
        self.span.clone()
    }
}

impl fmt::Debug for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Finding")
            .field("name", &self.name())
            .field("kind", &self.kind())
            .field("encoding", &self.encoding)
            .field("span", &self.span)
            .finish()
    }
}

/// What sort of rule made a [`Finding`]. Displays as `value`, `pattern`, `token` or `context`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Kind {
    // Where several start at one byte, the first of these names the marker.
    /// A known [`Secret`](crate::Secret).
    Value,
    /// The caller's [`Pattern`](crate::Pattern).
    Pattern,
    /// One of the built-in [`token_kinds`](crate::token_kinds).
    Token,
    /// A value that its name, header, flag or position marks as a credential.
    Context,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Value => "value",
            Self::Pattern => "pattern",
            Self::Token => "token",
            Self::Context => "context",
        })
    }
}

/// How a [`Finding`] was written. Displays as `plain`, `escaped`, `base64` or `hex`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Encoding {
    /// As it is, apart from colour codes, invisible characters and line breaks.
    Plain,
    /// With percent, form, backslash, XML or shell escapes.
    Escaped,
    /// Standard or URL-safe base64.
    Base64,
    /// Hexadecimal.
    Hex,
}

impl fmt::Display for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Plain => "plain",
            Self::Escaped => "escaped",
            Self::Base64 => "base64",
            Self::Hex => "hex",
        })
    }
}

/// What a rule is called, and what is written in place of its matches.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Label {
    pub name: String,
    pub kind: Kind,
    pub replacement: String,
}

impl Label {
    pub fn new(name: &str, kind: Kind) -> Arc<Self> {
        Arc::new(Self { name: name.to_owned(), kind, replacement: marker::for_name(name) })
    }
}
