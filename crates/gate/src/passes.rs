//! Short-lived secrets for places where a browser can send no `Authorization` header.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::{Clock, SystemClock, Token, TokenHash, lock};

const MAX_LIVE: usize = 4096;

/// Unguessable, expiring secrets, each standing for a *scope* of the caller's choosing: a page, a
/// plugin's files, a session's WebSocket. Clones share them.
///
/// Only hashes are kept, in memory. Past 4,096 live passes, a new one ends the oldest.
#[derive(Debug, Clone)]
pub struct Passes {
    live: Arc<Mutex<HashMap<TokenHash, Pass>>>,
    lifetime: Duration,
    clock: Arc<dyn Clock>,
}

#[derive(Debug)]
struct Pass {
    scope: String,
    issued: Instant,
}

impl Passes {
    /// An empty set, whose passes each last for `lifetime`.
    pub fn new(lifetime: Duration) -> Self {
        Self { live: Arc::default(), lifetime, clock: Arc::new(SystemClock) }
    }

    /// Takes the time from `clock`.
    #[must_use]
    pub fn with_clock(self, clock: impl Clock) -> Self {
        Self { clock: Arc::new(clock), ..self }
    }

    /// Makes a pass for `scope`. Earlier ones stay valid.
    pub fn issue(&self, scope: impl Into<String>) -> Token {
        let token = Token::generate();
        let pass = Pass { scope: scope.into(), issued: self.clock.now() };
        let mut live = lock(&self.live);
        if live.len() >= MAX_LIVE
            && let Some((&oldest, _)) = live.iter().min_by_key(|(_, pass)| pass.issued)
        {
            live.remove(&oldest);
        }
        live.insert(token.hash(), pass);
        token
    }

    /// The scope of a live pass.
    pub fn scope(&self, pass: &str) -> Option<String> {
        let live = lock(&self.live);
        let pass = live.get(&TokenHash::of(pass))?;
        self.is_live(pass).then(|| pass.scope.clone())
    }

    /// The scope of a live pass, which this uses up.
    pub fn redeem(&self, pass: &str) -> Option<String> {
        let pass = lock(&self.live).remove(&TokenHash::of(pass))?;
        self.is_live(&pass).then_some(pass.scope)
    }

    /// Ends every pass for `scope`.
    pub fn revoke(&self, scope: &str) {
        lock(&self.live).retain(|_, pass| pass.scope != scope);
    }

    fn is_live(&self, pass: &Pass) -> bool {
        self.clock.now().duration_since(pass.issued) < self.lifetime
    }
}
