//! Replacing a key's value while the sandbox runs.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::Instant;

use super::brokered::{Brokered, Value};
use super::key::Source;
use crate::proxy::Event;
use crate::proxy::gate::Gate;

pub(super) struct Refresher {
    source: Source,
    /// When the rate limit's bucket will be full again. It stays locked during a call, so that
    /// requests which fail together make one call.
    full_at: Mutex<Instant>,
}

/// How sure it is that a value has stopped working.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Need {
    Certain,
    /// It may use only half of the burst, so that ordinary refusals cannot starve a real expiry.
    Possible,
}

const BURST: u32 = 10;
const INTERVAL: Duration = Duration::from_secs(30);

impl Refresher {
    pub(super) fn new(source: Source) -> Self {
        Self { source, full_at: Mutex::new(Instant::now()) }
    }
}

impl Brokered {
    /// Replaces `stale`, and says whether the key now has another value.
    pub(super) async fn refresh(&self, gate: &Gate, stale: &Arc<Value>, need: Need) -> bool {
        let Some(refresher) = &self.refresher else { return false };
        let mut full_at = refresher.full_at.lock().await;
        if !Arc::ptr_eq(&self.current(), stale) {
            return true;
        }
        let report = |cause: &str| {
            let cause = String::from_utf8_lossy(&gate.redact(cause.as_bytes())).into_owned();
            let cause = cause.replace(char::is_control, " ");
            gate.emit(Event::KeyNotRefreshed { key: self.name.clone(), cause });
        };
        let burst = if need == Need::Certain { BURST } else { BURST / 2 };
        let now = Instant::now();
        if full_at.saturating_duration_since(now) > INTERVAL * (burst - 1) {
            if need == Need::Certain {
                report("it was refreshed too often; the limit is ten times, then every 30 seconds");
            }
            return false;
        }
        *full_at = now.max(*full_at) + INTERVAL;

        let fetched = (refresher.source)().await;
        match fetched.and_then(|credential| Value::new(&self.name, credential, &self.usage)) {
            Ok(value) if value.is_same_as(stale) => false,
            Ok(value) => {
                // Masked before any request can carry it.
                gate.broker.echo.add(&value.secrets, &self.placeholder);
                self.replace(value);
                gate.emit(Event::KeyRefreshed { key: self.name.clone() });
                true
            }
            Err(cause) => {
                report(&cause);
                false
            }
        }
    }
}
