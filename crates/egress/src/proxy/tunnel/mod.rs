//! What happens in an open tunnel, whichever protocol opened it.

mod hello;
#[cfg(target_os = "linux")]
mod pipe;
mod pump;
mod server_name;

use std::sync::Arc;

use rustls::{ServerConfig, ServerConnection};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::LazyConfigAcceptor;
use tokio_rustls::server::TlsStream;

use self::pump::Inside;
use super::Limit;
use super::delivery::Pending;
use super::gate::{Gate, Refusal};
use super::peer::Peer;
use super::web::{Link, http1, http2};
use crate::ConnectError;
use crate::transport::{ALPN_HTTP1, ALPN_HTTP2, Cleared, Scheme};

/// Room for the largest piece of a reply, with its framing. Each write wakes the client, and with
/// rustls's own limit such a piece would take five.
const WRITE_BYTES: usize = 288 * 1024;

pub(super) async fn carry(
    gate: &Arc<Gate>,
    peer: Peer,
    cleared: Cleared,
    server: TcpStream,
    pending: Pending,
) {
    // Before the question, so that a key that is added meanwhile finds the tunnel.
    peer.activity.set_unread(true);
    let outcome = if gate.inspects(cleared.target()) {
        peer.activity.set_unread(false);
        // An HTTP client that does not wait for its reply has given up the request.
        drop(pending);
        inspect(gate, peer, cleared, server).await
    } else if cleared.target().host().is_loopback() {
        // The grant is for the port, and what listens there may itself be a tunnel to other names.
        pump::join(peer, server, None, Inside::Client(pending)).await
    } else {
        pump::join(peer, server, Some(cleared.target()), Inside::Client(pending)).await
    };
    if let Err(refusal) = outcome {
        gate.report(&refusal);
    }
}

/// Carries bytes both ways without reading them.
pub(super) async fn publish(peer: Peer, inside: TcpStream, pending: Pending) {
    // With no name to check there is no refusal.
    let _ = pump::join(peer, inside, None, Inside::Server(pending)).await;
}

async fn inspect(
    gate: &Arc<Gate>,
    mut peer: Peer,
    cleared: Cleared,
    server: TcpStream,
) -> Result<(), Refusal> {
    let activity = peer.activity.clone();
    match peer.look_ahead(1).await {
        Ok([hello::HANDSHAKE, ..]) => {
            let link = Link::new(cleared, Scheme::Https, Some(server));
            let accepting = timeout(gate.limits.head_time, terminate_tls(gate, peer, &link));
            let stream = accepting.await.map_err(|_| Refusal::Limit(Limit::HeadTime))??;
            if stream.get_ref().1.alpn_protocol() == Some(ALPN_HTTP2) {
                http2::serve(gate, stream, link).await;
            } else {
                http1::serve_origin(gate, stream, &activity, link).await;
            }
        }
        Ok([_, ..]) => {
            let link = Link::new(cleared, Scheme::Http, Some(server));
            http1::serve_origin(gate, peer, &activity, link).await;
        }
        Ok([]) | Err(_) => drop(peer.shutdown().await),
    }
    Ok(())
}

async fn terminate_tls(gate: &Gate, peer: Peer, link: &Link) -> Result<TlsStream<Peer>, Refusal> {
    let target = link.target();
    let failed = |cause: String| Refusal::Failed(target.clone(), ConnectError::Tls(cause));
    let start =
        LazyConfigAcceptor::new(Default::default(), peer).await.map_err(|_| hello::UNREADABLE)?;
    hello::check_name(start.client_hello().server_name(), target)?;

    let ca = gate.ca.as_ref().ok_or_else(|| failed("there is no CA".into()))?;
    let mut config = ServerConfig::clone(&*ca.config_for(target.host()).map_err(failed)?);
    // A client that has the choice gets the version that it would have got from the server. One that
    // offers only HTTP/2 gets that in any case, so that a reply can explain a failure.
    let offers_http2 =
        start.client_hello().alpn().is_some_and(|mut all| all.any(|it| it == ALPN_HTTP2));
    config.alpn_protocols = vec![ALPN_HTTP1.into(), b"http/1.0".into(), ALPN_HTTP2.into()];
    if offers_http2 && link.speaks_http2(gate).await {
        config.alpn_protocols = vec![ALPN_HTTP2.into()];
    }
    let widen = |connection: &mut ServerConnection| connection.set_buffer_limit(Some(WRITE_BYTES));
    start.into_stream_with(Arc::new(config), widen).await.map_err(|_| {
        failed(
            "the client gave up on the proxy; it must trust the sandbox's CA and speak HTTP".into(),
        )
    })
}
