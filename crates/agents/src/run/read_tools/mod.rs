//! An MCP server that reads, lists and searches the workspace, for an agent that has no such tools.

mod workspace;

use std::io;
use std::sync::Arc;

use fumehood_untrusted_frame::{Attribution, Framer, Untrusted};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    JsonObject, ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
    ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use self::workspace::Workspace;
use fumehood_hood::Hood;

pub(crate) const SERVER: &str = "files";
pub(crate) const READ: &str = "read_file";
const LIST: &str = "list_files";
const SEARCH: &str = "search";

/// The work is done outside the sandbox's limits, so it needs some of its own.
const MAX_CALLS_AT_ONCE: usize = 2;

#[derive(Clone)]
pub(super) struct ReadTools {
    workspace: Arc<Workspace>,
    framer: Framer,
    calls: Arc<Semaphore>,
}

impl ReadTools {
    pub fn new(hood: &Hood, root: String) -> io::Result<Self> {
        Ok(Self {
            workspace: Arc::new(Workspace::new(hood.files(), root)),
            framer: Framer::new().map_err(io::Error::other)?,
            calls: Arc::new(Semaphore::new(MAX_CALLS_AT_ONCE)),
        })
    }

    async fn call(&self, tool: &str, arguments: Value) -> Result<String, String> {
        let _turn = self.calls.acquire().await;
        let text = match tool {
            READ => self.workspace.read(parse(arguments)?).await,
            LIST => self.workspace.list(parse(arguments)?).await,
            SEARCH => self.workspace.search(parse(arguments)?).await,
            _ => Err(format!("the only tools are {READ}, {LIST} and {SEARCH}")),
        }?;
        Ok(self.framer.frame(&Attribution::new("repository"), &Untrusted::new(text)).into_string())
    }
}

impl ServerHandler for ReadTools {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("fumehood-files", env!("CARGO_PKG_VERSION")))
            .with_instructions(format!(
                "The project is not in your working directory. These tools read it. {}",
                self.framer.preamble()
            ))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(definitions()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let arguments = request.arguments.unwrap_or_default().into();
        Ok(match self.call(&request.name, arguments).await {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Err(text) => CallToolResult::error(vec![ContentBlock::text(text)]),
        }
        .into())
    }
}

fn definitions() -> Vec<Tool> {
    let text = |about: &str| json!({ "type": "string", "description": about });
    let path = text("From the project's root");
    let glob = text("Only paths that match, such as **/*.rs");
    let line = json!({ "type": "integer", "minimum": 1 });
    let tools = [
        (
            READ,
            "Reads a text file of the project, with line numbers.",
            json!({ "path": path, "first_line": line, "last_line": line }),
            json!(["path"]),
        ),
        (
            LIST,
            "Lists the project's files, or those beneath one directory.",
            json!({ "path": path, "glob": glob }),
            json!([]),
        ),
        (
            SEARCH,
            "Finds the lines of the project's files that match a regular expression.",
            json!({ "pattern": text("A regular expression"), "path": path, "glob": glob }),
            json!(["pattern"]),
        ),
    ];
    // Codex refuses a tool that does not say that it is read-only.
    let hints = ToolAnnotations::new().read_only(true).destructive(false).open_world(false);
    let tools = tools.into_iter().map(|(name, about, properties, required)| {
        let schema =
            [("type", json!("object")), ("properties", properties), ("required", required)];
        let schema: JsonObject = schema.into_iter().map(|(key, it)| (key.into(), it)).collect();
        Tool::new(name, about, schema).annotate(hints.clone())
    });
    tools.collect()
}

fn parse<T: DeserializeOwned>(arguments: Value) -> Result<T, String> {
    serde_json::from_value(arguments).map_err(|error| error.to_string())
}
