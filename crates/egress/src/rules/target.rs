//! Where a connection is meant to go.

use std::fmt;
use std::net::{Ipv6Addr, SocketAddr};
use std::str::FromStr;

use super::Host;
use super::text::{ParseError, serde_as_text};

/// A host and a port.
///
/// It parses from `HOST:PORT`, from `HOST` (port 443) and from an HTTP or HTTPS URL.
///
/// ```
/// use fumehood_egress::Target;
///
/// assert_eq!("Example.com".parse::<Target>()?.to_string(), "example.com:443");
/// assert_eq!("http://[::1]/path".parse::<Target>()?.to_string(), "[::1]:80");
/// # Ok::<(), fumehood_egress::ParseError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    host: Host,
    port: u16,
}

impl Target {
    /// That port of that host.
    pub fn new(host: Host, port: u16) -> Self {
        Self { host, port }
    }

    /// The host.
    pub fn host(&self) -> &Host {
        &self.host
    }

    /// The port.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Parses `HOST[:PORT]`. The port is required when there is no default.
    pub(crate) fn from_authority(text: &str, default: Option<u16>) -> Result<Self, &'static str> {
        let (host, port) = split_port(text);
        let port = port.map(parse_port).transpose()?.or(default).ok_or("the port is missing")?;
        Ok(Self::new(Host::parse(host)?, port))
    }

    pub(crate) fn from_url(url: &url::Url) -> Result<Self, &'static str> {
        let host = Host::parse(url.host_str().unwrap_or_default())?;
        let port = url.port_or_known_default().filter(|&port| port != 0);
        Ok(Self::new(host, port.ok_or(BAD_PORT)?))
    }

    /// The shortest `--allow` argument that matches this target.
    pub(crate) fn as_pattern(&self) -> String {
        match self.port {
            80 | 443 if !self.host.is_loopback() => self.host.to_string(),
            _ => self.to_string(),
        }
    }
}

const BAD_PORT: &str = "a port is a number from 1 to 65535";

pub(super) fn split_port(text: &str) -> (&str, Option<&str>) {
    match text.rsplit_once(':') {
        Some(_) if text.ends_with(']') || text.parse::<Ipv6Addr>().is_ok() => (text, None),
        Some((host, port)) => (host, Some(port)),
        None => (text, None),
    }
}

pub(super) fn parse_port(text: &str) -> Result<u16, &'static str> {
    let digits_only = text.bytes().all(|byte| byte.is_ascii_digit());
    text.parse().ok().filter(|&port| digits_only && port != 0).ok_or(BAD_PORT)
}

impl From<SocketAddr> for Target {
    fn from(address: SocketAddr) -> Self {
        Self::new(address.ip().into(), address.port())
    }
}

impl FromStr for Target {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let parsed = if text.contains("://") {
            crate::client::Location::parse(text).map(|location| location.target)
        } else {
            Self::from_authority(text, Some(443))
        };
        parsed.map_err(|cause| ParseError::new(text, "target", cause))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

serde_as_text!(Target, "HOST:PORT");
