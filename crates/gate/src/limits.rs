//! How often, and how much at once, for each origin or any other key.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::{Clock, Origin, SystemClock, lock};

const MAX_KEYS: usize = 10_000;

/// A limit on how often each key may act. Clones share it.
///
/// It tracks at most 10,000 keys that acted recently; past that, new keys wait.
#[derive(Debug, Clone)]
pub struct RateLimit<K = Origin> {
    /// When each key will have its whole allowance back.
    refilled_at: Arc<Mutex<HashMap<K, Instant>>>,
    period: Duration,
    /// The time in which one request is given back. `None` if none is ever allowed.
    interval: Option<Duration>,
    clock: Arc<dyn Clock>,
}

/// A limit on how many things each key may hold at once. Clones share it.
#[derive(Debug, Clone)]
pub struct Slots<K = Origin> {
    held: Arc<Mutex<HashMap<K, usize>>>,
    each: usize,
}

/// One of a key's [`Slots`]. Dropping it frees the slot.
#[derive(Debug)]
#[must_use = "the slot is freed when this is dropped"]
pub struct Slot<K: Hash + Eq = Origin> {
    held: Arc<Mutex<HashMap<K, usize>>>,
    key: K,
}

/// A limit was reached.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum OverLimit {
    /// A [`RateLimit`], which allows the next request after this long.
    #[error("too many requests; try again in {} s", whole_seconds(*.0))]
    Rate(Duration),
    /// All of this many [`Slots`] are taken.
    #[error("the limit of {0} at once is reached; end one first")]
    Slots(usize),
}

impl<K: Hash + Eq + Clone> RateLimit<K> {
    /// Allows each key `count` requests in a burst, and gives them back evenly over `period`. A count of
    /// zero allows nothing.
    pub fn new(count: u32, period: Duration) -> Self {
        let interval = period.checked_div(count);
        Self { refilled_at: Arc::default(), period, interval, clock: Arc::new(SystemClock) }
    }

    /// Takes the time from `clock`.
    #[must_use]
    pub fn with_clock(self, clock: impl Clock) -> Self {
        Self { clock: Arc::new(clock), ..self }
    }

    /// Counts one request by `key`, unless it is over the limit. A refused request costs nothing.
    pub fn check(&self, key: &K) -> Result<(), OverLimit> {
        let interval = self.interval.ok_or(OverLimit::Rate(self.period))?;
        let mut refilled_at = lock(&self.refilled_at);
        let now = self.clock.now();
        if refilled_at.len() >= MAX_KEYS && !refilled_at.contains_key(key) {
            refilled_at.retain(|_, at| *at > now);
            if refilled_at.len() >= MAX_KEYS {
                return Err(OverLimit::Rate(interval));
            }
        }
        // The generic cell rate algorithm: each request moves the refill time on by one interval.
        let backlog = refilled_at.get(key).map_or(Duration::ZERO, |at| at.duration_since(now));
        let backlog = backlog.saturating_add(interval);
        if backlog > self.period {
            return Err(OverLimit::Rate(backlog - self.period));
        }
        refilled_at.insert(key.clone(), now.checked_add(backlog).ok_or(OverLimit::Rate(backlog))?);
        Ok(())
    }
}

impl<K: Hash + Eq + Clone> Slots<K> {
    /// Gives each key `each` slots.
    pub fn new(each: usize) -> Self {
        Self { held: Arc::default(), each }
    }

    /// Takes one of the slots of `key`, without waiting.
    pub fn take(&self, key: &K) -> Result<Slot<K>, OverLimit> {
        let mut held = lock(&self.held);
        if held.get(key).copied().unwrap_or(0) >= self.each {
            return Err(OverLimit::Slots(self.each));
        }
        *held.entry(key.clone()).or_default() += 1;
        Ok(Slot { held: Arc::clone(&self.held), key: key.clone() })
    }
}

impl<K: Hash + Eq> Drop for Slot<K> {
    fn drop(&mut self) {
        let mut held = lock(&self.held);
        match held.get_mut(&self.key) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(held.remove(&self.key)),
        }
    }
}

/// Rounds up, so that a caller who waits this long is not refused again.
pub(crate) fn whole_seconds(wait: Duration) -> u64 {
    wait.as_secs().saturating_add(u64::from(wait.subsec_nanos() > 0))
}
