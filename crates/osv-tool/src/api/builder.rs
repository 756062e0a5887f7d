//! The operator's settings for the online source.

use std::sync::atomic::AtomicU32;
use std::time::Duration;

use fumehood_egress::{Client, Rules, Transport};
use url::{Host, Url};

use super::Api;

const PUBLIC_BASE_URL: &str = "https://api.osv.dev";
/// The service starts to wind a query up after 20 s, and can work on it for 35 s.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_REPLY_BYTES: usize = 2 << 20;

/// Settings for an [`Api`].
#[derive(Debug)]
#[must_use]
pub struct ApiBuilder {
    base_url: String,
    timeout: Duration,
    max_requests: u32,
    transport: Transport,
}

/// A base URL that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("the base URL cannot be used: {0}")]
pub struct BaseUrlError(String);

impl Default for ApiBuilder {
    fn default() -> Self {
        Self {
            base_url: PUBLIC_BASE_URL.to_owned(),
            timeout: DEFAULT_TIMEOUT,
            max_requests: 10_000,
            transport: Transport::new(),
        }
    }
}

impl ApiBuilder {
    /// Talks to another host that serves `/v1/querybatch` and `/v1/vulns` beneath `url`. It needs HTTPS unless it is
    /// on loopback, and may have a private address.
    ///
    /// # Security
    ///
    /// This host learns every question and chooses every answer. Take it from the operator only.
    pub fn base_url(mut self, url: impl Into<String>) -> Self {
        self.base_url = url.into();
        self
    }

    /// Caps each request; the default is 60 s. A whole query may take six times as long.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Caps the requests that the client ever makes; the default is 10,000. A query makes one for each page and one
    /// for each advisory.
    pub fn max_requests(mut self, requests: u32) -> Self {
        self.max_requests = requests;
        self
    }

    /// Sets the guarded client's upstream proxy, certificate authorities or resolver.
    pub fn transport(mut self, transport: Transport) -> Self {
        self.transport = transport;
        self
    }

    /// Checks the settings. Nothing is sent.
    ///
    /// # Errors
    ///
    /// [`BaseUrlError`] says what is wrong with the base URL.
    pub fn build(self) -> Result<Api, BaseUrlError> {
        let url = Url::parse(&self.base_url).map_err(invalid)?;
        if url.query().is_some() || url.fragment().is_some() || url.authority().contains('@') {
            return Err(invalid("it may not hold a user, a query or a fragment"));
        }
        let (Some(host), Some(port)) = (url.host(), url.port_or_known_default()) else {
            return Err(invalid("it must start with https://"));
        };
        let base_url = url.as_str().trim_end_matches('/').to_owned();
        let client = Client::builder()
            .transport(self.transport)
            .timeout(self.timeout)
            .max_body_bytes(MAX_REPLY_BYTES);
        let client = if is_loopback(&host) {
            client.rules(Rules::new()).danger_allow_loopback_base_url(&base_url)
        } else if url.scheme() == "https" {
            let only = format!("{host}:{port}").parse().map_err(invalid)?;
            let is_public = base_url == PUBLIC_BASE_URL;
            client.rules(if is_public {
                Rules::new().allow(only)
            } else {
                Rules::new().allow_private(only)
            })
        } else {
            return Err(invalid("it must start with https://, unless it is on loopback"));
        };
        Ok(Api {
            client: client.build().map_err(invalid)?,
            base_url,
            query_timeout: self.timeout.saturating_mul(6),
            max_requests: self.max_requests,
            requests_left: AtomicU32::new(self.max_requests),
        })
    }
}

fn is_loopback(host: &Host<&str>) -> bool {
    match host {
        Host::Domain(name) => *name == "localhost",
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.is_loopback(),
    }
}

fn invalid(cause: impl ToString) -> BaseUrlError {
    BaseUrlError(cause.to_string())
}
