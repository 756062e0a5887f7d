//! Remembers for a minute what each token may see. No token is kept, only its hash.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use fumehood::gate::{RateLimit, TokenHash};

const LIFETIME: Duration = Duration::from_secs(60);
const LOOKUPS_A_MINUTE: u32 = 600;

/// Installations and repositories, by id.
pub type Visible = Arc<[(i64, i64)]>;

pub struct Access {
    known: Mutex<HashMap<TokenHash, (Instant, Visible)>>,
    /// For all callers together, since anyone can make up a token. It bounds `known` too.
    pub lookups: RateLimit<()>,
}

impl Default for Access {
    fn default() -> Self {
        Self { known: Mutex::default(), lookups: RateLimit::new(LOOKUPS_A_MINUTE, LIFETIME) }
    }
}

impl Access {
    pub fn recall(&self, token: TokenHash, now: Instant) -> Option<Visible> {
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        known.retain(|_, (asked, _)| now.duration_since(*asked) < LIFETIME);
        known.get(&token).map(|(_, visible)| visible.clone())
    }

    pub fn remember(&self, token: TokenHash, asked: Instant, visible: Visible) {
        self.known.lock().unwrap_or_else(PoisonError::into_inner).insert(token, (asked, visible));
    }
}

#[test]
fn what_a_token_may_see_is_remembered_for_sixty_seconds() {
    let (access, start) = (Access::default(), Instant::now());
    access.remember(TokenHash::of("ada"), start, [(1, 2)].into());
    let recall =
        |token, after| access.recall(TokenHash::of(token), start + Duration::from_secs(after));
    assert_eq!(recall("ada", 59).as_deref(), Some(&[(1, 2)][..]));
    assert_eq!((recall("bob", 0), recall("ada", 60)), (None, None));
}
