//! The tools that a session's page offers, and the way to call them.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use fumehood::frame::Untrusted;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::sync::{mpsc, oneshot};

const MAX_TOOLS: usize = 64;
/// Models take names of 64 bytes, and agents put `mcp__webmcp__` in front.
const MAX_NAME_BYTES: usize = 51;
const MAX_DEFINITION_BYTES: usize = 32 << 10;
/// A page may ask the visitor before it answers.
const CALL_TIMEOUT: Duration = Duration::from_secs(10 * 60);

#[derive(Default)]
pub struct Page(Mutex<Offer>);

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PageTool {
    pub name: String,
    pub description: Option<String>,
    #[serde(default)]
    pub input_schema: Map<String, Value>,
}

pub struct Call {
    pub id: String,
    pub tool: String,
    pub arguments: Value,
}

/// The page's result, or its error.
pub type ToolResult = Result<Untrusted<String>, Untrusted<String>>;

#[derive(Default)]
struct Offer {
    tools: BTreeMap<String, PageTool>,
    calls: Option<mpsc::Sender<Call>>,
    /// Not the socket's, since a page that lost its socket answers on the next one.
    unanswered: HashMap<String, oneshot::Sender<ToolResult>>,
    last_id: u64,
}

impl Page {
    /// Adds a tool, or replaces the one with its name.
    pub fn register(&self, mut tool: PageTool) -> Result<(), String> {
        let allowed = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.');
        if !(1..=MAX_NAME_BYTES).contains(&tool.name.len()) || !tool.name.bytes().all(allowed) {
            return Err(format!(
                "a tool's name is 1 to {MAX_NAME_BYTES} letters, digits, `_`, `-` and `.`"
            ));
        }
        if *tool.input_schema.entry("type").or_insert(json!("object")) != "object" {
            return Err("a tool's inputSchema must have the type \"object\"".into());
        }
        if tool.description.as_ref().map_or(0, String::len)
            + json!(tool.input_schema).to_string().len()
            > MAX_DEFINITION_BYTES
        {
            return Err(format!("a tool's definition may have {MAX_DEFINITION_BYTES} bytes"));
        }
        let tools = &mut self.offer().tools;
        if tools.len() >= MAX_TOOLS && !tools.contains_key(&tool.name) {
            return Err(format!("a page may have {MAX_TOOLS} tools"));
        }
        tools.insert(tool.name.clone(), tool);
        Ok(())
    }

    /// A session that has ended is kept for some minutes, and its tools can be large.
    pub fn clear(&self) {
        *self.offer() = Offer::default();
    }

    pub fn deregister(&self, name: &str) {
        self.offer().tools.remove(name);
    }

    /// The name of the first tool that `is_wanted` accepts.
    pub fn find(&self, is_wanted: impl Fn(&str) -> bool) -> Option<String> {
        self.offer().tools.keys().find(|name| is_wanted(name)).cloned()
    }

    pub fn tools(&self) -> Vec<PageTool> {
        self.offer().tools.values().cloned().collect()
    }

    pub fn has(&self, name: &str) -> bool {
        self.offer().tools.contains_key(name)
    }

    /// Receives calls from now on, in place of any earlier receiver.
    pub fn connect(&self) -> mpsc::Receiver<Call> {
        let (sender, receiver) = mpsc::channel(1);
        self.offer().calls = Some(sender);
        receiver
    }

    /// `None` means that the page has left or did not answer in time.
    pub async fn call(&self, tool: String, arguments: Value) -> Option<ToolResult> {
        let (reply, answer) = oneshot::channel();
        let (calls, id) = {
            let mut offer = self.offer();
            offer.last_id += 1;
            let id = offer.last_id.to_string();
            offer.unanswered.retain(|_, caller| !caller.is_closed());
            offer.unanswered.insert(id.clone(), reply);
            (offer.calls.clone()?, id)
        };
        let exchange = async move {
            calls.send(Call { id, tool, arguments }).await.ok()?;
            drop(calls);
            answer.await.ok()
        };
        tokio::time::timeout(CALL_TIMEOUT, exchange).await.ok()?
    }

    /// A late answer is no fault of the page's: the call timed out or was cancelled.
    pub fn answer(&self, id: &str, result: ToolResult) {
        if let Some(caller) = self.offer().unanswered.remove(id) {
            let _ = caller.send(result);
        }
    }

    fn offer(&self) -> MutexGuard<'_, Offer> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
