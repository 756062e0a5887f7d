//! The one host type that rules, every protocol and the resolver share.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;

use super::text::{ParseError, serde_as_text};

/// A DNS name in lower-case ASCII with no trailing dot, or an IP address.
///
/// ```
/// use fumehood_egress::Host;
///
/// assert_eq!("Bücher.Example.".parse::<Host>()?.to_string(), "xn--bcher-kva.example");
/// assert_eq!("0x7f.1".parse::<Host>()?, "[::ffff:127.0.0.1]".parse()?);
/// assert!("evil.example\0.example.com".parse::<Host>().is_err());
/// # Ok::<(), fumehood_egress::ParseError>(())
/// ```
///
/// # Security
///
/// The resolver is given this value's text, never the text it was parsed from, so the host that
/// was matched is the host that is looked up.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Host(Form);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Form {
    Name(Box<str>),
    Address(IpAddr),
}

const MAX_NAME_BYTES: usize = 253;
const MAX_LABEL_BYTES: usize = 63;
/// Room for the longest name in any script, before IDNA shortens it.
const MAX_TEXT_BYTES: usize = 1024;

impl Host {
    /// The DNS name, unless this is an address.
    pub fn name(&self) -> Option<&str> {
        match &self.0 {
            Form::Name(name) => Some(name),
            Form::Address(_) => None,
        }
    }

    /// The address that this host stands for without a lookup. `localhost` is `127.0.0.1`.
    pub fn address(&self) -> Option<IpAddr> {
        match &self.0 {
            Form::Name(name) => (&**name == "localhost").then_some(Ipv4Addr::LOCALHOST.into()),
            Form::Address(address) => Some(*address),
        }
    }

    /// Whether this is `localhost` or a loopback address.
    pub fn is_loopback(&self) -> bool {
        self.address().is_some_and(|address| address.is_loopback())
    }

    /// What an event shows in place of a name that holds a secret.
    #[cfg(feature = "proxy")]
    pub(crate) fn redacted() -> Self {
        Self(Form::Name("redacted.invalid".into()))
    }

    /// Equality, with `localhost` and `127.0.0.1` as one host.
    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        self == other || (self.address().is_some() && self.address() == other.address())
    }

    pub(crate) fn parse(text: &str) -> Result<Self, &'static str> {
        if text.is_empty() {
            return Err("the host is empty");
        }
        if text.len() > MAX_TEXT_BYTES {
            return Err("a name has at most 253 characters");
        }
        // The URL parser would decode `%`, which a resolver or a server might not.
        if text.chars().any(|c| c.is_control() || c.is_whitespace() || c == '%') {
            return Err("it holds a space, a control character or `%`");
        }
        if let Ok(address) = text.parse::<Ipv6Addr>() {
            return Ok(IpAddr::from(address).into());
        }
        match url::Host::parse(text).map_err(|_| "it is neither a DNS name nor an IP address")? {
            url::Host::Ipv4(address) => Ok(IpAddr::from(address).into()),
            url::Host::Ipv6(address) => Ok(IpAddr::from(address).into()),
            url::Host::Domain(name) => Self::from_ascii(name.strip_suffix('.').unwrap_or(&name)),
        }
    }

    fn from_ascii(name: &str) -> Result<Self, &'static str> {
        if name.len() > MAX_NAME_BYTES {
            return Err("a name has at most 253 characters");
        }
        if name.split('.').any(|label| label.is_empty() || label.len() > MAX_LABEL_BYTES) {
            return Err("each part between dots has 1 to 63 characters");
        }
        if !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte)) {
            return Err("a name holds only letters, digits, `-`, `_` and dots");
        }
        Ok(Self(Form::Name(name.into())))
    }
}

impl From<IpAddr> for Host {
    fn from(address: IpAddr) -> Self {
        Self(Form::Address(address.to_canonical()))
    }
}

impl FromStr for Host {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        Self::parse(text).map_err(|cause| ParseError::new(text, "host", cause))
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Form::Name(name) => f.write_str(name),
            Form::Address(IpAddr::V4(address)) => write!(f, "{address}"),
            Form::Address(IpAddr::V6(address)) => write!(f, "[{address}]"),
        }
    }
}

serde_as_text!(Host, "A DNS name or an IP address");
