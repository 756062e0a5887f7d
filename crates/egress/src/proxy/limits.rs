//! What a sandbox may cost the process that serves it.

use std::fmt;
use std::time::Duration;

/// The proxy's limits. Change a field of [`Limits::default`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Connections open at once, over all listeners. The default is 4,096, or fewer if this process
    /// may not open two descriptors for each and keep 256 for itself.
    pub connections: usize,
    /// Tunnels, HTTP requests and fetches in the proxy's life. The default is 1,000,000.
    pub requests: u64,
    /// How long a connection may carry nothing. The default is 30 minutes.
    pub idle_time: Duration,
    /// How long a client may take over a handshake or a request's head. The default is 60 seconds.
    pub head_time: Duration,
    /// How long a lookup, or connecting to a server, may take. The default is 30 seconds.
    pub connect_time: Duration,
    /// How long a fetch may take, with its redirects. The default is 60 seconds.
    pub fetch_time: Duration,
    /// The size of a fetched body, as sent and decompressed. The default is 10 MiB.
    pub fetch_bytes: usize,
}

/// A limit that was reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Limit {
    /// [`Limits::connections`]
    Connections,
    /// [`Limits::requests`]
    Requests,
    /// [`Limits::idle_time`]
    IdleTime,
    /// [`Limits::head_time`]
    HeadTime,
    /// A request's head may have 64 KiB and 256 headers.
    HeadSize,
    /// The application is asked about at most 1,024 targets.
    Questions,
    /// A body that is hashed for an AWS signature may have 32 MiB, and all at once 256 MiB.
    SignedBodySize,
    /// [`Proxy::limit_key`](super::Proxy::limit_key)
    KeyRequests,
}

pub(super) const MAX_HEAD_BYTES: usize = 64 * 1024;
pub(super) const MAX_HEADERS: usize = 256;
/// For each HTTP/2 connection. A client waits with any more.
pub(super) const MAX_STREAMS: u32 = 100;
pub(super) const MAX_KEPT_BODY_BYTES: usize = 32 << 20;
pub(super) const MAX_KEPT_BYTES_IN_ALL: usize = 256 << 20;
/// An HTTP client that has hung up is taken to have left once nothing has passed for this long.
pub(super) const HANG_UP_TIME: Duration = Duration::from_secs(10);

impl Default for Limits {
    fn default() -> Self {
        Self {
            connections: (descriptor_limit().saturating_sub(256) / 2).clamp(32, 4096) as usize,
            requests: 1_000_000,
            idle_time: Duration::from_secs(30 * 60),
            head_time: Duration::from_secs(60),
            connect_time: Duration::from_secs(30),
            fetch_time: Duration::from_secs(60),
            fetch_bytes: 10 << 20,
        }
    }
}

#[cfg(unix)]
fn descriptor_limit() -> u64 {
    rustix::process::getrlimit(rustix::process::Resource::Nofile).current.unwrap_or(u64::MAX)
}

#[cfg(not(unix))]
fn descriptor_limit() -> u64 {
    u64::MAX
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Connections => "too many connections are open",
            Self::Requests => "this sandbox has made all the requests it may",
            Self::IdleTime => "a connection was idle for too long",
            Self::HeadTime => "a client took too long to state its request",
            Self::HeadSize => "a request's head has over 64 KiB or 256 headers",
            Self::Questions => "too many unlisted hosts were asked for",
            Self::SignedBodySize => "a body to sign for AWS has over 32 MiB, or all have 256 MiB",
            Self::KeyRequests => "a key has been used for all the requests it may",
        })
    }
}
