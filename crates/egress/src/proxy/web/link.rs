//! The way to one server, reconnected at need to the addresses that were checked.

use std::io::ErrorKind;
use std::sync::Arc;

use bytes::Bytes;
use http::request::Parts;
use http::{Request, Response, Version};
use hyper::body::Incoming;
use tokio::net::TcpStream;
use tokio::sync::Mutex;

use super::upload::{Attempt, Upload};
use crate::proxy::broker::RequestKeys;
use crate::proxy::gate::{Gate, Refusal};
use crate::transport::{Cleared, Exchange, Scheme, SendError, ServerBody, Versions};
use crate::{ConnectError, Target};

/// The streams of an HTTP/2 client share one.
pub(in crate::proxy) struct Link {
    cleared: Cleared,
    pub(super) scheme: Scheme,
    connection: Mutex<Connection>,
}

#[derive(Default)]
enum Connection {
    #[default]
    None,
    /// Opened for the tunnel, and not yet written to.
    Dialled(TcpStream),
    Verified(Exchange<Attempt>),
    Used(Exchange<Attempt>),
}

/// What it takes to send a request, each time but for its body.
struct Outgoing<'a> {
    /// With placeholders.
    head: Parts,
    versions: Versions,
    keys: RequestKeys<'a>,
    signed_body: Bytes,
}

pub(super) enum Stop {
    Refused(Refusal),
    /// The server dropped a kept connection. Doing the same lets the client apply its retry rules.
    Dropped(ConnectError),
}

impl From<Refusal> for Stop {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl Link {
    pub(in crate::proxy) fn new(
        cleared: Cleared,
        scheme: Scheme,
        dialled: Option<TcpStream>,
    ) -> Self {
        let connection = Mutex::new(dialled.map_or(Connection::None, Connection::Dialled));
        Self { cleared, scheme, connection }
    }

    pub(in crate::proxy) fn target(&self) -> &Target {
        self.cleared.target()
    }

    /// Shakes hands with the server to find out. A failure is left for the first request to meet,
    /// whose reply can explain it.
    pub(in crate::proxy) async fn speaks_http2(&self, gate: &Gate) -> bool {
        let mut connection = self.connection.lock().await;
        let Ok(exchange) = self.connect(gate, std::mem::take(&mut connection), Versions::Any).await
        else {
            return false;
        };
        let is_http2 = exchange.is_http2();
        *connection = Connection::Verified(exchange);
        is_http2
    }

    /// Sends a request with its keys, and once more if the server rejects a key that can be replaced.
    pub(super) async fn send(
        &self,
        gate: &Arc<Gate>,
        head: Parts,
        body: Incoming,
        versions: Versions,
    ) -> Result<Response<ServerBody>, Stop> {
        let keys = RequestKeys::find(gate, &head, self.target(), self.scheme)?;
        let upload = Upload::new(body, keys.body_watch());
        let mut signed_body = Bytes::new();
        if keys.needs_whole_body(&head.headers) {
            upload.keep_copy(&gate.kept_body_bytes);
            signed_body = upload.whole().await?;
        } else if keys.can_refresh() && !upload.keep_copy(&gate.kept_body_bytes) {
            keys.refresh_as_precaution().await;
        }
        keys.refresh_expiring().await;

        let mut outgoing = Outgoing { head, versions, keys, signed_body };
        let mut reply = self.send_once(gate, &mut outgoing, upload.attempt()).await?;
        if outgoing.keys.refresh_if_rejected(reply.status(), reply.headers()).await
            && let Some(attempt) = upload.next_attempt()
        {
            if reply.version() != Version::HTTP_2 {
                // A server that has refused a request may close at any moment, with its body unread.
                *self.connection.lock().await = Connection::None;
            }
            drop(reply);
            reply = self.send_once(gate, &mut outgoing, attempt).await?;
        }
        outgoing.keys.report_if_rejected(&outgoing.head, reply.status());
        Ok(reply)
    }

    async fn send_once(
        &self,
        gate: &Gate,
        outgoing: &mut Outgoing<'_>,
        mut body: Attempt,
    ) -> Result<Response<ServerBody>, Stop> {
        loop {
            let mut connection = self.connection.lock().await;
            let kept = std::mem::take(&mut *connection).if_usable(outgoing.versions).await;
            let was_used = matches!(kept, Connection::Used(_));
            let mut exchange = self.connect(gate, kept, outgoing.versions).await?;
            // Only now, with the server verified, does the request hold a key.
            let reply = outgoing.with_keys(body).map(|request| exchange.send(request));
            *connection = Connection::Used(exchange);
            drop(connection);
            match reply?.await {
                Ok(reply) => return Ok(reply),
                // Such as after GOAWAY. The next turn finds that connection closed, and opens another.
                Err(SendError { unsent: Some(unsent), .. }) if was_used => body = unsent,
                Err(SendError { cause, .. }) if was_used => return Err(Stop::Dropped(cause)),
                Err(SendError { cause, .. }) => {
                    return Err(Refusal::Failed(self.target().clone(), cause).into());
                }
            }
        }
    }

    async fn connect(
        &self,
        gate: &Gate,
        kept: Connection,
        versions: Versions,
    ) -> Result<Exchange<Attempt>, Refusal> {
        let (transport, to) = (&gate.transport, &self.cleared);
        // The server may have closed the tunnel's connection while the client kept it waiting.
        let is_quiet = |stream: &TcpStream| {
            stream.try_read(&mut [0]).is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
        };
        let attempt = async {
            match kept {
                Connection::Verified(exchange) | Connection::Used(exchange) => Ok(exchange),
                Connection::Dialled(stream) if is_quiet(&stream) => {
                    transport.exchange_over(stream, to, self.scheme, versions).await
                }
                _ => transport.exchange(to, self.scheme, versions).await,
            }
        };
        Box::pin(gate.connecting(to.target(), attempt)).await
    }
}

impl Connection {
    async fn if_usable(mut self, versions: Versions) -> Self {
        if let Self::Verified(exchange) | Self::Used(exchange) = &mut self {
            let is_suitable = versions == Versions::Any || !exchange.is_http2();
            if !is_suitable || !exchange.is_open().await {
                return Self::None;
            }
        }
        self
    }
}

impl Outgoing<'_> {
    fn with_keys(&mut self, body: Attempt) -> Result<Request<Attempt>, Refusal> {
        let mut head = self.head.clone();
        self.keys.apply(&mut head, &self.signed_body)?;
        Ok(Request::from_parts(head, body))
    }
}
