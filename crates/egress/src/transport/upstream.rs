//! Chaining through a company's HTTP proxy.

use std::io;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderValue;
use percent_encoding::percent_decode_str;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::{ConnectError, TransportError};
use crate::{HostPattern, Target};

/// An HTTP proxy through which connections leave.
///
/// Names are still resolved and checked here, and the proxy is asked for a checked address.
#[derive(Clone, Debug)]
pub struct UpstreamProxy {
    address: Target,
    /// Marked sensitive, so `Debug` hides it.
    authorization: Option<HeaderValue>,
    bypass: Vec<HostPattern>,
    resolves: bool,
}

const MAX_REPLY_BYTES: usize = 16 * 1024;

impl UpstreamProxy {
    /// The proxy at `[http://][USER:PASSWORD@]HOST[:PORT]`.
    pub fn new(url: &str) -> Result<Self, TransportError> {
        let url = url.trim();
        let url = if url.contains("://") { url.parse() } else { format!("http://{url}").parse() };
        let url: url::Url =
            url.map_err(|_| TransportError::UpstreamUrl("write it as http://HOST:PORT"))?;
        if url.scheme() != "http" {
            return Err(TransportError::UpstreamUrl("only http:// proxies are supported"));
        }
        Ok(Self {
            address: Target::from_url(&url).map_err(TransportError::UpstreamUrl)?,
            authorization: basic_authorization(&url),
            bypass: Vec::new(),
            resolves: false,
        })
    }

    /// The proxy that this process's `https_proxy`, `http_proxy` or `all_proxy` names, in either
    /// case, bypassed for the hosts in `no_proxy`. Nothing else in this crate reads those variables.
    pub fn from_env() -> Result<Option<Self>, TransportError> {
        let read = |name: &str| {
            [name.to_owned(), name.to_uppercase()]
                .iter()
                .find_map(|name| std::env::var(name).ok().filter(|value| !value.trim().is_empty()))
        };
        let Some(url) = ["https_proxy", "http_proxy", "all_proxy"].into_iter().find_map(read)
        else {
            return Ok(None);
        };
        Ok(Some(Self::new(&url)?.bypass(&read("no_proxy").unwrap_or_default())))
    }

    /// Reaches some hosts directly. `no_proxy` is a list in that variable's form: each entry matches
    /// a host and its subdomains. Entries that are not hosts, such as address ranges, match nothing.
    #[must_use]
    pub fn bypass(mut self, no_proxy: &str) -> Self {
        for entry in no_proxy.split([',', ' ']) {
            let host = entry.trim_start_matches("*.").trim_start_matches('.');
            let patterns = [HostPattern::parse(host), HostPattern::parse(&format!("*.{host}"))];
            self.bypass.extend(patterns.into_iter().flatten());
        }
        self
    }

    /// Sends names to the proxy unresolved, for networks where only the proxy can look names up or
    /// where it refuses addresses.
    ///
    /// # Security
    ///
    /// Host rules and the check on literal addresses still hold, but only the proxy can then stop an
    /// allowed name from leading to a private address.
    #[must_use]
    pub fn danger_let_proxy_resolve(mut self) -> Self {
        self.resolves = true;
        self
    }

    pub(super) fn address(&self) -> &Target {
        &self.address
    }

    pub(super) fn authorization(&self) -> Option<&HeaderValue> {
        self.authorization.as_ref()
    }

    pub(super) fn resolves(&self) -> bool {
        self.resolves
    }

    pub(super) fn carries(&self, target: &Target) -> bool {
        !target.host().is_loopback()
            && !self.bypass.iter().any(|hosts| hosts.matches_as_deny_rule(target))
    }

    pub(super) async fn tunnel(
        &self,
        mut stream: TcpStream,
        to: &Target,
    ) -> Result<TcpStream, ConnectError> {
        let mut request = format!("CONNECT {to} HTTP/1.1\r\nHost: {to}\r\n").into_bytes();
        if let Some(value) = &self.authorization {
            request.extend([b"Proxy-Authorization: ", value.as_bytes(), b"\r\n"].concat());
        }
        request.extend(b"\r\n");
        let failed = |error: io::Error| ConnectError::UpstreamFailed(error.kind());
        stream.write_all(&request).await.map_err(failed)?;
        match read_status(&mut stream).await.map_err(failed)? {
            200..300 => Ok(stream),
            status => Err(ConnectError::UpstreamRefused(status)),
        }
    }
}

fn basic_authorization(url: &url::Url) -> Option<HeaderValue> {
    if url.username().is_empty() && url.password().is_none() {
        return None;
    }
    let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let encoded = BASE64_STANDARD.encode(percent_decode_str(&pair).collect::<Vec<_>>());
    let mut value = HeaderValue::try_from(format!("Basic {encoded}")).ok()?;
    value.set_sensitive(true);
    Some(value)
}

/// Reads a byte at a time, because what follows the reply belongs to the tunnel.
async fn read_status(stream: &mut TcpStream) -> io::Result<u16> {
    let mut head = Vec::new();
    while !head.ends_with(b"\n\r\n") && !head.ends_with(b"\n\n") {
        if head.len() == MAX_REPLY_BYTES {
            return Err(io::ErrorKind::InvalidData.into());
        }
        head.push(stream.read_u8().await?);
    }
    let head = String::from_utf8_lossy(&head);
    let status = head.strip_prefix("HTTP/1.").and_then(|rest| rest.split_whitespace().nth(1));
    status.and_then(|status| status.parse().ok()).ok_or(io::ErrorKind::InvalidData.into())
}
