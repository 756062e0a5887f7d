//! A session's events, on their way to the site's open streams.

use std::sync::Arc;

use serde_json::{Value, json};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};

/// What an event costs to keep besides its data.
const EVENT_OVERHEAD: usize = 48;

#[derive(Clone)]
pub struct Event {
    pub name: &'static str,
    /// JSON.
    pub data: Arc<str>,
}

/// Events for a stream that is slow to read are queued. The cap on an agent's output bounds them.
pub type Events = UnboundedReceiver<Event>;

#[derive(Default)]
pub struct Feed {
    streams: Vec<UnboundedSender<Event>>,
    /// The latest turn's, as they were cut: a client that comes back skips them by their count.
    chunks: Vec<Event>,
    answer: String,
    turn_bytes: usize,
    last: Option<Event>,
}

impl Event {
    pub fn new(name: &'static str, data: &Value) -> Self {
        // Leuria's client finds the data with a regular expression, for which these end a line.
        let data = data.to_string().replace('\u{2028}', r"\u2028").replace('\u{2029}', r"\u2029");
        Self { name, data: data.into() }
    }
}

impl Feed {
    /// A stream of `opening`, the latest turn's chunks and all that follows; or, once the session
    /// has ended, of its last event alone.
    pub fn subscribe(&mut self, opening: Vec<Event>) -> Events {
        let (stream, events) = mpsc::unbounded_channel();
        if let Some(last) = &self.last {
            let _ = stream.send(last.clone());
            return events;
        }
        for event in opening.into_iter().chain(self.chunks.iter().cloned()) {
            let _ = stream.send(event);
        }
        self.streams.retain(|stream| !stream.is_closed());
        self.streams.push(stream);
        events
    }

    pub fn send(&mut self, name: &'static str, data: &Value) {
        let event = Event::new(name, data);
        self.turn_bytes += event.data.len() + EVENT_OVERHEAD;
        self.streams.retain(|stream| stream.send(event.clone()).is_ok());
        if name == "chunk" {
            self.answer += data.as_str().unwrap_or_default();
            self.chunks.push(event);
        }
    }

    pub fn start_turn(&mut self) {
        *self = Self { streams: std::mem::take(&mut self.streams), ..Self::default() };
        self.send("turn_start", &Value::Null);
    }

    /// `details` is an object, which gains the turn's whole answer.
    pub fn complete_turn(&mut self, mut details: Value) {
        details["text"] = json!(self.answer);
        self.send("turn_completed", &details);
    }

    pub fn turn_bytes(&self) -> usize {
        self.turn_bytes
    }

    /// Ends every stream with this event, and forgets the answer.
    pub fn end(&mut self, name: &'static str, data: &Value) {
        self.send(name, data);
        *self = Self { last: Some(Event::new(name, data)), ..Self::default() };
    }
}
