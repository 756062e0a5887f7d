//! The page's tools, as the MCP server that the agent sees.

use std::sync::Arc;

use axum::Router;
use fumehood::frame::{Attribution, Framer};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::Value;

use super::SERVER;
use super::updates::Updates;
use crate::session::Session;

const MAX_MESSAGE_BYTES: usize = 256 << 10;

#[derive(Clone)]
pub struct PageServer {
    session: Arc<Session>,
    updates: Arc<Updates>,
    framer: Framer,
}

impl PageServer {
    pub fn new(session: Arc<Session>, updates: Arc<Updates>, framer: Framer) -> Self {
        Self { session, updates, framer }
    }

    /// It needs no token: it listens inside the session's sandbox, where nobody else can connect.
    pub fn router(self) -> Router {
        let config = StreamableHttpServerConfig::default()
            .with_legacy_session_mode(false)
            .with_json_response(true)
            .with_max_request_body_bytes(MAX_MESSAGE_BYTES);
        let sessions = Arc::new(NeverSessionManager::default());
        let service = StreamableHttpService::new(move || Ok(self.clone()), sessions, config);
        Router::new().route_service("/mcp", service)
    }

    async fn call(&self, tool: &str, mut arguments: Value) -> Result<String, String> {
        if !self.session.page.has(tool) {
            return Err("the page has no such tool".into());
        }
        let turn = self.session.turn().ok_or("tools can be called only during a turn")?;
        let _step = turn.step()?;
        let announced = self.updates.announce_call(tool, &mut arguments);
        let id = announced.ok_or("tools can be called only during a turn")?;
        // An agent that is waiting for the page could not end its turn in time.
        let call = self.session.page.call(tool.into(), arguments);
        let answer = turn.cancelled.run_until_cancelled(call).await;
        let status = if matches!(answer, Some(Some(Ok(_)))) { "completed" } else { "failed" };
        self.updates.announce_status(&id, tool, status);

        let source = Attribution::new(self.session.origin.as_str()).with("tool", tool);
        let frame = |text| self.framer.frame(&source, &text).into_string();
        let answer = answer.ok_or("the turn was cancelled")?;
        answer.ok_or("the page did not answer")?.map(frame).map_err(frame)
    }
}

impl ServerHandler for PageServer {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new(SERVER, env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = self.session.page.tools().into_iter();
        let tools = tools.map(|tool| {
            Tool::new(tool.name, tool.description.unwrap_or_default(), tool.input_schema)
        });
        Ok(ListToolsResult::with_all_items(tools.collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let arguments = request.arguments.unwrap_or_default().into();
        let result = match self.call(&request.name, arguments).await {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Err(text) => CallToolResult::error(vec![ContentBlock::text(text)]),
        };
        Ok(result.into())
    }
}
