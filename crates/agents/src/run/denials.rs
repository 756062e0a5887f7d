//! An MCP server that tells a model what the sandbox denied, since a command shows it only an errno or
//! a status.

use std::sync::{Arc, Mutex, PoisonError};

use fumehood_hood::{Hood, Subscription};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    JsonObject, ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
    ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};

pub(super) const SERVER: &str = "fumehood";
const ABOUT: &str = "Lists what the sandbox has denied since the last call, and what would allow it. \
    Call it when a command fails with 403, a refused connection or a permission error.";
const INSTRUCTIONS: &str = "You run in a fumehood sandbox, which denies the hosts and files that your \
    user has not granted. The `denials` tool says what was denied, and what to ask your user for.";
const ADVICE: &str = "You cannot change the sandbox, so do not try to get around this. If you need one \
    of these, ask your user to run `fumehood allow HOST` in another terminal. For anything else they must \
    start `fumehood agent` again with --resume and the option that is named, or for a file --write PATH.";
const NONE: &str = "Nothing was denied. A file outside the project may still be missing because it is \
    not granted, for which your user can run `fumehood allow --read PATH` in another terminal.";

#[derive(Clone)]
pub(super) struct Denials(Arc<Mutex<Subscription>>);

impl Denials {
    pub fn new(hood: &Hood) -> Self {
        Self(Arc::new(Mutex::new(hood.subscribe())))
    }

    fn take(&self) -> String {
        let mut events = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut lines = Vec::new();
        while let Some(event) = events.try_next() {
            let line = event.to_string();
            if !lines.contains(&line) {
                lines.push(line);
            }
        }
        if lines.is_empty() { NONE.into() } else { format!("{}\n\n{ADVICE}", lines.join("\n")) }
    }
}

impl ServerHandler for Denials {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new(SERVER, env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let schema = JsonObject::from_iter([
            ("type".into(), "object".into()),
            ("properties".into(), JsonObject::new().into()),
        ]);
        let hints = ToolAnnotations::new().read_only(true).destructive(false).open_world(false);
        Ok(ListToolsResult::with_all_items(vec![
            Tool::new("denials", ABOUT, schema).annotate(hints),
        ]))
    }

    async fn call_tool(
        &self,
        _: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        Ok(CallToolResult::success(vec![ContentBlock::text(self.take())]).into())
    }
}
