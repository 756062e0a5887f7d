//! The way to one server, reconnected at need to the addresses that were checked.

use std::io::ErrorKind;
use std::sync::Arc;

use bytes::Bytes;
use http::request::Parts;
use http::{Request, Response};
use hyper::body::Incoming;
use tokio::net::TcpStream;
use tokio::sync::Mutex;

use super::upload::{Attempt, Upload};
use crate::proxy::broker::RequestKeys;
use crate::proxy::gate::{Gate, Refusal};
use crate::transport::{Cleared, Exchange, Scheme, ServerBody, Versions};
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
        let mut keys = RequestKeys::find(gate, &head, self.target(), self.scheme)?;
        let upload = Upload::new(body, keys.body_watch());
        let mut signed_body = Bytes::new();
        if keys.needs_whole_body(&head.headers) {
            upload.keep_copy(&gate.kept_body_bytes);
            signed_body = upload.whole().await?;
        } else if keys.can_refresh() && !upload.keep_copy(&gate.kept_body_bytes) {
            keys.refresh_as_precaution().await;
        }
        keys.refresh_expiring().await;

        let request = Request::from_parts(head.clone(), upload.attempt());
        let reply = self.send_once(gate, request, versions, &mut keys, &signed_body).await?;
        if keys.refresh_if_rejected(reply.status(), reply.headers()).await
            && let Some(attempt) = upload.next_attempt()
        {
            if reply.version() != http::Version::HTTP_2 {
                // A server that has refused a request may close at any moment, with its body unread.
                *self.connection.lock().await = Connection::None;
            }
            drop(reply);
            let request = Request::from_parts(head, attempt);
            return self.send_once(gate, request, versions, &mut keys, &signed_body).await;
        }
        Ok(reply)
    }

    async fn send_once(
        &self,
        gate: &Gate,
        request: Request<Attempt>,
        versions: Versions,
        keys: &mut RequestKeys<'_>,
        signed_body: &[u8],
    ) -> Result<Response<ServerBody>, Stop> {
        let mut connection = self.connection.lock().await;
        let mut kept = std::mem::take(&mut *connection);
        if let Connection::Verified(exchange) | Connection::Used(exchange) = &mut kept {
            let is_suitable = versions == Versions::Any || !exchange.is_http2();
            if !is_suitable || !exchange.is_open().await {
                kept = Connection::None;
            }
        }
        let was_used = matches!(kept, Connection::Used(_));
        let mut exchange = self.connect(gate, kept, versions).await?;

        // Only now, with the server verified, does the request hold a key.
        let (mut head, body) = request.into_parts();
        let reply = keys
            .apply(&mut head, signed_body)
            .map(|()| exchange.send(Request::from_parts(head, body)));
        *connection = Connection::Used(exchange);
        drop(connection);
        reply?.await.map_err(|error| {
            if was_used {
                Stop::Dropped(error)
            } else {
                Refusal::Failed(self.target().clone(), error).into()
            }
        })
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
