//! One request of the guarded client, and its reply.

use std::fmt;

use bytes::Bytes;
use http::header::{CONNECTION, CONTENT_LENGTH, HOST, TRANSFER_ENCODING, UPGRADE};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper::body::Body;

use super::{Client, ClientError, Location};
use crate::transport::{Cleared, Versions};
use crate::{ConnectError, Transport};

/// A request that is not yet sent. Mistakes in it are reported by [`send`](Self::send).
#[must_use = "a request does nothing until it is sent"]
pub struct Request<'a> {
    client: &'a Client,
    method: Method,
    head: Result<(Location, HeaderMap), ClientError>,
    body: Bytes,
}

/// A whole reply, of any status. A redirect is returned, not followed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Response {
    /// The status.
    pub status: StatusCode,
    /// The headers.
    pub headers: HeaderMap,
    /// The body as it was sent. The client asks for no compression and undoes none.
    pub body: Vec<u8>,
}

impl<'a> Request<'a> {
    pub(super) fn new(client: &'a Client, method: Method, url: &str) -> Self {
        let head = Location::parse(url).map(|at| (at, HeaderMap::new())).map_err(ClientError::Url);
        Self { client, method, head, body: Bytes::new() }
    }

    /// Adds a header. Those that route or frame the request are the client's own.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.head = self.head.and_then(|(location, mut headers)| {
            let name = HeaderName::try_from(name)
                .map_err(|_| ClientError::Header("its name is not a token"))?;
            if [HOST, CONTENT_LENGTH, TRANSFER_ENCODING, CONNECTION, UPGRADE].contains(&name) {
                return Err(ClientError::Header("the client sets that header itself"));
            }
            let value = HeaderValue::try_from(value)
                .map_err(|_| ClientError::Header("its value holds a control character"))?;
            headers
                .try_append(name, value)
                .map_err(|_| ClientError::Header("there are too many"))?;
            Ok((location, headers))
        });
        self
    }

    /// Sets the body.
    pub fn body(mut self, body: impl Into<Vec<u8>>) -> Self {
        self.body = body.into().into();
        self
    }

    /// Checks the URL, sends the request on a connection of its own, and reads the whole reply.
    pub async fn send(self) -> Result<Response, ClientError> {
        let (location, mut headers) = self.head?;
        if self.method == Method::CONNECT {
            return Err(ClientError::Url("CONNECT is for proxies"));
        }
        // Some servers answer 411 to an empty POST that states no length.
        if self.body.is_empty() && [Method::POST, Method::PUT, Method::PATCH].contains(&self.method)
        {
            headers.insert(CONTENT_LENGTH, 0.into());
        }
        let request = location.request(self.method, headers, self.body);
        let Client { transport, timeout, max_body_bytes, .. } = self.client;
        let attempt = async {
            let cleared = self.client.clear(&location, &request).await?;
            round_trip(transport, &cleared, &location, request, *max_body_bytes).await
        };
        tokio::time::timeout(*timeout, attempt)
            .await
            .map_err(|_| ClientError::TimedOut(*timeout))?
    }
}

pub(crate) async fn round_trip(
    transport: &Transport,
    to: &Cleared,
    location: &Location,
    request: http::Request<Full<Bytes>>,
    max_body_bytes: usize,
) -> Result<Response, ClientError> {
    let mut exchange = transport.exchange(to, location.scheme, Versions::Any).await?;
    let reply = exchange.send(request).await.map_err(|error| error.cause)?;
    let (head, mut incoming) = reply.into_parts();
    if incoming.size_hint().lower() > max_body_bytes as u64 {
        return Err(ClientError::TooLarge(max_body_bytes));
    }
    let mut body = Vec::new();
    while let Some(frame) = incoming.frame().await {
        let data = frame.map_err(ConnectError::from)?.into_data().unwrap_or_default();
        if data.len() > max_body_bytes - body.len() {
            return Err(ClientError::TooLarge(max_body_bytes));
        }
        body.extend_from_slice(&data);
    }
    Ok(Response { status: head.status, headers: head.headers, body })
}

impl fmt::Debug for Request<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request").field("method", &self.method).finish_non_exhaustive()
    }
}
