//! What the routes and the control socket share.

use std::sync::Arc;
use std::time::Duration;

use fumehood::gate::{Pairing, Passes, Question, Slots};
use serde_json::json;
use tokio::sync::{Notify, Semaphore};

use crate::agent::Installed;
use crate::audit::Audit;
use crate::session::Sessions;

const MAX_HELD_OPEN_PER_SITE: usize = 24;
const MAX_AGENTS: usize = 16;
/// Read at once. Others wait, so that many callers cannot take 16 MiB each.
const MAX_LARGE_BODIES: usize = 2;

pub struct App {
    pub port: u16,
    pub pairing: Pairing,
    /// Wakes the long polls whenever a question changes.
    pub pairing_changed: Notify,
    pub sessions: Sessions,
    /// Passes for `/webmcp/channel`, whose scope is a session's id.
    pub channels: Passes,
    /// Long polls, event streams and WebSockets.
    pub held_open: Slots,
    pub running_agents: Slots<()>,
    pub large_bodies: Semaphore,
    pub agent: Installed,
    pub audit: Audit,
}

impl App {
    pub fn new(port: u16, pairing: Pairing, agent: Installed, audit: Audit) -> Arc<Self> {
        Arc::new(Self {
            port,
            pairing,
            pairing_changed: Notify::new(),
            sessions: Sessions::new(port, audit.clone()),
            channels: Passes::new(Duration::from_secs(24 * 3600)),
            held_open: Slots::new(MAX_HELD_OPEN_PER_SITE),
            running_agents: Slots::new(MAX_AGENTS),
            large_bodies: Semaphore::new(MAX_LARGE_BODIES),
            agent,
            audit,
        })
    }

    /// Logs a new question, wakes the long polls, and gives the address on which the visitor answers it.
    pub fn announce_question(&self, question: &Question) -> String {
        self.audit.record(&question.origin, "asked", json!({}));
        self.pairing_changed.notify_waiters();
        format!("http://127.0.0.1:{}/connect/{}", self.port, question.id.expose())
    }
}
