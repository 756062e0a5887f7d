//! One conversation between a site and the agent: its status, and the events that the site reads.

mod page;
mod registry;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use fumehood::gate::{Origin, Slot, Token};
use futures_util::{Stream, stream};
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

pub use self::page::{Page, PageTool, ToolResult};
pub use self::registry::Sessions;
use crate::audit::Audit;

const MAX_EVENT_BYTES: usize = 4 << 20;
/// What an event costs to keep besides its data.
const EVENT_OVERHEAD: usize = 48;
const MAX_AGENT_RECORDS: u64 = 2000;

pub struct Session {
    pub id: String,
    pub origin: Origin,
    /// The site's `systemPrompt`.
    pub instructions: String,
    pub page: Page,
    pub ended: CancellationToken,
    state: watch::Sender<State>,
    audit: Audit,
    agent_records: AtomicU64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Prepared,
    Running,
    Idle,
    Completed,
    Cancelled,
    Failed,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    status: Status,
    turns: u32,
    max_turns: u32,
}

pub enum Ending {
    Completed,
    /// The site is told the reason.
    Cancelled(&'static str),
    /// The cause can hold the agent's errors and the visitor's paths, so only the log gets it.
    Broken(anyhow::Error),
}

#[derive(Clone)]
pub struct Event {
    pub name: &'static str,
    /// JSON.
    pub data: Arc<str>,
}

#[derive(Clone)]
pub struct Turn {
    pub prompt: Arc<str>,
    pub cancelled: CancellationToken,
}

/// A request that does not fit the session's status.
#[derive(Debug)]
pub struct WrongStatus {
    needed: Status,
    found: Status,
}

struct State {
    progress: Progress,
    turn: Turn,
    events: Vec<Event>,
    event_bytes: usize,
    /// The site's slot, which is held for as long as the session is live.
    slot: Option<Slot>,
}

impl Session {
    pub fn progress(&self) -> Progress {
        self.state.borrow().progress
    }

    /// Starts the first turn.
    pub fn approve(&self) -> Result<(), WrongStatus> {
        self.when(Status::Prepared, |state| state.progress.status = Status::Running)?;
        self.record("session_approved", json!({}));
        Ok(())
    }

    /// Starts a later turn.
    pub fn prompt(&self, prompt: String) -> Result<(), WrongStatus> {
        self.when(Status::Idle, |state| {
            state.progress.status = Status::Running;
            state.turn = Turn::new(prompt);
        })
    }

    pub fn cancel_turn(&self) -> Result<(), WrongStatus> {
        self.when(Status::Running, |state| state.turn.cancelled.cancel())
    }

    /// Cancelled when the site cancels the present turn.
    pub fn turn_cancelled(&self) -> CancellationToken {
        self.state.borrow().turn.cancelled.clone()
    }

    /// Waits for a turn to be asked for, and announces it. `None` means that there will be no more.
    pub async fn begin_turn(&self) -> Option<Turn> {
        self.state
            .subscribe()
            .wait_for(|state| state.progress.status != Status::Idle)
            .await
            .ok()?;
        self.when(Status::Running, |state| {
            state.progress.turns += 1;
            state.push("turn_start", &json!({ "turn": state.progress.turns }));
            state.turn.clone()
        })
        .ok()
    }

    /// The status changes with the event, so a site that has read it may prompt at once.
    pub fn complete_turn(&self, stop_reason: impl Serialize) {
        let more = self.when(Status::Running, |state| {
            let Progress { turns, max_turns, .. } = state.progress;
            state.push("turn_completed", &json!({ "turn": turns, "stopReason": stop_reason }));
            state.progress.status = if turns < max_turns { Status::Idle } else { Status::Running };
            turns < max_turns
        });
        if matches!(more, Ok(false)) {
            self.end(Ending::Completed);
        }
    }

    /// Sends the site an event if a turn is running, and says whether it did.
    pub fn emit(&self, name: &'static str, data: &Value) -> bool {
        let fits = self.when(Status::Running, |state| {
            state.push(name, data);
            state.event_bytes <= MAX_EVENT_BYTES
        });
        if matches!(fits, Ok(false)) {
            self.end(Ending::Broken(anyhow::anyhow!(
                "the agent wrote over {MAX_EVENT_BYTES} bytes"
            )));
        }
        matches!(fits, Ok(true))
    }

