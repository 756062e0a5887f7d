//! An HTTP/1 server with bounded connections, which `axum::serve` does not offer.

use std::error::Error;
use std::time::Duration;

use http::{Request, Response};
use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tower_service::Service;

const MAX_HEAD_BYTES: usize = 64 << 10;
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(50);

/// Serves a tower service, such as an axum router, until this future is dropped, which closes its
/// connections. Needs the `server` feature.
///
/// # Security
///
/// Past `max_connections`, callers wait in the listener's queue. A request's head may have 64 KiB,
/// and a connection that sends none for 30 s is closed. Bodies are the service's to cap, and so are
/// upgraded connections, which no longer count.
pub async fn serve<S, B>(listener: TcpListener, service: S, max_connections: usize)
where
    S: Service<Request<Incoming>, Response = Response<B>> + Clone + Send + 'static,
    S::Future: Send,
    S::Error: Into<Box<dyn Error + Send + Sync>>,
    B: Body<Data: Send, Error: Into<Box<dyn Error + Send + Sync>>> + Send + 'static,
{
    let mut connections = JoinSet::new();
    loop {
        if connections.len() >= max_connections {
            connections.join_next().await;
        }
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
            continue;
        };
        // Without this, small chunks of a stream wait for each other; it works either way.
        let _ = stream.set_nodelay(true);
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .max_buf_size(MAX_HEAD_BYTES)
            .serve_connection(TokioIo::new(stream), TowerToHyperService::new(service.clone()));
        connections.spawn(connection.with_upgrades());
    }
}
