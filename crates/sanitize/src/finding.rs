//! What the sanitizer changed, and where.

use std::fmt;
use std::ops::Range;

/// One thing that was found in the input, and what was done about it.
///
/// A finding holds positions and no text, so it is safe to log.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// What was found.
    pub kind: Kind,
    /// What was done about it.
    pub action: Action,
    /// The bytes of the input that it concerns.
    pub range: Range<usize>,
    /// The line of the input where it starts, from 1.
    pub line: usize,
    /// The character of that line where it starts, from 1.
    pub column: usize,
}

/// The kinds of thing that the sanitizer looks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// A control, bidirectional or invisible character.
    HiddenCharacter,
    /// A terminal escape sequence.
    EscapeSequence,
    /// A line break where one does not belong, or a carriage return on its own.
    LineBreak,
    /// Raw HTML, or text that some renderer could take for it.
    Html,
    /// An image.
    Image,
    /// A link or e-mail address that is not allowed.
    Link,
    /// `@name` or `@org/team`.
    Mention,
    /// `#1`, `GH-1`, `owner/repo#1` or the URL of an issue.
    Reference,
    /// Text that a renderer would not display.
    HiddenText,
    /// A fence that is rendered or acted on, such as `suggestion` or `mermaid`.
    ActiveFence,
    /// A line that starts with `/command`.
    Command,
    /// A fence that would swallow whatever is appended.
    UnclosedBlock,
    /// Markup that renderers read in different ways.
    Ambiguous,
    /// Text past the length cap.
    TooLong,
    /// Text that could not be repaired in place, and became one code block.
    Unverifiable,
}

/// What the sanitizer did about a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Action {
    /// It is gone.
    Removed,
    /// It was invisible and can now be read.
    Revealed,
    /// It can still be read but has no effect.
    Disarmed,
    /// It is unchanged, because it is in code.
    Kept,
}

impl Kind {
    /// A stable name for reports, such as `hidden-character`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::HiddenCharacter => "hidden-character",
            Self::EscapeSequence => "escape-sequence",
            Self::LineBreak => "line-break",
            Self::Html => "html",
            Self::Image => "image",
            Self::Link => "link",
            Self::Mention => "mention",
            Self::Reference => "reference",
            Self::HiddenText => "hidden-text",
            Self::ActiveFence => "active-fence",
            Self::Command => "command",
            Self::UnclosedBlock => "unclosed-block",
            Self::Ambiguous => "ambiguous",
            Self::TooLong => "too-long",
            Self::Unverifiable => "unverifiable",
        }
    }
}

impl Action {
    /// A stable name for reports, such as `removed`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Removed => "removed",
            Self::Revealed => "revealed",
            Self::Disarmed => "disarmed",
            Self::Kept => "kept",
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {} {}", self.line, self.column, self.kind.as_str(), self.action.as_str())
    }
}
