//! The guarded client, for URLs that someone else chose.

mod location;
mod request;

use std::sync::Arc;
use std::time::Duration;

use http::Method;
pub(crate) use location::Location;
#[cfg(feature = "proxy")]
pub(crate) use request::round_trip;
pub use request::{Request, Response};

use crate::transport::{Cleared, NotCleared, Scheme};
use crate::{ConnectError, HostPattern, Reason, Rules, RulesError, Transport};

/// An HTTP client for URLs that someone else chose. Clones are cheap.
///
/// ```
/// use fumehood_egress::{Client, ClientError};
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let error = Client::new().get("http://hooks.example/T0KEN").send().await.unwrap_err();
/// assert!(matches!(error, ClientError::NotHttps));
/// assert!(!format!("{error} {error:?}").contains("T0KEN"));
/// # }
/// ```
///
/// # Security
///
/// By default it speaks HTTPS to port 443 of public addresses only, for at most 30 seconds and
/// 10 MiB. It resolves a name once and connects to an answer that it checked. It follows no
/// redirect and reads no proxy variable. Its errors hold no part of the URL.
#[derive(Clone, Debug)]
pub struct Client {
    rules: Arc<Rules>,
    transport: Transport,
    timeout: Duration,
    max_body_bytes: usize,
    loopback_base: Option<Arc<Location>>,
}

/// Settings for a [`Client`].
#[derive(Debug)]
#[must_use]
pub struct ClientBuilder {
    client: Client,
    loopback_base: Option<String>,
}

/// Why a request was not made, or did not finish. It never holds any part of the URL.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ClientError {
    /// The URL is malformed.
    #[error("the URL cannot be used: {0}")]
    Url(&'static str),
    /// The URL is plain HTTP.
    #[error("the URL was refused: only https is allowed")]
    NotHttps,
    /// A header is malformed or reserved.
    #[error("a header cannot be sent: {0}")]
    Header(&'static str),
    /// The rules or the address check refused it.
    #[error("the URL was refused: {0}")]
    Denied(Reason),
    /// The server could not be reached, or broke off.
    #[error(transparent)]
    Connect(#[from] ConnectError),
    /// The whole reply did not arrive within this time.
    #[error("no whole reply within {0:?}")]
    TimedOut(Duration),
    /// The body is longer than this many bytes.
    #[error("the reply is larger than {0} bytes")]
    TooLarge(usize),
    /// The builder was given rules that are not valid.
    #[error(transparent)]
    Rules(#[from] RulesError),
}

impl Client {
    /// A client with the default guards.
    pub fn new() -> Self {
        let mut rules = Rules::new();
        rules.allow.extend(HostPattern::parse("*:443"));
        Self {
            rules: Arc::new(rules),
            transport: Transport::new(),
            timeout: Duration::from_secs(30),
            max_body_bytes: 10 << 20,
            loopback_base: None,
        }
    }

    /// Starts from the default guards.
    pub fn builder() -> ClientBuilder {
        ClientBuilder { client: Self::new(), loopback_base: None }
    }

    /// A `GET` request.
    pub fn get(&self, url: &str) -> Request<'_> {
        self.request(Method::GET, url)
    }

    /// A `POST` request.
    pub fn post(&self, url: &str) -> Request<'_> {
        self.request(Method::POST, url)
    }

    /// A request with any method but `CONNECT`.
    pub fn request(&self, method: Method, url: &str) -> Request<'_> {
        Request::new(self, method, url)
    }

    async fn clear<B: Sync>(
        &self,
        location: &Location,
        request: &http::Request<B>,
    ) -> Result<Cleared, ClientError> {
        let target = &location.target;
        let base_rules;
        let rules = if self.loopback_base.as_ref().is_some_and(|base| location.is_within(base)) {
            base_rules = Rules::new().allow(target.clone().into());
            &base_rules
        } else if location.scheme == Scheme::Https {
            &*self.rules
        } else {
            return Err(ClientError::NotHttps);
        };
        let rule = rules.allowing_rule(target).map_err(ClientError::Denied)?;
        rules
            .check_request(target, request.method(), request.uri().path(), request.headers())
            .map_err(ClientError::Denied)?;
        self.transport.clear(target, &rule, rules).await.map_err(|refusal| match refusal {
            NotCleared::Denied(reason) => ClientError::Denied(reason),
            NotCleared::Failed(error) => error.into(),
        })
    }
}

impl Default for Client {
    fn default() -> Self {
        Self::new()
    }
}

impl ClientBuilder {
    /// Replaces the default rule, `allow *:443`. HTTPS is still required.
    pub fn rules(mut self, rules: Rules) -> Self {
        self.client.rules = Arc::new(rules);
        self
    }

    /// Sets the resolver, dialer, upstream proxy and extra CA certificates.
    pub fn transport(mut self, transport: Transport) -> Self {
        self.client.transport = transport;
        self
    }

    /// Limits a request's whole time, from the lookup to the body's last byte.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.client.timeout = timeout;
        self
    }

    /// Limits a reply's body.
    pub fn max_body_bytes(mut self, bytes: usize) -> Self {
        self.client.max_body_bytes = bytes;
        self
    }

    /// Also allows URLs at or beneath one loopback URL, such as `http://127.0.0.1:8080/v1`, even
    /// over plain HTTP.
    ///
    /// # Security
    ///
    /// This is for a mock or a local mirror that the operator chose. Never pass it a URL that came
    /// from a model, a repository or a request.
    pub fn danger_allow_loopback_base_url(mut self, url: &str) -> Self {
        self.loopback_base = Some(url.to_owned());
        self
    }

    /// Checks the settings.
    pub fn build(mut self) -> Result<Client, ClientError> {
        self.client.rules.validate()?;
        if let Some(url) = &self.loopback_base {
            let base = Location::parse(url).map_err(ClientError::Url)?;
            if !base.target.host().is_loopback() {
                return Err(ClientError::Url(
                    "the base URL's host must be 127.0.0.1, [::1] or localhost",
                ));
            }
            self.client.loopback_base = Some(Arc::new(base));
        }
        Ok(self.client)
    }
}
