//! The two tools: their schemas, and the calls behind them.

use std::io;

use fumehood_untrusted_frame::Framer;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    JsonObject, ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
    ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::reply;
use crate::{Ecosystem, GetError, Id, Osv, Status};

const QUERY: &str = "query";
const GET: &str = "get_vulnerability";

#[derive(Clone, Debug)]
pub(super) struct Tools {
    osv: Osv,
    framer: Framer,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct QueryArguments {
    ecosystem: Ecosystem,
    name: String,
    version: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GetArguments {
    id: Id,
}

impl Tools {
    pub fn new(osv: Osv) -> io::Result<Self> {
        Ok(Self { osv, framer: Framer::new().map_err(io::Error::other)? })
    }

    fn definitions(&self) -> [Tool; 2] {
        let (packages, ids) = if self.osv.is_scoped() {
            (
                " Only public packages in the project's lockfiles can be asked about, at their locked version or at a \
                 fixed version that this tool gave.",
                " Only ids that `query` returned can be fetched.",
            )
        } else {
            ("", "")
        };
        let query = format!(
            "Lists known vulnerabilities of one exact package version, from OSV. The reply starts with clean, affected \
             or incomplete; incomplete does not mean safe.{packages}"
        );
        let text = |max: usize, about: &str| json!({ "type": "string", "maxLength": max, "description": about });
        let query_arguments = [
            ("ecosystem", json!({ "type": "string", "enum": Ecosystem::ALL })),
            (
                "name",
                text(256, "The package's name; for Go, a module's or a package's path, or stdlib"),
            ),
            ("version", text(128, "One exact version such as 1.2.3, never a range")),
        ];
        let get = format!("Gives one advisory's details, affected ranges and links.{ids}");
        let get_arguments = [("id", text(100, "An advisory id such as GHSA-35jh-r3h4-6jhm"))];
        let hints = ToolAnnotations::new().read_only(true).destructive(false).idempotent(true);
        [
            Tool::new(QUERY, query, closed_schema(&query_arguments)),
            Tool::new(GET, get, closed_schema(&get_arguments)),
        ]
        .map(|tool| tool.annotate(hints.clone().open_world(self.osv.is_online())))
    }

    async fn query(&self, arguments: Option<JsonObject>) -> Result<String, String> {
        let QueryArguments { ecosystem, name, version } = parse(arguments)?;
        let report = self
            .osv
            .query(ecosystem, &name, &version)
            .await
            .map_err(|why| format!("refused: {why}"))?;
        let text = reply::report(&report, &self.framer);
        if report.status() == Status::Incomplete { Err(text) } else { Ok(text) }
    }

    async fn get(&self, arguments: Option<JsonObject>) -> Result<String, String> {
        let GetArguments { id } = parse(arguments)?;
        match self.osv.get(&id).await {
            Ok(advisory) => Ok(reply::advisory(&advisory, &self.framer)),
            Err(GetError::Refused(why)) => Err(format!("refused: {why}")),
            Err(GetError::Incomplete(gap)) => Err(format!("incomplete: {}", reply::gap(&gap))),
            Err(error @ GetError::NotFound(_)) => Err(error.to_string()),
        }
    }
}

impl ServerHandler for Tools {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("fumehood-osv", env!("CARGO_PKG_VERSION")))
            .with_instructions(self.framer.preamble())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.definitions().into()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let call = async {
            match &*request.name {
                QUERY => Ok(self.query(request.arguments).await),
                GET => Ok(self.get(request.arguments).await),
                _ => Err(ErrorData::invalid_params(
                    format!("the only tools are {QUERY} and {GET}"),
                    None,
                )),
            }
        };
        let outcome = context.ct.run_until_cancelled(call).await;
        // Text only: some clients hand structured content to the model in place of the text, and so without its frame.
        Ok(match outcome
            .ok_or_else(|| ErrorData::internal_error("the call was cancelled", None))??
        {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Err(text) => CallToolResult::error(vec![ContentBlock::text(text)]),
        }
        .into())
    }
}

fn closed_schema(properties: &[(&str, Value)]) -> JsonObject {
    let required: Vec<_> = properties.iter().map(|(name, _)| *name).collect();
    let properties: JsonObject =
        properties.iter().map(|(name, schema)| ((*name).into(), schema.clone())).collect();
    JsonObject::from_iter([
        ("type".into(), "object".into()),
        ("properties".into(), properties.into()),
        ("required".into(), required.into()),
        ("additionalProperties".into(), false.into()),
    ])
}

fn parse<T: DeserializeOwned>(arguments: Option<JsonObject>) -> Result<T, String> {
    serde_json::from_value(arguments.unwrap_or_default().into())
        .map_err(|error| format!("refused: {}", crate::text::line(&error.to_string(), 300)))
}
