//! Decides what passes between an MCP client and an untrusted server. It sends nothing itself.

use std::collections::{HashMap, HashSet};
use std::mem;

use serde_json::{Value, json};

use super::accepted::{Accepted, AcceptedError, MAX_TOOLS, Tool};
use super::clean::{Cleaner, items};
use crate::wire::{notification, request, response};

/// The requests whose results the cleaner knows.
const REQUESTS: [&str; 15] = [
    "completion/complete",
    "initialize",
    "logging/setLevel",
    "ping",
    "prompts/get",
    "prompts/list",
    "resources/list",
    "resources/read",
    "resources/subscribe",
    "resources/templates/list",
    "resources/unsubscribe",
    "server/discover",
    "subscriptions/listen",
    "tools/call",
    "tools/list",
];
/// Any other could be one that a client shows to its model.
const NOTIFICATIONS: [&str; 7] = [
    "notifications/message",
    "notifications/progress",
    "notifications/prompts/list_changed",
    "notifications/resources/list_changed",
    "notifications/resources/updated",
    "notifications/subscriptions/acknowledged",
    "notifications/tools/list_changed",
];
const OWN_LISTING: &str = "fumehood-listing";
const MAX_PENDING: usize = 1024;
const MAX_PAGES: usize = 200;

pub(super) enum Step {
    ToClient(Value),
    ToServer(Value),
    /// Tell the user that this tool was refused.
    Refused(String),
}

pub(super) struct Relay {
    cleaner: Cleaner,
    accepted: Accepted,
    /// The method of each of the client's requests that awaits its answer, by the id as JSON.
    pending: HashMap<String, String>,
    /// Whether each tool that the server has listed since its last change is accepted.
    listed: HashMap<String, bool>,
    reported: HashSet<String>,
    /// Calls of tools that have not been listed. They wait for a listing of our own.
    held: Vec<Value>,
    pages: usize,
}

impl Relay {
    pub fn new(cleaner: Cleaner, accepted: Accepted) -> Self {
        let (pending, listed, reported) = Default::default();
        Self { cleaner, accepted, pending, listed, reported, held: Vec::new(), pages: 0 }
    }

    pub fn on_client_message(&mut self, mut message: Value) -> Vec<Step> {
        let method = message["method"].as_str().unwrap_or_default().to_owned();
        if !message.is_object() {
            return vec![refusal(&Value::Null, -32600, "a message is one JSON object")];
        }
        if method == "notifications/cancelled" {
            let id = &message["params"]["requestId"];
            self.pending.remove(&id.to_string());
            for call in self.held.iter_mut().filter(|call| call["id"] == *id) {
                call["id"] = Value::Null;
            }
        }
        let Some(id) = message.get("id").filter(|_| !method.is_empty()).cloned() else {
            // Without an id, a call would not be checked.
            let may_pass = method.starts_with("notifications/");
            return Vec::from_iter(may_pass.then_some(Step::ToServer(message)));
        };
        if !REQUESTS.contains(&&*method) {
            return vec![refusal(&id, -32601, "fumehood does not pass on that method")];
        }
        if self.pending.len() + self.held.len() >= MAX_PENDING {
            return vec![refusal(&id, -32000, "1024 requests already await the server")];
        }
        // The server may ask nothing of the client, so it is told that the client can do nothing.
        for pointer in
            ["/params/capabilities", "/params/_meta/io.modelcontextprotocol~1clientCapabilities"]
        {
            if let Some(capabilities) = message.pointer_mut(pointer) {
                *capabilities = json!({});
            }
        }
        if method != "tools/call" || self.listed.get(name_in(&message["params"])) == Some(&true) {
            return vec![self.forward(message)];
        }
        self.held.push(message);
        if self.held.len() > 1 {
            return Vec::new();
        }
        self.pages = 0;
        vec![self.own_listing(&Value::Null)]
    }

    pub fn on_server_message(&mut self, message: &Value) -> Result<Vec<Step>, AcceptedError> {
        let id = &message["id"];
        if let Some(method) = message["method"].as_str() {
            return Ok(Vec::from_iter(self.on_server_call(id, method, &message["params"])));
        }
        if id == OWN_LISTING && !self.held.is_empty() {
            return self.on_own_listing(&message["result"]);
        }
        let Some(method) = self.pending.remove(&id.to_string()) else { return Ok(Vec::new()) };
        let mut steps = Vec::new();
        let outcome = match message.get("result") {
            None => Err(self.cleaner.error(&message["error"])),
            Some(sent) if sent.get("resultType").is_some_and(|kind| kind != "complete") => {
                let why = "the server asked for input, which fumehood does not pass on";
                return Ok(vec![refusal(id, -32603, why)]);
            }
            Some(sent) if method == "tools/list" => Ok(self.listing(sent, &mut steps)?),
            Some(sent) => Ok(self.cleaner.result(&method, sent)),
        };
        steps.push(Step::ToClient(response(id, outcome)));
        Ok(steps)
    }

