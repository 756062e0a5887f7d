//! Where a session stands, and how it ends.

use std::fmt;

use serde::Serialize;
use serde_json::json;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    PendingApproval,
    Running,
    Idle,
    Completed,
    Cancelled,
    Failed,
}

pub enum Ending {
    Completed,
    /// With the reason, for the log.
    Cancelled(&'static str),
    /// The cause can hold the agent's errors and the visitor's paths, so the site does not get it.
    Broken(anyhow::Error),
}

/// A request that does not fit the session's status.
#[derive(Debug)]
pub struct WrongStatus {
    pub(super) needed: Status,
    pub(super) found: Status,
}

impl fmt::Display for WrongStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [needed, found] = [self.needed, self.found].map(|status| json!(status));
        write!(f, "this needs a session that is {needed}, and it is {found}")
    }
}

impl std::error::Error for WrongStatus {}
