//! The limit on open connections.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::peer::Activity;
use crate::Target;

pub(super) struct Slots {
    limit: usize,
    open: Mutex<Vec<Arc<Activity>>>,
}

/// One connection's place. Dropping it frees the place.
pub(super) struct Slot {
    slots: Arc<Slots>,
    activity: Arc<Activity>,
}

impl Slots {
    pub(super) fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, open: Mutex::default() })
    }

    /// When every place is taken, the client that has hung up and been idle longest is evicted. It
    /// has most likely left, and a silent server would keep its place until the idle limit.
    pub(super) fn take(self: &Arc<Self>, activity: &Arc<Activity>) -> Option<Slot> {
        let mut open = self.lock();
        if open.len() >= self.limit {
            let hung_up = (0..open.len()).filter(|&index| open[index].has_hung_up());
            let idlest = hung_up.max_by_key(|&index| open[index].idle_time())?;
            open.swap_remove(idlest).evict();
        }
        open.push(activity.clone());
        Some(Slot { slots: self.clone(), activity: activity.clone() })
    }

    pub(super) fn evict_where(&self, matches: impl Fn(&Target) -> bool) {
        for connection in self.lock().iter().filter(|it| it.leads_to(&matches)) {
            connection.evict();
        }
    }

    /// Only those whose bytes the proxy does not read.
    pub(super) fn evict_tunnels_where(&self, matches: impl Fn(&Target) -> bool) {
        for connection in self.lock().iter().filter(|it| it.is_unread() && it.leads_to(&matches)) {
            connection.evict();
        }
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Arc<Activity>>> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.slots.lock().retain(|other| !Arc::ptr_eq(other, &self.activity));
    }
}
