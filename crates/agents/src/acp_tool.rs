//! Which tool an Agent Client Protocol tool call is for. Each agent says so in its own way.

use std::fmt;

use serde_json::Value;

/// Claude Code's and Mistral Vibe's tools for finding other tools, which act on nothing.
const TOOL_SEARCHES: [&str; 2] = ["ToolSearch", "search_tool_functions"];

/// The tool that an ACP tool call names.
///
/// ```
/// use fumehood_agents::AcpTool;
/// use serde_json::json;
///
/// let call = json!({ "toolCallId": "1", "_meta": { "tool_name": "mcp_shop.add_item" } });
/// assert!(AcpTool::of(&call).is_some_and(|tool| tool.is("shop", "add-item")));
/// assert_eq!(AcpTool::of(&json!({ "toolCallId": "2", "title": "mcp__shop__add_item" })), None);
/// ```
///
/// # Security
///
/// Only fields that the adapter sets are read. Grant a permission on this, never on the call's
/// title, which the model can choose.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AcpTool {
    /// A tool of an MCP server.
    Mcp {
        /// The server's name.
        server: String,
        /// The tool's name, in which the agent may have changed the punctuation.
        tool: String,
    },
    /// A search among the agent's tools, which some agents need before they call an MCP tool.
    ToolSearch,
    /// Any other tool, by the agent's name for it.
    BuiltIn(String),
}

impl AcpTool {
    /// Reads a `tool_call` or `tool_call_update`, or a permission request's `toolCall`. `None` if it
    /// names no tool: an earlier message with the same `toolCallId` may have done so.
    pub fn of(call: &Value) -> Option<Self> {
        let meta = &call["_meta"];
        if meta["is_mcp_tool_call"] == true {
            // Codex's adapter wraps the model's arguments in `rawInput`. Antigravity's does not, so
            // there the model chooses its members, and the adapter names the tool in `_meta.mcp`.
            let named = meta.get("mcp").unwrap_or(&call["rawInput"]);
            return Some(Self::mcp((named["server"].as_str()?, named["tool"].as_str()?)));
        }
        let names = [&meta["claudeCode"]["toolName"], &meta["tool_name"], &call["name"]];
        let name = names.into_iter().find_map(Value::as_str)?;
        let as_claude = name.strip_prefix("mcp__").and_then(|rest| rest.split_once("__"));
        let as_vibe = name.strip_prefix("mcp_").and_then(|rest| rest.split_once('.'));
        Some(match as_claude.or(as_vibe) {
            Some(parts) => Self::mcp(parts),
            None if TOOL_SEARCHES.contains(&name) => Self::ToolSearch,
            None => Self::BuiltIn(name.into()),
        })
    }

    /// Whether this is that server's tool. Punctuation in the tool's name is ignored, since agents
    /// rewrite it to make an identifier.
    pub fn is(&self, server: &str, tool: &str) -> bool {
        let letters = |name: &str| name.replace(['-', '.', '_'], "");
        matches!(self, Self::Mcp { server: its_server, tool: its_tool }
            if its_server == server && letters(its_tool) == letters(tool))
    }

    fn mcp((server, tool): (&str, &str)) -> Self {
        Self::Mcp { server: server.into(), tool: tool.into() }
    }
}

impl fmt::Display for AcpTool {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mcp { server, tool } => write!(formatter, "mcp__{server}__{tool}"),
            Self::ToolSearch => formatter.write_str("tool search"),
            Self::BuiltIn(name) => formatter.write_str(name),
        }
    }
}
