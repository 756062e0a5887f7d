//! A website's identity, in the one spelling that browsers send.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use url::{Host, Url};

/// The longest host name, with room for a scheme and a port.
const MAX_BYTES: usize = 253 + "https://:65535".len();

/// An `http` or `https` origin: lower-case ASCII, with no default port and no path.
///
/// ```
/// use fumehood_gate::Origin;
///
/// let origin: Origin = "HTTPS://Bücher.Example:443/".parse()?;
/// assert_eq!(origin.as_str(), "https://xn--bcher-kva.example");
/// assert!("null".parse::<Origin>().is_err());
/// # Ok::<(), fumehood_gate::InvalidOrigin>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Origin(Box<str>);

/// Text that is not an [`Origin`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("not an origin: {0}; write it like https://example.com or http://localhost:3000")]
pub struct InvalidOrigin(&'static str);

impl Origin {
    /// The origin as a browser writes it in the `Origin` header.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether the scheme is `https`.
    pub fn is_https(&self) -> bool {
        self.0.starts_with("https:")
    }

    /// Whether the host is `localhost`, a name beneath it, or a loopback address.
    pub fn is_loopback(&self) -> bool {
        Url::parse(&self.0).is_ok_and(|url| match url.host() {
            Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            None => false,
        })
    }
}

impl FromStr for Origin {
    type Err = InvalidOrigin;

    fn from_str(text: &str) -> Result<Self, InvalidOrigin> {
        // Unicode names shrink or grow when encoded, so the exact limit is applied afterwards.
        if text.len() > 4 * MAX_BYTES {
            return Err(InvalidOrigin("it is too long"));
        }
        let url = Url::parse(text).map_err(|_| InvalidOrigin("it is not a URL"))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(InvalidOrigin("the scheme is not http or https"));
        }
        let origin = url.origin().ascii_serialization();
        if url.as_str().strip_suffix('/') != Some(&origin) {
            return Err(InvalidOrigin("it has a user name, path, query or fragment"));
        }
        if origin.len() > MAX_BYTES {
            return Err(InvalidOrigin("it is too long"));
        }
        // URLs allow quotes and other punctuation in a host; no site needs them.
        if !origin.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._:/[]".contains(&byte)) {
            return Err(InvalidOrigin("the host has a character that no host name has"));
        }
        Ok(Self(origin.into()))
    }
}

impl TryFrom<String> for Origin {
    type Error = InvalidOrigin;

    fn try_from(text: String) -> Result<Self, InvalidOrigin> {
        text.parse()
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
