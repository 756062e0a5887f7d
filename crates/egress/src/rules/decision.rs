//! What the rules answer, and how the answer explains itself.

use std::fmt;

use serde::ser::{Serialize, SerializeMap, Serializer};

use super::{AddressClass, HostPattern, Target};

/// The answer of [`Rules::decide`](crate::Rules::decide).
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(clippy::exhaustive_enums, reason = "a caller must handle both, and there is no third")]
pub enum Decision {
    /// This rule allows it.
    Allowed(Rule),
    /// It is refused.
    Denied(Denial),
}

/// One entry of [`Rules`](crate::Rules), shown as `allow api.example.com`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Rule {
    /// The list that holds it.
    pub kind: RuleKind,
    /// Its hosts and ports.
    pub pattern: HostPattern,
}

/// A list of host rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RuleKind {
    /// `allow`
    Allow,
    /// `allow_private`
    AllowPrivate,
    /// `deny`
    Deny,
    /// No list: the application allowed it when asked.
    Asked,
}

/// A refusal. It displays as one line: what was refused, why, and the flag that would allow it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Denial {
    /// Where the connection was meant to go.
    pub target: Target,
    /// Why it was refused.
    pub reason: Reason,
    /// The method and path, without the query, when a request rule refused them. For an AWS
    /// signature, the service.
    pub request: Option<String>,
}

/// Why something was refused. It holds no part of the request.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reason {
    /// No rule allows this host and port.
    NotListed,
    /// No rule allows it, and the application said no when asked.
    Declined,
    /// A deny rule matches the host, or one of its addresses.
    DenyRule(Rule),
    /// The host is, or resolves to, an address of this class.
    NotPublic(AddressClass),
    /// The host has request rules, and none matches.
    RequestNotListed,
    /// The host has request rules, and a server could read this request in more than one way.
    AmbiguousRequest,
    /// The TLS server name or the `Host` header is not the host that was connected to.
    NameMismatch,
    /// The request is signed for an AWS service that the key does not name.
    AwsServiceNotListed,
    /// The request is for AWS's STS or IAM.
    AwsKeyIssuer,
}

impl Denial {
    pub(crate) fn new(target: &Target, reason: Reason) -> Self {
        Self { target: target.clone(), reason, request: None }
    }

    /// The option of `fumehood run` that would allow it, if adding one is enough.
    pub fn flag(&self) -> Option<String> {
        let flag = match self.reason {
            Reason::NotListed | Reason::Declined => "--allow",
            Reason::NotPublic(_) => "--allow-private",
            _ => return None,
        };
        Some(format!("{flag} {}", self.target.as_pattern()))
    }
}

impl Reason {
    fn code(&self) -> &'static str {
        match self {
            Self::NotListed => "not_listed",
            Self::Declined => "declined",
            Self::DenyRule(_) => "deny_rule",
            Self::NotPublic(_) => "not_public",
            Self::RequestNotListed => "request_not_listed",
            Self::AmbiguousRequest => "ambiguous_request",
            Self::NameMismatch => "name_mismatch",
            Self::AwsServiceNotListed => "aws_service_not_listed",
            Self::AwsKeyIssuer => "aws_key_issuer",
        }
    }
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Allowed(rule) => write!(f, "allowed by the rule `{rule}`"),
            Self::Denied(denial) => denial.fmt(f),
        }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = match self.kind {
            RuleKind::Allow => "allow",
            RuleKind::AllowPrivate => "allow_private",
            RuleKind::Deny => "deny",
            RuleKind::Asked => "asked",
        };
        write!(f, "{list} {}", self.pattern)
    }
}

impl fmt::Display for Denial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.request {
            Some(request) => write!(f, "denied {request} on {}: {}", self.target, self.reason)?,
            None => write!(f, "denied {}: {}", self.target, self.reason)?,
        }
        match (self.flag(), &self.reason) {
            (Some(flag), _) => write!(f, "; to allow it, add {flag}"),
            (None, Reason::DenyRule(_)) => f.write_str("; to allow it, remove that rule"),
            (None, Reason::RequestNotListed) => f.write_str("; to allow it, add one to `requests`"),
            (None, Reason::AwsServiceNotListed) => {
                f.write_str("; to allow it, name the service with --aws-service")
            }
            (None, _) => Ok(()),
        }
    }
}

impl std::error::Error for Denial {}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotListed => f.write_str("no rule allows this host and port"),
            Self::Declined => f.write_str("no rule allows it, and permission was declined"),
            Self::DenyRule(rule) => write!(f, "the rule `{rule}` covers it"),
            Self::NotPublic(class) => write!(f, "it leads to a {class} address"),
            Self::RequestNotListed => f.write_str("no request rule allows this method and path"),
            Self::AmbiguousRequest => f.write_str("a server could read it as another request"),
            Self::NameMismatch => f.write_str("the TLS name or Host header names another host"),
            Self::AwsServiceNotListed => f.write_str("the key is not for this AWS service"),
            Self::AwsKeyIssuer => {
                f.write_str("STS and IAM issue real keys, so nothing is signed for them")
            }
        }
    }
}

impl Serialize for Rule {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Serialize for Denial {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("target", &self.target)?;
        map.serialize_entry("reason", self.reason.code())?;
        match &self.reason {
            Reason::DenyRule(rule) => map.serialize_entry("rule", rule)?,
            Reason::NotPublic(class) => map.serialize_entry("class", class)?,
            _ => {}
        }
        if let Some(request) = &self.request {
            map.serialize_entry("request", request)?;
        }
        if let Some(flag) = self.flag() {
            map.serialize_entry("flag", &flag)?;
        }
        map.end()
    }
}
