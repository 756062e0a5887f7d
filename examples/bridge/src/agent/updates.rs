//! What the agent says and asks during a session.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use agent_client_protocol::v1::schema::{
    ContentBlock, ContentChunk, PermissionOptionKind, RequestPermissionOutcome,
    RequestPermissionRequest, RequestPermissionResponse, SelectedPermissionOutcome, SessionUpdate,
};
use fumehood::redact::{Redactor, Stream};
use serde_json::{Value, json};

use super::SERVER;
use super::calls::{Calls, ToolUse};
use crate::session::Session;

pub struct Updates {
    session: Arc<Session>,
    redactor: Redactor,
    received: Mutex<Received>,
}

struct Received {
    answer: Text,
    thought: Text,
    calls: Calls,
    page_calls: usize,
}

/// Goes through one stream for a whole turn, so that a secret split across chunks is still found.
struct Text {
    event: &'static str,
    stream: Stream,
    redacted: Vec<u8>,
}

impl Updates {
    pub fn new(session: Arc<Session>, redactor: Redactor) -> Self {
        let [answer, thought] = ["chunk", "thought"].map(|event| Text::new(event, &redactor));
        let received = Received { answer, thought, calls: Calls::default(), page_calls: 0 };
        Self { session, redactor, received: Mutex::new(received) }
    }

    /// Only the text of answers and thoughts reaches the site: no plans, titles or paths.
    pub fn note(&self, update: SessionUpdate) {
        let Received { answer, thought, calls, .. } = &mut *self.received();
        match update {
            SessionUpdate::AgentMessageChunk(chunk) => answer.push(chunk, &self.session),
            SessionUpdate::AgentThoughtChunk(chunk) => thought.push(chunk, &self.session),
            SessionUpdate::ToolCall(call) => calls.start(&call.into()),
            SessionUpdate::ToolCallUpdate(call) => _ = calls.update(&call),
            _ => {}
        }
    }

    /// Sends what the redactor held back, at the end of a turn.
    pub fn flush(&self) {
        let Received { answer, thought, .. } = &mut *self.received();
        for text in [thought, answer] {
            text.stream.finish(&mut text.redacted);
            text.send(&self.session);
            *text = Text::new(text.event, &self.redactor);
        }
    }

    /// Allows a registered page tool once, and refuses all else.
    pub fn decide(&self, request: &RequestPermissionRequest) -> RequestPermissionResponse {
        let option = |kind| request.options.iter().find(|option| option.kind == kind);
        let mut received = self.received();
        let call = received.calls.ask(&request.tool_call);
        let named = call.tool.as_ref();
        let tool = named.and_then(|named| self.session.page.find(|name| named.is(SERVER, name)));
        let allow = tool.as_ref().and(option(PermissionOptionKind::AllowOnce));
        let allowed = allow.is_some();
        call.refused = !allowed;

        self.session.record_agent_event("permission", json!({ "tool": tool, "allowed": allowed }));
        let name = tool.map_or_else(|| "unknown".into(), |tool| full_name(&tool));
        self.session.emit("permission", &json!({ "toolName": name, "allow": allowed }));
        RequestPermissionResponse::new(match allow.or(option(PermissionOptionKind::RejectOnce)) {
            Some(option) => RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(
                option.option_id.clone(),
            )),
            None => RequestPermissionOutcome::Cancelled,
        })
    }

    /// Redacts a call's arguments, tells the site of it and gives its id, unless no turn is running.
    pub fn announce_call(&self, tool: &str, arguments: &mut Value) -> Option<String> {
        self.redactor.redact_json(arguments);
        let mut received = self.received();
        let id = (received.page_calls + 1).to_string();
        self.announce_status(&id, tool, "in_progress").then(|| {
            self.session.record_agent_event("tool_call", json!({ "tool": tool }));
            received.page_calls += 1;
            id
        })
    }

    pub fn announce_status(&self, id: &str, tool: &str, status: &str) -> bool {
        let name = full_name(tool);
        let call = json!({
            "toolCallId": id, "title": tool, "toolName": name, "kind": "other", "status": status,
        });
        self.session.emit("tool_call", &call)
    }

    pub fn tool_use(&self) -> ToolUse {
        let received = self.received();
        received.calls.tool_use(received.page_calls)
    }

    fn received(&self) -> MutexGuard<'_, Received> {
        self.received.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Text {
    fn new(event: &'static str, redactor: &Redactor) -> Self {
        Self { event, stream: redactor.stream(), redacted: Vec::new() }
    }

    fn push(&mut self, chunk: ContentChunk, session: &Session) {
        // A greeting outside a turn must not stay in the stream, to come out in the next answer.
        if let (ContentBlock::Text(chunk), Some(_)) = (chunk.content, session.turn()) {
            self.stream.push(chunk.text.as_bytes(), &mut self.redacted);
            self.send(session);
        }
    }

    fn send(&mut self, session: &Session) {
        // The redactor works on bytes, and may have held back the end of a character.
        let whole = match str::from_utf8(&self.redacted) {
            Err(cut) if cut.error_len().is_none() => cut.valid_up_to(),
            _ => self.redacted.len(),
        };
        if whole > 0 {
            session.emit(self.event, &json!(String::from_utf8_lossy(&self.redacted[..whole])));
            self.redacted.drain(..whole);
        }
    }
}

fn full_name(tool: &str) -> String {
    format!("mcp__{SERVER}__{tool}")
}