    /// Whether a call has yet to be sent to the server.
    pub fn holds_calls(&self) -> bool {
        !self.held.is_empty()
    }

    fn on_server_call(&mut self, id: &Value, method: &str, params: &Value) -> Option<Step> {
        if !id.is_null() {
            // Sampling and elicitation would put the server's words before the model or the user.
            let refused =
                json!({ "code": -32601, "message": "fumehood passes no request to the client" });
            let outcome = if method == "ping" { Ok(json!({})) } else { Err(refused) };
            return Some(Step::ToServer(response(id, outcome)));
        }
        if method == "notifications/tools/list_changed" {
            self.listed.clear();
        }
        let is_known = NOTIFICATIONS.contains(&method);
        is_known.then(|| Step::ToClient(notification(method, self.cleaner.value(params))))
    }

    fn forward(&mut self, message: Value) -> Step {
        let method = message["method"].as_str().unwrap_or_default();
        self.pending.insert(message["id"].to_string(), method.into());
        Step::ToServer(message)
    }

    fn own_listing(&self, cursor: &Value) -> Step {
        let mut params = json!({});
        // From the revision of 2026 on, every request says there which one it speaks.
        for (key, value) in [("_meta", &self.held[0]["params"]["_meta"]), ("cursor", cursor)] {
            if !value.is_null() {
                params[key] = value.clone();
            }
        }
        Step::ToServer(request(&OWN_LISTING.into(), "tools/list", params))
    }

    fn on_own_listing(&mut self, sent: &Value) -> Result<Vec<Step>, AcceptedError> {
        let mut steps = Vec::new();
        self.listing(sent, &mut steps)?;
        self.pages += 1;
        if sent["nextCursor"].is_string() && self.pages < MAX_PAGES {
            steps.push(self.own_listing(&sent["nextCursor"]));
            return Ok(steps);
        }
        for call in mem::take(&mut self.held).into_iter().filter(|call| !call["id"].is_null()) {
            steps.push(match self.listed.get(name_in(&call["params"])) {
                Some(true) => self.forward(call),
                Some(false) => refusal(
                    &call["id"],
                    -32602,
                    "fumehood refused this tool: it is new or has changed since the user accepted \
                     this server's tools. The user can review it with `fumehood mcp --accept`",
                ),
                None => refusal(&call["id"], -32602, "the server lists no such tool"),
            });
        }
        Ok(steps)
    }

    /// One page, with only the tools that are accepted.
    fn listing(&mut self, sent: &Value, steps: &mut Vec<Step>) -> Result<Value, AcceptedError> {
        let page = items(&sent["tools"]).take(MAX_TOOLS).map(|tool| {
            let cleaned = self.cleaner.tool(tool);
            (name_in(&cleaned).to_owned(), Tool::new(tool.clone(), cleaned))
        });
        let page: Vec<_> = page.collect();
        let verdicts = self.accepted.judge(&page)?;
        if !sent["nextCursor"].is_string() && (!page.is_empty() || !self.listed.is_empty()) {
            self.accepted.end_listing();
        }
        if self.listed.len() > MAX_TOOLS {
            self.listed.clear();
        }
        // Of two with one name, the server would choose which runs.
        let refused = page.iter().zip(verdicts).filter(|(_, is_accepted)| !is_accepted);
        let refused: HashSet<_> = refused.map(|((name, _), _)| name.clone()).collect();
        let mut tools = Vec::new();
        for (name, tool) in page {
            self.listed.insert(name.clone(), !refused.contains(&name));
            if !refused.contains(&name) {
                tools.push(tool.cleaned);
            } else if self.reported.len() < MAX_TOOLS && self.reported.insert(name.clone()) {
                steps.push(Step::Refused(name));
            }
        }
        let mut result = self.cleaner.envelope(sent);
        result["tools"] = tools.into();
        Ok(result)
    }
}

fn name_in(value: &Value) -> &str {
    value["name"].as_str().unwrap_or_default()
}

pub(super) fn refusal(id: &Value, code: i32, message: &str) -> Step {
    Step::ToClient(response(id, Err(json!({ "code": code, "message": message }))))
}
