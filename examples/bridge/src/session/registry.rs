//! Every site's sessions, and how many each may have.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use fumehood::gate::{Origin, OverLimit, RateLimit, Slots};
use serde_json::json;
use tokio::time::{sleep, timeout};

use super::{Ending, Session};
use crate::audit::Audit;

const MAX_LIVE_PER_SITE: usize = 4;
const NEW_PER_MINUTE: u32 = 30;
const IDLE_TIMEOUT: Duration = Duration::from_secs(10 * 60);
/// How long a site can still read a session that has ended.
const RETENTION: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Sessions {
    by_id: Arc<Mutex<HashMap<String, Arc<Session>>>>,
    live: Slots,
    new: RateLimit,
    audit: Audit,
}

impl Sessions {
    pub fn new(audit: Audit) -> Self {
        Self {
            by_id: Arc::default(),
            live: Slots::new(MAX_LIVE_PER_SITE),
            new: RateLimit::new(NEW_PER_MINUTE, Duration::from_secs(60)),
            audit,
        }
    }

    pub fn prepare(
        &self,
        origin: Origin,
        prompt: String,
        instructions: String,
        max_turns: u32,
    ) -> Result<Arc<Session>, OverLimit> {
        let slot = self.live.take(&origin)?;
        self.new.check(&origin)?;
        let session = Arc::new(Session::new(
            (origin, slot),
            prompt,
            instructions,
            max_turns,
            self.audit.clone(),
        ));
        session.record("session_prepared", json!({}));
        self.all().insert(session.id.clone(), Arc::clone(&session));
        tokio::spawn(self.clone().expire(Arc::clone(&session)));
        Ok(session)
    }

    /// Another site's session gets the same error as an unknown id.
    pub fn find(&self, origin: &Origin, id: &str) -> Option<Arc<Session>> {
        self.all().get(id).filter(|session| session.origin == *origin).cloned()
    }

    pub fn end_all(&self, origin: &Origin) {
        for (_, session) in self.all().extract_if(|_, session| session.origin == *origin) {
            session.end(Ending::Cancelled("revoked"));
        }
    }

    async fn expire(self, session: Arc<Session>) {
        let mut changes = session.state.subscribe();
        let gone_quiet = async { while timeout(IDLE_TIMEOUT, changes.changed()).await.is_ok() {} };
        session.ended.run_until_cancelled(gone_quiet).await;
        session.end(Ending::Cancelled("idle"));
        sleep(RETENTION).await;
        self.all().remove(&session.id);
    }

    fn all(&self) -> MutexGuard<'_, HashMap<String, Arc<Session>>> {
        self.by_id.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
