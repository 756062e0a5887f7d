//! Decides what a sandbox holds at each path. It reads the host's file tree and changes nothing.

mod brokered;
mod entry;
mod explain;
mod host;
mod in_image;
mod late_grant;
mod layout;
mod make;
mod precedence;
mod resolve;
mod resolved;
mod validate;
mod without_mounts;

pub use explain::Verdict;
pub use host::Intent;
pub use late_grant::{LateGrant, LateGrantError};
pub use resolved::Plan;
pub(crate) use {
    brokered::{Reading, Rules},
    entry::{Entry, Kind},
    host::{FileKind, Host, Identity},
    make::make,
};
