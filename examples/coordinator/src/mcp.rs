//! The everyday verbs as MCP tools. Who is calling is settled at launch; no request can name another.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::address::Address;
use crate::claim::{release, take};
use crate::client::Conversation;
use crate::error::{Error, Result};
use crate::report::{self, Report};
use crate::session::{self, Identity, Opener};
use crate::store::Store;
use crate::{inbox, lifetime, process, program, send, status, work};

/// A client that restarts its server may start the new one before the old one has ended.
const HANDOVER: Duration = Duration::from_secs(3);

/// Serve MCP on standard input and output, as --participant or as an existing session
#[derive(clap::Args)]
pub struct Mcp {
    /// Attach under this name, and detach when the client leaves
    #[arg(long, value_name = "NAME")]
    participant: Option<String>,
    /// The directory that claims stay within; by default the checkout around the current directory
    #[arg(long, requires = "participant", value_name = "DIR")]
    workspace: Option<PathBuf>,
    /// Act as the session that the hooks opened in the Codex that starts this server
    #[arg(long, conflicts_with = "participant")]
    codex: bool,
}

enum Acting {
    As(Identity),
    /// For the client with this process. One Codex can have several conversations, and each call
    /// says which is its own, but that can never choose one of another process.
    For(String),
}

type Run = Box<dyn Fn(&mut Store, &Identity, Value) -> Result<Report> + Send + Sync>;

struct Server {
    store: Arc<Mutex<Store>>,
    acting: Acting,
    tools: Vec<(Tool, Run)>,
    instructions: String,
}

pub fn serve(mut store: Store, given: Option<Identity>, mcp: Mcp) -> Result<()> {
    let mut instructions = report::framer()?.preamble().to_owned();
    let acting = match (&mcp.participant, given, mcp.codex) {
        (Some(name), None, false) => {
            let (name, identity) = attach(&mut store, &name.parse()?, &mcp)?;
            instructions += &format!("\nOther agents can reach you as `{}`.", name.as_str());
            Acting::As(identity)
        }
        (None, Some(identity), false) => {
            Acting::As(identity.act(&mut store, |_, _| Ok(identity.clone()))?)
        }
        (None, None, true) => Acting::For(process::of_client().ok_or_else(|| {
            Error::Failed("cannot see the process that started this server, in /proc".into())
        })?),
        _ => {
            return Err(Error::Usage(
                "give one of --participant, --codex, or --session with --generation".into(),
            ));
        }
    };
    let own = match &acting {
        Acting::As(identity) if mcp.participant.is_some() => Some(identity.clone()),
        _ => None,
    };
    let store = Arc::new(Mutex::new(store));
    let server = Server { store: store.clone(), acting, tools: tools(), instructions };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let served = runtime.block_on(async {
        let running = server.serve(rmcp::transport::stdio()).await.ok()?;
        running.waiting().await.ok()
    });
    // A read of standard input may still be pending, and cannot be cancelled.
    runtime.shutdown_background();
    if let Some(identity) = own {
        // If a newer session has the name by now, this fails and rightly changes nothing.
        let mut store = store.lock().unwrap_or_else(PoisonError::into_inner);
        let _ = identity.act(&mut store, session::close);
    }
    served.map(drop).ok_or_else(|| Error::Failed("the client did not open an MCP session".into()))
}

/// A client that another started reads the same settings, so the name may be in use.
fn attach(store: &mut Store, name: &Address, mcp: &Mcp) -> Result<(Address, Identity)> {
    let workspace = session::chosen_workspace(mcp.workspace.as_deref())?;
    store.check_whole()?;
    let is_used = |db: &rusqlite::Connection| {
        Ok(lifetime::holder(db, name)?.is_some_and(|holder| holder.process.is_some()))
    };
    let started = Instant::now();
    while store.transact(is_used)? && started.elapsed() < HANDOVER {
        std::thread::sleep(Duration::from_millis(100));
    }
    store.transact(|db| {
        let name = if is_used(db)? { lifetime::name_beside(db, name)? } else { name.clone() };
        let opener = Opener { process: process::own(), ..Opener::default() };
        let identity = session::open(db, &name, &workspace, &opener)?;
        Ok((name, identity))
    })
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

impl Server {
    fn identity(&self, store: &mut Store, conversation: Option<&Value>) -> Result<Identity> {
        let process = match &self.acting {
            Acting::As(identity) => return Ok(identity.clone()),
            Acting::For(process) => Some(process.clone()),
        };
        let id = conversation.and_then(Value::as_str).unwrap_or_default().into();
        let conversation = Conversation { id, process };
        store.transact(|db| Identity::of_process(db, &conversation))?.ok_or_else(|| {
            Error::Usage(
                "the coordinator's hooks have opened no session for this conversation; the user can \
                 check in /hooks that they are trusted"
                    .into(),
            )
        })
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new(program::NAME, env!("CARGO_PKG_VERSION")))
            .with_instructions(&self.instructions)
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
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Some((_, run)) = self.tools.iter().find(|(tool, _)| tool.name == request.name) else {
            return Err(ErrorData::invalid_params("there is no such tool", None));
        };
        let mut store = self.store.lock().unwrap_or_else(PoisonError::into_inner);
        let arguments = request.arguments.unwrap_or_default().into();
        let identity = self.identity(&mut store, context.meta.get("sessionId"));
        let result = match identity.and_then(|identity| run(&mut store, &identity, arguments)) {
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
