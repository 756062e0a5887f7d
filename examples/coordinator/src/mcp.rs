//! The everyday verbs as MCP tools. Who is calling is settled at launch; no request can change it.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::claim::{release, take};
use crate::error::{Error, Result};
use crate::report::{self, Report};
use crate::session::{self, Identity};
use crate::store::Store;
use crate::{inbox, program, send, status, work};

/// Serve MCP on standard input and output, as --participant or as an existing session
#[derive(clap::Args)]
pub struct Mcp {
    /// Attach under this name, and detach when the client leaves
    #[arg(long, value_name = "NAME")]
    participant: Option<String>,
    /// The directory that claims stay within; by default the checkout around the current directory
    #[arg(long, requires = "participant", value_name = "DIR")]
    workspace: Option<PathBuf>,
}

type Run = Box<dyn Fn(&mut Store, &Identity, Value) -> Result<Report> + Send + Sync>;

struct Server {
    store: Arc<Mutex<Store>>,
    identity: Identity,
    tools: Vec<(Tool, Run)>,
    preamble: &'static str,
}

pub fn serve(mut store: Store, given: Option<Identity>, mcp: Mcp) -> Result<()> {
    let identity = match (&mcp.participant, given) {
        (Some(name), None) => session::attach(&mut store, name, mcp.workspace.as_deref())?,
        (None, Some(identity)) => identity.act(&mut store, |_, _| Ok(identity.clone()))?,
        _ => {
            return Err(Error::Usage(
                "give either --participant, or --session and --generation".into(),
            ));
        }
    };
    let store = Arc::new(Mutex::new(store));
    let preamble = report::framer()?.preamble();
    let server =
        Server { store: store.clone(), identity: identity.clone(), tools: tools(), preamble };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let served = runtime.block_on(async {
        let running = server.serve(rmcp::transport::stdio()).await.ok()?;
        running.waiting().await.ok()
    });
    // A read of standard input may still be pending, and cannot be cancelled.
    runtime.shutdown_background();
    if mcp.participant.is_some() {
        // If a newer session has the name by now, this fails and rightly changes nothing.
        let mut store = store.lock().unwrap_or_else(PoisonError::into_inner);
        let _ = identity.act(&mut store, session::close);
    }
    served.map(drop).ok_or_else(|| Error::Failed("the client did not open an MCP session".into()))
}

fn tools() -> Vec<(Tool, Run)> {
    vec![
        tool("message", send::send),
        tool("inbox", |store, identity, inbox| {
            let mut reply = Report::new("", Value::Null);
            inbox::read(store, identity, inbox, |report| {
                reply = report;
                Ok(())
            })?;
            Ok(text_only(reply))
        }),
        tool("reply", send::reply),
        tool("ack", inbox::acknowledge),
        tool("claim", take::take),
        tool("release", release::own),
        tool("work", work::start),
        tool("finish", work::finish),
        tool("status", |store, identity, status| {
            status::show(store, Some(identity), status).map(text_only)
        }),
    ]
}

/// The schema and description come from the type that the command line parses too.
fn tool<Arguments: DeserializeOwned + JsonSchema + 'static>(
    name: &'static str,
    run: fn(&mut Store, &Identity, Arguments) -> Result<Report>,
) -> (Tool, Run) {
    let mut schema = std::mem::take(schemars::schema_for!(Arguments).ensure_object());
    schema.remove("title");
    let description = schema.remove("description").unwrap_or_default();
    let tool = Tool::new(name, description.as_str().unwrap_or(name).to_owned(), schema);
    let run = move |store: &mut Store, identity: &Identity, arguments| {
        let arguments = serde_json::from_value(arguments)
            .map_err(|error| Error::Usage(format!("bad arguments: {:.300}", error.to_string())))?;
        run(store, identity, arguments)
    };
    (tool, Box::new(run))
}

/// Some clients show the model structured content in place of text, and frames belong in text.
fn text_only(report: Report) -> Report {
    Report::new(report.text, Value::Null)
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new(program::NAME, env!("CARGO_PKG_VERSION")))
            .with_instructions(self.preamble)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(
            self.tools.iter().map(|(tool, _)| tool.clone()).collect(),
        ))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Some((_, run)) = self.tools.iter().find(|(tool, _)| tool.name == request.name) else {
            return Err(ErrorData::invalid_params("there is no such tool", None));
        };
        let mut store = self.store.lock().unwrap_or_else(PoisonError::into_inner);
        let arguments = request.arguments.unwrap_or_default().into();
        let result = match run(&mut store, &self.identity, arguments) {
            Ok(Report { text, json }) => {
                let mut result = CallToolResult::success(vec![ContentBlock::text(text)]);
                result.structured_content = Some(json).filter(Value::is_object);
                result
            }
            Err(error) => CallToolResult::error(vec![ContentBlock::text(error.printable())]),
        };
        Ok(result.into())
    }
}
