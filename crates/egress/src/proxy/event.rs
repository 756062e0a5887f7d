//! What the proxy tells its owner.

use std::fmt;

use super::Limit;
use crate::{Denial, Rule, Target};

/// Something that the proxy did. It displays as one line, and serializes as one flat object whose
/// `event` field is the variant's name in snake case.
///
/// # Security
///
/// An event holds no header's value, body, query string or control character. The only text that the
/// sandbox chooses is a parsed host, the method and path or the AWS service of a refused request,
/// and the name of a header that held a placeholder. Keys, and what the proxy's redactor finds, are
/// removed from each.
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
    /// A host answered 401 to a request with a real key, and no newer value was accepted.
    #[non_exhaustive]
    KeyRejected {
        /// The key's name.
        key: String,
        /// The host that rejected it.
        target: Target,
        /// The method and path, without the query.
        request: String,
    },
    /// A request kept its placeholder, because it was plain HTTP off loopback.
    #[non_exhaustive]
    KeyWithheld {
        /// The key's name.
        key: String,
        /// Where the request goes.
        target: Target,
    },
    /// A request held a placeholder in a place where it does not become its key.
    #[non_exhaustive]
    PlaceholderSent {
        /// The key's name.
        key: String,
        /// Where the request goes.
        target: Target,
        /// Where the placeholder was.
        #[serde(flatten)]
        place: Place,
    },
    /// A key got a new value.
    #[non_exhaustive]
    KeyRefreshed {
        /// The key's name.
        key: String,
    },
    /// A key needed a new value, and keeps its old one.
    #[non_exhaustive]
    KeyNotRefreshed {
        /// The key's name.
        key: String,
        /// What went wrong.
        cause: String,
    },
    /// A limit was reached, and a connection or request was ended.
    #[non_exhaustive]
    LimitHit {
        /// The limit.
        limit: Limit,
    },
}

/// Where a request held a placeholder that stayed one.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(tag = "place", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Place {
    /// Anywhere in a request to a host that is not the key's.
    OtherHost,
    /// In a header that is not the key's.
    #[non_exhaustive]
    Header {
        /// The header's name.
        header: String,
    },
    /// In the path or the query.
    Url,
    /// In the body.
    Body,
}

impl Event {
    pub(super) fn target_mut(&mut self) -> Option<&mut Target> {
        match self {
            Self::Allowed { target, .. }
            | Self::Denied(Denial { target, .. })
            | Self::Failed { target, .. }
            | Self::KeyUsed { target, .. }
            | Self::KeyRejected { target, .. }
            | Self::KeyWithheld { target, .. }
            | Self::PlaceholderSent { target, .. } => Some(target),
            Self::Malformed { .. }
            | Self::KeyRefreshed { .. }
            | Self::KeyNotRefreshed { .. }
            | Self::LimitHit { .. } => None,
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
            Self::KeyRejected { key, target, .. } => {
                write!(f, "{target} rejected the key {key} with status 401; check its value")
            }
            Self::KeyWithheld { key, target } => {
                write!(f, "kept the key {key} from {target}, because the request is not HTTPS")
            }
            Self::PlaceholderSent { key, target, place } => {
                write!(f, "{target} got the placeholder of {key}, not the key, ")?;
                const USE_A_HEADER: &str =
                    "keys go only into headers, so have the client send it in one";
                match place {
                    Place::OtherHost => write!(
                        f,
                        "because it is not that key's host; if it should be, add --secret {key}@{}",
                        target.as_pattern()
                    ),
                    Place::Header { header } => write!(
                        f,
                        "in the header {header}; to send the key there, add --secret-header {key}={header}"
                    ),
                    Place::Url => write!(f, "in the URL; {USE_A_HEADER}"),
                    Place::Body => write!(f, "in the body; {USE_A_HEADER}"),
                }
            }
            Self::KeyRefreshed { key } => write!(f, "refreshed the key {key}"),
            Self::KeyNotRefreshed { key, cause } => {
                write!(f, "could not refresh the key {key}: {cause}")
            }
            Self::LimitHit { limit } => write!(f, "reached a network limit: {limit}"),
        }
    }
}
