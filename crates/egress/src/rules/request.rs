//! Method and path rules.

use std::fmt;
use std::str::FromStr;

use http::Method;

use super::HostPattern;
use super::text::{ParseError, serde_as_text};

/// `METHOD[,METHOD]... HOST[:PORT]/PATH`: requests that a host may receive.
///
/// Once a rule names a host, the proxy terminates that host's TLS and refuses each request that no rule
/// matches. A rule grants no host by itself. `*` as the method is any method; in the path, `*` is
/// one segment and a final `**` is the rest. The query is not matched.
///
/// ```
/// use fumehood_egress::RequestRule;
///
/// let rule: RequestRule = "get,head api.example.com/repos/*/issues/**".parse()?;
/// assert_eq!(rule.to_string(), "GET,HEAD api.example.com/repos/*/issues/**");
/// # Ok::<(), fumehood_egress::ParseError>(())
/// ```
///
/// # Security
///
/// The path is matched byte for byte as it is sent. One that servers read in different ways (dot
/// segments, `//`, `\`, `;`, or an escaped `\`, `;`, `%`, `?`, `#` or control character) is refused.
/// So is a `GET`, `HEAD` or `OPTIONS` with a body, which some servers read as another request.
/// Only some servers read `%2f` as `/`, so a path with one must be allowed under both readings.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RequestRule {
    /// Empty means any.
    methods: Vec<Method>,
    hosts: HostPattern,
    path: Box<str>,
}

impl RequestRule {
    /// The hosts that this rule restricts.
    pub(super) fn hosts(&self) -> &HostPattern {
        &self.hosts
    }

    pub(super) fn permits(&self, method: &Method, path: &str) -> bool {
        self.permits_method(method) && matches_path(&self.path, path)
    }

    /// As a server would see it that decodes `%2f` before it splits the path.
    pub(super) fn permits_with_slashes_decoded(&self, method: &Method, path: &str) -> bool {
        let decoded = |path: &str| path.replace("%2f", "/").replace("%2F", "/");
        self.permits_method(method) && matches_path(&decoded(&self.path), &decoded(path))
    }

    fn permits_method(&self, method: &Method) -> bool {
        self.methods.is_empty() || self.methods.contains(method)
    }

    fn parse(text: &str) -> Result<Self, &'static str> {
        const SHAPE: &str = "write it as `GET,HEAD api.example.com/path/**`";
        let (methods, place) = text.trim().rsplit_once([' ', '\t']).ok_or(SHAPE)?;
        if place.contains("://") {
            return Err(SHAPE);
        }
        let (hosts, path) = place.split_at(place.find('/').ok_or(SHAPE)?);
        let methods = match methods.trim() {
            "*" => Vec::new(),
            list => list.split(',').map(parse_method).collect::<Result<_, _>>()?,
        };
        if path.contains(['?', '#']) {
            return Err("a rule matches the path, not the query");
        }
        if is_ambiguous(path) {
            return Err("servers read this path in different ways, so it is never sent");
        }
        let fixed = path.strip_suffix("/**").unwrap_or(path);
        if fixed.split('/').any(|segment| segment != "*" && segment.contains('*')) {
            return Err("`*` is a whole segment, and `**` is the last one");
        }
        Ok(Self { methods, hosts: HostPattern::parse(hosts)?, path: path.into() })
    }
}

fn matches_path(pattern: &str, path: &str) -> bool {
    let mut sent = path.split('/');
    for wanted in pattern.split('/') {
        match (wanted, sent.next()) {
            ("**", _) => return true,
            ("*", Some(segment)) if !segment.is_empty() => {}
            (_, Some(segment)) if segment == wanted => {}
            _ => return false,
        }
    }
    sent.next().is_none()
}

fn parse_method(text: &str) -> Result<Method, &'static str> {
    let name = text.trim().to_ascii_uppercase();
    let is_word = name.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'-');
    name.parse().ok().filter(|_| is_word).ok_or("a method is a word such as GET, or `*` alone")
}

pub(super) fn is_ambiguous(path: &str) -> bool {
    let plain = path.bytes().all(|byte| byte.is_ascii_graphic());
    !plain
        || !path.starts_with('/')
        || path.contains("//")
        || path.split('/').any(|segment| {
            // A malformed escape keeps its `%`, so it is refused with the double encodings.
            let Ok(decoded) = percent_encoding::percent_decode_str(segment).decode_utf8() else {
                return true;
            };
            let is_dots =
                |piece: &str| !piece.is_empty() && piece.trim_matches(['.', ' ']).is_empty();
            decoded.split('/').any(is_dots)
                || decoded.chars().any(|c| c.is_control() || "\\;%?#".contains(c))
        })
}

impl FromStr for RequestRule {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        Self::parse(text).map_err(|cause| ParseError::new(text, "request rule", cause))
    }
}

impl fmt::Display for RequestRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let methods: Vec<_> = self.methods.iter().map(Method::as_str).collect();
        let methods = if methods.is_empty() { "*".to_owned() } else { methods.join(",") };
        write!(f, "{methods} {}{}", self.hosts, self.path)
    }
}

serde_as_text!(RequestRule, "METHOD[,METHOD]... HOST[:PORT]/PATH");
