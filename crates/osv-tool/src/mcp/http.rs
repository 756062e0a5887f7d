//! Streamable HTTP, with no sessions, so that a client can make the server keep nothing.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::task::JoinSet;

use super::MAX_MESSAGE_BYTES;
use super::tools::Tools;

/// The clients may be confined, but their connections use this process's descriptors and memory.
const MAX_CONNECTIONS: usize = 128;
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(50);

pub(super) async fn serve(tools: Tools, listener: std::net::TcpListener) -> io::Result<()> {
    let address = listener.local_addr()?.ip();
    if !address.is_loopback() {
        let message = format!(
            "{address} is not loopback, and the server has no authentication; use 127.0.0.1"
        );
        return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
    }
    listener.set_nonblocking(true)?;
    let listener = tokio::net::TcpListener::from_std(listener)?;
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_allowed_hosts(["localhost".to_owned(), address.to_string()])
        .with_max_request_body_bytes(MAX_MESSAGE_BYTES)
        .enforce_origin_validation();
    let service = StreamableHttpService::new(
        move || Ok(tools.clone()),
        Arc::new(NeverSessionManager::default()),
        config,
    );

    let mut connections = JoinSet::new();
    loop {
        while connections.try_join_next().is_some() {}
        if connections.len() >= MAX_CONNECTIONS {
            connections.join_next().await;
        }
        // An aborted connection or a shortage of descriptors passes.
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
            continue;
        };
        let service = TowerToHyperService::new(service.clone());
        connections.spawn(
            http1::Builder::new()
                .timer(TokioTimer::new())
                .serve_connection(TokioIo::new(stream), service),
        );
    }
}
