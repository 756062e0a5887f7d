//! Where the model is.

use std::fmt;
use std::str::FromStr;

use url::{Host, Url};

use crate::{Key, ProfileError};

/// A model's base URL, as its vendor's SDK takes it: without `/v1` for Anthropic, with it for OpenAI.
///
/// ```
/// use fumehood_agents::Endpoint;
///
/// let gateway: Endpoint = "https://gateway.example.com/anthropic/".parse()?;
/// assert_eq!(gateway.authority(), "gateway.example.com:443");
/// assert!("http://gateway.example.com".parse::<Endpoint>().is_err());
/// # Ok::<(), fumehood_agents::ProfileError>(())
/// ```
///
/// # Security
///
/// The key is sent there, so it must be HTTPS, or HTTP on loopback.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    url: String,
    authority: String,
}

impl Endpoint {
    /// `HOST:PORT`: the one destination that the agent needs, and the one that may get its key.
    pub fn authority(&self) -> &str {
        &self.authority
    }

    /// The URL, with no slash at its end.
    pub fn as_str(&self) -> &str {
        &self.url
    }

    pub(crate) fn of_vendor(key: Key) -> Self {
        let (host, path) =
            if key.is_anthropic() { ("api.anthropic.com", "") } else { ("api.openai.com", "/v1") };
        Self { url: format!("https://{host}{path}"), authority: format!("{host}:443") }
    }
}

impl FromStr for Endpoint {
    type Err = ProfileError;

    fn from_str(text: &str) -> Result<Self, ProfileError> {
        let refuse = |why| Err(ProfileError::Endpoint(why));
        let url = match Url::parse(text) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => url,
            _ => return refuse("must be a URL that starts with https://"),
        };
        if url.scheme() == "http" && !is_loopback(&url) {
            return refuse("must use https unless it is on loopback, because it receives the key");
        }
        if !url.username().is_empty() || url.password().is_some() {
            return refuse("must not hold a user name or password, which the agent could read");
        }
        if url.query().is_some() || url.fragment().is_some() {
            return refuse("must not have a query or a fragment");
        }
        let (Some(host), Some(port)) = (url.host_str(), url.port_or_known_default()) else {
            return refuse("must name a host");
        };
        if host.contains('*') {
            return refuse("must name one host, not a pattern");
        }
        Ok(Self {
            authority: format!("{host}:{port}"),
            url: url.as_str().trim_end_matches('/').into(),
        })
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.url)
    }
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}
