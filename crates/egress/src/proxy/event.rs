//! What the proxy tells its owner.

use std::fmt;

use super::Limit;
use crate::{Denial, Rule, Target};

/// Something that the proxy did. It displays as one line, and serializes as one flat object whose
/// `event` field is the variant's name in snake case.
///
/// # Security
///
/// An event holds no header, body, query string or control character. The only text that the
/// sandbox chooses is a parsed host, and the method and path of a request that a request rule
/// refused. Keys, and what the proxy's redactor finds, are removed from both.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// A connection passed the rules and the address check.
    #[non_exhaustive]
    Allowed {
        /// Where it goes.
        target: Target,
        /// The rule that allowed it.
        rule: Rule,
    },
    /// A connection or a request was refused.
    Denied(Denial),
    /// A request was refused before it named a valid target.
    #[non_exhaustive]
    Malformed {
        /// What was wrong.
        cause: &'static str,
    },
    /// An allowed target could not be reached, or its reply was withheld.
    #[non_exhaustive]
    Failed {
        /// Where the connection was meant to go.
        target: Target,
        /// What went wrong.
        cause: String,
    },
    /// A real key was put into a request.
    #[non_exhaustive]
    KeyUsed {
        /// The key's name.
        key: String,
        /// Where the request goes.
        target: Target,
    },
    /// A request kept its placeholder, because it was plain HTTP off loopback.
    #[non_exhaustive]
    KeyWithheld {
        /// The key's name.
        key: String,
        /// Where the request goes.
        target: Target,
    },
    /// A limit was reached, and a connection or request was ended.
    #[non_exhaustive]
    LimitHit {
        /// The limit.
        limit: Limit,
    },
}

impl Event {
    pub(super) fn target_mut(&mut self) -> Option<&mut Target> {
        match self {
            Self::Allowed { target, .. }
            | Self::Denied(Denial { target, .. })
            | Self::Failed { target, .. }
            | Self::KeyUsed { target, .. }
            | Self::KeyWithheld { target, .. } => Some(target),
            Self::Malformed { .. } | Self::LimitHit { .. } => None,
        }
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Allowed { target, rule } => write!(f, "allowed {target} by the rule `{rule}`"),
            Self::Denied(denial) => denial.fmt(f),
            Self::Malformed { cause } => write!(f, "refused a malformed request: {cause}"),
            Self::Failed { target, cause } => write!(f, "{target}: {cause}"),
            Self::KeyUsed { key, target } => write!(f, "sent the key {key} to {target}"),
            Self::KeyWithheld { key, target } => {
                write!(f, "kept the key {key} from {target}, because the request is not HTTPS")
            }
            Self::LimitHit { limit } => write!(f, "reached a network limit: {limit}"),
        }
    }
}
