//! Serves a router with bounded connections, which `axum::serve` does not offer.

use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

const MAX_HEAD_BYTES: usize = 64 << 10;
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(50);

/// Runs until dropped, which closes its connections. One that sends no request for 30 s is closed.
pub async fn serve(listener: TcpListener, router: Router, max_connections: usize) {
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
            .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router.clone()));
        connections.spawn(connection.with_upgrades());
    }
}
