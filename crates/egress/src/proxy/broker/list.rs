//! A list of keys that only grows, so that it is read with no lock and its references stay valid.

use std::iter;
use std::sync::{Arc, OnceLock};

use super::brokered::Brokered;

#[derive(Default)]
pub(super) struct KeyList(OnceLock<Box<(Arc<Brokered>, KeyList)>>);

impl KeyList {
    pub(super) fn iter(&self) -> impl Iterator<Item = &Arc<Brokered>> {
        iter::successors(self.0.get(), |node| node.1.0.get()).map(|node| &node.0)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.get().is_none()
    }

    pub(super) fn to_vec(&self) -> Vec<Arc<Brokered>> {
        self.iter().cloned().collect()
    }

    pub(super) fn push(&self, key: &Arc<Brokered>) {
        let mut rest = self;
        loop {
            let node = rest.0.get_or_init(|| Box::new((Arc::clone(key), Self::default())));
            if Arc::ptr_eq(&node.0, key) {
                return;
            }
            rest = &node.1;
        }
    }
}
