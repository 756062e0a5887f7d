//! One conversation between a site and the agent.

mod feed;
mod page;
mod registry;
mod status;
mod turn;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use anyhow::anyhow;
use fumehood::gate::{Origin, Slot};
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

pub use self::feed::Events;
use self::feed::{Event, Feed};
pub use self::page::{Call, Page, PageTool};
pub use self::registry::Sessions;
pub use self::status::{Ending, Status, WrongStatus};
pub use self::turn::{Attachment, Prompt, Turn};
use crate::audit::Audit;

/// All that a site learns of a failure.
pub const FAILURE: &str = "the agent failed; the visitor can see why where the bridge runs";
const MAX_TURN_BYTES: usize = 4 << 20;
const MAX_AGENT_RECORDS: u64 = 2000;

/// What a site asks for.
#[derive(Default)]
pub struct Order {
    /// With none, the agent starts and waits.
    pub prompt: Option<Prompt>,
    pub instructions: String,
    pub max_steps: Option<u32>,
}

pub struct Session {
    pub id: String,
    pub origin: Origin,
    pub created_at: SystemTime,
    /// `{registrationToken, webmcpUrl}`.
    pub webmcp: Value,
    pub page: Page,
    pub ended: CancellationToken,
    max_steps: Option<u32>,
    state: watch::Sender<State>,
    audit: Audit,
    agent_records: AtomicU64,
}

struct State {
    status: Status,
    instructions: String,
    /// Asked, and not yet sent to the agent.
    waiting: Option<Prompt>,
    /// From when a prompt is asked until it is answered.
    turn: Option<Arc<Turn>>,
    feed: Feed,
    /// The site's slot, which is held for as long as the session is live.
    slot: Option<Slot>,
}

impl Session {
    pub fn status(&self) -> Status {
        self.state.borrow().status
    }

    pub fn approve(&self) -> Result<(), WrongStatus> {
        self.when(Status::PendingApproval, |state| {
            state.status = Status::Running;
            state.turn = state.waiting.is_some().then(|| Turn::new(self.max_steps));
            state.feed.send("webmcp_ready", &self.webmcp);
        })?;
        self.record("session_approved", json!({}));
        Ok(())
    }

    pub fn prompt(&self, prompt: Prompt) -> Result<(), WrongStatus> {
        self.when(Status::Idle, |state| {
            state.status = Status::Running;
            state.waiting = Some(prompt);
            state.turn = Some(Turn::new(self.max_steps));
        })
    }

    /// With no turn this does nothing, since a turn can end while the request is on its way.
    pub fn cancel_turn(&self) {
        if let Some(turn) = &self.state.borrow().turn {
            turn.cancelled.cancel();
        }
    }

    /// The turn that the agent is working on.
    pub fn turn(&self) -> Option<Arc<Turn>> {
        self.state.borrow().begun_turn().cloned()
    }

    /// The site's `systemPrompt`. It can be large, so the session does not keep it.
    pub fn take_instructions(&self) -> String {
        self.when(Status::Running, |state| std::mem::take(&mut state.instructions))
            .unwrap_or_default()
    }

    /// Waits for a turn to be asked for, and announces it. `None` means that there will be no more.
    pub async fn begin_turn(&self) -> Option<(Prompt, Arc<Turn>)> {
        // Only a session that was approved without a prompt is running with no turn.
        let _ = self.when(Status::Running, |state| {
            if state.turn.is_none() {
                state.status = Status::Idle;
                state.feed.send("ready", &Value::Null);
            }
        });
        self.state.subscribe().wait_for(|state| state.status != Status::Idle).await.ok()?;
        let begun = self.when(Status::Running, |state| {
            state.feed.start_turn();
            state.waiting.take().zip(state.turn.clone())
        });
        begun.ok()?
    }

    /// The status changes with the event, so a site that has read it may prompt at once.
    pub fn complete_turn(&self, stop_reason: impl Serialize) {
        let _ = self.when(Status::Running, |state| {
            let took = state.turn.take().map(|turn| turn.asked_at.elapsed().as_millis());
            state.feed.complete_turn(json!({ "durationMs": took, "stopReason": stop_reason }));
            state.status = Status::Idle;
        });
    }

    /// Sends the site an event if the agent is working on a turn, and says whether it did.
    pub fn emit(&self, name: &'static str, data: &Value) -> bool {
        let fits = self.when(Status::Running, |state| {
            state.begun_turn()?;
            state.feed.send(name, data);
            Some(state.feed.turn_bytes() <= MAX_TURN_BYTES)
        });
        if matches!(fits, Ok(Some(false))) {
            let cause = anyhow!("the agent wrote over {MAX_TURN_BYTES} bytes in one turn");
            self.end(Ending::Broken(cause));
        }
        matches!(fits, Ok(Some(true)))
    }

    /// What a new stream needs in order to catch up, and then the events as they come.
    pub fn subscribe(&self) -> Events {
        let mut events = None;
        self.state.send_if_modified(|state| {
            let approved = Event::new("webmcp_ready", &self.webmcp);
            events = Some(state.feed.subscribe(match state.status {
                Status::Running => vec![approved],
                Status::Idle => vec![approved, Event::new("ready", &Value::Null)],
                _ => Vec::new(),
            }));
            false
        });
        events.expect("the closure has run")
    }

    /// Ends the session, and with it the agent. Only the first call has any effect.
    pub fn end(&self, ending: Ending) {
        let (status, name, data, cause) = match ending {
            Ending::Completed => (Status::Completed, "completed", Value::Null, None),
            Ending::Cancelled(why) => {
                (Status::Cancelled, "cancelled", Value::Null, Some(why.into()))
            }
            Ending::Broken(why) => {
                (Status::Failed, "failed", json!(FAILURE), Some(format!("{why:#}")))
            }
        };
        let was_live = self.state.send_if_modified(|state| {
            let was_live = state.slot.take().is_some();
            if was_live {
                self.record("session_ended", json!({ "status": status, "cause": cause }));
                (state.status, state.instructions) = (status, String::new());
                (state.waiting, state.turn) = (None, None);
                state.feed.end(name, &data);
            }
            was_live
        });
        self.page.clear();
        self.ended.cancel();
        if let (true, Status::Failed, Some(cause)) = (was_live, status, cause) {
            let cause = fumehood::sanitize::terminal(&cause);
            eprintln!("bridge: a session of {} failed: {cause}", self.origin);
        }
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

    fn new(id: String, site: (Origin, Slot), webmcp: Value, order: Order, audit: Audit) -> Self {
        let (origin, slot) = site;
        let state = State {
            status: Status::PendingApproval,
            instructions: order.instructions,
            waiting: order.prompt,
            turn: None,
            feed: Feed::default(),
            slot: Some(slot),
        };
        Self {
            id,
            origin,
            created_at: SystemTime::now(),
            webmcp,
            page: Page::default(),
            ended: CancellationToken::new(),
            max_steps: order.max_steps,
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
            found = state.status;
            result = (found == needed).then(|| change(state));
            result.is_some()
        });
        result.ok_or(WrongStatus { needed, found })
    }
}

impl State {
    fn begun_turn(&self) -> Option<&Arc<Turn>> {
        self.turn.as_ref().filter(|_| self.waiting.is_none())
    }
}
