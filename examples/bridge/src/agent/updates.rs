//! What the agent says and asks during a session.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use agent_client_protocol::v1::schema::{
    ContentBlock, ContentChunk, PermissionOptionKind, RequestPermissionOutcome,
    RequestPermissionRequest, RequestPermissionResponse, SelectedPermissionOutcome, SessionUpdate,
    ToolCallStatus, ToolCallUpdate, ToolKind,
};
use fumehood::agent::Profile;
use fumehood::redact::{Redactor, Stream};
use serde_json::{Value, json};

use super::SERVER;
use crate::session::Session;

pub struct Updates {
    session: Arc<Session>,
    redactor: Redactor,
    profile: Profile,
    received: Mutex<Received>,
}

/// The tools that ran in a session.
pub struct ToolUse {
    /// Calls that reached the page.
    pub page_calls: usize,
    /// Other calls, by the agent's own account.
    pub other_calls: usize,
}

struct Received {
    /// One stream for the whole turn, so that a secret split across chunks is still found.
    answer: Stream,
    redacted: Vec<u8>,
    reported: BTreeMap<String, Reported>,
    page_calls: usize,
}

#[derive(Default)]
struct Reported {
    plainly_foreign: bool,
    refused: bool,
    completed: bool,
}

impl Updates {
    pub fn new(session: Arc<Session>, redactor: Redactor, profile: Profile) -> Self {
        let (answer, reported) = (redactor.stream(), BTreeMap::new());
        let received =
            Mutex::new(Received { answer, redacted: Vec::new(), reported, page_calls: 0 });
        Self { session, redactor, profile, received }
    }

    /// Only the answer's text reaches the site: no thoughts, plans, titles or paths.
    pub fn note(&self, update: SessionUpdate) {
        match update {
            SessionUpdate::AgentMessageChunk(ContentChunk {
                content: ContentBlock::Text(chunk),
                ..
            }) => self.forward(|answer, redacted| answer.push(chunk.text.as_bytes(), redacted)),
            SessionUpdate::ToolCall(call) => self.report(&call.into()),
            SessionUpdate::ToolCallUpdate(call) => self.report(&call),
            _ => {}
        }
    }

    /// Sends what the redactor held back, at the end of a turn.
    pub fn flush(&self) {
        self.forward(|answer, redacted| {
            std::mem::replace(answer, self.redactor.stream()).finish(redacted);
        });
    }

    /// Allows a registered page tool once, and refuses all else.
    pub fn decide(&self, request: &RequestPermissionRequest) -> RequestPermissionResponse {
        let call = &request.tool_call;
        let option = |kind| request.options.iter().find(|option| option.kind == kind);
        let tool = self.page_tool(call);
        let allow = tool.and(option(PermissionOptionKind::AllowOnce));
        self.session
            .record_agent_event("permission", json!({ "tool": tool, "allowed": allow.is_some() }));
        self.received().reported.entry(call.tool_call_id.to_string()).or_default().refused =
            allow.is_none();
        RequestPermissionResponse::new(match allow.or(option(PermissionOptionKind::RejectOnce)) {
            Some(option) => RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(
                option.option_id.clone(),
            )),
            None => RequestPermissionOutcome::Cancelled,
        })
    }

    /// Redacts a call's arguments and tells the site of it, unless no turn is running.
    pub fn announce_call(&self, tool: &str, arguments: &mut Value) -> bool {
        self.redactor.redact_json(arguments);
        let sent = self.session.emit("tool_call", &json!({ "tool": tool, "arguments": arguments }));
        if sent {
            self.session.record_agent_event("tool_call", json!({ "tool": tool }));
            self.received().page_calls += 1;
        }
        sent
    }

    /// Many agents name a call only by its title, so those are counted against the page's calls.
    pub fn tool_use(&self) -> ToolUse {
        let Received { reported, page_calls, .. } = &*self.received();
        let ran = reported.values().filter(|call| call.completed || !call.refused);
        let (foreign, unsure): (Vec<&Reported>, Vec<_>) =
            ran.partition(|call| call.plainly_foreign);
        let other_calls = foreign.len() + unsure.len().saturating_sub(*page_calls);
        ToolUse { page_calls: *page_calls, other_calls }
    }

    /// The registered tool that a call names in a field that the adapter sets, not the model.
    fn page_tool<'a>(&self, call: &'a ToolCallUpdate) -> Option<&'a str> {
        let in_meta = call.meta.as_ref().and_then(|meta| self.profile.acp_tool(meta));
        let in_name = || call.fields.name.as_ref()?.strip_prefix("mcp__")?.split_once("__");
        let (server, tool) = in_meta.or_else(in_name)?;
        (server == SERVER && self.session.page.has(tool)).then_some(tool)
    }

    fn report(&self, call: &ToolCallUpdate) {
        let acts_locally = call.fields.kind.is_some_and(|kind| kind != ToolKind::Other);
        let mut received = self.received();
        let reported = received.reported.entry(call.tool_call_id.to_string()).or_default();
        reported.plainly_foreign |= acts_locally && self.page_tool(call).is_none();
        reported.completed |= call.fields.status == Some(ToolCallStatus::Completed);
    }

    fn forward(&self, feed: impl FnOnce(&mut Stream, &mut Vec<u8>)) {
        let Received { answer, redacted, .. } = &mut *self.received();
        feed(answer, redacted);
        // The redactor works on bytes, and may have held back the end of a character.
        let whole = match str::from_utf8(redacted) {
            Err(cut) if cut.error_len().is_none() => cut.valid_up_to(),
            _ => redacted.len(),
        };
        if whole > 0 {
            let text = String::from_utf8_lossy(&redacted[..whole]);
            self.session.emit("chunk", &json!({ "text": text }));
            redacted.drain(..whole);
        }
    }

    fn received(&self) -> MutexGuard<'_, Received> {
        self.received.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
