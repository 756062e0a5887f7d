use crate::Secret;
use crate::marker::MAX_NAME;

/// Why a [`Secret`] or a [`Pattern`](crate::Pattern) was refused. It never holds a value.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The name cannot be put in a marker. It is not repeated, in case it is a misplaced value.
    #[error("a name must be 1 to {MAX_NAME} letters, digits, `_`, `-` or `.`")]
    InvalidName,
    /// The value is shorter than [`Secret::MIN_LEN`].
    #[error(
        "the value of {name} is under {} bytes: masking it would hide ordinary text and so give \
         it away; use a longer secret",
        Secret::MIN_LEN
    )]
    #[non_exhaustive]
    TooShort {
        /// The secret's name.
        name: String,
    },
    /// The value is longer than [`Secret::MAX_LEN`].
    #[error(
        "the value of {name} is over {} bytes; register the secrets inside it instead",
        Secret::MAX_LEN
    )]
    #[non_exhaustive]
    TooLong {
        /// The secret's name.
        name: String,
    },
    /// The regular expression cannot be used.
    #[error("the pattern {name} cannot be used: {reason}")]
    #[non_exhaustive]
    InvalidPattern {
        /// The pattern's name.
        name: String,
        /// What is wrong with it.
        reason: String,
    },
}
