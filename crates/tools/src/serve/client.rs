//! What the server sends unasked: output, and questions about hosts.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use fumehood_egress::Target;
use fumehood_egress::proxy::Answer;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use crate::{lock, wire};

/// Each request caps what it streams, and each proxy its questions, which bounds the queue.
#[derive(Clone)]
pub(super) struct Client {
    queue: mpsc::UnboundedSender<Value>,
    questions: Arc<Mutex<HashMap<u64, oneshot::Sender<Answer>>>>,
    last_question: Arc<AtomicU64>,
}

/// The streamed output of one request.
pub(super) struct Output {
    client: Client,
    request: Value,
    room: usize,
}

impl Client {
    pub fn new() -> (Self, mpsc::UnboundedReceiver<Value>) {
        let (queue, unsent) = mpsc::unbounded_channel();
        (Self { queue, questions: Arc::default(), last_question: Arc::default() }, unsent)
    }

    /// A sink for up to `room` bytes.
    pub fn output(&self, request: Value, room: usize) -> Output {
        Output { client: self.clone(), request, room }
    }

    pub async fn ask(self, session: u64, target: Target) -> Answer {
        let id = self.last_question.fetch_add(1, Ordering::Relaxed) + 1;
        let (sender, answer) = oneshot::channel();
        {
            let mut questions = lock(&self.questions);
            questions.retain(|_, asker| !asker.is_closed());
            questions.insert(id, sender);
        }
        let params = json!({ "session": session, "host": target.to_string() });
        let _ = self.queue.send(wire::request(&id.into(), "approve", params));
        answer.await.unwrap_or(Answer::DenyOnce)
    }

    /// An error, or an answer that is not understood, refuses.
    pub fn take_answer(&self, response: &Value) {
        let answer = match response["result"].as_str() {
            Some("allow") => Answer::Allow,
            Some("allow_once") => Answer::AllowOnce,
            Some("deny") => Answer::Deny,
            _ => Answer::DenyOnce,
        };
        if let Some(asker) =
            response["id"].as_u64().and_then(|id| lock(&self.questions).remove(&id))
        {
            let _ = asker.send(answer);
        }
    }
}

impl Output {
    pub fn send(&mut self, stream: &str, bytes: &[u8]) {
        let bytes = &bytes[..bytes.len().min(self.room)];
        if !bytes.is_empty() {
            self.room -= bytes.len();
            let data = BASE64_STANDARD.encode(bytes);
            let params = json!({ "request": self.request, "stream": stream, "data": data });
            let _ = self.client.queue.send(wire::notification("output", params));
        }
    }
}
