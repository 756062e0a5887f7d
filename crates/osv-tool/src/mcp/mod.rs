//! Serves the two operations over the Model Context Protocol.

mod http;
mod reply;
mod tools;

use std::io;
use std::net::TcpListener;

use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use rmcp::transport::async_rw::AsyncRwTransport;
use tokio::io::{AsyncRead, AsyncWrite};

use self::tools::Tools;
use crate::Osv;

const MAX_MESSAGE_BYTES: usize = 256 << 10;

/// An MCP server with exactly two tools, `query` and `get_vulnerability`.
///
/// It speaks every protocol revision from 2024-11-05 to 2026-07-28. All its clients share one [`Osv`].
#[derive(Clone, Debug)]
pub struct Server(Tools);

impl Server {
    /// # Errors
    ///
    /// If the system gives no random bytes for the frames' key.
    pub fn new(osv: Osv) -> io::Result<Self> {
        Tools::new(osv).map(Self)
    }

    /// Serves one client on standard input and output, until it closes the input.
    ///
    /// # Errors
    ///
    /// If the client does not open with MCP.
    pub async fn serve_stdio(self) -> io::Result<()> {
        self.serve_stream(tokio::io::stdin(), tokio::io::stdout()).await
    }

    /// Serves one client on any pair of streams, one JSON message a line, until `input` ends.
    ///
    /// # Errors
    ///
    /// If the client does not open with MCP.
    pub async fn serve_stream(
        self,
        input: impl AsyncRead + Send + Unpin + 'static,
        output: impl AsyncWrite + Send + Unpin + 'static,
    ) -> io::Result<()> {
        let transport =
            AsyncRwTransport::new_server(input, output).with_max_line_length(MAX_MESSAGE_BYTES);
        match self.0.serve(transport).await {
            Ok(running) => running.waiting().await.map(drop).map_err(io::Error::other),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(io::Error::other(error)),
        }
    }

    /// Serves Streamable HTTP at `/mcp` until the future is dropped, which also closes its connections. Give it a
    /// listener from inside a sandbox, and the agent needs no network grant.
    ///
    /// # Security
    ///
    /// There is no authentication: whoever can connect can call the tools. A request from a web page, or with a `Host`
    /// that is not loopback, is refused.
    ///
    /// # Errors
    ///
    /// If the listener is not on loopback, or cannot be used.
    pub async fn serve_http(self, listener: TcpListener) -> io::Result<()> {
        http::serve(self.0, listener).await
    }
}
