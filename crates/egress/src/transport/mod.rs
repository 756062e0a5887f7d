//! Carries what the rules allowed: resolve once, classify every answer, dial a checked address.

mod dial;
mod exchange;
mod system;
mod tasks;
mod tls;
mod upstream;

use std::sync::Arc;
use std::{fmt, io};

pub(crate) use dial::{Cleared, NotCleared};
pub(crate) use exchange::Scheme;
pub use system::{BoxFuture, Dialer, Resolver};
pub(crate) use tasks::Tasks;
pub(crate) use tls::Versions;
pub use upstream::UpstreamProxy;
#[cfg(feature = "proxy")]
pub(crate) use {
    exchange::{Exchange, SendError, ServerBody},
    tls::{ALPN_HTTP1, ALPN_HTTP2, crypto_provider, pem_certificates},
};

/// How connections leave this machine: the resolver, the dialer, an upstream proxy and the
/// CAs that are trusted. Clones are cheap.
///
/// The default uses the system's resolver and root certificates, and reads no proxy variable.
///
/// ```
/// use fumehood_egress::{Transport, UpstreamProxy};
///
/// let company = UpstreamProxy::new("http://user:pass@proxy.corp.example:3128")?;
/// let transport = Transport::new().upstream_proxy(company);
/// assert!(transport.extra_ca_pem(b"not a certificate").is_err());
/// # Ok::<(), fumehood_egress::TransportError>(())
/// ```
#[derive(Clone)]
pub struct Transport {
    resolver: Arc<dyn Resolver>,
    dialer: Arc<dyn Dialer>,
    upstream: Option<Arc<UpstreamProxy>>,
    trust: Arc<tls::Trust>,
}

/// A setting of a [`Transport`] that cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TransportError {
    /// The upstream proxy's URL is wrong. It is not shown, since it may hold a password.
    #[error("the upstream proxy's URL cannot be used: {0}")]
    UpstreamUrl(&'static str),
    /// The extra CA certificates cannot be read.
    #[error("the extra CA certificates cannot be used: {0}")]
    ExtraCa(String),
}

/// Why an allowed host could not be reached. It never names the host.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConnectError {
    /// The name has no address, or the resolver failed.
    #[error("the host's name could not be resolved")]
    Resolve,
    /// No address accepted a connection.
    #[error("could not connect: {0}")]
    Dial(io::ErrorKind),
    /// The upstream proxy could not be reached, or did not answer in HTTP.
    #[error("the upstream proxy failed: {0}")]
    UpstreamFailed(io::ErrorKind),
    /// The upstream proxy answered with this status.
    #[error("the upstream proxy refused the connection with status {0}")]
    UpstreamRefused(u16),
    /// The server's certificate or handshake was not accepted.
    #[error("TLS failed: {0}")]
    Tls(String),
    /// The server closed or reset the connection, or did not answer in HTTP.
    #[error("the exchange with the server failed: {0}")]
    Http(String),
}

impl Transport {
    /// The system's resolver, dialer and root certificates, with no upstream proxy.
    pub fn new() -> Self {
        Self {
            resolver: Arc::new(system::System),
            dialer: Arc::new(system::System),
            upstream: None,
            trust: Arc::default(),
        }
    }

    /// Replaces the resolver. Its answers are checked like the system's.
    #[must_use]
    pub fn resolver(mut self, resolver: impl Resolver) -> Self {
        self.resolver = Arc::new(resolver);
        self
    }

    /// Replaces the dialer.
    #[must_use]
    pub fn dialer(mut self, dialer: impl Dialer) -> Self {
        self.dialer = Arc::new(dialer);
        self
    }

    /// Sends every connection but those to loopback through a company's proxy.
    #[must_use]
    pub fn upstream_proxy(mut self, proxy: UpstreamProxy) -> Self {
        self.upstream = Some(Arc::new(proxy));
        self
    }

    /// Trusts the certificates in `pem` as well as the system's.
    pub fn extra_ca_pem(mut self, pem: &[u8]) -> Result<Self, TransportError> {
        self.trust = Arc::new(self.trust.with_pem(pem).map_err(TransportError::ExtraCa)?);
        Ok(self)
    }
}

impl Default for Transport {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transport").field("upstream", &self.upstream).finish_non_exhaustive()
    }
}

impl From<hyper::Error> for ConnectError {
    fn from(error: hyper::Error) -> Self {
        // hyper's own messages are fixed strings, so nothing that the server sent is in them.
        Self::Http(error.to_string())
    }
}
