//! Serves MCP to an agent, on a listener in its sandbox.

use std::io;
use std::net::TcpListener;
use std::sync::Arc;

use rmcp::ServerHandler;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};

const MAX_MESSAGE_BYTES: usize = 64 << 10;

pub(super) async fn serve(
    server: impl ServerHandler + Clone,
    listener: TcpListener,
) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(MAX_MESSAGE_BYTES)
        .enforce_origin_validation();
    let sessions = Arc::new(NeverSessionManager::default());
    let service = StreamableHttpService::new(move || Ok(server.clone()), sessions, config);
    let routes = axum::Router::new().route_service("/mcp", service);
    axum::serve(tokio::net::TcpListener::from_std(listener)?, routes).await
}
