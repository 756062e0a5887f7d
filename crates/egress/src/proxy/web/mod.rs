//! Serving HTTP/1.1: as a proxy, or as the origin at the near end of an inspected tunnel.

mod body;
mod head;
mod relay;

use std::sync::Arc;

use body::Reply;
use http::header::{CONNECTION, CONTENT_TYPE};
use http::{HeaderValue, Response, StatusCode};
use hyper::ext::ReasonPhrase;
use hyper::server::conn::http1::Builder;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use relay::{Link, Relay, Switch};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::Mutex;

use super::broker::websocket;
use super::gate::{Gate, Refusal};
use super::limits::{MAX_HEAD_BYTES, MAX_HEADERS};
use super::peer::Peer;
use super::{Event, Limit, tunnel};
use crate::transport::{Cleared, Scheme};

/// Serves CONNECT, and requests that state a whole URL.
pub(super) async fn serve_proxy(gate: &Arc<Gate>, peer: Peer) {
    let Some(Switch::Tunnel { client, cleared, server }) = serve(Relay::proxy(gate), peer).await
    else {
        return;
    };
    let pending = gate.delivery.pending();
    if let Ok(Ok(parts)) = client.await.map(|upgraded| upgraded.downcast::<TokioIo<Peer>>()) {
        let mut peer = parts.io.into_inner();
        peer.unread(&parts.read_buf);
        tunnel::carry(gate, peer, cleared, server, pending).await;
    }
}

/// Serves requests for one target only. `server` is a connection to it that is not yet used.
pub(super) async fn serve_origin(
    gate: &Arc<Gate>,
    client: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    cleared: Cleared,
    scheme: Scheme,
    server: TcpStream,
) {
    serve(Relay::origin(gate, Link::new(cleared, scheme, Some(server))), client).await;
}

/// Serves requests, and a WebSocket if one follows. A tunnel is left to the caller.
async fn serve(
    relay: Relay,
    client: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
) -> Option<Switch> {
    let gate = relay.gate.clone();
    let relay = Mutex::new(relay);
    let service = service_fn(|request| async { relay.lock().await.answer(request).await });
    let connection = Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(gate.limits.head_time.min(MAX_TIMEOUT))
        .max_buf_size(MAX_HEAD_BYTES)
        .max_header_size(MAX_HEAD_BYTES)
        .max_headers(MAX_HEADERS)
        .half_close(true)
        .preserve_header_case(true)
        .auto_date_header(false)
        .serve_connection(TokioIo::new(client), service)
        .with_upgrades();
    let outcome = Box::pin(connection).await;
    let relay = relay.into_inner();
    if let Err(error) = outcome {
        if let Some(refusal) = refusal_for(&error, relay.has_answered) {
            gate.report(&refusal);
        }
        return None;
    }
    match relay.switch? {
        Switch::WebSocket { client, server, swaps_echo } => {
            let (mut client, mut server) = (TokioIo::new(client.await.ok()?), TokioIo::new(server));
            // Either side's failure just ends the connection.
            let _ = if swaps_echo {
                websocket::carry(client, server, gate.broker.echo()).await
            } else {
                tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
            };
            None
        }
        tunnel => Some(tunnel),
    }
}

/// hyper adds its timeout to the present time, which must not overflow.
const MAX_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(u32::MAX as u64);

fn refusal_for(error: &hyper::Error, has_answered: bool) -> Option<Refusal> {
    if error.is_parse_too_large() {
        Some(Refusal::Limit(Limit::HeadSize))
    } else if error.is_parse() {
        Some(Refusal::Malformed("it is not valid HTTP/1.1"))
    } else {
        // After a first request the same timer only closes a spare keep-alive connection.
        (error.is_timeout() && !has_answered).then_some(Refusal::Limit(Limit::HeadTime))
    }
}

/// Reports the refusal, and explains it to the client.
fn refuse(gate: &Gate, refusal: &Refusal) -> Response<Reply> {
    let mut event = gate.report(refusal);
    if let Event::Denied(denial) = &mut event {
        // It is redacted, so it would tell the client whether its path held part of a secret.
        denial.request = None;
    }
    let line = format!("fumehood: {event}");
    let mut response = Response::new(Reply::text(format!("{line}\n")));
    *response.status_mut() = match refusal {
        Refusal::Denied(_) => StatusCode::FORBIDDEN,
        Refusal::Malformed(_) => StatusCode::BAD_REQUEST,
        Refusal::Failed(..) => StatusCode::BAD_GATEWAY,
        Refusal::Limit(_) => StatusCode::TOO_MANY_REQUESTS,
    };
    // Of a refused CONNECT, many clients show the status line and nothing else.
    if let Ok(phrase) = ReasonPhrase::try_from(line) {
        response.extensions_mut().insert(phrase);
    }
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain"));
    response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    response
}
