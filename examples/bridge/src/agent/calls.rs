//! The tool calls that an agent reports, each put together from the messages that have its id.

use std::collections::HashMap;
use std::fmt;

use agent_client_protocol::v1::schema::{ToolCallStatus, ToolCallUpdate, ToolKind};
use fumehood::agent::AcpTool;
use serde_json::json;

use super::SERVER;

const MAX_TITLE_CHARS: usize = 80;

#[derive(Default)]
pub struct Calls {
    all: Vec<Call>,
    /// Positions in `all`, by id.
    latest: HashMap<String, usize>,
}

#[derive(Clone, Default)]
pub struct Call {
    pub tool: Option<AcpTool>,
    pub refused: bool,
    kind: Option<ToolKind>,
    status: Option<ToolCallStatus>,
    /// The model's words, which are only ever shown.
    title: String,
}

/// The tools that ran in a session.
pub struct ToolUse {
    /// Calls that reached the page.
    pub page_calls: usize,
    /// Other calls that ran, by the agent's own account.
    pub others: Vec<Call>,
    pub refused: Vec<Call>,
}

impl Calls {
    /// A `tool_call`, which is a new call even if its id was used before.
    pub fn start(&mut self, message: &ToolCallUpdate) {
        let id = message.tool_call_id.to_string();
        // Some agents ask before they report the call, and some report it twice.
        let is_another = |earlier: &Call| {
            earlier.has_ended()
                || (earlier.status.is_some() && earlier.tool != AcpTool::of(&json!(message)))
        };
        if self.latest.get(&id).is_some_and(|&earlier| is_another(&self.all[earlier])) {
            self.latest.remove(&id);
        }
        self.update(message).status.get_or_insert(ToolCallStatus::Pending);
    }

    /// A permission request, which may have nothing but the id of a call that has not ended.
    pub fn ask(&mut self, message: &ToolCallUpdate) -> &mut Call {
        let id = message.tool_call_id.to_string();
        // A model can choose ids, so a page tool's must not carry over to another call.
        let is_another = |earlier: &Call| {
            earlier.has_ended()
                || message.fields.kind.is_some_and(|kind| kind != earlier.kind.unwrap_or_default())
        };
        if self.latest.get(&id).is_some_and(|&earlier| is_another(&self.all[earlier])) {
            self.latest.remove(&id);
        }
        self.update(message)
    }

    pub fn update(&mut self, message: &ToolCallUpdate) -> &mut Call {
        let position = *self.latest.entry(message.tool_call_id.to_string()).or_insert_with(|| {
            self.all.push(Call::default());
            self.all.len() - 1
        });
        let (call, fields) = (&mut self.all[position], &message.fields);
        call.tool = AcpTool::of(&json!(message)).or(call.tool.take());
        call.kind = fields.kind.or(call.kind);
        call.status = fields.status.or(call.status);
        if let Some(title) = &fields.title {
            call.title = title.chars().take(MAX_TITLE_CHARS).collect();
        }
        call
    }

    /// Many agents name a call only by its title, so those are counted against the page's calls.
    pub fn tool_use(&self, page_calls: usize) -> ToolUse {
        let (ran, refused): (Vec<_>, Vec<_>) = (self.all.iter().cloned())
            .partition(|call| !call.refused || call.status == Some(ToolCallStatus::Completed));
        let (mut others, mut unnamed, mut unexplained) = (Vec::new(), Vec::new(), page_calls);
        for call in ran {
            match &call.tool {
                Some(AcpTool::ToolSearch) => {}
                Some(AcpTool::Mcp { server, .. }) if server == SERVER => {
                    unexplained = unexplained.saturating_sub(1);
                }
                None if call.kind.unwrap_or_default() == ToolKind::Other => unnamed.push(call),
                _ => others.push(call),
            }
        }
        others.extend(unnamed.into_iter().skip(unexplained));
        ToolUse { page_calls, others, refused }
    }
}

impl Call {
    fn has_ended(&self) -> bool {
        matches!(self.status, Some(ToolCallStatus::Completed | ToolCallStatus::Failed))
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.tool {
            Some(tool) => write!(f, "the tool {:?}", tool.to_string()),
            None => write!(f, "a call with no tool name, only the title {:?}", self.title),
        }
    }
}
