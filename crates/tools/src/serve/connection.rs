//! Reads requests, runs each as a task, and writes exactly one response for each.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use fumehood_untrusted_frame::Framer;
use serde_json::{Map, Value, json};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::mpsc;
use tokio::task::{self, AbortHandle, JoinError, JoinSet};

use super::client::Client;
use super::failure::{Code, Failure};
use super::sessions::Sessions;
use super::{MAX_MESSAGE_BYTES, PROTOCOL, Result, Server, blocking, text};
use crate::Definition;
use crate::wire::{self, Lines, TooLong};

const MAX_REQUESTS: usize = 4096;
const MAX_BYTES_IN_PROGRESS: usize = 512 << 20;
const MAX_ID_BYTES: usize = 256;

pub(super) struct Connection {
    sessions: Arc<Sessions>,
    client: Client,
    unsent: mpsc::UnboundedReceiver<Value>,
    framer: Framer,
    has_greeted: bool,
    tasks: JoinSet<Result>,
    running: HashMap<task::Id, Running>,
}

struct Running {
    id: Value,
    bytes: usize,
    task: AbortHandle,
}

impl Connection {
    pub fn new(server: Server) -> io::Result<Self> {
        let (client, unsent) = Client::new();
        Ok(Self {
            sessions: Arc::new(Sessions::new(server, client.clone())),
            client,
            unsent,
            framer: Framer::new().map_err(io::Error::other)?,
            has_greeted: false,
            tasks: JoinSet::new(),
            running: HashMap::new(),
        })
    }

    /// While a write waits, nothing is read, so a client that does not read cannot pile up replies.
    pub async fn serve(
        mut self,
        input: impl AsyncRead + Unpin,
        mut output: impl AsyncWrite + Unpin,
    ) -> io::Result<()> {
        let (mut lines, mut has_input) = (Lines::new(input, MAX_MESSAGE_BYTES), true);
        while has_input || !self.tasks.is_empty() {
            let message = tokio::select! {
                line = lines.next(), if has_input => match line? {
                    Some(line) => self.receive(line),
                    None => {
                        has_input = false;
                        self.sessions.end_all();
                        None
                    }
                },
                message = self.unsent.recv() => message,
                Some(ended) = self.tasks.join_next_with_id() => {
                    // A request's output comes before its response.
                    for _ in 0..self.unsent.len() {
                        if let Ok(message) = self.unsent.try_recv() {
                            wire::send(&mut output, &message).await?;
                        }
                    }
                    self.finish(ended)
                }
            };
            if let Some(message) = message {
                wire::send(&mut output, &message).await?;
            }
        }
        Ok(())
    }

    /// Gives the response, if there is one at once.
    fn receive(&mut self, line: std::result::Result<Vec<u8>, TooLong>) -> Option<Value> {
        let refuse = |code, why: &str| Some(respond(&Value::Null, Err(Failure::new(code, why))));
        let Ok(line) = line else { return refuse(Code::Limit, "a message is at most 96 MiB") };
        let mut message = match serde_json::from_slice(&line) {
            Ok(message @ Value::Object(_)) => message,
            Ok(_) => {
                return refuse(Code::NotARequest, "a message is one object; there are no batches");
            }
            Err(why) => return refuse(Code::NotJson, &format!("the message is not JSON: {why}")),
        };
        let id = match message.get("id") {
            None => None,
            Some(id @ (Value::Number(_) | Value::String(_)))
                if id.to_string().len() <= MAX_ID_BYTES =>
            {
                Some(id.clone())
            }
            Some(_) => return refuse(Code::NotARequest, "an id is a number or a short string"),
        };
        if message.get("method").is_none()
            && message.get("result").or(message.get("error")).is_some()
        {
            self.client.take_answer(&message);
            return None;
        }
        let params = match message["params"].take() {
            Value::Null => Map::new().into(),
            params => params,
        };
        let (Some(method), Some("2.0")) = (message["method"].as_str(), message["jsonrpc"].as_str())
        else {
            let failure =
                Failure::new(Code::NotARequest, r#"a request has "jsonrpc": "2.0" and a method"#);
            return Some(respond(&id.unwrap_or_default(), Err(failure)));
        };
        let Some(id) = id else {
            if method == "cancel"
                && let Some(running) = self.running.values().find(|it| it.id == params["request"])
            {
                running.task.abort();
            }
            return None;
        };
        let outcome = match method {
            "hello" => self.hello(&params),
            _ => Err(self.start(&id, method.into(), params, line.len()).err()?),
        };
        Some(respond(&id, outcome))
    }

    fn hello(&mut self, params: &Value) -> Result {
        if params["protocol"] != PROTOCOL {
            let why = format!(
                "this fumehood speaks protocol {PROTOCOL}; install one release at both ends"
            );
            return Err(Failure::new(Code::Protocol, why));
        }
        self.has_greeted = true;
        Ok(json!({
            "protocol": PROTOCOL,
            "version": env!("CARGO_PKG_VERSION"),
            "limits": { "message_bytes": MAX_MESSAGE_BYTES, "sessions": self.sessions.limit() },
            "preamble": self.framer.preamble(),
            "tools": Definition::all(),
        }))
    }

    fn start(&mut self, id: &Value, method: String, params: Value, bytes: usize) -> Result<()> {
        if !self.has_greeted {
            return Err(Failure::new(Code::Protocol, "call `hello` first"));
        }
        if !params.is_object() {
            return Err(Failure::invalid("`params` is an object"));
        }
        if self.running.values().any(|running| running.id == *id) {
            return Err(Failure::new(Code::NotARequest, "a request with this id is in progress"));
        }
        let held: usize = self.running.values().map(|running| running.bytes).sum();
        if self.running.len() >= MAX_REQUESTS || held + bytes > MAX_BYTES_IN_PROGRESS {
            let why = "at most 4096 requests, of 512 MiB in all, can be in progress";
            return Err(Failure::new(Code::Limit, why));
        }
        let (sessions, framer, request) =
            (Arc::clone(&self.sessions), self.framer.clone(), id.clone());
        let task = self.tasks.spawn(async move {
            if !method.starts_with("text.") {
                return sessions.call(&method, params, request).await;
            }
            let (redactor, params) = sessions.redactor(params)?;
            blocking(move || text::call(&method, params, &redactor, &framer)).await?
        });
        self.running.insert(task.id(), Running { id: id.clone(), bytes, task });
        Ok(())
    }

    fn finish(
        &mut self,
        ended: std::result::Result<(task::Id, Result), JoinError>,
    ) -> Option<Value> {
        let (task, outcome) = ended.unwrap_or_else(|error| {
            let failure = match error.is_cancelled() {
                true => Failure::new(Code::Cancelled, "the request was cancelled"),
                false => Failure::failed("fumehood panicked in this request; please report it"),
            };
            (error.id(), Err(failure))
        });
        Some(respond(&self.running.remove(&task)?.id, outcome))
    }
}

impl Drop for Connection {
    /// A task may hold a session for a while yet, and the process may be about to exit.
    fn drop(&mut self) {
        self.sessions.end_all();
    }
}

fn respond(id: &Value, outcome: Result) -> Value {
    wire::response(id, outcome.map_err(|failure| failure.to_json()))
}
