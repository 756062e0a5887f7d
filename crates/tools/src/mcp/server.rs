//! Serves [`Tools`].

use std::io;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
    ToolAnnotations,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use tokio::io::{AsyncRead, AsyncWrite};

use crate::{Definition, Tools};

const MAX_MESSAGE_BYTES: usize = 32 << 20;

/// An MCP server for [`Tools`]. It is an `rmcp` handler, so any of that crate's transports serves it.
///
/// ```no_run
/// use fumehood_tools::{Tools, mcp::Server};
///
/// # async fn work() -> Result<(), Box<dyn std::error::Error>> {
/// let tools = Tools::start(fumehood_hood::Policy::workspace(".")).await?;
/// Server::new(tools).serve_stream(tokio::io::stdin(), tokio::io::stdout()).await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Server(Tools);

impl Server {
    /// All its clients share the tools' state.
    pub fn new(tools: Tools) -> Self {
        Self(tools)
    }

    /// Serves one client, a JSON message a line, until `input` ends.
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
        match self.serve(transport).await {
            Ok(running) => running.waiting().await.map(drop).map_err(io::Error::other),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(io::Error::other(error)),
        }
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let about = match self.0.hood() {
            Some(hood) => format!("These tools work in a sandbox, in {:?}.", hood.current_dir()),
            None => "The project is not in your working directory. These tools read it.".into(),
        };
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("fumehood", env!("CARGO_PKG_VERSION")))
            .with_instructions(format!("{about} {}", self.0.preamble()))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.0.definitions().into_iter().map(tool).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let call = self.0.call(&request.name, request.arguments.unwrap_or_default().into());
        let Some(reply) = context.ct.run_until_cancelled(call).await else {
            return Err(ErrorData::internal_error("the call was cancelled", None));
        };
        let content = vec![ContentBlock::text(reply.text)];
        Ok(match reply.is_error {
            true => CallToolResult::error(content).into(),
            false => CallToolResult::success(content).into(),
        })
    }
}

/// Clients decide from these hints whether to ask the user.
fn tool(definition: Definition) -> Tool {
    let Definition { name, description, input_schema, read_only } = definition;
    let uses_network = matches!(name, "shell" | "start_job" | "fetch");
    let hints = ToolAnnotations::new()
        .read_only(read_only)
        .destructive(!read_only)
        .open_world(uses_network);
    Tool::new(name, description, input_schema).annotate(hints)
}
