//! Asking the application about a target that no rule lists.

use std::collections::HashMap;
use std::sync::{Arc, PoisonError};

use tokio::sync::Mutex;

use crate::{BoxFuture, HostPattern, Target};

/// The application's answer about one host and port.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Answer {
    /// Allow it for the rest of the proxy's life.
    Allow,
    /// Allow this connection, and ask again about the next.
    AllowOnce,
    /// Refuse it for the rest of the proxy's life.
    Deny,
    /// Refuse this connection, and ask again about the next.
    DenyOnce,
}

type Callback = Box<dyn Fn(Target) -> BoxFuture<'static, Answer> + Send + Sync>;

pub(super) struct Asker {
    callback: Callback,
    answers: std::sync::Mutex<HashMap<Target, Arc<Mutex<Option<Answer>>>>>,
}

const MAX_TARGETS: usize = 1024;

impl Asker {
    pub(super) fn new(callback: Callback) -> Self {
        Self { callback, answers: Default::default() }
    }

    /// These are asked about again.
    pub(super) fn forget(&self, hosts: &HostPattern) {
        let mut answers = self.answers.lock().unwrap_or_else(PoisonError::into_inner);
        answers.retain(|target, _| !hosts.matches_as_deny_rule(target));
    }

    /// Whether `target` may be reached, or `None` when too many targets have been asked about.
    pub(super) async fn allows(&self, target: &Target) -> Option<bool> {
        let slot = {
            let mut answers = self.answers.lock().unwrap_or_else(PoisonError::into_inner);
            if answers.len() >= MAX_TARGETS && !answers.contains_key(target) {
                return None;
            }
            answers.entry(target.clone()).or_default().clone()
        };
        // Held while asking, so that parallel connections to one target make one question.
        let mut last = slot.lock().await;
        if !matches!(*last, Some(Answer::Allow | Answer::Deny)) {
            *last = Some((self.callback)(target.clone()).await);
        }
        Some(matches!(*last, Some(Answer::Allow | Answer::AllowOnce)))
    }
}
