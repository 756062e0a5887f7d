//! Every site's sessions, and how many each may have.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use fumehood::gate::{Origin, OverLimit, Passes, RateLimit, Slots, Token};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::{Ending, Order, Session};
use crate::audit::Audit;

const MAX_LIVE_PER_SITE: usize = 4;
const NEW_PER_MINUTE: u32 = 30;
const REGISTRATION_LIFETIME: Duration = Duration::from_secs(5 * 60);
const IDLE_TIMEOUT: Duration = Duration::from_secs(30 * 60);
/// How long a site can still read a session that has ended.
const RETENTION: Duration = Duration::from_secs(5 * 60);

#[derive(Clone)]
pub struct Sessions {
    by_id: Arc<Mutex<HashMap<String, Arc<Session>>>>,
    live: Slots,
    new: RateLimit,
    /// Passes for `/webmcp/register`, whose scope is a session's id.
    registrations: Passes,
    port: u16,
    audit: Audit,
}

impl Sessions {
    pub fn new(port: u16, audit: Audit) -> Self {
        Self {
            by_id: Arc::default(),
            live: Slots::new(MAX_LIVE_PER_SITE),
            new: RateLimit::new(NEW_PER_MINUTE, Duration::from_secs(60)),
            registrations: Passes::new(REGISTRATION_LIFETIME),
            port,
            audit,
        }
    }

    pub fn prepare(&self, origin: Origin, order: Order) -> Result<Arc<Session>, OverLimit> {
        let slot = self.live.take(&origin)?;
        self.new.check(&origin)?;
        let id = Token::generate().expose().to_owned();
        let address = format!("127.0.0.1:{}", self.port);
        let pass = self.registrations.issue(&id);
        let token = json!({ "server": format!("ws://{address}"), "token": pass.expose() });
        let webmcp = json!({
            "registrationToken": BASE64_STANDARD.encode(token.to_string()),
            "webmcpUrl": format!("http://{address}"),
        });
        let session = Arc::new(Session::new(id, (origin, slot), webmcp, order, self.audit.clone()));
        session.record("session_prepared", json!({}));
        self.all().insert(session.id.clone(), Arc::clone(&session));
        tokio::spawn(self.clone().expire(Arc::clone(&session)));
        Ok(session)
    }

    /// Another site's session gets the same error as an unknown id.
    pub fn find(&self, origin: &Origin, id: &str) -> Option<Arc<Session>> {
        self.all().get(id).filter(|session| session.origin == *origin).cloned()
    }

    /// Uses up a registration token, given whole or as its inner `token`.
    pub fn redeem(&self, origin: &Origin, token: &str) -> Option<Arc<Session>> {
        let decoded = BASE64_STANDARD.decode(token).unwrap_or_default();
        let whole: Value = serde_json::from_slice(&decoded).unwrap_or_default();
        let pass = whole["token"].as_str().unwrap_or(token);
        // Another site that tries the token must not use it up.
        let session = self.find(origin, &self.registrations.scope(pass)?)?;
        self.registrations.redeem(pass).map(|_| session)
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