    /// Ends the session, and with it the agent. Only the first call has any effect.
    pub fn end(&self, ending: Ending) {
        let (status, name, data) = match &ending {
            Ending::Completed => (Status::Completed, "completed", json!({})),
            Ending::Cancelled(why) => (Status::Cancelled, "cancelled", json!({ "reason": why })),
            Ending::Broken(_) => {
                let error = "the agent failed; the visitor can see why where the bridge runs";
                (Status::Failed, "failed", json!({ "error": error }))
            }
        };
        let cause = match ending {
            Ending::Broken(cause) => Some(format!("{cause:#}")),
            Ending::Cancelled(why) => Some(why.into()),
            Ending::Completed => None,
        };
        let was_live = self.state.send_if_modified(|state| {
            let was_live = state.slot.take().is_some();
            if was_live {
                self.record("session_ended", json!({ "status": status, "cause": cause }));
                state.progress.status = status;
                state.push(name, &data);
            }
            was_live
        });
        self.ended.cancel();
        if let (true, Status::Failed, Some(cause)) = (was_live, status, cause) {
            let cause = fumehood::sanitize::terminal(&cause);
            eprintln!("bridge: a session of {} failed: {cause}", self.origin);
        }
    }

    /// The events after the first `seen`, numbered from 1, until the session ends.
    pub fn events_after(&self, seen: usize) -> impl Stream<Item = (usize, Event)> + use<> {
        stream::unfold((self.state.subscribe(), seen), async |(mut changes, seen)| {
            let has_more = |state: &State| seen < state.events.len() || state.slot.is_none();
            let event = changes.wait_for(has_more).await.ok()?.events.get(seen)?.clone();
            Some(((seen + 1, event), (changes, seen + 1)))
        })
    }

    /// Logs something that the agent did. These are limited, or it could fill the disk.
    pub fn record_agent_event(&self, event: &str, details: Value) {
        match self.agent_records.fetch_add(1, Ordering::Relaxed) {
            ..MAX_AGENT_RECORDS => self.record(event, details),
            MAX_AGENT_RECORDS => self.record("log_full", json!({ "limit": MAX_AGENT_RECORDS })),
            _ => {}
        }
    }

    fn record(&self, event: &str, mut details: Value) {
        details["session"] = json!(self.id);
        self.audit.record(&self.origin, event, details);
    }

    fn new(
        site: (Origin, Slot),
        prompt: String,
        instructions: String,
        max_turns: u32,
        audit: Audit,
    ) -> Self {
        let (origin, slot) = site;
        let state = State {
            progress: Progress { status: Status::Prepared, turns: 0, max_turns },
            turn: Turn::new(prompt),
            events: Vec::new(),
            event_bytes: 0,
            slot: Some(slot),
        };
        Self {
            id: Token::generate().expose().to_owned(),
            origin,
            instructions,
            page: Page::default(),
            ended: CancellationToken::new(),
            state: watch::Sender::new(state),
            audit,
            agent_records: AtomicU64::new(0),
        }
    }

    /// Checks the status and makes the change under one lock.
    fn when<T>(
        &self,
        needed: Status,
        change: impl FnOnce(&mut State) -> T,
    ) -> Result<T, WrongStatus> {
        let (mut found, mut result) = (needed, None);
        self.state.send_if_modified(|state| {
            found = state.progress.status;
            result = (found == needed).then(|| change(state));
            result.is_some()
        });
        result.ok_or(WrongStatus { needed, found })
    }
}

impl State {
    fn push(&mut self, name: &'static str, data: &Value) {
        let data: Arc<str> = data.to_string().into();
        self.event_bytes += data.len() + EVENT_OVERHEAD;
        self.events.push(Event { name, data });
    }
}

impl Turn {
    fn new(prompt: String) -> Self {
        Self { prompt: prompt.into(), cancelled: CancellationToken::new() }
    }
}

impl fmt::Display for WrongStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "this needs a session that is {}, and it is {}",
            json!(self.needed),
            json!(self.found)
        )
    }
}

impl std::error::Error for WrongStatus {}
